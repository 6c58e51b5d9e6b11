import { createHmac } from 'node:crypto';
import { expect } from 'vitest';
import { service } from './services.ts';

export const SLACK = { token: 'xoxb-token-of-the-tests', signing_secret: 'signing-secret-of-the-tests', channel: 'C1' };

/** Slack's Web API as its reference describes it: faults come with a 200, but for a rate limit. */
export async function fakeSlack() {
  const state = {
    messages: new Map(),
    views: [],
    ephemeral: [],
    limited: 0,
    refuse: (_body): string | undefined => undefined,
  };
  const { url, requests } = await service(({ path, headers, body }) => {
    if (state.limited > 0 && state.limited--) return { status: 429, headers: { 'retry-after': '1' } };
    const refuse = (error: string) => ({ body: { ok: false, error } });
    if (headers.authorization !== `Bearer ${SLACK.token}`) return refuse('invalid_auth');
    if (state.refuse(body)) return refuse(state.refuse(body));
    const blocks = body.blocks ?? [];
    const fits = ({ type, text }) =>
      !text || (text.text.length > 0 && text.text.length <= (type === 'header' ? 150 : 3000));
    if (blocks.length > 50 || !blocks.every(fits)) return refuse('invalid_blocks');
    if (path === '/views.open') return state.views.push(body.view) && { body: { ok: true } };
    if (body.channel !== SLACK.channel) return refuse('channel_not_found');
    if (path === '/chat.postEphemeral') return state.ephemeral.push(body) && { body: { ok: true } };
    if (path === '/chat.update' && !state.messages.has(body.ts)) return refuse('message_not_found');
    const ts = body.ts ?? `1700000000.${String(requests.length).padStart(6, '0')}`;
    state.messages.set(ts, body);
    return { body: { ok: true, channel: body.channel, ts } };
  });

  /** The call's message, once it has this text. */
  async function messageAbout(id: string, text = '') {
    const find = () =>
      [...state.messages.values()].find((message) =>
        [id, text].every((part) => JSON.stringify(message).includes(part)),
      );
    await expect.poll(find).toBeDefined();
    return find();
  }

  async function interact(server: string, payload: object, { secret = SLACK.signing_secret, age = 0 } = {}) {
    const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
    const timestamp = String(Math.floor(Date.now() / 1000) - age);
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`;
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': signature,
    };
    const response = await fetch(`${server}/slack/interactions`, { method: 'POST', body, headers });
    return { status: response.status, text: await response.text() };
  }

  function click(server: string, user: string, message, action: string, options?) {
    const button = message.blocks.at(-1).elements.find(({ action_id }) => action_id === action);
    const payload = {
      type: 'block_actions',
      user: { id: user },
      channel: { id: SLACK.channel },
      trigger_id: '1.2.3',
      actions: [button],
    };
    return interact(server, payload, options);
  }

  /** Submits the last form that was opened, with the boxes of these labels changed. */
  function submit(server: string, user: string, typed: Record<string, string>) {
    const view = state.views.at(-1);
    const values = view.blocks.map(({ block_id, label, element }) => [
      block_id,
      { [element.action_id]: { value: typed[label.text] ?? element.initial_value ?? null } },
    ]);
    return interact(server, {
      type: 'view_submission',
      user: { id: user },
      view: { ...view, state: { values: Object.fromEntries(values) } },
    });
  }
  return { url, requests, state, messageAbout, click, submit };
}
