import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { describe, expect, test } from 'vitest';
import { forwardedHeaders } from '../../src/catalog/sources/upstream/forwarded.ts';
import { contextServer } from '../fixtures/context-server.mjs';
import { KEYS } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { mcpClient, textOf } from '../support/mcp.ts';
import { CLIENT, tokenEndpoint } from '../support/oauth.ts';
import { reloading } from '../support/reloading.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { needsPostgres, newSite, type Site } from '../support/storage.ts';
import { refusal } from '../support/workspace.ts';

const ALL = ['principal', 'session', 'attributes'] as const;
const USUAL = { risk: 'safe', start_seconds: 60, forward: ALL };
const FRAMING = { session_id: 'séance 一', attributes: { customer: 'Zoë 🙂', note: 'a\r\nb: c\u007f', ids: [1, 2] } };
const CONTEXT = { principal: 'bot', session: FRAMING.session_id, attributes: FRAMING.attributes };
const framed = async ({ bot }, name = 'up_context') => (await bot.post('/execute', { name, ...FRAMING })).body;

type Revision = 'old' | 'new';
type Refusal = { status: number; headers?: object; body?: string } | undefined;

const overStdio = (revision: Revision = 'old') => ({
  command: process.execPath,
  args: [join(import.meta.dirname, '../fixtures/context-server.mjs'), revision],
});

/** `calls` has each request to call a tool, and whether `guard` let it through. */
async function overHttp(revision: Revision, guard: (token: string) => Refusal = () => undefined) {
  const serve = toNodeHandler(createMcpHandler(contextServer, revision === 'new' ? { legacy: 'reject' } : {}));
  const calls = [];
  const http = createServer(async (request, response) => {
    const body = request.method === 'POST' ? await json(request) : undefined;
    const { headers } = request;
    const refused = guard(headers.authorization?.slice('Bearer '.length));
    if (body?.method === 'tools/call') calls.push({ headers, body, hasRun: refused === undefined });
    if (refused) response.writeHead(refused.status, refused.headers).end(refused.body);
    else if (revision === 'old' && body?.method === 'server/discover') response.writeHead(400).end();
    else await serve(request, response, body);
  }).listen(0, '127.0.0.1');
  later(() => http.close().closeAllConnections());
  await once(http, 'listening');
  return { url: `http://127.0.0.1:${http.address().port}`, calls };
}

const serving = (up: object, config = {}, site?: Site) =>
  startServer({ site, config: { upstreams: { up: { ...USUAL, ...up } }, ...config } });

describe('forward', () => {
  test.for(['old', 'new'] as const)('a program of the %s revision gets the context', async (revision) => {
    expect((await framed(await serving(overStdio(revision)))).data).toEqual({ context: CONTEXT });
  });

  test.for([
    ['old', '2025-11-25'],
    ['new', '2026-07-28'],
  ] as const)('a server of the %s revision gets it in headers too, and never the key', async ([revision, date]) => {
    const { url, calls } = await overHttp(revision);
    expect((await framed(await serving({ url }))).data).toEqual({ context: CONTEXT });
    const [{ headers }] = calls;
    expect(headers).toMatchObject({ 'mcp-protocol-version': date, 'toolbooth-principal': 'bot' });
    expect(Buffer.from(headers['toolbooth-session'], 'latin1').toString()).toBe(CONTEXT.session);
    expect(headers['toolbooth-attributes']).toMatch(/^[ -~]+$/);
    expect(JSON.parse(headers['toolbooth-attributes'])).toEqual(CONTEXT.attributes);
    expect(JSON.stringify(calls)).not.toContain(KEYS.bot);
  });

  test('a caller cannot forge it, and a call with no session says so', async () => {
    const { url, calls } = await overHttp('new');
    const server = await serving({ url });
    const { client } = await mcpClient(server.url, '2026-07-28', KEYS.bot, { 'toolbooth-principal': 'root' });
    const _meta = { 'toolbooth/context': { principal: 'root', session: 'theirs', attributes: { customer: 'x' } } };
    const result = await client.callTool({ name: 'up_context', arguments: { _meta }, _meta });
    const honest = { principal: 'bot', session: null, attributes: {} };
    expect(calls).toMatchObject([{ headers: { 'toolbooth-principal': 'bot', 'toolbooth-attributes': '{}' } }]);
    expect([calls[0].body.params._meta['toolbooth/context'], calls[0].headers['toolbooth-session']]).toEqual([
      honest,
      undefined,
    ]);
    expect(JSON.parse(textOf(result))).toEqual({ context: honest });
  });

  test("a workflow's step has the context of the workflow's caller", async () => {
    const workflows = [{ name: 'flow', description: 'One step.', steps: [{ tool: 'up_context' }] }];
    const { url, calls } = await overHttp('new');
    const server = await serving({ url }, { workflows });
    expect((await server.bot.outcome((await framed(server, 'flow')).id)).status).toBe('succeeded');
    expect(calls.map(({ body }) => body.params._meta['toolbooth/context'])).toEqual([CONTEXT]);
  });

  test("a held call has its caller's context when another replica runs it", async (context) => {
    needsPostgres(context);
    const [site, up] = [await newSite(), { ...overStdio(), risk: 'dangerous' }];
    const first = await serving(up, {}, site);
    const { id, status } = await framed(first);
    await first.stop();
    const second = await serving(up, {}, site);
    await second.lead.post(`/approvals/${id}/approve`, {}, { 'toolbooth-session': 'of-the-approver' });
    expect([status, (await second.bot.outcome(id)).data]).toEqual(['pending', { context: CONTEXT }]);
  });

  test('another Toolbooth takes the session and the attributes as its own', async () => {
    const back = await serving(overStdio());
    const front = await serving({ url: `${back.url}/mcp`, headers: { Authorization: `Bearer ${KEYS.rival}` } });
    const { data } = await framed(front, 'up_up_context');
    expect(JSON.parse(data)).toEqual({ context: { ...CONTEXT, principal: 'rival' } });
  });

  test('a value that a header would change is refused, and nothing is sent', async () => {
    const { url, calls } = await overHttp('new');
    const { bot } = await serving({ url });
    const { body } = await bot.post('/execute', { name: 'up_context', session_id: 's1 ' });
    expect([body, calls]).toMatchObject([refusal('The session id, "s1 ", cannot be forwarded'), []]);
    const ctx = { principal: { name: 'a\nb', roles: [], groups: [] }, sessionId: null, attributes: {} };
    expect(() => forwardedHeaders(ALL, ctx)).toThrow(`The caller's name, "a\\nb", cannot be forwarded`);
  });
});

describe('oauth', () => {
  async function protectedServer(revision: Revision = 'new') {
    const issuer = await tokenEndpoint();
    const gate: { refusal?: Refusal } = {};
    const { url, calls } = await overHttp(
      revision,
      (token) => gate.refusal ?? (issuer.valid.has(token) ? undefined : { status: 401, body: `${token} is no good` }),
    );
    return { ...issuer, gate, url, runs: () => calls.map(({ hasRun }) => hasRun) };
  }

  test.for(['old', 'new'] as const)(
    'a server of the %s revision gets one token, and a call that it refuses is sent once more with another',
    async (revision) => {
      const { url, oauth, issued, valid, runs } = await protectedServer(revision);
      const server = await serving({ url, oauth });
      expect([(await framed(server)).data, issued.length]).toEqual([{ context: CONTEXT }, 1]);
      valid.clear();
      expect([(await framed(server)).data, issued.length]).toEqual([{ context: CONTEXT }, 2]);
      expect(runs()).toEqual([true, false, true]);
    },
  );

  test.for([
    ['a second 401', { status: 401 }, [false, false]],
    ['a lack of scope', { status: 403, headers: { 'www-authenticate': 'Bearer error="insufficient_scope"' } }, [false]],
  ] as const)('%s fails the call, which is known not to have run', async ([, answer, tries]) => {
    const { url, oauth, gate, runs } = await protectedServer();
    const server = await serving({ url, oauth });
    gate.refusal = answer;
    expect(await framed(server)).toMatchObject({ status: 'failed', output: expect.stringContaining('Nothing ran.') });
    expect(runs()).toEqual(tries);
  });

  test('a call that can get no token fails with the cause, and the next one tries again', async () => {
    const { url, oauth, valid, state, runs } = await protectedServer();
    const server = await serving({ url, oauth });
    valid.clear();
    state.isDown = true;
    expect(await framed(server)).toMatchObject(refusal('the token endpoint answered 503\nNothing ran.'));
    state.isDown = false;
    expect([(await framed(server)).status, runs()]).toEqual(['succeeded', [false, true]]);
  });

  test('it needs a url, and no other Authorization', async () => {
    const oauth = { token_url: 'http://127.0.0.1:9/token', ...CLIENT };
    const upstreams = {
      a: { command: 'none', oauth },
      b: { url: 'http://127.0.0.1:9', oauth, headers: { AUTHORIZATION: 'Bearer x' } },
    };
    await expect(toolboxOf({ config: { upstreams } })).rejects.toThrow(
      /upstreams\.a: oauth needs a url[^]*upstreams\.b: give either oauth or an Authorization header/,
    );
  });

  test('a reload changes forward and oauth, and no token or secret shows in a result, an event or the log', async () => {
    const { url, oauth, issued, valid, requests, gate } = await protectedServer();
    const having = (more: object) => ({ upstreams: { up: { ...USUAL, url, oauth, ...more } } });
    const server = await reloading(having({ forward: [] }));
    expect((await framed(server)).data).toEqual({ context: 'none' });
    await server.reload(having({ forward: ['session'] }));
    expect((await framed(server)).data).toEqual({ context: { session: CONTEXT.session } });
    await server.reload(having({ forward: ['session'], oauth: { ...oauth, scopes: ['orders'] } }));
    expect(requests.at(-1).raw).toContain('scope=orders');

    // The token that comes back is one that was issued in the middle of this call.
    valid.clear();
    const echoed = await server.bot.call('up_token');
    expect(echoed).toMatchObject({ data: 'You sent [redacted] today.', metadata: { redacted: true } });
    gate.refusal = { status: 400, body: `Leaked: ${issued.join(' ')} ${CLIENT.client_secret}` };
    const refused = await framed(server);
    expect(refused.output).toContain('Leaked: [redacted]');
    await server.prints(/Leaked: \[redacted\]/);
    const events = [await server.events(echoed.id), await server.events(refused.id)];
    const shown = JSON.stringify([echoed, refused, events, server.printed]);
    expect([...issued, CLIENT.client_secret].filter((secret) => shown.includes(secret))).toEqual([]);
  });
});
