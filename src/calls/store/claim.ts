import { insertEvents } from '../../audit/events.ts';
import { batchOf } from '../../db/columns.ts';
import type { Queryable } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import { CALL_COLUMNS, type CallRow } from './row.ts';
import { ERASE_FINGERPRINT, endCall, VOID_GRANT } from './end.ts';

export interface Claim {
  id: string;
  token: string;
  leaseSeconds: number;
}

const batch = batchOf<Claim>('given', {
  call_id: ['uuid', (claim) => claim.id],
  call_token: ['uuid', (claim) => claim.token],
  lease: ['float8', (claim) => claim.leaseSeconds],
});

// `status || ''` keeps the plan on the primary key.
const CLAIM = `
  WITH given AS (SELECT * FROM ${batch.from}), claimed AS (
    UPDATE calls SET status = 'running', token = call_token, lease_expires_at = now() + lease * interval '1 second',
      exact_arguments = NULL, orphaned_at = NULL, ${ERASE_FINGERPRINT}
    FROM given WHERE id = call_id AND id = ANY (ARRAY (
      SELECT id FROM calls WHERE id = ANY (ARRAY (SELECT call_id FROM given)) AND status || '' = 'queued' FOR UPDATE SKIP LOCKED
    ))
    RETURNING ${CALL_COLUMNS}
  ), recorded AS (${insertEvents('claimed', { event_type: `'execution'` })})
  SELECT * FROM claimed`;

/** queued → running. The claims commit before any of the tools starts. */
export async function claimCallsIfQueued(db: Queryable, claims: Claim[]): Promise<(CallRow | undefined)[]> {
  const rows = new Map((await db.query<CallRow>(CLAIM, batch.parameters(claims))).map((row) => [row.token, row]));
  return claims.map(({ token }) => rows.get(token));
}

/** queued → denied or failed, when it is not admitted. */
export function refuseCallIfQueued(db: Queryable, id: string, ending: StoredEnding): Promise<CallRow | undefined> {
  return endCall(db, id, ending, `status = 'queued'`, { furtherSteps: VOID_GRANT });
}

/** queued → denied or failed, when no replica has said for a while that it could run the call. */
export function refuseCallIfOrphaned(db: Queryable, id: string, ending: StoredEnding): Promise<CallRow | undefined> {
  return endCall(db, id, ending, `status = 'queued' AND orphaned_at <= now()`, { furtherSteps: VOID_GRANT });
}

/** Says that this replica can run these calls, though it has not got to them yet. */
export async function vouchForQueuedCalls(db: Queryable, ids: readonly string[], seconds: number): Promise<void> {
  await db.query(
    `UPDATE calls SET orphaned_at = now() + $2::float8 * interval '1 second'
     WHERE id IN (SELECT id FROM calls WHERE id = ANY ($1::uuid[]) AND status = 'queued' FOR UPDATE SKIP LOCKED)`,
    [ids, seconds],
  );
}
