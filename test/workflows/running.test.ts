import { beforeAll, describe, expect, test } from 'vitest';
import { ALL_ABOUT_CALLS, needsPostgres } from '../support/storage.ts';
import { defineWorkflow, ToolError, Type } from '../../src/sdk/index.ts';
import { KEYS, keySettings } from '../support/api.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, gatedTool, signal, tool } from '../support/tools.ts';

const number = Type.Object({ n: Type.Number() });
const double = tool('double', { inputSchema: number, run: ({ n }) => ({ n: 2 * n }) });
const crash = tool('crash', { run: () => Promise.reject(new ToolError('The disk is full.')) });
const flow = (steps, rest = {}) => defineWorkflow({ name: 'flow', description: 'A workflow.', steps, ...rest });
const on = (name: string, n: string, rest = {}) => ({ tool: name, inputMapping: { n }, ...rest });
const payTool = () => echoTool('pay', number, { risk: 'dangerous' });

const held = async ({ lead }, count = 1) => {
  const read = async () => (await lead.get('/approvals')).body.approvals;
  await expect.poll(read).toHaveLength(count);
  return read();
};
const stepsOf = async ({ auditor }, id: string) => (await auditor.get(`/calls/${id}/trace`)).body.children;
const statuses = async (server, id: string) => (await stepsOf(server, id)).map(({ status }) => status);

test('a sequence maps its arguments and earlier results, skips by condition, and gives the last data', async () => {
  const steps = [
    on('double', 'n', { outputKey: 'twice' }),
    on('double', 'twice.n + n', { outputKey: 'more', when: 'n > 1' }),
    on('double', 'more == null ? 0 : more.n', { when: 'n != 5' }),
  ];
  const { bot, trail } = await startServer({ tools: [double, flow(steps, { inputSchema: number })] });
  const call = await bot.call('flow', { n: 2 });
  expect(call).toMatchObject({ status: 'succeeded', data: { n: 24 }, output: '{"n":24}' });
  expect(await trail(call.id)).toBe('request approval execution result');
  expect((await bot.call('flow', { n: 1 })).data).toEqual({ n: 0 });
  expect((await bot.call('flow', { n: 5 })).data).toEqual({ n: 30 });
});

test('a pipeline offers each step the last one that ran', async () => {
  const steps = [on('double', '1'), on('double', '100', { when: 'false' }), on('double', 'previous.n')];
  const { bot } = await startServer({ tools: [double, flow(steps, { mode: 'pipeline' })] });
  expect((await bot.call('flow')).data).toEqual({ n: 4 });
});

test('parallel steps are all under way at once, and give a list in their own order', async () => {
  const everyone = signal();
  let arrived = 0;
  const meet = tool('meet', {
    inputSchema: number,
    run({ n }) {
      if (++arrived === 3) everyone.fire();
      return everyone.fired.then(() => n);
    },
  });
  const steps = [on('meet', '1'), on('meet', '2', { when: 'false' }), on('meet', '3'), on('meet', '4')];
  const { bot } = await startServer({ tools: [meet, flow(steps, { mode: 'parallel' })] });
  expect((await bot.call('flow')).data).toEqual([1, null, 3, 4]);
});

test('nested workflows need no slot of their own, and the trace shows the tree', async () => {
  const inner = flow([on('double', 'n'), on('double', 'previous.n')], {
    name: 'inner',
    mode: 'pipeline',
    inputSchema: number,
  });
  const outer = flow([on('inner', '1'), on('inner', '10')], { mode: 'parallel' });
  const { bot } = await startServer({ tools: [double, inner, outer], config: { calls: { concurrency: 1 } } });
  const { id, data } = await bot.call('flow', {}, { 'toolbooth-session': 's', 'toolbooth-attributes': '{"shop":1}' });
  expect(data).toEqual([{ n: 4 }, { n: 40 }]);
  const branch = { tool_name: 'inner', children: [{ tool_name: 'double' }, { tool_name: 'double' }] };
  const { body: trace } = await bot.get(`/calls/${id}/trace`);
  expect(trace.children).toMatchObject([branch, branch]);
  expect((await bot.get(`/calls/${trace.children[1].children[0].id}`)).body).toMatchObject({
    parent_id: trace.children[1].id,
    principal: 'bot',
    session_id: 's',
    attributes: { shop: 1 },
  });
});

test('a failed step ends the workflow, which names it and what already ran', async () => {
  const pay = payTool();
  const tools = [double, crash, pay.definition, flow([on('double', '1'), { tool: 'crash' }, on('pay', '1')])];
  const server = await startServer({ tools });
  const call = await server.bot.call('flow');
  expect(call).toMatchObject({ status: 'failed', error_code: 'tool_error', metadata: { step: 2 } });
  expect(call.output).toMatch(/step 2 \(crash\).*The disk is full[^]*did run.*1 \(double\)/);
  expect(await statuses(server, call.id)).toEqual(['succeeded', 'failed']);
});

describe('an expression that fails', () => {
  const cases = [
    [on('double', 'first.missing'), 'the mapping of n failed'],
    [on('double', '1.0 / 0.0'), 'Infinity'],
    [on('double', '1', { when: 'first.n' }), 'neither true nor false'],
    [on('double', '1', { when: 'first.missing' }), 'its condition failed'],
  ].map(([step, cause], at) => ({ step, cause, name: `flow_${at}` }));
  let server: TestServer;
  beforeAll(async () => {
    const flows = cases.map(({ step, name }) => flow([on('double', '1', { outputKey: 'first' }), step], { name }));
    server = await startServer({ tools: [double, ...flows] });
    return server.stop;
  });

  test.for(cases)('ends the workflow, and is never taken for false or null (%#)', async ({ name, cause }) => {
    expect(await server.bot.call(name)).toMatchObject({ status: 'failed', output: expect.stringContaining(cause) });
  });
});

test('a step whose outcome is unknown makes the workflow unknown, and nothing follows it', async () => {
  const lost = tool('lost', { run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })) });
  const server = await startServer({ tools: [lost, double, flow([{ tool: 'lost' }, on('double', '1')])] });
  const call = await server.bot.call('flow');
  expect(call).toMatchObject({ status: 'unknown', output: expect.stringContaining('step 1 (lost)') });
  expect(await statuses(server, call.id)).toEqual(['unknown']);
});

test('a workflow is pending while a step needs a person, holds no slot, and asks once', async () => {
  const pay = payTool();
  const steps = [on('pay', '7', { outputKey: 'paid' }), on('double', 'paid.n')];
  const tools = [double, pay.definition, flow(steps, { name: 'inner' }), flow([{ tool: 'inner' }])];
  const server = await startServer({ tools, config: { calls: { concurrency: 1 } } });
  const { bot, lead } = server;
  const { status, body: call } = await bot.post('/execute', { name: 'flow' });
  expect([status, call.status]).toEqual([202, 'pending']);
  expect((await bot.call('flow')).id).toBe(call.id);
  expect((await bot.call('double', { n: 1 })).success).toBe(true);
  const [approval] = await held(server);
  expect(approval).toMatchObject({
    tool_name: 'pay',
    principal: 'bot',
    parent_id: (await stepsOf(server, call.id))[0].id,
  });
  expect((await lead.post(`/approvals/${call.id}/approve`)).status).toBe(404);

  await lead.approve(approval.id, { arguments: { n: 5 } });
  const ended = await bot.outcome(call.id);
  expect([ended.data, pay.runs]).toEqual([{ n: 10 }, [{ n: 5 }]]);
  expect(ended.output).toContain('An approver changed the arguments of step 1');
});

test('a denied or expired step ends the workflow the same way', async () => {
  const pay = payTool();
  const rules = [{ name: 'brief', tools: ['pay'], when: 'args.n == 2', decision: 'ask', expires_seconds: 1 }];
  const tools = [pay.definition, flow([on('pay', 'n'), on('pay', '0')], { inputSchema: number })];
  const server = await startServer({ tools, config: { policy: { rules } } });
  const { id } = await server.bot.call('flow', { n: 1 });
  await server.lead.post(`/approvals/${(await held(server))[0].id}/deny`, { reason: 'Too soon' });
  expect(await server.bot.outcome(id)).toMatchObject({
    error_code: 'approval_denied',
    output: expect.stringMatching(/step 1 \(pay\)[^]*Too soon/),
  });
  const lapsing = await server.bot.call('flow', { n: 2 });
  expect([(await server.bot.outcome(lapsing.id)).status, pay.runs]).toEqual(['expired', []]);
});

test('a workflow grants nothing: each step meets the selection, rules and preset of its caller', async () => {
  const pay = payTool();
  const keys = keySettings.map((key) =>
    key.key === KEYS.rival ? { ...key, tools: ['flow'], preset: 'unrestricted' } : key,
  );
  const policy = { rules: [{ name: 'cap', tools: ['pay'], when: 'args.n > 9', decision: 'deny' }] };
  const tools = [pay.definition, flow([on('pay', 'n')], { inputSchema: number, risk: 'dangerous' })];
  const server = await startServer({ tools, config: { auth: { keys }, policy } });
  const { bot, rival, lead } = server;
  expect((await rival.call('flow', { n: 1 })).error_code).toBe('unknown_tool');

  const [large, small] = [await bot.call('flow', { n: 10 }), await bot.call('flow', { n: 1 })];
  expect((await held(server, 2))[0].preview.text).toContain('1. pay');
  expect((await lead.approve(large.id)).error_code).toBe('policy_denied');
  await lead.post(`/approvals/${small.id}/approve`);
  await expect.poll(() => statuses(server, small.id)).toEqual(['pending']);
  expect((await lead.post(`/approvals/${small.id}/deny`)).status).toBe(409);
  expect(pay.runs).toEqual([]);
  await lead.approve((await held(server))[0].id);
  expect((await bot.outcome(small.id)).success).toBe(true);
  expect(await server.trail(small.id)).toBe('request held approval execution result');
});

test('cancelling cascades to steps that wait and steps that run, at any depth', async () => {
  const [pay, slow] = [payTool(), gatedTool('slow')];
  const inner = flow([on('pay', '1'), { tool: 'slow' }], { name: 'inner', mode: 'parallel' });
  const server = await startServer({
    tools: [pay.definition, slow.definition, double, inner, flow([{ tool: 'inner' }, on('double', '1')])],
  });
  const { id } = await server.bot.call('flow');
  await slow.started;
  expect((await server.rival.post(`/calls/${id}/cancel`)).status).toBe(404);
  expect((await server.bot.post(`/calls/${id}/cancel`)).body.status).toBe('cancelled');
  const cancelled = { status: 'cancelled' };
  expect(await stepsOf(server, id)).toMatchObject([{ ...cancelled, children: [cancelled, cancelled] }]);
  await held(server, 0);
  expect((await server.events(id)).at(-1)).toMatchObject({ event_type: 'cancelled', actor: 'bot' });
});

test('after a parallel step fails, one that waits is withdrawn and one that runs may finish', async () => {
  const [pay, slow, fault] = [payTool(), gatedTool('slow'), signal()];
  const late = tool('late', { run: () => fault.fired.then(() => Promise.reject(new ToolError('No.'))) });
  const steps = [on('pay', '1'), { tool: 'slow' }, { tool: 'late' }];
  const server = await startServer({
    tools: [pay.definition, slow.definition, late, flow(steps, { mode: 'parallel' })],
  });
  const { id } = await server.bot.call('flow');
  fault.fire();
  await expect.poll(() => statuses(server, id)).toEqual(['cancelled', 'running', 'failed']);
  slow.open();
  expect((await server.bot.outcome(id)).output).toMatch(/step 3 \(late\)[^]*did run.*2 \(slow\)/);
});

test('a pause on a workflow holds its next step at any depth, and a revoked key ends it', async () => {
  const [pay, after] = [payTool(), echoTool('after', number)];
  const server = await startServer({
    tools: [
      pay.definition,
      after.definition,
      flow([on('pay', '1'), on('after', '1')], { name: 'inner' }),
      flow([{ tool: 'inner' }]),
    ],
    config: { calls: { orphan_seconds: 0.2 } },
  });
  const { root, lead, bot } = server;
  const { body: key } = await root.post('/keys', { name: 'temp', roles: ['agent'] });
  const [kept, lost] = [await bot.call('flow'), await bot.call('flow', {}, { authorization: `Bearer ${key.key}` })];
  const { body: pause } = await root.post('/pauses', { tool_name: 'flow' });
  for (const { id } of await held(server, 2)) await lead.approve(id);
  await root.delete(`/keys/${key.id}`);
  expect(await root.outcome(lost.id)).toMatchObject({ status: 'denied', output: expect.stringContaining('1 (pay)') });
  expect(after.runs).toEqual([]);
  await root.delete(`/pauses/${pause.id}`);
  expect([(await bot.outcome(kept.id)).success, after.runs.length]).toEqual([true, 1]);
});

test('a secret argument reaches its step, and is in no table once the workflow ends', async () => {
  const inputSchema = Type.Object({ pin: Type.String({ secret: true }) });
  const unlock = echoTool('unlock', inputSchema, { risk: 'dangerous' });
  const server = await startServer({
    tools: [unlock.definition, flow([{ tool: 'unlock', inputMapping: { pin: 'pin' } }], { inputSchema })],
  });
  const { id } = await server.bot.call('flow', { pin: 'open-sesame-41' });
  await server.lead.approve((await held(server))[0].id);
  expect([(await server.bot.outcome(id)).success, unlock.runs]).toEqual([true, [{ pin: 'open-sesame-41' }]]);
  const rows = await server.db.query(ALL_ABOUT_CALLS);
  expect(JSON.stringify(rows)).not.toContain('sesame');
});

test('a terminal step, or a terminal workflow, ends the turn', async () => {
  const tools = [double, tool('finish', { endsTurn: true }), flow([{ tool: 'finish' }, on('double', '1')])];
  const { bot } = await startServer({
    tools: [
      ...tools,
      flow([on('double', '1')], { name: 'own', endsTurn: true }),
      flow([on('double', '1')], { name: 'plain' }),
    ],
  });
  const calls = await Promise.all(['flow', 'own', 'plain'].map((name) => bot.call(name)));
  expect(calls.map((call) => call.ends_turn)).toEqual([true, true, false]);
});

test('retention keeps the steps of an open workflow, so that none runs again', async () => {
  const [pay, first] = [payTool(), echoTool('first', number)];
  const tools = [pay.definition, first.definition, double, flow([on('first', '1'), on('pay', '2')])];
  const config = { calls: { retention_days: 1e-9 }, audit: { retention_seconds: 0.05 } };
  const server = await startServer({ tools, config });
  const { id } = await server.bot.call('flow');
  await server.db.query(`UPDATE calls SET finished_at = '2001-01-01Z' WHERE tool_name = 'first'`);
  const marker = await server.bot.call('double', { n: 1 });
  await expect.poll(async () => (await server.bot.get(`/calls/${marker.id}`)).status).toBe(404);
  expect(await statuses(server, id)).toEqual(['succeeded', 'pending']);
});

test('data that a tool cut short reaches no tool with effects, unless the step accepts that', async () => {
  const part = tool('part', { run: (_args, ctx) => Object.assign(ctx.metadata, { truncated: true }) && 1 });
  const [pay, first] = [payTool(), { tool: 'part', outputKey: 'n' }];
  const flows = [
    flow([first, on('pay', 'n')]),
    flow([first, on('pay', 'n', { acceptsTruncated: true })], { name: 'lax' }),
    flow([first, on('double', 'n')], { name: 'safe' }),
  ];
  const { bot } = await startServer({
    tools: [part, double, pay.definition, ...flows],
    config: { policy: { preset: 'unrestricted' } },
  });
  expect([(await bot.call('flow')).output, pay.runs]).toEqual([expect.stringContaining('"n" was cut short'), []]);
  for (const name of ['lax', 'safe'])
    expect(await bot.call(name)).toMatchObject({
      success: true,
      metadata: { truncated: true },
      output: expect.stringContaining('step 1 (part) was cut short'),
    });
});

test("steps that wait for a slot delay neither a cancellation nor another caller's workflow", async () => {
  const slow = gatedTool('slow');
  const tools = [
    slow.definition,
    double,
    flow([{ tool: 'slow' }, { tool: 'slow' }], { mode: 'parallel', inputSchema: number }),
    flow([on('double', '1')], { name: 'quick' }),
  ];
  const { bot, rival } = await startServer({ tools, config: { calls: { concurrency: 2, queue_seconds: 300 } } });
  const start = async (n: number) => (await bot.post('/execute?wait=0', { name: 'flow', arguments: { n } })).body.id;
  const first = await start(0);
  await slow.started;
  for (let n = 1; n < 70; n++) await start(n);
  expect((await rival.call('quick')).success).toBe(true);
  await bot.post(`/calls/${first}/cancel`);
  expect((await bot.outcome(first)).status).toBe('cancelled');
});

test('a parallel step that was still waiting for a slot does not start after another has failed', async () => {
  const after = echoTool('after', number);
  const tools = [
    crash,
    after.definition,
    double,
    flow([{ tool: 'crash' }, on('after', '1'), on('after', '2')], { mode: 'parallel' }),
  ];
  const { bot } = await startServer({ tools, config: { calls: { concurrency: 1 } } });
  expect((await bot.call('flow')).status).toBe('failed');
  // It queues behind both.
  await bot.call('double', { n: 1 });
  expect(after.runs).toEqual([]);
});

test('a failure beside a nested workflow lets its running step finish, and stops the next', async () => {
  const [slow, after] = [gatedTool('slow'), echoTool('after', number)];
  const late = tool('late', { run: () => slow.started.then(() => Promise.reject(new ToolError('No.'))) });
  const inner = flow([{ tool: 'slow' }, on('after', '1')], { name: 'inner' });
  const server = await startServer({
    tools: [
      slow.definition,
      after.definition,
      late,
      inner,
      flow([{ tool: 'inner' }, { tool: 'late' }], { mode: 'parallel' }),
    ],
  });
  const { id } = (await server.bot.post('/execute?wait=0', { name: 'flow' })).body;
  await expect.poll(() => server.db.query('SELECT FROM calls WHERE cancel_requested_by IS NOT NULL')).toHaveLength(1);
  slow.open();
  expect((await server.bot.outcome(id)).output).toContain('perhaps part of 1 (inner)');
  expect([await stepsOf(server, id), after.runs]).toMatchObject([
    [{ status: 'cancelled', children: [{ status: 'succeeded' }] }, {}],
    [],
  ]);
});

test("a waiting workflow says so, counts once against the quota, waits for room, and lends no step to its caller's own call", async () => {
  const tools = [
    payTool().definition,
    flow([on('pay', '1')], { name: 'inner' }),
    flow([{ tool: 'inner' }], { inputSchema: number }),
  ];
  const server = await startServer({ tools, config: { limits: { pending_calls: 2 } } });
  const outer = await server.bot.call('flow', { n: 1 });
  expect(outer.output).toContain('one of its steps');
  expect((await server.bot.call('inner')).id).not.toBe((await stepsOf(server, outer.id))[0].id);
  const { id } = (await server.bot.post('/execute?wait=0', { name: 'flow', arguments: { n: 2 } })).body;
  await server.lead.approve((await held(server, 2))[0].id);
  await expect.poll(() => statuses(server, id)).toEqual(['pending']);
});

test('a step counts once against a rate limit, however many replicas reach for it', async (context) => {
  needsPostgres(context);
  const tools = [
    double,
    flow(
      [1, 2, 3, 4, 5].map(() => on('double', 'n')),
      { inputSchema: number },
    ),
  ];
  const config = { policy: { rate_limits: [{ tools: ['double'], calls: 100, per_seconds: 3600 }] } };
  const one = await startServer({ tools, config });
  const two = await startServer({ tools, config, site: one.site });
  const calls = await Promise.all(Array.from({ length: 20 }, (_, n) => (n % 2 ? one : two).bot.call('flow', { n })));
  expect(calls.filter(({ success }) => !success)).toEqual([]);
  expect((await one.bot.call('double', { n: 1 })).error_code).toBe('rate_limited');
});
