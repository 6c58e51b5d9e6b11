import type { Queryable } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import type { CallRow } from './row.ts';
import { endCall } from './end.ts';

/** unknown → succeeded or failed. It takes the token away, so that no late result can settle the call again. */
export function resolveCallIfUnknown(db: Queryable, id: string, ending: StoredEnding): Promise<CallRow | undefined> {
  return endCall(db, id, ending, `status = 'unknown'`);
}
