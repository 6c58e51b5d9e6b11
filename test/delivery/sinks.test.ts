import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { removeOldEvents } from '../../src/audit/retention.ts';
import { auditKey, exported, verifyInPython, verifyOffline } from '../support/audit.ts';
import { startProcess } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { service } from '../support/services.ts';
import { newSite } from '../support/storage.ts';
import { gatedTool } from '../support/tools.ts';
import { refusal } from '../support/workspace.ts';

const upTo = (last: number) => Array.from({ length: last }, (_, at) => at + 1);
const positionsIn = (text: string) =>
  text.split('\n').flatMap((line) => (line.endsWith('}') ? JSON.parse(line).position : []));
const sum = (server) => server.bot.call('calculate', { expression: '1' });

test('a file, stdout and a signed webhook each get every event, across a restart and a torn line', async () => {
  const [site, hook, secret] = [await newSite(), await service(), 'whsec_c2VjcmV0IG9mIHRoZSBzaW5r'];
  const path = join(site.workspace, 'audit.jsonl');
  const sinks = [
    { type: 'file', path, max_bytes: 2500 },
    { type: 'stdout' },
    { type: 'webhook', url: hook.url, secret, events: ['result'] },
  ];
  let printed = '';
  for (let life = 0; life < 2; life++) {
    const server = await startProcess(site, { sinks });
    for (let call = 0; call < 3; call++) {
      const { id } = await sum(server);
      if (call < 2) await expect.poll(() => readFileSync(path, 'utf8')).toContain(id);
    }
    if (life === 1)
      expect(await server.bot.call('read_file', { path: 'audit.jsonl' })).toMatchObject(refusal("server's own data"));
    printed += (await server.kill('SIGTERM')).stdout;
    appendFileSync(path, '{"id":99,"posi');
  }
  const files = [...readdirSync(`${path}.old`).map((name) => join(`${path}.old`, name)), path];
  expect(files.length).toBeGreaterThan(2);
  expect(files.flatMap((file) => positionsIn(readFileSync(file, 'utf8')))).toEqual(upTo(30));
  expect(
    printed
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).position),
  ).toEqual(upTo(30));
  expect(
    hook.requests.flatMap(({ raw, headers }) =>
      new Webhook(secret).verify(raw, headers).data.events.map((event) => event.position),
    ),
  ).toEqual([5, 9, 13, 18, 22, 26]);
});

test('a sink that throws or hangs loses nothing, holds up no call or other sink, and shows its lag', async () => {
  let isBroken = true;
  const got = { throws: [], hangs: [], works: [] };
  const faults = { throws: () => Promise.reject(new Error('disk on fire')), hangs: () => new Promise(() => {}) };
  const auditSinks = Object.keys(got).map((name) => ({
    name,
    timeoutSeconds: 0.2,
    write: (events) =>
      isBroken && faults[name] ? faults[name]() : got[name].push(...events.map(({ position }) => position)),
  }));
  const server = await startServer({ app: { auditSinks } });
  for (let call = 0; call < 5; call++) expect((await sum(server)).success).toBe(true);
  const sinks = async () => (await server.auditor.get('/stats')).body.sinks;
  await expect.poll(sinks).toMatchObject([
    { name: 'sink:hangs', lag: 21, last_error: 'no answer within 0.2 seconds' },
    { name: 'sink:throws', lag: 21, last_error: 'disk on fire' },
    { name: 'sink:works', lag: 0, lag_seconds: 0 },
  ]);
  isBroken = false;
  await expect.poll(() => got).toEqual({ throws: upTo(21), hangs: upTo(21), works: upTo(21) });
  await expect.poll(sinks).toMatchObject(Array(3).fill({ lag: 0, last_error: null }));
});

test('a receiver that refuses a large batch gets every event in smaller ones', async () => {
  const first = await startServer();
  for (let call = 0; call < 5; call++) await sum(first);
  await first.stop();
  const got = [];
  const hook = await service(({ body: { data } }) =>
    data.events.length > 6 ? { status: 413 } : void got.push(...data.events.map(({ position }) => position)),
  );
  const sinks = [{ type: 'webhook', url: hook.url, secret: 'the-secret-of-the-sink' }];
  await startServer({ site: first.site, config: { sinks } });
  await expect.poll(() => got).toEqual(upTo(22));
});

test('sinks that lack a setting or share a name stop the start', async () => {
  const sinks = [{ type: 'file' }, { type: 'stdout' }, { type: 'stdout' }];
  await expect(startServer({ config: { sinks } })).rejects.toThrow(
    /sinks\[0\]: a file needs path\n.*sinks\[2\]: another sink is named/,
  );
});

test('retention stays behind every sink, keeps open, unknown and keyed calls, and leaves a log that verifies', async () => {
  let isDown = true;
  const [key, got, stubborn] = [auditKey(), [], gatedTool('stubborn', { obedient: false, timeoutSeconds: 0.01 })];
  const server = await startServer({
    tools: [stubborn.definition],
    config: {
      audit: { signing_key: key.pem, retention_days: 1e-6, retention_seconds: 0.05 },
      calls: { abort_grace_seconds: 0.01 },
    },
    app: {
      auditSinks: [
        { name: 'late', write: (events) => (isDown ? Promise.reject(new Error('down')) : got.push(...events)) },
      ],
    },
  });
  const kept = [
    await server.bot.call('write_file', { path: 'a', content: '' }),
    await server.bot.call('stubborn'),
    await server.bot.call('calculate', { expression: '1' }, { 'idempotency-key': 'k' }),
  ];
  await server.auditor.get('/audit/checkpoint');
  await sum(server);
  const ids = async () => (await server.auditor.get('/calls')).body.calls.map(({ id }) => id).toReversed();
  await expect.poll(ids).toEqual(kept.map(({ id }) => id));
  expect((await server.auditor.get('/audit/verify')).body).toMatchObject({ ok: true, first_position: 1, events: 15 });

  isDown = false;
  await expect
    .poll(async () => (await server.auditor.get('/audit?limit=1')).body.events[0].position)
    .toBeGreaterThan(15);
  expect(got.slice(0, 15).map(({ position }) => position)).toEqual(upTo(15));
  expect((await server.auditor.get('/audit/verify')).body).toMatchObject({ ok: true, signed: true });
  await server.stop();
  const quiet = await startServer({ site: server.site, config: { audit: { signing_key: key.pem } } });
  const text = await exported(quiet.url);
  expect(await verifyOffline(text, '--public-key', key.pub)).toMatchObject({ code: 0, signed: true });
  expect([(await verifyInPython(text, key.pub)).code, JSON.parse(text.split('\n')[1]).cut.last >= 15]).toEqual([
    0,
    true,
  ]);
});

test('retention does not sign the removal of a seal that was backdated', async () => {
  const site = await newSite();
  const config = { audit: { signing_key: auditKey().pem, retention_days: 30, retention_seconds: 0.05 } };
  const server = await startServer({ site, config });
  await sum(server);
  await server.auditor.get('/audit/checkpoint');
  await server.db.transaction((owner) =>
    owner.script(
      `SET LOCAL session_replication_role = replica; UPDATE audit_seals SET sealed_at = '2001-01-01Z' WHERE first = 1`,
    ),
  );
  await expect(
    removeOldEvents(server.db, server.app.sealer.keys, 30, [], new AbortController().signal),
  ).rejects.toThrow('wrong signature');
  expect((await server.auditor.get('/audit')).body.events).toHaveLength(5);
});
