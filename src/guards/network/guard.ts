import { isIP } from 'node:net';
import type { Agent } from 'undici';
import { messageOf } from '../../contract/errors.ts';
import { VERSION } from '../../base/package.ts';
import { quote } from '../../base/text/cut.ts';
import type { FetchOptions } from '../../sdk/context.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import { covers, mayConnect, placeOf } from './addresses.ts';
import { compileRules, credentialsFor, type NetworkRules, notPublic, readUrl } from './rules.ts';
import type { NetworkSettings } from './settings.ts';

export interface Outbound extends FetchOptions {
  signal: AbortSignal;
  /** Sent as the idempotency key of a request that may have effects. */
  callId: string;
  /** It was rated safe for its host, so no redirect may take it off the safe hosts. */
  staysSafe?: boolean;
}

/** The body is not yet read. */
export interface NetworkResponse {
  url: URL;
  status: number;
  statusText: string;
  headers: Headers;
  /** Decompressed. It throws `TooLarge` after the last byte that is allowed. */
  body: AsyncGenerator<Uint8Array>;
  /** Goes on to an address as if this reply had been an HTTP redirect to it. A request with effects has no such way. */
  follow: ((location: string) => Promise<NetworkResponse>) | undefined;
}

export class TooLarge extends ToolError {}

export const isReading = (method: string): boolean => /^(?:GET|HEAD)$/i.test(method);

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** These would send the request, or its credentials, to another site on the same address. */
const FRAMING =
  /^(?:host|connection|content-length|transfer-encoding|upgrade|keep-alive|expect|te|proxy-.*|(?:x-)?forwarded(?:-host)?)$/i;
export const isHeaderName = (name: string): boolean => /^[\w!#$%&'*+.^`|~-]+$/.test(name);
export const isFraming = (header: string): boolean => FRAMING.test(header);
/** Many frameworks take such a header or query parameter in place of the request's own method. */
export const isMethodOverride = (name: string): boolean => /^(?:x-(?:http-)?method(?:-override)?|_method)$/i.test(name);
export const overriddenBy = (name: string): RiskRating => ({
  risk: 'dangerous',
  reason: `${name} can turn it into another method.`,
});
/** Whether a request may change something: by its own method, or by one that it names. */
export function mayHaveEffects(url: string | URL, { method = 'GET', headers }: FetchOptions): boolean {
  return (
    !isReading(method) || [...readHeaders(headers).keys(), ...readUrl(url).searchParams.keys()].some(isMethodOverride)
  );
}
/** Any other header of the caller's could be a credential. */
const HARMLESS = /^(?:accept(?:-language)?|user-agent)$/;

/** The one place that decides where tools may connect. */
export class NetworkGuard {
  readonly settings: NetworkSettings;
  readonly #rules: NetworkRules;
  #pool: Agent | undefined;

  constructor(settings: NetworkSettings) {
    this.settings = settings;
    this.#rules = compileRules(settings);
  }

  /** The risk of reading a URL. It throws for one that can never be fetched, so that nobody is asked about it. */
  rate(given: string): RiskRating {
    const url = readUrl(given);
    const place = placeOf(url);
    const addresses = isIP(place.host) ? [place.host] : place.host === 'localhost' ? ['127.0.0.1', '::1'] : undefined;
    if (addresses?.every((address) => !mayConnect(this.#rules.allowed, place, address))) throw notPublic(place);
    const override = [...url.searchParams.keys()].find(isMethodOverride);
    if (override) return overriddenBy(override);
    if (covers(this.#rules.safe, place)) return { risk: 'safe' };
    return { risk: 'caution', reason: `${url.host} is not in network.safe_hosts, and a URL can carry data out.` };
  }

  /** The names of the headers that the server would add. */
  credentialNames(url: string): string[] {
    return credentialsFor(this.#rules, readUrl(url)).map(([name]) => name);
  }

  /** Sends once. Every failure is a `ToolError`, which is `unknown` if a request with effects may have arrived. */
  async send(given: string | URL, request: Outbound): Promise<NetworkResponse> {
    const { fetch, guardedAgent } = await import('./connection.ts');
    let url = readUrl(given);
    const { method = 'GET', body } = request;
    const headers = headersOf(request, credentialsFor(this.#rules, url));
    const hasEffects = mayHaveEffects(url, request);
    if (hasEffects && !headers.has('idempotency-key')) headers.set('idempotency-key', request.callId);
    let mayHaveArrived = false;
    // A connection of its own tells whether anything left, and cannot be one that the other side is just closing.
    const dispatcher = hasEffects
      ? guardedAgent(this.#rules.allowed, () => (mayHaveArrived = true))
      : (this.#pool ??= guardedAgent(this.#rules.allowed));
    const fail = (error: unknown): never => {
      throw failureOf(error, url, request.signal, mayHaveArrived);
    };
    let hops = 0;
    const follow = (location: string): Promise<NetworkResponse> => {
      const next = this.#follow(url, location, hops++, request);
      if (next.origin !== url.origin)
        for (const [name] of Array.from(headers)) if (!HARMLESS.test(name)) headers.delete(name);
      url = next;
      return ask();
    };
    const ask = async (): Promise<NetworkResponse> => {
      const init = { method: method.toUpperCase(), headers: [...headers], body, dispatcher, signal: request.signal };
      const response = await fetch(url, { ...init, redirect: 'manual' }).catch(fail);
      const { status, statusText } = response;
      const location = REDIRECTS.has(status) ? response.headers.get('location') : null;
      // A request with effects was approved for its own origin, and its answer is not to be lost to a later failure.
      if (
        location === null ||
        (hasEffects &&
          (URL.parse(location, url.href)?.origin !== url.origin || status < 307 || hops >= this.settings.redirects))
      ) {
        return {
          url,
          status,
          statusText,
          headers: new Headers([...response.headers]),
          body: this.#bounded(response.body, fail),
          follow: hasEffects ? undefined : follow,
        };
      }
      await response.body?.cancel().catch(() => {});
      return follow(location);
    };
    try {
      return await ask();
    } finally {
      // The dispatcher closes once its last response body has ended.
      if (hasEffects) dispatcher.close().catch(() => {});
    }
  }

  /** `send` in the shape of the standard `fetch`. */
  async fetch(url: string | URL, request: Outbound): Promise<Response> {
    const reply = await this.send(url, request);
    const { status, statusText, headers } = reply;
    const body = new ReadableStream<Uint8Array>({
      async pull(controller): Promise<void> {
        const { done, value } = await reply.body.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: async () => {
        await reply.body.return(undefined);
      },
    });
    const response = new Response([204, 205, 304].includes(status) ? null : body, {
      status: Math.min(status, 599),
      statusText,
      headers,
    });
    return Object.defineProperty(response, 'url', { value: reply.url.href });
  }

  async close(): Promise<void> {
    await this.#pool?.destroy();
  }

  #follow(from: URL, location: string, hops: number, { staysSafe }: Outbound): URL {
    const { redirects } = this.settings;
    if (hops >= redirects)
      throw new ToolError(`${from.host} redirects more than ${redirects} times (network.redirects).`);
    // A header's bytes come as Latin-1, and servers send UTF-8.
    const next = readUrl(Buffer.from(location, 'latin1').toString(), from);
    if (!staysSafe || covers(this.#rules.safe, placeOf(next))) return next;
    throw new ToolError(
      `It redirects to ${next.href.slice(0, 2000)}, which is not in network.safe_hosts. To follow it, call again with that URL.`,
    );
  }

  async *#bounded(body: AsyncIterable<Uint8Array> | null, fail: (error: unknown) => never): AsyncGenerator<Uint8Array> {
    const { response_bytes: most } = this.settings;
    let left = most;
    try {
      for await (const chunk of body ?? []) {
        yield chunk.subarray(0, left);
        left -= chunk.length;
        if (left < 0) break;
      }
    } catch (error) {
      fail(error);
    }
    if (left < 0) throw new TooLarge(`The response is larger than ${most} bytes (network.response_bytes).`);
  }
}

function headersOf({ headers: given }: Outbound, credentials: [string, string][]): Headers {
  const headers = readHeaders(given);
  if (!headers.has('user-agent')) headers.set('user-agent', `Toolbooth/${VERSION}`);
  for (const [name, value] of credentials) headers.set(name, value);
  return headers;
}

export function readHeaders(given: FetchOptions['headers']): Headers {
  let headers: Headers;
  try {
    headers = new Headers(given);
  } catch {
    throw new ToolError('A header has a line break, or another character that HTTP does not allow.');
  }
  const framing = [...headers.keys()].find((name) => FRAMING.test(name));
  if (framing !== undefined) throw new ToolError(`The header ${quote(framing)} cannot be set. Leave it out.`);
  return headers;
}

function failureOf(error: unknown, url: URL, signal: AbortSignal, mayHaveArrived: boolean): unknown {
  const cause = error instanceof TypeError ? (error.cause ?? error) : error;
  if (isToolError(cause)) return cause;
  const why = messageOf(signal.aborted ? signal.reason : cause).replace(/\.$/, '');
  if (mayHaveArrived)
    return new ToolError(`The request was sent to ${url.host}, and its answer was lost: ${why}.`, {
      outcome: 'unknown',
    });
  const isLate = signal.aborted && signal.reason?.name === 'TimeoutError';
  return new ToolError(`The request to ${url.host} failed: ${why}.`, { outcome: isLate ? 'timeout' : 'failed' });
}
