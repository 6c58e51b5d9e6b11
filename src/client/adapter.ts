import type { CallRequest, Envelope } from '../contract/call.ts';
import type { OpenAiResponsesTool } from '../contract/catalog.ts';
import { NoAnswerError } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Client } from './client.ts';

type Filter = NonNullable<Parameters<Client['schemas']>[1]>;
type Framing = Pick<NonNullable<Parameters<Client['execute']>[1]>, 'sessionId' | 'attributes' | 'wait'>;

/** The filter chooses the tools, and the rest applies to each of their calls. */
export interface ToolsOptions extends Filter, Framing {
  /** `false` for a model that takes only text as a result. It would get an image as base64, or refuse the request. */
  images?: boolean;
}

export interface RemoteTool extends OpenAiResponsesTool {
  call: (input: unknown, toolCallId: string | undefined, signal: AbortSignal | undefined) => Promise<Envelope>;
  present: (envelope: Envelope) => { text: string; images: { mimeType: string; data: string }[] };
}

/** What the adapters share: the caller's catalog, in no framework's terms. */
export async function remoteTools(client: Client, options: ToolsOptions): Promise<RemoteTool[]> {
  const { sessionId, attributes, wait, images = true, ...filter } = options;
  // This format always states `strict`. The Responses API takes its absence for true.
  const { tools, warnings } = await client.schemas('openai-responses', filter);
  const unknown = warnings.filter((warning) => warning.includes('There is no tool named'));
  if (unknown.length > 0) throw new Error(unknown.join('\n'));
  // Calls that are made before any of them is answered come from one reply.
  let turnId = crypto.randomUUID();
  return tools.map((tool) => ({
    ...tool,
    // Models repeat their call ids, so the client's own fresh key stays the idempotency key.
    call(input, toolCallId, signal): Promise<Envelope> {
      const [own, request] = [turnId, { name: tool.name, arguments: argumentsOf(input), tool_call_id: toolCallId }];
      return client
        .execute(request, { sessionId, attributes, wait, signal, turnId: own })
        .catch(warnOfDoubt)
        .then((envelope) => (images ? withFittedImages(client, envelope, signal) : envelope))
        .finally(() => {
          if (turnId === own) turnId = crypto.randomUUID();
        });
    },
    // Providers refuse a whole request for an empty text, half a character, or another type of image.
    present({ output, content = [] }): ReturnType<RemoteTool['present']> {
      const media = content.flatMap((block) => (block.type === 'image' || block.type === 'audio' ? block : []));
      const shown = media.filter(({ mimeType }) => images && /^image\/(?:png|jpeg|gif|webp)$/.test(mimeType));
      const others = new Set(media.filter((block) => !shown.includes(block)).map(({ mimeType }) => mimeType));
      const note = others.size > 0 ? `\n[Left out, because you cannot be shown it: ${[...others].join(', ')}.]` : '';
      return { text: (output + note).toWellFormed() || '[It succeeded, with no output.]', images: shown };
    },
  }));
}

/** One image that is too large, or damaged, would make the provider refuse every later request of the conversation. */
async function withFittedImages(client: Client, envelope: Envelope, signal?: AbortSignal): Promise<Envelope> {
  if (envelope.content === undefined) return envelope;
  // The call has run, so a failure here must not pass for its own.
  const { output, content } = await client.getCall(envelope.id, { fitImages: true, signal }).catch(() => ({
    output: `${envelope.output}\n[Its images are left out, because they could not be fetched.]`,
    content: undefined,
  }));
  return { ...envelope, output, content };
}

/** The frameworks give the model the error's message. A model that took it for a failure would run the call again. */
function warnOfDoubt(error: unknown): never {
  if (!(error instanceof NoAnswerError)) throw error;
  throw new NoAnswerError(`${error.message}\nThe call may or may not have run. Check before you repeat it.`, {
    cause: error,
  });
}

/** Takes any tool's result, since an application may have tools of its own beside these. */
export function endsTurn(result: unknown): boolean {
  return isObject(result) && result.ends_turn === true;
}

/** Arguments of the wrong kind are the model's fault, so they go as text, to be refused on the record. */
function argumentsOf(input: unknown): CallRequest['arguments'] {
  return input == null || typeof input === 'string' || isObject(input) ? input : JSON.stringify(input);
}

// The contract has the same check, in a file that would load TypeBox.
function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
