import type { Stats } from '../contract/stats.ts';
import { type Queryable, theRow } from '../db/database.ts';

/** How far the sealer and each reader of the log have come. A notice counts as lag until it is delivered. */
export async function readLag(db: Queryable, readers: readonly string[]): Promise<Pick<Stats, 'audit' | 'sinks'>> {
  const audit = await db.query<Stats['audit']>(
    'SELECT position, coalesce((SELECT max(last) FROM audit_seals), 0) AS sealed FROM audit_head',
  );
  const sinks = await db.query<Stats['sinks'][number]>(
    `SELECT reader AS name, own.position, greatest(head.position - own.position, 0) + notices.waiting AS lag,
       coalesce(extract(epoch FROM now() - least(
         (SELECT timestamp FROM audit_positions JOIN audit_events ON id = event_id WHERE position = own.position + 1),
         -- The JSON operators refuse a value that holds a NUL anywhere.
         (SELECT substring(event::text FROM '"timestamp":"([^"]+)"')::timestamptz FROM audit_retries
          WHERE reader = own.reader AND position = notices.oldest)
       ))::float8, 0) AS lag_seconds,
       notices.retrying, last_error
     FROM audit_cursors own, audit_head head, LATERAL (
       SELECT count(*) AS waiting, count(*) FILTER (WHERE attempts > 1) AS retrying, min(position) AS oldest
       FROM audit_retries WHERE reader = own.reader
     ) notices
     WHERE reader = ANY ($1::text[]) OR lease_expires_at > now() ORDER BY reader`,
    [readers],
  );
  return { audit: theRow(audit), sinks };
}
