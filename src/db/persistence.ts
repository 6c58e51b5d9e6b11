import { setTimeout as sleep } from 'node:timers/promises';
import { DatabaseUnavailable } from './database.ts';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;

/**
 * Tries a write until the database answers it, or `signal` aborts. `write` must be safe to repeat, since an attempt
 * that got no answer may have committed. `onAway` is told when the database has failed twice running.
 */
export function persist<Result>(
  write: () => Promise<Result>,
  signal: AbortSignal,
  onAway?: () => void,
): Promise<Result> {
  return write().catch((error: unknown) => persistAfter(error, write, signal, onAway));
}

/** The rest of `persist`, for a caller whose own first try has failed with `first`. */
export async function persistAfter<Result>(
  first: unknown,
  write: () => Promise<Result>,
  signal: AbortSignal,
  onAway?: () => void,
): Promise<Result> {
  for (let [attempt, error] = [0, first]; ; attempt++) {
    if (!(error instanceof DatabaseUnavailable) || signal.aborted) throw error;
    if (attempt === 1) onAway?.();
    await sleep(Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS));
    signal.throwIfAborted();
    try {
      return await write();
    } catch (next) {
      error = next;
    }
  }
}
