import { useEffect, useEffectEvent, useState } from 'react';
import { pause } from '../../client/transport.ts';
import { explain } from './format.ts';

export interface LoadState<Value> {
  /** The last that was loaded, even if a later try has failed. */
  value?: Value | undefined;
  problem?: string | undefined;
  reload: () => void;
}

/** Loads afresh when `subject` changes. With `everyMs` it loads again after each such pause, until `isFinal`. */
export function useLoad<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  subject: string,
  everyMs?: number,
  isFinal?: (value: Value) => boolean,
): LoadState<Value> {
  const [state, setState] = useState<{ subject: string; value?: Value | undefined; problem?: string }>({ subject });
  const [round, setRound] = useState(0);

  const step = useEffectEvent(async (signal: AbortSignal): Promise<boolean> => {
    try {
      const value = await load(signal);
      if (!signal.aborted) setState({ subject, value });
      return isFinal?.(value) ?? false;
    } catch (error) {
      const problem = explain(error);
      if (!signal.aborted) setState((last) => ({ ...(last.subject === subject && last), subject, problem }));
      return false;
    }
  });

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    void (async () => {
      while (!signal.aborted && !(await step(signal)) && everyMs !== undefined) await pause(everyMs, signal);
    })();
    return () => controller.abort();
  }, [subject, round, everyMs]);

  return { ...(state.subject === subject && state), reload: () => setRound((last) => last + 1) };
}
