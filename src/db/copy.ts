import { StartupError } from '../contract/errors.ts';
import type { Database, Transaction } from './database.ts';

const ROWS_AT_ONCE = 200;
const BYTES_AT_ONCE = 4 * 2 ** 20;

interface Table {
  name: string;
  identity: string | null;
  /** All but the generated ones. */
  columns: string;
}

/** In the order that they were made, which puts each after those that it refers to, or whose triggers write to it. */
const TABLES = `
  SELECT relname::text AS name, (SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid AND attidentity <> '') AS identity,
    (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
     WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') AS columns
  FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname <> 'toolbooth_migrations' ORDER BY oid`;

/** Unlike `nextval` it only reads, so a database whose disk is full can still be moved. */
const NEXT_ID = 'SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence($1, $2)), 0) + 1 AS next';

/**
 * Copies every row, all or none, between two databases with the same migrations. Rows travel as Postgres's own text, so the
 * bytes that the audit log hashes stay the same. Gives the count for each table.
 */
export function copyDatabase(source: Database, target: Database): Promise<Record<string, number>> {
  return target.transaction(async (into) => {
    await into.script('SET LOCAL idle_in_transaction_session_timeout = 0; LOCK TABLE calls, audit_events');
    const used = await into.query(
      'SELECT WHERE EXISTS (SELECT FROM calls) OR EXISTS (SELECT FROM audit_events) OR EXISTS (SELECT FROM audit_cut)',
    );
    if (used.length > 0)
      throw new StartupError(
        `${target.description} has been used. Copy into an empty database, before any server starts on it.`,
      );
    const counts: Record<string, number> = {};
    await source.transaction(async (from) => {
      for (const { name, identity, columns } of await from.query<Table>(TABLES)) {
        counts[name] = await copyTable(from, into, name, columns);
        if (identity === null) continue;
        const [row] = await from.query<{ next: number }>(NEXT_ID, [name, identity]);
        await into.query('SELECT setval(pg_get_serial_sequence($1, $2), $3, false)', [name, identity, row?.next]);
      }
    });
    return counts;
  });
}

async function copyTable(from: Transaction, into: Transaction, name: string, columns: string): Promise<number> {
  // A migration or a trigger may have put rows there. The append-only tables have none, and refuse any DELETE.
  if ((await into.query(`SELECT FROM ${name} LIMIT 1`)).length > 0) await into.script(`DELETE FROM ${name}`);
  // One row can be many megabytes, so the first cursor runs ahead to measure them. Both must begin at the same row.
  await from.script(`
    SET LOCAL synchronize_seqscans = off;
    DECLARE ${name}_sizes CURSOR FOR SELECT octet_length(whole::text) AS size FROM ${name} whole;
    DECLARE ${name}_rows CURSOR FOR SELECT whole::text AS row FROM ${name} whole`);
  for (let count = 0; ; ) {
    const sizes = await from.query<{ size: number }>(`FETCH ${ROWS_AT_ONCE} FROM ${name}_sizes`);
    if (sizes.length === 0) return count;
    while (sizes.length > 0) {
      let bytes = 0;
      const last = sizes.findIndex(({ size }) => (bytes += size) > BYTES_AT_ONCE);
      const { length } = sizes.splice(0, last === -1 ? sizes.length : last + 1);
      const rows = await from.query<{ row: string }>(`FETCH ${length} FROM ${name}_rows`);
      await into.query(
        `INSERT INTO ${name} (${columns}) OVERRIDING SYSTEM VALUE SELECT ${columns} FROM unnest($1::text[]::${name}[])`,
        [rows.map(({ row }) => row)],
      );
      count += rows.length;
    }
  }
}
