import { Connection, drive, expectAnswer, type Work } from './support/load.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Stage, sql } from './support/stage.ts';
import { interleave, median, ratio } from './support/statistics.ts';

const [ROUNDS, SECONDS, CUSTOMERS] = [10, 3, 1000];
const [FEW, MANY] = [100, 100_000];
/** The calls of one turn in the second part. Their charges are then deleted, so that the window keeps its size. */
const TURN = 50;

const BUDGET = { name: 'day', tools: ['add'], per: 'attributes.customer', cost: 'args.b', per_seconds: 86_400 };

async function add(connection: Connection, customer: string, n: number, fits = true): Promise<void> {
  const answer = await connection.send('/execute', {
    name: 'add',
    parameters: { a: n, b: fits ? 0.25 : 1e9 },
    attributes: { customer },
  });
  const { data, error_code: code } = JSON.parse(answer.text);
  expectAnswer(fits ? data?.sum === n + 0.25 : code === 'over_budget', answer);
}

const forAnyCustomer: Work = (connection, n) => add(connection, `c${n % CUSTOMERS}`, n);

export async function run(stage: Stage): Promise<void> {
  const settings = { policy: { budgets: [{ ...BUDGET, max: 1e8 }] } };
  const servers = [
    await stage.toolbooth(await stage.database()),
    await stage.toolbooth(await stage.database(), settings),
  ];
  const [none = [], one = []] = await interleave(servers, ROUNDS, async ({ url }) => {
    const connection = new Connection(url);
    // It answers once the log is sealed and counted, which would otherwise slow the other server's round.
    const finish = (): Promise<void> => connection.send('/stats', undefined, KEYS.admin).then(() => {});
    const { perSecond } = await drive(url, forAnyCustomer, 64, SECONDS, finish);
    await connection.close();
    return perSecond;
  });
  table(
    `Calls for ${CUSTOMERS} customers, at 64 connections: medians of ${ROUNDS} interleaved rounds of ${SECONDS} s`,
    ['Budget', 'Calls/s'],
    [
      ['none', median(none)],
      ['one', median(one)],
    ],
  );
  target('Throughput with a budget, against none', ratio(one, none), 'at least', 0.75);
  for (const server of servers) await server.stop();

  const windows = [await withCharges(stage, settings, FEW), await withCharges(stage, settings, MANY)];
  for (const fits of [true, false]) {
    const kind = fits ? 'that fits' : 'that is refused';
    const [few = [], many = []] = await interleave(windows, 40, (turn) => turn(fits));
    table(
      `A lone call ${kind}: medians of 40 interleaved rounds of ${TURN}`,
      ['Charges in its window', 'ms'],
      [
        [FEW, median(few)],
        [MANY, median(many)],
      ],
    );
    target(`A call ${kind} with ${MANY} charges, against ${FEW}`, ratio(many, few), 'at most', 1.1);
  }
}

/** Charges one customer, and copies that charge over the last 23 hours. Gives a way to time a turn of calls. */
async function withCharges(stage: Stage, settings: object, count: number): Promise<(fits: boolean) => Promise<number>> {
  const database = await stage.database();
  const connection = new Connection((await stage.toolbooth(database, settings)).url);
  await add(connection, 'c', 0);
  await sql(
    database,
    `INSERT INTO budget_charges SELECT gen_random_uuid(), charged_at - interval '23 hours' * n / ${count}, account, amount, false
     FROM budget_charges, generate_series(1, ${count - 1}) n;
     UPDATE budget_accounts SET charged = 0.25 * ${count}, oldest = now() - interval '23.5 hours', sweep_at = now() + interval '30 minutes';
     ANALYZE`,
  );
  return async (fits) => {
    const [since, times]: [Date, number[]] = [new Date(), []];
    for (let n = 0; n < TURN; n++) {
      const start = performance.now();
      await add(connection, 'c', n, fits);
      times.push(performance.now() - start);
    }
    await sql(database, 'SELECT give_back(ARRAY (SELECT id FROM calls WHERE created_at >= $1), false)', [since]);
    return median(times);
  };
}
