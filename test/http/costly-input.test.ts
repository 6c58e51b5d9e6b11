import { expect, test } from 'vitest';
import { startServer } from '../support/server.ts';

const { bot, root } = await startServer();

test('an object with too many names is refused at the door, also as text', async () => {
  const args = Object.fromEntries(Array.from({ length: 100_001 }, (_, at) => [`k${at}`, 1]));
  for (const given of [args, JSON.stringify(args)]) {
    expect(await bot.post('/execute', { name: 'calculate', arguments: given })).toMatchObject({
      status: 413,
      body: { detail: expect.stringContaining('more than 100000 names') },
    });
  }
});

test('a key with too many selectors is refused before any is compiled', async () => {
  const { body } = await root.post('/keys', { name: 'many', roles: ['agent'], tools: Array(2001).fill('x') });
  expect(body.detail).toBe('Invalid body: tools: has more than 2000 selectors; use globs');
});
