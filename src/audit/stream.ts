import type { EventFilter } from '../contract/audit.ts';
import type { Queryable } from '../db/database.ts';
import { withTimeout } from '../base/timing/within.ts';
import { linesIn } from './export.ts';
import { placeCommittedEvents } from './placing.ts';
import type { Sealer } from './sealer.ts';
import { spanOf } from './search.ts';

const [HEARTBEAT_SECONDS, BATCH] = [15, 100];

export interface Listener {
  mayGoOn: () => boolean;
  signal: AbortSignal;
  /** Waits until there is memory for a batch, and gives a way to hand that back. An idle stream holds none. */
  makeRoom: () => Promise<() => void>;
}

/** Server-sent events, whose ids are positions. With no `after` or `since`, it starts from now. */
export async function* eventStream(
  db: Queryable,
  sealer: Sealer,
  filter: EventFilter,
  { mayGoOn, signal, makeRoom }: Listener,
): AsyncGenerator<string> {
  await placeCommittedEvents(db);
  const start = await spanOf(db, filter);
  let after = (filter.after ?? filter.since) === undefined ? start.head : start.after;
  // An id with no data moves the client's cursor, so that it resumes from here even if no event has reached it.
  yield `retry: 1000\nid: ${after}\n\n`;
  while (!signal.aborted && mayGoOn()) {
    const span = await spanOf(db, { ...filter, after });
    const release = span.after < span.last ? await makeRoom() : undefined;
    for await (const lines of linesIn(db, filter, span, BATCH)) {
      if (signal.aborted || !mayGoOn()) return;
      yield lines.map(({ position, line }) => `id: ${position}\ndata: ${line}\n\n`).join('');
    }
    release?.();
    after = Math.max(after, span.head);
    const hasNews = await withTimeout(HEARTBEAT_SECONDS, signal, (limited) => sealer.beyond(after, limited)).then(
      () => true,
      () => false,
    );
    if (!hasNews) yield `id: ${after}\n\n`;
  }
}
