import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fastify } from 'fastify';
import { beforeAll, describe, expect, test } from 'vitest';
import * as toolbooth from '../src/index.ts';
import { createToolbooth, defineTool, RequestError, type Toolbooth, Type } from '../src/index.ts';
import { later, scratchFolder } from './support/cleanup.ts';
import { settingsFor } from './support/server.ts';
import { newSite } from './support/storage.ts';

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order.',
  risk: 'dangerous',
  inputSchema: Type.Object({ amount: Type.Number({ default: 1 }), account: Type.String({ default: 'main' }) }),
  hidden: ['account'],
  run: (args, { dependencies, principal }) => dependencies.bank.push({ ...args, by: principal.name }),
});
const approver = { name: 'lead', roles: ['approver'] };

test('the package exports little', () => {
  expect(Object.keys(toolbooth).sort()).toEqual([
    'RequestError',
    'ToolError',
    'Type',
    'createToolbooth',
    'defineTool',
    'defineWorkflow',
  ]);
});

describe('as a library', () => {
  const bank: unknown[] = [];
  let [booth, dataDir]: [Toolbooth, string] = [];
  beforeAll(async () => {
    dataDir = join(scratchFolder(), 'data');
    const keys = [{ name: 'narrow', key: 'a-narrow-key', tools: ['calculate'] }];
    booth = await createToolbooth({
      config: { database: 'memory', data_dir: dataDir, auth: { keys } },
      tools: [refund],
      dependencies: { bank },
    });
    later(() => booth.close());
  });

  test('runs a call in memory, and leaves no files', async () => {
    expect(
      await booth.execute({ name: 'calculate', arguments: { expression: '2 + 2' } }, { sessionId: 's' }),
    ).toMatchObject({
      data: { result: 4 },
      session_id: 's',
    });
    expect(existsSync(dataDir)).toBe(false);
  });

  test('holds, approves and denies under the same rules as HTTP', async () => {
    const args = { amount: 5, account: 'escrow' };
    expect(await booth.execute({ name: 'refund', arguments: args })).toMatchObject({ error_code: 'invalid_arguments' });
    const holding = booth.execute({ name: 'refund', arguments: args }, { includeHidden: true });
    args.amount = 5000;
    const { id } = await holding;
    const outcome = booth.getCall(id, { wait: 60 });
    await expect(booth.approve(id, { principal: { name: 'application', roles: ['admin'] } })).rejects.toMatchObject({
      code: 'self_approval',
    });
    await expect(booth.approve(id, { principal: 'narrow' })).rejects.toMatchObject({ status: 403 });
    await booth.approve(id, { principal: approver });
    expect(await outcome).toMatchObject({ success: true });
    expect(bank).toEqual([{ amount: 5, account: 'escrow', by: 'application' }]);

    const other = await booth.execute({ name: 'refund' }, { principal: { name: 'customer-7' } });
    expect((await booth.deny(other.id, { principal: approver, reason: 'No.' })).output).toContain('No.');
    await expect(booth.getCall(other.id)).rejects.toMatchObject({ code: 'not_found' });
  });

  test('a turn answers every call of a reply, runs once under its key, and is read again by its owner', async () => {
    const use = (id, name, input) => ({ type: 'tool_use', id, name, input });
    const content = [
      use('a', 'calculate', { expression: '6 * 7' }),
      use('b', 'refund', { amount: 9 }),
      use('c', 'refund', { account: 'escrow' }),
    ];
    const [reply, principal] = [{ role: 'assistant', content }, { name: 'customer-9' }];
    const options = { principal, sessionId: 's', idempotencyKey: 'turn-1' };
    const { id, done, calls } = await booth.turn(reply, options);
    expect([done, ...calls.map(({ status, session_id }) => `${status} in ${session_id}`)]).toEqual([
      false,
      'succeeded in s',
      'pending in s',
      'failed in s',
    ]);

    const waiting = booth.getTurn(id, { principal, wait: 60 });
    await booth.approve(calls[1].id, { principal: approver });
    const { messages } = await waiting;
    expect(messages[0].content.map((each) => [each.tool_use_id, each.is_error])).toEqual([
      ['a', undefined],
      ['b', undefined],
      ['c', true],
    ]);
    expect(await booth.turn(reply, options)).toMatchObject({ id, done: true, messages });
    expect(bank.filter(({ by }) => by === principal.name)).toEqual([{ amount: 9, account: 'main', by: 'customer-9' }]);

    await expect(booth.getTurn(id)).rejects.toMatchObject({ code: 'not_found' });
    await expect(booth.turn(reply, { format: 'gemini' })).rejects.toThrow('in the anthropic format');
    await expect(booth.turn(reply, { includeHidden: true })).rejects.toThrow('includeHidden');
  });

  test("schemas follow a principal's selection, and are the caller's to change", () => {
    const names = (principal) => booth.schemas('openai', { principal }).functions.map(({ name }) => name);
    expect([names('narrow'), names({ name: 'a', tools: ['re*'] }), names({ name: 'a', tools: [] })]).toEqual([
      ['calculate', 'read_result'],
      ['read_file', 'read_pdf', 'read_process', 'read_result', 'refund', 'wait_for_call'],
      [],
    ]);
    delete booth.schemas('mcp').tools[0].inputSchema.properties;
    expect(booth.schemas('mcp').tools[0].inputSchema).toHaveProperty('properties');
  });

  test.each([
    [{ name: 'refund', arguments: { amount: Number.NaN } }, {}, 'amount is NaN'],
    [{ name: 'refund', arguments: { amount: 1n } }, {}, 'cannot be written as JSON'],
    [{ name: 'refund', args: {} }, {}, 'args: unknown name'],
    [undefined, {}, 'expected an object'],
    [{ name: 'refund' }, { wait: -1 }, 'wait: got -1'],
    [{ name: 'refund' }, { principal: 'narow' }, 'No key is named "narow"'],
    [{ name: 'refund' }, { principal: { name: 'a', tool: [] } }, 'did you mean "tools"'],
    [{ name: 'refund' }, { principle: 'narrow' }, 'did you mean "principal"'],
  ])('a wrong request throws a RequestError (%#)', async (call, options, cause) => {
    const error = await booth.execute(call, options).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RequestError);
    expect(error.message).toContain(cause);
  });

  test('a misspelt option is refused, since it could have been a check', async () => {
    await expect(createToolbooth({ authenticat: () => undefined })).rejects.toThrow('did you mean "authenticate"');
  });

  test('once closed, it refuses calls and reads', async () => {
    const { id } = await booth.execute({ name: 'refund' });
    await Promise.all([booth.close(), booth.close()]);
    await expect(booth.execute({ name: 'refund' })).rejects.toMatchObject({ code: 'shutting_down' });
    await expect(booth.getCall(id)).rejects.toMatchObject({ status: 503 });
  });
});

describe('as a Fastify plugin', () => {
  async function mount(options: object, config = {}) {
    const booth = await createToolbooth({
      config: settingsFor(await newSite(), config),
      tools: [refund],
      dependencies: { bank: [] },
      ...options,
    });
    const host = fastify();
    later(() => host.close().then(() => booth.close()));
    host.post(
      '/own',
      { schema: { body: { type: 'object', properties: { n: { type: 'integer' } } } } },
      (request) => request.body,
    );
    await host.register(booth.plugin, { prefix: '/agent' });
    return { host, booth };
  }

  test("it serves under a prefix, and leaves the host's routes as they were", async () => {
    const { host } = await mount({}, { auth: { keys: [] } });
    const held = await host.inject({ method: 'POST', url: '/agent/execute', payload: { name: 'refund' } });
    expect((await host.inject(held.headers.location)).json()).toMatchObject({
      principal: 'anonymous',
      status: 'pending',
    });
    expect((await host.inject('/agent')).json().links.docs).toBe('/agent/docs');
    expect((await host.inject('/agent/docs')).body).toContain('/agent/docs/static/swagger-ui.css');
    const { servers, paths } = (await host.inject('/agent/openapi.json')).json();
    expect([servers, '/execute' in paths, '/own' in paths]).toEqual([[{ url: '/agent' }], true, false]);
    const own = await host.inject({
      method: 'POST',
      url: '/own',
      payload: { n: '1' },
      headers: { origin: 'https://example.com' },
    });
    expect(own.json()).toEqual({ n: 1 });
  });

  test('there is no local mode in a host that listens beyond loopback', async () => {
    const { host } = await mount({}, { auth: { keys: [] } });
    await host.listen({ host: '0.0.0.0', port: 0 });
    expect((await fetch(`http://127.0.0.1:${host.server.address().port}/agent/tools`)).status).toBe(401);
  });

  test('authenticate supplies principals, each with its own preset and selection, and fails closed', async () => {
    const users = {
      trusted: { name: 'trusted', preset: 'unrestricted' },
      guest: { name: 'guest', tools: ['calculate'] },
      malformed: { name: 'malformed', roles: ['owner'] },
      yes: true,
    };
    const authenticate = async ({ headers }) =>
      headers.user === 'thrower' ? Promise.reject(new Error('down')) : users[headers.user];
    const { host } = await mount(
      { authenticate },
      { auth: { keys: [{ name: 'root', key: 'the-root-key', roles: ['admin'] }] } },
    );
    const call = async (headers: object) => {
      const { status, error_code } = (
        await host.inject({ method: 'POST', url: '/agent/tools/refund/execute', headers })
      ).json();
      return error_code ?? status;
    };
    const answers = await Promise.all(
      ['trusted', 'guest', 'malformed', 'yes', 'thrower', 'stranger'].map((user) => call({ user })),
    );
    expect(answers).toEqual(['succeeded', 'unknown_tool', 401, 401, 401, 401]);
    expect(await call({ authorization: 'Bearer the-root-key' })).toBe('pending');
  });

  test("the host's close does not wait for requests that wait", async () => {
    const { host } = await mount({}, { auth: { keys: [] } });
    const url = await host.listen({ host: '127.0.0.1', port: 0 });
    const waiting = fetch(`${url}/agent/tools/refund/execute?wait=300`, { method: 'POST' });
    await expect.poll(async () => (await host.inject('/agent/calls')).json().calls).toHaveLength(1);
    await host.close();
    const { status, headers } = await waiting;
    expect([status, headers.get('connection')]).toEqual([202, 'close']);
  });
});
