import type { AuditEvent, AuditFilter, AuditPage, EventCount, EventFilter } from '../contract/audit.ts';
import type { Queryable } from '../db/database.ts';
import { placeCommittedEvents } from './placing.ts';
import { eventsIn, isSelective, spanOf } from './search.ts';

type EventRow = Omit<AuditEvent, 'timestamp'> & { timestamp: Date };

const COLUMNS = `
  id, position, timestamp, event_type, call_id, tool_name, principal, actor, session_id, arguments, decision, result,
  duration_ms::float8, error, coalesce(metadata, '{}') AS metadata`;

const eventOf = (row: EventRow): AuditEvent => ({ ...row, timestamp: row.timestamp.toISOString() });

/** The most positions that one query looks at. */
const WINDOW = 10_000;

/** The next events of which `where` is true, and the position up to which there are no others. */
export async function readAfter(
  db: Queryable,
  position: number,
  where: string,
  limit: number,
): Promise<{ events: AuditEvent[]; reached: number; isEnd: boolean }> {
  const { after, head } = await spanOf(db, { after: position });
  const sql = `SELECT ${COLUMNS} FROM audit_between($1, $2) WHERE ${where} ORDER BY position LIMIT $3`;
  const events: AuditEvent[] = [];
  let reached = after;
  // A query reads all of its window before it sorts, so the window grows only while it has too few of the wanted events.
  for (let window = limit; reached < Math.min(head, after + WINDOW) && events.length < limit; window *= 4) {
    const end = Math.min(head, after + WINDOW, reached + window);
    events.push(...(await db.query<EventRow>(sql, [reached, end, limit - events.length])).map(eventOf));
    reached = events[limit - 1]?.position ?? end;
  }
  return { events, reached, isEnd: reached >= head };
}

/** A page ends early, with a cursor, rather than hold more than this. */
const PAGE_BYTES = 4 * 1024 * 1024;

export async function readEvents(db: Queryable, filter: AuditFilter): Promise<AuditPage> {
  // So that a reader sees what it has just done, sealed or not, and every page has a cursor.
  await placeCommittedEvents(db);
  const events: AuditEvent[] = [];
  let bytes = 0;
  const isBackward = filter.order === 'newest';
  const span = await spanOf(db, isBackward ? { ...filter, after: 0 } : filter);
  if (isBackward && filter.after !== undefined) span.last = Math.min(span.last, filter.after - 1);
  for await (const batch of eventsIn<EventRow>(
    db,
    filter,
    span,
    COLUMNS,
    filter.limit + 1,
    isBackward ? 'DESC' : 'ASC',
  )) {
    const before = bytes;
    for (const { filled, ...row } of batch) {
      bytes = before + filled;
      const last = events.at(-1);
      if (last && (events.length === filter.limit || bytes > PAGE_BYTES)) return { events, next: last.position };
      events.push(eventOf(row));
    }
  }
  return { events, next: null };
}

const MOST_COUNTED = 10_000;

export async function countEvents(db: Queryable, filter: EventFilter): Promise<EventCount> {
  await placeCommittedEvents(db);
  const span = await spanOf(db, filter);
  if (!isSelective(filter) && (filter.since ?? filter.until) === undefined)
    return { count: Math.max(0, span.last - span.after), more: false };
  let count = 0;
  for await (const batch of eventsIn(db, filter, span, 'position', 2000)) {
    if (count >= MOST_COUNTED) return { count, more: true };
    count += batch.length;
  }
  return { count, more: false };
}
