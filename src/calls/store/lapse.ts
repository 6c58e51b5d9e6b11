import type { Redactor } from '../../audit/redact.ts';
import type { Queryable } from '../../db/database.ts';
import { failure, type StoredEnding, storeEnding } from '../ending.ts';
import { endDueCalls } from './end.ts';

/** pending → expired */
export function expireOverdueCalls(db: Queryable, redactor: Redactor): Promise<boolean> {
  const ending = storeEnding(failure('approval_expired', 'Nobody decided on this call in time.'), redactor);
  return endDueCalls(db, `status = 'pending' AND expires_at <= now() AND flow IS NULL`, ending);
}

function silence(redactor: Redactor): StoredEnding {
  return storeEnding(failure('outcome_unknown', 'The server that was running this call went silent.'), redactor);
}

/** running → unknown. Never back to queued: the effect may have happened. */
export function reapLapsedLeases(db: Queryable, redactor: Redactor): Promise<boolean> {
  return endDueCalls(db, `status = 'running' AND lease_expires_at <= now()`, silence(redactor));
}

/** running → unknown, at the start of a process that has the database to itself. */
export function reapEveryLease(db: Queryable, redactor: Redactor): Promise<boolean> {
  return endDueCalls(db, `status = 'running' AND flow IS NULL`, silence(redactor));
}
