import { readFileSync } from 'node:fs';
import { sql } from './stage.ts';

/** From Linux's `/proc`, so the process must be on this machine. */
export function cpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '').split(' ');
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

/** The CPU time so far of a server's present connections, and of PostgreSQL's background processes. */
export async function postgresCpuMs(database: string): Promise<number> {
  const backends = await sql<{ pid: number }>(
    database,
    `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolbooth' OR datname IS NULL`,
  );
  return backends.reduce((sum, { pid }) => sum + cpuMs(pid), 0);
}
