import fc from 'fast-check';
import { expect, test } from 'vitest';
import { flakyLink } from '../support/flaky-link.ts';
import { ledger, release } from '../support/ledger.ts';
import { startProcess } from '../support/process.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';

const step = (tool: string, suffix: string, rest = {}) => ({
  tool,
  input_mapping: { memo: `name + '${suffix}'` },
  ...rest,
});
const settings = (steps) => ({
  calls: { poll_seconds: 0.05, lease_seconds: 1 },
  workflows: [
    {
      name: 'flow',
      description: 'Pay.',
      input_schema: { type: 'object', properties: { name: { type: 'string' } } },
      steps,
    },
  ],
});
const memos = (site) => ledger(site).map(({ memo }) => memo);
const approvalOn = async ({ lead }) => (await lead.get('/approvals')).body.approvals[0].id;

test('a workflow that waited through kill -9 carries on from its next step', async () => {
  const [site, config] = [await newSite(), settings([step('tip', '1'), step('pay', '2'), step('tip', '3')])];
  const first = await startProcess(site, config);
  const { id } = await first.bot.call('flow', { name: 'a' });
  await first.kill();
  const second = await startProcess(site, config);
  await second.lead.approve(await approvalOn(second));
  expect([(await second.bot.outcome(id)).data, memos(site)]).toEqual([{ paid: 'a3' }, ['a1', 'a2', 'a3']]);
});

test('a step that was running at kill -9 is unknown, as its workflow is, and is not run again', async () => {
  const [site, config] = [
    await newSite(),
    settings([step('tip', '1', { arguments: { until: 'go' } }), step('tip', '2')]),
  ];
  const first = await startProcess(site, config);
  const { body } = await first.bot.post('/execute?wait=0', { name: 'flow', arguments: { name: 'a' } });
  await expect.poll(() => memos(site)).toEqual(['a1']);
  await first.kill();
  release(site, 'go');
  const second = await startProcess(site, config);
  expect([(await second.bot.outcome(body.id)).status, memos(site)]).toEqual(['unknown', ['a1']]);
});

test('a workflow whose steps were changed while it waited goes no further', async () => {
  const site = await newSite();
  const first = await startProcess(site, settings([step('pay', '1'), step('tip', '2')]));
  const { id } = await first.bot.call('flow', { name: 'a' });
  await first.kill('SIGTERM');
  const changed = settings([step('pay', '1'), step('tip', 'other')]);
  const second = await startProcess(site, { ...changed, calls: { ...changed.calls, orphan_seconds: 0.2 } });
  await second.lead.approve(await approvalOn(second));
  expect(await second.bot.outcome(id)).toMatchObject({
    error_code: 'stale_approval',
    output: expect.stringContaining('1 (pay)'),
  });
  expect(memos(site)).toEqual(['a1']);
});

test('replicas race for the steps while some are killed: every workflow ends, in order, with no step twice', async (context) => {
  needsPostgres(context);
  const order = ['1', '2', '3', '4', '5', '6'];
  const [site, config] = [await newSite(), settings(order.map((suffix) => step('tip', `/${suffix}`)))];
  const survivor = await startProcess(site, config);
  const ids = new Map<string, string>();
  for (const effects of fc.sample(fc.integer({ min: 10, max: 60 }), { seed: 8, numRuns: 3 })) {
    const [victim, before] = [await startProcess(site, config), ledger(site).length];
    const names = Array.from({ length: 20 }, (_, n) => `w${ids.size + n}`);
    const start = async (name: string) =>
      ids.set(name, (await victim.bot.post('/execute?wait=0', { name: 'flow', arguments: { name } })).body.id);
    await Promise.all(names.map(start));
    await expect.poll(() => ledger(site).length, { interval: 1 }).toBeGreaterThan(before + effects);
    await victim.kill();
  }
  const statuses = new Set<string>();
  for (const [name, id] of ids) {
    const { status } = await survivor.bot.outcome(id);
    const ran = memos(site).flatMap((memo) => (memo.startsWith(`${name}/`) ? memo.slice(-1) : []));
    expect(ran, name).toEqual(status === 'succeeded' ? order : order.slice(0, ran.length));
    statuses.add(status);
  }
  statuses.delete('unknown');
  expect([...statuses]).toEqual(['succeeded']);
  expect((await survivor.auditor.get('/audit/verify')).body.ok).toBe(true);
});

/** A server, and a request to it whose commit goes unanswered as an outage begins. */
async function withOutage(steps) {
  const site = await newSite();
  const link = await flakyLink(site.url);
  const server = await startProcess({ ...site, url: link.url }, settings(steps));
  const send = (name: string, query = '') =>
    server.bot.post(`/execute${query}`, { name: 'flow', arguments: { name } }, { 'idempotency-key': 'k' });
  async function sendInDoubt(name: string, query = '') {
    link.loseAnswerTo(name, { thenCut: true });
    const answer = send(name, query);
    await expect.poll(() => link.isCut()).toBe(true);
    // By the time a later call is refused, the server's second try has failed too.
    expect(await server.bot.call('tip', { memo: 'later' })).toMatchObject({ status: 503 });
    link.mend();
    return answer;
  }
  return { site, link, send, sendInDoubt };
}

test('a workflow whose commit is in doubt gets no 503, and runs once', async (context) => {
  needsPostgres(context);
  const { site, sendInDoubt } = await withOutage([step('tip', '1'), step('tip', '2')]);
  expect(await sendInDoubt('in doubt ')).toMatchObject({ status: 200, body: { status: 'succeeded' } });
  expect(memos(site)).toEqual(['in doubt 1', 'in doubt 2']);
});

test.for(['', '?wait=60'])(
  'a repeat whose commit is in doubt gets the first workflow: "%s"',
  async (query, context) => {
    needsPostgres(context);
    const { site, send, sendInDoubt } = await withOutage([step('tip', '1')]);
    const { id } = (await send('in doubt ')).body;
    expect((await sendInDoubt('in doubt ', query)).body).toMatchObject({ id, status: 'succeeded' });
    expect(memos(site)).toEqual(['in doubt 1']);
  },
);

test('a different request under a used key is refused, though its commit is in doubt', async (context) => {
  needsPostgres(context);
  const { site, send, sendInDoubt } = await withOutage([step('tip', '1')]);
  await send('first ');
  expect(JSON.stringify((await sendInDoubt('in doubt ', '?wait=60')).body)).toContain('idempotency_key_reused');
  expect(memos(site)).toEqual(['first 1']);
});

test('a step that is withdrawn after another replica has seen it is made again', async (context) => {
  needsPostgres(context);
  const steps = [step('pay', '1')];
  const { site, link, send } = await withOutage(steps);
  link.loseAnswerTo('in doubt 1', { thenCut: true });
  const { id } = (await send('in doubt ', '?wait=0')).body;
  await expect.poll(() => link.isCut()).toBe(true);
  const other = await startProcess(site, settings(steps));
  await expect.poll(async () => (await other.bot.get(`/calls/${id}`)).body.status).toBe('pending');
  link.mend();
  await expect
    .poll(() => sql(site.url, `SELECT status FROM calls WHERE tool_name = 'pay' ORDER BY created_at`))
    .toEqual([{ status: 'cancelled' }, { status: 'pending' }]);
  await other.lead.approve(await approvalOn(other));
  expect([(await other.bot.outcome(id)).status, memos(site)]).toEqual(['succeeded', ['in doubt 1']]);
});
