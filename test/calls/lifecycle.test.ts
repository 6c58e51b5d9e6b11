import { describe, expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { KEYS } from '../support/api.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres } from '../support/storage.ts';
import { gatedTool, tool } from '../support/tools.ts';

describe('waiting', () => {
  test('?wait= answers 202 when the time is up, and the call goes on', async () => {
    const slow = gatedTool('slow');
    const { bot } = await startServer({ tools: [slow.definition] });
    const { status, headers, body } = await bot.post('/execute?wait=0.05', { name: 'slow' });
    expect([status, body.status, body.done]).toEqual([202, 'running', false]);
    expect(headers.get('location')).toBe(`/calls/${body.id}`);
    const outcome = bot.outcome(body.id);
    slow.open();
    expect(await outcome).toMatchObject({ success: true });
  });

  test('a request that waits on a held call gets its result', async () => {
    const { bot, lead } = await startServer({ tools: [tool('risky', { risk: 'caution' })] });
    const waiting = bot.post('/execute?wait=60', { name: 'risky' });
    const pending = async () => (await lead.get('/approvals')).body.approvals;
    await expect.poll(pending).toHaveLength(1);
    await lead.post(`/approvals/${(await pending())[0].id}/approve`);
    expect(await waiting).toMatchObject({ status: 200, body: { data: 'done' } });
  });

  test('a client that disconnects does not cancel its call', async () => {
    const slow = gatedTool('slow');
    const { url, bot } = await startServer({ tools: [slow.definition] });
    const leaving = new AbortController();
    const headers = { authorization: `Bearer ${KEYS.bot}` };
    const request = fetch(`${url}/tools/slow/execute`, { method: 'POST', headers, signal: leaving.signal });
    const id = await slow.started;
    leaving.abort();
    await expect(request).rejects.toThrow();
    expect((await bot.get(`/calls/${id}`)).body.status).toBe('running');
    slow.open();
    expect(await bot.outcome(id)).toMatchObject({ success: true });
  });
});

describe('cancelling', () => {
  test('a held call ends for its owner or an admin alone, and cannot be approved afterwards', async () => {
    const risky = gatedTool('risky', { risk: 'caution' });
    const { bot, rival, lead, root, trail } = await startServer({ tools: [risky.definition] });
    const [{ id }, other] = [await bot.call('risky', { n: 1 }), await bot.call('risky', { n: 2 })];
    expect((await rival.post(`/calls/${id}/cancel`)).status).toBe(404);
    expect((await lead.post(`/calls/${id}/cancel`)).status).toBe(403);
    const cancelled = await bot.post(`/calls/${id}/cancel`);
    expect(cancelled.body).toMatchObject({ status: 'cancelled', error_code: 'cancelled' });
    expect((await bot.post(`/calls/${id}/cancel`)).body).toEqual(cancelled.body);
    expect((await root.post(`/calls/${other.id}/cancel`)).body.output).toContain('cancelled by root');
    expect(await lead.approve(id)).toMatchObject({ code: 'already_decided', call: { status: 'cancelled' } });
    expect(await trail(id)).toBe('request held cancelled');
    expect(risky.runs).toEqual([]);
  });

  test.for([
    ['stops', true, 'cancelled'],
    ['ignores its signal', false, 'unknown'],
  ])('a running tool that %s', async ([, obedient, status]) => {
    const slow = gatedTool('slow', { obedient });
    const { bot, events } = await startServer({
      tools: [slow.definition],
      config: { calls: { abort_grace_seconds: 0.05 } },
    });
    const running = bot.call('slow');
    const id = await slow.started;
    await bot.post(`/calls/${id}/cancel`);
    expect((await running).status).toBe(status);
    expect((await events(id)).at(-1)).toMatchObject({ event_type: status, actor: 'bot' });
  });

  test('a call that runs on another replica stops too', async (context) => {
    needsPostgres(context);
    const slow = gatedTool('slow');
    const holder = await startServer({ tools: [slow.definition] });
    const other = await startServer({ site: holder.site });
    const running = holder.bot.call('slow');
    await other.bot.post(`/calls/${await slow.started}/cancel`);
    expect((await running).status).toBe('cancelled');
  });
});

test('a held call that nobody decides expires, and cannot be approved', async () => {
  const { bot, lead, trail } = await startServer({ config: { approvals: { expires_seconds: 0.05 } } });
  const { id } = await bot.call('write_file', { path: 'a', content: 'a' });
  expect(await bot.outcome(id)).toMatchObject({ status: 'expired', error_code: 'approval_expired' });
  expect(await lead.approve(id)).toMatchObject({ status: 409, call: { status: 'expired' } });
  expect((await lead.get('/approvals?status=expired')).body.approvals).toMatchObject([{ id }]);
  expect(await trail(id)).toBe('request held expired');
});

test('an overdue call cannot be approved even before a sweep has found it', async () => {
  const { bot, lead, db } = await startServer({ config: { calls: { poll_seconds: 60 } } });
  const { id } = await bot.call('write_file', { path: 'a', content: 'a' });
  for (const table of ['approvals', 'parked_calls'])
    await db.query(`UPDATE ${table} SET expires_at = now() - interval '1 second'`);
  expect(await lead.approve(id)).toMatchObject({ status: 409, call: { status: 'expired' } });
});

describe('resolving', () => {
  test('an admin settles an unknown call, once', async () => {
    const run = () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' }));
    const { bot, root, events } = await startServer({ tools: [tool('unsure', { run })] });
    const { id } = await bot.call('unsure');
    const finding = { status: 'succeeded', reason: 'It is on the statement.' };
    expect((await bot.post(`/calls/${id}/resolve`, finding)).status).toBe(403);
    const { body } = await root.post(`/calls/${id}/resolve`, finding);
    expect(body).toMatchObject({ success: true, error_code: null, output: expect.stringContaining(finding.reason) });
    const again = await root.post(`/calls/${id}/resolve`, { ...finding, status: 'failed' });
    expect(again.body).toMatchObject({ status: 409, code: 'not_unknown', call: { success: true } });
    expect((await events(id)).at(-1)).toMatchObject({ event_type: 'resolved', actor: 'root', metadata: finding });
  });

  test('a late result does not overturn what an admin found', async () => {
    const deaf = gatedTool('deaf', { obedient: false, timeoutSeconds: 0.01 });
    const { bot, root, trail } = await startServer({
      tools: [deaf.definition],
      config: { calls: { abort_grace_seconds: 0.01 } },
    });
    const { id } = await bot.call('deaf');
    await root.post(`/calls/${id}/resolve`, { status: 'failed', reason: 'Nothing arrived.' });
    deaf.open();
    // Its result is written before that of any later call.
    await bot.call('calculate', { expression: '1' });
    expect((await bot.outcome(id)).status).toBe('failed');
    expect(await trail(id)).toBe('request approval execution unknown resolved');
  });
});

describe('load', () => {
  test('calls beyond the slots wait in a bounded queue, the rest get 429, and no principal takes it all', async () => {
    const slow = gatedTool('slow');
    const config = { calls: { concurrency: 4, queue_size: 4 } };
    const { bot, rival, auditor } = await startServer({ tools: [slow.definition], config });
    const accepted = [];
    for (const n of [1, 2, 3]) accepted.push(await bot.post('/execute?wait=0', { name: 'slow', arguments: { n } }));
    const queued = [1, 2, 3, 4].map(() => bot.post('/execute', { name: 'slow' }));
    const refused = await Promise.race(queued);
    expect(refused).toMatchObject({ status: 429, body: { detail: expect.stringContaining('calls.queue_size') } });
    expect(refused.headers.get('retry-after')).toBe('1');
    expect(await rival.call('calculate', { expression: '1' })).toMatchObject({ success: true });
    expect(await bot.call('write_file', { path: 'a', content: 'a' })).toMatchObject({ status: 'pending' });
    expect(slow.runs).toHaveLength(3);
    slow.open();
    expect((await Promise.all(queued)).map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 200, 200, 429]);
    expect((await auditor.get('/calls?tool_name=slow')).body.calls).toHaveLength(accepted.length + 3);
  });

  test('a call that gets no turn in time is refused, and never runs', async () => {
    const slow = gatedTool('slow');
    const { bot } = await startServer({
      tools: [slow.definition],
      config: { calls: { concurrency: 1, queue_seconds: 0.05 } },
    });
    const { body: first } = await bot.post('/execute?wait=0', { name: 'slow' });
    expect(await bot.call('slow')).toMatchObject({
      status: 429,
      detail: expect.stringContaining('calls.queue_seconds'),
    });
    slow.open();
    await bot.outcome(first.id);
    expect(slow.runs).toEqual([first.id]);
  });

  test('approved calls wait as queued for a slot, where their owner can still cancel them', async () => {
    const risky = gatedTool('risky', { risk: 'caution' });
    const { bot, lead } = await startServer({ tools: [risky.definition], config: { calls: { concurrency: 1 } } });
    const ids = [];
    for (const n of [1, 2, 3, 4]) ids.push((await bot.call('risky', { n })).id);
    for (const id of ids) await lead.post(`/approvals/${id}/approve`);
    await risky.started;
    expect((await bot.get('/calls?status=queued')).body.calls).toHaveLength(3);
    expect((await bot.post(`/calls/${ids[1]}/cancel`)).body.status).toBe('cancelled');
    risky.open();
    await Promise.all(ids.map(bot.outcome));
    expect(risky.runs).toEqual([ids[0], ids[2], ids[3]]);
  });
});
