import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { client, KEYS } from '../support/api.ts';
import { verifyInPython, verifyOffline } from '../support/audit.ts';
import { ledger } from '../support/ledger.ts';
import { serving, toolbooth } from '../support/process.ts';
import { service } from '../support/services.ts';
import { needsPostgres, newSite, postgresUrl } from '../support/storage.ts';

const RELEASES = join(import.meta.dirname, 'releases');
const fixtures = readdirSync(RELEASES).flatMap((release) =>
  ['embedded', 'postgres'].map((storage) => ({ release, storage })),
);

/** `/stats` promises a percentile only to within a fifth, and the last digit of a mean depends on the order of a sum. */
function allowForEstimates(name: string, value: unknown) {
  if (typeof value !== 'number') return value;
  if (/^p\d\d$/.test(name)) return expect.toSatisfy((now) => Math.abs(now - value) <= value / 5, `about ${value}`);
  return name === 'mean' || name === 'decision_ms' ? expect.closeTo(value, 2) : value;
}

/** Puts back the folder and the database that a release left, and starts today's `toolbooth serve` there. */
async function upgrade(release: string, storage: string) {
  const stored = join(RELEASES, release, storage);
  const site = await newSite({ embedded: storage === 'embedded', empty: true });
  cpSync(join(RELEASES, release, 'project'), site.root, { recursive: true });
  execFileSync('tar', ['-xf', join(stored, 'files.tar.xz'), '-C', site.root]);
  if (site.url) {
    const flags = ['--single-transaction', '--no-owner', '--dbname', site.url];
    execFileSync('pg_restore', [...flags, join(stored, 'database.dump')]);
  }
  const sink = await service();
  const env = { DATABASE_URL: site.url, TOOLBOOTH_PROFILE: storage, SINK_URL: sink.url, PORT: '0' };
  const server = await serving(toolbooth(['serve'], site.root, env));
  return { ...server, sink, site };
}

describe.for(fixtures)('what release $release stored ($storage)', ({ release, storage }) => {
  const file = (name: string) => join(RELEASES, release, storage, name);
  const { work, answers } = JSON.parse(readFileSync(file('record.json'), 'utf8'), allowForEstimates);
  const checkpoint = JSON.parse(readFileSync(file('checkpoint.json'), 'utf8'));
  let server: Awaited<ReturnType<typeof upgrade>>;
  const answersNow = {};

  beforeAll(async () => {
    if (storage === 'postgres' && postgresUrl === undefined) return;
    server = await upgrade(release, storage);
    // These are read before any test finishes the open work.
    for (const path of Object.keys(answers)) answersNow[path] = (await server.root.get(path)).body;
  });
  if (storage === 'postgres') beforeEach(needsPostgres);

  /** The effects with such a memo, by either release. */
  const effects = (start: string) => ledger(server.site).filter(({ memo }) => memo.startsWith(start));
  const repeat = ({ body, headers }, path = '/execute') => server.bot.post(path, body, headers);
  const inSession = (session: string, name: string, args: object, who = server.bot) =>
    who.call(name, args, { 'toolbooth-session': session });
  async function download(path: string) {
    const response = await fetch(server.url + path, { headers: { authorization: `Bearer ${KEYS.auditor}` } });
    // Latin-1 has a character for each byte, so equal texts are equal bytes.
    return Buffer.from(await response.arrayBuffer()).toString('latin1');
  }

  test('calls, approvals, traces, keys, grants, pauses, events and figures read as they did', () => {
    expect(answersNow).toMatchObject(answers);
    expect(answersNow['/calls?session_id=odd'].calls.map(({ data }) => data.memo)).toContain('a\0b\ud800c');
  });

  test('old calls and their events are found by attribute', async () => {
    const read = async (path: string) => (await server.auditor.get(path)).body;
    const { calls } = answersNow['/calls?session_id=odd'];
    const { events } = await read('/audit?session_id=odd');
    expect([calls.length > 0, events.length]).toEqual([true, 4 * calls.length]);
    const filter = 'attributes.customer=c-1&attributes.tier=2';
    expect((await read(`/calls?${filter}`)).calls).toEqual(calls);
    expect((await read(`/audit?${filter}`)).events).toEqual(events);
    expect((await read(`/audit?${filter}&event_type=result`)).events).toHaveLength(calls.length);
  });

  test('a used idempotency key gives its call again, and refuses another request', async () => {
    expect((await repeat(work.keyed)).body).toMatchObject({ id: work.keyed.id, data: { memo: 'keyed' } });
    const other = { ...work.keyed, body: { name: 'note', arguments: { memo: 'keyed otherwise' } } };
    expect((await repeat(other)).body.code).toBe('idempotency_key_reused');
    expect(effects('keyed')).toEqual([{ id: work.keyed.id, memo: 'keyed' }]);
  });

  test('a held call runs once with its secret, which nothing shows', async () => {
    const { id, body } = work.secret;
    expect((await repeat(work.secret)).body).toMatchObject({ id, status: 'pending' });
    // Nothing stored tells a right guess at the secret from a wrong one any more.
    const guess = { ...work.secret, body: { ...body, arguments: { ...body.arguments, pin: 'a guess' } } };
    expect((await repeat(guess)).body.id).toBe(id);
    expect((await server.lead.approve(id)).status).toBe('succeeded');
    expect((await repeat(work.secret)).body).toMatchObject({ id, status: 'succeeded' });
    expect(effects('secret')).toEqual([{ id, ...body.arguments }]);
    const shown = [answersNow, await server.bot.outcome(id), await download('/audit/export'), server.printed];
    expect(JSON.stringify(shown)).not.toContain(body.arguments.pin);
  });

  test('a half-met quorum keeps its vote, and needs one more person', async () => {
    const { id } = work.quorum;
    expect((await repeat(work.quorum)).body).toMatchObject({ id, status: 'pending' });
    expect((await server.lead.post(`/approvals/${id}/approve`)).body.code).toBe('already_voted');
    expect(effects('quorum')).toEqual([]);
    expect((await server.deputy.approve(id)).status).toBe('succeeded');
    expect(effects('quorum')).toEqual([{ id, memo: 'quorum', amount: 5000 }]);
  });

  test('a waiting workflow goes on from its step, with the data of the one before', async () => {
    expect((await repeat(work.workflow)).body).toMatchObject({ id: work.workflow.id, status: 'pending' });
    await server.lead.approve(work.step);
    expect((await server.bot.outcome(work.workflow.id)).status).toBe('succeeded');
    expect(effects('workflow')).toMatchObject([
      { memo: 'workflow quoted' },
      { memo: 'workflow paid', amount: 19.99, id: work.step },
      { memo: 'workflow noted at 19.99' },
    ]);
  });

  test('an open turn is answered in full, and its repeat runs nothing twice', async () => {
    expect((await server.lead.approve(work.turn.held)).status).toBe('succeeded');
    const { body: turn } = await server.bot.get(`/turns/${work.turn.id}?wait=60`);
    expect(turn.messages[0].content).toMatchObject([
      { tool_use_id: 'toolu_1', content: expect.stringContaining('turn noted') },
      { tool_use_id: 'toolu_2', content: expect.stringContaining('turn refunded') },
    ]);
    expect((await repeat(work.turn, '/turns')).body).toEqual(turn);
    expect(effects('turn').map(({ memo }) => memo)).toEqual(['turn noted', 'turn refunded']);
  });

  test('an approved call waits for its pause to be lifted, and then runs', async () => {
    const { id } = work.queued;
    expect((await server.bot.call('transfer', { memo: 'queued too', amount: 1 })).error_code).toBe('paused');
    expect(effects('queued')).toEqual([]);
    await server.root.delete(`/pauses/${work.pause}`);
    expect((await server.bot.outcome(id)).status).toBe('succeeded');
    expect(effects('queued')).toEqual([{ id, memo: 'queued', amount: 10 }]);
  });

  test('an unknown call can be resolved, and does not run again', async () => {
    const { id } = work.unknown;
    const { body } = await server.root.post(`/calls/${id}/resolve`, { status: 'succeeded', reason: 'It arrived.' });
    expect([body.status, effects('unknown')]).toEqual(['succeeded', [{ id, memo: 'unknown' }]]);
  });

  test('grants allow what they did, and no more', async () => {
    const calls = [
      await inSession('granted', 'pay', { memo: 'within the grant', amount: 100 }),
      await inSession('granted', 'refund', { memo: 'remembered', amount: 8 }),
      await inSession('granted', 'pay', { memo: 'over its condition', amount: 101 }),
      await inSession('granted', 'refund', { memo: 'remembered', amount: 9 }),
      await inSession('another', 'pay', { memo: 'in another session', amount: 1 }),
      await inSession('granted', 'pay', { memo: 'by another agent', amount: 1 }, server.rival),
    ];
    expect(calls.map(({ status }) => status).join(' ')).toBe('succeeded succeeded pending pending pending pending');
  });

  test('a made key has its rights and its held call, a revoked one stays out, and the admin key is kept', async () => {
    const made = client(server.url, work.keys.made);
    expect((await made.get('/me')).body).toMatchObject({ name: 'made', roles: ['agent'], groups: ['support'] });
    expect((await made.call('quote', { memo: 'not its tool' })).error_code).toBe('unknown_tool');
    await server.lead.approve(work.ofMadeKey.id);
    expect((await made.outcome(work.ofMadeKey.id)).status).toBe('succeeded');
    expect((await client(server.url, work.keys.revoked).get('/me')).status).toBe(401);
    expect((await client(server.url, work.keys.admin).get('/me')).body.roles).toEqual(['admin']);
  });

  test('a rate limit of three, of which two were used, allows one more call', async () => {
    const tip = async (memo: string, who = server.bot) => (await who.call('tip', { memo })).error_code;
    expect([await tip('third'), await tip('fourth'), await tip('first', server.rival)]).toEqual([
      null,
      'rate_limited',
      null,
    ]);
  });

  test('a session keeps its state, and the documents that it has read', async () => {
    expect((await inSession('cart', 'add_to_cart', { memo: 'more' })).data).toEqual(['a\0b\ud800c', 'more']);
    expect((await inSession('read', 'file_return', { memo: 'read' })).status).toBe('succeeded');
    expect((await inSession('new', 'file_return', { memo: 'unread' })).error_code).toBe('documentation_required');
  });

  test('a sink that was behind gets each event after its cursor, once and in order', async () => {
    const { last } = (await server.auditor.get('/audit/checkpoint')).body;
    const positions = () => server.sink.requests.flatMap(({ body }) => body.data.events.map((each) => each.position));
    await expect.poll(positions).toContain(last);
    expect([work.delivered > 0, work.delivered < checkpoint.last]).toEqual([true, true]);
    expect(positions()).toEqual(positions().map((_, at) => work.delivered + 1 + at));
  });

  test('old events and seals export byte for byte as they did', async () => {
    // The first line says where the log ends.
    const afterHeader = (text: string) => text.slice(text.indexOf('\n') + 1);
    const [jsonl, csv] = ['export.jsonl', 'export.csv'].map((name) => readFileSync(file(name), 'latin1'));
    expect(afterHeader(await download('/audit/export')).slice(0, afterHeader(jsonl).length)).toBe(afterHeader(jsonl));
    expect((await download('/audit/export?format=csv')).slice(0, csv.length)).toBe(csv);
  });

  test('the log has grown, and verifies against the old checkpoint, as the old export does', async () => {
    await server.bot.call('note', { memo: 'after the upgrade' });
    const { body } = await server.auditor.get(`/audit/verify?checkpoint=${checkpoint.last}:${checkpoint.hash}`);
    expect(body).toMatchObject({ ok: true, signed: true });
    expect(body.events).toBeGreaterThan(checkpoint.last);
    const key = file('audit.pub');
    const flags = ['--public-key', key, '--checkpoint', file('checkpoint.json')];
    for (const [bytes, events] of [
      [Buffer.from(await download('/audit/export'), 'latin1'), body.events],
      [readFileSync(file('export.jsonl')), checkpoint.last],
    ]) {
      expect(await verifyOffline(bytes, ...flags)).toMatchObject({ code: 0, signed: true, events });
      expect((await verifyInPython(bytes, key)).code).toBe(0);
    }
  });
});
