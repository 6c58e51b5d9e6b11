import { beforeAll, expect, test } from 'vitest';
import { ALL_ABOUT_CALLS } from '../support/storage.ts';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

const SECRET = 'hunter2-"quoted"';
const inputSchema = Type.Object({ user: Type.String(), pin: Type.String({ secret: true, maxLength: 20 }) });
const login = echoTool('login', inputSchema, {
  risk: ({ pin }) => ({ risk: 'caution', reason: `It sends ${pin}.` }),
  preview: ({ user, pin }) => ({ text: `Log in as ${user} with ${pin}`, fingerprint: pin }),
});
const rejecting = tool('rejecting', {
  inputSchema,
  run: ({ pin }) => Promise.reject(new ToolError(`Refused: /login?pin=${encodeURIComponent(pin)}`)),
});
const open = echoTool('open', { type: 'object' });

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [login.definition, rejecting, open.definition] });
});

async function everythingStored() {
  const rows = await server.db.query(ALL_ABOUT_CALLS);
  return JSON.stringify(rows);
}

test('a secret argument reaches its tool, is masked wherever it is shown, and is erased at the end', async () => {
  const { id } = await server.bot.call('login', { user: 'ops', pin: SECRET });
  const { body: approval } = await server.lead.get(`/approvals/${id}`);
  expect(approval.arguments).toEqual({ user: 'ops', pin: '[redacted]' });
  expect(approval.preview.text).toBe('Log in as ops with [redacted]');
  expect(approval.reason).toContain('It sends [redacted].');
  expect(await everythingStored()).toContain('hunter2');

  expect((await server.lead.approve(id)).data).toEqual({ user: 'ops', pin: '[redacted]' });
  expect(login.runs).toEqual([{ user: 'ops', pin: SECRET }]);
  expect(await everythingStored()).not.toContain('hunter2');
});

test('a denied call loses its secret too', async () => {
  const { id } = await server.bot.call('login', { user: 'denied', pin: SECRET });
  await server.lead.post(`/approvals/${id}/deny`);
  expect(await everythingStored()).not.toContain('hunter2');
});

test.each([
  ['in an error', { user: 'a', pin: SECRET }],
  ['that is too long', { user: 'a', pin: SECRET.repeat(2) }],
  ['under a misspelt name', { user: 'a', pinn: SECRET }],
  ['in broken JSON', `{"user": "a", "pin": hunter2}`],
])('a secret %s is not kept or quoted', async (_, args) => {
  const call = await server.bot.call('rejecting', args);
  expect(call.success).toBe(false);
  expect(JSON.stringify(call) + (await everythingStored())).not.toContain('hunter2');
});

test('an agent cannot hide an argument from the approver by repeating it as a secret', async () => {
  const { id } = await server.bot.call('login', { user: 'superuser', pin: 'superuser' });
  expect((await server.lead.get(`/approvals/${id}`)).body.arguments.user).toBe('superuser');
});

test("the server's own keys are scrubbed from whatever passes through it", async () => {
  const call = await server.bot.call('open', { found: `key=${KEYS.root}` });
  expect(call.data).toEqual({ found: 'key=[redacted]' });
  expect(await everythingStored()).not.toContain(KEYS.root);
});

test('the audit log also masks values whose names say that they are secret', async () => {
  const { id } = await server.bot.call('open', { headers: { Authorization: 'Basic abc' }, api_key: 'k', tokens: 5 });
  const [request] = await server.events(id);
  expect(request.arguments).toEqual({ headers: { Authorization: '[redacted]' }, api_key: '[redacted]', tokens: 5 });
});
