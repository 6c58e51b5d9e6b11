import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { openMailer } from '../../src/delivery/mail.ts';
import { startDesk } from '../support/desk.ts';
import { mailServer, service } from '../support/services.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';
import { needsPostgres, newSite } from '../support/storage.ts';
import { signal } from '../support/tools.ts';

const secret = 'the-secret-of-the-webhook';
const mailTo = (url: string, to = 'ann@example.com') => ({
  email: { url, from: 'booth@example.com', notify: [{ to }] },
});
const readerOf = async (desk, name: string) =>
  (await desk.auditor.get('/stats')).body.sinks.find((each) => each.name === name);
const MENDED = { lag: 0, lag_seconds: 0, retrying: 0, last_error: null };
const refusal = (responseCode: number, message: string) => Object.assign(new Error(message), { responseCode });

/** `answer` may keep the server from answering the final dot, or throw its refusal. */
async function mailServerThat(answer: (raw: string) => unknown) {
  const copies: string[] = [];
  const { url } = await mailServer({
    async onData(stream, _session, done) {
      copies.push((await text(stream)).replaceAll('=\r\n', ''));
      try {
        await answer(copies.at(-1));
      } catch (error) {
        return done(error);
      }
      done();
    },
  });
  return { url, copies, about: (id: string) => copies.filter((raw) => raw.includes(id)) };
}

describe('a slow mail server', () => {
  test('has the ten minutes of RFC 5321 to answer', async () => {
    expect((await openMailer('smtp://127.0.0.1:25')).options).toMatchObject({ socketTimeout: 600_000 });
  });

  test('gets one copy though the cursor passes to another replica meanwhile, and other mail goes on', async (context) => {
    needsPostgres(context);
    const gate = signal();
    const smtp = await mailServerThat((raw) => raw.includes('slow-order') && gate.fired);
    const [config, site] = [mailTo(smtp.url), await newSite()];
    const one = await startDesk({ config, site });
    const slow = await one.refund(100, { order: 'slow-order' });
    await expect.poll(() => smtp.about(slow.id)).toHaveLength(1);
    await startDesk({ config, site });
    // The first replica loses its lease, as it would to a long pause, and cannot take it back.
    const [{ holder }] = await one.db.query('SELECT holder FROM audit_cursors');
    await expect
      .poll(() =>
        one.db.query(
          `UPDATE audit_cursors SET holder = NULL, lease_expires_at = now() WHERE holder IS NULL OR holder = $1 RETURNING 1`,
          [holder],
        ),
      )
      .toEqual([]);
    const next = await one.refund(100);
    await expect.poll(() => smtp.about(next.id)).toHaveLength(1);
    gate.fire();
    await expect.poll(() => readerOf(one, 'email:ann@example.com')).toMatchObject(MENDED);
    expect(smtp.copies).toHaveLength(2);
  });

  test('gets no second copy after a restart that came before its answer', async () => {
    const smtp = await mailServerThat((raw) => raw.includes('slow-order') && new Promise(() => {}));
    const before = await startDesk({ config: mailTo(smtp.url) });
    const slow = await before.refund(100, { order: 'slow-order' });
    await expect.poll(() => smtp.about(slow.id)).toHaveLength(1);
    await before.stop();
    const after = await startDesk({ config: mailTo(smtp.url), site: before.site });
    const next = await after.refund(100);
    await expect.poll(() => smtp.about(next.id)).toHaveLength(1);
    const waiting = `SELECT due_at > now() + interval '50 minutes' AS is_far FROM audit_retries`;
    await expect.poll(() => after.db.query(waiting)).toEqual([{ is_far: true }]);
    expect(smtp.about(slow.id)).toHaveLength(1);
  });
});

describe('a notice that is refused', () => {
  test('for relaying, then for a login, then for a mistyped address, arrives once when all is mended', async () => {
    const closed = await mailServer({ onRcptTo: (_to, _session, done) => done(refusal(554, 'Relay access denied')) });
    const open = await mailServer({ refuse: (to) => (to === 'ann@example.com' ? undefined : 550) });
    const site = await newSite();
    let id: string;
    for (const [url, said] of [
      [closed.url, '554 Relay access denied'],
      [open.url.replace('the-mail', 'another'), 'Invalid login'],
      [open.url, '550'],
    ]) {
      const desk = await startDesk({ config: mailTo(url, 'anne@example.com'), site });
      id ??= (await desk.refund(100)).id;
      await expect
        .poll(() => readerOf(desk, 'email:anne@example.com'))
        .toMatchObject({ lag: 1, retrying: 1, last_error: expect.stringContaining(said) });
      expect((await readerOf(desk, 'email:anne@example.com')).lag_seconds).toBeGreaterThan(0);
      await desk.stop();
    }
    const desk = await startDesk({ config: mailTo(open.url), site });
    await expect.poll(() => open.mails).toMatchObject([{ raw: expect.stringContaining(id) }]);
    await expect.poll(() => readerOf(desk, 'email:ann@example.com')).toMatchObject(MENDED);
  });

  test('for its content is replaced by a short mail, and one that is too long offers no way to approve', async () => {
    const smtp = await mailServerThat((raw) => raw.includes('casino') && Promise.reject(refusal(554, 'Spam')));
    const desk = await startDesk({ config: mailTo(smtp.url) });
    const [spam, long] = [
      await desk.refund(100, { order: 'casino' }),
      await desk.refund(100, { order: 'x'.repeat(60_000) }),
    ];
    await expect.poll(() => smtp.copies).toHaveLength(3);
    expect(smtp.about(spam.id)[1]).toContain('The mail server refused');
    expect(smtp.about(long.id)[0]).toContain('too long for a mail');
    expect(smtp.about(long.id)[0]).not.toContain('/approve,');
  });

  test('by a webhook is kept however old it is, and does not hold up the next', async () => {
    let isMended = false;
    const hook = await service(({ raw }) => ({ status: raw.includes('poison') && !isMended ? 400 : 204 }));
    const desk = await startDesk({ config: { webhooks: { hook: { url: hook.url, secret } } } });
    await desk.refund(100, { order: 'poison' });
    const state = () => readerOf(desk, 'webhook:hook');
    await expect.poll(state).toMatchObject({ retrying: 1 });
    await desk.db.query(
      `UPDATE audit_retries SET event = regexp_replace(event::text, '"timestamp":"\\d+', '"timestamp":"2001')::json`,
    );
    const tries = hook.requests.length;
    const { id } = await desk.refund(100);
    await expect
      .poll(() => [hook.requests.some(({ raw }) => raw.includes(id)), hook.requests.length > tries + 2])
      .toEqual([true, true]);
    await expect.poll(state).toMatchObject({ lag: 1, retrying: 1, last_error: expect.stringContaining('400') });
    isMended = true;
    await expect.poll(state).toMatchObject(MENDED);
  });

  test('by Slack is kept, is shortened if it is too long, and is posted anew if it was deleted', async () => {
    const slack = await fakeSlack();
    const desk = await startDesk({ config: { slack: { ...SLACK, api_url: slack.url, groups: ['finance'] } } });
    slack.state.refuse = () => 'not_in_channel';
    const { id } = await desk.refund(1000, { order: 'bulky' });
    await expect
      .poll(() => readerOf(desk, 'slack'))
      .toMatchObject({ retrying: 1, last_error: expect.stringContaining('not_in_channel') });
    slack.state.refuse = (body) => (JSON.stringify(body).includes('bulky') ? 'msg_blocks_too_long' : undefined);
    const { blocks } = await slack.messageAbout(id, 'too long for Slack');
    expect(blocks.at(-1).elements.map(({ action_id }) => action_id)).toEqual(['deny', 'explain']);
    slack.state.messages.clear();
    await desk.first.post(`/approvals/${id}/approve`, {});
    await slack.messageAbout(id, '1 to go');
    await expect.poll(() => readerOf(desk, 'slack')).toMatchObject(MENDED);
  });
});

test("one agent's backlog of notices does not delay another's", async () => {
  const gate = signal();
  const slack = await service(() => gate.fired.then(() => ({ body: { ok: true, channel: 'C1', ts: '1.1' } })));
  const desk = await startDesk({ config: { slack: { ...SLACK, api_url: slack.url } } });
  for (let count = 0; count < 8; count++) await desk.refund(100);
  await desk.rival.call('refund', { order: 'urgent', amount: 100 });
  await expect.poll(() => desk.db.query('SELECT 1 FROM audit_retries')).toHaveLength(9);
  gate.fire();
  await expect.poll(() => slack.requests).toHaveLength(9);
  expect(slack.requests.findIndex(({ raw }) => raw.includes('urgent'))).toBeLessThan(3);
});

test('a request that only one group may decide is read only by that group', async () => {
  const [slack, smtp, all, own] = [await fakeSlack(), await mailServer(), await service(), await service()];
  const users = { U1: { name: 'first', groups: ['finance'] }, U2: { name: 'lead' } };
  const notify = [{ to: 'all@example.com' }, { to: 'finance@example.com', groups: ['finance'] }];
  const desk = await startDesk({
    config: {
      slack: { ...SLACK, api_url: slack.url, users },
      email: { url: smtp.url, from: 'booth@example.com', notify },
      webhooks: { all: { url: all.url, secret }, own: { url: own.url, secret, groups: ['finance'] } },
    },
  });
  const { id } = await desk.refund(1000, { order: 'payroll' });
  const posted = await slack.messageAbout(id);
  await expect.poll(() => [smtp.mails.length, all.requests.length, own.requests.length]).toEqual([2, 1, 1]);
  const tells = (what: unknown) => JSON.stringify(what).includes('payroll');
  expect(smtp.mails.filter(tells).map(({ to }) => to)).toEqual([['finance@example.com']]);
  expect([posted, all.requests, own.requests].map(tells)).toEqual([false, false, true]);
  expect(all.requests[0].body.data).toMatchObject({ id, withheld: true });

  for (const user of ['U2', 'U1']) await slack.click(desk.url, user, posted, 'review');
  const [refused, shown] = slack.state.ephemeral;
  expect([refused.user, tells(refused), shown.user, tells(shown)]).toEqual(['U2', false, 'U1', true]);
  await slack.click(desk.url, 'U2', shown, 'edit');
  expect(slack.state.views).toEqual([]);
  await slack.click(desk.url, 'U1', shown, 'approve');
  expect(tells(await slack.messageAbout(id, '1 to go'))).toBe(false);
});
