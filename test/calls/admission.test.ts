import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, gatedTool } from '../support/tools.ts';

const schema = Type.Object({ n: Type.Optional(Type.Integer()) });
const remember = { scope: 'tool', expires_seconds: 3600 };

/** A server with one slot, which `fill` takes until `slow.open` is called. */
async function withOneSlot(tools: unknown[], { calls = {}, ...config } = {}) {
  const slow = gatedTool('slow');
  const server = await startServer({
    tools: [slow.definition, ...tools],
    config: { calls: { concurrency: 1, ...calls }, ...config },
  });
  const fill = () => server.rival.post('/execute?wait=0', { name: 'slow' });
  const untilWaiting = () => expect.poll(() => server.app.pipeline.load.waiting).toBe(1);
  return { ...server, slow, fill, untilWaiting };
}

describe('a call that has waited for its slot', () => {
  test('is held if its grant was revoked meanwhile', async () => {
    const pay = echoTool('pay', schema, { risk: 'caution' });
    const server = await withOneSlot([pay.definition]);
    await server.lead.approve((await server.bot.call('pay', { n: 1 })).id, { remember });
    await server.fill();
    const waiting = server.bot.call('pay', { n: 2 });
    await server.untilWaiting();
    await server.lead.delete(`/grants/${(await server.lead.get('/grants')).body.grants[0].id}`);
    server.slow.open();
    expect([(await waiting).status, pay.runs]).toEqual(['pending', [{ n: 1 }]]);
    expect((await server.bot.call('calculate', { expression: '1' })).success).toBe(true);
  });

  test('is held if its risk has risen meanwhile', async () => {
    let risk = 'safe';
    const pay = echoTool('pay', schema, { risk: () => risk });
    const server = await withOneSlot([pay.definition]);
    await server.fill();
    const waiting = server.bot.call('pay');
    await server.untilWaiting();
    risk = 'dangerous';
    server.slow.open();
    expect([(await waiting).status, pay.runs]).toEqual(['pending', []]);
  });
});

test('a repeat finds its call or its turn while the server is full, and the turn stays as it was', async () => {
  const note = echoTool('note', schema);
  const slow = gatedTool('slow');
  const config = { calls: { concurrency: 3, queue_size: 0 } };
  const server = await startServer({ tools: [note.definition, slow.definition], config });
  const content = [
    { type: 'tool_use', id: 'a', name: 'note', input: { n: 1 } },
    { type: 'tool_use', id: 'b', name: 'nothing', input: {} },
  ];
  const turn = async (blocks = content) =>
    (await server.bot.post('/turns', { role: 'assistant', content: blocks }, { 'idempotency-key': 't' })).body;
  const call = () => server.bot.call('note', { n: 2 }, { 'idempotency-key': 'c' });
  const first = [await turn(), await call()];
  expect(first[0].calls.map(({ status }) => status)).toEqual(['succeeded', 'failed']);
  for (const n of [1, 2]) await server.bot.post('/execute?wait=0', { name: 'slow', arguments: { n } });
  expect((await server.bot.call('note')).code).toBe('overloaded');
  expect([await turn(), await call()]).toEqual(first);
  expect((await server.bot.get(`/turns/${first[0].id}`)).body).toEqual(first[0]);
  expect((await turn([{ ...content[0], input: { n: 9 } }, content[1]])).code).toBe('idempotency_key_reused');
  expect(note.runs).toEqual([{ n: 1 }, { n: 2 }]);
});

test('a rate limit counts only the calls that were made', async () => {
  const [note, ask] = [echoTool('note', schema), echoTool('ask', schema, { risk: 'caution' })];
  const server = await withOneSlot([note.definition, ask.definition], {
    calls: { queue_size: 0 },
    limits: { pending_calls: 1 },
    policy: { rate_limits: [{ tools: ['note', 'ask'], calls: 3, per_seconds: 3600 }] },
  });
  const codes = async (name: string) => {
    const answers = [];
    for (const n of [1, 2, 3]) answers.push(await server.bot.call(name, { n }));
    return answers.map(({ code, error_code, status }) => code ?? error_code ?? status).join(' ');
  };
  const { body: filler } = await server.fill();
  expect(await codes('note')).toBe('overloaded overloaded overloaded');
  expect(await codes('ask')).toBe('pending too_many_pending too_many_pending');
  server.slow.open();
  await server.rival.outcome(filler.id);
  expect(await codes('note')).toBe('succeeded succeeded rate_limited');
});

test('identical requests that join one held call count once', async () => {
  const ask = echoTool('ask', schema, { risk: 'caution' });
  const policy = { rate_limits: [{ calls: 5, per_seconds: 3600 }] };
  const server = await startServer({ tools: [ask.definition], config: { policy } });
  const joined = await Promise.all([0, 0, 0, 0, 0].map((n) => server.bot.call('ask', { n })));
  expect(new Set(joined.map(({ id }) => id)).size).toBe(1);
  const later = [];
  for (const n of [1, 2, 3, 4, 5]) later.push((await server.bot.call('ask', { n })).status);
  expect(later.join(' ')).toBe('pending pending pending pending denied');
});

test('a step that has waited for its slot is not made if its workflow was paused meanwhile', async () => {
  const note = echoTool('note', schema);
  const workflows = [{ name: 'settle', description: 'Settle.', steps: [{ tool: 'note' }] }];
  const server = await withOneSlot([note.definition], { workflows });
  await server.fill();
  const { id } = (await server.bot.post('/execute?wait=0', { name: 'settle' })).body;
  await server.untilWaiting();
  const { body: pause } = await server.root.post('/pauses', { tool_name: 'settle' });
  server.slow.open();
  await expect.poll(() => server.app.pipeline.load).toEqual({ running: 0, waiting: 0 });
  expect(note.runs).toEqual([]);
  await server.root.delete(`/pauses/${pause.id}`);
  expect([(await server.bot.outcome(id)).success, note.runs]).toEqual([true, [{}]]);
});

describe('policy sees where a path leads', () => {
  let server: TestServer;
  beforeAll(async () => {
    const readers = ['read_file', 'grep_search', 'list_directory', 'read_pdf', 'own'];
    const rules = [
      { name: 'hr', tools: readers, when: "args.path.startsWith('hr/')", decision: 'deny' },
      { name: 'linked', tools: readers, when: "args.path.startsWith('vault/')", decision: 'deny' },
      { name: 'whole', tools: ['list_directory'], when: "args.path == 'legal'", decision: 'deny' },
      {
        name: 'notes',
        tools: ['write_file', 'delete_path'],
        when: "args.path.startsWith('notes/')",
        decision: 'allow',
      },
      { name: 'api', tools: ['call_api'], when: "args.url.startsWith('https://example.com/api/')", decision: 'allow' },
    ];
    const own = echoTool('own', Type.Object({ path: Type.String() }), { paths: ['path'] });
    server = await startServer({ tools: [own.definition], config: { policy: { rules } } });
    const at = (path: string) => join(server.site.workspace, path);
    for (const folder of ['hr', 'notes', 'legal', 'store']) mkdirSync(at(folder));
    for (const file of ['hr/pay.txt', 'notes/a.md', 'store/key.txt']) writeFileSync(at(file), 'text');
    for (const [link, target] of [
      ['people', 'hr'],
      ['vault', 'store'],
      ['notes/out', 'legal'],
      ['legal/shortcut', 'notes/a.md'],
    ])
      symlinkSync(at(target), at(link));
  });

  test.for([
    ['read_file', './hr/pay.txt', 'deny'],
    ['read_file', 'ROOT/hr/pay.txt', 'deny'],
    ['read_file', 'notes/..//hr/pay.txt', 'deny'],
    ['read_file', 'people/pay.txt', 'deny'],
    ['read_file', 'https://../hr/pay.txt', 'deny'],
    ['read_file', './vault/key.txt', 'deny'],
    ['read_file', 'hr/../notes/a.md', 'allow'],
    ['read_pdf', './hr/pay.txt', 'deny'],
    ['own', './hr/pay.txt', 'deny'],
    ['list_directory', 'hr', 'deny'],
    ['list_directory', './legal/', 'deny'],
    ['list_directory', '.', 'allow'],
    ['grep_search', 'people', 'deny'],
    ['write_file', './notes/new/b.md', 'allow'],
    ['write_file', 'ROOT/notes/b.md', 'allow'],
    ['write_file', 'notes/../b.md', 'ask'],
    ['write_file', 'notes/out/b.md', 'ask'],
    ['delete_path', 'legal/shortcut', 'ask'],
    ['call_api', 'https://example.com/api/orders', 'allow'],
    ['call_api', 'https://example.com/api/../admin', 'ask'],
  ])('%s of %s: %s', async ([name, given, decision]) => {
    const path = given.replace('ROOT', server.site.workspace);
    const args = { write_file: { path, content: '' }, grep_search: { path, pattern: 'x' }, call_api: { url: path } };
    const { body } = await server.bot.post('/policy/check', { name, arguments: args[name] ?? { path } });
    expect(body).toMatchObject({ decision, error_code: decision === 'deny' ? 'policy_denied' : null });
  });

  test('and the call keeps the path as it was written', async () => {
    const { id, success } = await server.bot.call('own', { path: './notes/a.md' });
    expect([success, (await server.bot.outcome(id)).data]).toEqual([true, { path: './notes/a.md' }]);
  });
});
