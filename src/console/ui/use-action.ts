import { useRef, useState } from 'react';
import { explain } from './format.ts';

export interface Action<Given extends unknown[], Value> {
  /** Starts the action. It does nothing while an earlier run is under way. */
  run: (...given: Given) => void;
  isBusy?: boolean;
  value?: Value;
  problem?: string;
}

export function useAction<Given extends unknown[], Value>(
  work: (...given: Given) => Promise<Value>,
): Action<Given, Value> {
  const [state, setState] = useState<Omit<Action<Given, Value>, 'run'>>({});
  const isRunning = useRef(false);

  function run(...given: Given): void {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    void work(...given)
      .then(
        (value) => setState({ value }),
        (error: unknown) => setState({ problem: explain(error) }),
      )
      .finally(() => {
        isRunning.current = false;
      });
  }
  return { ...state, run };
}
