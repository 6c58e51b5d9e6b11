import { cpuMs, postgresCpuMs } from './support/cpu.ts';
import { addition, Connection, drive } from './support/load.ts';
import { table } from './support/report.ts';
import { KEYS, type Stage, sql } from './support/stage.ts';
import { timed } from './support/statistics.ts';

const [SECONDS, BACKLOG_CALLS] = [15, 50_000];

export async function run(stage: Stage): Promise<void> {
  const database = await stage.database();
  const server = await stage.toolbooth(database);
  const catchUp = (): Promise<unknown> => new Connection(server.url).send('/stats', undefined, KEYS.admin);
  async function meters(): Promise<number[]> {
    await catchUp();
    const [log] = await sql<{ bytes: number }>(database, `SELECT (pg_current_wal_lsn() - '0/0')::float8 AS bytes`);
    return [cpuMs(server.pid), await postgresCpuMs(database), log?.bytes ?? 0];
  }
  await drive(server.url, addition, 64, 5);
  const before = await meters();
  const { done } = await drive(server.url, addition, 64, SECONDS);
  const perCall = (await meters()).map((after, at) => (after - (before[at] ?? 0)) / done);

  server.signal('SIGSTOP');
  await sql(
    database,
    `DO $$ BEGIN FOR n IN 1..${BACKLOG_CALLS / 25} LOOP
       INSERT INTO audit_events (call_id, duration_ms, event_type, tool_name, principal, arguments, decision, result, metadata)
       SELECT gen_random_uuid(), duration_ms, event_type, tool_name, principal, arguments, decision, result, metadata FROM audit_events WHERE id BETWEEN 2 AND 101;
     END LOOP; END $$`,
  );
  server.signal('SIGCONT');
  const sealing = await timed(() => new Connection(server.url).send('/audit/checkpoint', undefined, KEYS.admin));
  table(
    `What a trivial call costs, over ${SECONDS} s at 64 connections, and how fast the events of ${BACKLOG_CALLS} calls are sealed`,
    ["The server's CPU, ms", "PostgreSQL's CPU, ms", 'Bytes of WAL', 'Calls sealed a second'],
    [[...perCall, (1000 * BACKLOG_CALLS) / sealing]],
  );
}
