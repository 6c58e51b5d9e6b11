import { insertEvents } from '../../audit/events.ts';
import type { CallStatus } from '../../contract/call.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { Principal } from '../../contract/principal.ts';
import type { Database, Queryable } from '../../db/database.ts';
import type { Source } from '../../base/log/tracing.ts';
import type { StoredEnding } from '../ending.ts';
import { CALL_COLUMNS, type CallRow, type EnvelopeRow, type QueuedCall } from './row.ts';
import { endCall } from './end.ts';

/** Who cancels a step when another has failed. */
export const ITS_WORKFLOW = 'its workflow';

/** The `flow` column. */
export interface Flow {
  principal: Principal;
  /** Finds the pending workflow that an identical request joins. */
  digest: string;
  source?: Source | undefined;
}

export interface WorkflowRow extends QueuedCall {
  status: CallStatus;
  /** Null once it has ended. */
  flow: Flow | null;
  looks: number;
  args: JsonObject;
  session_id: string | null;
  attributes: JsonObject;
  cancel_requested_by: string | null;
  /** Whether, for a while, no replica has had both its definition and its caller's key. */
  is_orphaned: boolean;
  elapsed_ms: number;
  /** Its name, and those of the workflows that it is a part of. */
  lineage: string[];
}

/** A step without its result. */
export interface StepRow extends Pick<EnvelopeRow, 'id' | 'status' | 'error_code' | 'tool_name'> {
  step: number;
  is_workflow: boolean;
}

/** queued → running. It needs no slot and no token. */
export async function startWorkflowIfQueued(db: Queryable, id: string, flow: Flow): Promise<void> {
  await db.query(
    `WITH started AS (
       UPDATE calls SET status = 'running', flow = $2::text::json, looks = 0, look_at = now(), orphaned_at = NULL
       WHERE id = $1 AND status = 'queued' RETURNING id, tool_name, principal, session_id
     ) ${insertEvents('started', { event_type: `'execution'` })}`,
    [id, JSON.stringify(flow)],
  );
}

export async function findPendingWorkflow(db: Queryable, digest: string): Promise<CallRow | undefined> {
  const sql = `SELECT ${CALL_COLUMNS} FROM calls WHERE flow IS NOT NULL AND status = 'pending' AND flow->>'digest' = $1 AND parent_id IS NULL LIMIT 1`;
  return (await db.query<CallRow>(sql, [digest]))[0];
}

/** The workflows whose time has come, or that have a step in another status than they last saw. */
export async function findDueWorkflows(db: Queryable, limit: number): Promise<string[]> {
  const rows = await db.query<{ id: string }>(
    `(SELECT DISTINCT parent_id AS id FROM calls WHERE parent_id IS NOT NULL AND status IS DISTINCT FROM seen_status ORDER BY 1 LIMIT $1)
     UNION (SELECT id FROM calls WHERE look_at <= now() ORDER BY look_at LIMIT $1)`,
    [limit],
  );
  return rows.map(({ id }) => id);
}

export async function readWorkflow(db: Queryable, id: string): Promise<WorkflowRow | undefined> {
  const sql = `
    SELECT id, principal, tool_name, tool_fingerprint, credential, status, flow, looks, session_id, attributes,
      coalesce(exact_arguments, arguments) AS args, cancel_requested_by, coalesce(orphaned_at <= now(), false) AS is_orphaned,
      1000 * extract(epoch FROM now() - created_at)::float8 AS elapsed_ms, ARRAY (
        WITH RECURSIVE up (name, above) AS (
          SELECT calls.tool_name, calls.parent_id UNION ALL SELECT outer_call.tool_name, outer_call.parent_id FROM up JOIN calls outer_call ON outer_call.id = above
        ) SELECT name FROM up
      ) AS lineage
    FROM calls WHERE id = $1`;
  return (await db.query<WorkflowRow>(sql, [id]))[0];
}

export function readSteps(db: Queryable, id: string): Promise<StepRow[]> {
  return db.query(
    `SELECT id, step, status, error_code, tool_name, looks IS NOT NULL AS is_workflow FROM calls WHERE parent_id = $1 ORDER BY step`,
    [id],
  );
}

export interface Look {
  id: string;
  /** As it was read. Undefined if the workflow has ended. */
  looks: number | undefined;
  status: 'pending' | 'running';
  steps: readonly Pick<StepRow, 'id' | 'status'>[];
  /** When to look again, even if no step changes. */
  againInSeconds?: number;
  /** Set by a replica that cannot move it on: how long to wait for one that can. */
  orphanSeconds?: number;
}

// It passes over a step that is being written, which then stays unseen. So it never waits for a batch of results.
const NOTE = `
  WITH looked AS (
    UPDATE calls SET status = $3, looks = looks + 1, look_at = now() + $4::float8 * interval '1 second',
      orphaned_at = CASE WHEN $5::float8 IS NOT NULL THEN coalesce(orphaned_at, now() + $5::float8 * interval '1 second') END
    WHERE id = $1 AND looks = $2 AND flow IS NOT NULL RETURNING id
  )
  UPDATE calls SET seen_status = seen FROM unnest($6::uuid[], $7::text[]) AS given (step_id, seen)
  WHERE id = step_id AND ($2::integer IS NULL OR EXISTS (SELECT FROM looked)) AND id = ANY (ARRAY (
    SELECT id FROM calls JOIN unnest($6::uuid[], $7::text[]) AS given (id, seen) USING (id)
    WHERE seen_status IS DISTINCT FROM seen AND ($2::integer IS NULL OR EXISTS (SELECT FROM looked))
    FOR NO KEY UPDATE OF calls SKIP LOCKED
  ))`;

/** running ↔ pending, unless another look or a cancellation came in between. Then it stays due. */
export async function noteLookIfLatest(db: Queryable, look: Look): Promise<void> {
  const { id, looks, status, againInSeconds, orphanSeconds, steps } = look;
  await db.query(NOTE, [
    id,
    looks ?? null,
    status,
    againInSeconds ?? null,
    orphanSeconds ?? null,
    steps.map((each) => each.id),
    steps.map((each) => each.status),
  ]);
}

/** running or pending → any ending, if it still has just these steps. */
export function endWorkflowIfOpen(
  db: Database,
  id: string,
  steps: number,
  ending: StoredEnding,
): Promise<CallRow | undefined> {
  return db.transaction(async (own) => {
    // A statement of its own, so that the count sees a step whose commit this had to wait for.
    await own.query('SELECT FROM calls WHERE id = $1 FOR UPDATE', [id]);
    return endCall(own, id, ending, 'flow IS NOT NULL AND (SELECT count(*) FROM calls WHERE parent_id = $1) = $2', {
      parameters: [steps],
    });
  });
}

/** It also outdates a look that is under way. */
export async function makeWorkflowDue(db: Queryable, id: string): Promise<void> {
  await db.query('UPDATE calls SET looks = looks + 1, look_at = now() WHERE id = $1 AND flow IS NOT NULL', [id]);
}

/** From this commit on, it gets no new step. Says whether it was a workflow under way. */
export async function requestCancelIfWorkflow(db: Queryable, id: string, by: string): Promise<boolean> {
  const sql = `
    UPDATE calls SET cancel_requested_by = coalesce(nullif(cancel_requested_by, $3), $2), looks = looks + 1, look_at = now()
    WHERE id = $1 AND flow IS NOT NULL RETURNING 1`;
  return (await db.query(sql, [id, by, ITS_WORKFLOW])).length > 0;
}
