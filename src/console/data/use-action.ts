import { type MutationState, useMutation, useMutationState, useQueryClient } from '@tanstack/react-query';
import { useId } from 'react';
import { explain } from '../ui/format.ts';
import { KEPT_MS } from './cache.ts';
import { useKept } from './kept.ts';

export interface Action<Given extends unknown[], Value> {
  /** Starts the action. It does nothing while an earlier run is under way. */
  run: (...given: Given) => void;
  isBusy: boolean;
  value: Value | undefined;
  error: Error | undefined;
  problem: string | undefined;
  /** For a form that stays beside its answer: says that it has been changed. That holds until the next run. */
  outdate: () => void;
  isOutdated: boolean;
}

/**
 * Something that a person does. Whatever is on the screen is loaded again afterwards. With a `name`, its last run is still there
 * when they come back to the page.
 */
export function useAction<Given extends unknown[], Value>(
  work: (...given: Given) => Promise<Value>,
  name?: string,
): Action<Given, Value> {
  const [cache, own] = [useQueryClient(), useId()];
  const mutationKey = [name ?? own];
  const [isOutdated = false, setOutdated] = useKept<boolean>(`outdated ${name ?? own}`);
  const { mutate } = useMutation({
    mutationKey,
    onMutate: () => setOutdated(undefined),
    mutationFn: (given: Given) => work(...given),
    gcTime: name === undefined ? 0 : KEPT_MS,
    onSettled: () => void cache.invalidateQueries(),
  });
  const last = useMutationState<MutationState<Value>>({ filters: { mutationKey } }).at(-1);
  return {
    run: (...given) => cache.isMutating({ mutationKey }) === 0 && mutate(given),
    outdate: () => setOutdated(true),
    isOutdated,
    isBusy: last?.status === 'pending',
    value: last?.data,
    error: last?.error ?? undefined,
    problem: last?.error ? explain(last.error) : undefined,
  };
}
