import type { Queryable } from './database.ts';

export const WRITABLE_ADVICE =
  'Connect to a primary that is not read-only, as a user with the grants of deploy/grants.sql.';

// This writes no row, but it needs the locks, the grants and the writable session that a call needs. The insert into the
// log fires the trigger that writes to the backlog.
const REHEARSAL = `
  WITH created AS (INSERT INTO calls (id) SELECT id FROM calls WHERE false),
    finished AS (UPDATE calls SET status = status WHERE false),
    listed AS (INSERT INTO recent_starts (call_ids) SELECT '{}' WHERE false),
    recorded AS (INSERT INTO audit_events (event_type) SELECT '' WHERE false)
  SELECT FROM access_version WHERE only_row`;

// The rows spill into a temporary file of about 4 MB, which the server removes at once.
const NEEDS_ROOM = `
  SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[4000]))
  WHERE (SELECT set_config('work_mem', '64kB', true)) <> ''`;

// The row keeps its value, and the server reuses the space of its old version.
const COMMITS = 'UPDATE access_version SET version = version WHERE only_row';

/** Throws unless the tables of a call can be written. It changes nothing. */
export async function rehearseCall(db: Queryable): Promise<void> {
  await db.query(REHEARSAL);
}

/** Throws if the disk is full, and hangs if commits do. Only real writes show either, so this costs more. */
export async function proveWrites(db: Queryable): Promise<void> {
  await db.query(NEEDS_ROOM);
  await db.query(COMMITS);
}
