import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { removeOldEvents } from '../../src/audit/retention.ts';
import { createClient } from '../../src/client/index.ts';
import { createToolbooth } from '../../src/index.ts';
import { KEYS } from '../support/api.ts';
import { exported } from '../support/audit.ts';
import { later } from '../support/cleanup.ts';
import { settingsFor, startServer } from '../support/server.ts';
import { needsPostgres, newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';

const tools = [tool('look'), tool('refund', { risk: 'dangerous' })];
const idsOf = (items) => items.map(({ id }) => id);

async function start(config = {}) {
  const server = await startServer({ tools, config });
  const as = (who: keyof typeof KEYS) => createClient({ url: server.url, key: KEYS[who] });
  return {
    server,
    as,
    /** Makes a call, and gives its id. */
    make: async (name: string, attributes?: object, who = server.bot) =>
      (await who.post('/execute', { name, attributes })).body.id,
    /** The ids of the calls that match, oldest first. */
    calls: async (attributes, rest = {}) =>
      idsOf((await as('auditor').calls({ attributes, ...rest })).calls).toReversed(),
    events: async (attributes, rest = {}) => (await as('auditor').events({ attributes, ...rest })).events,
  };
}

test('a call matches if it has every attribute, and names and values are compared as text', async () => {
  const { make, calls, events } = await start();
  const long = 'x'.repeat(3500);
  const given = [
    { customer: 7, gold: true },
    { customer: '7', gold: false },
    { customer: '007' },
    { customer: '' },
    { customer: null },
    { customer: ['7'], nested: { customer: '7' } },
    { 'a=b': 'c', 'x.y': 1.5 },
    { a: 'b=c' },
    { customer: 'a\0b', '\0': '\ud800', gold: true },
    { customer: 'a\\u0000b' },
    { customer: 'é😀 "&\\' },
    { customer: long, constructor: 'own' },
    undefined,
  ];
  const ids = [];
  for (const attributes of given) ids.push(await make('look', attributes));
  const cases: [object, number[]][] = [
    [{ customer: '7' }, [0, 1]],
    [{ customer: 7, gold: 'true' }, [0]],
    [{ customer: '007', gold: true }, []],
    [{ gold: true }, [0, 8]],
    [{ customer: '007' }, [2]],
    [{ customer: '7.0' }, []],
    [{ customer: '' }, [3]],
    [{ customer: 'null' }, []],
    [{ customer: '["7"]' }, []],
    [{ 'a=b': 'c', 'x.y': '1.5' }, [6]],
    [{ a: 'b=c' }, [7]],
    [{ customer: 'a\0b' }, [8]],
    [{ customer: 'a\\u0000b' }, [9]],
    [{ customer: 'é😀 "&\\' }, [10]],
    [{ customer: long, constructor: 'own' }, [11]],
    [JSON.parse('{"__proto__":"7"}'), []],
  ];
  for (const [filter, wanted] of cases) {
    const expected = wanted.map((at) => ids[at]);
    expect(await calls(filter), JSON.stringify(filter)).toEqual(expected);
    expect((await events(filter)).map((event) => event.call_id)).toEqual(expected.flatMap((id) => [id, id, id, id]));
  }
});

test('a filter shows nobody a call that they could not list before', async () => {
  const { server, as, make } = await start();
  const attributes = { customer: 'c-1' };
  const [own, foreign] = [await make('refund', attributes), await make('refund', attributes, server.rival)];
  await make('refund', { customer: 'c-2' });
  expect(idsOf((await as('bot').calls({ attributes })).calls)).toEqual([own]);
  expect(idsOf((await as('lead').approvals({ attributes })).approvals)).toEqual([own, foreign]);
  const { key } = await as('root').createKey({ name: 'narrow', roles: ['approver'], tools: ['look'] });
  expect((await createClient({ url: server.url, key }).approvals({ attributes })).approvals).toEqual([]);
  await expect(as('bot').approvals({ attributes })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(as('lead').events({ attributes })).rejects.toMatchObject({ code: 'forbidden' });
});

test('a filter that is malformed is refused, and never taken for no filter', async () => {
  const { server, as } = await start();
  const many = Array.from({ length: 17 }, (_, at) => `attributes.a${at}=1`).join('&');
  const cases = [
    ['attributes=c-1', 'write attributes.NAME=VALUE'],
    ['attributes.a=1&attributes.a=2', 'is given twice'],
    ['attribute.a=1', 'attribute.a'],
    [many, '16'],
  ];
  for (const path of ['/calls', '/approvals', '/audit', '/audit/export', '/audit/stream']) {
    for (const [query, words] of cases) {
      const { status, body } = await server.root.get(`${path}?${query}`);
      expect([status, body.detail]).toEqual([422, expect.stringContaining(words)]);
    }
  }
  expect((await server.root.get('/keys?attributes.a=1')).status).toBe(422);
  await expect(as('root').calls({ attributes: { customer: undefined } })).rejects.toThrow('"customer" must be');
});

test('an attribute that thousands of calls have is paged through, alone and beside a rare one', async () => {
  const { server, as, calls } = await start();
  await server.db.query(`
    INSERT INTO calls (id, status, tool_name, principal, attributes, arguments, outcome, finished_at, size, is_workflow)
    SELECT lpad(to_hex(n), 32, '0')::uuid, 'succeeded', 'look', 'bot', format('{"gold":%s,"customer":%s}', (n % 10 > 0)::text, n % 499)::json,
      '{}', '{"output":"","metadata":{}}', now(), 10, false FROM generate_series(1, 2500) n`);
  const seen = [];
  for (let after; after !== null; ) {
    const page = await as('auditor').calls({ attributes: { gold: true }, limit: 1000, after });
    seen.push(...page.calls);
    after = page.next;
  }
  expect([seen.length, new Set(idsOf(seen)).size]).toEqual([2250, 2250]);
  expect(seen.filter(({ attributes }) => !attributes.gold)).toEqual([]);
  // Of the calls 1, 500, 999, 1498, 1997 and 2496, only 500 is not gold.
  expect(await calls({ gold: true, customer: 1 })).toHaveLength(5);
});

test('calls are listed from `since` and up to, but not with, `until`', async () => {
  const { server, make, calls } = await start();
  const ids = [await make('look'), await make('look'), await make('look')];
  const times = ids.map((_, at) => new Date(Date.now() + 1000 * at).toISOString());
  for (const [at, id] of ids.entries())
    await server.db.query('UPDATE calls SET created_at = $2 WHERE id = $1', [id, times[at]]);
  expect(await calls(undefined, { since: times[1] })).toEqual(ids.slice(1));
  expect(await calls(undefined, { until: times[1] })).toEqual(ids.slice(0, 1));
  expect(await calls(undefined, { since: times[1], until: times[2] })).toEqual([ids[1]]);
  const [earliest, latest] = ['0000-01-01T00:00:00Z', '9999-12-31T23:59:60Z'];
  expect(await calls(undefined, { since: earliest, until: latest })).toEqual(ids);
  expect([await calls(undefined, { since: latest }), await calls(undefined, { until: earliest })]).toEqual([[], []]);
});

test("a held call's later events match, in pages, exports and streams", async () => {
  const { server, as, make, events } = await start();
  const attributes = { customer: 'c-1' };
  const [id, other] = [await make('refund', attributes), await make('refund', { customer: 'c-2' })];
  const [, held] = await events(attributes);
  const stream = as('auditor').followEvents({ attributes, after: held.position });
  const first = stream.next();
  await server.lead.approve(other);
  await server.lead.approve(id);
  const all = await server.events(id);
  expect(all.map((event) => event.event_type).join(' ')).toBe('request held approval execution result');
  const streamed = [await first, await stream.next(), await stream.next()];
  await stream.return();
  expect(idsOf(streamed.map(({ value }) => value))).toEqual(idsOf(all.slice(2)));
  expect(await events(attributes)).toEqual(all);
  expect(await events(attributes, { after: held.position, limit: 2 })).toEqual(all.slice(2, 4));
  expect(await events(attributes, { actor: 'lead' })).toEqual([all[2]]);
  expect([await events(attributes, { call_id: id }), await events(attributes, { call_id: other })]).toEqual([all, []]);

  const [header, ...lines] = (await exported(server.url, 'attributes.customer=c-1')).trim().split('\n');
  expect(JSON.parse(header).export.sealed).toBe(false);
  expect(idsOf(lines.map((line) => JSON.parse(line)))).toEqual(idsOf(all));
  const rows = parse(await exported(server.url, 'format=csv&attributes.customer=c-1'), { columns: true });
  expect(idsOf(rows).map(Number)).toEqual(idsOf(all));
});

test('the audit log does not confirm a guess at an attribute that it redacts', async () => {
  const { server, make, events } = await start({ audit: { redact: { fields: ['card'], patterns: ['ACCT-[0-9]+'] } } });
  const hidden = { card: '4000', account: 'ACCT-1', password: 'hunter2' };
  const id = await make('refund', { ...hidden, customer: 'c-1' });
  await server.app.sealer.catchUp();
  await server.lead.approve(id);
  expect(await events({ customer: 'c-1' })).toHaveLength(5);
  for (const [name, value] of Object.entries(hidden))
    expect([await events({ [name]: value }), await events({ [name]: value }, { call_id: id })]).toEqual([[], []]);
});

test('attributes that the audit log has cut short do not stop it', async () => {
  const { server, make, calls } = await start({ limits: { event_characters: 2000 } });
  const id = await make('look', Object.fromEntries(Array.from({ length: 250 }, (_, at) => [`name${at}`, at])));
  expect((await server.events(id))[0].metadata.attributes).toContain('[cut:');
  expect(await calls({ name249: 249 })).toEqual([id]);
});

test('events match after retention has removed their call, which leaves nothing in the index', async () => {
  const { server, make, calls, events } = await start({
    calls: { retention_days: 1e-9 },
    audit: { retention_seconds: 0.05 },
  });
  const attributes = { customer: 'c-1' };
  const id = await make('refund', { ...attributes, odd: '\0' });
  expect(await server.db.query('SELECT FROM call_attributes')).toHaveLength(2);
  await server.lead.post(`/approvals/${id}/deny`);
  await server.app.sealer.catchUp();
  await expect.poll(() => calls(attributes)).toEqual([]);
  expect(await server.db.query('SELECT FROM call_attributes')).toEqual([]);
  expect((await events(attributes)).map((event) => event.event_type)).toEqual(['request', 'held', 'denial']);
});

test('a call that outlasts its `request` event is still found, and so are its later events', async () => {
  const { server, make, calls, events } = await start();
  async function cut() {
    // The newest seal always stays.
    await server.app.sealer.catchUp();
    await make('look');
    await server.app.sealer.catchUp();
    await removeOldEvents(server.db, server.app.sealer.keys, -1, [], new AbortController().signal);
  }
  const attributes = { customer: 'c-1' };
  const [done, held] = [await make('look', attributes), await make('refund', attributes)];
  await cut();
  expect([await calls(attributes), await events(attributes)]).toEqual([[done, held], []]);
  await server.lead.approve(held);
  expect((await events(attributes)).map((event) => event.event_type)).toEqual(['approval', 'execution', 'result']);

  expect(await server.db.query('SELECT call_id FROM cut_requests')).toEqual([{ call_id: held }]);
  await server.db.query('DELETE FROM calls WHERE id = $1', [held]);
  await cut();
  expect(await server.db.query('SELECT FROM cut_requests')).toEqual([]);
});

test('a call that a budget refuses in its own commit is found once, as denied', async () => {
  const { as, make } = await start({
    policy: { budgets: [{ name: 'looks', tools: ['look'], max: 2, per_seconds: 60 }] },
  });
  const attributes = { customer: 'c-1' };
  await Promise.all(Array.from({ length: 6 }, () => make('look', attributes)));
  const { calls } = await as('auditor').calls({ attributes });
  expect([calls.length, calls.filter((call) => call.error_code === 'over_budget').length]).toEqual([6, 4]);
});

test('the finish of a call with attributes writes to no index', async (context) => {
  needsPostgres(context);
  const { server, make } = await start();
  await make('look', { customer: 'c-1' });
  // A session reports its counts when it ends.
  await server.stop();
  const { db } = await startServer({ site: server.site });
  const counts = `SELECT n_tup_upd AS updates, n_tup_hot_upd AS hot FROM pg_stat_user_tables WHERE relname = 'calls'`;
  await expect.poll(() => db.query(counts)).toEqual([{ updates: 1, hot: 1 }]);
});

test('the library lists calls, approvals and events with the same filters and rights', async () => {
  const booth = await createToolbooth({ config: settingsFor(await newSite()), tools });
  later(() => booth.close());
  const attributes = { customer: 7 };
  const { id } = await booth.execute({ name: 'refund' }, { attributes });
  await booth.execute({ name: 'refund' }, { attributes: { customer: 8 } });
  expect(idsOf((await booth.calls({ attributes, since: '2001-01-01T00:00:00Z' })).calls)).toEqual([id]);
  expect((await booth.calls({ attributes }, { principal: 'rival' })).calls).toEqual([]);
  expect(idsOf((await booth.approvals({ attributes }, { principal: 'lead' })).approvals)).toEqual([id]);
  expect((await booth.events({ attributes }, { principal: 'auditor' })).events).toMatchObject([
    { call_id: id },
    { call_id: id },
  ]);
  await expect(booth.approvals({}, { principal: 'bot' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(booth.events({}, { principal: 'lead' })).rejects.toMatchObject({ code: 'forbidden' });
  for (const filter of [{ attributes: { customer: undefined } }, { atributes: attributes }, { limit: '1; --' }])
    await expect(booth.calls(filter)).rejects.toMatchObject({ code: 'invalid_request' });
});
