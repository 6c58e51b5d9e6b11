import type { JsonObject } from '../../../contract/fields.ts';
import type { WorkspaceGuard } from '../../../guards/workspace/guard.ts';
import { digest } from '../../../base/text/json.ts';
import type { RunContext, ToolContext } from '../../../sdk/context.ts';
import type { Preview } from '../../../sdk/define-tool.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import { forwardedHeaders } from '../upstream/forwarded.ts';
import { Tokens } from '../upstream/oauth.ts';
import type { UpstreamSettings } from '../upstream/settings.ts';
import { type Answer, readAnswer } from './answer.ts';
import type { Usage } from './operations.ts';
import type { Configured } from './parameters.ts';
import { type Payload, payloadOf } from './payload.ts';
import { folded, type Plan } from './plan.ts';
import { type Head, headOf, type DocumentRoutes } from './request.ts';
import { type Outgoing, type Reply, Transport, Unanswered } from './transport.ts';

/** An operation, as the configuration rates it. */
export interface Callable extends Usage {
  routes: DocumentRoutes;
  isWrite: boolean;
}

export interface ClientParts {
  /** The workspace or the draft that a call's files come from. */
  workspaceOf: (ctx: ToolContext) => WorkspaceGuard;
  /** The largest answer. */
  maxBytes: number;
}

interface Prepared {
  head: Head;
  payload: Payload | undefined;
  fingerprint: string;
}

const OWN = "(the server's own)";

export function configuredIn({ headers, url }: Pick<UpstreamSettings, 'headers' | 'url'>): Configured {
  const cookies = Object.entries(headers).flatMap(([name, value]) => (/^cookie$/i.test(name) ? value.split(';') : []));
  return {
    header: Object.keys(headers),
    cookie: cookies.map((cookie) => cookie.replace(/=.*/s, '').trim()),
    query: [...(URL.parse(url ?? '')?.searchParams.keys() ?? [])],
  };
}

/** Makes the requests of one service's operations, and is the only place that adds its credentials. */
export class ServiceClient {
  readonly transport = new Transport();
  readonly #upstream: string;
  readonly #settings: UpstreamSettings;
  readonly #parts: ClientParts;
  readonly #configured: Configured;
  readonly #tokens: Tokens | undefined;

  constructor(upstream: string, settings: UpstreamSettings, parts: ClientParts) {
    this.#upstream = upstream;
    this.#settings = settings;
    this.#parts = parts;
    this.#configured = configuredIn(settings);
    this.#tokens = settings.oauth && new Tokens(settings.oauth);
  }

  async preview(operation: Callable, args: JsonObject, ctx: ToolContext): Promise<Preview> {
    const { head, payload, fingerprint } = await this.#prepare(operation, args, ctx);
    const { method, server } = operation.plan;
    const query = [...head.query, ...this.#configured.query.map((name) => `${name}=${OWN}`)].join('&');
    const own = [
      ...this.#configured.header,
      ...(this.#tokens ? ['Authorization'] : []),
      ...Object.keys(forwardedHeaders(this.#settings.forward, ctx)),
    ];
    const lines = [
      `${method} ${server}${head.path}${query && `?${query}`}`,
      ...head.headers.map((header) => header.join(': ')),
      ...(head.cookies.length > 0 ? [`Cookie: ${head.cookies.join('; ')}`] : []),
      ...(payload ? [`Content-Type: ${payload.type}`] : []),
      ...own.map((name) => `${name}: ${OWN}`),
    ];
    return { text: [lines.join('\n'), ...(payload ? [payload.shown] : [])].join('\n\n'), kind: 'http', fingerprint };
  }

  /** Sends a call once. Whatever leaves the outcome of a write in doubt makes it unknown. */
  async call(operation: Callable, args: JsonObject, ctx: RunContext): Promise<Answer> {
    const { plan, expected, isWrite } = operation;
    const { head, payload, fingerprint } = await this.#prepare(operation, args, ctx);
    if ((ctx.approvedFingerprint ?? fingerprint) !== fingerprint)
      throw new ToolError('A file has changed since the call was approved, so nothing was sent.', { outcome: 'stale' });
    const { type, body } = await written(payload);
    const { origin } = new URL(plan.server);
    const query = head.query.join('&');
    const headers = inLowerCase({
      accept: expected.accept,
      ...(type !== undefined && { 'content-type': type }),
      ...(isWrite && !hasOwnKey(plan) && { 'idempotency-key': ctx.callId }),
      ...Object.fromEntries(head.headers),
      ...(head.cookies.length > 0 && { cookie: head.cookies.join('; ') }),
      ...forwardedHeaders(this.#settings.forward, ctx),
    });
    const path = `${plan.server.slice(origin.length)}${head.path}${query && `?${query}`}`;
    const { maxBytes } = this.#parts;
    const request = { method: plan.method, origin, path, headers, body, isWrite, maxBytes, signal: ctx.signal };
    const reply = await this.send(request).catch((error: unknown) => {
      throw error instanceof Unanswered ? this.#failureOf(error, isWrite) : error;
    });
    const asked = { upstream: this.#upstream, method: plan.method, url: plan.server + head.path, isWrite, expected };
    return readAnswer(reply, asked, ctx.metadata);
  }

  /** Sends a request with the configured credentials. */
  async send(request: Outgoing): Promise<Reply> {
    const [own, token] = [inLowerCase(this.#settings.headers), await this.#tokens?.header(request.signal)];
    const cookie = [own.cookie, request.headers.cookie].filter(Boolean).join('; ');
    // Only the body knows its type.
    const { 'content-type': type } = request.headers;
    const headers = {
      ...request.headers,
      ...own,
      ...(type !== undefined && { 'content-type': type }),
      ...(cookie && { cookie }),
      ...(token && { authorization: token }),
    };
    const reply = await this.transport.send({
      ...request,
      headers,
      ownQuery: URL.parse(this.#settings.url ?? '')?.search.slice(1),
    });
    if (reply.status === 401 && token !== undefined) this.#tokens?.refused(token);
    return reply;
  }

  async #prepare({ plan, routes }: Callable, args: JsonObject, ctx: ToolContext): Promise<Prepared> {
    const head = headOf(plan, args, this.#configured);
    routes.requireOwn(plan, head);
    const payload = await payloadOf(plan, args, this.#parts.workspaceOf(ctx));
    // The order of a document's parameters changes nothing.
    const parts = [head.query, head.cookies, head.headers.map(String)].map((each) => each.toSorted());
    return {
      head,
      payload,
      fingerprint: digest([plan.method, plan.server, head.path, parts, payload?.type, payload?.shown]),
    };
  }

  #failureOf({ message, mayHaveArrived }: Unanswered, isWrite: boolean): ToolError {
    const service = `The service ${this.#upstream}`;
    if (!isWrite) return new ToolError(`${service} gave no answer: ${message}.`);
    if (!mayHaveArrived) return new ToolError(`${service} could not be reached: ${message}. Nothing was sent.`);
    return new ToolError(`${service} was sent the request, and gave no answer: ${message}.`, { outcome: 'unknown' });
  }
}

const hasOwnKey = ({ parameters }: Plan): boolean =>
  parameters.some((each) => each.in === 'header' && folded(each.name) === 'idempotencykey');

function inLowerCase(headers: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value.trim()]));
}

async function written(payload: Payload | undefined): Promise<{ type?: string | undefined; body?: Outgoing['body'] }> {
  if (!(payload?.content instanceof FormData)) return { type: payload?.type, body: payload?.content };
  const encoded = new Response(payload.content);
  return { type: encoded.headers.get('content-type') ?? payload.type, body: Buffer.from(await encoded.arrayBuffer()) };
}
