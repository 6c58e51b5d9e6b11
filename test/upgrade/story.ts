// What a release is asked to do before it is stopped, through its HTTP API alone.
import assert from 'node:assert/strict';

/** A NUL, a lone surrogate, line ends of every kind, a formula, and text that SQL, JSON and CSV must quote. */
const ODD_TEXTS = [
  'a\0b\ud800c',
  'CRLF\r\nLF\nCR\r\u2028\u2029\ttab ',
  '\ufeffe\u0301 é 😀 \u202eשלום 日本語',
  `=1+1,"it's"; \\N \\u0000 $1 --`,
  '',
];

type Send = (who: string, method: string, path: string, body?: unknown, headers?: object) => Promise<unknown>;

/** Leaves finished and open work of every kind, and gives the ids, requests and secrets that are needed to go on. */
export async function leaveWork(send: Send) {
  /** Gives the request with the id of its call, so that it can be repeated. */
  async function call(status: string, name: string, args: object, headers = {}, who = 'bot') {
    const body = { name, arguments: args };
    const answer = await send(who, 'POST', '/execute', body, headers);
    assert.equal(answer.status, status, answer.output);
    return { id: answer.id, body, headers };
  }
  async function approve(status: string, id: string, ballot = {}) {
    const answer = await send(
      'lead',
      'POST',
      `/approvals/${id}/approve?wait=${status === 'succeeded' ? 60 : 0}`,
      ballot,
    );
    assert.equal(answer.status, status, answer.output);
  }
  const session = (id: string) => ({ 'toolbooth-session': id });

  const customer = { ...session('odd'), 'toolbooth-attributes': '{"customer":"c-1","tier":2}' };
  for (const memo of ODD_TEXTS) await call('succeeded', 'note', { memo }, customer);
  await call('succeeded', 'calculate', { expression: '1e21 / 3' });
  await call('failed', 'note', { memo: 'misspelt', mmeo: ODD_TEXTS[0] });
  await call('failed', 'no_such_tool', {});
  const denied = await call('pending', 'pay', { memo: 'denied', amount: 1 });
  await send('lead', 'POST', `/approvals/${denied.id}/deny`, { reason: ODD_TEXTS[2] });
  const cancelled = await call('pending', 'pay', { memo: 'cancelled', amount: 2 });
  await send('bot', 'POST', `/calls/${cancelled.id}/cancel`);
  const edited = await call('pending', 'pay', { memo: 'edited', amount: 30 });
  await approve('succeeded', edited.id, { arguments: { memo: 'edited', amount: 3 } });
  const unknown = await call('unknown', 'wire', { memo: 'unknown' });

  const keyed = await call('succeeded', 'note', { memo: 'keyed' }, { 'idempotency-key': 'finished' });
  const secretArgs = { memo: 'secret', amount: 4, pin: 'the-pin-of-the-card' };
  const secret = await call('pending', 'pay', secretArgs, { 'idempotency-key': 'held' });
  const quorum = await call('pending', 'pay', { memo: 'quorum', amount: 5000 });
  await approve('pending', quorum.id, { reason: 'The invoice matches.' });

  const workflow = await call('pending', 'settle', { memo: 'workflow' });
  const { approvals } = await send('lead', 'GET', '/approvals');
  const step = approvals.find(({ parent_id }) => parent_id === workflow.id).id;

  const uses = [
    { type: 'tool_use', id: 'toolu_1', name: 'note', input: { memo: 'turn noted' } },
    { type: 'tool_use', id: 'toolu_2', name: 'refund', input: { memo: 'turn refunded', amount: 6 } },
  ];
  const reply = { body: { role: 'assistant', content: uses }, headers: { 'idempotency-key': 'turn' } };
  const { id, calls } = await send('bot', 'POST', '/turns', reply.body, reply.headers);
  assert.equal(calls.map(({ status }) => status).join(), 'succeeded,pending');
  const turn = { id, ...reply, held: calls[1].id };

  const forTool = await call('pending', 'pay', { memo: 'remembered', amount: 7 }, session('granted'));
  const upTo100 = { scope: 'tool', when: 'args.amount <= 100', expires_seconds: 3600 };
  await approve('succeeded', forTool.id, { remember: upTo100 });
  const forArguments = await call('pending', 'refund', { memo: 'remembered', amount: 8 }, session('granted'));
  await approve('succeeded', forArguments.id, { remember: { scope: 'arguments', expires_seconds: 3600 } });

  const made = await send('root', 'POST', '/keys', { name: 'made', groups: ['support'], tools: ['note', 'pay'] });
  const ofMadeKey = await call('pending', 'pay', { memo: 'made key', amount: 9 }, {}, made.key);
  const revoked = await send('root', 'POST', '/keys', { name: 'revoked' });
  await send('root', 'DELETE', `/keys/${revoked.id}`);

  for (const memo of ['first tip', 'second tip']) await call('succeeded', 'tip', { memo });
  await call('succeeded', 'add_to_cart', { memo: ODD_TEXTS[0] }, session('cart'));
  await call('failed', 'file_return', { memo: 'unread' }, session('read'));

  const queued = await call('pending', 'transfer', { memo: 'queued', amount: 10 });
  const pause = await send('root', 'POST', '/pauses', { tool_name: 'transfer', reason: 'Upgrading' });
  await approve('queued', queued.id);

  const keys = { made: made.key, revoked: revoked.key };
  return { unknown, keyed, secret, quorum, workflow, step, turn, ofMadeKey, queued, pause: pause.id, keys };
}

/** The answers that a later release must still give, by path. */
export async function readBack(send: Send) {
  const { calls } = await send('root', 'GET', '/calls?limit=1000');
  const paths = [
    '/calls?limit=1000',
    '/calls?session_id=odd',
    ...calls.filter(({ done }) => done).map(({ id }) => `/calls/${id}/trace`),
    ...['pending', 'approved', 'denied', 'cancelled'].map((status) => `/approvals?status=${status}`),
    '/approvals?decided_by=lead',
    '/keys',
    '/keys?active=false',
    '/grants',
    '/pauses',
    ...['tool_name=pay', 'actor=lead', 'session_id=odd', 'event_type=held'].map((filter) => `/audit?${filter}`),
  ];
  const answers = {};
  for (const path of paths) answers[path] = await send('root', 'GET', path);
  // What a model is told about an open call is not stored, and a later release may word it better.
  for (const open of answers['/calls?limit=1000'].calls.filter(({ done }) => !done)) delete open.output;
  return answers;
}
