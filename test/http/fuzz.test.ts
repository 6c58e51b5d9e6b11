import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { client, KEYS, keySettings } from '../support/api.ts';
import { startCompany } from '../support/company.ts';
import { expectDocumented } from '../support/documented.ts';
import type { TestServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';
import { needsSandbox } from '../support/workspace.ts';

const document = JSON.parse(readFileSync(new URL('../../openapi/openapi.json', import.meta.url), 'utf8'));
const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), operation })),
);

const pieces = ['a', '0', ' ', '\0', '\ud800', '😀', '"', '\\', '*', '.', '$1', "'", '\n', '%', '__proto__', '{', ':'];
const odd = fc.oneof(fc.string({ unit: fc.constantFrom(...pieces) }), fc.constant('x'.repeat(3000)));
const TIMES = [
  '2030-01-31T12:00:00Z',
  '0000-01-01T00:00:00Z',
  '9999-12-31T23:59:59.999999+23:59',
  '2016-12-31T23:59:60Z',
  '2020-02-30T00:00:00Z',
];
const NUMBERS = [0, -1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308];
const anything = fc.oneof(odd, fc.constantFrom(...NUMBERS), fc.jsonValue({ maxDepth: 2 }));

/** Mostly what the schema asks for, so that requests get past the validator. */
function valuesOf(given, known: string[]): fc.Arbitrary<unknown> {
  const schema = given.$ref ? document.components.schemas[given.$ref.split('/').at(-1)] : given;
  const fitting = () => {
    if (schema.enum) return fc.constantFrom(...schema.enum);
    if (schema.anyOf) return fc.oneof(...schema.anyOf.map((each) => valuesOf(each, known)));
    if (schema.properties && Object.keys(schema.properties).length > 0) {
      const members = Object.entries(schema.properties).map(([name, each]) => [name, valuesOf(each, known)]);
      const required = schema.required ?? [];
      // With many optional members, one of them is nearly always wrong.
      const least = fc.record(Object.fromEntries(members.filter(([name]) => required.includes(name))));
      return fc.oneof(
        { arbitrary: fc.record(Object.fromEntries(members), { requiredKeys: required }), weight: 6 },
        least,
      );
    }
    if (schema.format === 'date-time') return fc.constantFrom(...TIMES);
    const type = [schema.type].flat()[0];
    if (type === 'array') return fc.array(valuesOf(schema.items, known), { maxLength: 3 });
    if (type === 'integer' || type === 'number') return fc.constantFrom(1, schema.minimum ?? 0, schema.maximum ?? 2);
    if (type === 'object') return fc.oneof(fc.constant({}), fc.dictionary(odd, anything, { maxKeys: 2 }));
    return (
      {
        string: fc.oneof(fc.constantFrom(...known), fc.constantFrom(...known), odd),
        boolean: fc.boolean(),
        null: fc.constant(null),
      }[type] ?? anything
    );
  };
  return fc.oneof({ arbitrary: fitting(), weight: 9 }, { arbitrary: anything, weight: 1 });
}

/** The sample, in which any part may be replaced or left out. */
function near(sample: unknown): fc.Arbitrary<unknown> {
  const same = () => {
    if (Array.isArray(sample)) return fc.tuple(...sample.map(near));
    if (typeof sample !== 'object') return fc.constant(sample);
    return fc.record(Object.fromEntries(Object.entries(sample).map(([name, each]) => [name, near(each)])));
  };
  return fc.oneof({ arbitrary: same(), weight: 24 }, anything, fc.constant(undefined));
}

const rpc = (method: string, params: object) => ({ jsonrpc: '2.0', id: 1, method, params });
/** The document leaves these bodies open, since a provider or MCP defines them, and chance would never give one. */
const SAMPLES = {
  '/turns': [
    { role: 'assistant', tool_calls: [{ id: 'a', type: 'function', function: { name: 'echo', arguments: '{}' } }] },
    { status: 'completed', output: [{ type: 'function_call', call_id: 'a', name: 'asks', arguments: '{}' }] },
    { role: 'assistant', stop_reason: 'tool_use', content: [{ type: 'tool_use', id: 'a', name: 'echo', input: {} }] },
    { candidates: [{ finishReason: 'STOP', content: { parts: [{ functionCall: { name: 'echo', args: {} } }] } }] },
    { status: 'requires_action', steps: [{ type: 'function_call', id: 'a', name: 'echo', arguments: {} }] },
  ],
  '/mcp': [
    rpc('initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'a', version: '1' } }),
    rpc('tools/list', { cursor: 'a' }),
    rpc('tools/call', { name: 'echo', arguments: {}, _meta: { progressToken: 1 } }),
    rpc('tools/call', { name: 'asks', arguments: {}, task: { ttl: 1000 } }),
    rpc('tasks/get', { taskId: 'a' }),
  ],
};

let server: TestServer;
beforeAll(async () => {
  const tools = [
    echoTool('echo', { type: 'object' }),
    echoTool('asks', { type: 'object' }, { risk: 'caution', preview: () => ({ text: 'A preview' }) }),
  ];
  const lost = tool('lost', { run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })) });
  const budgets = [{ name: 'asks', tools: ['asks'], max: 1e9, per_seconds: 3600 }];
  const config = {
    tools: ['echo', 'asks', 'lost', 'execute_shell'],
    mcp: { hold_seconds: 0.01 },
    policy: { budgets },
    auth: { keys: [...keySettings, { name: 'coder', key: 'key-of-the-coder', drafts: true }] },
  };
  const company = await startCompany({
    replicas: 1,
    tools: [...tools.map(({ definition }) => definition), lost],
    config,
  });
  await company.signIn('dev-1');
  [server] = company.desks;
});

/** Names and ids that lead somewhere. */
async function fixtures() {
  const { bot, root, lead } = server;
  for (const { id } of (await root.get('/pauses?limit=1000')).body.pauses) await root.delete(`/pauses/${id}`);
  const session = () => ({ 'toolbooth-session': crypto.randomUUID() });
  const [held, approved] = [await bot.call('asks', {}, session()), await bot.call('asks', {}, session())];
  await lead.approve(approved.id, { remember: { scope: 'tool', expires_seconds: 60 } });
  const make = async (path: string, body: object) => (await root.post(path, body)).body.id;
  return {
    calls: [held.id, approved.id, (await bot.call('lost')).id],
    approvals: [held.id, approved.id],
    keys: [await make('/keys', { name: 'made' })],
    pauses: [await make('/pauses', { principal: 'made' })],
    turns: [await make('/turns', { role: 'assistant' })],
    grants: [(await root.get('/grants')).body.grants[0].id],
    'sign-ins': (await server.db.query('SELECT id FROM sign_ins')).map(({ id }) => id),
    people: ['dev-1'],
    tools: ['echo', 'asks'],
    categories: ['general'],
  };
}

/** The ids of a draft, and of a command that is running in it. */
async function draftAtWork(context) {
  needsSandbox(context);
  const session = { 'toolbooth-session': crypto.randomUUID() };
  const coder = client(server.url, 'key-of-the-coder');
  const { data } = await coder.call('execute_shell', { command: 'sleep 600', background: true }, session);
  const find = async () =>
    (await server.root.get('/processes')).body.processes.find(({ id }) => id === data.process_id);
  await expect.poll(find).toBeDefined();
  return { processes: [data.process_id], drafts: [(await find()).draft_id] };
}

test.for(operations)(
  '$method $path never answers 500, and every answer fits the document',
  async ({ path, method, operation }, context) => {
    const real = { ...(await fixtures()), ...(/^\/(?:drafts|processes)\//.test(path) && (await draftAtWork(context))) };
    const known =
      path === '/budgets/reset' ? ['asks', 'bot'] : [...real.calls, ...real.tools, ...real.tools, 'general', 'true'];
    const parameters = (operation.parameters ?? []).map(({ name, in: place, schema }) => {
      // A valid wait would be waited out.
      const values =
        name === 'wait'
          ? fc.constantFrom(0, 0.001, -1, 301, 'x')
          : valuesOf(schema, place === 'path' ? real[path.split('/')[1]] : known);
      return fc.record({
        name: fc.constant(name),
        place: fc.constant(place),
        value: place === 'path' ? values : fc.oneof(values, ...Array(3).fill(fc.constant(undefined))),
      });
    });
    const schema = operation.requestBody?.content['application/json'].schema;
    const key = fc.constantFrom(...Array(5).fill(KEYS.root), KEYS.bot, KEYS.lead, KEYS.auditor);
    const bodies = schema ? [valuesOf(schema, known), ...(SAMPLES[path] ?? []).map(near)] : [fc.constant(undefined)];
    const requests = fc.tuple(key, fc.oneof(...bodies), ...parameters);
    const statuses = new Set<number>();

    const property = fc.asyncProperty(requests, async ([bearer, body, ...given]) => {
      const headers = {
        authorization: `Bearer ${bearer}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      };
      const query = new URLSearchParams();
      let address = path;
      for (const { name, place, value } of given.filter((each) => each.value !== undefined)) {
        const text = (typeof value === 'string' ? value : JSON.stringify(value)).toWellFormed();
        if (place === 'query') query.set(name, text);
        else if (place === 'header')
          headers[name] = Buffer.from(text.replace(/\p{Cc}/gu, '').slice(0, 1000)).toString('latin1');
        else address = address.replace(`{${name}}`, () => encodeURIComponent(text.replace(/^\.{0,2}$/, '-')));
      }
      const response = await fetch(`${server.url}${address}?${query}`, { method, headers, body: JSON.stringify(body) });
      const { status } = response;
      statuses.add(status);
      const type = response.headers.get('content-type')?.split(';')[0];
      expect(status).toBeLessThan(500);
      // The protocol has answers of its own, which the conformance suite checks.
      if (path === '/mcp' && type !== 'application/problem+json') return response.body?.cancel();
      if (/\bjson$/.test(type))
        return expectDocumented(method, address, { status, headers: response.headers, body: await response.json() });
      expect(Object.keys(operation.responses[status].content)).toContain(type);
      await (type === 'text/event-stream' ? response.body.cancel() : response.text());
    });
    await fc.assert(property, {
      seed: Number(process.env.FUZZ_SEED ?? 10),
      numRuns: Number(process.env.FUZZ_RUNS ?? 100),
    });
    // A sign-in takes a code, which chance does not give.
    if (!path.endsWith('sign-in')) expect(Math.min(...statuses)).toBeLessThan(300);
  },
);
