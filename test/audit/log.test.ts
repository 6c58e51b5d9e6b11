import { createHash } from 'node:crypto';
import pg from 'pg';
import { beforeAll, expect, test } from 'vitest';
import { later } from '../support/cleanup.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';
import { echoTool } from '../support/tools.ts';

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ tools: [echoTool('echo', { type: 'object' }).definition] });
});

async function readOn({ auditor }: TestServer, after: number, limit = 1000) {
  const events = [];
  for (let next = after; next !== null; ) {
    const { body } = await auditor.get(`/audit?after=${next}&limit=${limit}`);
    events.push(...body.events);
    next = body.next;
  }
  return events;
}

test('the log begins with the policy that was loaded', async () => {
  const [first] = (await server.auditor.get('/audit')).body.events;
  expect(first).toMatchObject({
    position: 1,
    event_type: 'policy_loaded',
    metadata: { policy: { preset: 'balanced' } },
  });
});

test('a reader that follows the log while calls arrive sees every event once, in order', async () => {
  const { root } = server;
  const replicas = server.site.url ? [server, await startServer({ site: server.site })] : [server];
  let isBusy = true;
  const work = Promise.all(
    Array.from({ length: 16 }, async (_, n) => {
      for (let round = 0; round < 10; round++)
        await replicas[n % replicas.length].rival.call('calculate', { expression: '1' });
    }),
  ).finally(() => (isBusy = false));
  const follow = async (replica: TestServer) => {
    const seen = [];
    for (let isLast = false; !isLast; ) {
      isLast = !isBusy;
      seen.push(...(await readOn(replica, seen.at(-1)?.position ?? 0, 37)));
    }
    return seen;
  };
  const [seen] = await Promise.all([...replicas.map(follow), work]);
  expect(seen.map((event) => event.position)).toEqual(seen.map((_, at) => at + 1));
  expect(await server.db.query('SELECT count(*) FROM audit_events')).toEqual([{ count: seen.length }]);
  const { calls } = (await root.get('/calls?principal=rival&limit=1000')).body;
  const trails = calls.map(({ id }) =>
    seen.flatMap((event) => (event.call_id === id ? event.event_type : [])).join(' '),
  );
  expect(trails).toEqual(Array(160).fill('request approval execution result'));
});

test('an event that commits late gets a later position, and holds nobody up', async (context) => {
  needsPostgres(context);
  const slow = new pg.Client(server.site.url);
  await slow.connect();
  later(() => slow.end());
  await slow.query(`BEGIN; INSERT INTO audit_events (event_type, actor) VALUES ('policy_loaded', 'latecomer')`);
  const { id } = await server.bot.call('echo');
  const last = (await readOn(server, 0)).at(-1);
  expect(last).toMatchObject({ call_id: id, event_type: 'result' });
  await slow.query('COMMIT');
  const [late] = await readOn(server, last.position);
  expect([late.actor, late.id < last.id]).toEqual(['latecomer', true]);
});

test('events can be filtered by each field', async () => {
  const { id, created_at } = await server.bot.call(
    'write_file',
    { path: 'a', content: 'a' },
    { 'toolbooth-session': 'audited' },
  );
  await server.deputy.post(`/approvals/${id}/deny`);
  const types = async (query: string) =>
    (await server.auditor.get(`/audit?${query}`)).body.events.map((event) => event.event_type).join(' ');
  for (const query of [
    'session_id=audited',
    'tool_name=write_file&principal=bot',
    `session_id=audited&since=${created_at}`,
  ]) {
    expect(await types(query)).toBe('request held denial');
  }
  expect(await types('actor=deputy')).toBe('denial');
  expect(await types('event_type=held')).toBe('held');
  expect(await types(`call_id=${id}&until=${created_at}`)).toBe('');
  const { next } = (await server.auditor.get(`/audit?call_id=${id}&limit=2`)).body;
  expect(await types(`call_id=${id}&after=${next}`)).toBe('denial');
});

test('a long value is cut to a salted digest that its holder can check, and the short ones stay', async () => {
  const content = 'x'.repeat(100_000);
  const { id } = await server.bot.call('echo', { path: 'big.txt', content });
  const [{ arguments: logged }] = await server.events(id);
  const [, salt, sha256] = /^x{1000}\[cut: length=100000 salt=(\w+) sha256=(\w+)\]$/.exec(logged.content);
  expect([logged.path, sha256]).toEqual([
    'big.txt',
    createHash('sha256')
      .update(salt + content)
      .digest('hex'),
  ]);
  expect((await server.bot.outcome(id)).arguments.content).toBe(content);
});

test.each([
  `UPDATE audit_events SET actor = 'x'`,
  'DELETE FROM audit_events',
  'TRUNCATE audit_events',
  'DELETE FROM audit_runs',
])('the database refuses: %s', async (statement) => {
  await expect(server.db.query(statement)).rejects.toThrow('append-only');
});

test.each([
  [`status = 'succeeded'`, 'ended_calls_have_outcomes'],
  [`status = 'queued'`, 'held_calls_run_only_when_approved'],
  [`status = 'running', approval_status = 'approved', pending_digest = NULL`, 'running_calls_have_leases'],
])('the database refuses a held call with %s', async (change, constraint) => {
  const { id } = await server.bot.call('write_file', { path: 'b', content: 'b' });
  await expect(server.db.query(`UPDATE calls SET ${change} WHERE id = $1`, [id])).rejects.toThrow(constraint);
});
