import { once } from 'node:events';
import { symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { secondsToFinish } from '../../src/app.ts';
import { loadConfig } from '../../src/config/load.ts';
import { later } from '../support/cleanup.ts';
import { ledger, release } from '../support/ledger.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { CLI, launch, serving, startProcess } from '../support/process.ts';
import { client } from '../support/api.ts';
import { userProject } from '../support/project.ts';
import { needsPostgres, newSite } from '../support/storage.ts';

test('SIGTERM releases waiting requests, refuses new calls, and lets running ones end', async () => {
  const site = await newSite();
  const server = await startProcess(site, { server: { log_level: 'info', shutdown_seconds: 100 } });
  const running = server.bot.call('tip', { memo: 'running', until: 'go' });
  const waiting = server.bot.post('/execute?wait=300', { name: 'pay', arguments: { memo: 'held' } });
  await expect.poll(async () => (await server.bot.get('/calls')).body.calls).toHaveLength(2);

  server.child.kill('SIGTERM');
  expect(await waiting).toMatchObject({ status: 202, body: { status: 'pending' } });
  expect((await server.nobody.get('/ready')).body).toMatchObject({ status: 503, code: 'shutting_down' });
  expect(await server.bot.call('tip', { memo: 'late' })).toMatchObject({ status: 503, code: 'shutting_down' });
  release(site, 'go');
  expect(await running).toMatchObject({ success: true });
  expect((await server.exited).code).toBe(0);
  expect(ledger(site).map(({ memo }) => memo)).toEqual(['running']);
});

test('a call that would outlast server.shutdown_seconds is told to stop, and its ending is stored', async () => {
  const site = await newSite();
  const server = await startProcess(site, { server: { shutdown_seconds: 4 } });
  const running = server.bot.call('tip', { memo: 'a', until: 'never' });
  await expect.poll(() => ledger(site)).toHaveLength(1);
  expect((await server.kill('SIGINT')).code).toBe(0);
  const call = await running;
  expect(call).toMatchObject({ status: 'cancelled', output: expect.stringContaining('shut down') });
  expect(await (await startProcess(site)).bot.outcome(call.id)).toMatchObject(call);
});

test("a tool's stray rejection is logged without its secrets, and the server goes on", async () => {
  const site = await newSite();
  const module = join(site.root, 'careless.mjs');
  writeFileSync(
    module,
    `export default {
      name: 'careless', description: 'Forgets an await.', risk: 'safe',
      inputSchema: { type: 'object', properties: { pin: { type: 'string', secret: true } } },
      run({ pin }, { log }) {
        log.info({ sent: 'pin=' + pin }, 'Sending');
        Promise.reject(new Error('stray'));
        throw new Error('refused ' + pin);
      },
    };`,
  );
  const server = await startProcess(site, { modules: [module] });
  const { id } = await server.bot.call('careless', { pin: 'swordfish' });
  await server.prints(/rejected with no handler/);
  expect((await server.nobody.get('/ready')).status).toBe(200);
  const { stderr } = await server.kill('SIGTERM');
  expect(stderr).toMatch(new RegExp(`"call_id":"${id}".*refused \\[redacted\\]`));
  expect(stderr).not.toContain('swordfish');
});

test('SIGTERM to `npm start` stops the server too', async () => {
  const { workspace, env } = await userProject();
  for (const name of ['package.json', 'dist']) symlinkSync(join(PACKAGE_ROOT, name), join(workspace, name));
  const npm = await serving(launch('npm', ['start'], workspace, env));
  // This settles only when every process that holds its output has ended.
  await npm.kill('SIGTERM');
  await expect(fetch(`${npm.url}/health`)).rejects.toThrow('fetch failed');
});

test('a server whose log nobody reads any more still stops', async () => {
  const server = await startProcess(await newSite());
  server.child.stderr.destroy();
  expect((await server.kill('SIGTERM')).code).toBe(0);
});

test.each([
  [25, 20],
  [10, 5],
  [4, 2],
  [0, 0],
])('of %d seconds for a shutdown, running calls get %d', (seconds, share) => {
  const config = loadConfig({ cwd: '/', env: {}, inCode: { server: { shutdown_seconds: seconds } } });
  expect(secondsToFinish(config)).toBe(share);
});

/** A way to PostgreSQL that can go silent, with every connection left open. */
async function freezableLink(databaseUrl: string) {
  const [url, sockets] = [new URL(databaseUrl), new Set<Socket>()];
  const target = { port: Number(url.port || 5432), host: url.hostname };
  let isFrozen = false;
  const proxy = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect(target);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => {}).on('data', (bytes) => isFrozen || to.write(bytes));
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  later(() => [proxy.close(), sockets.forEach((socket) => socket.destroy())]);
  url.host = `127.0.0.1:${proxy.address().port}`;
  return { url: url.href, freeze: () => (isFrozen = true) };
}

test('with PostgreSQL hanging, running calls are still told to stop, and the process ends when its time is up', async (context) => {
  needsPostgres(context);
  const site = await newSite();
  const link = await freezableLink(site.url);
  const module = join(site.root, 'slow.mjs');
  writeFileSync(
    module,
    `export default {
      name: 'slow', description: 'Runs until it is told to stop.', risk: 'safe', inputSchema: { type: 'object' },
      run: (_, { signal }) => new Promise((end) => {
        signal.onabort = () => end(console.log('told to stop'));
        console.log('under way');
      }),
    };`,
  );
  // No query gives up in the life of this test, so only the deadline can end the process.
  const server = await startProcess(site, {
    modules: [module],
    database: { url: link.url, timeout_seconds: 600 },
    server: { log_level: 'info', shutdown_seconds: 2 },
  });
  server.bot.call('slow', {}).catch(() => {});
  await server.prints(/under way/);
  link.freeze();
  expect(await server.kill('SIGTERM')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('told to stop'),
    stderr: expect.stringContaining('server.shutdown_seconds) is up'),
  });
});

test('SIGHUP reloads, and drops nothing', async () => {
  const site = await newSite();
  const server = await startProcess(site);
  const running = server.bot.call('tip', { memo: 'running', until: 'go' });
  await expect.poll(() => ledger(site)).toHaveLength(1);
  server.child.kill('SIGHUP');
  await server.prints(/Reloaded the configuration/);
  expect((await server.nobody.get('/ready')).status).toBe(200);
  release(site, 'go');
  expect(await running).toMatchObject({ success: true });
});

// Runs its arguments on a pseudo-terminal, closes that at the first line of stdin, and exits as they do.
const HANG_UP = `
import os, pty, select, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
print('pid', pid, flush=True)
while 0 not in select.select([0, terminal], [], [])[0]:
    os.write(1, os.read(terminal, 65536))
os.close(terminal)
print('hung up', flush=True)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`;

test.for(['serve', 'mcp'])('a call outlives the terminal of "toolbooth %s"', async (command) => {
  const project = await userProject();
  const modules = [join(import.meta.dirname, '../fixtures/ledger.mjs')];
  writeFileSync(join(project.workspace, 'toolbooth.yaml'), JSON.stringify({ modules }));
  const env = { ...project.env, TOOLBOOTH_URL: '' };
  const terminal = launch('python3', ['-c', HANG_UP, process.execPath, CLI, command], project.workspace, env);
  const [, pid] = await terminal.prints(/pid (\d+)/);
  later(() => terminal.child.exitCode ?? process.kill(Number(pid), 'SIGKILL'));
  await terminal.prints(/Try:/);
  const agent = client(project.env.TOOLBOOTH_URL);
  const running = agent.call('tip', { memo: 'running', until: 'go' });
  await expect.poll(() => ledger(project)).toHaveLength(1);

  terminal.child.stdin.write('\n');
  await terminal.prints(/hung up/);
  // `mcp` has lost its client, and shuts down in good order. `serve` goes on until it is told to stop.
  if (command === 'mcp') await expect.poll(async () => (await agent.get('/ready')).status).toBe(503);
  release(project, 'go');
  expect(await running).toMatchObject({ success: true });
  if (command === 'serve') {
    expect((await agent.call('calculate', { expression: '1' })).success).toBe(true);
    process.kill(Number(pid), 'SIGTERM');
  }
  expect((await terminal.exited).code).toBe(0);
});
