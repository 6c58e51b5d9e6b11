// No approval, edit or grant lets through something that nobody was shown.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { client } from '../support/api.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

const balances = {};
const payout = echoTool('payout', Type.Object({ account: Type.String(), memo: Type.Optional(Type.String()) }), {
  risk: 'dangerous',
  preview: ({ account, memo = '' }) => ({ text: `Pay out ${balances[account]} from ${account}. ${memo}` }),
});
const overtaken = tool('overtaken', {
  risk: 'caution',
  run: () => Promise.reject(new ToolError('The order has changed.', { outcome: 'stale' })),
});
const login = tool('login', { risk: 'caution', inputSchema: Type.Object({ pin: Type.String({ secret: true }) }) });
const ship = tool('ship', {
  risk: 'caution',
  hidden: ['account'],
  inputSchema: Type.Object({ to: Type.String(), account: Type.String({ default: 'internal' }) }),
});
const remember = { scope: 'tool', expires_seconds: 3600 };

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [payout.definition, overtaken, login, ship] });
});
const at = (path: string) => join(server.site.workspace, path);
const write = (path: string, content: string, session = path, who = server.bot) =>
  who.call('write_file', { path, content }, { 'toolbooth-session': session });
const grantsOf = async (id: string) =>
  (await server.lead.get('/grants')).body.grants.filter(({ call_id }) => call_id === id);

test('a preview with no fingerprint goes stale when its text changes', async () => {
  Object.assign(balances, { moving: 10, still: 10 });
  const moving = await server.bot.call('payout', { account: 'moving' });
  const still = await server.bot.call('payout', { account: 'still' });
  balances.moving = 10_000;
  expect((await server.lead.approve(moving.id)).error_code).toBe('stale_approval');
  expect((await server.lead.approve(still.id)).success).toBe(true);
  expect(payout.runs.splice(0)).toEqual([{ account: 'still' }]);
});

test('so does one whose change lies past the part that is shown', async () => {
  balances.far = `${' '.repeat(200_000)}1000`;
  const { id } = await server.bot.call('payout', { account: 'far' });
  balances.far = `${' '.repeat(200_000)}9999`;
  expect((await server.lead.approve(id)).error_code).toBe('stale_approval');
});

test('an edit of a stale call is refused as stale', async () => {
  const [first, second] = [await write('twice', 'first'), await write('twice', 'second')];
  await server.lead.approve(first.id);
  const edit = { arguments: { path: 'twice', content: 'Second' } };
  expect(await server.lead.approve(second.id, edit)).toMatchObject({ status: 409, code: 'stale_approval' });
  expect(readFileSync(at('twice'), 'utf8')).toBe('first');
});

test('an edit onto an existing file stays pending with its new preview, and remembers nothing', async () => {
  writeFileSync(at('precious'), 'new');
  const { id } = await write('fresh', 'new new');
  const edited = await server.lead.approve(id, { arguments: { path: 'precious', content: 'new new' }, remember });
  expect(edited).toMatchObject({
    status: 'pending',
    output: expect.stringContaining('read revision 2'),
    metadata: { needs_review: true },
  });
  expect((await server.lead.get(`/approvals/${id}`)).body).toMatchObject({
    revision: 2,
    votes: [],
    preview: { text: expect.stringContaining('-new\n') },
  });
  expect([readFileSync(at('precious'), 'utf8'), await grantsOf(id)]).toEqual(['new', []]);
  expect((await server.lead.approve(id, { revision: 2 })).success).toBe(true);
  expect(await server.trail(id)).toBe('request held edited approval execution result');
});

test('an edit that replaces nothing unseen runs at once', async () => {
  writeFileSync(at('seen'), 'old');
  const [moved, reworded] = [await write('here', 'a'), await write('seen', 'a')];
  await server.lead.approve(moved.id, { arguments: { path: 'there', content: 'b\nc\nd\n' } });
  await server.lead.approve(reworded.id, { arguments: { path: 'seen', content: 'b' } });
  expect([existsSync(at('there')), readFileSync(at('seen'), 'utf8')]).toEqual([true, 'b']);
});

test("an edit of a tool of one's own waits only if its preview has something new to say", async () => {
  Object.assign(balances, { small: 10, large: 10_000, owing: -10 });
  const edit = async (memo: string, args: object) =>
    (await server.lead.approve((await server.bot.call('payout', { account: 'small', memo })).id, { arguments: args }))
      .status;
  expect(await edit('one', { account: 'large' })).toBe('pending');
  expect(await edit('three', { account: 'owing' })).toBe('pending');
  expect(await edit('two', { account: 'small', memo: 'Checked by phone' })).toBe('succeeded');
  expect(payout.runs.splice(0)).toEqual([{ account: 'small', memo: 'Checked by phone' }]);
});

test('the model is told of an edit, but not of the arguments that are hidden from it', async () => {
  const { id } = await server.bot.call('ship', { to: 'Oslo' });
  const { output, metadata } = await server.lead.approve(id, { arguments: { to: 'Bergen' } });
  expect(output).toBe(`[An approver changed this call's arguments to {"to":"Bergen"}]\ndone`);
  expect(metadata.edited_arguments).toEqual({ to: 'Bergen', account: 'internal' });
});

test('an approval that is already void makes no grant', async () => {
  const { id } = await write('raced', 'mine');
  writeFileSync(at('raced'), 'theirs');
  expect((await server.lead.approve(id, { remember })).error_code).toBe('stale_approval');
  expect([(await write('raced', 'mine')).status, await server.trail(id)]).toEqual([
    'pending',
    'request held approval error',
  ]);
});

test('a grant ends with its approval, if that goes stale in the queue or in the tool', async () => {
  const { id } = await write('queued', 'mine');
  const { body: pause } = await server.root.post('/pauses', { tool_name: 'write_file' });
  await server.lead.post(`/approvals/${id}/approve`, { remember });
  expect(await grantsOf(id)).toHaveLength(1);
  writeFileSync(at('queued'), 'theirs');
  await server.root.delete(`/pauses/${pause.id}`);
  expect((await server.bot.outcome(id)).error_code).toBe('stale_approval');
  expect([(await write('queued', 'mine')).status, await grantsOf(id)]).toEqual(['pending', []]);

  const own = await server.bot.call('overtaken');
  expect((await server.lead.approve(own.id, { remember })).error_code).toBe('stale_approval');
  expect((await server.bot.call('overtaken')).status).toBe('pending');
  const { events } = (await server.auditor.get('/audit?event_type=grant_revoked')).body;
  expect(events.map(({ metadata }) => metadata.why)).toEqual(['void', 'void']);
});

test("one customer's grant does not cover another's calls under the same key", async () => {
  const as = (customer: string, path: string) =>
    server.bot.call('write_file', { path, content: '' }, { 'toolbooth-attributes': JSON.stringify({ customer }) });
  await server.lead.approve((await as('c-1', 'c1')).id, { remember });
  expect([(await as('c-1', 'c2')).status, (await as('c-2', 'c3')).status]).toEqual(['succeeded', 'pending']);
});

test('arguments that hold a secret cannot be remembered', async () => {
  const { id } = await server.bot.call('login', { pin: '1234' });
  const refusal = await server.lead.approve(id, { remember: { ...remember, scope: 'arguments' } });
  expect([refusal.status, (await server.lead.get(`/approvals/${id}`)).body.status]).toEqual([422, 'pending']);
});

test("a revoked key's requests and grants end with it, and do not pass to the next key of its name", async () => {
  const make = async () => (await server.root.post('/keys', { name: 'temp' })).body;
  const old = await make();
  const temp = client(server.url, old.key);
  const granted = await write('t1', '', 'temp', temp);
  await server.lead.approve(granted.id, { remember });
  const waiting = await write('t2', '', 'other', temp);
  await server.root.delete(`/keys/${old.id}`);
  expect((await server.root.get(`/calls/${waiting.id}`)).body.error_code).toBe('policy_denied');
  expect((await server.lead.get('/approvals')).body.approvals.map(({ id }) => id)).not.toContain(waiting.id);
  expect(await grantsOf(granted.id)).toEqual([]);
  expect((await write('t3', '', 'temp', client(server.url, (await make()).key))).status).toBe('pending');
});
