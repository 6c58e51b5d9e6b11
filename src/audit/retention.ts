import type { Queryable } from '../db/database.ts';
import { recordServerEvent } from './events.ts';
import { cutStatement, sealStatement } from './proof/format.ts';
import type { SealKeys } from './proof/keys.ts';
import { readCut, SEAL_COLUMNS, type SealRow, sealOf } from './seals.ts';

const BATCH_EVENTS = 2000;

// The newest seal stays, since the next one follows from it. A reader that no replica has run for a week is taken to
// be gone, unless this one has it.
const CUTTABLE = `
  SELECT ${SEAL_COLUMNS}, now()::timestamptz(3) AS now FROM audit_seals
  WHERE last > $1 AND last <= $1 + ${BATCH_EVENTS} AND last < (SELECT max(last) FROM audit_seals)
    AND sealed_at < now() - $2::float8 * interval '1 day'
    AND last <= ALL (SELECT position FROM audit_cursors WHERE reader = ANY ($3::text[]) OR lease_expires_at > now() - interval '7 days')
  ORDER BY last DESC LIMIT 1`;

/** Removes whole oldest seals, a small batch at a time, behind every reader's cursor. */
export async function removeOldEvents(
  db: Queryable,
  keys: SealKeys,
  days: number,
  readers: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const from = (await readCut(db))?.last ?? 0;
  let last = from;
  while (!signal.aborted) {
    const [row] = await db.query<SealRow & { now: Date }>(CUTTABLE, [last, days, readers]);
    if (row === undefined) break;
    // An unsigned cut of a signed log would never verify, so that is left to the replicas that have the key.
    if (row.key_id !== null && keys.signingKeyId === undefined) break;
    // Otherwise whoever can backdate a seal could have this server sign the removal of what it covers.
    const fault = keys.faultOf(sealStatement(sealOf(row)), row);
    if (fault !== undefined)
      throw new Error(`the seal that ends at position ${row.last} ${fault}, so nothing more is removed`);
    const cut = { last: row.last, hash: row.hash, cut_at: row.now.toISOString() };
    const { key_id: keyId, signature } = keys.sign(cutStatement(cut));
    await db.query('SELECT cut_audit($1, $2, $3, $4, $5)', [cut.last, cut.cut_at, cut.hash, keyId, signature]);
    last = row.last;
  }
  if (last > from) await recordServerEvent(db, 'events_removed', { first: from + 1, last, retention_days: days });
}
