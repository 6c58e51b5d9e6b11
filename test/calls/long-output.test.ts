import fc from 'fast-check';
import { expect, test } from 'vitest';
import { success } from '../../src/calls/ending.ts';
import { fitOutput, wholeOutputOf } from '../../src/calls/run/long-output.ts';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { KEYS, keySettings } from '../support/api.ts';
import { mcpClient, textOf } from '../support/mcp.ts';
import { startServer } from '../support/server.ts';
import { tool } from '../support/tools.ts';

const LIMIT = 2000;
const lines = (count: number) => Array.from({ length: count }, (_, at) => `line ${at} 😀`).join('\n');
const LONG = lines(700);
const SECRET = 'sk-Zq81mXw04LpTb7Yc';
const tools = [
  tool('text', { run: () => LONG }),
  tool('rows', { run: () => LONG.split('\n') }),
  tool('shown', { run: () => 'hidden', present: () => LONG }),
  tool('fails', { run: () => Promise.reject(new ToolError(LONG)) }),
  tool('asks', { risk: 'caution', run: () => LONG }),
  tool('documented', { documents: LONG }),
  tool('huge', { run: () => 'é'.repeat(60_000) }),
  tool('leaks', {
    inputSchema: Type.Object({ key: Type.String({ secret: true }) }),
    run: ({ key }) => `${LONG}\nkey ${key}`,
  }),
];
const keys = keySettings.map((key) => ({
  ...key,
  ...{ rival: { tools: ['text'], preset: 'paranoid' }, root: { tools: ['text', '!read_result'] } }[key.name],
}));
const server = await startServer({
  tools,
  config: {
    auth: { keys },
    limits: { output_characters: LIMIT, data_bytes: 100_000 },
    workflows: [{ name: 'both', description: 'Both.', mode: 'parallel', steps: [{ tool: 'text' }, { tool: 'text' }] }],
  },
});
const { bot } = server;

/** Does what each mark says, as a model would, and puts the text together. */
async function readAll(output: string, call = async (args) => (await bot.call('read_result', args)).output) {
  let whole = '';
  for (let page = output; ; ) {
    expect([page.length <= LIMIT, page.isWellFormed()]).toEqual([true, true]);
    const mark = [...page.matchAll(/\n\[[^\n]*call read_result with (\{.*?\})\.\]/g)].at(-1);
    if (mark === undefined) return whole + page.replace(/\n\[This is the end, at \d+ characters\.\]$/, '');
    whole += page.slice(0, mark.index);
    page = await call(JSON.parse(mark[1]));
  }
}

test.for([
  ['text', LONG],
  ['rows', JSON.stringify(LONG.split('\n'))],
  ['shown', LONG],
  ['fails', LONG],
  ['documented', expect.stringContaining(LONG)],
])('the whole output of %s can be read by following the marks', async ([name, whole]) => {
  const { output, metadata } = await bot.call(name);
  expect([await readAll(output), metadata.truncated]).toEqual([whole, true]);
});

test('so can that of a held call, over MCP and through wait_for_call', async () => {
  const { id } = await bot.call('asks');
  await server.lead.approve(id);
  const { call } = await mcpClient(server.url);
  const first = textOf(await call('wait_for_call', { id })).replace('[asks: succeeded]\n', '');
  expect(await readAll(first, async (args) => textOf(await call('read_result', args)))).toBe(LONG);
});

test("a workflow's output leads to the whole of each step's", async () => {
  const { id } = await bot.call('both');
  const { output: text } = await bot.call('read_result', { id, search: 'line 699' });
  expect(text).toContain('is not in what was kept');
  const steps = [...text.matchAll(/"id": "(.+?)"/g)].map(([, step]) =>
    bot.call('read_result', { id: step, search: 'line 699' }),
  );
  expect((await Promise.all(steps)).map(({ output }) => output)).toEqual(
    Array(2).fill(expect.stringContaining('line 699 😀')),
  );
});

test("a command's output keeps the end of each stream, and its middle can be searched", async () => {
  const { id, output } = await bot.call('execute_shell', { command: 'seq 1 5000; seq 24000 29000 >&2; exit 3' });
  expect(output).toMatch(/^1\n2\n.*read_result.*\n5000\n\[stderr\]\n24000\n.*read_result.*\n29000\n\[Exit code 3\]$/s);
  const found = (await bot.call('read_result', { id, search: '4567' })).output;
  const [[, offset], other] = found.matchAll(/^\[offset (\d+)\] 2?4567$/gm);
  expect(other).toBeDefined();
  expect((await bot.call('read_result', { id, offset, length: 9 })).data.text).toBe('4567\n4568');
});

test('a search gives every match once, in any letter case, and says how to get those that do not fit', async () => {
  const { id } = await bot.call('text');
  const found: string[] = [];
  for (let offset = 0; offset !== null; ) {
    const { data, output } = await bot.call('read_result', { id, offset, search: 'LINE 1' });
    expect(output.includes(`"offset": ${data.next_offset}`)).toBe(data.next_offset !== null);
    found.push(...data.text.split('\n').map((entry) => entry.replace(/^\[offset \d+\] /, '')));
    offset = data.next_offset;
  }
  expect(found).toEqual(LONG.split('\n').filter((line) => line.startsWith('line 1')));
  expect((await bot.call('read_result', { id, search: 'line .*' })).output).toBe('"line .*" is not in the result.');
});

test('the rest is as scrubbed as the start, and what present hid stays hidden', async () => {
  const whole = await readAll((await bot.call('leaks', { key: SECRET })).output);
  expect([whole.includes(SECRET), whole.endsWith('key [redacted]')]).toEqual([false, true]);
  const { id } = await bot.call('shown');
  expect((await bot.call('read_result', { id, search: 'hidden' })).data.text).toBe('');
});

test('only the same principal, session and attributes can read it', async () => {
  const own = { 'toolbooth-session': 'one', 'toolbooth-attributes': '{"customer":1}' };
  const { id } = await bot.call('text', {}, own);
  const tries = [
    bot.call('read_result', { id }, own),
    bot.call('read_result', { id }, { ...own, 'toolbooth-session': 'two' }),
    bot.call('read_result', { id }, { ...own, 'toolbooth-attributes': '{"customer":2}' }),
    server.rival.call('read_result', { id }, own),
    bot.call('read_result', { id: 'none' }),
  ];
  expect((await Promise.all(tries)).map(({ error_code: code }) => code)).toEqual([
    null,
    ...Array(4).fill('tool_error'),
  ]);
});

test('a key has the tool without naming it, and is never asked about it, unless it is excluded', async () => {
  const { id } = await server.rival.call('text');
  await server.lead.approve(id);
  expect((await server.rival.call('read_result', { id })).status).toBe('succeeded');
  expect((await server.root.call('text')).output).toMatch(/are left out \(limits.output_characters\)\.\]$/);
  expect(await (await mcpClient(server.url, '2025-11-25', KEYS.root)).names()).not.toContain('read_result');
});

test('no more than limits.data_bytes is kept, and the end says so', async () => {
  const { id } = await bot.call('huge');
  expect((await bot.call('read_result', { id, offset: 49_000 })).output).toMatch(
    /é\n\[Truncated: the last 10\d{3} characters were not kept/,
  );
  expect((await bot.call('read_result', { id, offset: 99_000 })).output).toContain('The result has only');
});

test('a cut always fits, and its marks account for every character', () => {
  const selection = { find: () => ({ isCompanion: true }) };
  const part = fc.tuple(fc.constantFrom('a', '😀', 'b\n'), fc.nat(900)).map(([unit, times]) => unit.repeat(times));
  fc.assert(
    fc.property(
      part,
      part,
      fc.integer({ min: 500, max: 2000 }),
      fc.constantFrom(undefined, [], ['[two]']),
      (one, two, limit, sections) => {
        const [whole, limits] = [`${one}[two]${two}`, { output_characters: limit, data_bytes: 1e6 }];
        const { outcome } = fitOutput(success(whole), { id: crypto.randomUUID(), selection, limits, sections });
        const restored = outcome.output.replace(/\n\[Truncated: characters (\d+) to (\d+).*\]\n?/g, (_, from, to) =>
          whole.slice(from, to),
        );
        expect([
          restored,
          wholeOutputOf(outcome),
          outcome.output.length <= limit,
          outcome.output.isWellFormed(),
        ]).toEqual([whole, whole, true, true]);
      },
    ),
    { seed: 15, numRuns: 500 },
  );
});
