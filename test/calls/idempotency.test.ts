import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { echoTool, gatedTool } from '../support/tools.ts';

const schema = Type.Object({ a: Type.String(), b: Type.Optional(Type.Integer()) });
const safe = echoTool('safe', schema);
const risky = echoTool('risky', schema, { risk: 'dangerous' });
const slow = gatedTool('slow');
const key = (value: string) => ({ 'idempotency-key': value });
const runsOf = (runs: unknown[], a: string) => runs.filter((args) => args.a === a).length;
const idsOf = (calls: { id: string }[]) => new Set(calls.map((call) => call.id));

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [safe.definition, risky.definition, slow.definition] });
});

test('the same request under the same key is the same call, whatever the order of its names', async () => {
  const first = await server.bot.call('safe', { a: 'again', b: 1 }, key('k1'));
  expect(await server.bot.call('safe', '{"b": 1, "a": "again"}', key('"k1"'))).toEqual(first);
  expect(runsOf(safe.runs, 'again')).toBe(1);
  expect(await server.trail(first.id)).toBe('request approval execution result');
});

test('forty requests under one key at the same moment run the tool once', async () => {
  const calls = await Promise.all(Array.from({ length: 40 }, () => server.bot.call('safe', { a: 'race' }, key('k2'))));
  expect(idsOf(calls).size).toBe(1);
  expect(runsOf(safe.runs, 'race')).toBe(1);
});

test('a retry of a running call gets it as it stands, and can wait for it', async () => {
  const first = server.bot.call('slow', {}, key('k3'));
  const id = await slow.started;
  expect(await server.bot.post('/execute', { name: 'slow' }, key('k3'))).toMatchObject({ status: 202, body: { id } });
  const waiting = server.bot.post('/execute?wait=60', { name: 'slow' }, key('k3'));
  slow.open();
  expect((await waiting).body).toEqual(await first);
  expect(slow.runs).toEqual([id]);
});

test('a key cannot be given another request, and what was held is what runs', async () => {
  const write = (content: string) =>
    server.bot.post('/execute', { name: 'write_file', arguments: { path: 'k.txt', content } }, key('K'));
  const held = await write('one');
  expect(await write('two')).toMatchObject({ status: 422, body: { code: 'idempotency_key_reused' } });
  await server.lead.approve(held.body.id);
  expect(readFileSync(join(server.site.workspace, 'k.txt'), 'utf8')).toBe('one');
  expect(await write('one')).toMatchObject({ status: 200, body: { id: held.body.id, success: true } });
});

test("one principal's key means nothing to another", async () => {
  const calls = [
    await server.bot.call('safe', { a: 'mine' }, key('k4')),
    await server.rival.call('safe', { a: 'x' }, key('k4')),
  ];
  expect(calls.map((call) => call.data.a)).toEqual(['mine', 'x']);
});

test('a looping model asks a person once, until that call is decided', async () => {
  const calls = await Promise.all(Array.from({ length: 20 }, () => server.bot.call('risky', { a: 'loop' })));
  expect(idsOf(calls).size).toBe(1);
  await server.lead.approve(calls[0].id);
  expect(await server.bot.call('risky', { a: 'loop' })).toMatchObject({ status: 'pending' });
  expect(runsOf(risky.runs, 'loop')).toBe(1);
});

test('held calls are apart if their principal, session, attributes, arguments or key differ', async () => {
  const args = { a: 'apart' };
  const calls = [
    await server.bot.call('risky', args),
    await server.rival.call('risky', args),
    await server.bot.call('risky', args, { 'toolbooth-session': 's' }),
    await server.bot.call('risky', args, { 'toolbooth-attributes': '{"customer":1}' }),
    await server.bot.call('risky', { ...args, b: 1 }),
    await server.bot.call('risky', args, key('k5')),
    await server.bot.call('risky', args, key('k6')),
  ];
  expect(idsOf(calls).size).toBe(calls.length);
});

test('allowed calls with no key each run', async () => {
  await Promise.all([server.bot.call('safe', { a: 'twice' }), server.bot.call('safe', { a: 'twice' })]);
  expect(runsOf(safe.runs, 'twice')).toBe(2);
});
