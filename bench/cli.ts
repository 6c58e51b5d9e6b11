import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PACKAGE_ROOT } from '../src/base/package.ts';
import { table, target } from './support/report.ts';
import { interleave, median, quantile, ratio, timed } from './support/statistics.ts';

const ROUNDS = 40;
const CONTESTANTS = [
  { name: '`node -e 0`', args: ['-e', '0'] },
  { name: '`toolbooth --help`', args: [join(PACKAGE_ROOT, 'dist/cli/main.js'), '--help'] },
];

export async function run(): Promise<void> {
  const times = await interleave(CONTESTANTS, ROUNDS, ({ args }) =>
    timed(() => promisify(execFile)(process.execPath, args)),
  );
  table(
    `From start to exit, ${ROUNDS} times each, in ms`,
    ['Command', 'Median', 'p90'],
    CONTESTANTS.map(({ name }, at) => [name, median(times[at] ?? []), quantile(times[at] ?? [], 0.9)]),
  );
  target('`toolbooth --help` against `node -e 0`', ratio(times[1], times[0]), 'at most', 3);
}
