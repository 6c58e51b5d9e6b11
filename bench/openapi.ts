import { join } from 'node:path';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { memoryOf } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Stage } from './support/stage.ts';
import { median } from './support/statistics.ts';

const ROUNDS = 7;
const DOCUMENT = join(PACKAGE_ROOT, 'node_modules/@octokit/openapi/generated/api.github.com.json');

interface Start {
  milliseconds: number;
  peak: number;
  tools: number;
}

export async function run(stage: Stage): Promise<void> {
  async function start(database: string, upstreams: object): Promise<Start> {
    const began = performance.now();
    const server = await stage.toolbooth(database, { modules: [], upstreams });
    const [milliseconds, peak] = [performance.now() - began, memoryOf(server.pid, 'VmHWM')];
    const listed = await fetch(`${server.url}/tools?category=github`, {
      headers: { authorization: `Bearer ${KEYS.agent}` },
    });
    const { count }: { count: number } = JSON.parse(await listed.text());
    await server.stop();
    return { milliseconds, peak, tools: count };
  }
  // No operation is called.
  const github = { github: { openapi: DOCUMENT, url: 'http://127.0.0.1:9' } };
  const rounds: Start[][] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const database = await stage.database();
    // This start makes the tables, which is no part of what is measured.
    await start(database, {});
    rounds.push([await start(database, {}), await start(database, github), await start(database, github)]);
  }
  const of = (at: number, figure: keyof Start): number[] => rounds.map((starts) => starts[at]?.[figure] ?? Number.NaN);
  const added = (at: number, figure: keyof Start): number =>
    median(of(at, figure).map((value, round) => value - (of(0, figure)[round] ?? Number.NaN)));
  const kinds = ['With no upstream', 'The first start, which records each tool', 'A later start'];
  table(
    `From starting the process until it listens, with GitHub's document: medians of ${ROUNDS}`,
    ['', 'Tools', 'ms', 'Added ms', 'Peak MB', 'Added MB'],
    kinds.map((kind, at) => [
      kind,
      median(of(at, 'tools')),
      median(of(at, 'milliseconds')),
      added(at, 'milliseconds'),
      median(of(at, 'peak')),
      added(at, 'peak'),
    ]),
  );
  target("GitHub's operations that are tools", Math.min(...of(1, 'tools')), 'at least', 1000);
  target(
    'Milliseconds added to a start',
    Math.max(added(1, 'milliseconds'), added(2, 'milliseconds')),
    'at most',
    3000,
  );
  target('MB added to a start', Math.max(added(1, 'peak'), added(2, 'peak')), 'at most', 150);
}
