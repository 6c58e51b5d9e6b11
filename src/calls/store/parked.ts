import type { Source } from '../../base/log/tracing.ts';
import type { ShownEdit } from '../../contract/approval.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { ShownPreview } from '../../contract/preview.ts';
import type { Principal } from '../../contract/principal.ts';
import type { Risk } from '../../contract/risk.ts';
import type { Queryable } from '../../db/database.ts';
import type { Standing } from '../../policy/budgets.ts';
import type { Tally } from '../../policy/tally.ts';
import type { StepContext } from '../submission.ts';
import { type Charging, chargesJson, type Refusals, refusalOf } from './charges.ts';
import { CALL_COLUMNS, type CallRow, queryCalls, readArguments } from './row.ts';

// A call is parked while no replica is running it: it is pending, queued, or an open workflow. These statements pick it up again.

/** A new row of `parked_calls`. JSON fields are text here. */
export interface Parking {
  tool_fingerprint: string;
  credential: string;
  place: string | undefined;
  lane: string;
  context: string;
  /** Absent if the shown arguments are the exact ones. */
  exact_arguments: string | undefined;
}

/** The column `parked_calls.context`. */
export interface ParkedContext {
  principal: Principal;
  source?: Source | undefined;
  step?: StepContext | undefined;
  /** The key's own workspace, and whether the call is in a draft. */
  site?: string | undefined;
  /** Of the preview that approvers see. It may be made of secret arguments, so it is erased with them. */
  preview_fingerprint?: string | null | undefined;
}

/** The column `approvals.hold`: what approvers are shown. */
export interface Hold {
  description: string;
  reason: string;
  preview: ShownPreview | null;
  principal: Principal;
  /** Absent until it is edited. */
  edits?: ShownEdit[] | undefined;
}

/** Enough of a parked call to run its tool's code. */
export interface ParkedCall {
  id: string;
  tool_name: string;
  tool_fingerprint: string;
  credential: string;
  context: ParkedContext;
  /** With their secrets. */
  args: JsonObject;
  session_id: string | null;
  attributes: JsonObject;
}

export interface HeldRow extends ParkedCall {
  risk: Risk;
  hold: Hold;
  tally: Tally;
  revision: number;
}

/** A call that is pending or queued. It has no `hold` if policy allowed it, and it only waits for a replica. */
export type WaitingRow = HeldRow | (ParkedCall & { hold: null });

const READ_WAITING = `
  SELECT calls.id, tool_name, tool_fingerprint, credential, context, coalesce(exact_arguments, arguments)::text AS args,
    session_id, attributes, risk, hold, tally, revision
  FROM calls JOIN parked_calls parked ON parked.id = ANY (ARRAY[calls.id]) LEFT JOIN approvals ON approvals.id = ANY (ARRAY[calls.id])
  WHERE calls.id = ANY ($1::uuid[]) AND NOT is_workflow`;

export async function readWaitingCalls(db: Queryable, ids: string[]): Promise<WaitingRow[]> {
  const rows = await db.query<WaitingRow & { args: string }>(READ_WAITING, [ids]);
  return rows.map((row) => ({ ...row, args: readArguments(row.args) }));
}

/** Enough of a queued call to tell whether this replica could run it. */
export interface QueuedCall {
  id: string;
  lane: string;
  principal: string;
  tool_name: string;
  tool_fingerprint: string;
  credential: string;
  place: string | null;
  /** Until it counts as an orphan. */
  seconds_left: number;
  /** Since it would have been an orphan, had no replica vouched for it. */
  seconds_overdue: number;
}

/** One read of the queue gives at most this many lanes, and this many calls of each. */
export const [LANES_AT_ONCE, CALLS_OF_A_LANE] = [100, 64];

// It leaps from lane to lane in the index, so it costs the same however many calls are queued.
const READ_QUEUE = `
  WITH RECURSIVE lanes (lane) AS (
    SELECT min(lane) FROM parked_calls WHERE orphaned_at IS NOT NULL AND lane > $1
    UNION ALL
    SELECT (SELECT min(lane) FROM parked_calls WHERE orphaned_at IS NOT NULL AND lane > lanes.lane) FROM lanes WHERE lane IS NOT NULL
  )
  SELECT queued.id, page.lane, principal, tool_name, tool_fingerprint, credential, place,
    extract(epoch FROM greatest(orphaned_at, (SELECT until FROM vouched_lanes WHERE lane = page.lane)) - now())::float8 AS seconds_left,
    extract(epoch FROM now() - orphaned_at)::float8 AS seconds_overdue
  FROM (SELECT lane FROM lanes LIMIT ${LANES_AT_ONCE}) page, LATERAL (
    SELECT * FROM parked_calls WHERE lane = page.lane AND orphaned_at IS NOT NULL ORDER BY orphaned_at, id LIMIT ${CALLS_OF_A_LANE}
  ) queued, LATERAL (SELECT principal, tool_name FROM calls WHERE id = queued.id OFFSET 0) call
  ORDER BY page.lane, orphaned_at, queued.id`;

/** The calls that have waited longest in each of the lanes that follow `after`. */
export async function readQueue(db: Queryable, after: string): Promise<[QueuedCall, ...QueuedCall[]][]> {
  const lanes = new Map<string, [QueuedCall, ...QueuedCall[]]>();
  for (const call of await db.query<QueuedCall>(READ_QUEUE, [after]))
    if (lanes.get(call.lane)?.push(call) === undefined) lanes.set(call.lane, [call]);
  return [...lanes.values()];
}

const VOUCH_FOR_LANES = `
  WITH forgotten AS (
    DELETE FROM vouched_lanes WHERE lane IN (
      SELECT lane FROM vouched_lanes WHERE until < now() - interval '1 hour' AND lane <> ALL ($1::text[]) FOR UPDATE SKIP LOCKED
    )
  )
  INSERT INTO vouched_lanes SELECT unnest($1::text[]), now() + $2::float8 * interval '1 second' ORDER BY 1
  ON CONFLICT (lane) DO UPDATE SET until = greatest(vouched_lanes.until, excluded.until)`;

/** Says that this replica can run the calls of these lanes, though it has not got to them yet. */
export async function vouchForLanes(db: Queryable, lanes: readonly string[], seconds: number): Promise<void> {
  await db.query(VOUCH_FOR_LANES, [lanes, seconds]);
}

const CLAIM_IF_QUEUED = `
  WITH locked AS (
    SELECT queued.id, given.token FROM json_to_recordset($1::text::json) AS given (id uuid, token uuid), LATERAL (
      SELECT id FROM calls WHERE id = given.id AND status = 'queued' FOR UPDATE SKIP LOCKED
    ) queued
  ), charged AS (
    SELECT charge_calls($3::text::json, ARRAY (SELECT id FROM locked)) AS refused WHERE $3::text IS NOT NULL
  ), claimed AS (
    UPDATE calls SET status = 'running', token = locked.token, lease_expires_at = now() + $2::float8 * interval '1 second'
    FROM locked WHERE calls.id = ANY (ARRAY[locked.id]) AND jsonb_exists((SELECT refused FROM charged), locked.id::text) IS NOT TRUE
    RETURNING calls.*
  ), unparked AS (
    DELETE FROM parked_calls WHERE id = ANY (ARRAY (SELECT id FROM claimed))
  ), listed AS (
    INSERT INTO recent_starts (call_ids) SELECT array_agg(id) FROM claimed HAVING count(*) > 0
  ), recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type)
    SELECT id, tool_name, principal, session_id, 'execution' FROM claimed
  )
  SELECT ${CALL_COLUMNS}, (SELECT refused FROM charged)
  FROM (SELECT) always LEFT JOIN claimed calls ON true LEFT JOIN approvals ON approvals.id = ANY (ARRAY[calls.id])`;

export interface Claim extends Charging {
  token: string;
}

/** queued → running. The claims commit before any of the tools starts. A call that a budget refuses gives how they all stand. */
export async function claimCallsIfQueued(
  db: Queryable,
  claims: Claim[],
  leaseSeconds: number,
): Promise<(CallRow | Standing[] | undefined)[]> {
  const tokens = JSON.stringify(claims.map(({ id, token }) => ({ id, token })));
  const rows = await queryCalls<{ refused: Refusals }>(db, CLAIM_IF_QUEUED, [
    tokens,
    leaseSeconds,
    chargesJson(claims),
  ]);
  const byToken = new Map(rows.map((row) => [row.token, row]));
  return claims.map((claim) => byToken.get(claim.token) ?? refusalOf(rows[0]?.refused ?? null, claim));
}
