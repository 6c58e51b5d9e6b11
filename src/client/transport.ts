import { messageOf, NoAnswerError, type ProblemCode, RequestError } from '../contract/errors.ts';
import { LongNumber } from '../contract/long-number.ts';

export interface ClientOptions {
  /** With the prefix, if the routes are mounted under one. `http://localhost:8082` if absent. */
  url?: string | undefined;
  /** A key or a token, or a function that gives one for each request. */
  key?: string | (() => string | Promise<string>) | undefined;
  /** How often a request that is safe to repeat is tried again. 5 if absent. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface Request {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  query?: object;
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal | undefined;
}

export interface Abortable {
  /** Ends the request or the wait. It does not cancel a call. */
  signal?: AbortSignal | undefined;
}

export interface Transport {
  send: <Answer>(request: Request) => Promise<Answer>;
  /** Gives the answer with its body unread. */
  open: (request: Request) => Promise<Response>;
}

export const at = (resource: string, id: string, verb = ''): string => `/${resource}/${encodeURIComponent(id)}${verb}`;

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [200, 5000];

export function transportOf({
  url = 'http://localhost:8082',
  key,
  retries = 5,
  fetch: send = fetch,
}: ClientOptions): Transport {
  if (!/^https?:\/\//i.test(url)) throw new TypeError(`The url "${url}" must start with http:// or https://.`);
  async function exchange<Answer>(
    { method, path, query = {}, body, headers = {}, signal }: Request,
    read: (response: Response) => Promise<Answer>,
  ): Promise<Answer> {
    // A URL drops an id that is empty or only dots, and the request would go to another route.
    if (/\/\.{0,2}(?:\/|$)/.test(path)) throw new RequestError('not_found', `The path ${path} lacks an id.`);
    const search = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : parametersOf(name, value),
    );
    const address = new URL(`${url.replace(/\/$/, '')}${path}?${new URLSearchParams(search).toString()}`);
    const { json, type } = written(body);
    const isRepeatable = method === 'GET' || 'idempotency-key' in headers;
    for (let attempt = 0; ; attempt++) {
      const bearer = typeof key === 'function' ? await key() : key;
      const all = new Headers({
        ...headers,
        ...(bearer && { authorization: `Bearer ${bearer}` }),
        ...(json && { 'content-type': type }),
      });
      let askedMs = 0;
      try {
        const response = await send(address, { method, headers: all, body: json, signal, redirect: 'manual' });
        askedMs = 1000 * (Number(response.headers.get('retry-after')) || 0);
        if (response.ok) return await read(response);
        throw refusalOf(response, await response.text());
      } catch (error) {
        // The server's own 429 and 503 promise that nothing ran. With any other silence or failure, something may have.
        const isSafe =
          error instanceof RequestError ? error.code === 'overloaded' || error.status === 503 : isRepeatable;
        if (signal?.aborted) throw error;
        if (!isSafe || attempt >= retries) {
          throw error instanceof TypeError
            ? new NoAnswerError(`No answer from ${address.origin}: ${messageOf(error.cause ?? error)}`, {
                cause: error,
              })
            : error;
        }
      }
      await pause(
        Math.min(Math.max(askedMs, FIRST_PAUSE_MS * 2 ** attempt), LONGEST_PAUSE_MS) * (1 + Math.random() / 2),
        signal,
      );
    }
  }
  return {
    send: (request) => exchange(request, async (response) => JSON.parse(await response.text())),
    open: (request) => exchange(request, async (response) => response),
  };
}

function parametersOf(name: string, value: unknown): [string, string][] {
  const attributes = name === 'attributes' && typeof value === 'object' ? value : null;
  if (attributes === null) return [[name, String(value)]];
  return Object.entries(attributes).map(([attribute, wanted]) => {
    // Leaving out a customer that is undefined would list every customer's calls.
    if (typeof wanted !== 'string' && typeof wanted !== 'number' && typeof wanted !== 'boolean')
      throw new TypeError(`The filter's attribute "${attribute}" must be a string, a number or a boolean.`);
    return [`attributes.${attribute}`, String(wanted)];
  });
}

/** A bigint goes as a number with all its digits. A double beyond 2^53 may have been rounded, and the server must know that. */
function written(body: unknown): { json: string | undefined; type: string } {
  let type = 'application/json';
  // `JSON.stringify` can write such a number only as a string, so it is marked, and its quotation marks are taken off after.
  let mark: string | undefined;
  const json = JSON.stringify(body, function (this: Record<string, unknown>, name, value: unknown) {
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)
      type = 'application/json; numbers=doubles';
    if (typeof value !== 'bigint' && !(this[name] instanceof LongNumber)) return value;
    return `${(mark ??= crypto.getRandomValues(new Uint32Array(4)).join('-'))}:${String(value)}`;
  });
  return { json: mark === undefined ? json : json.replace(new RegExp(`"${mark}:([^"]*)"`, 'g'), '$1'), type };
}

function refusalOf({ status, headers }: Response, text: string): Error {
  if (!headers.get('content-type')?.startsWith('application/problem+json'))
    return new NoAnswerError(`The answer has status ${status}: ${text.slice(0, 200)}`);
  const { code, detail, call }: { code: ProblemCode; detail: string; call?: object } = JSON.parse(text);
  // A newer server may have a code that this client does not know.
  return Object.assign(new RequestError(code, detail, call && { call }), { status });
}

export function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal?.addEventListener('abort', end);
  });
}
