import type { RanCommand } from './preview.ts';

/** How a command ended, as every review words it. It is `good` only if all of it is known to have succeeded. */
export function exitOf(ran: RanCommand): { words: string; tone: 'good' | 'bad' | 'plain' } {
  const { exit_code: code } = ran;
  if (code === null) return { words: 'no exit code', tone: 'plain' };
  if (ran.stopped) return { words: `stopped, exit ${code}`, tone: 'plain' };
  if (code === 0 && ran.may_hide_failure) return { words: 'last part: exit 0', tone: 'plain' };
  return { words: `exit ${code}`, tone: code === 0 ? 'good' : 'bad' };
}
