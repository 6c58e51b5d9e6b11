import { redirectOf, type Transport } from './transport.ts';

export interface Wanted {
  transport: Transport;
  /** Sends with the service's credentials. It is given only if the document is at the service's own origin. */
  signedIn?: Pick<Transport, 'send'> | undefined;
  /** That of the copy which is in hand. */
  etag?: string | undefined;
  signal: AbortSignal;
}

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_ORIGINS = 4;

/** Undefined if the document has not changed. A redirect to another origin is followed with no credentials. */
export async function fetchDocument(
  address: URL,
  { transport, signedIn = transport, etag, signal }: Wanted,
): Promise<{ bytes: Buffer; etag: string | undefined } | undefined> {
  const headers = {
    accept: 'application/json, application/yaml;q=0.9, */*;q=0.1',
    ...(etag && { 'if-none-match': etag }),
  };
  let url = address;
  for (let origins = 1; ; origins++) {
    const { origin, pathname, search } = url;
    const request = {
      method: 'GET',
      origin,
      path: pathname + search,
      headers,
      isWrite: false,
      maxBytes: MAX_BYTES,
      signal,
    };
    const reply = await (url === address ? signedIn : transport).send(request);
    const { status, statusText, unread, bytes } = reply;
    const next = redirectOf(reply, request);
    if (next !== undefined && origins < MAX_ORIGINS && (next.protocol === 'https:' || next.protocol === url.protocol)) {
      url = next;
      continue;
    }
    if (status === 304 && etag !== undefined) return undefined;
    if (status !== 200) throw new Error(`${url.host} answered ${`${status} ${statusText}`.trim()}`);
    if (unread !== undefined) throw new Error(`it ${unread}`);
    if (/^\s*</.test(bytes.toString('utf8', 0, 100)))
      throw new Error('it is a web page. Give the address of the JSON or YAML, such as /openapi.json');
    return { bytes, etag: reply.headers.get('etag') };
  }
}
