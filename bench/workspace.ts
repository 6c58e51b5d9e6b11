import { execFile } from 'node:child_process';
import { appendFileSync, cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { rgPath } from '@vscode/ripgrep';
import type { Envelope } from '../src/contract/call.ts';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { grammarOf } from '../src/tools/code/languages.ts';
import { addition, Connection, expectAnswer } from './support/load.ts';
import { memoryAdded } from './support/memory.ts';
import { table, target } from './support/report.ts';
import type { Stage } from './support/stage.ts';
import { interleave, median, quantile, timed } from './support/statistics.ts';

/** Real code, at the versions of the lock file. */
const PACKAGES = ['ajv', 'fastify', 'openai', 'pg', 'pino', 'undici', 'yaml'];
const PATTERNS = ['ECONNRESET', 'throw.*timeout', 'class \\w+Error\\b', 'return'];

type Call = (name: string, args: object, isRight: (envelope: Envelope) => boolean) => Promise<void>;

function caller(connection: Connection): Call {
  return async (name, args, isRight) => {
    const answer = await connection.send('/execute', { name, arguments: args });
    expectAnswer(answer.status === 200 && isRight(JSON.parse(answer.text)), answer);
  };
}

const found = ({ data }: Envelope): boolean => Array.isArray(data) && data.length > 0;

export async function run(stage: Stage): Promise<void> {
  const workspace = stage.folder();
  for (const name of PACKAGES)
    cpSync(join(PACKAGE_ROOT, 'node_modules', name), join(workspace, name), { recursive: true });
  const sources = readdirSync(workspace, { recursive: true, encoding: 'utf8' }).filter(grammarOf).length;
  if (sources < 2000) throw new Error(`The tree has only ${sources} source files.`);
  console.log(`The tree has ${sources} source files.`);
  const database = await stage.database();
  const start = async (): Promise<{ url: string; pid: number; connection: Connection; call: Call }> => {
    const server = await stage.toolbooth(database, { workspace });
    const connection = new Connection(server.url);
    for (let n = 0; n < 200; n++) await addition(connection, n);
    return { ...server, connection, call: caller(connection) };
  };

  const { connection, call, pid } = await start();
  const greps = [];
  for (const pattern of PATTERNS) {
    const contestants = [
      () => call('grep_search', { pattern }, found),
      () =>
        promisify(execFile)(rgPath, ['--hidden', '--line-number', pattern, '.'], {
          cwd: workspace,
          maxBuffer: 2 ** 30,
          encoding: 'buffer',
        }),
      () => addition(connection, 0),
    ];
    const [tool = 0, alone = 0, trivial = 0] = (await interleave(contestants, 40, timed)).map(median);
    greps.push({ pattern, tool, alone, trivial, ratio: (tool - trivial) / alone });
  }
  table(
    'grep_search: medians of 40 interleaved rounds, in ms',
    ['Pattern', 'grep_search', 'ripgrep alone', 'A trivial call', '× ripgrep, less the call'],
    greps.map(({ pattern, tool, alone, trivial, ratio }) => [`\`${pattern}\``, tool, alone, trivial, ratio]),
  );
  target('grep_search against ripgrep, at worst', Math.max(...greps.map(({ ratio }) => ratio)), 'at most', 1.5);

  const rows = [];
  for (const [name, args] of Object.entries({
    code_search: { query: 'parse' },
    find_references: { symbol: 'parse' },
  })) {
    const fresh = await start();
    const search = (): Promise<number> => timed(() => fresh.call(name, args, found));
    const [cold, health] = await withHealthChecks(fresh.url, search);
    const warm = median((await interleave([search], 10, (each) => each()))[0] ?? []);
    rows.push({ name, cold, warm, health });
  }
  table(
    'The syntax-tree index, in ms',
    ['Tool', 'Cold', 'Warm', 'Cold ÷ warm', '/health while cold: median', 'p99', 'worst'],
    rows.map(({ name, cold, warm, health }) => [
      `\`${name}\``,
      cold,
      warm,
      cold / warm,
      ...[0.5, 0.99, 1].map((at) => quantile(health, at)),
    ]),
  );
  target(
    'A cold search against a warm one, at worst',
    Math.min(...rows.map(({ cold, warm }) => cold / warm)),
    'at least',
    10,
  );

  const megabyte = Buffer.from(`${'x'.repeat(99)}\n`.repeat(10_000));
  for (let n = 0; n < 1000; n++) appendFileSync(join(workspace, 'huge.log'), megabyte);
  const read = (): Promise<void> =>
    call('read_file', { path: 'huge.log', limit: 100 }, ({ data }) => String(data).length === 10_000);
  target('MB added by reading 100 lines of 1 GB', await memoryAdded(pid, read), 'at most', 50);
  const flood = (): Promise<void> =>
    call('execute_shell', { command: 'cat huge.log' }, ({ metadata }) => metadata.truncated === true);
  target('MB added by a command that prints 1 GB', await memoryAdded(pid, flood), 'at most', 50);
  const nothing = (): Promise<number> =>
    timed(() => call('execute_shell', { command: 'true' }, ({ success }) => success));
  table(
    'A command that does nothing, in the sandbox',
    ['Median, ms'],
    [[median((await interleave([nothing], 30, (each) => each()))[0] ?? [])]],
  );
}

async function withHealthChecks(url: string, work: () => Promise<number>): Promise<[number, number[]]> {
  const connection = new Connection(url);
  const times: number[] = [];
  const working = work();
  while ((await Promise.race([working, sleep(10)])) === undefined) {
    times.push(
      await timed(() => connection.send('/health').then((answer) => expectAnswer(answer.status === 200, answer))),
    );
  }
  return [await working, times];
}
