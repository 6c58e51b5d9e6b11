import type { Queryable } from '../../db/database.ts';

// The statements about calls whose tools are running.

export interface Lease {
  id: string;
  token: string;
}

// It skips a row that is being finished, so it never waits for a batch of results, or deadlocks with one.
const RENEW_IF_HELD = `
  WITH held AS (
    SELECT * FROM json_to_recordset($1::text::json) AS held (id uuid, token uuid)
  ), renewed AS (
    UPDATE calls SET lease_expires_at = now() + $2::float8 * interval '1 second'
    WHERE id = ANY (ARRAY (
      SELECT id FROM calls JOIN held USING (id, token)
      WHERE lease_expires_at < now() + $2::float8 * 0.8 * interval '1 second' FOR UPDATE OF calls SKIP LOCKED
    ))
  )
  SELECT id, cancel_requested_by FROM calls JOIN held USING (id, token) WHERE cancel_requested_by IS NOT NULL`;

/** Extends the leases that have begun to age, and gives the calls that someone has asked to cancel. */
export function renewLeasesIfHeld(
  db: Queryable,
  leases: readonly Lease[],
  seconds: number,
): Promise<{ id: string; cancel_requested_by: string }[]> {
  return db.query(RENEW_IF_HELD, [JSON.stringify(leases), seconds]);
}

const REQUEST_CANCEL_IF_RUNNING = `
  UPDATE calls SET cancel_requested_by = $2 WHERE id = $1 AND status = 'running' AND NOT is_workflow AND cancel_requested_by IS NULL`;

/** Sets the flag that the call's holder polls. The holder records how the call then ends. */
export async function requestCancelIfRunning(db: Queryable, id: string, by: string): Promise<void> {
  await db.query(REQUEST_CANCEL_IF_RUNNING, [id, by]);
}

const FORGET_FINISHED = `
  WITH taken AS (
    DELETE FROM recent_starts WHERE id = ANY (ARRAY (SELECT id FROM recent_starts ORDER BY id LIMIT 2000 FOR UPDATE SKIP LOCKED))
    RETURNING call_ids
  ), kept AS (
    INSERT INTO recent_starts (call_ids)
    SELECT array_agg(id) FROM calls WHERE id = ANY (ARRAY (SELECT unnest(call_ids) FROM taken)) AND status = 'running' HAVING count(*) > 0
  )
  SELECT FROM taken HAVING count(*) = 2000`;

/** Leaves in `recent_starts` only the calls that are still running. */
export async function forgetFinishedStarts(db: Queryable): Promise<void> {
  while ((await db.query(FORGET_FINISHED)).length > 0);
}
