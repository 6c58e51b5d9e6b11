import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Stage, sql } from '../bench/support/stage.ts';
import type { Checkpoint } from '../src/contract/proof.ts';
import { within } from '../src/base/timing/within.ts';
import { breaches, outageBreaches, readCalls } from './checks.ts';
import { BUDGET } from './configuration.ts';
import { faultsOf, LOST_ANSWERS } from './faults.ts';
import { CANARY, Fleet, REPLICAS } from './fleet.ts';
import { openLink } from './link.ts';
import { decide, type Order, orderAt, place } from './load.ts';
import { type Outage, outagesOf } from './outages.ts';
import { budgetBreaches, loanBreaches, readAccounts, readLoans, readRulings, reloadBreaches } from './policy-checks.ts';
import { startPooler } from './pooler.ts';
import { startWitness } from './witness.ts';

const SETTLE_SECONDS = 90;

const { values: flags } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    calls: { type: 'string', default: '20000' },
    spacing: { type: 'string', default: '2000' },
    agents: { type: 'string', default: '48' },
    pooler: { type: 'boolean' },
    'break-guard': { type: 'boolean' },
  },
});
const [count, spacing, agents] = [Number(flags.calls), Number(flags.spacing), Number(flags.agents)];
const restart = process.env.RESTART_POSTGRES;
if (!restart || !(count >= 100 && spacing >= 100 && agents >= 1))
  throw new Error('Use npm run chaos, with --calls and --spacing of 100 or more, and at least one agent.');

const random = (name: string): number =>
  createHash('sha256').update(`${flags.seed} ${name}`).digest().readUInt32BE() / 2 ** 32;

async function run(stage: Stage, restartCommand: string): Promise<boolean> {
  const [database, witness] = [await stage.database(), await startWitness()];
  const link = await openLink(flags.pooler ? await startPooler(stage, database) : database);
  stage.later(() => link.close());
  const fleet = new Fleet(stage, link.url, witness.url);
  const [canary] = await Promise.all([fleet.startCanary(), fleet.deploy()]);
  if (flags['break-guard']) await sql(database, 'DROP INDEX calls_once_per_key');

  const orders: Order[] = [];
  const outages: Outage[] = [];
  const faults = Object.entries({
    ...faultsOf(fleet, link, witness, restartCommand),
    ...outagesOf(fleet, canary, database, outages),
  });
  // Repeated requests show the broken guard at once. Lost answers cause more of them, and other faults only take time.
  const kinds = flags['break-guard'] ? faults.filter(([name]) => name === LOST_ANSWERS) : faults;
  const shuffled = (_: unknown, round: number): typeof kinds =>
    kinds.toSorted(([a], [b]) => random(`${a} ${round}`) - random(`${b} ${round}`));
  const schedule = Array.from({ length: Math.ceil(count / spacing / kinds.length) }, shuffled).flat();
  const done = new AbortController();
  const deciding = Promise.all(
    (['admin', 'clerk', 'manager'] as const).map((voter) => decide(fleet, voter, done.signal)),
  );
  let checkpoint: Checkpoint | undefined;

  // Each fault strikes once its share of the calls is well under way, and the load lasts until it is over.
  for (const [at, [name, strike]] of schedule.entries()) {
    const [first, share] = [orders.length, Math.ceil(count / schedule.length)];
    let striking: Promise<unknown> | undefined;
    let isOver = false;
    const victim = Math.floor(random(`victim ${at}`) * REPLICAS);
    const begin = (): Promise<unknown> => {
      // Every other fault finds one replica in the middle of a reload, and leaves the replicas with different rules.
      if (at % 2 === 0) {
        fleet.deliver();
        fleet.replicas[victim]?.signal('SIGHUP');
      }
      return strike(victim).finally(() => (isOver = true));
    };
    const agent = async (): Promise<void> => {
      while (!isOver || orders.length < first + share) {
        const order = orderAt(orders.length, random);
        if (orders.push(order) > first + share / 5 + 3 * agents) striking ??= begin();
        await place(fleet, order);
      }
    };
    await Promise.all(Array.from({ length: agents }, agent));
    await striking;
    console.log(`${Math.round(process.uptime())} s, after ${name}: ${witness.effects.length} effects`);
    if (at >= Math.floor(schedule.length / 2))
      checkpoint ??= await fleet
        .client('admin')
        .checkpoint()
        .catch(() => undefined);
  }

  const deadline = performance.now() + SETTLE_SECONDS * 1000;
  while (
    performance.now() < deadline &&
    (await sql(database, 'SELECT FROM calls WHERE finished_at IS NULL LIMIT 1')).length > 0
  )
    await sleep(500);
  done.abort();
  await deciding;
  const [calls, log] = [await readCalls(database), await fleet.client('admin').verify({ checkpoint })];
  const statuses = new Map<string, number>();
  for (const { status, error_code: code } of calls)
    statuses.set(code ?? status, (statuses.get(code ?? status) ?? 0) + 1);
  console.log(
    `\nSeed ${flags.seed}: ${orders.length} requests made ${calls.length} calls and ${log.events} events, and ${link.answersLost()} commits went unanswered.`,
  );
  console.log([...statuses].map(([status, total]) => `${total} ${status}`).join(', '));

  console.log(
    `In ${outages.length} outages, the canary had up to ${Math.max(0, ...outages.map((each) => each.mostSessions))} sessions.`,
  );

  const found = Object.entries({
    ...breaches(orders, witness.effects, calls, log),
    ...budgetBreaches(await readAccounts(database), witness.effects, BUDGET.max),
    'The budget did refuse calls': calls.some(({ error_code: code }) => code === 'over_budget') ? [] : ['no'],
    ...loanBreaches(await readLoans(database)),
    ...reloadBreaches(await readRulings(database)),
    ...outageBreaches(outages, witness.effects, CANARY.pool_size + 5),
    'The faults did strike, and a checkpoint was taken': link.answersLost() > 0 && checkpoint ? [] : ['no'],
  });
  for (const [promise, memos] of found)
    console.log(
      memos.length > 0
        ? `BROKEN ${promise}: ${memos.length}, such as ${memos.slice(0, 5).join(', ')}`
        : `held   ${promise}`,
    );
  return found.every(([, memos]) => memos.length === 0);
}

const stage = new Stage();
// A fault or a vote can fail while nothing awaits it, and the replicas must not outlive the run.
const stray = new Promise<never>((_, reject) => process.on('unhandledRejection', reject));
const passed = await within(300 + count / 20, Promise.race([run(stage, restart), stray])).finally(() => stage.clear());
if (passed === undefined) console.log('BROKEN The run ended in time');
process.exit(passed ? 0 : 1);
