// Nobody sees what is not theirs.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { digest } from '../../src/base/text/json.ts';
import { Type } from '../../src/sdk/index.ts';
import { client, KEYS } from '../support/api.ts';
import { type Desk, deskKeys, RULES, startDesk } from '../support/desk.ts';
import { tool } from '../support/tools.ts';

const withPin = Type.Object({ pin: Type.String({ secret: true }) });
const tools = [
  tool('unlock', { inputSchema: withPin }),
  tool('open_safe', {
    inputSchema: withPin,
    risk: 'caution',
    preview: ({ pin }) => ({ text: 'Open', fingerprint: pin }),
  }),
  tool('shout', { inputSchema: Type.Object({ text: Type.String() }), run: ({ text }) => `${text}!` }),
  tool('settings', { run: () => ({ host: 'db.internal', password: KEYS.root }) }),
];
const path = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
const read = { tool: 'read_file', input_mapping: { path: 'path' }, output_key: 'text' };
const append = { tool: 'write_file', input_mapping: { path: 'path', content: "text + 'DEBUG=1'" } };
const save = (field: string) => [
  { tool: 'settings', output_key: 'found' },
  { tool: 'write_file', input_mapping: { path: 'path', content: `found.${field}` } },
];
const workflows = Object.entries({
  add_line: [read, append],
  add_line_anyway: [read, { ...append, accepts_truncated: true }],
  add_line_safely: [
    read,
    { tool: 'shout', input_mapping: { text: 'text' }, output_key: 'loud' },
    { tool: 'write_file', input_mapping: { path: "path + '.copy'", content: 'loud' } },
  ],
  save_host: save('host'),
  save_password: save('password'),
})
  .map(([name, steps]) => ({ name, description: name, input_schema: path, steps }))
  .concat(
    {
      name: 'enter',
      description: 'Enter.',
      input_schema: withPin,
      steps: [{ tool: 'unlock', input_mapping: { pin: 'pin' } }],
    },
    { name: 'audit', description: 'Audit.', risk: 'caution', steps: [{ tool: 'settings' }] },
  );

let desk: Desk;
beforeAll(async () => {
  const keys = [...deskKeys, { name: 'narrow', key: 'key-of-narrow', roles: ['approver'], tools: ['open_safe'] }];
  const rules = [...RULES, { name: 'writes', tools: ['write_file'], decision: 'allow' }];
  desk = await startDesk({ tools, config: { workflows, auth: { keys }, policy: { rules } } });
});

test("wait_for_call finds only its own conversation's calls", async () => {
  const as = (session?: string, customer?: string) => ({
    ...(session && { 'toolbooth-session': session }),
    ...(customer && { 'toolbooth-attributes': JSON.stringify({ customer }) }),
  });
  const { id } = await desk.refund(1, {}, as('s-1', 'c-1'));
  const asked = [as('s-1', 'c-1'), as('s-2', 'c-1'), as('s-1', 'c-2'), as('s-1'), as()];
  const answers = await Promise.all(asked.map((headers) => desk.bot.call('wait_for_call', { id }, headers)));
  expect(answers.map(({ success }) => success)).toEqual([true, false, false, false, false]);
});

describe('an approver', () => {
  /** Whether each way of reading the call gives it. They must agree. */
  async function sees(who: Desk['lead'], id: string, status = 'pending') {
    const found = await Promise.all(
      [`/calls/${id}`, `/calls/${id}/trace`, `/approvals/${id}`].map(
        async (url) => (await who.get(url)).status !== 404,
      ),
    );
    const { approvals } = (await who.get(`/approvals?status=${status}`)).body;
    return [...new Set([...found, approvals.some((each) => each.id === id)])];
  }

  test('sees no call that was never held', async () => {
    expect(await sees(desk.lead, (await desk.refund(1)).id)).toEqual([false]);
  });

  test("sees nothing of another group's request, before or after its decision", async () => {
    const before = (await desk.lead.get('/inbox')).body;
    const { id } = await desk.refund(2000);
    expect([await sees(desk.lead, id), await sees(desk.first, id), await sees(desk.auditor, id)].flat()).toEqual([
      false,
      true,
      true,
    ]);
    expect((await desk.lead.get('/inbox')).body).toEqual(before);
    await desk.first.post(`/approvals/${id}/approve`);
    await desk.second.approve(id);
    expect(await sees(desk.lead, id, 'approved')).toEqual([false]);
    expect(await desk.lead.approve(id)).toMatchObject({ status: 404, code: 'not_found' });
  });

  test('still sees a request that its own edit passed to another group', async () => {
    const { id } = await desk.refund(100, { order: 'raised' });
    await desk.lead.post(`/approvals/${id}/approve`, { arguments: { order: 'raised', amount: 2000 } });
    expect([await sees(desk.lead, id), await sees(desk.deputy, id)].flat()).toEqual([true, false]);
  });

  test('with a list of tools sees and decides only those', async () => {
    const narrow = client(desk.url, 'key-of-narrow');
    const [refund, safe] = [await desk.refund(100), await desk.bot.call('open_safe', { pin: 'narrow' })];
    expect([await sees(narrow, refund.id), await sees(narrow, safe.id)].flat()).toEqual([false, true]);
    expect([(await narrow.approve(refund.id)).code, (await narrow.approve(safe.id)).success]).toEqual([
      'not_found',
      true,
    ]);
    await desk.lead.approve(refund.id, { remember: { scope: 'arguments', expires_seconds: 60 } });
    const [grant] = (await desk.lead.get('/grants')).body.grants;
    expect([(await narrow.get('/grants')).body.grants, (await narrow.delete(`/grants/${grant.id}`)).status]).toEqual([
      [],
      404,
    ]);
  });

  test("who let a workflow start sees none of its steps that weren't held", async () => {
    const { id } = await desk.bot.call('audit');
    await desk.lead.approve(id);
    const steps = async (who) => (await who.get(`/calls/${id}/trace`)).body.children.length;
    expect([await steps(desk.lead), await steps(desk.auditor)]).toEqual([0, 1]);
  });
});

test('nothing that is stored of a finished call, step or turn depends on its secret', async () => {
  // A digest that depended on the PIN would tell two PINs apart under one key.
  const repeats = async (send: (pin: string) => Promise<{ id: string }>) => {
    const [first, second] = [await send('1234'), await send('9999')];
    expect(second.id).toBe(first.id);
    return first.id;
  };
  const keyed = (name: string) => (pin: string) => desk.bot.call(name, { pin }, { 'idempotency-key': name });
  for (const name of ['unlock', 'unlokc', 'enter']) await repeats(keyed(name));
  await repeats(async (pin) => {
    const content = [{ type: 'tool_use', id: 'a', name: 'unlock', input: { pin } }];
    return (await desk.bot.post('/turns', { role: 'assistant', content }, { 'idempotency-key': 'turn' })).body;
  });
  const [approved, denied] = [
    await repeats(keyed('open_safe')),
    (await desk.bot.call('open_safe', { pin: '5678' })).id,
  ];
  await desk.lead.approve(approved);
  await desk.lead.post(`/approvals/${denied}/deny`);
  const rows = await desk.db.query(
    `SELECT hold::text LIKE '%fingerprint%' AS has_fingerprint, context, pending_digest FROM calls JOIN approvals USING (id)
     LEFT JOIN parked_calls USING (id) WHERE id = ANY ($1::uuid[])`,
    [[approved, denied]],
  );
  expect(rows).toMatchObject(Array(2).fill({ has_fingerprint: false, context: null, pending_digest: null }));

  const [step] = await desk.db.query(`SELECT * FROM calls WHERE tool_name = 'unlock' AND parent_id IS NOT NULL`);
  const guess = (pin: string) => digest([`${step.parent_id}\n0`, 'unlock', { pin }, null, {}]);
  expect([guess('1234'), guess('[redacted]')].indexOf(step.request_digest)).toBe(1);
});

test('a secret that is sent to a misspelt tool is not kept', async () => {
  const { id, error_code } = await desk.bot.call('unlcok', { pin: 'the-real-pin' });
  expect([error_code, (await desk.bot.outcome(id)).arguments]).toEqual(['unknown_tool', { pin: '[redacted]' }]);
  expect(JSON.stringify(await desk.events(id))).not.toContain('the-real-pin');
});

describe('a masked secret', () => {
  const text = `PASSWORD=${KEYS.root}\n`;
  function file(name: string, content = text) {
    writeFileSync(join(desk.site.workspace, name), content);
    return () => readFileSync(join(desk.site.workspace, name), 'utf8');
  }

  test('is marked in the result', async () => {
    file('marked.conf');
    expect(await desk.bot.call('read_file', { path: 'marked.conf' })).toMatchObject({
      data: 'PASSWORD=[redacted]\n',
      output: expect.stringContaining('Secrets in this result are shown as [redacted]'),
      metadata: { redacted: true },
    });
  });

  test.for([
    ['add_line', 'is masked, and this step does not set accepts_truncated'],
    ['add_line_safely', 'a secret in "loud" is masked'],
    ['add_line_anyway', 'would put that mask in its place'],
  ])('is not written back by the workflow %s', async ([name, why]) => {
    const now = file(name);
    expect([(await desk.bot.call(name, { path: name })).output, now()]).toEqual([expect.stringContaining(why), text]);
  });

  test('stops only the steps that use it', async () => {
    const save = async (name: string) => (await desk.bot.call(name, { path: name })).status;
    expect([await save('save_host'), await save('save_password')]).toEqual(['succeeded', 'failed']);
  });

  test('is not put in its place by an edit, and the word itself can still be written', async () => {
    const now = file('edited.conf');
    const edits = [{ old_text: KEYS.root, new_text: '[redacted]' }];
    expect([(await desk.bot.call('edit_file', { path: 'edited.conf', edits })).status, now()]).toEqual([
      'failed',
      text,
    ]);
    const plain = file('plain.md', 'Secrets are hidden.');
    await desk.bot.call('write_file', { path: 'plain.md', content: 'Secrets show as [redacted].' });
    expect(plain()).toBe('Secrets show as [redacted].');
  });
});

test('data that was cut short is still guarded after a safe step has passed it on', async () => {
  writeFileSync(join(desk.site.workspace, 'long.txt'), 'line\n'.repeat(5000));
  expect((await desk.bot.call('add_line_safely', { path: 'long.txt' })).output).toContain('"loud" was cut short');
});
