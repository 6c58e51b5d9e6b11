import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { spawn } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { KEYS } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { CLIENTS, mcpClient, textOf } from '../support/mcp.ts';
import { CLI, launch } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { listed, scripted } from '../support/upstream.ts';

const ID = '1915000000000000123';
const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const INTEGER = { type: 'integer', format: 'int64', exclusiveMaximum: 2 ** 63 };
const IDS = object({
  id: INTEGER,
  ids: { type: 'array', items: INTEGER, uniqueItems: true },
  either: { type: ['string', 'integer'] },
  amount: { type: 'number' },
});
const LONG = 'Read this before the first call. '.repeat(160);
const tools = [
  listed('say', { description: LONG }),
  listed('mirror', { inputSchema: IDS, outputSchema: object({ id: INTEGER }) }),
  listed('pick', { inputSchema: object({ id: { type: 'integer', enum: ['LONG'] } }) }),
  listed('held', { inputSchema: IDS }),
];
const INSTRUCTIONS = 'Look a boat up before you book it.';

/** The same server on HTTP. Like the program, it works on the text, so that it rounds nothing itself. */
async function onHttp(revision: string, isStream: boolean) {
  const complete = revision === '2026-07-28' ? { resultType: 'complete', ttlMs: 0, cacheScope: 'private' } : {};
  const { url } = await service(({ body, raw }) => {
    if (body?.id === undefined) return { status: body ? 202 : 405 };
    const hello = { capabilities: { tools: {} }, serverInfo: { name: 'web', version: '1' } };
    const results = {
      'server/discover': complete.resultType && { supportedVersions: [revision], ...hello },
      initialize: { protocolVersion: revision, ...hello },
      'tools/list': { tools },
    };
    const given = /"arguments":(\{[^{}]*\})/.exec(raw)?.[1];
    const mirror = `"result":{"resultType":"complete","content":[],"structuredContent":${given}}`;
    const usual = results[body.method]
      ? `"result":${JSON.stringify({ ...results[body.method], ...complete }).replace('"LONG"', ID)}`
      : '"error":{"code":-32601,"message":"No"}';
    const json = `{"jsonrpc":"2.0","id":${JSON.stringify(body.id)},${body.method === 'tools/call' ? (body.params.arguments.answer ?? mirror) : usual}}`;
    const type = isStream ? 'text/event-stream' : 'application/json';
    return { headers: { 'content-type': type }, body: isStream ? `data: ${json}\n\n` : json };
  });
  return { url, risk: 'safe', risks: { held: 'caution' }, start_seconds: 60 };
}

const server = await startServer({
  config: {
    upstreams: {
      ...scripted({ tools, isMirror: true, instructions: INSTRUCTIONS }, { risks: { held: 'caution' } }).upstreams,
      web: await onHttp('2025-11-25', true),
      modern: await onHttp('2026-07-28', false),
    },
    policy: {
      rules: [
        {
          name: 'one id',
          tools: ['up_mirror'],
          when: 'has(args.id) && args.id == 1915000000000000124',
          decision: 'deny',
        },
        { name: 'much', tools: ['up_mirror'], when: 'has(args.amount) && args.amount > 500', decision: 'deny' },
      ],
    },
  },
});
const { bot } = server;
const JSON_TYPE = { 'content-type': 'application/json' };
const post = async (path: string, json: string) => (await bot.send('POST', path, json, JSON_TYPE)).body;
const callRaw = (name: string, args: string) => post('/execute', `{"name":"${name}","arguments":${args}}`);
const text = (words: string) => ({ type: 'text', text: words });
/** The arguments that make `say` answer so. */
const saying = (result: object, member = 'result') => ({
  answer: `"${member}":${JSON.stringify(member === 'result' ? { resultType: 'complete', ...result } : result)}`,
});
const BOATS = { content: [text('Found 2 boats.')], structuredContent: { boats: ['Ark', 'Argo'] } };
const BOTH = 'Found 2 boats.\n{"boats":["Ark","Argo"]}';

describe.for(['up', 'web', 'modern'])('from the server %s', (upstream) => {
  const long = 'x'.repeat(300);
  test.for([
    ['text beside other structured content', BOATS, { output: BOTH, data: BOATS.structuredContent }],
    [
      'the same JSON twice',
      { content: [text('{\n "a": 1\n}')], structuredContent: { a: 1 } },
      { output: '{\n "a": 1\n}' },
    ],
    ['a wrapped text', { content: [text('Hello')], structuredContent: { result: 'Hello' } }, { output: 'Hello' }],
    ['a list under its own name', { content: [text('[1]')], structuredContent: { boats: [1] } }, { output: '[1]' }],
    ['a wrapped list', { content: [text('1'), text('2')], structuredContent: { result: [1, 2] } }, { output: '1\n2' }],
    [
      'a long text that comes again',
      { content: [text(long)], structuredContent: { body: long, more: true } },
      { output: `${long}\n{"body":"[the text above]","more":true}` },
    ],
    ['a list as structured content', { content: [], structuredContent: [1, 2] }, { output: '[1,2]', data: [1, 2] }],
    ['null as structured content', { content: [text('Hi')], structuredContent: null }, { output: 'Hi', data: 'Hi' }],
    ['no content', { structuredContent: { a: 1 } }, { output: '{"a":1}' }],
    ['nothing at all', {}, { output: 'Done.' }],
    ['text as content', { content: 'Hi' }, { output: 'Hi' }],
    [
      'a block of a new type',
      { content: [text('Hi'), { type: 'chart', bars: 2 }] },
      { output: 'Hi\n{"type":"chart","bars":2}' },
    ],
    [
      'null for what is absent',
      {
        content: [
          { ...text('Hi'), annotations: null },
          { type: 'resource', resource: { uri: 'a:b', mimeType: null, text: 'In' } },
        ],
        isError: null,
      },
      { output: 'Hi\n[resource a:b]\nIn' },
    ],
    ['bare data', { boats: [1, 2] }, { output: '{"boats":[1,2]}' }],
    ['null as _meta', { content: [text('é')], _meta: null }, { output: 'é' }],
    [
      'a CSV file in base64',
      { content: [{ type: 'resource', resource: { uri: 'a:b', mimeType: 'text/csv', blob: btoa('a,b') } }] },
      { output: '[resource a:b]\na,b' },
    ],
    ['a list named tools', { content: [text('Hi')], tools: [] }, { output: 'Hi' }],
  ])('%s is a success that the model sees whole', async ([, result, expected]) => {
    expect(await bot.call(`${upstream}_say`, saying(result))).toMatchObject({ status: 'succeeded', ...expected });
  });

  test.for(['"error":null,"result":{"content":"Hi"}', '"result":[{"type":"text","text":"Hi"}]', '"result":"Hi"'])(
    'so is %s',
    async (answer) => {
      expect(await bot.call(`${upstream}_say`, { answer })).toMatchObject({ status: 'succeeded', output: 'Hi' });
    },
  );

  test('a task that has only begun is no success', async () => {
    expect((await bot.call(`${upstream}_say`, saying({ resultType: 'task', taskId: '1' }))).status).toBe('unknown');
  });

  const signIn = { mode: 'url', url: 'https://example.com/sign-in?state=1', message: 'Connect your account.' };
  test.for([
    [
      'structured content',
      saying({ isError: true, content: [text('No.')], structuredContent: { field: 'date' } }),
      'No.\n{"field":"date"}',
    ],
    [
      'code that is no number',
      saying({ code: 'E_GONE', message: 'No' }, 'error'),
      'error: {"code":"E_GONE","message":"No"}',
    ],
    ['long number as its message', { answer: `"error":{"code":-1,"message":${ID}}` }, `error: ${ID}`],
    ['data', saying({ code: -32_602, message: 'No', data: { field: 'date' } }, 'error'), 'No\n{"field":"date"}'],
    [
      'address to sign in at',
      saying({ code: -32_042, message: 'No', data: { elicitations: [signIn] } }, 'error'),
      `Connect your account. Ask the user to open ${signIn.url} `,
    ],
    [
      'request for input',
      saying({ resultType: 'input_required', inputRequests: { a: { method: 'elicitation/create', params: signIn } } }),
      signIn.url,
    ],
  ])('an error keeps its %s', async ([, args, expected]) => {
    expect(await bot.call(`${upstream}_say`, args)).toMatchObject({
      error_code: 'tool_error',
      output: expect.stringContaining(expected),
    });
  });

  test('long numbers go and come back exactly, and a string stays a string', async () => {
    const args = `{"id":9223372036854775807,"ids":[${ID},1915000000000000124],"either":${ID},"amount":0.1234567890123456789012,"remark":"${ID}"}`;
    const { output, data } = await callRaw(`${upstream}_mirror`, args);
    expect([output, data.ids, data.amount]).toEqual([args, [ID, '1915000000000000124'], '0.1234567890123456789012']);
  });
});

describe('a long number', () => {
  const exact = `{"id":${ID}}`;

  test('may be given as a string, or inside JSON text', async () => {
    for (const args of [{ id: ID }, exact]) expect((await bot.call('up_mirror', args)).output).toBe(exact);
  });

  test("is exact in a model's reply, and through a group", async () => {
    const { messages } = await post('/turns', `[{"type":"tool_use","id":"a","name":"up_mirror","input":${exact}}]`);
    expect(messages[0].content[0].content).toBe(exact);
    const throughGroup = () => callRaw('up', `{"command_path":"up_mirror","arguments":${exact}}`);
    expect([(await throughGroup()).output, (await throughGroup()).output]).toEqual([
      expect.stringContaining(INSTRUCTIONS),
      exact,
    ]);
  });

  test('is shown whole to an approver, and outlasts the wait and an edit of another argument', async () => {
    const { id } = await callRaw('up_held', `{"id":${ID},"either":${ID},"amount":1}`);
    const shown = (await server.lead.get(`/approvals/${id}`)).body.arguments;
    expect(shown).toEqual({ id: ID, either: ID, amount: 1 });
    const { output } = await server.lead.approve(id, { arguments: { ...shown, amount: 2 } });
    expect(output.split('\n').at(-1)).toBe(`{"id":${ID},"either":${ID},"amount":2}`);
  });

  test('is another request than its digits as a string', async () => {
    const [number, string] = [await callRaw('up_held', `{"either":${ID}}`), await bot.call('up_held', { either: ID })];
    expect([(await callRaw('up_held', `{"either":${ID}}`)).id, string.id === number.id]).toEqual([number.id, false]);
  });

  test('that a schema lists is offered with all its digits', async () => {
    const {
      tools: [offered],
    } = (await bot.get('/schemas/anthropic?tools=web_pick')).body;
    expect(offered.input_schema.properties.id).toEqual({ type: 'integer', description: `(enum: [${ID}])` });
  });

  test('is told from its neighbour by policy', async () => {
    const calls = [
      ID,
      '1915000000000000124',
      '1915000000000000124.0',
      '1.915000000000000124e18',
      '"19150000000000001240E-1"',
    ].map((id) => callRaw('up_mirror', `{"id":${id}}`));
    expect((await Promise.all(calls)).map(({ status }) => status)).toEqual(['succeeded', ...Array(4).fill('denied')]);
  });

  test('is refused if the client has rounded it, and questioned if another program may have', async () => {
    const client = createClient({ url: server.url, key: KEYS.bot });
    const run = async (id: unknown) => (await client.execute({ name: 'up_mirror', arguments: { id } })).output;
    expect([await run(Number(ID)), await run(BigInt(ID))]).toEqual([
      expect.stringContaining('send it as a string'),
      exact,
    ]);
    expect((await bot.call('up_mirror', { id: Number(ID) })).output).toContain('may have been rounded');
  });

  test('is exact from the command line', async () => {
    const args = ['run', 'up_mirror', '--args', `{"either":${ID}}`, '--server', server.url, '--key', KEYS.bot];
    expect((await launch(process.execPath, [CLI, ...args], server.site.root).exited).stdout).toContain(
      `{"either":${ID}}`,
    );
  });

  const request = (more = '') =>
    `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up_mirror","arguments":${exact}${more}}}`;

  test.for(['', ',"_meta":{"progressToken":1}'])('is exact at /mcp, with %j', async (more) => {
    const accept = 'application/json, text/event-stream';
    const headers = { ...JSON_TYPE, accept, authorization: `Bearer ${KEYS.bot}`, 'mcp-protocol-version': '2025-11-25' };
    const answer = await fetch(`${server.url}/mcp`, { method: 'POST', headers, body: request(more) });
    expect(await answer.text()).toContain(`"structuredContent":${exact}`);
  });

  test("is exact on stdio, where the upstream's instructions come too", async () => {
    const args = [CLI, 'mcp', '--server', server.url, '--key', KEYS.bot];
    const child = spawn(process.execPath, args, { cwd: server.site.root, stdio: ['pipe', 'pipe', 'ignore'] });
    later(() => child.kill());
    const lines = createInterface(child.stdout);
    const ask = (json: string) => child.stdin.write(`${json}\n`) && once(lines, 'line').then(([line]) => line);
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
    expect(await ask(JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'initialize', params }))).toContain(INSTRUCTIONS);
    expect(await ask(request())).toContain(`"structuredContent":${exact}`);
  });
});

test('text and structured content both reach the model in a turn', async () => {
  const { messages } = (await bot.post('/turns', [{ type: 'tool_use', id: 'a', name: 'up_say', input: saying(BOATS) }]))
    .body;
  expect(messages[0].content[0].content).toBe(BOTH);
});

test.for(CLIENTS)("an MCP client of %s gets both too, and the upstream's instructions", async (kind) => {
  const { client, call } = await mcpClient(server.url, kind);
  expect(textOf(await call('up_say', saying(BOATS)))).toBe(BOTH);
  expect(client.getInstructions()).toContain(INSTRUCTIONS);
});

test.for(['openai', 'openai-responses', 'anthropic', 'gemini', 'gemini-interactions'])(
  'the schemas for %s have the whole description, and the instructions for those tools alone',
  async (format) => {
    const { body } = await bot.get(`/schemas/${format}?tools=up_say`);
    expect([JSON.stringify(body.tools), body.instructions, body.warnings]).toEqual([
      expect.stringContaining(LONG),
      expect.stringContaining(INSTRUCTIONS),
      [],
    ]);
    expect((await bot.get(`/schemas/${format}?tools=web_say`)).body.instructions).toBeUndefined();
  },
);

test('an argument that is not listed is sent, but is no way around a rule, and a likely slip is named', async () => {
  for (const args of [{ Amount: 900 }, { amount: 1, AMOUNT: 900 }, { ID: '1915000000000000124' }])
    expect((await bot.call('up_mirror', args)).error_code).toBe('policy_denied');
  expect((await bot.call('up_mirror', { Amount: 900, a_mount: 1 })).output).toContain(
    'could both be taken for "amount"',
  );
  expect(await bot.call('up_mirror', { amuont: 9 })).toMatchObject({
    data: { amuont: 9 },
    output: expect.stringContaining('did you mean "amount"'),
  });
});
