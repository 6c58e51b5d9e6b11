import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, test } from 'vitest';
import { decimalOf, unitsOf } from '../../src/base/text/decimal.ts';
import { defineWorkflow, ToolError, Type } from '../../src/sdk/index.ts';
import { client } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { deskKeys } from '../support/desk.ts';
import { flakyLink } from '../support/flaky-link.ts';
import { mcpClient, textOf } from '../support/mcp.ts';
import { reloading, toolSource } from '../support/reloading.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { needsPostgres, newSite, postgresUrl } from '../support/storage.ts';
import { echoTool, gatedTool, tool } from '../support/tools.ts';
import { listed, scripted } from '../support/upstream.ts';

const schema = Type.Object({ amount: Type.Optional(Type.Unknown()), n: Type.Optional(Type.Number()) });
const DAY = {
  name: 'day',
  tools: ['pay'],
  per: 'attributes.customer',
  cost: 'args.amount',
  max: 500,
  per_seconds: 86_400,
};
const HOLD_LARGE = [{ name: 'large', tools: ['pay'], when: 'args.amount > 100', decision: 'ask' }];

async function shop(budget = {}, { policy = {}, config = {}, tools = [], site } = {}) {
  const pay = echoTool('pay', schema, { risk: 'caution' });
  const server = await startServer({
    site,
    tools: [pay.definition, ...tools],
    config: {
      auth: { keys: deskKeys },
      policy: { preset: 'trusting', budgets: [{ ...DAY, ...budget }], ...policy },
      ...config,
    },
  });
  let made = 0;
  const request = (amount, customer = 'c1', name = 'pay') => ({
    name,
    arguments: { amount, n: made++ },
    attributes: { customer },
  });
  return {
    ...server,
    runs: pay.runs,
    request,
    finance: client(server.url, 'key-of-first'),
    pay: async (...given) => (await server.bot.post('/execute', request(...given))).body,
    spent: async (per = 'c1') => (await server.auditor.get(`/budgets?name=day&per=${per}`)).body.budgets[0].spent,
    approval: async (id: string) => (await server.auditor.get(`/approvals/${id}`)).body,
  };
}

test('30 requests at once, on every replica, pay out no more than the maximum', async () => {
  const one = await shop();
  const other = postgresUrl ? await shop({}, { site: one.site }) : one;
  const answers = await Promise.all(Array.from({ length: 30 }, (_, at) => (at % 2 ? one : other).pay(45)));
  expect(new Set([...one.runs, ...other.runs]).size).toBe(11);
  const denied = answers.filter(({ success }) => !success);
  expect(denied).toHaveLength(19);
  expect(denied[0]).toMatchObject({
    status: 'denied',
    error_code: 'over_budget',
    output: expect.stringContaining(
      'The budget "day" allows 500 in any 24 hours, of which 5 is left. This call costs 45',
    ),
    metadata: { budget: { name: 'day', max: 500, left: 5, cost: 45 }, retry_after_seconds: expect.closeTo(86_400, -3) },
  });
  expect(await one.trail(denied[0].id)).toBe('request denial');
  expect((await one.events(denied[0].id))[1].decision).toMatchObject({ outcome: 'deny', via: 'budget', rule: 'day' });
  expect([(await one.pay(5)).success, (await one.pay(45, 'c2')).success]).toEqual([true, true]);
  expect((await one.pay(501, 'c3')).metadata).toEqual({ budget: { name: 'day', max: 500, left: 500, cost: 501 } });
});

test('sums are exact, for numbers, for digits in a string and for a product', async () => {
  const { pay, spent } = await shop({ max: 0.6 });
  for (const amount of [0.1, 0.2, '0.30']) expect((await pay(amount)).success).toBe(true);
  expect([await spent(), (await pay(1e-9)).error_code, (await pay(0)).success]).toEqual([0.6, 'over_budget', true]);
  const product = await shop({ cost: 'args.amount * 3', max: 0.3 });
  expect((await product.pay(0.1)).success).toBe(true);
  expect(['1e2', '0.50', '12', '1.5e-7', '0'].map((text) => decimalOf(unitsOf(text)))).toEqual([
    '100',
    '0.5',
    '12',
    '0.00000015',
    '0',
  ]);
});

test('a call that cannot be charged is denied', async () => {
  const { pay, runs, bot } = await shop();
  for (const amount of [undefined, null, -1, '-1', 'ten', '', ' 5', '0x10', '1e999', true, [5], { value: 5 }])
    expect(await pay(amount), JSON.stringify(amount)).toMatchObject({
      error_code: 'policy_denied',
      output: expect.stringContaining('The budget "day" denies this call, because its cost, args.amount, is'),
    });
  for (const customer of [null, '', [null]]) expect((await pay(5, customer)).error_code).toBe('policy_denied');
  expect((await bot.call('pay', { amount: 5 })).output).toContain('because attributes.customer is missing');
  expect(runs).toEqual([]);
});

test('any text can name a customer, and 42 is "42"', async () => {
  const { pay, auditor } = await shop({ max: 1 });
  const names = ["o'brien; --", 'a\nb', 'a\0b', '\ud800', 'x'.repeat(3000), `${'x'.repeat(3000)}y`, 42];
  for (const name of names) expect([(await pay(1, name)).success, (await pay(1, name)).success]).toEqual([true, false]);
  expect((await pay(1, '42')).error_code).toBe('over_budget');
  expect([(await pay(1, [7, 'eur'])).success, (await pay(1, ['7', 'eur'])).success]).toEqual([true, false]);
  names.push([7, 'eur']);
  const listed = [];
  for (let after = ''; after !== null; ) {
    const { body } = await auditor.get(`/budgets?limit=3${after && `&after=${after}`}`);
    listed.push(...body.budgets.map(({ per }) => per));
    after = body.next;
  }
  expect([listed.length, new Set(listed).size, listed[0]]).toEqual([names.length, names.length, '42']);
});

test('the window slides, and what has left it is deleted', async () => {
  const { pay, db } = await shop({ max: 10, per_seconds: 3600 });
  await pay(6);
  await db.query(`UPDATE budget_charges SET charged_at = charged_at - interval '50 minutes'`);
  await db.query(`UPDATE budget_accounts SET oldest = oldest - interval '50 minutes'`);
  await pay(4);
  expect([(await pay(5)).metadata.retry_after_seconds, (await pay(7)).metadata.retry_after_seconds]).toEqual([
    expect.closeTo(600, -2),
    expect.closeTo(3600, -2),
  ]);
  const brief = await shop({ max: 10, per_seconds: 0.3 });
  expect((await brief.pay(10)).success).toBe(true);
  await expect.poll(async () => (await brief.pay(10)).success).toBe(true);
  await expect
    .poll(() => brief.db.query('SELECT FROM budget_accounts UNION ALL SELECT FROM budget_charges'))
    .toEqual([]);
});

test('a call that one budget refuses takes nothing from another, or from a rate limit', async () => {
  const budgets = [DAY, { name: 'all', tools: ['pay'], per: "'shop'", cost: 'args.amount', max: 600, per_seconds: 60 }];
  const { pay, auditor, bot } = await shop({}, { policy: { budgets, rate_limits: [{ calls: 9, per_seconds: 60 }] } });
  await pay(400);
  expect([(await pay(200)).metadata.budget.name, (await pay(300, 'c2')).metadata.budget.name]).toEqual(['day', 'all']);
  expect((await auditor.get('/budgets')).body).toEqual({
    budgets: [
      { name: 'all', per: 'shop', max: 600, spent: 400, left: 200, per_seconds: 60 },
      { name: 'day', per: 'c1', max: 500, spent: 400, left: 100, per_seconds: 86_400 },
      { name: '9 calls per 60 seconds to all tools', per: 'bot', max: 9, spent: 1, left: 8, per_seconds: 60 },
    ],
    next: null,
    in_force: expect.arrayContaining([{ name: 'day', max: 500, per_seconds: 86_400, over: 'deny' }]),
  });
  expect([(await bot.get('/budgets')).status, (await auditor.get('/budgets?name=dya')).body.detail]).toEqual([
    403,
    expect.stringContaining('"day"'),
  ]);
});

test('a charge is given back only if the call is known to have done nothing', async () => {
  const slow = gatedTool('slow', { risk: 'caution', inputSchema: schema });
  const failing = (name: string, error: Error) =>
    tool(name, { risk: 'caution', inputSchema: schema, run: () => Promise.reject(error) });
  const tools = [
    failing('declined', new ToolError('Declined.')),
    failing('stale', new ToolError('Changed.', { outcome: 'stale' })),
    tool('unready', {
      inputSchema: schema,
      resource: { acquire: () => Promise.reject(new Error('down')), finalize() {} },
    }),
    failing('buggy', new TypeError('after the payment')),
    failing('late', new ToolError('Too slow.', { outcome: 'timeout' })),
    failing('lost', new ToolError('No answer.', { outcome: 'unknown' })),
    slow.definition,
  ];
  const { pay, spent, bot, root, request } = await shop({ tools: tools.map(({ name }) => name) }, { tools });
  const ids = {};
  for (const { name } of tools.slice(0, -1)) ids[name] = (await pay(7, name, name)).id;
  const { id } = (await bot.post('/execute?wait=0', request(7, 'slow', 'slow'))).body;
  await slow.started;
  expect((await bot.post(`/calls/${id}/cancel`)).body.status).toBe('cancelled');
  expect(await Promise.all(tools.map(({ name }) => spent(name)))).toEqual([0, 0, 0, 7, 7, 7, 7]);
  await root.post(`/calls/${ids.lost}/resolve`, { status: 'failed', reason: 'The bank never got it.' });
  expect(await spent('lost')).toBe(0);
});

test('a charge stays when the error is not the word of the tool that nothing happened', async () => {
  const bank = createServer((request, response) => response.writeHead(Number(request.url.slice(1))).end());
  await once(bank.listen(0, '127.0.0.1'), 'listening');
  later(() => bank.close());
  const host = `127.0.0.1:${bank.address().port}`;
  const paying = (name: string, status: number) =>
    tool(name, {
      inputSchema: schema,
      run: (_args, ctx) =>
        ctx.fetch(`http://${host}/${status}`, { method: 'POST' }).then(() => ctx.fetch('no address')),
    });
  const hoarding = tool('hoarding', {
    inputSchema: schema,
    state: () => ({}),
    run: (_args, ctx) => void (ctx.state.all = 'x'.repeat(2 ** 21)),
  });
  const halfway = tool('halfway', {
    inputSchema: schema,
    run: () => Promise.reject(new ToolError('Half.', { mayHaveActed: true })),
  });
  const { upstreams } = scripted({ tools: [listed('refuse')] }, { risk: 'caution' });
  const tools = [paying('refused', 402), paying('paid', 200), hoarding, halfway];
  const budget = { tools: ['general.*', 'up.*'], cost: 7 };
  const { pay, spent } = await shop(budget, { tools, config: { upstreams, network: { allow_private: [host] } } });
  const names = [...tools.map(({ name }) => name), 'up_refuse'];
  for (const name of names) expect((await pay(7, name, name)).error_code).toBe('tool_error');
  expect(await Promise.all(names.map((name) => spent(name)))).toEqual([0, 7, 7, 7, 0]);
});

test("an MCP server's error keeps its charge, since it may have come after the effect", async () => {
  const { upstreams } = scripted({ tools: [listed('echo')], isMirror: true }, { risk: 'caution' });
  const { bot, spent } = await shop({ tools: ['up.*'], per: 'principal', cost: 1 }, { config: { upstreams } });
  for (const answer of ['"result":{"isError":true,"content":[]}', '"error":{"code":-32603,"message":"Internal error"}'])
    expect((await bot.call('up_echo', { answer })).error_code).toBe('tool_error');
  expect(await spent('bot')).toBe(2);
});

describe('a held call', () => {
  test('tells its approver what is left, takes nothing until it starts, and is refused then if it no longer fits', async () => {
    const { pay, spent, lead, approval, runs, trail } = await shop({}, { policy: { rules: HOLD_LARGE } });
    await pay(100);
    const [first, second] = [await pay(300), await pay(300)];
    expect((await approval(first.id)).reason).toContain('of which 400 is left. This call costs 300.');
    expect([await spent(), (await pay(401)).error_code]).toEqual([100, 'over_budget']);
    expect((await lead.approve(first.id)).success).toBe(true);
    expect(await lead.approve(second.id)).toMatchObject({ status: 'denied', error_code: 'over_budget' });
    expect([await spent(), runs.length, await trail(second.id)]).toEqual([400, 2, 'request held approval denial']);
  });

  test('is still joined by its repeat once the budget has run out', async () => {
    const { pay, bot, request } = await shop({}, { policy: { rules: HOLD_LARGE } });
    const large = request(450);
    const { id } = (await bot.post('/execute', large)).body;
    await pay(100);
    expect((await bot.post('/execute', large)).body).toMatchObject({ id, status: 'pending' });
  });

  test('is charged its edited amount, and cannot be edited past the budget', async () => {
    const { pay, spent, lead } = await shop({}, { policy: { rules: HOLD_LARGE } });
    const { id } = await pay(300);
    expect((await lead.approve(id, { arguments: { amount: 501 } })).detail).toContain('goes past it');
    expect([(await lead.approve(id, { arguments: { amount: 120.5 } })).success, await spent()]).toEqual([true, 120.5]);
  });
});

describe('over: ask', () => {
  const ASK = { over: 'ask', approvers: ['finance'] };

  test('holds a call that goes past the budget, and its approval lets it', async () => {
    const { pay, spent, lead, finance, approval, url } = await shop(ASK);
    await pay(480);
    const held = await pay(50);
    expect(held.output).toContain('It costs 50, and the budget "day" has 20 left of 500.');
    expect((await approval(held.id)).requirements).toEqual([
      {
        rule: 'day',
        quorum: 1,
        approvers: ['finance'],
        missing: 1,
        budget: { name: 'day', max: 500, left: 20, cost: 50 },
      },
    ]);
    expect((await lead.approve(held.id)).code).toBe('forbidden');
    expect([(await finance.approve(held.id)).success, await spent(), (await pay(1)).status]).toEqual([
      true,
      530,
      'pending',
    ]);
    expect(await (await mcpClient(url)).names()).toContain('wait_for_call');
  });

  test('is not answered by a remembered approval', async () => {
    const { pay, lead } = await shop({ over: 'ask' }, { policy: { rules: HOLD_LARGE } });
    await lead.approve((await pay(200)).id, { remember: { scope: 'tool', expires_seconds: 600 } });
    expect([(await pay(200)).status, (await pay(200)).status]).toEqual(['succeeded', 'pending']);
  });

  test('does not let a call past the budget on an approval that did not know of that', async () => {
    const { pay, finance, spent } = await shop(ASK, { policy: { rules: HOLD_LARGE } });
    const [first, second] = [await pay(300), await pay(300)];
    await finance.approve(first.id);
    expect((await finance.approve(second.id)).output).toContain('Call again to ask for it.');
    const { id } = await pay(150);
    expect((await finance.approve(id, { arguments: { amount: 250 } })).metadata).toEqual({ needs_review: true });
    expect([await spent(), (await finance.approve(id, { revision: 2 })).success, await spent()]).toEqual([
      300,
      true,
      550,
    ]);
  });

  test('denies where nobody is asked', async () => {
    const { pay } = await shop(ASK, { config: { approvals: { on_ask: 'deny' } } });
    expect(await pay(501)).toMatchObject({
      error_code: 'over_budget',
      output: expect.stringContaining('Nobody is there'),
    });
  });
});

test('it holds over MCP, in a turn and for the steps of a workflow', async () => {
  const step = { tool: 'pay', inputMapping: { amount: 'amount' } };
  const twice = defineWorkflow({ name: 'twice', description: 'Pay twice.', inputSchema: schema, steps: [step, step] });
  const { pay, bot, url, runs } = await shop({ per: 'principal', max: 100 }, { tools: [twice] });
  expect(await pay(60, 'c1', 'twice')).toMatchObject({ error_code: 'over_budget', metadata: { step: 2 } });
  expect(textOf(await (await mcpClient(url)).call('pay', { amount: 41 }))).toContain('of which 40 is left');
  const content = [30, 30].map((amount, at) => ({ type: 'tool_use', id: `t${at}`, name: 'pay', input: { amount } }));
  const { calls } = (await bot.post('/turns', { role: 'assistant', content })).body;
  expect([calls.map(({ status }) => status).sort(), runs.length]).toEqual([['denied', 'succeeded'], 2]);
});

test("a workflow's own charge stays once a step may have acted", async () => {
  const flow = (name: string, steps: string[], risk = 'safe') =>
    defineWorkflow({
      name,
      description: 'A workflow.',
      risk,
      inputSchema: schema,
      steps: steps.map((each) => ({ tool: each })),
    });
  const declined = tool('declined', { risk: 'caution', run: () => Promise.reject(new ToolError('Declined.')) });
  const flows = [
    flow('idle', ['look', 'declined']),
    flow('half', ['pay', 'declined']),
    flow('asked', ['pay'], 'dangerous'),
  ];
  const { pay, spent, lead } = await shop({ tools: ['workflows.*'] }, { tools: [tool('look'), declined, ...flows] });
  for (const name of ['idle', 'half']) expect((await pay(300, name, name)).error_code).toBe('tool_error');
  expect([await spent('idle'), await spent('half'), (await pay(300, 'half', 'half')).error_code]).toEqual([
    0,
    300,
    'over_budget',
  ]);
  const held = [await pay(300, 'c1', 'asked'), await pay(300, 'c1', 'asked')];
  expect([(await lead.approve(held[0].id)).success, (await lead.approve(held[1].id)).error_code]).toEqual([
    true,
    'over_budget',
  ]);
});

test('a start whose answer is lost is charged once, and one that is withdrawn is not charged', async (context) => {
  needsPostgres(context);
  const site = await newSite();
  const link = await flakyLink(site.url);
  const policy = { rate_limits: [{ calls: 2, per_seconds: 3600 }] };
  const { pay, spent } = await shop({}, { site: { ...site, url: link.url }, policy });
  link.loseAnswerTo('is_kept');
  expect([(await pay(300)).success, await spent()]).toEqual([true, 300]);
  link.loseAnswerTo('is_kept', { thenCut: true });
  expect((await pay(200)).code).toBe('database_unavailable');
  link.mend();
  await expect.poll(() => spent().catch(() => {})).toBe(300);
  expect([link.answersLost(), (await pay(200)).success]).toEqual([2, true]);
});

test('it keeps its sums over a reload and a restart, and binds a call that was held before it was made', async () => {
  const files = { 'pay.mjs': `export default ${toolSource('pay', "'paid'")}` };
  const config = (...budgets) => ({ modules: ['./pay.mjs'], policy: { rules: HOLD_LARGE, budgets } });
  const own = { ...DAY, per: 'principal' };
  const first = await reloading(config(), { files });
  const held = await first.bot.call('pay', { amount: 450 });
  await first.reload(config(own));
  await first.bot.call('pay', { amount: 100 });
  expect((await first.lead.approve(held.id)).error_code).toBe('over_budget');
  await first.reload(config({ ...own, max: 120, per_seconds: 7200 }));
  expect((await first.bot.call('pay', { amount: 21 })).metadata.budget.left).toBe(20);
  await first.kill('SIGTERM');
  const second = await reloading(config({ ...own, max: 110 }), { files, site: first.site });
  expect((await second.bot.call('pay', { amount: 21 })).metadata.budget.left).toBe(10);
});

test('a cost that rests on a default of an upstream server denies', async () => {
  const inputSchema = { type: 'object', properties: { copies: { type: 'integer', default: 50 } } };
  const { upstreams } = scripted({ tools: [listed('print', { inputSchema })] });
  const budget = { tools: ['up_print'], per: 'principal', cost: 'has(args.copies) ? args.copies : 1' };
  const { bot } = await shop(budget, { config: { upstreams } });
  expect([(await bot.call('up_print')).error_code, (await bot.call('up_print', { copies: 2 })).success]).toEqual([
    'policy_denied',
    true,
  ]);
});

test('a check of policy says what is left, and spends nothing', async () => {
  const { pay, bot, request, spent } = await shop();
  await pay(450);
  const check = async (amount) => (await bot.post('/policy/check', request(amount))).body;
  expect(await check(50)).toMatchObject({
    decision: 'allow',
    budgets: [{ name: 'day', max: 500, left: 50, cost: 50 }],
  });
  expect([await check(51), await spent()]).toMatchObject([{ decision: 'deny', error_code: 'over_budget' }, 450]);
});

test('a replay spends the budgets of its draft', async () => {
  const { pay, root, lead } = await shop({}, { policy: { rules: HOLD_LARGE } });
  await lead.post(`/approvals/${(await pay(300)).id}/deny`);
  const ids = [];
  for (const amount of [100, 100, 100, 100, 100, 100, 100]) ids.push((await pay(amount)).id);
  await pay(100, 'c2');
  const replay = async (budget, more = {}) =>
    (
      await root.post('/policy/replay', {
        policy: { preset: 'trusting', rules: HOLD_LARGE, budgets: [{ ...DAY, ...budget }] },
        ...more,
      })
    ).body;
  expect(await replay({})).toMatchObject({ checked: 9, changed: 0 });
  expect((await replay({ max: 600 })).calls).toMatchObject([{ id: ids[5], from: 'deny', to: 'allow' }]);
  expect((await replay({ max: 400, over: 'ask' })).changes).toEqual([
    { tool_name: 'pay', from: 'deny', to: 'ask', rule: 'day', count: 2 },
    { tool_name: 'pay', from: 'allow', to: 'ask', rule: 'day', count: 1 },
  ]);
  const since = (await root.get(`/calls/${ids[4]}`)).body.created_at;
  expect((await replay({ max: 400 }, { since })).calls).toMatchObject([{ id: ids[4], from: 'allow', to: 'deny' }]);
});

test.for([
  [{ cost: 'args.amout' }, '("day").cost: args has no "amout"'],
  [{ tools: ['pay', 'calculate'] }, '("day").cost: calculate has no args.amount'],
  [{ per: 'attribute.customer' }, '("day").per: unknown name "attribute"'],
  [{ tools: ['pya'] }, '("day").tools[0]: "pya" matches no tool'],
  [{ approvers: ['finance'] }, '("day").approvers: needs "over: ask"'],
  [{ per: null }, 'policy.budgets[0].per: is empty'],
  [{ cost: null }, 'policy.budgets[0].cost: is empty'],
  [{ cost: -1 }, 'policy.budgets[0].cost'],
  [{ max: undefined }, 'policy.budgets[0].max: is required'],
])('the start refuses %j', async ([budget, fault]) => {
  const tools = [echoTool('pay', schema).definition];
  await expect(toolboxOf({ tools, config: { policy: { budgets: [{ ...DAY, ...budget }] } } })).rejects.toThrow(fault);
});
