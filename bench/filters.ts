import { postgresCpuMs } from './support/cpu.ts';
import { addition, attributedAddition, Connection, drive, expectAnswer, type Work } from './support/load.ts';
import { table, target } from './support/report.ts';
import { countRows, KEYS, type Running, type Stage, sql, storedBytes } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const [CALLS, DAYS, ROUNDS, SECONDS] = [1_000_000, 30, 12, 2];

const daysAgo = (days: number): string => new Date(Date.now() - days * 86_400_000).toISOString();

/** What each page is of, its path, and how many items it must have. */
const PAGES: [string, string, number][] = [
  ['The newest calls, with no filter', '/calls', 100],
  ['A customer with 5 calls', '/calls?attributes.customer=rare', 5],
  ['A customer with none', '/calls?attributes.customer=nobody', 0],
  ['A customer with 5,000 calls, all of them old', '/calls?attributes.customer=former', 100],
  ['A tier that half of the calls have', '/calls?attributes.tier=0', 100],
  ['That tier, and the customer with 5 calls', '/calls?attributes.tier=0&attributes.customer=rare', 5],
  ['One day, two weeks ago', `/calls?since=${daysAgo(15)}&until=${daysAgo(14)}`, 100],
  ['Events of the customer with 5 calls', '/audit?attributes.customer=rare', 20],
  ['Results of that tier', '/audit?attributes.tier=0&event_type=result', 100],
];

async function catchUp({ url }: Running): Promise<void> {
  const connection = new Connection(url);
  const answer = await connection.send('/stats', undefined, KEYS.admin).finally(() => connection.close());
  expectAnswer(answer.status === 200, answer);
}

/** Copies of one real call and its events, for 50,000 customers. The server indexes the events as it seals them. */
async function fill(database: string, server: Running): Promise<void> {
  await addition(new Connection(server.url), 1);
  await sql(
    database,
    `DO $$ DECLARE first calls; began timestamptz := now() - interval '${DAYS} days'; BEGIN
       SELECT * INTO first FROM calls;
       FOR start IN 0..${CALLS - 1} BY 50 LOOP
         WITH made AS (
           INSERT INTO calls (id, created_at, finished_at, duration_ms, status, tool_name, principal, attributes, risk, arguments, outcome, size, is_workflow)
           SELECT (lpad(to_hex((1000 * extract(epoch FROM at))::bigint), 12, '0') || '7' || left(md5(n::text), 19))::uuid, at, at, 1,
             first.status, first.tool_name, first.principal, format('{"customer":"%s","tier":%s}', customer, n % 2)::json,
             first.risk, first.arguments, first.outcome, first.size, false
           FROM generate_series(start, start + 49) n, LATERAL (
             SELECT began + interval '${DAYS} days' * n / ${CALLS} AS at,
               CASE WHEN n % ${CALLS / 5} = 0 THEN 'rare' WHEN n <= 5000 THEN 'former' ELSE 'c-' || n % 50000 END AS customer
           ) own
           RETURNING id, attributes
         ) INSERT INTO audit_events (call_id, tool_name, duration_ms, event_type, principal, arguments, decision, result, metadata)
         SELECT made.id, tool_name, duration_ms, event_type, principal, arguments, decision, result,
           CASE WHEN event_type = 'request' THEN format('{"risk":"safe","attributes":%s}', attributes)::json END
         FROM made, audit_events WHERE audit_events.id BETWEEN 2 AND 5 ORDER BY made.id, audit_events.id;
         IF start % 5000 = 0 THEN COMMIT; END IF;
       END LOOP;
     END $$`,
  );
  await catchUp(server);
}

async function timePages({ url }: Running): Promise<number[]> {
  const connection = new Connection(url);
  const times = await interleave(PAGES, 15, ([, path, count]) =>
    timed(async () => {
      const answer = await connection.send(path, undefined, KEYS.admin);
      const { calls, events } = JSON.parse(answer.text);
      expectAnswer((calls ?? events)?.length === count, answer);
    }),
  );
  await connection.close();
  return times.map(median);
}

async function reading(stage: Stage): Promise<void> {
  const database = await stage.database();
  const server = await stage.toolbooth(database);
  await sql(
    database,
    'ALTER TABLE calls SET (autovacuum_enabled = off); ALTER TABLE call_attributes SET (autovacuum_enabled = off)',
  );
  await fill(database, server);
  const blind = await timePages(server);
  await sql(database, 'VACUUM ANALYZE');
  const informed = await timePages(server);
  table(
    `With ${CALLS} calls stored: medians of 15 requests`,
    ['A page', 'Items', 'ms', 'Before PostgreSQL has statistics, ms'],
    PAGES.map(([name, , count], at) => [name, count, informed[at] ?? Number.NaN, blind[at] ?? Number.NaN]),
  );
  target('A rare customer, against no filter', ratio(informed.slice(1, 2), informed), 'at most', 2);
  await server.stop();
}

interface Contestant {
  name: string;
  work: Work;
  database: string;
  server: Running;
}

async function writing(stage: Stage): Promise<void> {
  async function contestant(name: string, work: Work, root?: string): Promise<Contestant> {
    const database = await stage.database();
    return { name, work, database, server: await stage.toolbooth(database, {}, {}, root) };
  }
  const contestants = [
    await contestant('No attributes', addition),
    await contestant('One of 50,000 customers', attributedAddition),
  ];
  const release = process.env.RELEASE;
  if (release) {
    contestants.push(await contestant('No attributes, in RELEASE', addition, release));
    contestants.push(await contestant('A customer, in RELEASE', attributedAddition, release));
  }
  const results = await interleave(contestants, ROUNDS, async ({ work, database, server }) => {
    const before = await postgresCpuMs(database);
    const { done, perSecond } = await drive(server.url, work, 64, SECONDS, () => catchUp(server));
    return { perSecond, cpu: ((await postgresCpuMs(database)) - before) / done };
  });
  const rates = results.map((rounds) => rounds.map(({ perSecond }) => perSecond));
  const rows = contestants.map(async ({ name, database }, at) => [
    name,
    median(rates[at] ?? []),
    ratio(rates[at], rates[0]),
    median(results[at]?.map(({ cpu }) => cpu) ?? []),
    (await storedBytes(database)) / (await countRows(database, 'calls')),
  ]);
  table(
    `A trivial call at 64 connections: medians of ${ROUNDS} rounds of ${SECONDS} s`,
    ['With', 'Calls/s', 'Ratio', "PostgreSQL's CPU, ms", 'Bytes a call'],
    await Promise.all(rows),
  );
  for (const { server } of contestants) await server.stop();
}

export async function run(stage: Stage): Promise<void> {
  await writing(stage);
  await reading(stage);
}
