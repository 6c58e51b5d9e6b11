import { messageOf } from '../../../contract/errors.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { VERSION } from '../../../base/package.ts';
import { objectOf } from '../../../base/values.ts';
import { head } from '../../../base/text/cut.ts';
import { Scrubber } from '../../../base/text/scrubber.ts';
import { unlessAborted } from '../../../base/timing/within.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import type { OAuthSettings } from './settings.ts';

const ANSWER_SECONDS = 10;
const MAX_ANSWER_BYTES = 256 * 1024;
/** A token is replaced this long before it expires, or halfway through its life if that is later. */
const MARGIN_SECONDS = 60;

/**
 * Gets and keeps the bearer token of one upstream, by the client credentials grant of RFC 6749, section 4.4. Every scrubber
 * learns each token, so an upstream that repeats one needs no further care.
 */
export class Tokens {
  readonly #settings: OAuthSettings;
  readonly #login: string;
  #current: { header: string; goodUntil: number } | undefined;
  #fetching: Promise<string> | undefined;

  constructor(settings: OAuthSettings) {
    this.#settings = settings;
    const login = `${formEncoded(settings.client_id)}:${formEncoded(settings.client_secret)}`;
    this.#login = Buffer.from(login).toString('base64');
  }

  /** The value of the Authorization header. Throws a `ToolError` if there is no token to be had, or if `signal` aborts. */
  async header(signal?: AbortSignal): Promise<string> {
    if (this.#current !== undefined && Date.now() < this.#current.goodUntil) return this.#current.header;
    // All who wait share one request, so no caller's signal may end it.
    this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    try {
      return await (signal ? unlessAborted(this.#fetching, signal) : this.#fetching);
    } catch (error) {
      const why = signal?.aborted ? 'the wait for it was cut short' : messageOf(error);
      const shown = head(new Scrubber([this.#login, this.#settings.client_secret]).text(why), 500);
      throw new ToolError(`No OAuth token could be had for the upstream: ${shown}\nNothing ran.`);
    }
  }

  /** Drops a token that got a 401. If another request has replaced it already, the new one stays. */
  refused(header: string): void {
    if (this.#current?.header === header) this.#current = undefined;
  }

  async #fetch(): Promise<string> {
    const askedAt = Date.now();
    const { token, seconds } = tokenOf(await this.#ask());
    const { token_url: url, client_id: id, scopes } = this.#settings;
    Scrubber.learn(JSON.stringify([url, id, scopes]), token);
    const header = `Bearer ${token}`;
    this.#current = { header, goodUntil: askedAt + 1000 * Math.max(seconds - MARGIN_SECONDS, seconds / 2) };
    return header;
  }

  async #ask(): Promise<Reply> {
    const { token_url: url, scopes } = this.#settings;
    const signal = AbortSignal.timeout(ANSWER_SECONDS * 1000);
    try {
      const response = await fetch(url, {
        method: 'POST',
        headers: {
          authorization: `Basic ${this.#login}`,
          accept: 'application/json',
          'user-agent': `Toolbooth/${VERSION}`,
        },
        body: new URLSearchParams({
          grant_type: 'client_credentials',
          ...(scopes.length > 0 && { scope: scopes.join(' ') }),
        }),
        redirect: 'manual',
        signal,
      });
      return { status: response.status, fields: await fieldsOf(response) };
    } catch (error) {
      const cause = messageOf(error instanceof TypeError ? (error.cause ?? error) : error);
      const why = signal.aborted ? ` within ${ANSWER_SECONDS} seconds` : `: ${cause.replaceAll(url, 'its address')}`;
      throw new Error(`the token endpoint gave no usable answer${why}`, { cause: error });
    }
  }
}

interface Reply {
  status: number;
  /** Empty if the body is no JSON object. */
  fields: JsonObject;
}

/** The RFC has the id and the secret encoded as in a form before they are joined, so that either may hold a colon. */
function formEncoded(text: string): string {
  return new URLSearchParams({ '': text }).toString().slice(1);
}

async function fieldsOf({ body }: Response): Promise<JsonObject> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_ANSWER_BYTES) throw new Error(`it sent more than ${MAX_ANSWER_BYTES} bytes`);
    chunks.push(chunk);
  }
  try {
    return objectOf(JSON.parse(new TextDecoder().decode(Buffer.concat(chunks))));
  } catch {
    return {};
  }
}

/** An error quotes only the fields that the RFC sets aside for errors, since any other may hold a token. */
function tokenOf({ status, fields }: Reply): { token: string; seconds: number } {
  const { access_token: token, token_type: type, expires_in: life, error, error_description: description } = fields;
  if (status >= 300 && status < 400)
    throw new Error(`the token endpoint answered with a redirect (${status}), which is not followed`);
  if (status >= 400 || (token === undefined && error !== undefined)) {
    const words = [error, description].filter((each) => typeof each === 'string');
    throw new Error([`the token endpoint answered ${status}`, ...words].join(': '));
  }
  if (typeof token !== 'string' || !/^[!-~]+$/.test(token))
    throw new Error('the answer of the token endpoint is not JSON with a usable access_token');
  if (typeof type === 'string' && type.toLowerCase() !== 'bearer')
    throw new Error(
      `the token endpoint issued a token of the type ${JSON.stringify(type)}, and only Bearer is supported`,
    );
  // Some providers write the number as a string. A token with no stated life is used until it is refused.
  const seconds = typeof life === 'string' && /^\d+$/.test(life) ? Number(life) : life;
  return { token, seconds: typeof seconds === 'number' ? seconds : Infinity };
}
