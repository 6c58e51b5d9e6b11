import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, test } from 'vitest';
import { freePort } from '../../bench/support/port.ts';
import { createClient } from '../../src/client/index.ts';
import { KEYS, keySettings } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { CLI, serving, toolbooth } from '../support/process.ts';
import { settingsFor, startServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { signal } from '../support/tools.ts';

const REVISIONS = ['2026-07-28', '2025-11-25'];
const keys = keySettings.map((key) => (key.name === 'rival' ? { ...key, tools: ['calc*'] } : key));
const reloadAt = ({ url }) => createClient({ url, key: KEYS.root }).reload();

/** A configuration file whose modules each have one tool, and a way to serve it as a process. */
async function project() {
  const [site, port] = [await newSite(), await freePort()];
  const file = join(site.root, 'toolbooth.yaml');
  function write(names: string[], more = {}) {
    for (const name of names)
      writeFileSync(
        join(site.root, `${name}.mjs`),
        `export default { name: '${name}', description: 'A tool.', risk: 'safe', inputSchema: { type: 'object' }, run: () => 'done' };`,
      );
    const [modules, server] = [names.map((name) => `${name}.mjs`), { port, shutdown_seconds: 10, stall_seconds: 1 }];
    writeFileSync(file, JSON.stringify(settingsFor(site, { modules, server, auth: { keys }, ...more })));
  }
  write([]);
  return { site, file, write, serve: () => serving(toolbooth(['serve', '--config', file], site.root)) };
}

async function listening(revision: string, transport) {
  const mode = revision === '2026-07-28' ? { pin: revision } : 'legacy';
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  let [count, next] = [0, signal()];
  client.setNotificationHandler('notifications/tools/list_changed', () => {
    count++;
    next.fire();
    next = signal();
  });
  await client.connect(transport);
  later(() => client.close());
  expect(client.getServerCapabilities().tools).toEqual({ listChanged: true });
  return {
    subscription: mode === 'legacy' ? undefined : await client.listen({ toolsListChanged: true }),
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    count: () => count,
    async hears(times: number) {
      while (times > count) await next.fired;
    },
  };
}

/** `ended` gives the number of notices that came, once the server has ended the first stream. */
async function overHttp(url: string, revision: string, key: string) {
  const [opened, ended] = [signal(), signal<number>()];
  async function watched(address, init) {
    const response = await fetch(address, init);
    if (init.method === 'GET') {
      const count = (text: string) => ended.fire(text.split('tools/list_changed').length - 1);
      response
        .clone()
        .text()
        .then(count, () => {});
      opened.fire();
    }
    return response;
  }
  const transport = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
    requestInit: { headers: { authorization: `Bearer ${key}` } },
    fetch: watched,
    reconnectionOptions: { maxRetries: 60 },
  });
  const client = await listening(revision, transport);
  if (client.subscription) return { ...client, ended: client.subscription.closed.then(client.count) };
  await opened.fired;
  return { ...client, ended: ended.fired };
}

test.for(REVISIONS)(
  'on %s, a caller hears of changes to its own list alone, until its key is gone',
  async (revision) => {
    const { write, serve } = await project();
    const server = await serve();
    const reload = async (names: string[], more = {}) => {
      write(names, more);
      await reloadAt(server);
    };
    const { body: made } = await server.root.post('/keys', { name: 'temp', tools: ['calculate'] });
    const [bot, rival, temp] = await Promise.all(
      [KEYS.bot, KEYS.rival, made.key].map((key) => overHttp(server.url, revision, key)),
    );

    await reload(['secret']);
    await bot.hears(1);
    expect(await bot.names()).toContain('secret');
    await reload(['secret']);
    await reload(['secret', 'calc_more']);
    await Promise.all([bot.hears(2), rival.hears(1)]);
    await reload(['calc_more']);
    await bot.hears(3);
    expect(await bot.names()).not.toContain('secret');

    await server.root.delete(`/keys/${made.id}`);
    expect(await temp.ended).toBe(0);
    await reload([], { auth: { keys: keys.filter(({ name }) => name !== 'rival') } });
    expect(await rival.ended).toBe(1);
    await reload([], {
      auth: { keys: keys.map((key) => (key.name === 'bot' ? { ...key, tools: ['calculate'] } : key)) },
    });
    expect((await server.kill('SIGTERM')).code).toBe(0);
    expect(await bot.ended).toBe(5);
    if (bot.subscription) expect(await bot.subscription.closed).toBe('graceful');
  },
);

test('a client that reconnects after a restart hears of a change that it missed', async () => {
  const { write, serve } = await project();
  const first = await serve();
  const [bot, rival] = await Promise.all([KEYS.bot, KEYS.rival].map((key) => overHttp(first.url, '2025-11-25', key)));
  await first.kill('SIGTERM');
  write(['secret']);
  await serve();
  await bot.hears(1);
  expect([await rival.names(), rival.count()]).toEqual([expect.not.arrayContaining(['secret']), 0]);
});

test.for(REVISIONS)('on stdio and %s, notices are passed on, also across a restart', async (revision) => {
  const { site, file, write, serve } = await project();
  const first = await serve();
  const args = [CLI, 'mcp', '--config', file];
  const [bot, rival] = await Promise.all(
    [KEYS.bot, KEYS.rival].map((key) => {
      const env = { TOOLBOOTH_KEY: key, XDG_STATE_HOME: join(site.root, 'state') };
      return listening(revision, new StdioClientTransport({ command: process.execPath, args, cwd: site.root, env }));
    }),
  );
  write(['secret']);
  await reloadAt(first);
  await bot.hears(1);
  expect(await bot.names()).toContain('secret');

  await first.kill('SIGTERM');
  write([]);
  // This would fail if a bridge had started a server of its own meanwhile.
  const second = await serve();
  await bot.hears(2);
  write(['calc_more']);
  await reloadAt(second);
  await Promise.all([bot.hears(3), rival.hears(1)]);
  expect([await rival.names(), bot.count(), rival.count()]).toEqual([expect.arrayContaining(['calc_more']), 3, 1]);
});

test('an idle stream outlasts the time for a stall, and gets a heartbeat', async () => {
  const { url } = await startServer({ config: { server: { stall_seconds: 1 } } });
  const headers = { authorization: `Bearer ${KEYS.bot}`, accept: 'text/event-stream' };
  let text = '';
  for await (const piece of (await fetch(`${url}/mcp`, { headers })).body) {
    text += Buffer.from(piece).toString();
    if (text.includes('keepalive')) break;
  }
  expect(text).toMatch(/^retry: 1000\nid: \S+\n\n: keepalive\n\n$/);
});

test("a caller's streams are bounded by its share of the memory, and leave room for another caller", async () => {
  const { url } = await startServer({ config: { server: { memory_bytes: 16 * 1024 * 1024 } } });
  const open = (key: string) =>
    fetch(`${url}/mcp`, { headers: { authorization: `Bearer ${key}`, accept: 'text/event-stream' } });
  const streams = [];
  while (streams.length < 700) streams.push(...(await Promise.all(Array.from({ length: 50 }, () => open(KEYS.bot)))));
  streams.push(await open(KEYS.rival));
  expect([streams[0].status, streams.at(-2).status, streams.at(-1).status]).toEqual([200, 429, 200]);
  await Promise.all(streams.map(({ body }) => body.cancel()));
  await expect.poll(async () => (await open(KEYS.bot)).status).toBe(200);
});
