import { oneOf } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import {
  BAD_BYTES,
  type Download,
  download,
  hasBadBytes,
  headOfWords,
  isText,
  textOf,
} from '../../guards/network/download.ts';
import { isMethodOverride, isReading, overriddenBy } from '../../guards/network/guard.ts';
import { readUrl } from '../../guards/network/rules.ts';
import { counted } from '../../base/text/counted.ts';
import { readWithQuotes } from '../../base/text/numbers.ts';
import { defineTool, type Tool, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { longestOf, MAX_JSON_DEPTH, timeoutOf, Url } from './fields.ts';
import { requestOf } from './request.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;

interface Body {
  value: unknown;
  /** JSON as it came. Writing `value` again would respell its numbers, reorder its keys and drop a repeated one. */
  exact?: string | undefined;
  note?: string | undefined;
}

function bodyOf(got: Download): Body {
  if (!isText(got))
    return { value: `[${counted(got.bytes.length, 'byte')} of ${got.type || 'binary data'}, which is not text]` };
  const text = textOf(got);
  if (got.tooLarge) return { value: headOfWords(text, text.length) };
  const note = hasBadBytes(got, text) ? BAD_BYTES : undefined;
  try {
    if (!/json/.test(got.type)) return { value: text, note };
    return { value: readWithQuotes(text, MAX_JSON_DEPTH), exact: text, note };
  } catch {
    return { value: text, note };
  }
}

function headersOf({ headers }: Download, hasCredentials: boolean): Record<string, string> {
  const shown = Object.fromEntries(headers);
  // A session that the server's credentials opened is as good as they are.
  if (headers.has('set-cookie')) shown['set-cookie'] = hasCredentials ? MASK : headers.getSetCookie().join('\n');
  return shown;
}

export function callApi({ network, limits }: ToolParts): Tool {
  const exactTexts = new WeakMap<object, string>();
  return defineTool({
    name: 'call_api',
    category: 'data',
    description:
      'Make one HTTP request, and get its status, headers and body whatever the status. ' +
      'The server adds the credentials that it has for the host.',
    inputSchema: Type.Object({
      url: Url,
      method: Type.Unsafe<string>(oneOf([...METHODS], { default: 'GET' })),
      headers: Type.Optional(
        Type.Unsafe<Record<string, string>>({
          type: 'object',
          additionalProperties: { type: 'string' },
          description: 'By name.',
        }),
      ),
      body: Type.Optional(
        Type.Unsafe<unknown>({
          anyOf: [{ type: 'string' }, { type: 'object', additionalProperties: true }, { type: 'array', items: {} }],
          description: 'A string is sent as it is. Anything else goes as JSON, or as a form if Content-Type says so.',
        }),
      ),
      timeout: timeoutOf(limits),
    }),
    examples: [{ arguments: { url: 'https://api.example.com/orders', method: 'POST', body: { item: 'A-1' } } }],
    timeoutSeconds: longestOf(limits),
    risk(args) {
      const [rating, { headers }] = [network.rate(args.url), requestOf(args)];
      const url = readUrl(args.url);
      if (!isReading(args.method))
        return { risk: 'dangerous', reason: `A ${args.method} can change things at ${url.host}.` };
      const override = [...headers.keys()].find(isMethodOverride);
      return override ? overriddenBy(override) : rating;
    },
    preview(args) {
      const { method, headers, body } = requestOf(args);
      const own = network.credentialNames(args.url);
      for (const name of own) headers.delete(name);
      const lines = [
        `${method} ${readUrl(args.url).href}`,
        ...[...headers].map((header) => header.join(': ')),
        ...own.map((name) => `${name}: (the server's own)`),
      ];
      return { text: [lines.join('\n'), ...(body ? [body] : [])].join('\n\n'), kind: 'http' };
    },
    async run(args, ctx) {
      const [request, own] = [requestOf(args), network.credentialNames(args.url)];
      const got = await download(network, { ...request, seconds: args.timeout }, ctx);
      if (got.tooLarge) ctx.metadata.truncated = true;
      let body = bodyOf(got);
      // Data past the limit would be left out whole, with the status.
      while (Buffer.byteLength(JSON.stringify(body.value)) > 0.9 * limits.data_bytes) {
        const text = typeof body.value === 'string' ? body.value : textOf(got);
        body = { value: headOfWords(text, Math.floor(text.length / 2)), note: body.note };
        ctx.metadata.truncated = true;
      }
      const notes = [
        ...own
          .filter((name) => request.headers.has(name))
          .map((name) => `[The server sent its own ${name} header in place of yours.]`),
        ...(got.url.href === readUrl(args.url).href ? [] : [`[It was redirected to ${got.url.href}]`]),
        ...(body.note === undefined ? [] : [body.note]),
      ];
      const data = {
        success: got.status >= 200 && got.status < 300,
        status_code: got.status,
        headers: headersOf(got, own.length > 0),
        body: body.value,
        notes: notes.length > 0 ? notes : undefined,
      };
      if (body.exact !== undefined) exactTexts.set(data, body.exact);
      return data;
    },
    present(data, _args, { metadata }): string {
      const { status_code: status, headers, body, notes = [] } = data;
      const cut = metadata.truncated
        ? [
            `[Truncated: the body is larger than network.response_bytes or limits.data_bytes. A Range header may get the rest.]`,
          ]
        : [];
      const fields = Object.entries(headers).flatMap(([name, all]) => all.split('\n').map((one) => `${name}: ${one}`));
      const text = exactTexts.get(data) ?? (typeof body === 'string' ? body : JSON.stringify(body));
      return `${[`HTTP ${status}`, ...cut, ...notes, ...fields].join('\n')}\n\n${text}`;
    },
  });
}
