import type { CallStatus } from '../../contract/call.ts';
import type { Risk } from '../../contract/risk.ts';
import { type Database, type Queryable, theRow } from '../../db/database.ts';
import type { Standing } from '../../policy/budgets.ts';
import type { StoredEnding } from '../ending.ts';
import { type Charging, chargesJson, type Refusals, refusalOf } from './charges.ts';
import type { ParkedCall } from './parked.ts';
import { CALL_COLUMNS, type CallRow, type EnvelopeRow, queryCalls } from './row.ts';

// The statements about workflows that are under way. To "look" at one is to read its steps and do what follows from them.

/** The actor that cancels a step when another step has failed. */
export const ITS_WORKFLOW = 'its workflow';

export interface WorkflowRow extends ParkedCall {
  status: CallStatus;
  looks: number;
  cancel_requested_by: string | null;
  /** Whether, for a while, no replica has had both its definition and its caller's key. */
  is_orphaned: boolean;
  elapsed_ms: number;
  /** Its name, and those of the workflows that it is a part of. */
  lineage: string[];
  /** Its rows in `workflow_wakes`. */
  wakes: number[];
}

/** A step without its result. */
export interface StepRow extends Pick<EnvelopeRow, 'id' | 'status' | 'error_code' | 'tool_name'> {
  step: number;
  risk: Risk | null;
  is_workflow: boolean;
  duration_ms: number | null;
}

const START_IF_QUEUED = `
  WITH locked AS (
    SELECT id FROM calls WHERE id = $1 AND status = 'queued' FOR UPDATE
  ), charged AS (
    SELECT charge_calls($3::text::json, ARRAY (SELECT id FROM locked)) AS refused WHERE $3::text IS NOT NULL
  ), started AS (
    UPDATE calls SET status = 'running', is_workflow = true WHERE id = (SELECT id FROM locked) AND (SELECT refused FROM charged) IS NULL
    RETURNING id, tool_name, principal, session_id
  ), dequeued AS (
    UPDATE parked_calls SET orphaned_at = NULL WHERE id IN (SELECT id FROM started)
  ), opened AS (
    INSERT INTO workflows (id, look_at, looks, digest) SELECT id, now(), 0, $2 FROM started
  ), recorded AS (
    INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type)
    SELECT id, tool_name, principal, session_id, 'execution' FROM started
  )
  SELECT (SELECT refused FROM charged)`;

/** queued → running. It needs no slot and no token. If a budget refuses it, this gives how they all stand. */
export async function startWorkflowIfQueued(
  db: Queryable,
  call: Charging,
  digest: string,
): Promise<Standing[] | undefined> {
  const rows = await db.query<{ refused: Refusals }>(START_IF_QUEUED, [call.id, digest, chargesJson([call])]);
  return refusalOf(theRow(rows).refused, call);
}

const FIND_PENDING = `
  SELECT ${CALL_COLUMNS} FROM workflows JOIN calls USING (id) LEFT JOIN approvals USING (id)
  WHERE digest = ANY ($1::text[]) AND status = 'pending' AND parent_id IS NULL LIMIT 1`;

export async function findPendingWorkflow(db: Queryable, digests: readonly string[]): Promise<CallRow | undefined> {
  return (await queryCalls(db, FIND_PENDING, [digests]))[0];
}

const FIND_DUE = `
  (SELECT DISTINCT workflow_id AS id FROM workflow_wakes ORDER BY 1 LIMIT $1)
  UNION (SELECT id FROM workflows WHERE look_at <= now() ORDER BY look_at LIMIT $1)`;

/** The workflows whose time has come, or that have a step which has changed since the last look. */
export async function findDueWorkflows(db: Queryable, limit: number): Promise<string[]> {
  return (await db.query<{ id: string }>(FIND_DUE, [limit])).map(({ id }) => id);
}

const READ_OPEN = `
  SELECT id, tool_name, tool_fingerprint, credential, status, context, looks, session_id, attributes, cancel_requested_by,
    coalesce(exact_arguments, arguments) AS args, coalesce(workflows.orphaned_at <= now(), false) AS is_orphaned,
    1000 * extract(epoch FROM now() - created_at)::float8 AS elapsed_ms,
    to_json(ARRAY (SELECT id FROM workflow_wakes WHERE workflow_id = $1)) AS wakes,
    ARRAY (
      WITH RECURSIVE up (name, above) AS (
        SELECT calls.tool_name, calls.parent_id
        UNION ALL SELECT outer_call.tool_name, outer_call.parent_id FROM up JOIN calls outer_call ON outer_call.id = above
      ) SELECT name FROM up
    ) AS lineage
  FROM workflows JOIN parked_calls USING (id) JOIN calls USING (id) WHERE id = $1`;

/** Undefined if it has ended. */
export async function readOpenWorkflow(db: Queryable, id: string): Promise<WorkflowRow | undefined> {
  return (await db.query<WorkflowRow>(READ_OPEN, [id]))[0];
}

export function readSteps(db: Queryable, id: string): Promise<StepRow[]> {
  return db.query(
    'SELECT id, step, status, error_code, tool_name, risk, is_workflow, duration_ms FROM calls WHERE parent_id = $1 ORDER BY step',
    [id],
  );
}

export interface Look {
  status: 'pending' | 'running';
  /** When to look again, even if no step changes. */
  againInSeconds?: number;
  /** Set by a replica that cannot advance the workflow: how long to wait for one that can. */
  orphanSeconds?: number;
}

const NOTE_LOOK_IF_LATEST = `
  WITH locked AS (
    SELECT id FROM calls WHERE id = $1 AND finished_at IS NULL FOR NO KEY UPDATE
  ), looked AS (
    UPDATE workflows SET looks = looks + 1, look_at = now() + $4::float8 * interval '1 second',
      orphaned_at = CASE WHEN $5::float8 IS NOT NULL THEN coalesce(orphaned_at, now() + $5::float8 * interval '1 second') END
    WHERE id = (SELECT id FROM locked) AND looks = $2 RETURNING id
  ), moved AS (
    UPDATE calls SET status = $3 WHERE id = (SELECT id FROM looked) AND status <> $3
  )
  DELETE FROM workflow_wakes WHERE id = ANY ($6::bigint[]) AND EXISTS (SELECT FROM looked)`;

/** running ↔ pending, unless another look or a cancellation came in between. In that case the workflow stays due. */
export async function noteLookIfLatest(db: Queryable, { id, looks, wakes }: WorkflowRow, look: Look): Promise<void> {
  const { status, againInSeconds = null, orphanSeconds = null } = look;
  await db.query(NOTE_LOOK_IF_LATEST, [id, looks, status, againInSeconds, orphanSeconds, wakes]);
}

const FORGET_WAKES = `
  DELETE FROM workflow_wakes WHERE id IN (SELECT id FROM workflow_wakes WHERE workflow_id = $1 FOR UPDATE SKIP LOCKED)`;

/** For a workflow that has ended. */
export async function forgetWakes(db: Queryable, id: string): Promise<void> {
  await db.query(FORGET_WAKES, [id]);
}

const END_IF_OPEN = `
  SELECT FROM end_calls(ARRAY (
    SELECT id FROM workflows WHERE id = $1 AND (SELECT count(*) FROM calls WHERE parent_id = $1) = $2
  ), $3::text::json)`;

/** running or pending → any ending, if the workflow still has just this many steps. Says whether it did. */
export function endWorkflowIfOpen(db: Database, id: string, steps: number, ending: StoredEnding): Promise<boolean> {
  return db.transaction(async (own) => {
    // The lock has a statement of its own, so that the count sees a step whose commit the lock had to wait for.
    await own.query('SELECT FROM calls WHERE id = $1 FOR UPDATE', [id]);
    return (await own.query(END_IF_OPEN, [id, steps, JSON.stringify(ending)])).length > 0;
  });
}

const REQUEST_CANCEL_IF_OPEN = `
  WITH asked AS (
    UPDATE calls SET cancel_requested_by = coalesce(nullif(cancel_requested_by, $3), $2)
    WHERE id = $1 AND is_workflow AND finished_at IS NULL RETURNING id
  )
  UPDATE workflows SET looks = looks + 1, look_at = now() WHERE id = (SELECT id FROM asked) RETURNING 1`;

/** From this commit on, the workflow gets no new step. Says whether the call was a workflow under way. */
export async function requestCancelIfWorkflow(db: Queryable, id: string, by: string): Promise<boolean> {
  return (await db.query(REQUEST_CANCEL_IF_OPEN, [id, by, ITS_WORKFLOW])).length > 0;
}
