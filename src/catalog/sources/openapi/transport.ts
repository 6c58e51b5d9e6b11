import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import type { Agent, Dispatcher } from 'undici';
import { codeOf, messageOf } from '../../../contract/errors.ts';
import { VERSION } from '../../../base/package.ts';
import { unlessAborted } from '../../../base/timing/within.ts';

export interface Outgoing {
  method: string;
  origin: string;
  /** With its query. It goes exactly as it is. */
  path: string;
  /** The configured query. Each of its pairs is added unless the path has that name, as it may after a redirect. */
  ownQuery?: string | undefined;
  /** By their names in lower case. */
  headers: Record<string, string>;
  body?: string | Uint8Array | undefined;
  /** The request may change something. */
  isWrite: boolean;
  maxBytes: number;
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  statusText: string;
  headers: ReadonlyMap<string, string>;
  /** Empty if `unread` is set. */
  bytes: Buffer;
  /** Why the body could not be read, as in "its body was cut off". */
  unread: string | undefined;
}

/** A request that got no status. */
export class Unanswered extends Error {
  /** False only if it is certain that a write never left. */
  readonly mayHaveArrived: boolean;

  constructor(message: string, mayHaveArrived: boolean) {
    super(message);
    this.mayHaveArrived = mayHaveArrived;
  }
}

const MAX_REDIRECTS = 5;
/** The call's own time ends a request. */
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 };
const USUAL_HEADERS = { 'user-agent': `Toolbooth/${VERSION}`, 'accept-encoding': 'gzip, br' };

/** Where a redirect leads. Undefined if the reply is none. */
export function redirectOf(
  { status, headers }: Reply,
  { origin, path }: Pick<Outgoing, 'origin' | 'path'>,
): URL | undefined {
  const location = [301, 302, 303, 307, 308].includes(status) ? headers.get('location') : undefined;
  return (location !== undefined && URL.parse(location, origin + path)) || undefined;
}

/** Sends requests to one service. It does not use `fetch`, which rewrites paths and repeats a request that got a 421. */
export class Transport {
  #pool: Agent | undefined;

  /** Sends a write once. A read follows redirects, but only within its origin, since it carries credentials. */
  async send(first: Outgoing): Promise<Reply> {
    let request = first;
    for (let hops = 0; ; hops++) {
      const reply = await this.#once(request);
      const next = redirectOf(reply, request);
      if (request.isWrite || next?.origin !== request.origin || hops === MAX_REDIRECTS) return reply;
      request = { ...request, path: next.pathname + next.search, body: reply.status >= 307 ? request.body : undefined };
    }
  }

  async close(): Promise<void> {
    await this.#pool?.destroy();
  }

  async #once({ isWrite, maxBytes, headers, ownQuery = '', ...request }: Outgoing): Promise<Reply> {
    const { Agent, Client } = await import('undici');
    // A connection of its own tells whether anything left, and cannot be one that the other side is just closing.
    const own = isWrite ? new Client(request.origin, PATIENT) : undefined;
    let mayHaveArrived = !isWrite;
    own?.once('connect', () => (mayHaveArrived = true));
    try {
      request.signal.throwIfAborted();
      const sending = (own ?? (this.#pool ??= new Agent(PATIENT))).request({
        ...request,
        path: withQuery(request.path, ownQuery),
        headers: { ...USUAL_HEADERS, ...headers },
      });
      return await read(await unlessAborted(sending, request.signal), maxBytes);
    } catch (error) {
      throw new Unanswered(reasonOf(error), mayHaveArrived && codeOf(error) !== 'UND_ERR_INVALID_ARG');
    } finally {
      await own?.destroy();
    }
  }
}

function withQuery(path: string, own: string): string {
  const stated = new URLSearchParams(/\?.*/s.exec(path)?.[0]);
  const added = own
    .split('&')
    .filter((pair) => [...new URLSearchParams(pair).keys()].some((name) => !stated.has(name)));
  return added.length === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${added.join('&')}`;
}

/** Node gives no message if each address of a host has refused. */
const reasonOf = (error: unknown): string => (messageOf(error) || (codeOf(error) ?? 'it failed')).replace(/\.$/, '');

async function read(response: Dispatcher.ResponseData, maxBytes: number): Promise<Reply> {
  const { statusCode: status, statusText, body } = response;
  const headers = new Map(Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(', ')]));
  const reply = { status, statusText, headers, bytes: Buffer.alloc(0), unread: undefined };
  const tooLarge = { ...reply, unread: `is larger than ${maxBytes} bytes` };
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > maxBytes) return tooLarge;
      chunks.push(chunk);
    }
    const [bytes, coding] = [Buffer.concat(chunks), headers.get('content-encoding') ?? ''];
    if (size === 0 || !/^(?:gzip|deflate|br)$/i.test(coding)) return { ...reply, bytes };
    const decompress = /^br$/i.test(coding) ? promisify(brotliDecompress) : promisify(unzip);
    return { ...reply, bytes: await decompress(bytes, { maxOutputLength: maxBytes }) };
  } catch (error) {
    return codeOf(error) === 'ERR_BUFFER_TOO_LARGE'
      ? tooLarge
      : { ...reply, unread: `was cut off (${reasonOf(error)})` };
  }
}
