const SLICE_MS = 8;

/**
 * Lets long work on the event loop give way to requests. Await what it gives at each step: that is a pause only when the
 * work has had its slice, and it throws once the signal has aborted.
 */
export function pace(signal: AbortSignal): () => Promise<void> {
  let since = performance.now();
  return async () => {
    if (performance.now() - since < SLICE_MS) return;
    await new Promise(setImmediate);
    signal.throwIfAborted();
    since = performance.now();
  };
}
