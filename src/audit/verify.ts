import type { Checkpoint, Verification } from '../contract/proof.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { pace } from '../base/timing/pace.ts';
import { exportLines } from './export.ts';
import { Verifier } from './proof/verifier.ts';
import type { Sealer } from './sealer.ts';
import { endOfUnsigned, readCut } from './seals.ts';

/** Checks the log as an outsider would check its export, and then looks for rows that an export would leave out. */
export async function verifyLog(
  db: Queryable,
  sealer: Sealer,
  given: Pick<Checkpoint, 'last' | 'hash'> | undefined,
  signal: AbortSignal,
): Promise<Verification> {
  // A log that cannot be sealed can still be checked.
  await sealer.catchUp().catch(() => {});
  for (;;) {
    const [cut, giveWay, { known, keys }] = [(await readCut(db))?.last ?? 0, pace(signal), sealer];
    const checkpoints = [...(given ? [given] : []), ...(known && known.last >= cut ? [known] : [])];
    const verifier = new Verifier({ keys, checkpoints, isExcerpt: false });
    for await (const lines of exportLines(db, {})) {
      for (const line of lines) {
        verifier.add(line);
        if (line.startsWith('{"seal"')) await giveWay();
      }
      signal.throwIfAborted();
      if (verifier.hasFailed) break;
    }
    const result = verifier.end();
    const stray = result.ok ? await findStray(db, signal) : undefined;
    if (stray !== undefined) return { ...result, ok: false, signed: false, ...stray };
    if (result.problem === null) return result;
    // Retention may have removed what was still to be read.
    if (((await readCut(db))?.last ?? 0) !== cut) continue;
    return { ...result, problem: result.problem + (await adviceOn(result.problem, db, sealer)) };
  }
}

/** Adding a key to a log has two effects that look like tampering. This gives a sentence to add for either. */
async function adviceOn(problem: string, db: Queryable, { lacksKey }: Sealer): Promise<string> {
  if (lacksKey) return ' This replica has no audit.signing_key, so ask one that has.';
  const end = problem.endsWith('is not signed.') ? await endOfUnsigned(db) : undefined;
  return end === undefined ? '' : ` If the log had no key up to position ${end}, set audit.unsigned_until to that.`;
}

const IDS_AT_A_TIME = 100_000;

// An event is accounted for if it waits in the backlog, or has a position between the cut and the head. Only a run that starts
// where the one before it ends counts, since the export might not show another. Ids are text here, since a forged one can be
// beyond what a number holds.
const STRAYS = `
  WITH range AS (
    SELECT min(id) AS low, least(min(id)::numeric + ${IDS_AT_A_TIME}, ${2n ** 63n - 1n})::bigint AS high,
      coalesce((SELECT last FROM audit_cut), 0) AS cut, (SELECT position FROM audit_head) AS head
    FROM audit_events WHERE id >= $1
  ), stray AS (
    SELECT min(id) AS id FROM (
      SELECT id FROM audit_events WHERE id BETWEEN (SELECT low FROM range) AND (SELECT high FROM range)
      EXCEPT SELECT generate_series(greatest(low, first_id + greatest(cut + 1 - first, 0)), least(high, first_id + (least(last, head) - first)))
      FROM range, LATERAL (
        SELECT * FROM audit_runs WHERE first_id BETWEEN coalesce((SELECT max(first_id) FROM audit_runs WHERE first_id <= low), low) AND high OFFSET 0
      ) run
      WHERE greatest(first - 1, cut) = greatest((SELECT max(last) FROM audit_runs WHERE last < run.last), cut)
      EXCEPT SELECT unnest(event_ids) FROM audit_backlog
    ) unplaced
  )
  SELECT id::text, (SELECT min(id)::text FROM audit_events WHERE id > high) AS next,
    coalesce(audit_position(id), (SELECT first FROM audit_runs WHERE first_id >= id ORDER BY first_id LIMIT 1), head + 1) AS near
  FROM range, stray`;

async function findStray(
  db: Queryable,
  signal: AbortSignal,
): Promise<Pick<Verification, 'first_bad_position' | 'problem'> | undefined> {
  for (let from: string | null = String(-(2n ** 63n)); from !== null; ) {
    signal.throwIfAborted();
    const found: { id: string | null; next: string | null; near: number } = theRow(await db.query(STRAYS, [from]));
    if (found.id !== null)
      return {
        first_bad_position: found.near,
        problem: `The event with the id ${found.id} was put in near here, outside the chain.`,
      };
    from = found.next;
  }
  return undefined;
}
