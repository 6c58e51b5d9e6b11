import { AsyncLocalStorage } from 'node:async_hooks';
import type { Logger } from 'pino';

/** Hears of an error that a tool's code let escape: one that was thrown in a callback, or else a promise that nobody awaited. */
export type StrayHandler = (error: unknown, isThrown: boolean, log: Logger) => void;

let owners: AsyncLocalStorage<StrayHandler> | undefined;

/** For a process whose handlers call `returnStray`. Before Node 24, tracing slows every promise in the process, so a host application is spared it. */
export function traceStrays(): void {
  owners ??= new AsyncLocalStorage();
}

/** Runs users' code, so that an error which escapes from whatever it starts can be traced back to it. */
export function owning<Result>(onStray: StrayHandler, work: () => Result): Result {
  return owners ? owners.run(onStray, work) : work();
}

/** For the process's own handlers. Passes the error to the code that it came from, and says whether there was any. */
export function returnStray(error: unknown, isThrown: boolean, log: Logger): boolean {
  const onStray = owners?.getStore();
  onStray?.(error, isThrown, log);
  return onStray !== undefined;
}
