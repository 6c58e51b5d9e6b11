import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startProcess } from '../support/process.ts';
import { newSite } from '../support/storage.ts';

const MODULE = `
  import { spawn } from 'node:child_process';
  import { createReadStream } from 'node:fs';
  const inputSchema = { type: 'object', properties: { pin: { type: 'string', secret: true } } };
  const tool = (name, rest) => ({ name, description: name, risk: 'safe', inputSchema, run: () => 'done', ...rest });
  const missing = ({ pin }) => new Promise((resolve) => createReadStream('/no/such/' + pin).on('end', resolve));
  let release;
  const released = new Promise((resolve) => (release = resolve));
  // Work that the module began for itself, and that belongs to no call.
  released.then(() => createReadStream('/no/such/cache'));
  export default [
    tool('patient', { run: () => released.then(() => 'through') }),
    tool('release', { run: () => release() }),
    tool('streams', { run: missing }),
    tool('rates', { risk: missing }),
    tool('pays', {
      risk: 'caution',
      run: (args, { signal }) => Promise.race([missing(args), new Promise((paid) => (signal.onabort = () => paid('Paid.')))]),
    }),
    tool('hangs', { risk: 'caution', run: missing }),
    tool('spawns', {
      run: (_, { signal, log }) => new Promise((_, stop) => spawn('sleep', ['60'], { signal }).on('close', stop) && log.info('Spawned')),
    }),
    tool('forgets', { run: ({ pin }) => void Promise.reject(new Error('forgot ' + pin)) }),
  ];`;

test('an error that escapes from a tool costs only its own call, and is logged without its secrets', async () => {
  const site = await newSite();
  const module = join(site.root, 'strays.mjs');
  writeFileSync(module, MODULE);
  const server = await startProcess(site, {
    modules: [module],
    calls: { abort_grace_seconds: 0.5 },
    policy: { preset: 'trusting' },
  });
  const { body: patient } = await server.bot.post('/execute?wait=0', { name: 'patient' });
  const calls = await Promise.all(
    ['streams', 'rates', 'forgets'].map((name) => server.bot.call(name, { pin: 'swordfish' })),
  );
  expect(calls.map(({ error_code }) => error_code)).toEqual(['tool_error', 'tool_error', null]);
  await server.prints(new RegExp(`"call_id":"${calls[0].id}".*ENOENT`));
  await server.prints(/forgot \[redacted\]/);

  // Where the tool has effects, the error does not show that they did not happen.
  expect([await server.bot.call('pays'), await server.bot.call('hangs')]).toMatchObject([
    { status: 'succeeded', output: expect.stringMatching(/nothing caught[^]*Paid/) },
    { status: 'unknown' },
  ]);
  const { body: spawning } = await server.bot.post('/execute?wait=0', { name: 'spawns' });
  await server.prints(/Spawned/);
  await server.bot.post(`/calls/${spawning.id}/cancel`);
  await server.prints(new RegExp(`"call_id":"${spawning.id}".*AbortError`));

  await server.bot.call('release');
  await server.prints(/no\/such\/cache/);
  expect((await server.bot.outcome(patient.id)).data).toBe('through');
  expect((await server.nobody.get('/ready')).status).toBe(200);
  expect(server.printed.stderr).not.toContain('swordfish');
});
