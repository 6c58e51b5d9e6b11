import { type Queryable, theRow } from '../db/database.ts';
import { EVENT_DIGEST } from './proof/format.ts';

/** The columns that `audit_terms` indexes. It also has each event under its call's attributes, as `attribute=TERM`. */
export const TERMS = ['tool_name', 'event_type', 'principal', 'actor', 'session_id'] as const;

/** Backlog rows per statement. Each holds the events of one commit. */
const BATCH = 100;

// Backlog ids are taken after a statement's changes and before its commit. So if one event caused another, it has the
// lower id, and any snapshot that sees the later one sees it too. One statement does it all, so a replica that stalls
// holds no lock, and a sealer that waited for the head finds the rows it shares with the other one gone. Pieces whose ids
// follow one another are joined into one run. A call's attributes are looked up only if its `request` is in an earlier batch,
// and a log in which no call has any skips that work altogether.
const PLACE = `
  WITH head AS (
    SELECT * FROM audit_head WHERE EXISTS (SELECT FROM audit_backlog) FOR UPDATE
  ), oldest AS (
    SELECT id FROM audit_backlog WHERE EXISTS (SELECT FROM head) ORDER BY id LIMIT ${BATCH}
  ), taken AS (
    DELETE FROM audit_backlog WHERE id = ANY (ARRAY (SELECT id FROM oldest)) RETURNING id, event_ids
  ), pieces AS (
    SELECT (SELECT position FROM head) + sum(events) OVER (ORDER BY id, first_id) - events + 1 AS first, first_id, events
    FROM taken, LATERAL (SELECT event_ids[cardinality(event_ids)] - event_ids[1] + 1 = cardinality(event_ids) AS is_unbroken) ids,
      LATERAL (
        SELECT event_ids[1], cardinality(event_ids) WHERE is_unbroken UNION ALL SELECT unnest(event_ids), 1 WHERE NOT is_unbroken
      ) piece (first_id, events)
  ), runs AS MATERIALIZED (
    SELECT lower(run) AS first, upper(run) - 1 AS last, lower(run) - shift AS first_id
    FROM (SELECT first - first_id AS shift, range_agg(int8range(first, first + events)) AS spans FROM pieces GROUP BY shift) shifted,
      unnest(spans) run
  ), placed AS (
    INSERT INTO audit_runs (first, last, first_id) TABLE runs
  ), events AS MATERIALIZED (
    SELECT position, timestamp, tool_name, event_type, principal, actor, session_id, call_id,
      CASE WHEN event_type = 'request' THEN request_terms(metadata) END AS attributes, CASE WHEN $1 THEN ${EVENT_DIGEST} END AS digest
    FROM runs, LATERAL (
      SELECT *, first + (id - first_id) AS position FROM audit_events WHERE id BETWEEN first_id AND first_id + (last - first) OFFSET 0
    ) event
  ), batch AS (
    SELECT (SELECT min(first) FROM runs) AS first, (SELECT max(last) FROM runs) AS last, min(timestamp) AS earliest,
      max(timestamp) AS newest, count(*) AS found
    FROM events HAVING EXISTS (SELECT FROM runs)
  ), has_attributes AS (
    SELECT EXISTS (SELECT FROM events WHERE attributes IS NOT NULL) OR EXISTS (SELECT FROM cut_requests)
      OR (SELECT starts_with(min(term), 'attribute=') FROM audit_terms WHERE term >= 'attribute=')
  ), attributed AS MATERIALIZED (
    SELECT array_agg(position) AS positions, CASE WHEN bool_or(event_type = 'request') THEN max(attributes) ELSE coalesce(
      (SELECT request_terms(metadata) FROM audit_events WHERE call_id = events.call_id AND event_type = 'request' LIMIT 1),
      (SELECT terms FROM cut_requests WHERE call_id = events.call_id)
    ) END AS attributes
    FROM events WHERE call_id IS NOT NULL AND (TABLE has_attributes) GROUP BY call_id
  ), indexed AS (
    INSERT INTO audit_terms (term, last, distances)
    SELECT term, (SELECT last FROM batch), distances FROM (
      SELECT coalesce('tool_name=' || tool_name, 'event_type=' || event_type, 'principal=' || principal, 'actor=' || actor,
        'session_id=' || session_id) AS term, array_agg(((SELECT last FROM batch) - position)::integer) AS distances
      FROM events GROUP BY GROUPING SETS (tool_name, event_type, principal, actor, session_id)
      UNION ALL
      SELECT 'attribute=' || attribute, array_agg(((SELECT last FROM batch) - position)::integer)
      FROM attributed, unnest(attributes) attribute, unnest(positions) position WHERE attributes IS NOT NULL GROUP BY attribute
    ) terms WHERE term IS NOT NULL
  ), advanced AS (
    UPDATE audit_head SET position = last, latest = greatest(latest, newest), lateness = greatest(lateness, latest - earliest)
    FROM batch RETURNING latest, position
  ), timed AS (
    INSERT INTO audit_times SELECT * FROM advanced
  )
  SELECT max(id) AS reached, CASE WHEN count(*) = ${BATCH} THEN (SELECT max(id) FROM audit_backlog) END AS newest,
    (SELECT last FROM batch), now()::timestamptz(3) AS now,
    (SELECT string_agg(digest, '' ORDER BY position) FROM events WHERE $1 AND (SELECT found = last - first + 1 FROM batch)) AS digests
  FROM oldest`;

/** The digests of the events up to `last`, and when they were taken. There are none if an event has gone from the batch. */
export interface Digested {
  last: number | null;
  now: Date;
  digests: Uint8Array | null;
}

/** The last backlog id of a batch and, if the batch was full, that of the whole backlog. */
interface Progress {
  reached: number;
  newest: number | null;
}

/**
 * Gives the next positions to every event that was committed before this was called. With `take`, it also hashes each
 * batch while it has the events in hand, which saves reading them again.
 */
export async function placeCommittedEvents(db: Queryable, take?: (batch: Digested) => Promise<void>): Promise<void> {
  // It stops at the backlog that it first saw. Under steady load the backlog is never empty, and the caller would wait for good.
  let goal: number | null = null;
  for (;;) {
    const batch = theRow(await db.query<Digested & Progress>(PLACE, [take !== undefined]));
    await take?.(batch);
    goal ??= batch.newest;
    if (goal === null || batch.newest === null || batch.reached >= goal) return;
  }
}
