import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  ProtocolError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';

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
