import { addition, Connection, drive, expectAnswer, type Work } from './support/load.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Stage, sql } from './support/stage.ts';
import { interleave, median, ratio, timed } from './support/statistics.ts';

const [ROUNDS, SECONDS] = [6, 3];

/** They all cover the tool that is called, and one of them matches. */
const CONDITIONS = [
  (n: number): string => `args.a < ${-n}`,
  (n: number): string => `args.b == ${n + 2} && args.a * 2 > 100`,
  (n: number): string => `principal.name == "bot-${n}" && "finance" in principal.groups`,
  (n: number): string => `args.b in [${n + 2}, ${n + 3}] && now.getHours() < 6`,
];
const RULES = [
  { name: 'usual', tools: ['add'], when: 'args.a >= 0 && args.b * 2 < 100', decision: 'allow' },
  ...Array.from({ length: 999 }, (_, n) => ({
    name: `rule-${n}`,
    tools: ['add'],
    when: CONDITIONS[n % CONDITIONS.length]?.(n),
    decision: n % 3 ? 'ask' : 'deny',
  })),
];
const ASK_FOR_TWO = { policy: { rules: [{ name: 'two', tools: ['add'], when: 'args.b == 2', decision: 'ask' }] } };

export const roundTrip: Work = async (connection, n) => {
  const held = await connection.send('/execute', { name: 'add', parameters: { a: n, b: 2 } });
  expectAnswer(held.status === 202, held);
  const done = await connection.send(`/approvals/${JSON.parse(held.text).id}/approve?wait=30`, {}, KEYS.admin);
  expectAnswer(done.status === 200 && JSON.parse(done.text).data?.sum === n + 2, done);
};

async function rates(loads: readonly { url: string; work: Work }[], connections: number): Promise<number[][]> {
  return interleave(loads, ROUNDS, async ({ url, work }) => (await drive(url, work, connections, SECONDS)).perSecond);
}

export async function run(stage: Stage): Promise<void> {
  const method = `medians of ${ROUNDS} interleaved rounds of ${SECONDS} s`;
  const servers = [
    await stage.toolbooth(await stage.database()),
    await stage.toolbooth(await stage.database(), { policy: { rules: RULES } }),
  ];
  const [none = [], many = []] = await rates(
    servers.map(({ url }) => ({ url, work: addition })),
    64,
  );
  table(
    `Rules, at 64 connections: ${method}`,
    ['Rules', 'Calls/s'],
    [
      ['none', median(none)],
      ['1,000', median(many)],
    ],
  );
  target('Throughput with 1,000 rules, against none', ratio(many, none), 'at least', 0.8);

  const { url } = await stage.toolbooth(await stage.database(), ASK_FOR_TWO);
  const [allowed = [], approved = []] = await rates(
    [addition, roundTrip].map((work) => ({ url, work })),
    32,
  );
  table(
    `Approvals, at 32 connections: ${method}`,
    ['Work', 'Per second'],
    [
      ['An allowed call', median(allowed)],
      ['Hold, approve, run, result', median(approved)],
    ],
  );
  target('Round trips, against allowed calls', ratio(approved, allowed), 'at least', 0.2);

  const pages = [await withPending(stage, 100), await withPending(stage, 100_000)];
  const [few = [], lots = []] = await interleave(pages, 200, timed);
  table(
    'A page of 100 approvals: medians of 200 interleaved rounds',
    ['Pending', 'ms'],
    [
      ['100', median(few)],
      ['100,000', median(lots)],
    ],
  );
  target('A page with 100,000 pending, against 100', ratio(lots, few), 'at most', 1.5);
}

/** Holds one call, and copies its row. Gives a way to list the first page. */
async function withPending(stage: Stage, count: number): Promise<() => Promise<void>> {
  const database = await stage.database();
  const connection = new Connection((await stage.toolbooth(database, ASK_FOR_TWO)).url);
  await connection.send('/execute', { name: 'add', parameters: { a: 1, b: 2 } });
  await sql(
    database,
    `WITH made AS (
       INSERT INTO calls (id, pending_digest, status, approval_status, tool_name, principal, attributes, risk, arguments, size, is_workflow)
       SELECT gen_random_uuid(), n::text, status, approval_status, tool_name, principal, attributes, risk, arguments, size, is_workflow
       FROM calls, generate_series(2, $1) n RETURNING id
     ), asked AS (
       INSERT INTO approvals SELECT made.id, expires_at, revision, votes_cast, tally, hold FROM made, approvals
     )
     INSERT INTO parked_calls SELECT made.id, expires_at, orphaned_at, tool_fingerprint, credential, place, lane, context FROM made, parked_calls`,
    [count],
  );
  await sql(database, 'VACUUM ANALYZE');
  return async () => {
    const answer = await connection.send('/approvals', undefined, KEYS.admin);
    expectAnswer(JSON.parse(answer.text).approvals.length === 100, answer);
  };
}
