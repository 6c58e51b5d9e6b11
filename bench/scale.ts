import { setTimeout as sleep } from 'node:timers/promises';
import { addition, Connection, drive, expectAnswer } from './support/load.ts';
import { memoryOf } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Running, type Stage, sql } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const [ROUNDS, SECONDS, WAITING] = [12, 2, 5000];

async function stats({ url }: Running): Promise<number> {
  const connection = new Connection(url);
  const answer = await connection.send('/stats', undefined, KEYS.admin).finally(() => connection.close());
  expectAnswer(answer.status === 200, answer);
  return JSON.parse(answer.text).calls;
}

/** Copies of one real call and its events, over 23 hours, 20 tools and times from 1 ms to 1 s. The server seals and counts them. */
async function serverWith(stage: Stage, count: number): Promise<Running> {
  const database = await stage.database();
  const server = await stage.toolbooth(database);
  await addition(new Connection(server.url), 1);
  await sql(
    database,
    `DO $$ DECLARE first calls; began timestamptz := now() - interval '23 hours'; BEGIN
       SELECT * INTO first FROM calls;
       FOR start IN 0..${count - 1} BY 50 LOOP
         WITH made AS (
           INSERT INTO calls (id, created_at, finished_at, duration_ms, status, tool_name, principal, attributes, risk, arguments, outcome, size, is_workflow)
           SELECT (lpad(to_hex((1000 * extract(epoch FROM at))::bigint), 12, '0') || '7' || left(md5(n::text), 19))::uuid, at, at, 1000 ^ random(),
             first.status, 'tool_' || n % 20, first.principal, first.attributes, first.risk, first.arguments, first.outcome, first.size, false
           FROM generate_series(start, start + 49) n, LATERAL (SELECT began + interval '23 hours' * n / ${count} AS at) moment
           RETURNING id, tool_name
         ) INSERT INTO audit_events (call_id, tool_name, duration_ms, event_type, principal, arguments, decision, result, metadata)
         SELECT made.id, made.tool_name, duration_ms, event_type, principal, arguments, decision, result, metadata
         FROM made, audit_events WHERE audit_events.id BETWEEN 2 AND 5 ORDER BY made.id, audit_events.id;
         IF start % 5000 = 0 THEN COMMIT; END IF;
       END LOOP;
     END $$`,
  );
  if ((await stats(server)) !== count + 1) throw new Error('The calls were not all counted.');
  await sql(database, 'VACUUM ANALYZE');
  await sql(database, 'CHECKPOINT');
  return server;
}

async function waitingRequests(stage: Stage): Promise<void> {
  const database = await stage.database();
  const { url, pid } = await stage.toolbooth(database);
  const [own, ids] = [new Connection(url), new Array<string>()];
  while (ids.length < WAITING)
    ids.push(JSON.parse((await own.send('/execute', { name: 'stamp', session_id: `s${ids.length}` })).text).id);
  const waiting: Promise<void>[] = [];
  let answered = 0;
  for (const id of ids) {
    const connection = new Connection(url);
    // Once it is connected, so that the listening socket's queue never overflows.
    await connection.send('/health');
    waiting.push(
      connection.send(`/calls/${id}?wait=300`).then((answer) => {
        expectAnswer(JSON.parse(answer.text).status === 'cancelled', answer);
        answered++;
        return connection.close();
      }),
    );
  }
  const busy: number[] = [];
  for (await sleep(1000); busy.length < 50; await sleep(70)) {
    busy.push(
      (
        await sql(
          database,
          `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolbooth' AND state <> 'idle'`,
        )
      ).length,
    );
  }
  const [{ medianMs }, megabytes] = [await drive(url, addition, 1, 2), memoryOf(pid)];
  if (answered > 0) throw new Error('A request stopped waiting.');
  await Promise.all([...waiting, ...ids.map((id) => own.send(`/calls/${id}/cancel`, {}))]);
  table(
    `${WAITING} requests that each wait for a held call`,
    ['Database connections in use: median of 50 looks', 'The most', 'A lone call meanwhile, ms', "The server's MB"],
    [[median(busy), Math.max(...busy), medianMs, megabytes]],
  );
  target('Connections in use', median(busy), 'at most', 0);
}

export async function run(stage: Stage): Promise<void> {
  const [small, large] = [await serverWith(stage, 100_000), await serverWith(stage, 1_000_000)];
  const [quick = [], slow = []] = await interleave([small, large], 30, (server) => timed(() => stats(server)));
  await small.stop();
  const empty = await stage.toolbooth(await stage.database());
  const [fresh = [], full = []] = await interleave(
    [empty, large],
    ROUNDS,
    async ({ url }) => (await drive(url, addition, 64, SECONDS)).perSecond,
  );
  table(
    `With 1,000,000 calls stored: medians of 30 requests, and of ${ROUNDS} rounds of ${SECONDS} s`,
    ['Measure', '', 'Against', 'Ratio'],
    [
      ["The dashboard's query, ms, against 100,000", median(slow), median(quick), ratio(slow, quick)],
      ['Calls/s, against a new database', median(full), median(fresh), ratio(full, fresh)],
    ],
  );
  target("The dashboard's query", ratio(slow, quick), 'at most', 1.5);
  target('Throughput', ratio(full, fresh), 'at least', 0.8);
  await waitingRequests(stage);
}
