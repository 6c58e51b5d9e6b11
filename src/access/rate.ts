import type { RateLimit } from '../contract/policy.ts';
import type { Queryable } from '../db/database.ts';
import { digest } from '../base/text/json.ts';

/** Counts one call against every limit, or against none and says which one is reached. Uses with one `mark` count once. */
export async function useRate(
  db: Queryable,
  principal: string,
  limits: readonly RateLimit[],
  mark: string,
): Promise<{ limit: RateLimit; waitSeconds: number } | undefined> {
  // Of two limits with the same tools and period, only the lower one can be reached, and it comes last here.
  const buckets = new Map(
    limits
      .toSorted((a, b) => b.calls - a.calls)
      .map((limit) => [digest([principal, limit.tools?.toSorted(), limit.per_seconds]), limit]),
  );
  const each = [...buckets.values()];
  const [full] = await db.query<{ full_bucket: string; wait_seconds: number }>(
    'SELECT * FROM use_rate($1::text[], $2::text[], $3::integer[], $4::float8[], $5::text)',
    [
      [...buckets.keys()],
      each.map((limit) => digest([principal, limit])),
      each.map(({ calls }) => calls),
      each.map(({ per_seconds }) => per_seconds),
      mark,
    ],
  );
  const limit = full && buckets.get(full.full_bucket);
  return limit && { limit, waitSeconds: Math.ceil(full.wait_seconds) };
}

/** Takes back the use of a call that was not created after all. The use stands if the mark is the key of another call. */
export async function giveRateBack(db: Queryable, mark: string): Promise<void> {
  await db.query(
    `UPDATE rate_uses SET used_at = 'epoch', request = NULL
     WHERE request = $1 AND NOT EXISTS (SELECT FROM calls WHERE idempotency_key = $1)`,
    [mark],
  );
}
