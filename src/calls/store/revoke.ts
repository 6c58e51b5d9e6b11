import { revokingGrants } from '../../access/grants.ts';
import type { Redactor } from '../../audit/redact.ts';
import type { Queryable } from '../../db/database.ts';
import { revokedKey } from '../admit/admission.ts';
import { storeEnding } from '../ending.ts';
import { endDueCalls } from './end.ts';

/** Who denies these calls. A denial that has an actor is a decision, which approvers' notices tell of. */
const REVOCATION = 'the revocation of its key';

/**
 * pending or queued → denied, for the calls of revoked keys. Their grants end too. With `seconds`, it looks only at keys that
 * were revoked that recently. Says whether any call ended.
 */
export async function endWorkOfRevokedKeys(db: Queryable, redactor: Redactor, seconds?: number): Promise<boolean> {
  const keys = `SELECT credential FROM keys WHERE revoked_at > ${seconds ? `now() - interval '${seconds} seconds'` : `'-infinity'`}`;
  if ((await db.query(`${keys} LIMIT 1`)).length === 0) return false;
  await db.query(`WITH ${revokingGrants(`credential IN (${keys})`, 'key')} SELECT`);
  const due = `(approval_status = 'pending' OR status = 'queued') AND credential IN (${keys})`;
  return endDueCalls(db, due, storeEnding({ ...revokedKey(), actor: REVOCATION }, redactor));
}
