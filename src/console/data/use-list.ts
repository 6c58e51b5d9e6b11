import {
  type InfiniteData,
  type QueryKey,
  type UseInfiniteQueryResult,
  useInfiniteQuery,
  useQueryClient,
} from '@tanstack/react-query';
import { type RefObject, useMemo, useRef } from 'react';
import { LIVE_MS } from './cache.ts';

export interface ListSource<Page extends { next: unknown }, Item> {
  load: (after: NonNullable<Page['next']> | undefined, signal: AbortSignal) => Promise<Page>;
  itemsOf: (page: Page) => Item[];
  /** For a list whose new items come first: the cursor after which this item is the first. */
  startingAt?: (item: Item) => NonNullable<Page['next']>;
}

export interface List<Page, Item> {
  query: UseInfiniteQueryResult<InfiniteData<Page>>;
  items: Item[];
  /** For the element that holds the list. */
  ref: RefObject<HTMLDivElement | null>;
}

/** A live list that grows a page at a time. */
export function useList<Page extends { next: unknown }, Item>(
  queryKey: QueryKey,
  { load, itemsOf, startingAt }: ListSource<Page, Item>,
): List<Page, Item> {
  const [cache, ref] = [useQueryClient(), useRef<HTMLDivElement>(null)];

  /** Once its top is out of sight, a list takes in no new items, which would push out those that are being read. */
  function start(): NonNullable<Page['next']> | undefined {
    const [page] = cache.getQueryData<InfiniteData<Page>>(queryKey)?.pages ?? [];
    const [first] = page ? itemsOf(page) : [];
    return first && (ref.current?.getBoundingClientRect().top ?? 0) < 0 ? startingAt?.(first) : undefined;
  }

  const query = useInfiniteQuery<Page, Error, InfiniteData<Page>, QueryKey, NonNullable<Page['next']> | undefined>({
    queryKey,
    queryFn: ({ pageParam, signal }) => load(pageParam ?? start(), signal),
    initialPageParam: undefined,
    getNextPageParam: ({ next }) => next ?? undefined,
    // Each page is a request, so a long list is read less often.
    refetchInterval: ({ state }) => LIVE_MS * Math.sqrt(state.data?.pages.length ?? 1),
  });
  const { data } = query;
  return { query, ref, items: useMemo(() => data?.pages.flatMap(itemsOf) ?? [], [data]) };
}
