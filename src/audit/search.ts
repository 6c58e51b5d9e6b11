import type { EventFilter } from '../contract/audit.ts';
import { attributeTerms } from '../db/attributes.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { Conditions, epoch } from '../db/page.ts';
import { TERMS } from './placing.ts';

/** The positions after `after`, up to and with `last`. */
export interface LogSpan {
  after: number;
  last: number;
}

/** No event outside the span can fit the filter's times. */
export async function spanOf(
  db: Queryable,
  { after = 0, since, until }: EventFilter,
): Promise<LogSpan & { head: number }> {
  const found = theRow(
    await db.query<{ head: number; before: number | null; last: number | null }>(
      `SELECT position AS head,
         greatest((SELECT last FROM audit_cut), (SELECT last FROM audit_times WHERE latest < to_timestamp($1) ORDER BY latest DESC, last DESC LIMIT 1)) AS before,
         (SELECT last FROM audit_times WHERE latest >= to_timestamp($2) + lateness ORDER BY latest, last LIMIT 1) AS last
       FROM audit_head`,
      [epoch(since) ?? null, epoch(until) ?? null],
    ),
  );
  return { after: Math.max(after, found.before ?? 0), last: found.last ?? found.head, head: found.head };
}

/** Whether a filter picks events by more than their time and position. */
export function isSelective({ call_id: callId, attributes = {}, ...filter }: EventFilter): boolean {
  return (
    filter.decisions === true ||
    callId !== undefined ||
    Object.keys(attributes).length > 0 ||
    TERMS.some((column) => filter[column] !== undefined)
  );
}

/** Policy writes denials too, so only those of these events that have an actor are a person's. */
const DECISIONS = ['approval', 'denial', 'edited', 'resolved'];

/** The conditions on an event's own columns. */
function conditionsOf(filter: EventFilter, before: unknown[]): Conditions {
  const where = new Conditions(before).and('call_id = ?', filter.call_id).during('timestamp', filter);
  for (const column of TERMS) where.and(`${column} = ?`, filter[column]);
  return where.and('actor IS NOT NULL AND event_type = ANY (?::text[])', filter.decisions ? DECISIONS : undefined);
}

/** A batch of events ends early once it holds this much. One event may be a hundred times as large as another. */
export const BATCH_BYTES = 1024 * 1024;

/** The columns that can be long, and about as much as the others take in a line. */
const EVENT_BYTES = `400 + ${['arguments', 'decision', 'result', 'error', 'metadata']
  .map((column) => `coalesce(octet_length(${column}::text), 0)`)
  .join(' + ')}`;

/** `filled` is the size of a batch up to and with this event. A batch that has reached `BATCH_BYTES` may have been cut. */
export type Batched<Row> = Row & { position: number; filled: number };

const IN_SPAN = 'audit_between($1, $2)';
const AT_POSITIONS = '(SELECT event.* FROM unnest($1::bigint[]) wanted, audit_between(wanted - 1, wanted) event) event';

/** The same, each with the arguments that its call had at that moment. */
const WITH_ARGUMENTS = `(
  SELECT position, id, timestamp, call_id, duration_ms, event_type, tool_name, principal, actor, session_id, decision, result, error,
    metadata, (
      SELECT arguments FROM audit_events asked
      WHERE asked.call_id = event.call_id AND asked.id <= event.id AND asked.event_type IN ('request', 'edited') ORDER BY id DESC LIMIT 1
    )
  FROM ${AT_POSITIONS}
) event`;

type Direction = 'ASC' | 'DESC';

/** SQL for `columns` of the first events in `source` of which `where` is true, as many as make a batch. */
function batchWhere(columns: string, source: string, where: string, direction: Direction): string {
  return `
    SELECT ${columns}, filled FROM (
      SELECT *, sum(bytes) OVER (ORDER BY position ${direction} ROWS UNBOUNDED PRECEDING) AS filled
      FROM (SELECT *, ${EVENT_BYTES} AS bytes FROM ${source} WHERE ${where} OFFSET 0) found
    ) sized
    WHERE filled - bytes < ${BATCH_BYTES} ORDER BY position ${direction}`;
}

/**
 * Gives `columns` of the events in a span that fit, in order, up to `most` a batch. It finds positions first, and then
 * reads just those events, so that its cost does not rest on the planner's guess of how rare they are.
 */
export async function* eventsIn<Row>(
  db: Queryable,
  filter: EventFilter,
  span: LogSpan,
  columns: string,
  most: number,
  direction: Direction = 'ASC',
): AsyncGenerator<Batched<Row>[]> {
  if (span.after >= span.last) return;
  const isForward = direction === 'ASC';
  const searches = isSelective(filter) ? await searchesOf(db, filter) : undefined;
  const source = searches === undefined ? IN_SPAN : filter.decisions ? WITH_ARGUMENTS : AT_POSITIONS;
  for (let [{ after, last }, limit] = [span, most]; after < last; ) {
    const positions = searches && (await positionsIn(db, filter.call_id, searches, { after, last }, limit, direction));
    const window = isForward ? [after, Math.min(after + limit, last)] : [Math.max(after, last - limit), last];
    const where = conditionsOf(filter, positions ? [positions] : window);
    const rows = await db.query<Batched<Row>>(batchWhere(columns, source, where.sql, direction), where.parameters);
    const final = rows.at(-1);
    const isCut = final !== undefined && final.filled >= BATCH_BYTES;
    // This is the last position that has been dealt with. It is undefined if the search has found all that there are.
    const reached = isCut
      ? final.position
      : positions
        ? positions[limit - 1]
        : isForward
          ? after + limit
          : last - limit + 1;
    if (reached === undefined) after = last;
    else if (isForward) after = reached;
    else last = reached - 1;
    // The database measures every event that it is asked for, so it is asked for about as many as will fit.
    limit = Math.min(most, isCut ? rows.length : 2 * limit);
    if (rows.length > 0) yield rows;
  }
}

/** An event fits if it has all the terms of any one search. */
async function searchesOf(db: Queryable, filter: EventFilter): Promise<string[][]> {
  const terms = await termsOf(db, filter);
  const hasKinds = filter.decisions && (filter.call_id ?? filter.event_type) === undefined;
  return hasKinds ? DECISIONS.map((type) => [...terms, `event_type=${type}`]) : [terms];
}

/** The terms in `audit_terms` that an event must have. A filter for one call needs only those that no column can check. */
async function termsOf(db: Queryable, filter: EventFilter): Promise<string[]> {
  const attributes = (await attributeTerms(db, filter.attributes)).map((term) => `attribute=${term}`);
  if (filter.call_id !== undefined) return attributes;
  return [
    ...attributes,
    ...TERMS.flatMap((column) => (filter[column] === undefined ? [] : `${column}=${filter[column]}`)),
  ];
}

async function positionsIn(
  db: Queryable,
  callId: string | undefined,
  searches: readonly string[][],
  span: LogSpan,
  limit: number,
  direction: Direction,
): Promise<number[]> {
  const positions: number[] = [];
  for (const terms of searches) {
    const [sql, values] =
      callId === undefined ? [byTerms(terms.length, direction), terms] : [`${BY_CALL} ${direction}`, [callId, terms]];
    const rows = await db.query<{ position: number }>(`${sql} LIMIT ${limit}`, [span.after, span.last, ...values]);
    positions.push(...rows.map(({ position }) => position));
  }
  return positions.sort((a, b) => (direction === 'ASC' ? a - b : b - a)).slice(0, limit);
}

const BY_CALL = `
  SELECT position FROM (SELECT audit_position(id) AS position FROM audit_events WHERE call_id = $3) own
  WHERE position > $1 AND position <= $2 AND true = ALL (
    SELECT coalesce((SELECT last - position = ANY (distances) FROM audit_terms WHERE term = wanted AND last >= position ORDER BY last LIMIT 1), false)
    FROM unnest($4::text[]) wanted
  ) ORDER BY position`;

/**
 * Leaps from batch to batch: each step takes every term's next batch, and goes on from the furthest of them. So it takes
 * about as many steps as the rarest term has batches, and stops as soon as it has enough.
 */
function byTerms(count: number, direction: Direction): string {
  const terms = Array.from({ length: count }, (_, at) => `$${at + 3}`);
  const each = (sql: (term: string) => string): string => terms.map(sql).join(', ');
  const batch = (term: string, end: 'min' | 'max', bound: string): string =>
    `(SELECT ${end}(last) FROM audit_terms WHERE term = ${term} AND last ${bound})`;
  // A batch is named by its last position, so the way back starts beyond the batch that has the span's end.
  const leaps =
    direction === 'ASC'
      ? `SELECT $1::bigint UNION ALL
         SELECT greatest(${each((term) => `coalesce(${batch(term, 'min', '> leap.last')}, ${Number.MAX_SAFE_INTEGER})`)}) FROM leap WHERE last < $2`
      : `SELECT coalesce(least(${each((term) => batch(term, 'min', '>= $2::bigint'))}), $2) + 1 UNION ALL
         SELECT least(${each((term) => `coalesce(${batch(term, 'max', '< leap.last')}, 0)`)}) FROM leap WHERE last > $1::bigint`;
  const distances = terms.map(
    (term) => `SELECT unnest(distances) AS distance FROM audit_terms WHERE term = ${term} AND last = leap.last`,
  );
  return `
    WITH RECURSIVE leap (last) AS (${leaps})
    SELECT position FROM leap, LATERAL (
      SELECT leap.last - distance AS position FROM (${distances.join(' INTERSECT ')}) shared ORDER BY 1 ${direction}
    ) places WHERE position > $1 AND position <= $2`;
}
