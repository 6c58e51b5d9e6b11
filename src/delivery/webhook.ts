import type { Webhook as Signer } from 'standardwebhooks';
import { messageOf, StartupError } from '../contract/errors.ts';
import { requireLibrary } from '../base/package.ts';
import { child } from '../base/values.ts';
import { type Answer, DeliveryError, postJson, type Transport } from './post.ts';

/** `id` stays the same when a message is sent again, so that its receiver can tell. */
export type SendWebhook = (id: string, payload: unknown, signal: AbortSignal) => Promise<Answer>;

/** Signs as Standard Webhooks. `where` is the setting's path, for a message. */
export function webhookTo(
  { url, secret }: { url: string; secret: string },
  where: string,
  transport?: Transport,
): SendWebhook {
  const { Webhook }: typeof import('standardwebhooks') = requireLibrary('standardwebhooks');
  let signer: Signer;
  try {
    signer = secret.startsWith('whsec_') ? new Webhook(secret) : new Webhook(Buffer.from(secret), { format: 'raw' });
  } catch (error) {
    throw new StartupError(`${where}.secret: what follows whsec_ must be base64 (${messageOf(error)}).`);
  }
  let isGone = false;
  return async (id, payload, signal) => {
    if (isGone)
      throw new DeliveryError('it answered 410, so it is off until the server restarts', { retryAfterSeconds: 300 });
    const [json, now] = [JSON.stringify(payload), new Date()];
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': signer.sign(id, now, json),
    };
    return postJson(url, json, headers, signal, transport).catch((error: unknown) => {
      isGone ||= child(error, 'status') === 410;
      throw error;
    });
  };
}
