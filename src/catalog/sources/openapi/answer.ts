import { isUtf8 } from 'node:buffer';
import type { ContentBlock } from '../../../contract/content.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { BAD_BYTES, excerpt, hasBadBytes, textOf, typeOf } from '../../../guards/network/download.ts';
import { counted } from '../../../base/text/counted.ts';
import { readWithQuotes } from '../../../base/text/numbers.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import { type Expected, isJsonType } from './plan.ts';
import type { Reply } from './transport.ts';

/** The request that an answer belongs to. */
export interface Asked {
  upstream: string;
  method: string;
  /** With no query. */
  url: string;
  isWrite: boolean;
  expected: Expected;
}

export interface Answer {
  data: unknown;
  /** All that the model should see. */
  blocks: ContentBlock[];
}

const MAX_DEPTH = 500;
const MAX_MESSAGE = 8000;
/** These say where the rest of a list is, where a new thing is, or when to come back. */
const USEFUL_HEADER =
  /^(?:link|location|retry-after|content-range)$|total|next|cursor|pag(?:e|ina)|continuation|has-more/;
/** A session that the server's credentials opened is as good as they are. */
const SECRET_HEADER = /cookie|authoriz|session|api-?key|secret|(?:auth|access|refresh|csrf|xsrf|subject)-token/;

/** Reads a reply, and puts its status and headers in `metadata`. It throws unless the call has succeeded. */
export function readAnswer(reply: Reply, asked: Asked, metadata: JsonObject): Answer {
  const { status, statusText, unread } = reply;
  const isShown = (name: string): boolean =>
    asked.method === 'HEAD' ||
    asked.method === 'OPTIONS' ||
    USEFUL_HEADER.test(name) ||
    asked.expected.headers.includes(name);
  const headers = [...reply.headers].filter(([name]) => isShown(name) && !SECRET_HEADER.test(name));
  metadata.status = status;
  if (headers.length > 0) metadata.headers = Object.fromEntries(headers);
  const lines = headers.map(([name, value]) => `[${name}: ${value}]`);
  const answered = `The service ${asked.upstream} answered ${`${status} ${statusText}`.trim()}`;
  const isSuccess =
    status < 300 ||
    ((status === 304 || asked.expected.redirects.includes(status)) && !(asked.isWrite && isRefusal(status)));
  if (!isSuccess) throw failureOf(reply, asked, answered, lines);
  const told = (data: unknown, texts: readonly string[], ...media: ContentBlock[]): Answer => ({
    data,
    blocks: [{ type: 'text', text: [...lines, ...texts].join('\n') }, ...media],
  });
  if (unread !== undefined) {
    if (!asked.isWrite) throw new ToolError(`${answered}, but its body ${unread}. Try again, or ask for less.`);
    metadata.truncated = true;
    return told(null, [`[${answered}, so the call succeeded, but its body ${unread}. Do not repeat the call.]`]);
  }
  if (reply.bytes.length === 0) return told(null, [`${answered}, with no body.`]);
  // These do not mean that the work is done, or that the body is the whole of it.
  if (status === 202 || status > 203) lines.unshift(`[${answered}.]`);

  const { type, text } = bodyOf(reply);
  if (text === undefined) {
    const [bytes, mimeType] = [reply.bytes.length, type || 'application/octet-stream'];
    const said = `[The answer is ${counted(bytes, 'byte')} of ${mimeType}, which is not text.]`;
    return told({ content_type: mimeType, bytes }, [said], mediaOf(reply.bytes, mimeType, asked.url));
  }
  if (hasBadBytes(reply, text)) lines.push(BAD_BYTES);
  try {
    // The model gets the text as it came, since writing the value again would respell its numbers.
    return told(isJsonType(type) ? readWithQuotes(text, MAX_DEPTH) : text, [text]);
  } catch {
    return told(text, ['[The answer is said to be JSON, and cannot be read as that. This is its text.]', text]);
  }
}

/** `text` is undefined for a body that is not text, whatever its type says. */
function bodyOf({ headers, bytes }: Reply): { type: string; text: string | undefined } {
  const { type, charset } = typeOf(headers.get('content-type'));
  const isSaidText = /^text\/|[/+](?:json|xml|yaml)$/.test(type);
  const isSaidBinary = /^(?:image|audio|video|font)\/|pdf$/.test(type);
  const text = isSaidText || (!isSaidBinary && isUtf8(bytes)) ? textOf({ bytes, charset }) : undefined;
  return { type, text: text?.includes('\0') ? undefined : text };
}

function mediaOf(bytes: Buffer, mimeType: string, uri: string): ContentBlock {
  const data = bytes.toString('base64');
  if (mimeType.startsWith('image/')) return { type: 'image', data, mimeType };
  if (mimeType.startsWith('audio/')) return { type: 'audio', data, mimeType };
  return { type: 'resource', resource: { uri, mimeType, blob: data } };
}

function failureOf(reply: Reply, asked: Asked, answered: string, lines: readonly string[]): ToolError {
  const { status, bytes, unread } = reply;
  const { type, text = `[${counted(bytes.length, 'byte')} of ${type || 'binary data'}]` } = bodyOf(reply);
  const said = unread === undefined ? excerpt(text.trim(), MAX_MESSAGE) : `[Its body ${unread}.]`;
  const isUnknown = asked.isWrite && !isRefusal(status);
  const sentences = [
    `${answered}.`,
    status < 400 && status !== 304 && 'The redirect was not followed.',
    isUnknown && 'It may have done the work all the same.',
  ];
  const message = [sentences.filter(Boolean).join(' '), ...lines, said].filter(Boolean).join('\n');
  return new ToolError(message, { outcome: isUnknown ? 'unknown' : 'failed' });
}

/**
 * Whether a status says that the work was not done. A handler can crash after its commit, and a gateway gives 408, 499, 502,
 * 503 or 504 for a request that it has passed on. A 302 or a 303 may lead to the result, or to a page for signing in.
 */
function isRefusal(status: number): boolean {
  return [301, 304, 307, 308, 501].includes(status) || (status >= 400 && status < 499 && status !== 408);
}
