import { type QueryClient, type UseQueryResult, useQuery, useQueryClient } from '@tanstack/react-query';
import type { Client } from '../../client/index.ts';
import type { Pause } from '../../contract/access.ts';
import { type Approval, type ApprovalFilter, type Inbox, MAX_IDS } from '../../contract/approval.ts';
import type { Search } from '../address.ts';
import { keep, readKept } from '../data/kept.ts';
import { PULSE } from '../data/pulse.ts';
import { useSession } from '../session/session.ts';
import { asQuery } from '../ui/filters.tsx';
import { isPending, isSettled, progressOf } from './standing.ts';

export const POLL_MS = 1000;
const WINDOW = 50;
export const MAX_ROWS = 1000;

/** A live window on the requests, in which each keeps its place. A new one goes last in its part, and a decided one stays. */
export interface Rows {
  /** Those that this person could approve when they came. */
  mine: Approval[];
  others: Approval[];
  /** How many match on the server. */
  pending: number;
  decidable: number;
  /** What the rows were read for. While it stays the same, no pending request has changed. */
  stamp: string;
}

const inboxQuery = (client: Client): { queryKey: string[]; queryFn: () => Promise<Inbox> } => ({
  queryKey: ['inbox'],
  queryFn: () => client.inbox(),
});

/** How much is waiting. It goes on asking in a hidden tab, for the title and the notifications. */
export function useInbox(enabled = true): UseQueryResult<Inbox> {
  const { client } = useSession();
  return useQuery({ ...inboxQuery(client), enabled, refetchInterval: POLL_MS, refetchIntervalInBackground: true });
}

/** Says whether that was all of them. A page ends early if its requests are large. */
async function firstOf(client: Client, filter: Partial<ApprovalFilter>, limit: number): Promise<[Approval[], boolean]> {
  const found: Approval[] = [];
  for (let after: string | null | undefined; ; ) {
    const page = await client.approvals({ ...filter, after: after ?? undefined, limit: limit - found.length });
    found.push(...page.approvals);
    after = page.next;
    if (after === null || found.length >= limit) return [found, after === null];
  }
}

export async function reread(client: Client, ids: readonly string[]): Promise<Approval[]> {
  const batches = Array.from({ length: Math.ceil(ids.length / MAX_IDS) }, (_, at) =>
    ids.slice(at * MAX_IDS, (at + 1) * MAX_IDS),
  );
  const pages = await Promise.all(batches.map((batch) => firstOf(client, { ids: batch.join() }, MAX_IDS)));
  return pages.flatMap(([approvals]) => approvals);
}

/** A slow answer must not undo a quick one. */
const later = (known: Approval, fresh: Approval | undefined): Approval =>
  fresh && progressOf(fresh) >= progressOf(known) ? fresh : known;

function updated(rows: Rows, fresh: readonly Approval[]): Rows {
  const byId = new Map(fresh.map((each) => [each.id, each]));
  const renew = (part: Approval[]): Approval[] => part.map((each) => later(each, byId.get(each.id)));
  return { ...rows, mine: renew(rows.mine), others: renew(rows.others) };
}

/** Puts what has just been read of a request wherever it is shown. */
export function takeIn(cache: QueryClient, approval: Approval): void {
  cache.setQueriesData<Rows>({ queryKey: ['queue'] }, (rows) => rows && updated(rows, [approval]));
  cache.setQueryData<Approval>(['approval', approval.id], (known) => later(known ?? approval, approval));
}

async function readRows(client: Client, cache: QueryClient, search: Search, limit: number): Promise<Rows> {
  const filter = asQuery(search);
  const present = (): Rows | undefined => cache.getQueryData<Rows>(['queue', search]);
  const inbox = await cache.fetchQuery({ ...inboxQuery(client), staleTime: POLL_MS / 2 });
  const pauses = cache.getQueryData<Pause[]>(PULSE)?.map(({ id }) => id) ?? [];
  const stamp = [inbox.version, inbox.decidable, limit, ...pauses].join();
  const last = present();
  const isNews = last?.stamp !== stamp;
  const counts = !isNews ? last : Object.keys(search).length > 0 ? await client.inbox(filter) : inbox;
  const [mine, isWhole] = isNews ? await firstOf(client, { ...filter, decidable: true }, limit) : [[], false];
  const hasOthers = isWhole && mine.length < limit && counts.pending > counts.decidable;
  const [others] = hasOthers ? await firstOf(client, { ...filter, decidable: false }, limit - mine.length) : [[]];

  const [listed, isMine] = [new Set([...mine, ...others].map(({ id }) => id)), new Set(mine.map(({ id }) => id))];
  const mayHaveChanged = (each: Approval): boolean =>
    !listed.has(each.id) && (isPending(each) ? isNews : !isSettled(each));
  const asked = [...(last?.mine ?? []), ...(last?.others ?? [])].filter(mayHaveChanged).map(({ id }) => id);
  const changed = await reread(client, asked);
  const lost = new Set(asked);
  for (const { id } of changed) lost.delete(id);

  // A vote may have changed the rows while these answers were on their way.
  const old = present() ?? { mine: [], others: [] };
  const kept = {
    mine: old.mine.filter(({ id }) => !lost.has(id)),
    // An escalation may have made one this person's to decide.
    others: old.others.filter(({ id }) => !lost.has(id) && !isMine.has(id)),
  };
  const known = new Set([...kept.mine, ...kept.others].map(({ id }) => id));
  const add = (part: Approval[], fresh: readonly Approval[]): void => {
    for (const each of fresh) if (known.size < MAX_ROWS && !known.has(each.id) && known.add(each.id)) part.push(each);
  };
  add(kept.mine, mine);
  add(kept.others, others);
  const { pending, decidable } = counts;
  return updated({ ...kept, pending, decidable, stamp }, [...mine, ...others, ...changed]);
}

export interface Queue {
  query: UseQueryResult<Rows>;
  /** Widens the window by so many requests, and gives the rows as they then are. */
  widen: (by?: number) => Promise<Rows | undefined>;
  /** Removes the decided requests. */
  sweep: () => void;
}

export function useQueue(search: Search): Queue {
  const [{ client }, cache] = [useSession(), useQueryClient()];
  const [queryKey, windowName] = [['queue', search], `window ${JSON.stringify(search)}`];
  const limit = (): number => readKept<number>(windowName) ?? WINDOW;
  const query = useQuery({
    queryKey,
    queryFn: () => readRows(client, cache, search, limit()),
    refetchInterval: POLL_MS,
  });
  return {
    query,
    async widen(by = WINDOW) {
      keep(windowName, Math.min(MAX_ROWS, limit() + by));
      const { data, isError } = await query.refetch();
      return isError ? undefined : data;
    },
    sweep() {
      const open = (rows: Rows): Rows => ({
        ...rows,
        mine: rows.mine.filter(isPending),
        others: rows.others.filter(isPending),
        stamp: '',
      });
      cache.setQueryData<Rows>(queryKey, (rows) => rows && open(rows));
    },
  };
}

/** One request by itself, such as one that a link names and the window lacks. */
export function useApproval(id: string | undefined): UseQueryResult<Approval> {
  const [{ client }, cache] = [useSession(), useQueryClient()];
  const queryKey = ['approval', id];
  return useQuery({
    queryKey,
    async queryFn() {
      const fresh = await client.getApproval(id ?? '');
      return later(cache.getQueryData<Approval>(queryKey) ?? fresh, fresh);
    },
    enabled: id !== undefined,
    refetchInterval: ({ state }) => (state.data && isSettled(state.data) ? false : POLL_MS),
  });
}
