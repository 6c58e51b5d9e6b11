import { messageOf } from '../../contract/errors.ts';
import { withTimeout } from '../../base/timing/within.ts';

export interface Finding {
  name: string;
  /** A warning is something that works, but not as well as it could. */
  status: 'ok' | 'warning' | 'fault';
  detail: string;
  fix: string | null;
}

export const fine = (name: string, detail: string): Finding => ({ name, status: 'ok', detail, fix: null });
export const warning = (name: string, detail: string, fix: string): Finding => ({
  name,
  status: 'warning',
  detail,
  fix,
});
export const fault = (name: string, detail: string, fix: string): Finding => ({ name, status: 'fault', detail, fix });

const PATIENCE_SECONDS = 15;

/** `check` gives what it found, or throws what is wrong. */
export async function examine(
  name: string,
  fix: string,
  check: (signal: AbortSignal) => Promise<string | Finding>,
): Promise<Finding> {
  try {
    const found = await withTimeout(PATIENCE_SECONDS, new AbortController().signal, check);
    return typeof found === 'string' ? fine(name, found) : found;
  } catch (error) {
    return fault(name, messageOf(error instanceof TypeError ? (error.cause ?? error) : error), fix);
  }
}
