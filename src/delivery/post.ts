import { messageOf } from '../contract/errors.ts';
import { VERSION } from '../base/package.ts';
import { head } from '../base/text/cut.ts';

interface Fault {
  isAboutContent?: boolean;
  code?: string;
  retryAfterSeconds?: number;
  mayHaveArrived?: boolean;
  status?: number;
}

/** A service did not take a message, or did not say that it had. */
export class DeliveryError extends Error {
  /** The service refused what the message says, and may take a shorter one. */
  readonly isAboutContent: boolean;
  /** The service's own name for the fault, if it gave one. */
  readonly code: string | undefined;
  readonly retryAfterSeconds: number;
  /** False only if it never left, or was refused. */
  readonly mayHaveArrived: boolean;
  /** Of the HTTP answer, if one came. */
  readonly status: number | undefined;

  constructor(message: string, fault: Fault = {}) {
    super(message);
    const { isAboutContent = false, code, retryAfterSeconds = 0, mayHaveArrived = false, status } = fault;
    this.isAboutContent = isAboutContent;
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
    this.mayHaveArrived = mayHaveArrived;
    this.status = status;
  }
}

export interface Answer {
  status: number;
  text: string;
}

interface Post {
  method: 'POST';
  body: string;
  headers: Record<string, string>;
  redirect: 'manual';
  signal: AbortSignal;
}

interface Reply extends Pick<Response, 'ok' | 'status'> {
  headers: Pick<Headers, 'get'>;
  body: AsyncIterable<Uint8Array> | null;
}

/** `fetch`, which throws a `DeliveryError`. */
export type Transport = (url: string, post: Post) => Promise<Reply>;

const MAX_ANSWER_BYTES = 1024 * 1024;

function unanswered(error: unknown, url: string, mayHaveArrived: boolean): never {
  const why = messageOf(error instanceof Error ? (error.cause ?? error) : error);
  // `fetch` quotes an address that it refuses, with any password or token in it.
  throw new DeliveryError(`no answer: ${why.replaceAll(url, 'its address')}`, { mayHaveArrived });
}

const pooled: Transport = (url, post) => fetch(url, post).catch((error: unknown) => unanswered(error, url, true));

/** For a message that is never sent again. Only a connection of its own tells whether anything left. */
export const ownConnection: Transport = async (url, post) => {
  const undici = await import('undici');
  let hasConnected = false;
  const dispatcher = new undici.Agent({ headersTimeout: 0 }).on('connect', () => (hasConnected = true));
  try {
    return await undici.fetch(url, { ...post, dispatcher });
  } catch (error) {
    return unanswered(error, url, hasConnected);
  } finally {
    // It closes when its last body has ended.
    dispatcher.close().catch(() => {});
  }
};

/** As much as comes. The status has already said what became of the message. */
async function textOf({ body }: Reply): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of body ?? []) {
      bytes += chunk.length;
      if (bytes > MAX_ANSWER_BYTES) break;
      chunks.push(chunk);
    }
  } catch {
    // A caller that needs the whole text fails to parse it.
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Posts JSON to an address from the configuration, once. Anything but a 2xx throws, and no redirect is followed. */
export async function postJson(
  url: string,
  json: string,
  headers: Record<string, string>,
  signal: AbortSignal,
  transport: Transport = pooled,
): Promise<Answer> {
  const all = { 'content-type': 'application/json; charset=utf-8', 'user-agent': `Toolbooth/${VERSION}`, ...headers };
  const reply = await transport(url, { method: 'POST', body: json, headers: all, redirect: 'manual', signal });
  const [{ status }, text] = [reply, await textOf(reply)];
  if (reply.ok) return { status, text };
  throw new DeliveryError(`status ${status}: ${head(text, 200)}`, {
    status,
    retryAfterSeconds: Number(reply.headers.get('retry-after')) || 0,
    mayHaveArrived: status >= 500,
  });
}
