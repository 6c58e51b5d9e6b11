import { expect, test } from 'vitest';
import { ALL_ABOUT_CALLS } from '../support/storage.ts';
import { Type } from '../../src/sdk/index.ts';
import { KEYS, keySettings } from '../support/api.ts';
import { callOf, mcpClient, textOf } from '../support/mcp.ts';
import { startServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

async function shop(more = [], config = {}) {
  const order = Type.Object({ order: Type.String() });
  const track = echoTool('track', order, {
    category: 'shop.orders',
    description: 'Say where an order is. It is slow.',
  });
  const tools = [
    track.definition,
    tool('refund', { category: 'shop.orders', risk: 'dangerous', inputSchema: order }),
    tool('opening_hours', { category: 'shop' }),
    tool('payroll_run', { category: 'shop.payroll' }),
    tool('vault_open', { category: 'vault' }),
    ...more,
  ];
  const keys = keySettings.map((key) =>
    key.key === KEYS.rival ? { ...key, tools: ['track', 'opening_hours', 'search_tools'] } : key,
  );
  return { track, ...(await startServer({ tools, config: { auth: { keys }, ...config } })) };
}

/** For the tests that run no tool of the shop, and so pass none of its documentation gates. */
const shared = await shop();

const TRACK = { command_path: 'orders.track', arguments: { order: 'A' } };

test.for(['openai', 'openai-responses', 'anthropic', 'gemini', 'mcp'])(
  '%s gets one tool for each top category',
  async (format) => {
    const { rival } = shared;
    for (const strict of [false, true]) {
      const { tools } = (await rival.get(`/schemas/${format}?view=hierarchical&strict=${strict}`)).body;
      const offered = (tools[0].functionDeclarations ?? tools).map((each) => each.function ?? each);
      expect(offered.map(({ name }) => name)).toEqual(['shop', 'toolbooth']);
      expect(JSON.stringify(offered[0])).toMatch(/orders.*opening_hours.*command_path.*arguments/);
      expect(JSON.stringify(offered)).not.toMatch(/payroll|vault|refund/);
    }
  },
);

test('a group lists its children, and a wrong path names the bad segment and the nearest', async () => {
  const { bot } = shared;
  expect((await bot.call('shop')).output).toBe(
    'orders (group): 2 tools.\npayroll (group): 1 tool.\nopening_hours: The opening_hours tool.',
  );
  for (const command_path of ['orders', 'shop.orders', ' orders. '])
    expect((await bot.call('shop', { command_path })).data.children).toMatchObject([
      { name: 'refund' },
      { command_path: 'orders.track', description: 'Say where an order is.' },
    ]);
  const wrong = async (args) => (await bot.call('shop', args)).output;
  expect(await wrong({ command_path: 'ordres.track' })).toMatch(/no group "ordres". The nearest are: orders/);
  expect(await wrong({ command_path: 'orders.trak' })).toMatch(
    /shop.orders has no group or tool "trak". The nearest are: track/,
  );
  expect(await wrong({ command_path: 'vault_open' })).toContain('in the tool vault');
  expect(await wrong({ command_path: 'orders', arguments: { order: 'A' } })).toContain('takes no arguments');
  expect(await wrong({ path: 'orders' })).toContain('command_path');
});

test('policy, approvers and the audit see the real tool', async () => {
  const policy = { rules: [{ name: 'not-b', tools: ['track'], when: "args.order == 'B'", decision: 'deny' }] };
  const { bot, lead, events, track } = await shop([], { policy });
  const twice = (args) => bot.call('shop', args).then(() => bot.call('shop', args));
  const call = await twice(TRACK);
  expect([call.tool_name, track.runs]).toEqual(['track', [{ order: 'A' }]]);
  expect((await events(call.id))[0]).toMatchObject({ tool_name: 'track', arguments: { order: 'A' } });
  expect((await bot.call('shop', { ...TRACK, arguments: '{"order":"B"}' })).error_code).toBe('policy_denied');
  expect(
    (await bot.post('/policy/check', { name: 'shop', arguments: { ...TRACK, arguments: { order: 'B' } } })).body.rules,
  ).toEqual(['not-b']);
  await twice({ ...TRACK, command_path: 'orders.refund' });
  expect((await lead.get('/approvals')).body.approvals).toMatchObject([
    { tool_name: 'refund', arguments: { order: 'A' } },
  ]);
});

test('a group can be called at every door, with or without the view', async () => {
  const { bot, url, track } = await shop();
  await bot.call('shop', TRACK);
  const body = { name: 'shop', arguments: TRACK };
  for (const path of ['/function_call', '/tools/shop/execute']) await bot.post(path, body);
  await bot.post('/turns', { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'shop', input: TRACK }] });
  const gemini = await bot.post('/turns', { role: 'model', parts: [{ functionCall: { name: 'shop', args: TRACK } }] });
  expect(gemini.body.messages[0].parts[0].functionResponse.name).toBe('shop');
  for (const [kind, query] of [
    ['2026-07-28', '?view=hierarchical'],
    ['2025-11-25', '?view=hierarchical'],
    ['the first SDK', ''],
  ]) {
    const mcp = await mcpClient(url, kind, KEYS.bot, {}, query);
    expect((await mcp.names()).includes('shop')).toBe(query !== '');
    expect(callOf(await mcp.call('shop', TRACK))).toMatchObject({ status: 'succeeded' });
    expect(textOf(await mcp.call('shop'))).toContain('orders (group)');
  }
  expect(track.runs).toHaveLength(7);
});

test("no answer differs for the tools outside the caller's selection", async () => {
  const full = await shop();
  const bare = await shop([], { tools: ['track', 'opening_hours', 'search_tools'] });
  const paths = [
    '',
    'orders',
    'payroll',
    'payrol',
    'payroll.payroll_run',
    'orders.refund',
    'orders.refnd',
    'refund',
    'vault_open',
  ];
  const answers = async ({ rival }) => {
    const calls = [
      ...paths.map((command_path) => ['shop', { command_path }]),
      ...['vault', 'vaul', 'shop.payroll'].map((name) => [name, {}]),
      ...['order', 'payroll refund tool'].map((query) => ['search_tools', { query }]),
    ];
    const said = await Promise.all(calls.map(([name, args]) => rival.call(name, args)));
    const lists = await Promise.all(
      ['/schemas/openai?view=hierarchical', '/tools?q=the+tool', '/tools?q=vault'].map((path) => rival.get(path)),
    );
    return [said.map(({ error_code, output, data }) => [error_code, output, data]), lists.map(({ body }) => body)];
  };
  expect(await answers(full)).toEqual(await answers(bare));
});

test('a real tool wins a clash of names, and the tools of that group are offered one by one', async () => {
  const { bot } = await shop([tool('vault', { run: () => 'the real one' })]);
  expect((await bot.call('vault')).data).toBe('the real one');
  const { tools, warnings } = (await bot.get('/schemas/anthropic?view=hierarchical')).body;
  expect([tools.some(({ name }) => name === 'vault_open'), warnings]).toEqual([
    true,
    [expect.stringContaining('vault')],
  ]);
});

test('a secret sent through a group is stored nowhere, even under a wrong path', async () => {
  const inputSchema = Type.Object({ pin: Type.String({ secret: true }) });
  const { bot, db } = await shop([tool('unlock', { category: 'vault', inputSchema })]);
  const pin = 'open-sesame-41';
  for (const command_path of ['unlock', 'unlock', 'unlok', ''])
    await bot.call('vault', { command_path, arguments: { pin } });
  for (const args of [
    { command_path: 'unlock', pin },
    { command_path: 'unlock', arguments: pin },
    `{"arguments":{"pin":"${pin}"`,
  ])
    await bot.call('vault', args);
  const rows = await db.query(ALL_ABOUT_CALLS);
  expect(JSON.stringify(rows)).not.toContain('sesame');
});

test('search ranks by what a tool does, and what it finds can be called at once, through its group too', async () => {
  const { bot, track } = await shop([
    tool('wire', { description: 'Transfer money to a bank account.', documents: 'Use IBANs.' }),
  ]);
  const first = async (query: string) => (await bot.get(`/tools?q=${encodeURIComponent(query)}`)).body.tools[0]?.name;
  const queries = [
    'where is my order',
    'transferring MONEY',
    'read a file',
    'calculate',
    'calculte',
    'openingHours',
    'zzzz',
    '(*[',
  ];
  expect(await Promise.all(queries.map(first))).toEqual([
    'track',
    'wire',
    'read_file',
    'calculate',
    'calculate',
    'opening_hours',
    undefined,
    undefined,
  ]);
  expect((await bot.get('/tools?q=order&category=vault')).body.count).toBe(0);

  const found = await bot.call('search_tools', { query: 'where is my order', limit: 1 });
  expect(found.data).toMatchObject([
    { name: 'track', command_path: 'orders.track', input_schema: { required: ['order'] } },
  ]);
  await bot.call('shop', TRACK);
  expect(track.runs).toHaveLength(1);
  expect((await bot.call('search_tools', { query: 'transfer money' })).output).toContain('Use IBANs.');
  expect((await bot.call('wire')).success).toBe(true);
});

test('documentation that a search had no room for does not count as read', async () => {
  const long = tool('wire', { documents: 'Use IBANs. '.repeat(100) });
  const { bot } = await shop([long], { limits: { output_characters: 1000 } });
  expect((await bot.call('search_tools', { query: 'wire' })).output).toContain('These match too: wire');
  expect((await bot.call('wire')).error_code).toBe('documentation_required');
});
