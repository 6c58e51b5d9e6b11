import type { Keyboard } from './keyboard.ts';
import type { Screen } from './screen.ts';
import type { StyledLine } from './text.ts';

/**
 * Prints sections a screenful at a time, since a terminal may not keep enough lines to scroll back through them. Returns
 * false if the person stopped before the end, or if `signal` aborted.
 */
export async function page(
  screen: Screen,
  keyboard: Keyboard,
  sections: readonly Iterable<StyledLine>[],
  signal: AbortSignal,
): Promise<boolean> {
  const screenful = Math.max(1, screen.rows - 2);
  const canSkip = sections.length > 1;
  let room = screenful;
  for (const section of sections) {
    for (const line of section) {
      if (room === 0) {
        screen.progress(`More: [space] next page, ${canSkip ? '[f] next file, ' : ''}[b] back to the question`);
        const key = await keyboard.next(canSkip ? ' fbq' : ' bq', signal);
        screen.progress();
        if (key !== ' ' && key !== 'f') return false;
        room = screenful;
        if (key === 'f') break;
      }
      screen.print([line]);
      room--;
    }
  }
  return true;
}
