import { anyObject, oneOf } from '../../contract/fields.ts';
import { DeliveryError, ownConnection } from '../../delivery/post.ts';
import { type SendWebhook, webhookTo } from '../../delivery/webhook.ts';
import { head } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { pauseOf, undelivered } from './undelivered.ts';

const UNSET =
  'no webhook is open to agents. Add one under webhooks with `events: []` and an address and a secret of its own. ' +
  'One that takes notices is never a target, since an agent could forge them.';

/** Small enough for a preview to show the whole of it. */
const MAX_PAYLOAD = 100_000;

type Receivers = Pick<ToolParts, 'webhooks' | 'sinks'>;

interface Target {
  url: string;
  send: SendWebhook;
}

function receiverOf(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/$/, '');
}

/**
 * Whatever an agent posts is signed by the server, so it must never reach a receiver of notices or events, under any
 * name, nor have a signature that one of them would accept.
 */
function targetsOf({ webhooks, sinks }: Receivers): Map<string, Target> {
  const trusting = [...Object.values(webhooks).filter((hook) => hook.events.length > 0), ...sinks];
  const notified = new Set(trusting.flatMap(({ url }) => (url ? receiverOf(url) : [])));
  const trusted = new Set(trusting.map(({ secret }) => secret));
  return new Map(
    Object.entries(webhooks)
      .filter(([, hook]) => !notified.has(receiverOf(hook.url)) && !trusted.has(hook.secret))
      .map(([name, hook]) => [name, { url: hook.url, send: webhookTo(hook, `webhooks.${name}`, ownConnection) }]),
  );
}

function readable(payload: object): string {
  const indented = JSON.stringify(payload, null, 2);
  return indented.length > MAX_PAYLOAD ? JSON.stringify(payload) : indented;
}

export function webhook(receivers: Receivers): Tool {
  const targets = targetsOf(receivers);
  const names = [...targets.keys()].sort();
  const description = 'The name of a webhook.';
  const list = names.join(', ');
  const shown = list.length > 800 ? `${head(list, 800)}… (\`target\` lists them all)` : list;

  function targetOf(name: string): Target {
    const target = targets.get(name);
    if (target === undefined) throw new ToolError(UNSET);
    return target;
  }

  return defineTool({
    name: 'webhook',
    category: 'communication',
    description: `Post signed JSON to a webhook that the server knows by name.${list && ` Targets: ${shown}.`}`,
    inputSchema: Type.Object({
      target: Type.Unsafe<string>(names.length > 0 ? oneOf(names, { description }) : Type.String({ description })),
      payload: anyObject({ description: 'The whole body of the request.' }),
    }),
    examples: [{ arguments: { target: 'deploys', payload: { service: 'shop', version: '1.4.2' } } }],
    risk({ payload }) {
      const { length } = JSON.stringify(payload);
      if (length <= MAX_PAYLOAD) return 'caution';
      throw new ToolError(`payload: it has ${length} characters of JSON, and the most is ${MAX_PAYLOAD}. Send less.`);
    },
    available: names.length > 0 || UNSET,
    target: digest(names.map((name) => [name, targetOf(name).url])),
    targets: {
      argument: 'target',
      byName: Object.fromEntries(names.map((name) => [name, digest(targetOf(name).url)])),
    },
    // The rest of a webhook's address is often its secret.
    preview: ({ target, payload }) => ({
      text: `To the webhook ${target}, at ${new URL(targetOf(target).url).origin}\n\n${readable(payload)}`,
      kind: 'message',
    }),
    async run({ target, payload }, { callId, signal, metadata }) {
      try {
        const { status } = await targetOf(target).send(callId, payload, signal);
        return { success: true, status_code: status };
      } catch (error) {
        if (!(error instanceof DeliveryError) || error.status === undefined || error.mayHaveArrived)
          return undelivered(error, `the webhook ${target}`, 'Tell the user.');
        metadata.refusal = error.message + pauseOf(error);
        return { success: false, status_code: error.status };
      }
    },
    present({ success, status_code: status }, { target }, { metadata }): string {
      return `The webhook ${target} ${success ? `took it, with status ${status}.` : `did not take it, with ${String(metadata.refusal)}`}`;
    },
  });
}
