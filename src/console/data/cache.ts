import { notifyManager, QueryClient, type QueryKey, type UseQueryResult, useQuery } from '@tanstack/react-query';

/** How long a page that nobody is looking at keeps what it had loaded. */
export const KEPT_MS = 60 * 60_000;
export const LIVE_MS = 2000;

// The default is a timer, which a browser holds back in a hidden tab.
notifyManager.setScheduler(queueMicrotask);

export function createCache(): QueryClient {
  return new QueryClient({
    defaultOptions: {
      // The next poll is the retry. By default nothing is sent while the browser thinks that it is offline, and a vote would
      // then be cast whenever the network came back.
      queries: { networkMode: 'always', retry: false, gcTime: KEPT_MS, refetchInterval: LIVE_MS },
      mutations: { networkMode: 'always' },
    },
  });
}

/** Something that the server has. It is asked for again after `everyMs`, until that gives false. */
export function useLive<Value>(
  queryKey: QueryKey,
  load: (signal: AbortSignal) => Promise<Value>,
  everyMs: number | ((value: Value | undefined) => number | false) = LIVE_MS,
): UseQueryResult<Value> {
  return useQuery({
    queryKey,
    queryFn: ({ signal }) => load(signal),
    refetchInterval: ({ state }) => (typeof everyMs === 'number' ? everyMs : everyMs(state.data)),
  });
}
