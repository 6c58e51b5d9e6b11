import {
  type FetchLike,
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  ProtocolError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { markText, unmarkText } from '../../base/text/numbers.ts';

// The codes of errors that this side gives in the place of an answer. The client ignores a second answer to a request.
const [LOST, TOO_LARGE] = [-32_097, -32_096];

/** For a request whose time is kept by its signal, or by the other side. */
export const NO_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * The SDK's own leaves a request waiting for its timeout when its stream has ended for good. On the older revision it also
 * keeps the connection of a request that it has cancelled, which the other side then never answers.
 */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #open = new Map<unknown, AbortController>();

  // The client calls this before its own handler.
  override onmessage: StreamableHTTPClientTransport['onmessage'] = (message) => {
    if (!('method' in message)) this.#open.delete(message.id);
  };

  override async send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (isJSONRPCNotification(message) && message.method === 'notifications/cancelled') {
      this.#open.get(message.params?.requestId)?.abort();
      this.#open.delete(message.params?.requestId);
    }
    if (!isJSONRPCRequest(message) || options?.onRequestStreamEnd) return super.send(message, options);
    const { id } = message;
    const onRequestStreamEnd = (): void =>
      this.onmessage?.({
        jsonrpc: '2.0',
        id,
        error: { code: LOST, message: 'the connection ended before the answer' },
      });
    const abandon = new AbortController();
    if (options?.requestSignal === undefined) this.#open.set(id, abandon);
    try {
      await super.send(message, {
        ...options,
        onRequestStreamEnd,
        requestSignal: options?.requestSignal ?? abandon.signal,
      });
    } catch (error) {
      this.#open.delete(id);
      throw error;
    }
  }
}

/** A `fetch` for the SDK that sends marked numbers as numbers, and marks the long ones that come back. */
export function withLongNumbers(send: FetchLike, mark = markText): FetchLike {
  return async (address, init) => {
    const response = await send(
      address,
      typeof init?.body === 'string' ? { ...init, body: unmarkText(init.body) } : init,
    );
    if (response.body === null || !response.ok) return response;
    const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
    return new Response(withMarks(response.body, isStream ? 'lines' : 'whole', mark), response);
  };
}

/** JSON with its long numbers marked. A stream of messages or events is passed on a whole line at a time. */
export async function* withMarks(
  body: AsyncIterable<Uint8Array>,
  unit: 'lines' | 'whole',
  mark = markText,
): AsyncGenerator<Uint8Array> {
  const isStream = unit === 'lines';
  let held: Uint8Array[] = [];
  const release = (): Uint8Array => {
    const bytes = Buffer.concat(held);
    held = [];
    const text = bytes.toString();
    const changed = isStream
      ? text.replace(/(?<=^|\n)(data:| *(?=[[{]))([^\n]*)/g, (_, lead: string, json: string) => lead + mark(json))
      : mark(text);
    return changed === text ? bytes : Buffer.from(changed);
  };
  for await (const chunk of body) {
    const end = isStream ? chunk.lastIndexOf(10) + 1 : 0;
    if (end > 0 && held.push(chunk.subarray(0, end))) yield release();
    held.push(chunk.subarray(end));
  }
  if (held.some(({ length }) => length > 0)) yield release();
}

export function tooLargeError(maxBytes: number): ProtocolError {
  return new ProtocolError(TOO_LARGE, `its answer was too large to read (over ${maxBytes} bytes)`);
}

export function tooLargeAnswer(id: number, maxBytes: number): JSONRPCMessage {
  return { jsonrpc: '2.0', id, error: { code: TOO_LARGE, message: tooLargeError(maxBytes).message } };
}

export function garbledAnswer(id: number): JSONRPCMessage {
  return { jsonrpc: '2.0', id, error: { code: LOST, message: 'its answer was not valid JSON-RPC' } };
}

export function isTooLarge(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === TOO_LARGE;
}

/** Whether the other side answered with this error. */
export function isAnswer(error: unknown): error is ProtocolError {
  return error instanceof ProtocolError && error.code !== LOST && error.code !== TOO_LARGE;
}
