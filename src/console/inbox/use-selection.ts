import { useNavigate, useRouter } from '@tanstack/react-router';
import {
  useCallback,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from 'react';
import type { Approval } from '../../contract/approval.ts';
import { parseSearch, type Search, stringifySearch, usePageSearch } from '../address.ts';
import { keep, readKept, useKept } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { useNarrow } from '../ui/use-narrow.ts';
import { barsOf, isPending } from './standing.ts';

export interface InboxSelection {
  /** The request in the address, which need not be in the list. */
  openId: string | undefined;
  /** On a phone, the list still marks the request that was last open. */
  markedId: string | undefined;
  open: (id: string | undefined, replace?: boolean) => void;
  move: (by: 1 | -1) => void;
  /** Goes to the next that this person can approve, unless they have already left `id`. */
  leave: (id: string) => void;
}

const LAST = 'last request';

/** The open request is part of the address. After the first load, only the person changes it. `items` is undefined until then. */
export function useSelection(items: readonly Approval[] | undefined): InboxSelection {
  const [{ me }, { history }, navigate, isNarrow] = [useSession(), useRouter(), useNavigate(), useNarrow()];
  // The router renders a moment after the address has changed, and a key that is pressed in between would act on the last request.
  const path = useSyncExternalStore(history.subscribe, () => history.location.pathname);
  // For the same reason, the rows may still be those of the last search.
  const query = useSyncExternalStore(history.subscribe, () => history.location.search);
  const isCurrent = stringifySearch(parseSearch(query)) === stringifySearch(usePageSearch());
  const [, here, openId] = /^(\/inbox)(?:\/(?!unknown$)([^/]+))?\/?$/.exec(path) ?? [];
  const [lastId] = useKept<string>(LAST);
  const [left, setLeft] = useState<string>();
  const list = items ?? [];
  const at = list.findIndex(({ id }) => id === openId);

  const open = useCallback(
    (id: string | undefined, replace = false) =>
      void navigate({ to: '/inbox/{-$id}', params: { id }, search: true, replace }),
    [navigate],
  );
  useEffect(() => {
    if (openId !== undefined) keep(LAST, openId);
  }, [openId]);

  // A request that arrives later is not opened, since a key may be on its way down.
  const hasStarted = useRef(false);
  useLayoutEffect(() => {
    if (openId !== undefined) hasStarted.current = false;
    if (openId !== undefined || here === undefined || items === undefined || !isCurrent || hasStarted.current) return;
    hasStarted.current = true;
    const first = items.find(({ id }) => id === readKept(LAST)) ?? items[0];
    if (first && !isNarrow) open(first.id, true);
  }, [items, openId, here, isCurrent]);

  // The list may have changed while the vote was on its way, so the next is chosen from the list as it is now.
  const advance = useEffectEvent(() => {
    const others = [...list.slice(at + 1), ...list.slice(0, Math.max(0, at))];
    const next =
      left === openId ? others.find((item) => item.id !== left && barsOf(item, me).approve === undefined) : undefined;
    if (next) open(next.id, true);
    setLeft(undefined);
  });
  useLayoutEffect(() => {
    if (left !== undefined) advance();
  }, [left]);

  return {
    openId,
    markedId: openId ?? (isNarrow ? lastId : undefined),
    open,
    move(by) {
      const next = at >= 0 ? list[at + by] : (list.find(isPending) ?? list[0]);
      if (next) open(next.id, openId !== undefined);
    },
    leave: setLeft,
  };
}

const TICKS = 'ticked';

export const setTicks = (ids: readonly string[]): void => keep(TICKS, ids);

export function tick(id: string): void {
  const last = readKept<string[]>(TICKS) ?? [];
  setTicks(last.includes(id) ? last.filter((other) => other !== id) : [...last, id]);
}

export const untick = (id: string): void => setTicks(readKept<string[]>(TICKS)?.filter((other) => other !== id) ?? []);

/** Another search unticks them all, so that no tick is ever out of sight. */
export function useTicks(search: Search): ReadonlySet<string> {
  const present = stringifySearch(search);
  useLayoutEffect(() => {
    if (readKept('ticked in') !== present) setTicks([]);
    keep('ticked in', present);
  }, [present]);
  const [ids] = useKept<string[]>(TICKS);
  return useMemo(() => new Set(ids), [ids]);
}
