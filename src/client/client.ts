import type { Ballot } from '../contract/approval.ts';
import type { Call, CallRequest, Envelope } from '../contract/call.ts';
import type { Schemas, ToolFilter, View } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Turn, TurnFormatName } from '../contract/turn.ts';
import { type Abortable, at, type ClientOptions, type Request, transportOf } from './transport.ts';
import { type PlainVerbs, plainVerbs } from './verbs.ts';

interface Waiting extends Abortable {
  /** Answer when it is done, or after this many seconds. `Infinity` outlasts any approval. */
  wait?: number;
}

interface Framed extends Waiting {
  sessionId?: string;
  attributes?: JsonObject;
  /** A fresh one if absent. Give your own to be safe across your own restarts too. */
  idempotencyKey?: string;
  /** The same for the calls of one reply, so that none counts as having read documentation that another was shown. */
  turnId?: string;
}

/** A call's outcome is always an envelope. A refused request throws a `RequestError`. */
export interface Client extends PlainVerbs {
  schemas<Format extends keyof Schemas>(
    format: Format,
    options?: ToolFilter & Abortable & { tools?: readonly string[]; strict?: boolean; view?: View },
  ): Promise<Schemas[Format]>;
  execute(call: CallRequest, options?: Framed): Promise<Envelope>;
  /** With `fitImages`, `content` holds only images that every provider takes. */
  getCall(id: string, options?: Waiting & { fitImages?: boolean }): Promise<Call>;
  /** `reply` is the model's response as it came. */
  turn(reply: object, options?: Framed & { format?: TurnFormatName }): Promise<Turn>;
  getTurn(id: string, options?: Waiting): Promise<Turn>;
  approve(id: string, options?: Ballot & Waiting): Promise<Envelope>;
  deny(id: string, options?: Pick<Ballot, 'reason' | 'revision'> & Abortable): Promise<Envelope>;
}

/** Shorter than the idle time of most proxies. */
const POLL_SECONDS = 25;

export function createClient(options: ClientOptions = {}): Client {
  const transport = transportOf(options);
  const { send } = transport;

  /** With no `wait`, `runs` says whether to wait all the same. */
  async function settle<Answer extends { id: string; done: boolean }>(
    resource: string,
    request: Request,
    wait: number | undefined,
    runs?: (answer: Answer) => boolean,
  ): Promise<Answer> {
    const end = performance.now() + (wait ?? Number.POSITIVE_INFINITY) * 1000;
    const left = (): number => Math.min(POLL_SECONDS, Math.max(0, Math.round(end - performance.now()) / 1000));
    let answer = await send<Answer>({
      ...request,
      query: { ...request.query, wait: wait === undefined ? undefined : left() },
    });
    while (!answer.done && (wait === undefined ? runs?.(answer) : left() > 0)) {
      // A held call in the same turn would make every poll last its whole time.
      const query = { ...(request.method === 'GET' && request.query), wait: wait === undefined ? 1 : left() };
      answer = await send({ method: 'GET', path: at(resource, answer.id), query, signal: request.signal });
    }
    return answer;
  }
  // A repeat under a key finds its call still running, where the first request would have waited for it.
  const isRunning = (call: Envelope | null): boolean => call?.status === 'running';

  return {
    ...plainVerbs(transport),
    schemas: (format, { signal, ...query } = {}) => send({ method: 'GET', path: at('schemas', format), query, signal }),
    execute: (body, framed = {}) =>
      settle<Envelope>(
        'calls',
        { method: 'POST', path: '/execute', body, headers: headersOf(framed), signal: framed.signal },
        framed.wait,
        isRunning,
      ),
    getCall: (id, { wait, signal, fitImages } = {}) =>
      settle('calls', { method: 'GET', path: at('calls', id), query: { fit_images: fitImages }, signal }, wait),
    turn: (body, { format, ...framed } = {}) =>
      settle<Turn>(
        'turns',
        { method: 'POST', path: '/turns', query: { format }, body, headers: headersOf(framed), signal: framed.signal },
        framed.wait,
        ({ calls }) => calls.some(isRunning),
      ),
    getTurn: (id, { wait, signal } = {}) => settle('turns', { method: 'GET', path: at('turns', id), signal }, wait),
    approve: (id, { wait, signal, ...body } = {}) =>
      settle('calls', { method: 'POST', path: at('approvals', id, '/approve'), body, signal }, wait),
    deny: (id, { signal, ...body } = {}) => send({ method: 'POST', path: at('approvals', id, '/deny'), body, signal }),
  };
}

function headersOf({
  sessionId,
  attributes,
  turnId,
  // Not `randomUUID`, which a page that is served over plain HTTP lacks.
  idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join('-'),
}: Framed): Record<string, string> {
  const given = {
    'idempotency-key': idempotencyKey,
    'toolbooth-session': sessionId,
    'toolbooth-turn': turnId,
    'toolbooth-attributes': attributes && JSON.stringify(attributes),
  };
  // A header is bytes, one to a character, and the server reads them as UTF-8.
  const asBytes = (text: string): string =>
    Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join('');
  return Object.fromEntries(
    Object.entries(given).flatMap(([name, value]) => (value === undefined ? [] : [[name, asBytes(value)]])),
  );
}
