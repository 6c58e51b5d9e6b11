import { batchOf } from '../../db/columns.ts';
import type { Queryable } from '../../db/database.ts';

export interface Lease {
  id: string;
  token: string;
}

const batch = batchOf<Lease>('held', { id: ['uuid', (lease) => lease.id], token: ['uuid', (lease) => lease.token] }, 2);

// It skips a row that is being finished, so it never waits for a batch of results, or deadlocks with one.
const RENEW = `
  WITH held AS (SELECT * FROM ${batch.from}), renewed AS (
    UPDATE calls SET lease_expires_at = now() + $1::float8 * interval '1 second'
    WHERE id = ANY (ARRAY (
      SELECT id FROM calls JOIN held USING (id, token)
      WHERE lease_expires_at < now() + $1::float8 * 0.8 * interval '1 second' FOR UPDATE OF calls SKIP LOCKED
    ))
  )
  SELECT id, cancel_requested_by FROM calls JOIN held USING (id, token) WHERE cancel_requested_by IS NOT NULL`;

/** Extends the leases that have begun to age, and gives the calls that someone has asked to cancel. */
export function renewLeasesIfHeld(
  db: Queryable,
  leases: readonly Lease[],
  seconds: number,
): Promise<{ id: string; cancel_requested_by: string }[]> {
  return db.query(RENEW, [seconds, ...batch.parameters(leases)]);
}
