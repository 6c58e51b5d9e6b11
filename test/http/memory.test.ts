import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fastify } from 'fastify';
import { describe, expect, test, vi } from 'vitest';
import { BATCH_BYTES } from '../../src/audit/search.ts';
import { exportLines } from '../../src/audit/export.ts';
import { defineTool, Type } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { startServer } from '../support/server.ts';
import { rawRequest } from '../support/stalling.ts';

const MIB = 1024 * 1024;
/** More than the operating system buffers for a client that does not read. */
const LARGE = 6 * MIB;
const CLOSE = 'Connection: close';

/** A principal has room for one large upload or page, and two large results. */
async function start(server: object = {}) {
  const runs: number[] = [];
  const bulk = {
    description: 'Give this many bytes.',
    inputSchema: Type.Object({ bytes: Type.Integer(), padding: Type.Optional(Type.String()) }),
    outputSchema: Type.Object({ text: Type.String() }),
    run: ({ bytes }) => runs.push(bytes) && { text: 'x '.repeat(bytes / 2) },
  };
  const tools = [
    defineTool({ ...bulk, name: 'bulk', risk: 'safe' }),
    defineTool({ ...bulk, name: 'held', risk: 'dangerous' }),
  ];
  return { ...(await startServer({ tools, config: { server: { memory_bytes: 20 * MIB, ...server } } })), runs };
}

type Client = ReturnType<typeof rawRequest>;
const times = <Item>(count: number, make: () => Item) => Array.from({ length: count }, make);
const withStatus = (clients: Client[], status: number) => clients.filter((client) => client.status === status);
const bodyOf = (rest: string) => JSON.parse(rest.slice(rest.indexOf('\r\n\r\n')));
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000 });

test('stalled readers and uploads fill only their own share, and what is past it is refused before it runs', async () => {
  const { url, bot, rival, auditor, nobody, runs } = await start({ memory_bytes: 40 * MIB });
  const { id } = await bot.call('bulk', { bytes: LARGE });
  const small = await bot.call('bulk', { bytes: 2 });
  const upload = (line: string, key: string | undefined, header: string) => {
    const client = rawRequest(url, line, { key, headers: [header] });
    client.socket.write(`${header.includes('chunked') ? 'f00000\r\n' : ''}${' '.repeat(MIB)}`);
    return client;
  };
  const readers = times(3, () => rawRequest(url, `GET /calls/${id}`, { key: KEYS.bot }));
  await Promise.all(readers.map(({ begun }) => begun));
  const [strangers, uploads, chunked, pages] = [
    times(4, () => upload('POST /slack/interactions', undefined, `Content-Length: ${2 * MIB}`)),
    times(3, () => upload('POST /execute', KEYS.bot, `Content-Length: ${LARGE}`)),
    times(3, () => upload('POST /mcp', KEYS.bot, 'Transfer-Encoding: chunked')),
    times(3, () => rawRequest(url, 'GET /calls', { key: KEYS.bot })),
  ];
  const whole = bot.post('/execute', { name: 'bulk', arguments: { bytes: 4, padding: ' '.repeat(8_000_000) } });

  expect((await bot.call('bulk', { bytes: 6 })).success).toBe(true);
  expect((await bot.get(`/calls/${small.id}`)).status).toBe(200);
  expect((await rival.call('bulk', { bytes: 8, padding: ' '.repeat(2 * MIB) })).success).toBe(true);
  expect((await auditor.get(`/calls/${small.id}`)).status).toBe(200);
  for (const path of ['/health', '/ready']) expect((await nobody.get(path)).status).toBe(200);

  const refusal = await whole;
  expect([refusal.status, refusal.body.code, refusal.headers.get('retry-after')]).toEqual([429, 'overloaded', '1']);
  await eventually(() => {
    expect(withStatus(strangers, 429).length).toBeGreaterThanOrEqual(3);
    expect(withStatus([...uploads, ...chunked, ...pages], 429).length).toBeGreaterThanOrEqual(8);
  });
  expect(runs).toEqual([LARGE, 2, 6, 8]);

  for (const { socket } of [...readers, ...strangers, ...uploads, ...chunked]) socket.destroy();
  expect((await bot.get('/calls')).status).toBe(200);
});

describe('the answer of a call that has run waits for room, and is never refused', () => {
  async function expectAllAnswered(
    clients: Client[],
    isRight: (rest: string) => void,
    meanwhile: () => Promise<unknown>,
  ) {
    await eventually(() => expect(withStatus(clients, 200).length).toBeGreaterThan(0));
    await meanwhile();
    expect(withStatus(clients, 200).length).toBeLessThanOrEqual(2);
    for (const rest of await Promise.all(clients.map((client) => client.rest()))) isRight(rest);
    expect(withStatus(clients, 200)).toHaveLength(clients.length);
  }

  test('when many calls have large results', async () => {
    const { url, bot, db, runs } = await start();
    const usual = Object.keys(await bot.call('bulk', { bytes: 2 }));
    const json = { name: 'bulk', arguments: { bytes: LARGE } };
    await expectAllAnswered(
      times(4, () => rawRequest(url, 'POST /execute', { key: KEYS.bot, json, headers: [CLOSE] })),
      (rest) => expect([Object.keys(bodyOf(rest)), bodyOf(rest).data.text.length]).toEqual([usual, LARGE]),
      async () => {
        await eventually(async () =>
          expect(await db.query(`SELECT 1 FROM calls WHERE status = 'succeeded'`)).toHaveLength(5),
        );
        expect((await bot.call('bulk', { bytes: 2 })).success).toBe(true);
      },
    );
    expect(runs.filter((bytes) => bytes === LARGE)).toHaveLength(4);
  });

  test('when turns have large results', async () => {
    const { url, bot, db } = await start();
    const call = { id: 'call_1', type: 'function', function: { name: 'bulk', arguments: `{"bytes":${LARGE}}` } };
    const json = { role: 'assistant', tool_calls: [call] };
    await expectAllAnswered(
      times(3, () => rawRequest(url, 'POST /turns', { key: KEYS.bot, json, headers: [CLOSE] })),
      (rest) => expect([bodyOf(rest).messages.length, bodyOf(rest).calls[0].data.text.length]).toEqual([1, LARGE]),
      async () => {
        await eventually(async () =>
          expect(await db.query(`SELECT 1 FROM turns WHERE slots::text ~ 'call_id'`)).toHaveLength(3),
        );
        expect((await bot.call('bulk', { bytes: 2 })).success).toBe(true);
      },
    );
  });

  test.each([
    ['plainly', {}],
    ['with progress', { _meta: { progressToken: 1 } }],
  ])('when MCP clients call %s', async (_how, more) => {
    const { url, db } = await start();
    const params = { name: 'bulk', arguments: { bytes: LARGE }, ...more };
    const json = { jsonrpc: '2.0', id: 1, method: 'tools/call', params };
    const headers = [CLOSE, 'Accept: application/json, text/event-stream', 'MCP-Protocol-Version: 2025-11-25'];
    const clients = times(3, () => rawRequest(url, 'POST /mcp', { key: KEYS.bot, json, headers }));
    await eventually(async () =>
      expect(await db.query(`SELECT 1 FROM calls WHERE status = 'succeeded'`)).toHaveLength(3),
    );
    // Had all three been let in, they would have taken the principal past the share of its small calls.
    expect(await rawRequest(url, 'GET /me', { key: KEYS.bot }).begun).toBe(200);
    for (const rest of await Promise.all(clients.map((client) => client.rest())))
      expect([rest.length > LARGE, rest.includes('"status":"succeeded"')]).toEqual([true, true]);
  });

  test('when many requests that wait wake together', async () => {
    const { url, bot, lead } = await start();
    const { id } = await bot.call('held', { bytes: LARGE });
    const clients = times(5, () => rawRequest(url, `GET /calls/${id}?wait=60`, { key: KEYS.bot, headers: [CLOSE] }));
    await bot.get(`/calls/${id}`);
    await lead.post(`/approvals/${id}/approve`);
    await expectAllAnswered(
      clients,
      (rest) => expect([bodyOf(rest).principal, bodyOf(rest).data.text.length]).toEqual(['bot', LARGE]),
      () => bot.call('bulk', { bytes: 2 }),
    );
  });
});

test("in a host's server, clients that stall are dropped, and those that are slow or wait are not", async () => {
  const { app, bot, lead } = await start({ stall_seconds: 1, memory_bytes: 256 * MIB });
  const host = fastify({ forceCloseConnections: true });
  await host.register(app.plugin, { prefix: '/tools' });
  const url = await host.listen({ host: '127.0.0.1', port: 0 });
  later(() => host.close());
  const dropped = new Set<number | undefined>();
  host.server.on('connection', (socket) => {
    const port = socket.remotePort;
    socket.on('close', () => dropped.add(port));
  });
  const [large, held] = [await bot.call('bulk', { bytes: LARGE }), await bot.call('held', { bytes: 2 })];
  const send = (line: string, ...headers: string[]) => rawRequest(url, line, { key: KEYS.bot, headers });

  const body = JSON.stringify({ name: 'bulk', arguments: { bytes: 2 } });
  const waiter = send(`GET /tools/calls/${held.id}?wait=60`, CLOSE);
  const slowReader = send(`GET /tools/calls/${large.id}`, CLOSE);
  const slowSender = send('POST /tools/execute', 'Transfer-Encoding: chunked', CLOSE);
  const stalled = [
    send(`GET /tools/calls/${large.id}`),
    send('GET /tools/calls?status=succeeded'),
    send('POST /tools/execute', 'Content-Length: 100'),
    rawRequest(url, 'POST /tools/execute', { headers: ['Content-Length: 100'] }),
  ];
  const ports = await Promise.all(stalled.map(({ socket }) => once(socket, 'connect').then(() => socket.localPort)));
  await slowReader.begun;
  // At this pace Node itself sees no progress for over a second, because the system's send buffer is so large. At a much lower
  // one, a busy machine would not reopen the receive window in that time, and no server could tell the reader from a stalled one.
  const pace = process.platform === 'linux' ? 40 * 1024 : 128 * 1024;
  let taken = '';
  for (let round = 0; round < 40 || !ports.every((port) => dropped.has(port)); round++) {
    taken += slowReader.socket.read(pace) ?? '';
    slowSender.socket.write('1\r\n \r\n');
    await sleep(50);
  }
  slowSender.socket.write(`${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`);
  await lead.approve(held.id);

  expect(bodyOf(taken + (await slowReader.rest())).data.text).toHaveLength(LARGE);
  expect(bodyOf(await slowSender.rest()).success).toBe(true);
  expect(bodyOf(await waiter.rest()).success).toBe(true);
  expect(bodyOf(await stalled[2].rest()).detail).toContain('server.stall_seconds');
});

test('requests that were queued on a connection give their room back when it goes', async () => {
  const { url, bot } = await start({ stall_seconds: 1 });
  const [large, held] = [await bot.call('bulk', { bytes: LARGE }), await bot.call('held', { bytes: 2 })];
  const { socket } = rawRequest(url, `GET /calls/${held.id}?wait=60`, { key: KEYS.bot });
  socket.end(`GET /calls/${large.id} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${KEYS.bot}\r\n\r\n`);
  await once(socket.resume(), 'close');
  await bot.get(`/calls/${held.id}`);
  expect((await bot.get(`/calls/${large.id}`)).status).toBe(200);
});

test('large events are read in batches and pages of a bounded size, with none skipped', async () => {
  const { app, db, auditor } = await start();
  await db.query(
    `WITH added AS (
       INSERT INTO audit_events (event_type, metadata)
       SELECT 'policy_loaded', json_build_object('text', repeat('x', CASE WHEN n % 3 = 0 THEN 300000 ELSE 10 END))
       FROM generate_series(1, 60) n RETURNING id
     ) SELECT count(*) FROM added`,
  );
  await app.sealer.catchUp();
  const all = (
    await db.query<{ position: number }>('SELECT generate_series(first, last) AS position FROM audit_runs ORDER BY 1')
  ).map(({ position }) => position);
  expect(all.length).toBeGreaterThan(60);

  const first = (await auditor.get('/audit')).body;
  const second = (await auditor.get(`/audit?after=${first.next}`)).body;
  expect(JSON.stringify(first).length).toBeLessThanOrEqual(4 * MIB);
  expect([[...first.events, ...second.events].map(({ position }) => position), second.next]).toEqual([all, null]);

  for (const filter of [{}, { event_type: 'policy_loaded' as const }]) {
    const positions: number[] = [];
    for await (const lines of exportLines(db, filter)) {
      expect(lines.join().length).toBeLessThan(2 * BATCH_BYTES);
      positions.push(...lines.flatMap((line) => JSON.parse(line).position ?? []));
    }
    expect(positions).toEqual(all);
  }
  expect((await auditor.get('/audit/verify')).body.ok).toBe(true);
});
