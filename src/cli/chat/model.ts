import { Agent, fetch } from 'undici';
import { messageOf } from '../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { child, listOf, namesOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import type { ModelSettings } from '../../tools/models/settings.ts';
import { addressOf } from '../connect.ts';
import { CommandError } from '../exit.ts';

export interface Endpoint {
  url: string;
  key: string | undefined;
}

const OPENAI = 'https://api.openai.com/v1';

/** A key goes only with the address that it came with: the configuration's with its own, and OPENAI_API_KEY never there. */
export function endpointOf(
  baseUrl: string | undefined,
  env: NodeJS.ProcessEnv,
  models: Partial<ModelSettings>,
): Endpoint {
  const [given, key] = [baseUrl || env.OPENAI_BASE_URL, env.OPENAI_API_KEY?.trim() || undefined];
  if (key !== undefined && !/^[!-~]+$/.test(key))
    throw new CommandError('usage', 'OPENAI_API_KEY must be visible ASCII characters, with no spaces.');
  const own = models.url === undefined ? undefined : { url: addressOf(models.url, 'models.url'), key: models.api_key };
  if (given) {
    const url = addressOf(given, '--base-url');
    return { url, key: (url === own?.url ? own.key : undefined) ?? key };
  }
  if (own !== undefined) return own;
  if (key !== undefined) return { url: OPENAI, key };
  throw new CommandError(
    'usage',
    'No model is set up. Give --base-url and --model, or set OPENAI_API_KEY, or `models` in the configuration.\n' +
      'For Ollama: toolbooth chat --base-url http://localhost:11434/v1 --model NAME',
  );
}

/** Follows no redirect, which could take the key elsewhere. */
async function request({ url, key }: Endpoint, route: string, body?: object, signal?: AbortSignal): Promise<unknown> {
  const headers = {
    ...(body && { 'content-type': 'application/json' }),
    ...(key && { authorization: `Bearer ${key}` }),
  };
  // Node's own `fetch` gives up after five silent minutes, and a local model can take longer.
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  try {
    const options = { method: body ? 'POST' : 'GET', body: body && JSON.stringify(body), headers, signal, dispatcher };
    const response = await fetch(`${url.replace(/\/$/, '')}/${route}`, { ...options, redirect: 'manual' });
    const text = await response.text();
    if (response.ok) return JSON.parse(text);
    throw new Error(`it answered ${response.status}: ${head(key ? text.replaceAll(key, '[key]') : text, 400).trim()}`);
  } catch (error) {
    const why = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    throw new CommandError('server', `Cannot use the model service at ${url}: ${why}`);
  } finally {
    await dispatcher.destroy();
  }
}

/** Only the whole reply says whether its message was cut off. */
export async function nextReply(endpoint: Endpoint, body: object): Promise<{ reply: JsonObject; message: JsonObject }> {
  const reply = await request(endpoint, 'chat/completions', body);
  const message = child(listOf(child(reply, 'choices'))[0], 'message');
  if (isJsonObject(reply) && isJsonObject(message)) return { reply, message };
  throw new CommandError('server', `${endpoint.url} gave no chat completion. Its address usually ends in /v1.`);
}

export async function modelsAt(endpoint: Endpoint): Promise<string[]> {
  const answer = await request(endpoint, 'models', undefined, AbortSignal.timeout(10_000));
  return namesOf(listOf(child(answer, 'data')).map((model) => child(model, 'id')));
}
