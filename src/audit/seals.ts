import type { Checkpoint, Cut } from '../contract/proof.ts';
import type { Queryable } from '../db/database.ts';

export const SEAL_COLUMNS = 'first, last, sealed_at, previous, hash, key_id, signature';

export type SealRow = Omit<Checkpoint, 'sealed_at'> & { sealed_at: Date };

/** A time that is not one has been tampered with, and must fail verification rather than crash it. */
function timeOf(value: Date): string {
  return Number.isFinite(Number(value)) ? value.toISOString() : String(value);
}

export function sealOf<Row extends SealRow>(row: Row): Omit<Row, 'sealed_at'> & { sealed_at: string } {
  return { ...row, sealed_at: timeOf(row.sealed_at) };
}

export async function newestSeal(db: Queryable): Promise<Checkpoint | undefined> {
  const [row] = await db.query<SealRow>(`SELECT ${SEAL_COLUMNS} FROM audit_seals ORDER BY first DESC LIMIT 1`);
  return row && sealOf(row);
}

/** Where the last seal with no signature ends. It reads back from the newest, so ask only if there is one. */
export async function endOfUnsigned(db: Queryable): Promise<number | undefined> {
  const sql = 'SELECT last FROM audit_seals WHERE key_id IS NULL ORDER BY last DESC LIMIT 1';
  return (await db.query<{ last: number }>(sql))[0]?.last;
}

export async function readCut(db: Queryable): Promise<Cut | undefined> {
  const [row] = await db.query<Omit<Cut, 'cut_at'> & { cut_at: Date }>(
    'SELECT last, cut_at, hash, key_id, signature FROM audit_cut',
  );
  return row && { ...row, cut_at: timeOf(row.cut_at) };
}
