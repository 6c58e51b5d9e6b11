import { beforeAll, describe, expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { type Desk, RULES, startDesk, vote } from '../support/desk.ts';
import { echoTool } from '../support/tools.ts';

let desk: Desk;
beforeAll(async () => {
  desk = await startDesk();
});

test('a check and each decision name their rule, and a denial gives its reason to the model', async () => {
  const { body } = await desk.bot.post('/policy/check', { name: 'refund', arguments: { order: 'x', amount: '60000' } });
  expect(body).toMatchObject({
    decision: 'ask',
    rules: ['big', 'huge'],
    requirements: [{ quorum: 2 }, { approvers: ['legal'] }],
  });
  const [small, absurd] = [await desk.refund(10), await desk.refund(2e6)];
  expect((await desk.events(small.id))[1].decision).toMatchObject({ outcome: 'allow', via: 'rule', rule: 'small' });
  expect(absurd).toMatchObject({
    error_code: 'policy_denied',
    output: expect.stringContaining('"absurd" denies this call: Nobody has paid'),
  });
});

test('a quorum takes distinct members of its group', async () => {
  const { id } = await desk.refund(1000);
  for (const outsider of [desk.lead, desk.root])
    expect(await vote(outsider, id)).toMatchObject({
      code: 'forbidden',
      detail: expect.stringContaining('2 approvals from finance'),
    });
  expect((await desk.lead.post(`/approvals/${id}/deny`)).status).toBe(403);
  expect((await vote(desk.first, id)).status).toBe('pending');
  expect((await vote(desk.first, id)).code).toBe('already_voted');
  expect(await desk.approval(id)).toMatchObject({
    quorum: 2,
    requirements: [{ rule: 'big', missing: 1 }],
    votes: [{ principal: 'first' }],
  });
  expect((await desk.second.approve(id)).success).toBe(true);
  expect(await desk.trail(id)).toBe(
    'request held decision_refused decision_refused decision_refused approval approval execution result',
  );
});

test('every matching rule must be met, and the shortest expiry holds', async () => {
  const { id } = await desk.refund(50_000);
  const { created_at, expires_at } = await desk.approval(id);
  expect(Date.parse(expires_at) - Date.parse(created_at)).toBe(600_000);
  await vote(desk.first, id);
  expect((await vote(desk.second, id)).status).toBe('pending');
  expect((await desk.third.approve(id)).success).toBe(true);
});

test('one denial ends it, even from someone who had approved', async () => {
  const { id } = await desk.refund(1000);
  await vote(desk.first, id);
  await desk.first.post(`/approvals/${id}/deny`, { reason: 'Wrong order' });
  expect((await vote(desk.second, id)).code).toBe('already_decided');
  expect((await desk.bot.outcome(id)).output).toContain('first denied this call: Wrong order');
});

describe('an edit', () => {
  const edit = async (who: Desk['first'], id: string, change: object, rest = {}) => {
    const { arguments: shown, revision } = await desk.approval(id);
    return vote(who, id, { arguments: { ...shown, ...change }, revision, ...rest });
  };

  test('voids earlier votes, counts as one, and is what runs and what the model is told', async () => {
    const { id } = await desk.refund(5000, { order: 'edited' });
    await vote(desk.first, id);
    expect((await edit(desk.second, id, { amount: '1500' })).status).toBe('pending');
    expect(await desk.approval(id)).toMatchObject({
      revision: 2,
      arguments: { amount: 1500 },
      preview: { text: 'Refund 1500 for edited' },
      requirements: [{ missing: 1 }],
    });
    expect((await desk.refund(5000, { order: 'edited' })).id).toBe(id);
    for (const stale of [{}, { revision: 1 }])
      expect((await vote(desk.first, id, stale)).code).toBe('revision_conflict');
    expect((await desk.first.post(`/approvals/${id}/deny`, { revision: 1 })).body.code).toBe('revision_conflict');
    await desk.first.approve(id, { revision: 2 });
    const done = await desk.bot.outcome(id);
    expect(done).toMatchObject({ data: { amount: 1500 }, metadata: { edited_arguments: { amount: 1500 } } });
    expect(done.output).toMatch(/^\[An approver changed this call's arguments to .*"amount":1500/);
    expect(await desk.trail(id)).toBe('request held approval edited approval approval execution result');
  });

  test('into a stricter rule waits for that rule, and one into a laxer rule runs', async () => {
    const { id } = await desk.refund(100);
    expect((await edit(desk.lead, id, { amount: 2000 })).status).toBe('pending');
    expect((await desk.approval(id)).requirements).toMatchObject([{ rule: 'big', missing: 2 }]);
    expect((await edit(desk.lead, id, { amount: 100 })).code).toBe('forbidden');
    await edit(desk.first, id, { amount: 20 });
    expect((await desk.bot.outcome(id)).data.amount).toBe(20);
  });

  test.for([
    [{ amount: -1 }, 'amount: got -1'],
    [{ amount: 2e6 }, 'Nobody has paid that much'],
    [{ account: 'mine' }, 'Only the application can set account'],
    [{ order: '[redacted]' }, 'not clear which secret'],
  ])('to %j is refused, and changes nothing', async ([change, cause]) => {
    const { id } = await desk.refund(100);
    const before = await desk.approval(id);
    expect(await edit(desk.lead, id, change)).toMatchObject({ status: 422, detail: expect.stringContaining(cause) });
    expect(await desk.approval(id)).toEqual(before);
  });

  test.for([
    [{ pin: '[redacted]' }, 'pin-1234'],
    [{}, 'pin-1234'],
    [{ pin: 'pin-5678' }, 'pin-5678'],
  ])('with %j runs with the secret %s, and stores neither', async ([secret, expected]) => {
    const { id } = await desk.refund(100, { pin: 'pin-1234' });
    const done = await desk.lead.approve(id, { arguments: { order: id, amount: 60, ...secret } });
    expect(desk.runs.find(({ order }) => order === id)).toEqual({
      order: id,
      amount: 60,
      pin: expected,
      account: 'main',
    });
    expect(
      JSON.stringify([
        done,
        await desk.events(id),
        await desk.db.query(
          'SELECT * FROM calls JOIN approvals USING (id) LEFT JOIN parked_calls USING (id) WHERE id = $1',
          [id],
        ),
      ]),
    ).not.toContain('pin-');
  });

  test("of a list never gives one item another's secret", async () => {
    const payee = Type.Object({ who: Type.String(), iban: Type.String({ secret: true }) });
    const pay = echoTool('pay', Type.Object({ to: Type.Array(payee) }), { risk: 'caution' });
    const own = await startDesk({ tools: [pay.definition] });
    const hold = async () =>
      (await own.bot.call('pay', { to: ['a', 'b'].map((who) => ({ who, iban: `iban-${who}` })) })).id;
    const masked = (...names: string[]) => ({ arguments: { to: names.map((who) => ({ who, iban: '[redacted]' })) } });
    expect((await vote(own.lead, await hold(), masked('b2', 'a2'))).detail).toContain('not clear which secret');
    for (const names of [['b', 'a'], ['b'], ['a', 'b2']]) await own.lead.approve(await hold(), masked(...names));
    expect(pay.runs.map(({ to }) => to.map(({ who, iban }) => `${who} ${iban}`).join())).toEqual([
      'b iban-b,a iban-a',
      'b iban-b',
      'a iban-a,b2 iban-b',
    ]);
  });

  test('that changes nothing is a plain vote', async () => {
    const { id } = await desk.refund(1000);
    await vote(desk.first, id);
    await edit(desk.second, id, {});
    expect(await desk.bot.outcome(id)).toMatchObject({ success: true, output: expect.not.stringContaining('changed') });
  });
});

describe('a grant', () => {
  const inSession = (session: string) => ({ 'toolbooth-session': session });
  const remember = async (session: string, grant: object, args = {}) =>
    desk.lead.approve((await desk.refund(100, args, inSession(session))).id, {
      remember: { expires_seconds: 600, ...grant },
    });
  const statusOf = async (amount: number, session: string, args = {}) =>
    (await desk.refund(amount, args, inSession(session))).status;

  test('for a tool covers its principal and session, within its condition, and never a quorum or a denial', async () => {
    const { id } = await remember('a', { scope: 'tool', when: 'args.amount != 666' });
    const covered = await desk.refund(900, {}, inSession('a'));
    const [grant] = (await desk.lead.get('/grants')).body.grants;
    expect(grant).toMatchObject({
      call_id: id,
      principal: 'bot',
      session_id: 'a',
      tool_name: 'refund',
      scope: 'tool',
      created_by: 'lead',
    });
    expect((await desk.events(covered.id))[1].decision).toMatchObject({
      outcome: 'allow',
      via: 'grant',
      rule: grant.id,
    });
    const others = [
      await statusOf(666, 'a'),
      await statusOf(900, 'b'),
      await statusOf(1000, 'a'),
      await statusOf(2e6, 'a'),
      (await desk.refund(900)).status,
    ];
    expect(others).toEqual(['pending', 'pending', 'pending', 'denied', 'pending']);
    expect((await desk.rival.call('refund', { order: 'r', amount: 900 }, inSession('a'))).status).toBe('pending');

    expect((await desk.bot.delete(`/grants/${grant.id}`)).status).toBe(403);
    expect((await desk.deputy.delete(`/grants/${grant.id}`)).body.revoked_at).not.toBeNull();
    expect([await statusOf(900, 'a'), (await desk.lead.get('/grants')).body.grants]).toEqual(['pending', []]);
    expect((await desk.auditor.get('/audit?event_type=grant_revoked')).body.events).toMatchObject([
      { actor: 'deputy', principal: 'bot' },
    ]);
  });

  test('for arguments covers only those, and no secret beside them, until it expires', async () => {
    const args = { order: 'same' };
    await remember('c', { scope: 'arguments' }, args);
    expect([
      await statusOf(100, 'c', args),
      await statusOf(101, 'c', args),
      await statusOf(100, 'c', { ...args, pin: 'pin-2' }),
    ]).toEqual(['succeeded', 'pending', 'pending']);
    await remember('d', { scope: 'tool', expires_seconds: 0.05 });
    await expect.poll(() => statusOf(100, 'd')).toBe('pending');
  });

  test('is refused, with the vote, for a quorum or a condition with a typo', async () => {
    const [{ id: big }, { id: plain }] = [await desk.refund(1000), await desk.refund(100)];
    expect((await vote(desk.first, big, { remember: { scope: 'tool', expires_seconds: 9 } })).detail).toContain(
      'cannot be remembered',
    );
    expect(
      (await vote(desk.first, plain, { remember: { scope: 'tool', expires_seconds: 9, when: 'args.amt < 1' } })).detail,
    ).toContain('has no "amt"');
    expect([(await desk.approval(big)).votes, (await desk.approval(plain)).votes]).toEqual([[], []]);
  });

  test('stops at the risk that was approved', async () => {
    const remembering = { remember: { scope: 'tool', expires_seconds: 600 } };
    await desk.lead.approve((await desk.bot.call('write_file', { path: 'a', content: '' })).id, remembering);
    const statuses = await Promise.all(
      ['b', '.git/config'].map(async (path) => (await desk.bot.call('write_file', { path, content: '' })).status),
    );
    expect(statuses).toEqual(['succeeded', 'pending']);
  });
});

test('with on_ask: deny, every ask is a denial', async () => {
  const unattended = await startDesk({ config: { approvals: { on_ask: 'deny' } } });
  expect(await unattended.refund(100)).toMatchObject({
    error_code: 'policy_denied',
    output: expect.stringContaining('Nobody is there to ask'),
  });
  expect((await unattended.refund(10)).success).toBe(true);
});

test('a replay counts what a draft would decide differently, and changes nothing', async () => {
  const own = await startDesk();
  const calls = [
    await own.refund(10),
    await own.refund(40),
    await own.refund(100),
    await own.refund(1000),
    await own.refund(2e6),
    await own.refund(-1),
  ];
  await own.lead.approve(calls[2].id, { remember: { scope: 'tool', expires_seconds: 600 } });
  await own.refund(200);
  await Promise.all(
    Array.from({ length: 1100 }, (_, at) =>
      own.app.pipeline.execute(own.app.replica.runtimes.current.keyring.vouchedFor(at % 2 ? 'bot' : 'rival'), {
        name: 'calculate',
        arguments: { expression: '1' },
        attributes: {},
        sessionId: null,
        toolCallId: null,
      }),
    ),
  );
  const replay = async (policy: object, rest = {}) => (await own.root.post('/policy/replay', { policy, ...rest })).body;
  expect(await replay({ rules: RULES })).toEqual({ checked: 1106, changed: 0, changes: [], calls: [] });

  const draft = {
    rules: [
      { ...RULES[0], when: 'args.amount < 20' },
      { ...RULES[1], quorum: 3 },
    ],
  };
  expect((await replay(draft)).calls).toMatchObject([
    { id: calls[1].id, from: 'allow', to: 'ask', rule: 'balanced' },
    { id: calls[3].id, from: 'ask', to: 'ask', rule: 'big' },
    { id: calls[4].id, from: 'deny', to: 'ask' },
  ]);
  expect(await replay({ preset: 'paranoid' }, { limit: 1 })).toMatchObject({
    changed: 1104,
    changes: { 0: { tool_name: 'calculate', count: 1100 } },
    calls: { length: 1 },
  });
  expect((await replay(draft, { since: '2999-01-01T00:00:00Z' })).checked).toBe(0);
  expect((await replay({ rules: [{ ...RULES[0], when: 'args.amt < 1' }] })).detail).toContain('("small").when');
  expect((await own.lead.post('/policy/replay', { policy: {} })).status).toBe(403);
});
