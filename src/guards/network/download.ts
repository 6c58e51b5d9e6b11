import { isUtf8 } from 'node:buffer';
import { MIMEType } from 'node:util';
import { legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';
import { head } from '../../base/text/cut.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { isReading, type NetworkGuard, type Outbound, type NetworkResponse, TooLarge } from './guard.ts';

/** A response, read to its end or to `network.response_bytes`. */
export interface Download extends Omit<NetworkResponse, 'body' | 'follow'> {
  bytes: Buffer;
  /** Such as `text/html`, or empty. */
  type: string;
  charset: string | undefined;
  /** Present if `bytes` is only the start. */
  tooLarge: ToolError | undefined;
}

export interface Wanted extends Pick<Outbound, 'method' | 'headers' | 'body'> {
  url: string;
  /** The time limit for the whole download, including every redirect. */
  seconds: number;
  /** Finds a redirect that is written in the answer itself, which is then followed under the same rules as any other. */
  redirectOf?: (got: Download) => Promise<string | undefined>;
}

/** Downloads a URL for a built-in tool. Such a tool's risk is `network.rate` of the URL. */
export async function download(
  network: NetworkGuard,
  wanted: Wanted,
  ctx: Pick<ToolContext, 'callId' | 'signal'>,
): Promise<Download> {
  const { url, seconds, redirectOf, ...request } = wanted;
  const late = new AbortController();
  const timer = setTimeout(
    () => late.abort(new DOMException(`it took more than ${seconds} seconds`, 'TimeoutError')),
    seconds * 1000,
  );
  try {
    let reply = await network.send(url, {
      ...request,
      callId: ctx.callId,
      signal: AbortSignal.any([ctx.signal, late.signal]),
      staysSafe: isReading(request.method ?? 'GET') && network.rate(url).risk === 'safe',
    });
    for (;;) {
      const got = await read(reply);
      const next = await redirectOf?.(got);
      if (next === undefined || reply.follow === undefined) return got;
      reply = await reply.follow(next);
    }
  } finally {
    clearTimeout(timer);
  }
}

async function read({ url, status, statusText, headers, body }: NetworkResponse): Promise<Download> {
  const chunks: Uint8Array[] = [];
  let tooLarge: ToolError | undefined;
  try {
    for await (const chunk of body) chunks.push(chunk);
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    tooLarge = error;
  }
  return {
    url,
    status,
    statusText,
    headers,
    ...typeOf(headers.get('content-type')),
    bytes: Buffer.concat(chunks),
    tooLarge,
  };
}

export function typeOf(contentType: string | null | undefined): Pick<Download, 'type' | 'charset'> {
  try {
    const { essence, params } = new MIMEType(contentType ?? '');
    return { type: essence, charset: params.get('charset') ?? undefined };
  } catch {
    return { type: '', charset: undefined };
  }
}

/** Whether an answer is text, by its type or else by its bytes. An Office document's type has `xml` in it too. */
export function isText({ type, charset, bytes }: Download): boolean {
  return charset !== undefined || /^text\/|json|[/+]xml$/.test(type) || (isUtf8(bytes) && !bytes.includes(0));
}

/** By the charset of the header, or else the one that an XML or HTML text declares, or else UTF-8. */
export function textOf({ bytes, charset }: Pick<Download, 'bytes' | 'charset'>): string {
  return legacyHookDecode(bytes, encodingOf(bytes, charset));
}

function encodingOf(bytes: Buffer, charset = ''): string {
  const stated = normalizeEncoding(charset);
  if (stated !== null || isUtf8(bytes)) return stated ?? 'utf-8';
  const [, own = ''] =
    /<(?:\?xml|meta)\s[^>]*(?:encoding|charset)=["']?([\w-]+)/i.exec(bytes.toString('latin1', 0, 1024)) ?? [];
  // A text whose declaration can be read as ASCII is not in UTF-16, whatever it says.
  return (/^utf/i.test(own) ? null : normalizeEncoding(own)) ?? 'utf-8';
}

export const BAD_BYTES = "[Some bytes are not valid in the answer's character set, and are given as U+FFFD.]";

/** Whether decoding put replacement characters in the text that the answer did not have. */
export function hasBadBytes({ bytes }: Pick<Download, 'bytes'>, text: string): boolean {
  return text.includes('\ufffd') && !(isUtf8(bytes) && bytes.includes('\ufffd'));
}

const LONGEST_WORD = 4096;

/** The start of a text that goes on, up to a gap. A credential that the service repeats can be scrubbed only if it is whole. */
export function headOfWords(text: string, length: number): string {
  let end = length;
  while (end > 0 && end > length - LONGEST_WORD && !/[\s"'<>,]/.test(text.charAt(end - 1))) end--;
  return end === 0 || end === length - LONGEST_WORD ? head(text, length) : text.slice(0, end);
}

/** A service's own words, short enough for a message. */
export function excerpt(text: string, length: number): string {
  return text.length <= length ? text : `${headOfWords(text, length).trimEnd()} [...]`;
}

/** The download, if it is whole and its status is 2xx. Otherwise an error in the service's own words. */
export function requireSuccess(got: Download): Download {
  const { url, status, statusText, headers, tooLarge } = got;
  if (status >= 200 && status < 300) return tooLarge ? raise(tooLarge) : got;
  const said = excerpt(textOf({ ...got, bytes: got.bytes.subarray(0, 65_536) }).trim(), 500);
  const retry = headers.has('retry-after')
    ? ` It asks for a pause (Retry-After: ${head(headers.get('retry-after') ?? '', 40)}).`
    : '';
  throw new ToolError(`${url.host} answered ${`${status} ${statusText}`.trim()}.${retry}${said && `\n${said}`}`);
}

function raise(error: Error): never {
  throw error;
}
