import { isJsonObject } from '../../contract/fields.ts';
import { isReading, readHeaders } from '../../guards/network/guard.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';

export interface ApiArguments {
  url: string;
  method: string;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface ApiRequest {
  url: string;
  method: string;
  headers: Headers;
  body: string | undefined;
}

const AS_A_STRING = 'Give the body as a string, written as the service wants it.';

/** The request that `call_api` previews and sends. It refuses a body that could not be sent as it was given. */
export function requestOf({ url, method, headers: given, body }: ApiArguments): ApiRequest {
  const headers = readHeaders(given);
  if (body === undefined || (body === '' && isReading(method))) return { url, method, headers, body: undefined };
  if (isReading(method))
    throw new ToolError(`A ${method} request has no body. Put the values in the URL, or use POST.`);
  // A string would get its type in any case, and the approver should see it.
  const type =
    headers.get('content-type') ?? (typeof body === 'string' ? 'text/plain;charset=UTF-8' : 'application/json');
  headers.set('content-type', type);
  const text = typeof body === 'string' ? body : written(body, type);
  requireWellFormed(text);
  const [, charset = 'utf-8'] = /;\s*charset="?([\w-]+)/i.exec(type) ?? [];
  if (!/^utf-?8$/i.test(charset) && (/^utf/i.test(charset) || /\P{ASCII}/u.test(text)))
    throw new ToolError(`The body is sent in UTF-8, but Content-Type says ${quote(charset)}. Use charset=utf-8.`);
  return { url, method, headers, body: text };
}

function written(body: unknown, type: string): string {
  if (/^multipart\/|[/+]xml\b/i.test(type))
    throw new ToolError(`This body would be sent as JSON, but Content-Type says ${quote(type)}. ${AS_A_STRING}`);
  if (!/x-www-form-urlencoded/i.test(type)) return JSON.stringify(body);
  if (!isJsonObject(body)) throw new ToolError(`A form has named fields, and this body is a list. ${AS_A_STRING}`);
  const form = new URLSearchParams();
  for (const [name, value] of Object.entries(body)) {
    const values: unknown[] = Array.isArray(value) ? value : [value];
    if (values.length === 0 || values.some((each) => typeof each === 'object')) {
      throw new ToolError(
        `A form cannot hold the null, object or empty list in ${quote(name)}, since services differ in how they write one. ` +
          'Give text, under a name such as "address[city]" if the service nests that way.',
      );
    }
    for (const each of values) form.append(requireWellFormed(name), requireWellFormed(String(each)));
  }
  return form.toString();
}

function requireWellFormed(text: string): string {
  if (text.isWellFormed()) return text;
  throw new ToolError('The body has half of a surrogate pair, which UTF-8 cannot carry. Write the whole character.');
}
