import type pg from 'pg';

export interface DatabaseStanding {
  /** Whether any schema holds the tables of a Toolbooth server. */
  isOwn: boolean;
  /** What the role can do in spite of a read-only transaction, if anything. */
  power: string | undefined;
}

// MEMBER counts a role that is not inherited too, since set_config('role', …) takes it up within one statement.
const STANDING = `
  WITH mine AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER'))
  SELECT
    EXISTS (
      SELECT FROM pg_catalog.pg_class
      WHERE relkind IN ('r', 'p') AND relname IN ('toolbooth_migrations', 'calls', 'audit_events', 'audit_head')
      GROUP BY relnamespace HAVING count(*) >= 3
    ) AS own,
    (SELECT power FROM (
      SELECT (rolname <> session_user)::int,
        CASE WHEN rolname = session_user THEN 'is a superuser' ELSE 'can become the superuser ' || rolname END
        || ', who can read the host''s files' FROM mine WHERE rolsuper
      UNION ALL SELECT 2, 'is a member of ' || rolname || ', which can ' || what FROM mine JOIN (VALUES
        ('pg_read_server_files', 'read the host''s files'),
        ('pg_write_server_files', 'write the host''s files'),
        ('pg_execute_server_program', 'run programs on the host'),
        ('pg_signal_backend', 'end other sessions')
      ) AS known (name, what) ON name = rolname
      UNION ALL SELECT 3, 'has REPLICATION, which can create and drop replication slots' FROM mine WHERE rolreplication
      UNION ALL SELECT 4, 'may call ' || proname || ', which reaches the host''s files' FROM mine, pg_catalog.pg_proc AS p
        WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
          AND pg_catalog.has_function_privilege(mine.oid, p.oid, 'EXECUTE')
    ) AS powers (rank, power) ORDER BY rank, power LIMIT 1) AS power`;

/** As a query, it also fixes the transaction's snapshot, after which the transaction cannot be set to read-write. */
export async function standingOf(client: pg.ClientBase): Promise<DatabaseStanding> {
  const [row] = (await client.query<{ own: boolean; power: string | null }>(STANDING)).rows;
  return { isOwn: row?.own !== false, power: row?.power ?? undefined };
}
