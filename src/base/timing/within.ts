/** What `work` gives, or undefined if the time is up first. It does not stop the work. */
export async function within<Value>(seconds: number, work: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), seconds * 1000);
  });
  try {
    return await Promise.race([work, timeUp]);
  } finally {
    clearTimeout(timer);
  }
}

/** What `work` gives, or a rejection as soon as `signal` aborts, even if the work ignores that. */
export function unlessAborted<Value>(work: Value | Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `work` with a signal that also aborts after this long, and stops waiting for it then. */
export async function withTimeout<Value>(
  seconds: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Value | Promise<Value>,
): Promise<Value> {
  const own = new AbortController();
  const relay = (): void => own.abort(outer.reason);
  const timer = setTimeout(() => own.abort(new Error(`no answer within ${seconds} seconds`)), seconds * 1000);
  // AbortSignal.any would leave a trace of each use on a signal that lives as long as the server.
  outer.addEventListener('abort', relay);
  try {
    outer.throwIfAborted();
    return await unlessAborted(work(own.signal), own.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', relay);
  }
}
