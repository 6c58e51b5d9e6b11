import { AsyncLocalStorage } from 'node:async_hooks';
import type { Logger } from 'pino';

/** Hears of an error that a tool's code let escape: one that was thrown in a callback, or else a promise that nobody awaited. */
export type StrayHandler = (error: unknown, isThrown: boolean, log: Logger) => void;

const owners = new AsyncLocalStorage<StrayHandler>();

/** Runs users' code, so that an error which escapes from whatever it starts can be traced back to it. */
export function owning<Result>(onStray: StrayHandler, work: () => Result): Result {
  return owners.run(onStray, work);
}

/** For the process's own handlers. Passes the error to the code that it came from, and says whether there was any. */
export function returnStray(error: unknown, isThrown: boolean, log: Logger): boolean {
  const onStray = owners.getStore();
  onStray?.(error, isThrown, log);
  return onStray !== undefined;
}
