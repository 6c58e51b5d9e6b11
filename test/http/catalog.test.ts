import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import OpenAI from 'openai';
import { beforeAll, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { client, keySettings } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const refund = tool('refund', {
  category: 'billing.cards',
  risk: 'dangerous',
  tags: ['money'],
  aliases: ['repay'],
  inputSchema: Type.Object({
    order: Type.String({ description: 'Its number.' }),
    speed: Type.Enum(['slow', 'fast'], { default: 'slow' }),
    pin: Type.String({ secret: true, default: '0000' }),
  }),
});
const tools = [
  refund,
  tool('invoice', { category: 'billing', mcp: false }),
  tool('payroll', { category: 'billing_internal' }),
  tool('fax', { category: 'billing', available: () => 'set fax.number' }),
  tool('shred', { category: 'media' }),
];
const names = (listed: { name: string }[]) => listed.map(({ name }) => name).join(' ');

let server: TestServer;
beforeAll(async () => {
  const keys = [...keySettings, { name: 'narrow', key: 'narrow-key', tools: ['billing.*', '!invoice', 'calculate'] }];
  server = await startServer({
    tools,
    config: { tools: ['billing*', 'media.*', 'calculate', '{read,write}_file', '!media.*'], auth: { keys } },
  });
});

test('the list has what is offered and available, by name, with its parameters', async () => {
  const { body } = await server.bot.get('/tools');
  expect([names(body.tools), body.count]).toEqual([
    'calculate invoice payroll read_file read_result refund wait_for_call write_file',
    8,
  ]);
  expect((await server.nobody.get('/')).body).toMatchObject({ name: 'toolbooth', tools_count: 8 });
  expect((await server.bot.get('/tools/refund')).body).toMatchObject({
    category: 'billing.cards',
    risk: 'dangerous',
    mcp_enabled: true,
    parameters: [
      { name: 'order', type: 'string', description: 'Its number.', required: true, default: null, enum: null },
      { name: 'speed', type: 'string', required: false, default: 'slow', enum: ['slow', 'fast'] },
      { name: 'pin', required: false, default: null },
    ],
    json_schema: { type: 'object', required: ['order'] },
  });
  expect((await server.bot.get('/tools/fax')).body).toMatchObject({
    status: 404,
    detail: expect.stringContaining('fax.number'),
  });
  expect((await server.bot.call('shred')).error_code).toBe('unknown_tool');
});

test('a category includes its descendants, and not its lookalikes', async () => {
  const { body } = await server.bot.get('/categories');
  expect(body.categories).toEqual([
    'billing',
    'billing.cards',
    'billing_internal',
    'cognitive',
    'developer.files',
    'toolbooth',
  ]);
  expect(names((await server.bot.get('/categories/billing')).body.tools)).toBe('invoice refund');
  expect(names((await server.bot.get('/tools?category=billing&tag=money')).body.tools)).toBe('refund');
  expect((await server.bot.get('/categories/biling')).body.detail).toContain('did you mean "billing"');
});

test("one tool's schema comes in three formats, with none of this server's keywords", async () => {
  const schema = async (query: string) => (await server.bot.get(`/tools/refund/schema${query}`)).body;
  const plain = await schema('?format=json');
  expect(plain.properties.pin).toEqual({ type: 'string' });
  expect(await schema('')).toEqual({ name: 'refund', description: 'The refund tool.', parameters: plain });
  expect(await schema('?format=mcp')).toMatchObject({ inputSchema: plain, annotations: { readOnlyHint: false } });
});

test('schemas can be filtered, and say what they leave out', async () => {
  const { body: openai } = await server.bot.get('/schemas/openai?tools=repay,fax,nope');
  expect(openai.tools).toEqual([{ type: 'function', function: openai.functions[0] }]);
  expect(openai.warnings).toEqual([expect.stringContaining('fax'), expect.stringContaining('nope')]);
  const { body: mcp } = await server.bot.get('/schemas/mcp?category=billing');
  expect([names(mcp.tools), mcp.warnings]).toEqual(['refund', [expect.stringContaining('invoice')]]);
});

test("a tool outside a key's selection cannot be told from one that does not exist", async () => {
  const narrow = client(server.url, 'narrow-key');
  expect(names((await narrow.get('/schemas/openai')).body.functions)).toBe(
    'calculate read_result refund wait_for_call',
  );
  expect((await narrow.get('/categories')).body.categories).toEqual(['billing.cards', 'cognitive', 'toolbooth']);
  const probe = async (name: string) => {
    const { status, error_code, output } = await narrow.call(name);
    const reads = [
      narrow.get(`/tools/${name}`),
      narrow.get(`/schemas/mcp?tools=${name}`),
      narrow.post('/policy/check', { name }),
    ];
    return JSON.stringify([status, error_code, output, ...(await Promise.all(reads))]).replaceAll(name, 'X');
  };
  expect(await probe('invoice')).toBe(await probe('invoica'));
  expect(await probe('write_fil')).not.toContain('write_file');
});

test("the official OpenAI client sends the schemas as they are, and its tool call's fields make a call", async () => {
  const toolCall = {
    id: 'call_1',
    type: 'function',
    function: { name: 'calculate', arguments: '{"expression":"6*7"}' },
  };
  const received = [];
  const model = createServer((request, response) => {
    void json(request).then((body) => {
      received.push(body);
      const message = { role: 'assistant', content: null, tool_calls: [toolCall] };
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message, finish_reason: 'tool_calls' }] }),
      );
    });
  });
  await once(model.listen(0, '127.0.0.1'), 'listening');
  later(() => model.close());

  const { tools: schemas } = (await server.bot.get('/schemas/openai')).body;
  const openai = new OpenAI({ apiKey: 'unused', baseURL: `http://127.0.0.1:${model.address().port}/v1` });
  const completion = await openai.chat.completions.create({ model: 'any', messages: [], tools: schemas });
  expect(received[0].tools).toEqual(schemas);
  const [asked] = completion.choices[0].message.tool_calls;
  const { body } = await server.bot.post('/execute', { ...asked.function, tool_call_id: asked.id });
  expect(body).toMatchObject({ output: '42', tool_call_id: 'call_1' });
});
