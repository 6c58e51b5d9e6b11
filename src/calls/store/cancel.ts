import type { Redactor } from '../../audit/redact.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { failure, type StoredEnding, storeEnding } from '../ending.ts';
import type { CallRow } from './row.ts';
import type { NewCall } from './create.ts';
import { endCall } from './end.ts';
import { makeWorkflowDue } from './workflow.ts';

/** pending or queued → cancelled */
export function cancelCallIfWaiting(db: Queryable, id: string, ending: StoredEnding): Promise<CallRow | undefined> {
  return endCall(db, id, ending, `status IN ('pending', 'queued') AND flow IS NULL`);
}

/** Sets the flag that the call's holder polls. The holder records how the call then ends. */
export async function requestCancelIfRunning(db: Queryable, id: string, by: string): Promise<void> {
  await db.query(
    `UPDATE calls SET cancel_requested_by = $2 WHERE id = $1 AND status = 'running' AND flow IS NULL AND cancel_requested_by IS NULL`,
    [id, by],
  );
}

// An approved call may be running on any replica. One that was allowed could only have been started by its creator.
const UNSTARTED = `approval_status IS DISTINCT FROM 'approved' AND status IN ('pending', 'running', 'unknown')`;

/**
 * pending or running → cancelled, and unknown → failed, for a call that its creator never started. Its key and its
 * place in a workflow are freed, so that a retry makes a new call. One statement does both, or an approver could find
 * this call beside its retry.
 */
async function withdraw(db: Queryable, id: string, redactor: Redactor): Promise<void> {
  const happened = 'The database went away as this call was being recorded, so it never started.';
  const freeing = { clears: ['idempotency_key', 'parent_id', 'step'] };
  const [cancelled, failed] = [failure('cancelled', happened), failure('tool_error', happened)];
  await endCall(db, id, storeEnding(cancelled, redactor), `${UNSTARTED} AND status <> 'unknown'`, freeing);
  await endCall(db, id, storeEnding(failed, redactor), UNSTARTED, freeing);
}

export function withdrawUnstartedCall(
  db: Database,
  { id, parent }: Pick<NewCall, 'id' | 'parent'>,
  redactor: Redactor,
): Promise<void> {
  if (parent === undefined) return withdraw(db, id, redactor);
  return db.transaction(async (own) => {
    // A step that has left its workflow can no longer wake it. The workflow is locked first, as when a step is made.
    await makeWorkflowDue(own, parent.id);
    await withdraw(own, id, redactor);
  });
}
