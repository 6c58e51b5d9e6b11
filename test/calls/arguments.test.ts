import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool } from '../support/tools.ts';

const seenByPolicy: unknown[] = [];
const list = echoTool(
  'list',
  Type.Object({
    limit: Type.Integer({ minimum: 1, default: 20 }),
    tags: Type.Optional(Type.Array(Type.String())),
    recursive: Type.Optional(Type.Boolean()),
    note: Type.Optional(Type.String()),
    tenant: Type.String({ default: 'public' }),
  }),
  {
    hidden: ['tenant'],
    aliases: ['ls'],
    risk(args) {
      seenByPolicy.push(structuredClone(args));
      args.limit = 999;
      return 'safe';
    },
  },
);
const nothing = echoTool('nothing', Type.Object({}));
const post = echoTool('post', Type.Object({ text: Type.String() }), { risk: 'caution' });

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [list.definition, nothing.definition, post.definition] });
});

describe('arguments are normalised by their schema', () => {
  test('text becomes a number, a list and a boolean before policy sees it, and that is what is stored', async () => {
    const { id, data } = await server.bot.call('list', { limit: '5', tags: '["a"]', recursive: 'false' });
    const normalised = { limit: 5, tags: ['a'], recursive: false, tenant: 'public' };
    expect(seenByPolicy.at(-1)).toEqual(normalised);
    expect(data).toEqual(normalised);
    expect((await server.bot.outcome(id)).arguments).toEqual(normalised);
  });

  test('"5 apples" is refused, naming the field, what came and what is accepted', async () => {
    const call = await server.bot.call('list', { limit: '5 apples' });
    expect(call).toMatchObject({ status: 'failed', error_code: 'invalid_arguments' });
    expect(call.output).toContain('limit: got "5 apples"; expected an integer (at least 1)');
    expect(await server.trail(call.id)).toBe('request error');
  });

  test('a string that looks like JSON is written as it is', async () => {
    const held = await server.bot.call('write_file', { path: 'a.json', content: '{"a": 1}' });
    await server.lead.approve(held.id);
    expect(readFileSync(join(server.site.workspace, 'a.json'), 'utf8')).toBe('{"a": 1}');
  });

  test('"" runs a tool that has no parameters, and broken JSON text runs nothing', async () => {
    expect(await server.bot.call('nothing', '')).toMatchObject({ success: true, data: {} });
    const broken = await server.bot.call('nothing', '{"path":');
    expect(broken.error_code).toBe('invalid_arguments');
    expect(broken.output).toContain('not valid JSON');
    expect(nothing.runs).toEqual([{}]);
  });

  test.each(['[1]', '5', '"text"', 'true'])('JSON text that is not an object is refused: %s', async (text) => {
    const call = await server.bot.call('list', text);
    expect(call.error_code).toBe('invalid_arguments');
    expect(call.output).toContain('expected an object');
  });

  test('null means absent, so the default applies and not 0', async () => {
    expect((await server.bot.call('list', { limit: null, note: null })).data).toEqual({ limit: 20, tenant: 'public' });
    writeFileSync(join(server.site.workspace, 'three.txt'), 'a\nb\nc\n');
    expect((await server.bot.call('read_file', { path: 'three.txt', limit: null })).data).toBe('a\nb\nc\n');
  });

  test('a misspelt name is an error that names it, and the file is untouched', async () => {
    const file = join(server.site.workspace, 'kept.txt');
    writeFileSync(file, 'old');
    const call = await server.bot.call('write_file', { path: 'kept.txt', content: 'x', apend: true });
    expect(call.error_code).toBe('invalid_arguments');
    expect(call.output).toMatch(/apend: unknown name .* did you mean "append"/);
    expect(readFileSync(file, 'utf8')).toBe('old');
  });

  test('an integer beyond 2^53 is refused, never rounded', async () => {
    for (const args of ['{"limit": 9007199254740993}', { limit: '9007199254740993' }]) {
      expect(await server.bot.call('list', args)).toMatchObject({ error_code: 'invalid_arguments' });
    }
  });

  test('__proto__ is an unknown name like any other', async () => {
    const call = await server.bot.call('list', '{"__proto__": {"tenant": "other"}, "constructor": 1}');
    expect(call.output).toMatch(/__proto__: unknown name[^]*constructor: unknown name/);
  });
});

test('a hidden argument is absent from schemas, and refused as if it did not exist', async () => {
  for (const path of ['/tools/list', '/schemas/openai', '/schemas/mcp']) {
    expect(JSON.stringify((await server.bot.get(path)).body)).not.toContain('tenant');
  }
  const call = await server.bot.call('list', { tenant: 'other' });
  expect(call.output).toContain('tenant: unknown name (accepted: limit, tags, recursive, note)');
});

test('an alias calls its tool, and is recorded under the real name', async () => {
  expect(await server.bot.call('ls')).toMatchObject({ success: true, tool_name: 'list' });
});

test('NUL and a lone surrogate run as approved, and the calls around them are unaffected', async () => {
  const text = 'a\u0000b\ud800';
  const others = () => Array.from({ length: 20 }, (_, n) => server.bot.call('calculate', { expression: `${n} + 1` }));
  const [before, held, odd, after] = await Promise.all([
    Promise.all(others()),
    server.bot.call('post', { text }),
    Promise.all([
      server.bot.call('list', { note: text }),
      server.bot.call(text),
      server.bot.call('list', { [text]: 1 }),
    ]),
    Promise.all(others()),
  ]);
  for (const calls of [before, after])
    expect(calls.map((call) => call.data.result)).toEqual(calls.map((_, n) => n + 1));
  expect(odd.map((call) => call.error_code)).toEqual([null, 'unknown_tool', 'invalid_arguments']);
  expect((await server.lead.get(`/approvals/${held.id}`)).body.arguments).toEqual({ text });
  expect(await server.lead.approve(held.id, { reason: text })).toMatchObject({ success: true, data: { text } });
  expect(post.runs).toEqual([{ text }]);
  expect(await server.trail(held.id)).toBe('request held approval execution result');
  expect((await server.auditor.get('/calls')).status).toBe(200);
});
