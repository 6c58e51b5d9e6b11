import type { EventFilter } from '../contract/audit.ts';
import { attributeTerms } from '../db/attributes.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { Conditions, epoch } from '../db/page.ts';
import { TERMS } from './placing.ts';

/** The positions after `after`, up to and with `last`. */
export interface Span {
  after: number;
  last: number;
}

/** No event outside the span can fit the filter's times. */
export async function spanOf(
  db: Queryable,
  { after = 0, since, until }: EventFilter,
): Promise<Span & { head: number }> {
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
    callId !== undefined || Object.keys(attributes).length > 0 || TERMS.some((column) => filter[column] !== undefined)
  );
}

/** The conditions on an event's own columns. */
function conditionsOf(filter: EventFilter, before: unknown[]): Conditions {
  const where = new Conditions(before).and('call_id = ?', filter.call_id).during('timestamp', filter);
  for (const column of TERMS) where.and(`${column} = ?`, filter[column]);
  return where;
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

/** SQL for `columns` of the first events in `source` of which `where` is true, as many as make a batch. */
function batchWhere(columns: string, source: string, where: string): string {
  return `
    SELECT ${columns}, filled FROM (
      SELECT *, sum(bytes) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS filled
      FROM (SELECT *, ${EVENT_BYTES} AS bytes FROM ${source} WHERE ${where} OFFSET 0) found
    ) sized
    WHERE filled - bytes < ${BATCH_BYTES} ORDER BY position`;
}

/**
 * Gives `columns` of the events in a span that fit, in order, up to `most` a batch. It finds positions first, and then
 * reads just those events, so that its cost does not rest on the planner's guess of how rare they are.
 */
export async function* eventsIn<Row>(
  db: Queryable,
  filter: EventFilter,
  span: Span,
  columns: string,
  most: number,
): AsyncGenerator<Batched<Row>[]> {
  if (span.after >= span.last) return;
  const terms = await termsOf(db, filter);
  for (let [after, limit] = [span.after, most]; after < span.last; ) {
    const positions = isSelective(filter)
      ? await positionsIn(db, filter.call_id, terms, { after, last: span.last }, limit)
      : undefined;
    const from = after;
    after =
      positions !== undefined && positions.length < limit
        ? span.last
        : (positions?.at(-1) ?? Math.min(after + limit, span.last));
    const where = conditionsOf(filter, positions ? [positions] : [from, after]);
    const rows = await db.query<Batched<Row>>(
      batchWhere(columns, positions ? AT_POSITIONS : IN_SPAN, where.sql),
      where.parameters,
    );
    const last = rows.at(-1);
    const isCut = last !== undefined && last.filled >= BATCH_BYTES;
    if (isCut) after = last.position;
    // The database measures every event that it is asked for, so it is asked for about as many as will fit.
    limit = Math.min(most, isCut ? rows.length : 2 * limit);
    if (rows.length > 0) yield rows;
  }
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
  terms: readonly string[],
  span: Span,
  limit: number,
): Promise<number[]> {
  const [sql, values] = callId === undefined ? [byTerms(terms.length), terms] : [BY_CALL, [callId, terms]];
  const rows = await db.query<{ position: number }>(`${sql} LIMIT ${limit}`, [span.after, span.last, ...values]);
  return rows.map(({ position }) => position);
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
function byTerms(count: number): string {
  const terms = Array.from({ length: count }, (_, at) => `$${at + 3}`);
  const next = terms.map(
    (term) =>
      `coalesce((SELECT min(last) FROM audit_terms WHERE term = ${term} AND last > leap.last), ${Number.MAX_SAFE_INTEGER})`,
  );
  const distances = terms.map(
    (term) => `SELECT unnest(distances) AS distance FROM audit_terms WHERE term = ${term} AND last = leap.last`,
  );
  return `
    WITH RECURSIVE leap (last) AS (
      SELECT $1::bigint UNION ALL SELECT greatest(${next.join(', ')}) FROM leap WHERE last < $2
    )
    SELECT position FROM leap, LATERAL (
      SELECT leap.last - distance AS position FROM (${distances.join(' INTERSECT ')}) shared ORDER BY 1
    ) places WHERE position > $1 AND position <= $2`;
}
