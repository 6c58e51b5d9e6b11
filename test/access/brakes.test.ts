import { expect, test } from 'vitest';
import { client } from '../support/api.ts';
import { RULES, startDesk, vote } from '../support/desk.ts';
import { postgresUrl } from '../support/storage.ts';

test("a pause stops a tool's, a principal's or all new calls, and queued ones wait for it to be lifted", async () => {
  const desk = await startDesk();
  const attempts = async () => [
    (await desk.refund(1)).error_code,
    (await desk.rival.call('refund', { order: 'r', amount: 1 })).error_code,
    (await desk.bot.call('calculate', { expression: '1' })).error_code,
  ];
  for (const [scope, expected] of [
    [{ tool_name: 'refund' }, ['paused', 'paused', null]],
    [{ principal: 'bot' }, ['paused', null, 'paused']],
    [{ principal: 'bot', tool_name: 'cognitive.*' }, [null, null, 'paused']],
    [{}, ['paused', 'paused', 'paused']],
  ]) {
    const { id } = (await desk.root.post('/pauses', scope)).body;
    expect(await attempts()).toEqual(expected);
    await desk.root.delete(`/pauses/${id}`);
  }

  const [waiting, other] = [await desk.refund(100), await desk.bot.call('write_file', { path: 'a', content: '' })];
  const { id } = (await desk.root.post('/pauses', { tool_name: 'refund', reason: 'The bank is down' })).body;
  expect((await desk.refund(1)).output).toContain('paused this call: The bank is down');
  await vote(desk.lead, waiting.id);
  // The claimer has seen both by the time that the later one has run.
  await desk.lead.approve(other.id);
  expect((await desk.bot.get(`/calls/${waiting.id}`)).body.status).toBe('queued');
  await desk.root.delete(`/pauses/${id}`);
  expect((await desk.bot.outcome(waiting.id)).success).toBe(true);
  expect([
    (await desk.root.post('/pauses', { tool_name: 'refnud' })).status,
    (await desk.lead.post('/pauses', {})).status,
  ]).toEqual([422, 403]);
});

test('a rate limit is exact under a burst on every replica, counts each principal apart, and not a repeat', async () => {
  const config = { policy: { rules: RULES, rate_limits: [{ tools: ['refund'], calls: 12, per_seconds: 3600 }] } };
  const one = await startDesk({ config });
  const other = postgresUrl ? await startDesk({ config, site: one.site }) : one;
  const repeat = async () => [
    await other.refund(1, { order: 'keyed' }, { 'idempotency-key': 'k' }),
    await other.refund(100, { order: 'held' }),
  ];
  const first = await repeat();
  await repeat();
  const burst = await Promise.all(Array.from({ length: 40 }, (_, at) => (at % 2 ? one : other).refund(1)));
  expect(burst.filter(({ success }) => success)).toHaveLength(10);
  expect(burst.find(({ success }) => !success)).toMatchObject({
    status: 'denied',
    error_code: 'rate_limited',
    metadata: { retry_after_seconds: expect.closeTo(3600, -3) },
  });
  expect(await repeat()).toEqual(first);
  expect([
    (await one.rival.call('refund', { order: 'r', amount: 1 })).success,
    (await one.bot.call('calculate', { expression: '1' })).success,
  ]).toEqual([true, true]);
});

test('its window slides, and a call that one limit refuses uses up no other', async () => {
  const rate_limits = [
    { calls: 3, per_seconds: 3600 },
    { tools: ['refund'], calls: 1, per_seconds: 0.5 },
  ];
  const desk = await startDesk({ config: { policy: { rules: RULES, rate_limits } } });
  for (let call = 0; call < 3; call++) await expect.poll(async () => (await desk.refund(1)).success).toBe(true);
  expect((await desk.bot.call('calculate', { expression: '1' })).output).toContain('3 calls per 3600 seconds');
});

test('one principal cannot pile up approvals, and refusals are counted into a few events', async () => {
  const desk = await startDesk({
    config: { limits: { pending_calls: 3, pending_bytes: 5000 }, audit: { summary_seconds: 0.2 } },
  });
  expect((await desk.refund(100, { order: 'x'.repeat(5000) })).detail).toContain('limits.pending_bytes');
  const kept = await desk.refund(100, { order: 'kept' });
  const burst = await Promise.all(Array.from({ length: 9 }, () => desk.refund(100)));
  expect(burst.filter(({ code }) => code === 'too_many_pending')).toHaveLength(7);
  expect([(await desk.refund(100, { order: 'kept' })).id, (await desk.refund(1)).success]).toEqual([kept.id, true]);
  expect((await desk.rival.call('refund', { order: 'r', amount: 100 })).status).toBe('pending');
  await desk.lead.post(`/approvals/${kept.id}/deny`);
  expect((await desk.refund(100)).status).toBe('pending');

  await Promise.all(Array.from({ length: 50 }, (_, at) => client(desk.url, `guess-${at}`).get('/tools')));
  const counted = async (type: string, source: string) => {
    const { events } = (await desk.auditor.get(`/audit?event_type=${type}`)).body;
    return events.reduce((sum, { metadata }) => sum + metadata.by[source], 0);
  };
  await expect
    .poll(async () => [await counted('logins_failed', '127.0.0.1'), await counted('requests_throttled', 'bot')])
    .toEqual([50, 8]);
});

test('a pause takes only a name that someone has, and an agent is told of those that concern it', async () => {
  const desk = await startDesk();
  const pause = (scope: object) => desk.root.post('/pauses', scope);
  const gone = (await desk.root.post('/keys', { name: 'gone' })).body;
  await client(desk.url, gone.key).call('calculate', { expression: '1' });
  await desk.root.delete(`/keys/${gone.id}`);
  await desk.root.post('/keys', { name: 'helper', owner: 'dev@example.com' });
  expect((await pause({ principal: 'Bot' })).body).toMatchObject({
    code: 'unknown_principal',
    detail: expect.stringContaining('did you mean "bot"?'),
  });
  const scopes = [{ principal: 'gone' }, { principal: 'Dev@Example.com' }, { principal: 'later', allow_unknown: true }];
  const { id } = await desk.refund(100);
  for (const scope of [...scopes, { principal: 'bot', reason: 'It loops' }, { tool_name: 'calculate' }])
    expect((await pause(scope)).status).toBe(201);
  const toldOf = async (who) => (await who.get('/pauses')).body.pauses.map((each) => each.principal ?? each.tool_name);
  expect([await toldOf(desk.bot), await toldOf(desk.rival), (await toldOf(desk.lead)).length]).toEqual([
    ['bot', 'calculate'],
    ['calculate'],
    5,
  ]);

  const told = { output: expect.stringContaining('An administrator has paused this call: It loops') };
  expect(await vote(desk.lead, id)).toMatchObject({ ...told, status: 'queued', metadata: { paused: true } });
  expect((await desk.bot.get(`/calls/${id}`)).body).toMatchObject(told);
});

test('only an admin checks a call as another caller, stops a process, closes a draft or resets a budget', async () => {
  const desk = await startDesk();
  const check = (who, name: string) =>
    who.post(`/policy/check?as=${name}`, { name: 'calculate', arguments: { expression: '1' } });
  await desk.root.post('/keys', { name: 'wary', preset: 'paranoid' });
  expect([(await check(desk.root, 'wary')).body.decision, (await check(desk.root, 'warry')).body.code]).toEqual([
    'ask',
    'unknown_principal',
  ]);
  const { body: gone } = await desk.root.post('/keys', { name: 'gone', tools: ['refund'] });
  await client(desk.url, gone.key).call('refund', { order: 'o', amount: 1 });
  await desk.root.delete(`/keys/${gone.id}`);
  expect([(await check(desk.root, 'lead')).body.detail, (await check(desk.root, 'gone')).body.detail]).toEqual([
    expect.stringContaining('lacks the agent role'),
    expect.stringContaining('has been revoked'),
  ]);
  for (const who of [desk.bot, desk.lead, desk.auditor]) {
    const tries = [
      check(who, 'wary'),
      who.delete('/processes/p'),
      who.delete('/drafts/d'),
      who.post('/budgets/reset', { name: 'a', per: 'b' }),
    ];
    expect((await Promise.all(tries)).map(({ status }) => status)).toEqual([403, 403, 403, 403]);
  }
});

test('an agent is told of just the pauses that stop it, and of none on a tool that it lacks', async () => {
  const desk = await startDesk();
  const { body } = await desk.root.post('/keys', { name: 'helper', owner: 'dev@example.com', tools: ['calculate'] });
  for (const scope of [
    { tool_name: 'refund' },
    { tool_name: 'calc*' },
    { principal: 'Dev@Example.com' },
    { principal: 'bot' },
  ])
    await desk.root.post('/pauses', scope);
  const { pauses } = (await client(desk.url, body.key).get('/pauses')).body;
  expect(pauses.map((each) => each.principal ?? each.tool_name)).toEqual(['calc*', 'Dev@Example.com']);
});

test('a replay takes a plain agent for what it was, though its name has since gone to a key in a group', async () => {
  const rules = [{ name: 'interns', tools: ['calculate'], when: '"interns" in principal.groups', decision: 'deny' }];
  const desk = await startDesk({ config: { policy: { rules } } });
  const { body: first } = await desk.root.post('/keys', { name: 'temp' });
  await client(desk.url, first.key).call('calculate', { expression: '1' });
  await desk.root.delete(`/keys/${first.id}`);
  const { body: second } = await desk.root.post('/keys', { name: 'temp', groups: ['interns'] });
  expect((await client(desk.url, second.key).call('calculate', { expression: '2' })).status).toBe('denied');
  expect((await desk.root.post('/policy/replay', { policy: { rules } })).body).toMatchObject({
    checked: 2,
    changed: 0,
  });
});

test('a list of grants carries their arguments only if those are small', async () => {
  const desk = await startDesk();
  for (const order of ['small', 'x'.repeat(20_000)])
    await vote(desk.lead, (await desk.refund(60, { order })).id, {
      remember: { scope: 'arguments', expires_seconds: 60 },
    });
  const { grants } = (await desk.lead.get('/grants')).body;
  expect(grants.map((each) => each.arguments?.order)).toEqual(['small', undefined]);
});
