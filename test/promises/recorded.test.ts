// Nothing runs unrecorded, no result leaves uncommitted, and a 503 means that nothing ran.
import pg from 'pg';
import { beforeEach, expect, test } from 'vitest';
import { KEYS } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { flakyLink } from '../support/flaky-link.ts';
import { ledger, release } from '../support/ledger.ts';
import { startProcess } from '../support/process.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';

beforeEach(needsPostgres);

async function behindFlakyLink(config = {}) {
  const site = await newSite();
  const link = await flakyLink(site.url);
  const server = await startProcess({ ...site, url: link.url }, config);
  const mend = async () => {
    link.mend();
    await expect.poll(async () => (await server.nobody.get('/ready')).status).toBe(200);
  };
  return { site, link, server, mend };
}

const storedTrail = async (url: string, id: string) =>
  (await sql(url, 'SELECT event_type FROM audit_events WHERE call_id = $1 ORDER BY id', [id])).map(
    (row) => row.event_type,
  );

test('by the time a tool has had an effect, another connection can see its call and events', async () => {
  const site = await newSite();
  const server = await startProcess(site);
  const running = server.bot.call('tip', { memo: 'a', until: 'go' });
  await expect.poll(() => ledger(site)).toHaveLength(1);
  const [{ id }] = ledger(site);
  expect(await storedTrail(site.url, id)).toEqual(['request', 'approval', 'execution']);
  release(site, 'go');
  await running;
  expect(await storedTrail(site.url, id)).toEqual(['request', 'approval', 'execution', 'result']);
});

test('a call whose event the database refuses does not run, and the calls batched with it do', async () => {
  const site = await newSite();
  const server = await startProcess(site);
  await sql(site.url, `ALTER TABLE audit_events ADD CHECK (arguments::text NOT LIKE '%poison%')`);
  const memos = Array.from({ length: 30 }, (_, n) => (n === 17 ? 'poison' : `fine ${n}`));
  const headers = { authorization: `Bearer ${KEYS.bot}`, 'content-type': 'application/json' };
  const post = (memo: string) =>
    fetch(`${server.url}/tools/tip/execute`, {
      method: 'POST',
      headers,
      body: JSON.stringify({ arguments: { memo } }),
    });
  const answers = await Promise.all(memos.map(post));
  expect(answers.map((answer) => answer.ok)).toEqual(memos.map((memo) => memo !== 'poison'));
  expect(new Set(ledger(site).map(({ memo }) => memo))).toEqual(new Set(memos.toSpliced(17, 1)));
});

test('with the database away, calls and decisions get 503 and run nothing, and the server recovers', async () => {
  const { site, link, server, mend } = await behindFlakyLink();
  const held = await server.bot.call('pay', { memo: 'held' });
  link.cut();
  await expect.poll(async () => (await server.nobody.get('/ready')).status).toBe(503);
  const unavailable = { status: 503, code: 'database_unavailable' };
  expect(await server.bot.call('tip', { memo: 'lost' })).toMatchObject(unavailable);
  expect(await server.lead.approve(held.id)).toMatchObject(unavailable);
  expect((await server.auditor.get('/audit')).body).toMatchObject(unavailable);
  expect((await server.nobody.get('/health')).status).toBe(200);
  await mend();
  expect(ledger(site)).toEqual([]);
  expect(await server.lead.approve(held.id)).toMatchObject({ success: true });
});

test('if the database goes away during a run, the answer is 202, and the result is stored when it is back', async () => {
  const { site, link, server, mend } = await behindFlakyLink();
  const running = server.bot.post('/execute', { name: 'tip', arguments: { memo: 'a', until: 'go' } });
  await expect.poll(() => ledger(site)).toHaveLength(1);
  link.cut();
  release(site, 'go');
  const { status, body } = await running;
  expect([status, body.status, body.data]).toEqual([202, 'running', null]);
  await mend();
  expect(await server.bot.outcome(body.id)).toMatchObject({ success: true, data: { paid: 'a' } });
  expect(ledger(site)).toHaveLength(1);
});

test.for([
  ['an allowed call', 'tip', 'INSERT INTO calls', 'request approval execution result'],
  ['a result', 'tip', '"event_type":"result"', 'request approval execution result'],
  ['a held call', 'pay', 'INSERT INTO calls', 'request held approval execution result'],
  ['a vote', 'pay', 'INSERT INTO votes', 'request held approval execution result'],
  ['a claim', 'pay', `SET status = 'running'`, 'request held approval execution result'],
])(
  'when the answer to the commit of %s is lost, the call runs once and is recorded once',
  async ([, name, text, trail]) => {
    const { site, link, server } = await behindFlakyLink();
    link.loseAnswerTo(text);
    const { id } = await server.bot.call(name, { memo: 'a' });
    if (name === 'pay') expect(await server.lead.approve(id)).toMatchObject({ success: true });
    expect(await server.bot.outcome(id)).toMatchObject({ success: true });
    expect([link.answersLost(), ledger(site).length, await server.trail(id)]).toEqual([1, 1, trail]);
  },
);

test.for(['tip', 'pay'])(
  'a call to %s that committed but got 503 never runs, and frees its key for the retry',
  async (name) => {
    const { site, link, server, mend } = await behindFlakyLink();
    const attempt = () => server.bot.call(name, { memo: 'a' }, { 'idempotency-key': 'k' });
    link.loseAnswerTo('INSERT INTO calls', { thenCut: true });
    expect(await attempt()).toMatchObject({ status: 503 });
    await mend();
    await expect.poll(() => sql(site.url, 'SELECT status FROM calls')).toEqual([{ status: 'cancelled' }]);
    expect(ledger(site)).toEqual([]);
    expect((await attempt()).status).toBe(name === 'tip' ? 'succeeded' : 'pending');
  },
);

test('a second outage, just as such a key is freed, does not leave two calls to approve', async () => {
  const { site, link, server } = await behindFlakyLink();
  const other = await startProcess(site);
  const attempt = ({ bot }) => bot.call('pay', { memo: 'a' }, { 'idempotency-key': 'k' });
  link.loseAnswerTo('INSERT INTO calls', { thenCut: true });
  expect(await attempt(server)).toMatchObject({ status: 503 });
  link.mend();
  link.loseAnswerTo('idempotency_key = NULL', { thenCut: true });
  await expect.poll(() => link.isCut()).toBe(true);
  const { id } = await attempt(other);
  expect(await sql(site.url, 'SELECT id = $1 AS is_retry, status FROM calls ORDER BY created_at', [id])).toEqual([
    { is_retry: false, status: 'cancelled' },
    { is_retry: true, status: 'pending' },
  ]);
});

test('an approval that may have counted is never answered with 503', async () => {
  const { site, link, server, mend } = await behindFlakyLink();
  const { id } = await server.bot.call('pay', { memo: 'a' });
  link.loseAnswerTo('INSERT INTO votes', { thenCut: true });
  expect((await server.lead.post(`/approvals/${id}/approve`)).status).toBe(202);
  await mend();
  expect(await server.bot.outcome(id)).toMatchObject({ success: true });
  expect(ledger(site)).toHaveLength(1);
});

test('a held call that got 503, and whose commit ends only afterwards, is still withdrawn', async () => {
  const site = await newSite();
  const server = await startProcess(site, { database: { timeout_seconds: 1 } });
  // A deferred trigger stalls the commit itself, which no statement timeout ends.
  const owner = await new pg.Client(site.url).connect();
  later(() => owner.end());
  await owner.query(`
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON calls INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall();
    SELECT pg_advisory_lock(1)`);
  expect(await server.bot.call('pay', { memo: 'a' })).toMatchObject({ status: 503 });
  expect((await server.bot.get('/calls')).body.calls).toEqual([]);
  await owner.query('SELECT pg_advisory_unlock(1)');
  await expect.poll(() => sql(site.url, 'SELECT status FROM calls')).toEqual([{ status: 'cancelled' }]);
});
