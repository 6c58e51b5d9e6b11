import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import {
  emailAt,
  hangingUp,
  messageServices,
  silentPort,
  slackAt,
  WEBHOOK_SECRET,
  webhookAt,
} from '../support/messages.ts';
import { freePort } from '../../bench/support/port.ts';
import { startServer } from '../support/server.ts';
import { mailServer, service } from '../support/services.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';

const CALLS = {
  send_email: { to: 'ann@example.com', subject: 'Hello', body: 'Text' },
  slack_notify: { text: 'Hello' },
  webhook: { target: 'deploys', payload: { version: 'é', list: [1, null] } },
};
const trusting = (config: object) => startServer({ config: { policy: { preset: 'trusting' }, ...config } });
const previewOf = async ({ lead }, id: string) => (await lead.get(`/approvals/${id}`)).body.preview.text;

test('with no service, each tool names its setting', async () => {
  const { bot } = await startServer();
  for (const [name, setting] of [
    ['send_email', 'email.url'],
    ['slack_notify', 'slack.token'],
    ['webhook', 'events: []'],
  ]) {
    const { error_code, output } = await bot.call(name, CALLS[name]);
    expect([error_code, output]).toEqual(['tool_unavailable', expect.stringContaining(setting)]);
  }
});

test('the examples work', async () => {
  const { bot, app } = await trusting(await messageServices());
  const tools = app.replica.runtimes.current.catalog.all.list({ category: 'communication' });
  expect(tools).toHaveLength(3);
  for (const { name, definition } of tools) {
    const { success, data, output } = await bot.call(name, definition.examples[0].arguments);
    expect(success && data.success !== false, output).toBe(true);
  }
});

test('a held message is stale once its service is another', async () => {
  const first = await startServer({ config: await messageServices() });
  const held = await Promise.all(Object.entries(CALLS).map(([name, args]) => first.bot.call(name, args)));
  await first.stop();
  const [mail, other] = [await mailServer(), await service()];
  const calls = { orphan_seconds: 0.2 };
  const config = { ...emailAt(mail.url), ...slackAt(other.url), ...webhookAt(other.url), calls };
  const { lead } = await startServer({ site: first.site, config });
  for (const { id } of held) expect((await lead.approve(id)).error_code).toBe('stale_approval');
  expect([...mail.mails, ...other.requests]).toEqual([]);
});

test('Slack gets the text of the preview, with no mention, markup or unfurling', async () => {
  const slack = await fakeSlack();
  const server = await startServer({ config: slackAt(slack.url) });
  const { id } = await server.bot.call('slack_notify', { text: '<!channel> <@U1> @here _@Everyone_ & ann@here.com' });
  expect(await previewOf(server, id)).toBe('To Slack: C1\n\n<!channel> <@U1> ＠here _＠Everyone_ & ann@here.com');
  await server.lead.approve(id);
  expect((await server.bot.outcome(id)).data).toEqual({ ok: true, channel: 'C1', note: expect.stringContaining('＠') });
  expect(slack.requests).toMatchObject([{ path: '/chat.postMessage', headers: { 'idempotency-key': id } }]);
  expect(slack.requests[0].body).toEqual({
    channel: 'C1',
    text: '&lt;!channel&gt; &lt;@U1&gt; ＠here _＠Everyone_ &amp; ann@here.com',
    mrkdwn: false,
    parse: 'none',
    link_names: false,
    unfurl_links: false,
    unfurl_media: false,
  });
});

test('slack.channels limits where it posts, and its first is the default', async () => {
  const slack = await fakeSlack();
  const { bot } = await trusting(slackAt(slack.url, { channel: 'C9', channels: ['C1', '#builds'] }));
  const post = (channel?: string) => bot.call('slack_notify', { text: 'Hello', channel });
  expect((await post('C9')).error_code).toBe('blocked');
  expect((await post('C1,C9')).error_code).toBe('invalid_arguments');
  expect((await post()).success).toBe(true);
  expect((await post('builds')).output).toMatch(/channel_not_found.*invite the bot/);
  expect(slack.requests.map(({ body }) => body.channel)).toEqual(['C1', 'builds']);
});

test('while the bot posts held calls, an agent can post only to other channels that are listed', async () => {
  const slack = await fakeSlack();
  const { signing_secret } = SLACK;
  const unlisted = await trusting(slackAt(slack.url, { signing_secret }));
  expect(await unlisted.bot.call('slack_notify', CALLS.slack_notify)).toMatchObject({
    error_code: 'tool_unavailable',
    output: expect.stringContaining('slack.channels'),
  });
  const { bot } = await trusting(slackAt(slack.url, { signing_secret, channel: 'C9', channels: ['C9', 'C1'] }));
  expect((await bot.call('slack_notify', { text: 'Hello', channel: 'C9' })).error_code).toBe('blocked');
  await bot.call('slack_notify', CALLS.slack_notify);
  expect(slack.requests.map(({ body }) => body.channel)).toEqual(['C1']);
});

test("Slack's refusals are failures, and its own faults are unknown", async () => {
  const cases = [
    [{ body: { ok: false, error: 'invalid_auth' } }, 'failed', 'slack.token'],
    [{ status: 429, headers: { 'retry-after': '30' } }, 'failed', '30 seconds'],
    [{ status: 403, body: 'Forbidden' }, 'failed', '403'],
    [{ body: { ok: false, error: 'internal_error' } }, 'unknown', 'internal_error'],
    [{ status: 503 }, 'unknown', '503'],
    [{ body: '<html>' }, 'unknown', 'cannot be read'],
  ];
  const { url, requests } = await service(() => cases[requests.length - 1][0]);
  const { bot } = await trusting(slackAt(url));
  for (const [, status, said] of cases)
    expect(await bot.call('slack_notify', CALLS.slack_notify)).toMatchObject({
      status,
      output: expect.stringContaining(said),
    });
  expect(requests).toHaveLength(cases.length);
});

test('a webhook gets the payload of the preview, signed under the id of the call', async () => {
  const { url, requests } = await service(() => ({ status: 204 }));
  const server = await startServer({ config: webhookAt(`${url}/token-in-the-path`) });
  const { id } = await server.bot.call('webhook', CALLS.webhook);
  expect(await previewOf(server, id)).toBe(
    `To the webhook deploys, at ${url}\n\n${JSON.stringify(CALLS.webhook.payload, null, 2)}`,
  );
  await server.lead.approve(id);
  expect((await server.bot.outcome(id)).data).toEqual({ success: true, status_code: 204 });
  expect(requests).toMatchObject([{ path: '/token-in-the-path', headers: { 'webhook-id': id } }]);
  expect(new Webhook(WEBHOOK_SECRET).verify(requests[0].raw, requests[0].headers)).toEqual(CALLS.webhook.payload);
});

test('a payload is shown whole or refused', async () => {
  const server = await startServer({ config: webhookAt((await service()).url) });
  const post = (count: number) =>
    server.bot.call('webhook', { target: 'deploys', payload: { a: Array(count).fill(0) } });
  expect(await previewOf(server, (await post(40_000)).id)).toMatch(/0,0\]\}$/);
  expect(await post(60_000)).toMatchObject({ status: 'failed', output: expect.stringContaining('100000') });
});

test('a receiver of notices is no target, under its own name or another, nor is one with its secret', async () => {
  const { url, requests } = await service();
  const notices = { url: `${url}/notices`, secret: 'the-secret-of-the-notices' };
  const webhooks = {
    notices,
    twin: { url: `${url}/notices/?a=1`, secret: WEBHOOK_SECRET, events: [] },
    signer: { ...notices, url: `${url}/other`, events: [] },
  };
  const only = await trusting({ webhooks });
  expect((await only.bot.call('webhook', { target: 'twin', payload: {} })).output).toContain('takes notices');

  const { bot, app } = await trusting({ webhooks: { ...webhooks, ...webhookAt(url).webhooks } });
  expect(app.replica.runtimes.current.catalog.all.find('webhook').definition.description).toMatch(
    /Targets: deploys\.$/,
  );
  for (const target of ['notices', 'twin', 'signer', 'constructor', url])
    expect((await bot.call('webhook', { target, payload: {} })).error_code).toBe('invalid_arguments');
  expect(requests).toEqual([]);
});

test("a webhook's refusal is data, its 5xx is unknown, and its 410 turns it off", async () => {
  const { url, requests } = await service(({ body }) => ({
    ...body,
    headers: { location: '/next' },
    body: 'Its words',
  }));
  const { bot } = await trusting(webhookAt(url));
  const post = (status: number) => bot.call('webhook', { target: 'deploys', payload: { status } });
  expect((await post(500)).status).toBe('unknown');
  for (const status of [307, 422, 410]) {
    expect(await post(status)).toMatchObject({
      status: 'succeeded',
      data: { success: false, status_code: status },
      output: expect.stringContaining(`${status}: Its words`),
    });
  }
  expect(await post(200)).toMatchObject({ status: 'failed', output: expect.stringContaining('410') });
  expect(requests).toHaveLength(4);
});

test.for([
  ['nothing listens', async () => `http://127.0.0.1:${await freePort()}`, 'tool_error'],
  ['the address has a password', async () => (await service()).url.replace('//', '//ann:hunter2@'), 'tool_error'],
  ['the handshake never ends', async () => `https://127.0.0.1:${await silentPort()}`, 'timeout'],
  ['no answer comes', async () => (await service(() => new Promise(() => {}))).url, 'outcome_unknown'],
])('if %s, the outcome says whether the message left', async ([, urlOf, code]) => {
  const url = await urlOf();
  const { bot } = await trusting({ ...slackAt(url), ...webhookAt(url), limits: { tool_seconds: 2 } });
  for (const ended of await Promise.all(['slack_notify', 'webhook'].map((name) => bot.call(name, CALLS[name]))))
    expect(ended).toMatchObject({ error_code: code, output: expect.not.stringContaining('hunter2') });
});

test('a message whose connection is lost is unknown, and is not sent again', async () => {
  const { url, bodies } = await hangingUp();
  const { bot } = await trusting({ ...slackAt(url), ...webhookAt(url) });
  for (const name of ['slack_notify', 'webhook']) expect((await bot.call(name, CALLS[name])).status).toBe('unknown');
  expect(bodies).toHaveLength(2);
});

test('a 200 whose body breaks off acknowledges a webhook, but not a message to Slack', async () => {
  const { url } = await hangingUp('HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"ok"');
  const { bot } = await trusting({ ...slackAt(url), ...webhookAt(url) });
  expect((await bot.call('webhook', CALLS.webhook)).data).toEqual({ success: true, status_code: 200 });
  expect((await bot.call('slack_notify', CALLS.slack_notify)).status).toBe('unknown');
});
