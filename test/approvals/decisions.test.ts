import { beforeAll, describe, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { client, keySettings } from '../support/api.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

const refund = echoTool('refund', Type.Object({ order: Type.String() }), {
  risk: 'dangerous',
  preview: ({ order }) => ({ text: `Refund ${order}` }),
});
const runsOf = (order: string) => refund.runs.filter((args) => args.order === order).length;
const RISKS = ['safe', 'caution', 'dangerous', 'blocked'];
const PRESETS = {
  paranoid: 'ask ask ask deny',
  balanced: 'allow ask ask deny',
  trusting: 'allow allow ask deny',
  unrestricted: 'allow allow allow deny',
};

let server: TestServer;
beforeAll(async () => {
  const keys = [
    ...keySettings,
    ...Object.keys(PRESETS).map((preset) => ({ name: preset, key: `key-${preset}`, preset })),
  ];
  const tools = [refund.definition, ...RISKS.map((risk) => tool(risk, { risk })), tool('unrated', { risk: undefined })];
  server = await startServer({ tools, config: { auth: { keys } } });
});

test.each(Object.entries(PRESETS))('the %s preset gives: %s', async (preset, expected) => {
  const agent = client(server.url, `key-${preset}`);
  const checks = await Promise.all(RISKS.map((name) => agent.post('/policy/check', { name })));
  expect(checks.map(({ body }) => body.decision).join(' ')).toBe(expected);
  expect((await agent.get('/calls')).body.calls).toEqual([]);
  const calls = await Promise.all(RISKS.map((name) => agent.call(name)));
  const decisions = { succeeded: 'allow', pending: 'ask', denied: 'deny' };
  expect(calls.map(({ status }) => decisions[status]).join(' ')).toBe(expected);
});

test('a check names a wrong tool or wrong arguments, and a tool with no stated risk is caution', async () => {
  const check = async (name: string) => (await server.lead.post('/policy/check', { name })).body;
  expect(await check('nope')).toMatchObject({ decision: 'deny', error_code: 'unknown_tool' });
  expect(await check('refund')).toMatchObject({ decision: 'deny', error_code: 'invalid_arguments' });
  expect(await check('unrated')).toMatchObject({ decision: 'ask', risk: 'caution', rules: [] });
});

test('a held call is shown to approvers, runs once approved, and its trail names who decided', async () => {
  const request = { name: 'refund', arguments: { order: 'A' }, session_id: 's', attributes: { customer: 7 } };
  const { status, body: held } = await server.bot.post('/execute', request);
  expect([status, held.status, held.done]).toEqual([202, 'pending', false]);
  expect((await server.auditor.get(`/approvals/${held.id}`)).body).toMatchObject({
    status: 'pending',
    revision: 1,
    quorum: 1,
    tool_name: 'refund',
    description: 'The refund tool.',
    arguments: { order: 'A' },
    risk: 'dangerous',
    preview: { text: 'Refund A' },
    principal: 'bot',
    session_id: 's',
    attributes: { customer: 7 },
    votes: [],
  });
  expect(runsOf('A')).toBe(0);

  expect(await server.lead.approve(held.id, { reason: 'Checked.' })).toMatchObject({ id: held.id, success: true });
  expect(runsOf('A')).toBe(1);
  expect((await server.lead.get(`/approvals/${held.id}`)).body).toMatchObject({
    status: 'approved',
    votes: [{ principal: 'lead', decision: 'approve', reason: 'Checked.' }],
  });
  expect(await server.events(held.id)).toMatchObject([
    { event_type: 'request', principal: 'bot', session_id: 's', arguments: { order: 'A' } },
    { event_type: 'held', decision: { outcome: 'ask', via: 'preset', rule: 'balanced' } },
    { event_type: 'approval', actor: 'lead', decision: { outcome: 'allow', via: 'vote', reason: 'Checked.' } },
    { event_type: 'execution' },
    { event_type: 'result', result: { order: 'A' }, duration_ms: expect.any(Number) },
  ]);
});

test("a denial gives the model the approver's reason, and is final", async () => {
  const { id } = await server.bot.call('refund', { order: 'B' });
  const { body } = await server.lead.post(`/approvals/${id}/deny`, { reason: 'Already refunded.' });
  expect(body).toMatchObject({ status: 'denied', error_code: 'approval_denied' });
  expect((await server.bot.outcome(id)).output).toContain('Already refunded.');
  expect(await server.deputy.approve(id)).toMatchObject({ code: 'already_decided', call: { status: 'denied' } });
  expect(await server.trail(id)).toBe('request held denial');
  expect(runsOf('B')).toBe(0);
});

test('ten approvals at the same moment run the tool once', async () => {
  const { id } = await server.bot.call('refund', { order: 'C' });
  const voters = Array.from({ length: 10 }, (_, n) => (n % 2 ? server.lead : server.deputy));
  const answers = await Promise.all(voters.map((voter) => voter.approve(id)));
  expect(answers.filter((answer) => answer.success)).toHaveLength(1);
  expect(answers.filter((answer) => answer.code === 'already_decided')).toHaveLength(9);
  expect(runsOf('C')).toBe(1);
});

test('a vote for another revision, or with a field that would be ignored, changes nothing', async () => {
  const { id } = await server.bot.call('refund', { order: 'D' });
  expect(await server.lead.approve(id, { revision: 2 })).toMatchObject({ status: 409, code: 'revision_conflict' });
  expect(await server.lead.approve(id, { revision: 2 ** 40 })).toMatchObject({ status: 422 });
  expect(await server.lead.approve(id, { approved: false })).toMatchObject({ status: 422 });
  expect((await server.bot.get(`/calls/${id}`)).body.status).toBe('pending');
});

test('characters that could hide or reorder text are spelt out in a preview', async () => {
  const { id } = await server.bot.call('refund', { order: 'A\u202e\u001b[2K\rB' });
  expect((await server.lead.get(`/approvals/${id}`)).body.preview.text).toBe('Refund A<U+202E><U+001B>[2K<U+000D>B');
});

describe('who may decide', () => {
  test.each(['approve', 'deny'])('an agent or an auditor cannot %s, and the attempt is recorded', async (choice) => {
    const { id } = await server.bot.call('refund', { order: choice });
    const attempts = [server.bot, server.auditor, server.nobody].map((who) => who.post(`/approvals/${id}/${choice}`));
    expect((await Promise.all(attempts)).map(({ status }) => status)).toEqual([403, 403, 401]);
    expect(await server.trail(id)).toBe('request held decision_refused decision_refused');
  });

  test('even an admin cannot decide its own call', async () => {
    const { id } = await server.root.call('refund', { order: 'E' });
    expect(await server.root.approve(id)).toMatchObject({ status: 403, code: 'self_approval' });
    expect((await server.events(id)).at(-1)).toMatchObject({ actor: 'root', metadata: { why: 'self' } });
    expect(runsOf('E')).toBe(0);
  });

  test('approvals.allow_self lifts that ban', async () => {
    const { root } = await startServer({ tools: [refund.definition], config: { approvals: { allow_self: true } } });
    expect(await root.approve((await root.call('refund', { order: 'F' })).id)).toMatchObject({ success: true });
  });
});

test('approvals are listed oldest first, in pages, by status, decider and time', async () => {
  const { bot, lead, deputy } = await startServer({ tools: [refund.definition] });
  const ids = [];
  for (const order of 'vwxyz') ids.push((await bot.call('refund', { order })).id);
  await lead.approve(ids[1]);
  await deputy.post(`/approvals/${ids[3]}/deny`);
  const list = async (query: string) => {
    const { approvals, next } = (await lead.get(`/approvals?${query}`)).body;
    return [approvals.map(({ arguments: args }) => args.order).join(''), next];
  };
  expect(await list('limit=2')).toEqual(['vx', ids[2]]);
  expect(await list(`limit=2&after=${ids[2]}`)).toEqual(['z', null]);
  expect(await list('status=approved')).toEqual(['w', null]);
  expect(await list('decided_by=deputy')).toEqual(['y', null]);
  expect(await list('since=2000-01-01T00:00:00Z&until=9999-01-01T00:00:00%2B02:00')).toEqual(['vxz', null]);
  expect(await list('until=0000-01-01T23:59:60Z')).toEqual(['', null]);
});
