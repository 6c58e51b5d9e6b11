import type { Risk } from '../../contract/risk.ts';
import { type Queryable, theRow } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import type { Parking } from './parked.ts';

// The statements that create calls. Each takes its batch as one JSON text. The JSON values inside that are text too, since
// PostgreSQL's JSON functions refuse the NUL and the lone surrogates that they may hold.

export interface NewCall {
  id: string;
  tool_name: string;
  principal: string;
  session_id: string | undefined;
  tool_call_id: string | undefined;
  attributes: string;
  risk: Risk | undefined;
  arguments: string;
  idempotency_key: string | undefined;
  request_digest: string | undefined;
  parent_id: string | undefined;
  step: number | undefined;
  /** The arguments for the `request` event, if they differ from `arguments`. */
  redacted: string | undefined;
  request_metadata: string;
}

/** Gives each call's `created_at`. That is undefined if its id, its key or an identical pending call is already there, or its workflow is over. */
export type Create<Item> = (db: Queryable, calls: Item[]) => Promise<(Date | undefined)[]>;

export interface AllowedCall extends NewCall {
  token: string;
  lease_seconds: number;
  decision: string;
}

export interface Finish extends StoredEnding {
  id: string;
  token: string;
}

export const isFinish = (write: AllowedCall | Finish): write is Finish => 'outcome' in write;

const START = `
  WITH starting AS (
    SELECT *, arguments::json AS parsed FROM json_to_recordset($1::text::json) AS given (
      id uuid, tool_name text, principal text, session_id text, tool_call_id text, attributes text, risk text, arguments text,
      idempotency_key text, request_digest text, parent_id uuid, step integer, redacted text, request_metadata text,
      token uuid, lease_seconds float8, decision text)
  ), started AS (
    INSERT INTO calls (id, tool_name, principal, session_id, tool_call_id, attributes, risk, arguments, idempotency_key,
      request_digest, parent_id, step, size, is_workflow, status, token, lease_expires_at)
    SELECT id, tool_name, principal, session_id, tool_call_id, attributes::json, risk, parsed, idempotency_key,
      request_digest, parent_id, step, octet_length(attributes) + octet_length(arguments) + coalesce(octet_length(tool_call_id), 0),
      false, 'running', token, now() + lease_seconds * interval '1 second'
    FROM starting WHERE parent_id IS NULL OR takes_steps(parent_id)
    ON CONFLICT DO NOTHING RETURNING id
  ), listed AS (
    INSERT INTO recent_starts (call_ids) SELECT array_agg(id) FROM started HAVING count(*) > 0 RETURNING call_ids
  ), starts_recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, arguments, decision, metadata)
    SELECT id, tool_name, principal, session_id, type, shown, decided, metadata
    FROM starting, LATERAL (VALUES
      (1, 'request', coalesce(redacted::json, parsed), NULL, request_metadata::json),
      (2, 'approval', NULL, decision::json, NULL),
      (3, 'execution', NULL, NULL, NULL)
    ) event (turn, type, shown, decided, metadata)
    WHERE (id IN (SELECT id FROM started)) IS TRUE ORDER BY id, turn
  )
  SELECT now()::timestamptz(3) AS now, (SELECT array_to_string(call_ids, ' ') FROM listed) AS ids`;

// Only a running or an unknown call has a token, and an unknown one can only settle as a success or a failure.
const FINISH_IF_HELD = `
  WITH finished AS (
    UPDATE calls SET status = given.status, error_code = given.error_code, outcome = given.outcome::json, finished_at = now(),
      duration_ms = given.duration_ms, size = calls.size + given.size, lease_expires_at = NULL,
      token = CASE WHEN given.status = 'unknown' THEN calls.token END
    FROM json_to_recordset($1::text::json) AS given (
      id uuid, token uuid, status text, error_code text, outcome text, size integer, duration_ms float8, event_type text,
      actor text, decision text, result text, error text, metadata text)
    WHERE calls.id = ANY (ARRAY[given.id]) AND calls.token = ANY (ARRAY[given.token])
      AND (calls.status = 'running' OR given.status IN ('succeeded', 'failed'))
    RETURNING calls.id, tool_name, principal, session_id, event_type, actor, decision, result, error, given.duration_ms, metadata
  ), finishes_recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, actor, decision, result, error, duration_ms, metadata)
    SELECT id, tool_name, principal, session_id, event_type, actor, decision::json, result::json, error, duration_ms, metadata::json
    FROM finished
  )
  SELECT now()::timestamptz(3) AS now, string_agg(id::text, ' ') AS ids FROM finished`;

const stepsOf = (statement: string): string =>
  statement.slice(statement.indexOf('WITH') + 4, statement.lastIndexOf('\n'));

// The two above as one statement, and so one commit. A lone call takes them apart, since PostgreSQL sets up every step that it is sent.
// The starts are read first, and so run first. A retry among them may wait for another replica's finish, and must hold none itself.
const START_AND_FINISH = `
  WITH ${stepsOf(START)}, ${stepsOf(FINISH_IF_HELD).replace('$1', '$$2')}
  SELECT now()::timestamptz(3) AS now, concat_ws(' ', (SELECT array_to_string(call_ids, ' ') FROM listed),
    (SELECT string_agg(id::text, ' ') FROM finished)) AS ids`;

/**
 * new → running, and running → any ending for the holder of the token, in one commit. A tool starts only once this has
 * committed. Gives the time of the commit for each start and finish that took effect.
 */
export async function startAndFinishCalls(
  db: Queryable,
  writes: (AllowedCall | Finish)[],
): Promise<(Date | undefined)[]> {
  const [starts, finishes]: [AllowedCall[], Finish[]] = [[], []];
  for (const write of writes)
    if (isFinish(write)) finishes.push(write);
    else starts.push(write);
  const sql = finishes.length === 0 ? START : starts.length === 0 ? FINISH_IF_HELD : START_AND_FINISH;
  const batches = [
    ...(starts.length > 0 ? [inLockOrder(starts)] : []),
    ...(finishes.length > 0 ? [JSON.stringify(finishes)] : []),
  ];
  const { now, ids } = theRow(await db.query<{ now: Date; ids: string | null }>(sql, batches));
  const done = new Set(ids?.split(' '));
  return writes.map(({ id }) => (done.has(id) ? now : undefined));
}

export interface HeldCall extends NewCall, Parking {
  decision: string;
  pending_digest: string;
  tally: string;
  hold: string;
  expires_seconds: number;
}

const HOLD = `
  WITH given AS (
    SELECT * FROM json_to_recordset($1::text::json) AS given (
      id uuid, tool_name text, principal text, session_id text, tool_call_id text, attributes text, risk text, arguments text,
      idempotency_key text, request_digest text, parent_id uuid, step integer, redacted text, request_metadata text,
      tool_fingerprint text, credential text, place text, lane text, context text, exact_arguments text,
      decision text, pending_digest text, tally text, hold text, expires_seconds float8)
  ), created AS (
    INSERT INTO calls (id, tool_name, principal, session_id, tool_call_id, attributes, risk, arguments, idempotency_key,
      request_digest, parent_id, step, size, is_workflow, status, approval_status, pending_digest)
    SELECT id, tool_name, principal, session_id, tool_call_id, attributes::json, risk, arguments::json, idempotency_key,
      request_digest, parent_id, step, octet_length(concat(attributes, arguments, tool_call_id, hold)), false, 'pending',
      'pending', pending_digest
    FROM given WHERE parent_id IS NULL OR takes_steps(parent_id)
    ON CONFLICT DO NOTHING RETURNING id
  ), held AS (
    SELECT *, now() + expires_seconds * interval '1 second' AS expires_at FROM given JOIN created USING (id)
  ), asked AS (
    INSERT INTO approvals (id, expires_at, revision, votes_cast, tally, hold) SELECT id, expires_at, 1, 0, tally::json, hold::json FROM held
  ), parked AS (
    INSERT INTO parked_calls (id, expires_at, tool_fingerprint, credential, place, lane, context, exact_arguments)
    SELECT id, expires_at, tool_fingerprint, credential, place, lane, context::json, exact_arguments::json FROM held
  ), recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, arguments, decision, metadata)
    SELECT id, tool_name, principal, session_id, type, shown::json, decided::json, metadata::json
    FROM held, LATERAL (VALUES
      (1, 'request', coalesce(redacted, arguments), NULL, request_metadata),
      (2, 'held', NULL, decision, NULL)
    ) event (turn, type, shown, decided, metadata) ORDER BY id, turn
  )
  SELECT id, now()::timestamptz(3) AS now FROM created`;

/** new → pending */
export const holdCalls: Create<HeldCall> = (db, calls) => create(db, HOLD, calls);

/** A call that policy allows, and that its creator does not run itself. It has one of the last two fields. */
export interface HandedCall extends NewCall, Parking {
  decision: string;
  /** For a workflow, which any replica advances. */
  workflow_digest?: string;
  /** For a call that waits for the replica at its place. */
  orphan_seconds?: number;
}

const HAND_OVER = `
  WITH given AS (
    SELECT *, workflow_digest IS NOT NULL AS is_workflow FROM json_to_recordset($1::text::json) AS given (
      id uuid, tool_name text, principal text, session_id text, tool_call_id text, attributes text, risk text, arguments text,
      idempotency_key text, request_digest text, parent_id uuid, step integer, redacted text, request_metadata text,
      tool_fingerprint text, credential text, place text, lane text, context text, exact_arguments text,
      decision text, workflow_digest text, orphan_seconds float8)
  ), created AS (
    INSERT INTO calls (id, tool_name, principal, session_id, tool_call_id, attributes, risk, arguments, idempotency_key,
      request_digest, parent_id, step, size, is_workflow, status)
    SELECT id, tool_name, principal, session_id, tool_call_id, attributes::json, risk, arguments::json, idempotency_key,
      request_digest, parent_id, step, octet_length(concat(attributes, arguments, tool_call_id)), is_workflow,
      CASE WHEN is_workflow THEN 'running' ELSE 'queued' END
    FROM given WHERE parent_id IS NULL OR takes_steps(parent_id)
    ON CONFLICT DO NOTHING RETURNING id
  ), handed AS (
    SELECT * FROM given JOIN created USING (id)
  ), parked AS (
    INSERT INTO parked_calls (id, orphaned_at, tool_fingerprint, credential, place, lane, context, exact_arguments)
    SELECT id, now() + orphan_seconds * interval '1 second', tool_fingerprint, credential, place, lane, context::json,
      exact_arguments::json FROM handed
  ), opened AS (
    INSERT INTO workflows (id, look_at, looks, digest) SELECT id, now(), 0, workflow_digest FROM handed WHERE is_workflow
  ), recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, arguments, decision, metadata)
    SELECT id, tool_name, principal, session_id, type, shown::json, decided::json, metadata::json
    FROM handed, LATERAL (VALUES
      (1, 'request', coalesce(redacted, arguments), NULL, request_metadata),
      (2, 'approval', NULL, decision, NULL),
      (3, 'execution', NULL, NULL, NULL)
    ) event (turn, type, shown, decided, metadata) WHERE is_workflow OR type <> 'execution' ORDER BY id, turn
  )
  SELECT id, now()::timestamptz(3) AS now FROM created`;

/** new → queued, or new → running with no token for a workflow */
export const handOverCalls: Create<HandedCall> = (db, calls) => create(db, HAND_OVER, calls);

export type RefusedCall = NewCall & StoredEnding;

const REFUSE = `
  WITH given AS (
    SELECT * FROM json_to_recordset($1::text::json) AS given (
      id uuid, tool_name text, principal text, session_id text, tool_call_id text, attributes text, risk text, arguments text,
      idempotency_key text, request_digest text, parent_id uuid, step integer, redacted text, request_metadata text,
      status text, error_code text, outcome text, size integer, event_type text, decision text, error text, metadata text)
  ), created AS (
    INSERT INTO calls (id, tool_name, principal, session_id, tool_call_id, attributes, risk, arguments, idempotency_key,
      request_digest, parent_id, step, size, is_workflow, status, error_code, outcome, finished_at)
    SELECT id, tool_name, principal, session_id, tool_call_id, attributes::json, risk, arguments::json, idempotency_key,
      request_digest, parent_id, step, size + octet_length(concat(attributes, arguments, tool_call_id)), false, status,
      error_code, outcome::json, now()
    FROM given WHERE parent_id IS NULL OR takes_steps(parent_id)
    ON CONFLICT DO NOTHING RETURNING id
  ), recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, arguments, decision, error, metadata)
    SELECT id, tool_name, principal, session_id, type, shown::json, decided::json, said, noted::json
    FROM given JOIN created USING (id), LATERAL (VALUES
      (1, 'request', coalesce(redacted, arguments), NULL, NULL, request_metadata),
      (2, event_type, NULL, decision, error, metadata)
    ) event (turn, type, shown, decided, said, noted) ORDER BY id, turn
  )
  SELECT id, now()::timestamptz(3) AS now FROM created`;

/** new → denied or failed, or succeeded for a group's listing */
export const refuseCalls: Create<RefusedCall> = (db, calls) => create(db, REFUSE, calls);

async function create(db: Queryable, sql: string, calls: NewCall[]): Promise<(Date | undefined)[]> {
  const rows = await db.query<{ id: string; now: Date }>(sql, [inLockOrder(calls)]);
  const created = new Map(rows.map(({ id, now }) => [id, now]));
  return calls.map(({ id }) => created.get(id));
}

const uniqueKey = (call: NewCall & { pending_digest?: string }): string =>
  call.idempotency_key ?? call.pending_digest ?? '';

/** The batch as JSON. Two batches that take their unique keys in the same order cannot deadlock. */
function inLockOrder(calls: readonly NewCall[]): string {
  return JSON.stringify(
    calls.toSorted((a, b) => Number(uniqueKey(a) > uniqueKey(b)) - Number(uniqueKey(a) < uniqueKey(b))),
  );
}
