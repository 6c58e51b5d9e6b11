import { execFile } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { request } from 'undici';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { addition, Connection, drive, expectAnswer } from './support/load.ts';
import { memoryAdded } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Running, type Stage, sql } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const UNSEALED = 'SELECT ((SELECT max(id) FROM audit_events) - (SELECT max(last) FROM audit_seals))::int AS events';
const unsealed = async (database: string): Promise<number> =>
  (await sql<{ events: number }>(database, UNSEALED))[0]?.events ?? 0;

export async function run(stage: Stage): Promise<void> {
  await costOfSealing(stage);
  const [small, large] = [await logOf(stage, 100_000), await logOf(stage, 1_000_000)];
  await wholeLog(stage, large, 1_000_000);
  await filteredPages(small, large);
}

async function costOfSealing(stage: Stage): Promise<void> {
  const [plain, sealed] = [await stage.database(), await stage.database()];
  const servers = [await stage.toolbooth(plain), await stage.toolbooth(sealed)];
  // No setting turns sealing off. Without this trigger the sealer never hears of an event.
  await sql(plain, 'DROP TRIGGER await_position ON audit_events');
  const lags: number[] = [];
  const [without = [], sealing = []] = await interleave(servers, 30, async ({ url }) => {
    const { perSecond } = await drive(url, addition, 64, 2);
    if (url !== servers[1]?.url) return perSecond;
    lags.push((await unsealed(sealed)) / (4 * perSecond));
    // What is left to seal must not slow the other server's round.
    await new Connection(url).send('/audit/checkpoint', undefined, KEYS.admin);
    return perSecond;
  });
  table(
    'Sealing, at 64 connections: medians of 30 interleaved rounds of 2 s',
    ['Events', 'Calls/s'],
    [
      ['Only written', median(without)],
      ['Also indexed, chained and signed', median(sealing)],
    ],
  );
  target('Throughput with sealing, against none', ratio(sealing, without), 'at least', 0.85);
  target('Seconds of events still unsealed when the load stops, at worst', Math.max(...lags), 'at most', 1);

  await sql(sealed, 'VACUUM');
  const sizes = await sql<{ part: string; bytes: number }>(
    sealed,
    `SELECT CASE WHEN relname IN ('calls', 'audit_events') THEN relname::text ELSE 'positions, filters and seals' END AS part,
       (sum(pg_total_relation_size(relid)) / (SELECT count(*) FROM calls))::int AS bytes
     FROM pg_stat_user_tables GROUP BY 1 ORDER BY 1`,
  );
  table(
    'Stored for each call, with indexes',
    ['Part', 'Bytes'],
    [...sizes.map(({ part, bytes }) => [part, bytes]), ['In all', sizes.reduce((sum, { bytes }) => sum + bytes, 0)]],
  );
}

/**
 * A server whose log has this many events, a hundred a second. They are those of one real call, written straight into the
 * table with other names, and the server seals them. 500 of them, spread evenly, have the actor `lead`.
 */
async function logOf(stage: Stage, count: number): Promise<Running> {
  const database = await stage.database();
  const server = await stage.toolbooth(database);
  await addition(new Connection(server.url), 1);
  await sql(
    database,
    `DO $$ BEGIN FOR start IN 0..${count / 4 - 1} BY 10 LOOP
       INSERT INTO audit_events (timestamp, call_id, duration_ms, event_type, tool_name, principal, actor, session_id, arguments, decision, result, metadata)
       SELECT '2100-01-01Z'::timestamptz + n * interval '40 ms', md5(n::text)::uuid, duration_ms, event_type, 'tool-' || n % 20, 'bot-' || n % 7,
         CASE WHEN n % ${count / 2000} = 0 AND event_type = 'approval' THEN 'lead' END, 'session-' || n / 50, arguments, decision, result, metadata
       FROM generate_series(start, start + 9) n, audit_events WHERE id BETWEEN 2 AND 5 ORDER BY n, id;
       IF start % 1000 = 0 THEN COMMIT; END IF;
     END LOOP; END $$`,
  );
  while ((await unsealed(database)) > 0) await sleep(200);
  await sql(database, 'VACUUM ANALYZE');
  return server;
}

async function wholeLog(stage: Stage, { url, pid }: Running, count: number): Promise<void> {
  const file = join(stage.folder(), 'audit');
  const download = async (format: string): Promise<void> => {
    const { body } = await request(`${url}/audit/export?format=${format}`, {
      headers: { authorization: `Bearer ${KEYS.admin}` },
    });
    await pipeline(body, createWriteStream(`${file}.${format}`));
  };
  const check = (json: string): void =>
    expectAnswer(JSON.parse(json).signed && JSON.parse(json).events > count, { status: 200, text: json });
  const offline = [
    '--max-old-space-size=48',
    join(PACKAGE_ROOT, 'dist/cli/main.js'),
    'audit',
    'verify',
    `${file}.jsonl`,
    '--public-key',
    `${stage.auditKey}.pub`,
    '--json',
  ];
  const jobs: Record<string, () => Promise<void>> = {
    '`GET /audit/export`': () => download('jsonl'),
    'The same as CSV': () => download('csv'),
    '`GET /audit/verify`': async () =>
      check((await new Connection(url).send('/audit/verify', undefined, KEYS.admin)).text),
    '`toolbooth audit verify`, in a 48 MB heap': async () =>
      check((await promisify(execFile)(process.execPath, offline)).stdout),
  };
  const rows: [string, number, number][] = [];
  for (const [name, job] of Object.entries(jobs)) {
    let milliseconds = 0;
    const megabytes = await memoryAdded(pid, async () => (milliseconds = await timed(job)));
    rows.push([name, (1000 * count) / milliseconds, megabytes]);
  }
  table(`The whole of ${count.toLocaleString('en-US')} events`, ['Job', 'Events/s', 'MB added to the server'], rows);
  target('Events a second, at worst', Math.min(...rows.map(([, rate]) => rate)), 'at least', 50_000);
  target('MB added, at worst', Math.max(...rows.map(([, , megabytes]) => megabytes)), 'at most', 100);
}

const FILTERS = [
  'after=90000',
  'principal=bot-3',
  'actor=lead',
  'session_id=session-400',
  'tool_name=tool-4&event_type=result',
  'since=2100-01-01T00:10:00Z&until=2100-01-01T00:10:01Z',
  'principal=nobody&event_type=result',
];

async function filteredPages(small: Running, large: Running): Promise<void> {
  const rows: [string, number, number, number][] = [];
  for (const filter of FILTERS) {
    const pages = [small, large]
      .map(({ url }) => new Connection(url))
      .map((connection) => async () => {
        const answer = await connection.send(`/audit?${filter}`, undefined, KEYS.admin);
        expectAnswer(JSON.parse(answer.text).events.length === (filter.includes('nobody') ? 0 : 100), answer);
      });
    const [few = [], many = []] = await interleave(pages, 60, timed);
    rows.push([`\`${filter}\``, median(few), median(many), ratio(many, few)]);
  }
  table(
    'A page of 100 events, in ms: medians of 60 interleaved rounds',
    ['Filter', 'Of 100,000', 'Of 1,000,000', 'Ratio'],
    rows,
  );
  target(
    'A filtered page of the large log against the small, at worst',
    Math.max(...rows.map((row) => row[3])),
    'at most',
    1.5,
  );
}
