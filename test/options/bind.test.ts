import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { unconfinedIn } from '../../src/catalog/entry.ts';
import { defineWorkflow, Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { CLIENTS, mcpClient, textOf } from '../support/mcp.ts';
import { reloading, toolSource } from '../support/reloading.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';
import { listed, scripted } from '../support/upstream.ts';

const schema = Type.Object({ customer_id: Type.Integer({ aliases: ['client'] }), amount: Type.Number() });
const BIND = { customer_id: 'attributes.customer' };
const as = (customer) => ({ 'toolbooth-attributes': JSON.stringify({ customer }) });

async function shop({ tools = [], config = {}, ...rest } = {}) {
  const examples = [{ arguments: { customer_id: 1, amount: 5 } }];
  const refund = echoTool('refund', schema, { examples, ...rest });
  const tool_options = [{ tools: ['refund'], bind: BIND }];
  const server = await startServer({ tools: [refund.definition, ...tools], config: { tool_options, ...config } });
  return { ...server, runs: refund.runs };
}

test('no list, export or document offers a bound argument', async () => {
  const { bot, url } = await shop();
  const formats = [
    'openai',
    'openai?strict=true',
    'openai-responses',
    'anthropic',
    'gemini',
    'gemini-interactions',
    'mcp',
  ];
  const shown = [
    ...(await Promise.all(
      ['/tools', '/tools/refund', ...formats.map((each) => `/schemas/${each}`)].map((path) => bot.get(path)),
    )),
    await bot.call('search_tools', { query: 'refund' }),
    await bot.call('refund', { amuont: 5 }, as(7)),
    await (await mcpClient(url)).client.listTools(),
  ].map((each) => JSON.stringify(each));
  expect(shown.filter((text) => text.includes('customer_id') || !text.includes('amount'))).toEqual([]);
});

test('it is filled at every door, and policy and the log see it', async () => {
  const flow = defineWorkflow({
    name: 'flow',
    description: 'Refund.',
    steps: [{ tool: 'refund', arguments: { amount: 4 } }],
  });
  const rules = [{ name: 'barred', tools: ['refund'], when: 'args.customer_id == 13', decision: 'deny' }];
  const { bot, url, runs, events } = await shop({ tools: [flow], config: { policy: { rules } } });
  const { id } = await bot.call('refund', { amount: 1 }, as('7'));
  // The first call to a group only shows the tool's documentation.
  for (const _ of [1, 2]) await bot.call('general', { command_path: 'refund', arguments: { amount: 2 } }, as(7));
  const content = [{ type: 'tool_use', id: 't', name: 'refund', input: { amount: 3 } }];
  await bot.post('/turns', { role: 'assistant', content }, as(7));
  await bot.call('flow', {}, as(7));
  for (const kind of CLIENTS) await (await mcpClient(url, kind, KEYS.bot, as(7))).call('refund', { amount: 5 });
  expect(runs).toEqual([1, 2, 3, 4, 5, 5, 5].map((amount) => ({ customer_id: 7, amount })));
  expect((await events(id))[0].arguments).toEqual({ customer_id: 7, amount: 1 });
  expect((await bot.call('refund', { amount: 1 }, as(13))).output).toContain('The rule "barred"');
});

test('a model cannot set it under any name, even as JSON text', async () => {
  const { bot, runs } = await shop();
  const tries = [{ customer_id: 8 }, { customer_id: null }, { customerId: 8 }, { client: 8 }].map((each) => ({
    amount: 1,
    ...each,
  }));
  for (const given of [...tries, JSON.stringify(JSON.stringify(tries[0]))])
    expect((await bot.call('refund', given, as(7))).error_code, JSON.stringify(given)).toBe('invalid_arguments');
  expect((await bot.call('refund', tries[0], as(7))).output).toContain(
    '"customer_id" is set by the server; leave it out',
  );
  expect(runs).toEqual([]);
});

test('a call is denied if the expression gives nothing, or nothing that the tool takes', async () => {
  const { bot, runs, trail } = await shop();
  const denied = await bot.call('refund', { amount: 1 });
  expect(denied.output).toContain(
    'The server sets the argument customer_id from attributes.customer, which gives nothing',
  );
  expect([denied.error_code, await trail(denied.id)]).toEqual(['policy_denied', 'request denial']);
  for (const customer of [null, '', ' ', [], 'seven', { id: 7 }])
    expect((await bot.call('refund', { amount: 1 }, as(customer))).error_code).toBe('policy_denied');
  expect((await bot.post('/policy/check', { name: 'refund', arguments: { amount: 1 } })).body.decision).toBe('deny');
  expect(runs).toEqual([]);
});

test('an approver sees it and cannot change it, and the model is not told it after an edit', async () => {
  const { bot, lead, runs } = await shop({ risk: 'dangerous' });
  const [first, second] = [
    await bot.call('refund', { amount: 90 }, as(7)),
    await bot.call('refund', { amount: 80 }, as(7)),
  ];
  expect((await lead.get(`/approvals/${first.id}`)).body.arguments).toEqual({ customer_id: 7, amount: 90 });
  expect((await lead.approve(first.id, { arguments: { customer_id: 8, amount: 9 } })).detail).toContain(
    'Only the server can set customer_id',
  );
  const { output } = await lead.approve(first.id, { arguments: { customer_id: 7, amount: 9 } });
  expect(output.split('\n')[0]).toBe(`[An approver changed this call's arguments to {"amount":9}]`);
  await lead.approve(second.id, { arguments: { amount: 8 } });
  expect(runs).toEqual([9, 8].map((amount) => ({ customer_id: 7, amount })));
});

test('after a reload, a held call runs only if it is bound as it would be now', async () => {
  const more = `risk: 'dangerous', inputSchema: { type: 'object', properties: { customer_id: { type: 'string' } } }`;
  const files = { 'close.mjs': `export default ${toolSource('close', 'args', more)}` };
  const { bot, lead, reload } = await reloading({ modules: ['./close.mjs'] }, { files });
  const [own, other] = [
    await bot.call('close', { customer_id: 'a' }, as('a')),
    await bot.call('close', { customer_id: 'b' }, as('a')),
  ];
  await reload({ modules: ['./close.mjs'], tool_options: [{ tools: ['close'], bind: BIND }] });
  expect([(await lead.approve(own.id)).data, (await lead.approve(other.id)).error_code]).toEqual([
    { customer_id: 'a' },
    'stale_approval',
  ]);
});

test('an upstream tool is bound under its own spelling, inside its body too, and takes the name nowhere else', async () => {
  const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
  const line = object({ customerId: { type: 'string' }, sku: { type: 'string' } });
  const { upstreams } = scripted({
    tools: [
      listed('one', { inputSchema: object({ customer_id: { type: 'string' }, body: line }) }),
      listed('many', { inputSchema: object({ body: { type: 'array', items: line } }) }),
      listed('open'),
    ],
  });
  const { bot, url } = await startServer({ config: { upstreams, tool_options: [{ tools: ['up.*'], bind: BIND }] } });
  const call = async (name, args) => bot.call(`up_${name}`, args, as('c1'));
  expect((await call('one', { body: { sku: 'x' } })).data).toBe(
    'one {"body":{"sku":"x","customerId":"c1"},"customer_id":"c1"}',
  );
  expect((await call('many', { body: '[{"sku":"x"}]' })).data).toBe('many {"body":[{"sku":"x","customerId":"c1"}]}');
  const theirs = { sku: 'x', customerId: 'c2' };
  for (const [name, args] of [
    ['one', { body: theirs }],
    ['one', { body: JSON.stringify(theirs) }],
    ['one', { body: { sku: 'x' }, CUSTOMER_ID: 'c2' }],
    ['many', { body: [JSON.stringify(theirs)] }],
    ['one', { body: { sku: 'x' }, Body: theirs }],
    ['open', { 'customer-id': 'c2' }],
  ])
    expect((await call(name, args)).output, name).toContain('is set by the server');
  expect(JSON.stringify((await bot.get('/schemas/openai?category=up')).body)).not.toMatch(/customer/i);
  expect(textOf(await (await mcpClient(url)).call('up_open'))).toBe('open {}');
});

test('an operation is bound in every place that has the name, and gets a body that was left out', async () => {
  const seen = [];
  const service = createServer(async (request, response) => {
    seen.push([request.url, request.headers.customer_id, await text(request)]);
    response.end();
  });
  await once(service.listen(0, '127.0.0.1'), 'listening');
  later(() => service.close());
  const parameter = (name: string, place: string) => ({
    name,
    in: place,
    required: place === 'path',
    schema: { type: 'string' },
  });
  const body = { type: 'object', properties: { customer_id: { type: 'integer' }, limit: { type: 'string' } } };
  const paths = {
    '/c/{customer_id}': {
      get: {
        operationId: 'get',
        parameters: ['path', 'query', 'header'].map((place) => parameter('customer_id', place)),
      },
    },
    '/search': {
      post: {
        operationId: 'search',
        parameters: [parameter('limit', 'query')],
        requestBody: { content: { 'application/json': { schema: body } } },
      },
    },
  };
  const openapi = join(scratchFolder(), 'shop.json');
  writeFileSync(openapi, JSON.stringify({ openapi: '3.1.0', info: { title: 'Shop', version: '1' }, paths }));
  const upstreams = { shop: { openapi, url: `http://127.0.0.1:${service.address().port}`, risk: 'safe' } };
  const { bot } = await startServer({ config: { upstreams, tool_options: [{ tools: ['shop.*'], bind: BIND }] } });
  for (const [name, args] of [
    ['shop_get', {}],
    ['shop_search', {}],
    ['shop_search', { body: null }],
  ])
    await bot.call(name, args, as('7'));
  expect((await bot.call('shop_get', { customer_id_: '8' }, as('7'))).error_code).toBe('invalid_arguments');
  expect((await bot.call('shop_search', {}, as('seven'))).error_code).toBe('policy_denied');
  const search = ['/search', undefined, '{"customer_id":7}'];
  expect(seen).toEqual([['/c/7?customer_id=7', '7', ''], search, search]);
});

test('a path binds a member of an argument, and no other of that name', async () => {
  const party = Type.Object({ customer_id: Type.Integer() });
  const transfer = echoTool('transfer', Type.Object({ from: party, to: party }));
  const tool_options = [{ tools: ['transfer'], bind: { 'from.customer_id': 'attributes.customer' } }];
  const { bot } = await startServer({ tools: [transfer.definition], config: { tool_options } });
  const to = { customer_id: 8 };
  await bot.call('transfer', { to }, as(7));
  expect((await bot.call('transfer', { from: to, to }, as(7))).output).toContain(
    '"from.customer_id" is set by the server',
  );
  expect(transfer.runs).toEqual([{ from: { customer_id: 7 }, to }]);
  const { properties } = (await bot.get('/tools/transfer')).body.json_schema;
  expect([properties.from.properties, Object.keys(properties.to.properties)]).toEqual([{}, ['customer_id']]);
});

test('a selected tool that lacks the argument is reported, and only_if_bound withdraws it', async () => {
  const tools = [tool('everyone')];
  const config = (more = {}) => ({ tool_options: [{ tools: ['general.*'], bind: BIND, ...more }] });
  const [open, closed] = [
    await shop({ tools, config: config() }),
    await shop({ tools, config: config({ only_if_bound: true }) }),
  ];
  expect([open, closed].map(({ app }) => unconfinedIn(app.replica.runtimes.current.catalog.all.list()))).toEqual([
    ['everyone (customer_id)'],
    [],
  ]);
  expect([
    (await open.bot.call('everyone')).success,
    (await closed.bot.call('refund', { amount: 1 }, as(7))).success,
  ]).toEqual([true, true]);
  expect(await closed.bot.call('everyone')).toMatchObject({
    error_code: 'tool_unavailable',
    output: expect.stringContaining('only_if_bound'),
  });
});

test('a built-in tool can be bound to a fixed text or to the session', async () => {
  const tool_options = [
    { tools: ['write_file'], bind: { path: "'notes/' + session + '.md'" } },
    { tools: ['calculate'], bind: { expression: "'6 * 7'" } },
  ];
  const { bot } = await startServer({ config: { tool_options, policy: { preset: 'unrestricted' } } });
  expect((await bot.call('calculate')).output).toContain('42');
  await bot.call('write_file', { content: 'hello' }, { 'toolbooth-session': 's1' });
  expect((await bot.call('read_file', { path: 'notes/s1.md' })).output).toContain('hello');
  expect((await bot.call('write_file', { content: 'hello' })).error_code).toBe('policy_denied');
});

const mapping = {
  name: 'flow',
  description: 'Refund.',
  steps: [{ tool: 'refund', arguments: { customer_id: 1, amount: 1 } }],
};

test.for([
  [
    [{ tools: ['refund'], bind: { customer: 'attributes.customer' } }],
    'bind.customer: none of the selected tools has this argument',
  ],
  [[{ tools: ['other'], bind: BIND }], 'tool_options[0].bind.customer_id: none of the selected tools'],
  [[{ tools: ['refnud'], bind: BIND }], 'tool_options[0].tools[0]: "refnud" matches no tool'],
  [[{ tools: ['refund'], bind: { customer_id: 'args.amount' } }], 'bind.customer_id: unknown name "args"'],
  [[{ tools: ['refund'], bind: { customer_id: 'acme' } }], `A fixed text needs quotes of its own, as in "'acme'"`],
  [[{ tools: ['refund'], bind: { customer_id: null } }], 'tool_options[0].bind.customer_id: is empty'],
  [[{ tools: ['refund'] }], 'tool_options[0]: give bind or mask'],
  [
    [
      { tools: ['*'], bind: BIND },
      { tools: ['refund'], bind: { customerId: '1' } },
    ],
    'binds this argument of refund to something else',
  ],
  [[{ tools: ['refund'], bind: BIND }], 'tool_options binds this argument of refund, so leave it out', [mapping]],
])('the start refuses %j', async ([tool_options, fault, workflows = []]) => {
  const tools = [echoTool('refund', schema).definition, tool('other')];
  await expect(toolboxOf({ tools, config: { tool_options, workflows } })).rejects.toThrow(fault);
});
