import { setImmediate as yieldOnce } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ToolError, Type } from '../../src/sdk/index.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';
import { gatedTool, tool } from '../support/tools.ts';

const state = () => ({ items: [] });
const add = tool('add', {
  inputSchema: Type.Object({ item: Type.String() }),
  state,
  async run({ item }, ctx) {
    const before = ctx.state.items;
    await yieldOnce();
    ctx.state.items = [...before, item];
    if (item === 'bad') throw new ToolError('Not that.');
    return ctx.state.items.length;
  },
});
const show = tool('show', { state, run: (_args, ctx) => ctx.state.items });
const [A, B] = ['a', 'b'].map((id) => ({ 'toolbooth-session': id }));

test('state belongs to a principal and a session, outlives a restart, and is fresh with no session', async () => {
  const first = await startServer({ tools: [add, show] });
  await first.bot.call('add', { item: 'tea\0\ud800' }, A);
  await first.bot.call('add', { item: 'jam' });
  await first.stop();
  const { bot, rival } = await startServer({ tools: [add, show], site: first.site });
  const seen = await Promise.all([
    bot.call('show', {}, A),
    bot.call('show', {}, B),
    rival.call('show', {}, A),
    bot.call('show'),
  ]);
  expect(seen.map(({ data }) => data.length)).toEqual([1, 0, 0, 0]);
});

test.for([1, 2])('concurrent calls of one conversation lose no update, on %i replica(s)', async (count, context) => {
  if (count > 1) needsPostgres(context);
  const one = await startServer({ tools: [add, show] });
  const two = count > 1 ? await startServer({ tools: [add, show], site: one.site }) : one;
  const items = Array.from({ length: 40 }, (_, n) => String(n + 10));
  await Promise.all(items.map((item, n) => (n % 2 ? one : two).bot.call('add', { item }, A)));
  expect((await one.bot.call('show', {}, A)).data.sort()).toEqual(items);
});

test('a call that fails, or would make the state too large, leaves it as it was', async () => {
  const { bot } = await startServer({ tools: [add, show], config: { limits: { state_bytes: 100 } } });
  await bot.call('add', { item: 'tea' }, A);
  await bot.call('add', { item: 'bad' }, A);
  expect((await bot.call('add', { item: 'x'.repeat(100) }, A)).output).toContain('limits.state_bytes');
  expect((await bot.call('show', {}, A)).data).toEqual(['tea']);
});

test('a call that holds the state keeps only its own conversation waiting, and only until it is stopped', async () => {
  const hog = gatedTool('hog', { state, obedient: false });
  const hasty = { ...show, name: 'hasty', timeoutSeconds: 0.05 };
  const { bot } = await startServer({
    tools: [hog.definition, add, hasty],
    config: { calls: { abort_grace_seconds: 0.05 } },
  });
  await bot.post('/execute?wait=0', { name: 'hog' }, A);
  const id = await hog.started;
  expect((await bot.call('add', { item: 'tea' }, B)).data).toBe(1);
  expect((await bot.call('hasty', {}, A)).error_code).toBe('timeout');
  const behind = bot.call('add', { item: 'tea' }, A);
  await bot.post(`/calls/${id}/cancel`);
  expect((await behind).data).toBe(1);
});

test('conversations do not share the object that state() gives, and what JSON would lose is refused', async () => {
  const shared = { items: [] };
  const push = tool('push', { state: () => shared, run: (_args, ctx) => ctx.state.items.push(1) });
  const lossy = tool('lossy', { state: () => ({ seen: new Set() }) });
  const { bot, rival } = await startServer({ tools: [push, lossy] });
  expect([(await bot.call('push', {}, A)).data, (await rival.call('push', {}, A)).data]).toEqual([1, 1]);
  expect((await bot.call('lossy', {}, A)).error_code).toBe('tool_error');
});

test('the state that a dead replica held is free once its call has lapsed', async () => {
  const { bot, db } = await startServer({ tools: [add] });
  const { id } = await bot.call('add', { item: 'tea' }, A);
  await db.query('UPDATE session_states SET holder = $1', [id]);
  expect((await bot.call('add', { item: 'jam' }, A)).data).toBe(2);
});
