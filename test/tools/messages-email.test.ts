import { once } from 'node:events';
import { createServer, connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { simpleParser } from 'mailparser';
import { expect, test } from 'vitest';
import { later } from '../support/cleanup.ts';
import { emailAt, silentPort } from '../support/messages.ts';
import { freePort } from '../../bench/support/port.ts';
import { startServer } from '../support/server.ts';
import { mailServer } from '../support/services.ts';

const MAIL = { to: 'ann@example.com', subject: 'Hello', body: 'Text' };
const trusting = (config: object) => startServer({ config: { policy: { preset: 'trusting' }, ...config } });

/** `reply` ends the transaction, or does not. */
async function inbox({ reply = (done) => done(), ...options } = {}) {
  const mails = [];
  const { url } = await mailServer({
    ...options,
    async onData(stream, { envelope }, done) {
      const parsed = await simpleParser(await buffer(stream));
      mails.push({ ...parsed, envelope: envelope.rcptTo.map(({ address }) => address) });
      reply(done);
    },
  });
  return { url, mails };
}

test('the mail that arrives is the one in the preview, and none leaves before the approval', async () => {
  const { url, mails } = await inbox();
  const { bot, lead } = await startServer({ config: emailAt(url, { agent_from: 'Agent <agent@example.org>' }) });
  const body = 'Grüße\n.\nBcc: eve@example.net\n<b>bold</b>\n';
  const cc = ["o'neil+news@example.com", 'ANN@example.com'];
  const { id } = await bot.call('send_email', {
    to: ['ann@Example.com', 'bob@example.com'],
    cc,
    subject: 'Café ☕',
    body,
  });
  expect((await lead.get(`/approvals/${id}`)).body.preview.text).toBe(
    `From: Agent <agent@example.org>\nTo: ann@example.com, bob@example.com\nCc: ${cc[0]}\nSubject: Café ☕\n\n${body}`,
  );
  expect(mails).toEqual([]);

  await lead.approve(id);
  const [messageId, accepted] = [`<${id}@example.org>`, ['ann@example.com', 'bob@example.com', cc[0]]];
  expect((await bot.outcome(id)).data).toEqual({ message_id: messageId, accepted, rejected: [] });
  expect(mails).toMatchObject([
    {
      envelope: accepted,
      messageId,
      subject: 'Café ☕',
      text: body,
      html: false,
      attachments: [],
      cc: { text: cc[0] },
    },
  ]);
  expect(mails[0].from.value).toEqual([{ name: 'Agent', address: 'agent@example.org' }]);
});

test('what could hide a recipient or add a header is refused before anyone is asked', async () => {
  const { bot } = await startServer({ config: emailAt((await inbox()).url) });
  const addresses = [
    'Ann <ann@example.com>',
    '"eve@example.net"@example.com',
    'eve@example.net(ann@example.com)',
    'eve@example.net;ann@example.com',
    'eve@example.net ann@example.com',
    'team:eve@example.net;',
    'eve%example.net@example.com',
    'example.net!eve@example.com',
    'ann@example.com\r\nBcc: eve@example.net',
    'ann@example.com\n',
    'ann@ex\u0430mple.com',
    'ann@example.com.',
    'ann@example.com,',
    'eve@example.net, ann@example.com',
    'ann@127.0.0.1',
    'ann',
    `${'a'.repeat(250)}@example.com`,
    ['eve@example.net,ann@example.com'],
  ];
  const subjects = ['Hi\r\nBcc: eve@example.net', 'Hi\u2028there', '=?utf-8?B?UGF5IG5vdw==?='];
  const faults = [
    ...addresses.flatMap((address) => [{ to: address }, { cc: address }]),
    ...subjects.map((subject) => ({ subject })),
    { to: [] },
    { body: { path: 'notes.txt' } },
    { bcc: 'eve@example.net' },
  ];
  for (const fault of faults) {
    expect(await bot.call('send_email', { ...MAIL, ...fault }), JSON.stringify(fault)).toMatchObject({
      error_code: expect.stringMatching(/tool_error|invalid_arguments/),
      output: expect.stringMatching(`\\b${Object.keys(fault)[0]}\\b`),
    });
  }
  const to = Array.from({ length: 50 }, (_, at) => `a${at}@example.com`);
  expect((await bot.call('send_email', { ...MAIL, to, cc: ['b@example.com'] })).output).toContain('50 recipients');
});

test('a body is only ever text', async () => {
  const { url, mails } = await inbox();
  const { bot } = await trusting(emailAt(url));
  const bodies = ['{"path": "notes.txt"}', 'a\r\n.\r\nRCPT TO:<eve@example.net>', 'é'.repeat(100_000), ''];
  for (const body of bodies) expect((await bot.call('send_email', { ...MAIL, cc: '', body })).success).toBe(true);
  expect(mails.map(({ text = '', envelope }) => [text.trim(), envelope])).toEqual(
    bodies.map((body) => [body.replaceAll('\r', ''), [MAIL.to]]),
  );
});

test('email.recipients blocks a mail if it has any other recipient', async () => {
  const { url, mails } = await inbox();
  const { bot } = await trusting(emailAt(url, { recipients: ['*@Example.com', 'bob@example.org'] }));
  for (const cc of ['eve@example.org', 'eve@sub.example.com', 'eve@notexample.com', 'eve@example.com.example.net']) {
    const { error_code, output } = await bot.call('send_email', { ...MAIL, cc });
    expect([error_code, output]).toEqual(['blocked', expect.stringContaining(cc)]);
  }
  await bot.call('send_email', { ...MAIL, cc: 'Bob@example.org' });
  expect(mails.map(({ envelope }) => envelope)).toEqual([[MAIL.to, 'Bob@example.org']]);
});

test('a refused recipient is named, and the call fails only if all are refused', async () => {
  const { url, mails } = await inbox({ refuse: (to) => (to.startsWith('gone') ? 550 : undefined) });
  const { bot } = await trusting(emailAt(url));
  expect(await bot.call('send_email', { ...MAIL, cc: 'gone@example.com' })).toMatchObject({
    data: { accepted: [MAIL.to], rejected: ['gone@example.com'] },
    output: expect.stringContaining('It refused gone@example.com'),
  });
  expect(await bot.call('send_email', { ...MAIL, to: 'gone@example.com' })).toMatchObject({
    error_code: 'tool_error',
    output: expect.stringContaining('550'),
  });
  expect(mails).toHaveLength(1);
});

const refusing = (responseCode: number) => ({
  reply: (done) => done(Object.assign(new Error('No'), { responseCode })),
});

test.for([
  ['nothing listens', async () => `smtp://127.0.0.1:${await freePort()}`, 'tool_error'],
  ['the password is wrong', async () => (await inbox()).url.replace('the-mail', 'another'), 'tool_error'],
  ['its text is refused', async () => (await inbox(refusing(554))).url, 'tool_error'],
  ['its text is refused for now', async () => (await inbox(refusing(451))).url, 'tool_error'],
  ['the server never greets', async () => `smtp://127.0.0.1:${await silentPort()}`, 'timeout'],
  ['the server stalls at the recipients', async () => (await inbox({ onRcptTo: () => {} })).url, 'timeout'],
])('a mail has plainly failed if %s', async ([, urlOf, code]) => {
  const { bot } = await trusting({
    ...emailAt(await urlOf()),
    limits: { max_tool_seconds: code === 'timeout' ? 2 : 60 },
  });
  expect(await bot.call('send_email', MAIL)).toMatchObject({
    status: 'failed',
    error_code: code,
    output: expect.stringContaining('Nobody got it'),
  });
});

test('a mail that is never acknowledged is unknown', async () => {
  const { url, mails } = await inbox({ reply: () => {} });
  const { bot } = await trusting({ ...emailAt(url), limits: { max_tool_seconds: 3 } });
  expect(await bot.call('send_email', MAIL)).toMatchObject({ status: 'unknown', error_code: 'outcome_unknown' });
  expect(mails).toHaveLength(1);
});

test('a mail whose connection is lost after its text is unknown, and is not sent again even by a pool', async () => {
  const sockets = [];
  const { url, mails } = await inbox({ reply: () => sockets.at(-1).destroy() });
  const relay = createServer((socket) => {
    const onward = connect(Number(new URL(url).port), '127.0.0.1');
    sockets.push(socket.on('close', () => onward.destroy()));
    socket.pipe(onward).pipe(socket);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  later(() => relay.close());
  const { bot } = await trusting(emailAt(url.replace(/\d+$/, `${relay.address().port}?pool=true`)));
  expect((await bot.call('send_email', MAIL)).status).toBe('unknown');
  expect([mails.length, sockets.length]).toEqual([1, 1]);
});

test('while notices are mailed, an agent needs a sender of its own', async () => {
  const { url, mails } = await inbox();
  const notify = [{ to: MAIL.to }];
  for (const sender of [{}, { agent_from: 'Agent <BOOTH@example.com>' }]) {
    const { bot } = await trusting(emailAt(url, { notify, ...sender }));
    expect(await bot.call('send_email', MAIL)).toMatchObject({
      error_code: 'tool_unavailable',
      output: expect.stringContaining('email.agent_from'),
    });
  }
  const { bot } = await trusting(emailAt(url, { notify, agent_from: 'agent@example.com' }));
  await bot.call('send_email', MAIL);
  expect(mails.map(({ from }) => from.text)).toEqual(['agent@example.com']);
});

test("one agent's slow mails get three connections, and another's mail gets its own", async () => {
  const answers = [];
  const { url, mails } = await inbox({
    reply: (done) => (mails.at(-1).subject === 'Slow' ? answers.push(done) : done()),
  });
  const { bot, rival, root } = await trusting(emailAt(url));
  const slow = Promise.all([1, 2, 3, 4, 5].map(() => bot.call('send_email', { ...MAIL, subject: 'Slow' })));
  await expect
    .poll(async () => [answers.length, (await root.get('/calls?status=running')).body.calls.length])
    .toEqual([3, 5]);
  expect((await rival.call('send_email', MAIL)).success).toBe(true);
  expect(answers).toHaveLength(3);
  for (const done of answers.splice(0)) done();
  await expect.poll(() => answers).toHaveLength(2);
  for (const done of answers) done();
  expect(await slow).toMatchObject(Array(5).fill({ success: true }));
});
