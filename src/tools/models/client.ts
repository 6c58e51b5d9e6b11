import type { Agent, FormData, Response } from 'undici';
import { messageOf } from '../../contract/errors.ts';
import { VERSION } from '../../base/package.ts';
import { Shares } from '../../base/timing/shares.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { type ModelResponse, completionOf, type Completion, transcriptOf } from './replies.ts';

const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

export interface Model {
  name: string;
  url: string;
  key: string | undefined;
}

export interface ChatMessage {
  role: 'system' | 'user';
  content: string | ({ type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } })[];
}

export interface Recording {
  bytes: Uint8Array;
  ext: string;
  mime: string;
}

async function answerOf({ status, headers, body }: Response): Promise<ModelResponse> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_ANSWER_BYTES) throw new Error(`its answer is larger than ${MAX_ANSWER_BYTES} bytes`);
    chunks.push(chunk);
  }
  return { status, retryAfter: headers.get('retry-after'), text: new TextDecoder().decode(Buffer.concat(chunks)) };
}

/** A client for any OpenAI-compatible API. It sends each request once, and follows no redirects. */
export class ModelClient {
  readonly #concurrency: number;
  /** The map is keyed by the service's address. */
  readonly #shares = new Map<string, Shares>();
  #agent: Agent | undefined;

  constructor(concurrency: number) {
    this.#concurrency = concurrency;
  }

  /**
   * Runs `work`, which makes one request, in the caller's share of the service. A service answers in the order of
   * arrival, so one principal's backlog must wait here and not there. `work` also loads what it sends, so that a call
   * which waits holds no image or recording.
   */
  inTurn<Value>({ url }: Model, { principal, signal }: ToolContext, work: () => Promise<Value>): Promise<Value> {
    const shares = this.#shares.get(url) ?? new Shares(this.#concurrency);
    this.#shares.set(url, shares);
    return shares.use(principal.name, signal, work);
  }

  async chat(model: Model, messages: ChatMessage[], signal: AbortSignal): Promise<Completion> {
    const body = JSON.stringify({ model: model.name, messages, stream: false });
    return completionOf(await this.#post(model, 'chat/completions', body, signal));
  }

  async transcribe(model: Model, audio: Recording, language: string | undefined, signal: AbortSignal): Promise<string> {
    const form = new (await import('undici')).FormData();
    // Services tell the format by the name's ending.
    form.set('file', new Blob([audio.bytes], { type: audio.mime }), `audio.${audio.ext}`);
    form.set('model', model.name);
    if (language !== undefined) form.set('language', language);
    return transcriptOf(await this.#post(model, 'audio/transcriptions', form, signal));
  }

  async close(): Promise<void> {
    await this.#agent?.destroy();
  }

  async #post(
    { url: base, key }: Model,
    route: string,
    body: string | FormData,
    signal: AbortSignal,
  ): Promise<ModelResponse> {
    const { Agent, fetch } = await import('undici');
    // Node's own `fetch` gives up after five silent minutes, and a local model can take longer.
    this.#agent ??= new Agent({ headersTimeout: 0, bodyTimeout: 0 });
    const url = new URL(base);
    url.pathname = `${url.pathname.replace(/\/$/, '')}/${route}`;
    const headers = {
      'user-agent': `Toolbooth/${VERSION}`,
      ...(typeof body === 'string' && { 'content-type': 'application/json' }),
      ...(key !== undefined && { authorization: `Bearer ${key}` }),
    };
    try {
      return await answerOf(
        await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual', dispatcher: this.#agent }),
      );
    } catch (error) {
      signal.throwIfAborted();
      const why = messageOf(error instanceof Error ? (error.cause ?? error) : error);
      throw new ToolError(`The request to the model service failed: ${why}. Ask the user to check that it is running.`);
    }
  }
}
