import { expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';
import { tool } from '../support/tools.ts';

const lost = tool('lost', { run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })) });
const tools = [tool('quick'), tool('asks', { risk: 'caution' }), tool('never', { risk: 'blocked' }), lost];
const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();

test('each call counts once, under the status that it has now, at every step size', async () => {
  const { bot, lead, root } = await startServer({ tools });
  const ask = async (session: string) => (await bot.call('asks', {}, { 'toolbooth-session': session })).id;
  const [approved, denied, cancelled] = [await ask('a'), await ask('b'), await ask('c'), await ask('d')];
  const [doubtful] = await Promise.all(['lost', 'lost', 'never', 'quick'].map((name) => bot.call(name)));
  expect((await root.get('/stats')).body.statuses).toMatchObject({ pending: 4, unknown: 2, denied: 1, succeeded: 1 });
  await lead.approve(approved);
  await lead.post(`/approvals/${denied}/deny`);
  await bot.post(`/calls/${cancelled}/cancel`);
  await root.post(`/calls/${doubtful.id}/resolve`, { status: 'failed', reason: 'Checked' });

  const statuses = { pending: 1, unknown: 1, denied: 2, succeeded: 2, cancelled: 1, failed: 1 };
  for (const [seconds, step] of [
    [3600, 60],
    [7 * 86_400, 3600],
    [30 * 86_400, 86_400],
  ]) {
    const { body } = await root.get(`/stats?since=${ago(seconds)}`);
    expect(body).toMatchObject({ step_seconds: step, calls: 8, statuses, decisions: 2 });
    expect(body.series.flatMap((point) => Object.values(point.statuses)).reduce((sum, count) => sum + count)).toBe(8);
  }
  expect((await root.get(`/stats?until=${ago(7200)}`)).body).toMatchObject({ calls: 0, series: [], tools: [] });
});

test('percentiles are within a fifth, the mean is exact, and a call counts under the time that it was made', async () => {
  const { db, root } = await startServer();
  await db.query(`
    WITH made AS (
      INSERT INTO calls (id, created_at, finished_at, duration_ms, status, tool_name, principal, attributes, arguments, outcome, size, approval_status, is_workflow)
      SELECT gen_random_uuid(), now() - interval '5 hours', now(), n, 'succeeded', 'old', 'bot', '{}', '{}', '{}', 0, CASE WHEN n = 1 THEN 'approved' END, false
      FROM generate_series(1, 12000) n RETURNING id, created_at, approval_status
    ), voted AS (
      INSERT INTO votes SELECT id, 1, 'lead', id, 'approve', NULL, created_at + interval '90 seconds' FROM made WHERE approval_status IS NOT NULL
    ) INSERT INTO audit_events (call_id, event_type) SELECT id, 'result' FROM made`);
  const { body } = await root.get('/stats');
  expect(body).toMatchObject({
    calls: 12_000,
    latency_ms: { mean: 6000.5 },
    decision_ms: { p50: 90_000 },
    series: [{ decision_ms: 90_000 }],
  });
  for (const [name, exact] of Object.entries({ p50: 6000, p95: 11_400, p99: 11_880 }))
    expect(Math.abs(body.latency_ms[name] / exact - 1)).toBeLessThan(0.2);
  expect((await root.get(`/stats?since=${ago(3600)}`)).body.calls).toBe(0);
});

test('replicas that count at the same moment count nothing twice', async (context) => {
  needsPostgres(context);
  const one = await startServer({ tools });
  const both = [one, await startServer({ tools, site: one.site })];
  for (let round = 1; round <= 15; round++) {
    await Promise.all(both.map(({ bot }) => bot.call('quick')));
    const counts = await Promise.all(both.map(async ({ root }) => (await root.get('/stats')).body.calls));
    expect(counts).toEqual([2 * round, 2 * round]);
  }
});
