import fc from 'fast-check';
import { expect, test } from 'vitest';
import { barTo } from '../../src/contract/voters.ts';
import { client } from '../support/api.ts';
import { deskKeys, RULES, startDesk, vote } from '../support/desk.ts';

const idsOf = async (who, query: string) => (await who.get(`/approvals?${query}`)).body.approvals.map(({ id }) => id);

test('a search takes all its words as plain text in any case, and never looks into a secret', async () => {
  const desk = await startDesk();
  const orders = ['100% Tea', 'a_b', 'axb', 'say "hi"', 'C:\\dir', 'nul\0', 'Größe'];
  const calls = [];
  for (const order of orders) calls.push(await desk.refund(60, { order, pin: 'the-hidden-pin' }));
  const found = async (q: string) =>
    (await idsOf(desk.lead, String(new URLSearchParams({ q })))).map(
      (id) => orders[calls.findIndex((call) => call.id === id)],
    );
  expect(
    await Promise.all([' tea  BOT', '%', 'a_b', '"hi"', ':\\d', 'nul', 'größe', 'tea jam', 'hidden-pin'].map(found)),
  ).toEqual([
    ['100% Tea'],
    ['100% Tea'],
    ['a_b'],
    ['say "hi"'],
    ['C:\\dir'],
    orders.filter((order) => order.includes('nul')),
    ['Größe'],
    [],
    [],
  ]);
  expect(await Promise.all(['review', 'null', 'text', 'for Größe'].map(found))).toEqual([[], [], [], ['Größe']]);
  expect((await desk.lead.get('/inbox?q=tea')).body).toMatchObject({ pending: 1, decidable: 1, newest: calls[0].id });
});

test.for([false, true])(
  'what the server calls decidable is what the rules for votes allow (allow_self: %s)',
  async (allow_self) => {
    const more = [
      { name: 'helper', key: 'key-of-helper', owner: 'lead' },
      { name: 'both', key: 'key-of-both', roles: ['agent', 'approver'], groups: ['finance'] },
      { name: 'narrow', key: 'key-of-narrow', roles: ['approver', 'auditor'], tools: ['calculate'] },
    ];
    const owned = {
      name: 'owned',
      tools: ['refund'],
      when: 'args.amount == 77',
      decision: 'ask',
      approvers: ['@owner', 'legal'],
    };
    const keys = [...deskKeys, ...more];
    const desk = await startDesk({
      config: { auth: { keys }, approvals: { allow_self }, policy: { rules: [...RULES, owned] } },
    });
    const as = (name: string) => client(desk.url, keys.find((key) => key.name === name).key);
    const readers = ['lead', 'first', 'third', 'both', 'auditor', 'root'];
    const asked = fc.tuple(
      fc.constantFrom('bot', 'helper', 'both', 'root'),
      fc.constantFrom(60, 77, 2000, 60_000),
      fc.constantFrom('', 'first', 'both'),
    );
    for (const [at, [name, amount, voter]] of fc.sample(asked, { seed: 20, numRuns: 40 }).entries()) {
      const { id } = await as(name).call('refund', { order: `o${at}`, amount });
      if (voter && amount > 1000) await vote(as(voter), id);
    }
    for (const name of readers) {
      const [me, all] = [(await as(name).get('/me')).body, (await as(name).get('/approvals')).body.approvals];
      const isMine = (each) => barTo(me, each) === undefined && !each.votes.some(({ principal }) => principal === name);
      const [mine, others] = [all.filter(isMine), all.filter((each) => !isMine(each))].map((part) =>
        part.map(({ id }) => id),
      );
      expect([await idsOf(as(name), 'decidable=true'), await idsOf(as(name), 'decidable=false')], name).toEqual([
        mine,
        others,
      ]);
      expect((await as(name).get('/inbox')).body, name).toMatchObject({
        pending: all.length,
        decidable: mine.length,
        newest: mine.at(-1) ?? null,
      });
      expect(mine.length > 0, name).toBe(name !== 'auditor');
    }
    expect((await as('narrow').get('/inbox')).body).toMatchObject({ pending: 40, decidable: 0 });
  },
);

test('an outline is only of a conversation that has a request waiting for the reader, and within its tools', async () => {
  const narrow = { name: 'narrow', key: 'key-of-narrow', roles: ['approver'], tools: ['refund'] };
  const desk = await startDesk({ config: { auth: { keys: [...deskKeys, narrow] } } });
  const say = async (name, args, session_id, customer, agent = desk.bot) =>
    (await agent.post('/execute', { name, arguments: args, session_id, attributes: { customer } })).body;
  const sum = await say('calculate', { expression: '1' }, 's', 1);
  await say('calculate', { expression: '2' }, 's', 2);
  await say('calculate', { expression: '3' }, 't', 1);
  await say('calculate', { expression: '4' }, 's', 1, desk.rival);
  const held = await say('refund', { order: 'o', amount: 60 }, 's', 1);
  const seen = async (who, query: string) =>
    (await who.get(`/activity?order=oldest&${query}`)).body.calls.map(({ id, detail }) => [id, detail !== null]);
  for (const query of ['session_id=s', 'attributes.customer=1'])
    expect(await seen(desk.lead, query)).toEqual([
      [sum.id, false],
      [held.id, true],
    ]);
  for (const [who, query] of [
    [desk.lead, 'principal=bot'],
    [client(desk.url, narrow.key), 'session_id=s'],
  ])
    expect(await seen(who, query)).toEqual([[held.id, true]]);
  expect([await seen(desk.lead, ''), await seen(desk.rival, 'principal=bot&session_id=s')]).toEqual([[], []]);
  expect((await desk.lead.get(`/calls/${sum.id}`)).status).toBe(404);
  await desk.lead.approve(held.id);
  expect(await seen(desk.lead, 'session_id=s')).toEqual([[held.id, true]]);
});

test('an edit at the end of a very long line is shown, with what is around it', async () => {
  const desk = await startDesk();
  const order = (name: string) => `${'and so on '.repeat(500)}to ${name}`;
  const { id } = await desk.refund(2000, { order: order('north') });
  await vote(desk.first, id, { arguments: { order: order('east'), amount: 2000 } });
  expect((await desk.approval(id)).edits[0].changes).toEqual([
    { path: 'order', before: expect.stringMatching(/^….{60}north"$/), after: expect.stringMatching(/^….{60}east"$/) },
  ]);
});

test('of another caller’s calls, an approver is given those that it was asked about, and an agent none', async () => {
  const desk = await startDesk();
  const [small, held] = [await desk.refund(1), await desk.refund(60), await desk.refund(2000)];
  const listed = async (who) => (await who.get('/activity?principal=bot')).body.calls.map(({ id }) => id);
  expect([await listed(desk.lead), await listed(desk.rival)]).toEqual([[held.id], []]);
  expect(await listed(desk.bot)).toContain(small.id);
});

test('a customer with a very long name is found and reset by the name that the list of budgets gives', async () => {
  const budgets = [
    { name: 'day', tools: ['refund'], per: 'args.order', cost: 'args.amount', max: 50, per_seconds: 600 },
  ];
  const desk = await startDesk({ config: { policy: { rules: RULES, budgets } } });
  await desk.refund(5, { order: 'c'.repeat(400) });
  const [{ per }] = (await desk.root.get('/budgets')).body.budgets;
  expect((await desk.root.get(`/budgets?${new URLSearchParams({ per })}`)).body.budgets).toMatchObject([{ spent: 5 }]);
  expect((await desk.root.post('/budgets/reset', { name: 'day', per })).body).toMatchObject({ per, left: 50 });
});
