import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ledger } from '../support/ledger.ts';
import { startProcess } from '../support/process.ts';
import { newSite, postgresUrl } from '../support/storage.ts';

// The model works in whole cents, and the server in decimals.
const [MAX, ALONE] = [100_00, 10_00];
const CUSTOMERS = ['a', 'b', 'c'];
const HOWS = ['paid', 'paid', 'paid', 'declined', 'unanswered', 'never arrived', 'buggy'];
const STEPS = 150;

const config = {
  modules: [join(import.meta.dirname, '../fixtures/payouts.mjs')],
  calls: { lease_seconds: 2 },
  policy: {
    rules: [{ name: 'small', tools: ['payout'], when: `args.amount <= ${ALONE / 100}`, decision: 'allow' }],
    budgets: [
      {
        name: 'day',
        tools: ['payout'],
        per: 'attributes.customer',
        cost: 'args.amount',
        max: MAX / 100,
        per_seconds: 86_400,
      },
    ],
  },
};

test.for([1, 2])('a budget follows its model through edits, denials, crashes and doubts (seed %i)', async (seed) => {
  let draws = 0;
  const below = (bound: number) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  const pick = (items) => items[below(items.length)];
  const take = (items) => items.splice(below(items.length), 1)[0];

  const site = await newSite();
  const replicas = [await startProcess(site, config)];
  if (postgresUrl) replicas.push(await startProcess(site, config));
  const spent = new Map<string, number>();
  const [held, unknown, met] = [[], [], new Set()];
  let round = 0;
  const anyCustomer = () => `${pick(CUSTOMERS)}${round}`;
  const fits = ({ customer, cents }) => (spent.get(customer) ?? 0) + cents <= MAX;
  const add = ({ customer }, cents: number) => spent.set(customer, (spent.get(customer) ?? 0) + cents);
  const argumentsOf = ({ cents, how, n }) => ({ amount: cents / 100, how, n });
  const send = async (call, query = '', replica = pick(replicas)) => {
    const request = { name: 'payout', arguments: argumentsOf(call), attributes: { customer: call.customer } };
    return (await replica.bot.post(`/execute${query}`, request, { 'idempotency-key': `k${call.n}` })).body;
  };
  const newCall = (most: number, rest = {}) => ({
    customer: anyCustomer(),
    cents: 1 + below(most),
    how: pick(HOWS),
    n: draws,
    ...rest,
  });

  /** Checks the end of a call that got as far as its start. */
  function started(call, answer, where: string) {
    met.add(fits(call) ? call.how : `refused ${where}`);
    if (!fits(call)) return expect(answer.error_code).toBe('over_budget');
    expect(answer.status).toBe({ paid: 'succeeded', declined: 'failed', buggy: 'failed' }[call.how] ?? 'unknown');
    if (call.how !== 'declined') add(call, call.cents);
    if (answer.status === 'unknown') unknown.push({ ...call, id: answer.id });
  }

  const moves = {
    async small() {
      const call = newCall(ALONE);
      const answer = await send(call);
      started(call, answer, 'at once');
      // A repeat is the same call, and costs nothing.
      if (answer.error_code !== 'over_budget' || below(2)) expect((await send(call)).id).toBe(answer.id);
    },
    async large() {
      const call = newCall(40_00);
      call.cents += ALONE;
      const answer = await send(call);
      expect(answer.error_code ?? answer.status).toBe(fits(call) ? 'pending' : 'over_budget');
      if (fits(call)) held.push({ ...call, id: answer.id });
    },
    async approve(call = take(held)) {
      if (call) started(call, await pick(replicas).lead.approve(call.id), 'after approval');
    },
    async edit(call = take(held)) {
      if (!call) return;
      const edited = { ...call, cents: 1 + below(90_00) };
      const answer = await pick(replicas).lead.approve(call.id, { arguments: argumentsOf(edited) });
      if (fits(edited)) return started(edited, answer, 'after an edit');
      met.add('edit refused');
      expect(answer.detail).toContain('The budget "day" allows');
      held.push(call);
    },
    async deny(call = take(held)) {
      if (call) expect((await pick(replicas).lead.post(`/approvals/${call.id}/deny`)).body.status).toBe('denied');
    },
    async resolve(call = take(unknown)) {
      if (!call) return;
      const status = call.how === 'never arrived' ? 'failed' : 'succeeded';
      expect((await pick(replicas).root.post(`/calls/${call.id}/resolve`, { status, reason: 'Checked.' })).status).toBe(
        200,
      );
      met.add(`resolved ${status}`);
      if (status === 'failed') add(call, -call.cents);
    },
    async burst() {
      const customer = anyCustomer();
      // They cost the same, so their order does not change what follows.
      const cents = 1 + below(ALONE);
      const calls = Array.from({ length: 12 }, () => newCall(ALONE, { customer, cents, how: 'paid' }));
      const answers = await Promise.all(calls.map((call) => send(call)));
      for (const [at, call] of calls.entries()) if (answers[at].success) add(call, call.cents);
      // Whatever their order was, one that was refused does not fit now either.
      for (const [at, call] of calls.entries())
        if (!answers[at].success) expect([answers[at].error_code, fits(call)]).toEqual(['over_budget', false]);
    },
  };

  async function crash() {
    const call = newCall(ALONE, { how: 'hanging' });
    const { id } = await send(call, '?wait=0', replicas[0]);
    await expect.poll(() => ledger(site).some((line) => line.id === id)).toBe(true);
    await replicas[0].kill();
    replicas[0] = await startProcess(site, config);
    started(call, await replicas[0].bot.outcome(id), 'at once');
  }

  for (let step = 0; step < STEPS; step++) {
    // New customers come now and then, since the budgets of the others have filled up.
    if (step % 50 === 0) round++;
    if (step % 100 === 0) await crash();
    await moves[
      pick(
        'small small small small small large large large large large approve approve edit edit deny resolve resolve burst'.split(
          ' ',
        ),
      )
    ]();
    const { budgets } = (await pick(replicas).auditor.get('/budgets')).body;
    const expected = [...spent].filter(([, cents]) => cents > 0).map(([customer, cents]) => [customer, cents / 100]);
    expect(Object.fromEntries(budgets.map((each) => [each.per, each.spent]))).toEqual(Object.fromEntries(expected));
  }
  while (held.length > 0) await moves.approve();

  const paid = new Map<string, number>();
  for (const [customer, amount] of ledger(site).map(({ memo }) => memo.split(' ')))
    paid.set(customer, (paid.get(customer) ?? 0) + Math.round(100 * Number(amount)));
  expect(Math.max(...paid.values())).toBeLessThanOrEqual(MAX);
  expect(Math.max(...paid.values())).toBeGreaterThan(MAX - ALONE);
  const cases = [...HOWS, 'hanging', 'refused at once', 'refused after approval', 'edit refused', 'resolved failed'];
  expect(cases.filter((each) => !met.has(each))).toEqual([]);
});
