import { head } from '../../base/text/cut.ts';
import type { RunContext } from '../../sdk/context.ts';
import type { Invocation } from '../invocation.ts';

const MAX_MESSAGE = 1000;
/** After this many, one goes every `PAUSE_MS`, so that a tight loop cannot fill a slow client's buffer. */
const [UNTHROTTLED, PAUSE_MS] = [100, 100];

const unheard = (): void => {};

export function progressOf({ onProgress, scrubber }: Invocation): RunContext['progress'] {
  if (onProgress === undefined) return unheard;
  let [highest, sent, sentAt] = [Number.NEGATIVE_INFINITY, 0, 0];
  return (progress, total, message) => {
    if (!Number.isFinite(progress) || progress <= highest) return;
    if (sent >= UNTHROTTLED && performance.now() - sentAt < PAUSE_MS) return;
    [highest, sent, sentAt] = [progress, sent + 1, performance.now()];
    onProgress({
      progress,
      ...(Number.isFinite(total) && { total }),
      ...(typeof message === 'string' && { message: head(scrubber.text(message), MAX_MESSAGE) }),
    });
  };
}
