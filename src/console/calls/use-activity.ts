import type { Activity, ActivityPage } from '../../contract/activity.ts';
import type { Search } from '../address.ts';
import { type List, useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { asQuery } from '../ui/filters.tsx';

/** The UUID that comes right after this one. */
function successorOf(id: string): string {
  const digits = (BigInt(`0x${id.replaceAll('-', '')}`) + 1n).toString(16).padStart(32, '0');
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function useActivity(search: Search, order: 'oldest' | 'newest', limit: number): List<ActivityPage, Activity> {
  const { client } = useSession();
  return useList<ActivityPage, Activity>(['activity', search, order, limit], {
    load: (after, signal) => client.activity({ ...asQuery(search), order, after, limit, signal }),
    itemsOf: ({ calls }) => calls,
    startingAt: order === 'newest' ? ({ id }) => successorOf(id) : undefined,
  });
}
