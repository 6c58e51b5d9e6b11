import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Envelope } from '../src/contract/call.ts';
import { Connection, expectAnswer } from './support/load.ts';
import { memoryOf } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { type Stage, sql } from './support/stage.ts';
import { median } from './support/statistics.ts';

const FLOODS = [200, 2000];
const [HEAP_MB, SETTLE_SECONDS, PROBES, PROBE_SECONDS] = [128, 5, 10, 30];
const OTHER_KEY = randomBytes(24).toString('hex');

/** Each takes about two seconds alone. SQLite cannot sleep, so its read uses a core. */
const SLOW: Record<string, string> = {
  PostgreSQL: 'SELECT pg_sleep(2)',
  SQLite: 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000000) SELECT count(*) FROM n',
};

/** One agent sends many slow reads at once, and another then sends `SELECT 1`, again and again. */
export async function run(stage: Stage): Promise<void> {
  const file = join(stage.folder(), 'empty.db');
  execFileSync('python3', ['-c', 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("VACUUM")', file]);
  const owner = await stage.database();
  // A superuser's every query would wait for approval.
  const reader = Object.assign(new URL(owner), {
    username: `toolbooth_bench_${randomBytes(6).toString('hex')}`,
    password: randomBytes(12).toString('hex'),
  });
  await sql(owner, `CREATE ROLE ${reader.username} LOGIN PASSWORD '${reader.password}'`);
  const results = [];
  try {
    for (const [engine, url] of Object.entries({ PostgreSQL: reader.href, SQLite: `sqlite:${file}` })) {
      for (const reads of FLOODS) results.push({ engine, reads, ...(await measure(stage, url, SLOW[engine], reads)) });
    }
  } finally {
    await sql(owner, `DROP ROLE ${reader.username}`);
  }
  table(
    `Another agent's SELECT 1, with the server's heap capped at ${HEAP_MB} MB`,
    [
      'Engine',
      'Slow reads',
      'Refused (429)',
      'Idle, ms',
      'Median, ms',
      'Slowest, ms',
      'Failed',
      'Peak MB',
      'Processes',
    ],
    results.map(({ engine, reads, refused, idle, times, failed, peak, processes }) => [
      engine,
      reads,
      refused,
      idle,
      median(times),
      Math.max(...times),
      `${failed} of ${times.length}`,
      peak,
      processes,
    ]),
  );
  target('The slowest SELECT 1, ms', Math.max(...results.flatMap(({ times }) => times)), 'at most', 2000);
  target('Failures of SELECT 1', Math.max(...results.map(({ failed }) => failed)), 'at most', 0);
  target('Peak MB', Math.max(...results.map(({ peak }) => peak)), 'at most', 250);
}

interface Measured {
  refused: number;
  idle: number;
  times: number[];
  failed: number;
  peak: number;
  /** The most child processes that the server had at once. */
  processes: number;
}

async function measure(stage: Stage, database: string, slow: string | undefined, reads: number): Promise<Measured> {
  const settings = { databases: { default: { url: database } }, auth: { keys: [{ name: 'other', key: OTHER_KEY }] } };
  const env = { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` };
  const { url, pid, stop } = await stage.toolbooth(await stage.database(), settings, env);
  const other = new Connection(url);
  let [failed, refused, processes] = [0, 0, 0];
  async function probe(): Promise<number[]> {
    const times: number[] = [];
    for (const end = performance.now() + PROBE_SECONDS * 1000; times.length < PROBES && performance.now() < end; ) {
      const start = performance.now();
      const call = { name: 'query_database', arguments: { sql: 'SELECT 1 AS n' } };
      const answer = await other.send('/execute', call, OTHER_KEY);
      times.push(performance.now() - start);
      const { success, output }: Envelope = JSON.parse(answer.text);
      if (success) expectAnswer(output.endsWith('[1]'), answer);
      else failed++;
      await sleep(200);
    }
    return times;
  }

  const idle = median(await probe());
  const counting = setInterval(() => {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
    processes = Math.max(processes, children.length);
  }, 100);
  // The server is stopped with most of these unanswered.
  const flood = Promise.allSettled(
    Array.from({ length: reads }, async () => {
      const answer = await new Connection(url).send('/execute', { name: 'query_database', arguments: { sql: slow } });
      if (answer.status === 429) refused++;
    }),
  );
  try {
    await sleep(SETTLE_SECONDS * 1000);
    const times = await probe();
    return { refused, idle, times, failed, peak: memoryOf(pid, 'VmHWM'), processes };
  } finally {
    clearInterval(counting);
    await stop();
    await flood;
  }
}
