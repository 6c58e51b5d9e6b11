import { modulesWith } from './support/catalog.ts';
import { addition, Connection, drive, expectAnswer } from './support/load.ts';
import { table, target } from './support/report.ts';
import { type Running, type Stage, sql } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const [TOOLS, WAITING] = [5000, 1000];
const [CONNECTIONS, ROUNDS, SECONDS] = [64, 18, 2];

const SETTINGS = {
  policy: { rules: [{ name: 'negative', tools: ['add'], when: 'args.a < 0', decision: 'ask' }] },
  workflows: [
    {
      name: 'two_sums',
      description: 'Add twice.',
      input_schema: { type: 'object', properties: { n: { type: 'integer' } } },
      steps: ['n', '-1 - n'].map((a) => ({ tool: 'add', arguments: { b: 1 }, input_mapping: { a } })),
    },
  ],
};

async function startUp(stage: Stage, modules: string[]): Promise<number[][]> {
  const database = await stage.database();
  return interleave([[], modules], 9, async (own) => {
    let server: Running | undefined;
    const ms = await timed(async () => (server = await stage.toolbooth(database, { modules: own })));
    await server?.stop();
    return ms;
  });
}

async function exportBytes({ url }: Running): Promise<number[]> {
  const connection = new Connection(url);
  const sizes: number[] = [];
  for (const query of ['', '?view=hierarchical']) {
    const answer = await connection.send(`/schemas/anthropic${query}`);
    expectAnswer(answer.status === 200, answer);
    sizes.push(Buffer.byteLength(answer.text));
  }
  await connection.close();
  return sizes;
}

async function leaveWaiting({ url }: Running): Promise<void> {
  const connection = new Connection(url);
  for (let n = 0; n < WAITING; n++) {
    const answer = await connection.send('/execute', { name: 'two_sums', arguments: { n } });
    expectAnswer(JSON.parse(answer.text).status === 'pending', answer);
  }
  await connection.close();
}

export async function run(stage: Stage): Promise<void> {
  const modules = modulesWith(TOOLS, stage.folder());
  // Loading the TypeScript compiler costs the same for one tool as for thousands.
  const [bare = [], full = []] = await startUp(
    stage,
    modules.filter((path) => !path.endsWith('.ts')),
  );
  const database = await stage.database();
  const [plain, large, waiting] = [
    await stage.toolbooth(await stage.database(), SETTINGS),
    await stage.toolbooth(await stage.database(), { ...SETTINGS, modules }),
    await stage.toolbooth(database, SETTINGS),
  ];
  const [flat = 0, folded = 0] = await exportBytes(large);
  await leaveWaiting(waiting);
  const [few = [], many = [], beside = []] = await interleave(
    [plain, large, waiting],
    ROUNDS,
    async ({ url }) => (await drive(url, addition, CONNECTIONS, SECONDS)).perSecond,
  );
  const still = await sql(database, `SELECT FROM calls WHERE is_workflow AND status = 'pending'`);
  if (still.length !== WAITING) throw new Error(`${still.length} workflows were waiting.`);

  table(
    `Medians of 9 starts, and of ${ROUNDS} interleaved rounds of ${SECONDS} s at ${CONNECTIONS} connections`,
    ['Measure', '', 'Against', 'Ratio'],
    [
      [`Start-up with ${TOOLS} more tools, ms`, median(full), median(bare), ratio(full, bare)],
      ['Calls/s with them', median(many), median(few), ratio(many, few)],
      ['Bytes of the hierarchical export, against the flat', folded, flat, folded / flat],
      [`Calls/s with ${WAITING} workflows waiting`, median(beside), median(few), ratio(beside, few)],
    ],
  );
  target('Start-up', ratio(full, bare), 'at most', 2);
  target('Calls with many tools (rounds vary by a tenth)', ratio(many, few), 'at least', 0.95);
  target('The hierarchical export', folded / flat, 'at most', 0.02);
  target('Calls beside waiting workflows', ratio(beside, few), 'at least', 0.9);
}
