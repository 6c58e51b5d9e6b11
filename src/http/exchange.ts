import type { FastifyReply, FastifyRequest } from 'fastify';
import { RequestError } from '../contract/errors.ts';
import type { MemoryBudget, Claim, Holder } from './budget.ts';

export const EXCHANGE = 'toolboothExchange';

export function exchangeOf(request: Pick<FastifyRequest, 'getDecorator'>): Exchange {
  return request.getDecorator<Exchange>(EXCHANGE);
}

/** One request and its answer, and what they hold of the budget until both the route and the client have finished. */
export class Exchange {
  readonly budget: MemoryBudget;
  readonly reply: FastifyReply;
  /** For the request itself, with its body. */
  readonly request: Claim;
  /** For the rows that are read for the answer, and then for the answer. */
  readonly answer: Claim;
  /** How many looks in a row have found the server waiting for the client. */
  idleLooks = 0;
  /** What the operating system had yet to deliver at the last look. */
  unsent: number | undefined;
  /** Set while the server waits for more of the body. It ends that wait. */
  giveUpOnBody: (() => void) | undefined;
  readonly #open: Exchange[];
  #place: number;
  #gone: AbortController | undefined;
  #isWorking = false;
  #isClosed = false;

  /**
   * It stays in `open` until it has given everything back. That is a list, because a busy Set keeps what has left it
   * alive for long enough to reach V8's old space, which made each call a tenth dearer.
   */
  constructor(budget: MemoryBudget, holder: Holder, reply: FastifyReply, open: Exchange[]) {
    this.budget = budget;
    this.reply = reply;
    this.request = { holder, bytes: 0, isEnded: false };
    this.answer = { holder, bytes: 0, isEnded: false };
    this.#open = open;
    this.#place = open.push(this) - 1;
    reply.raw.on('close', () => this.close());
  }

  /** Aborts when the client has gone or the answer has left. It is made on demand, because few requests ever wait. */
  readonly gone = (): AbortSignal => {
    this.#gone ??= new AbortController();
    if (this.#isClosed) this.#gone.abort(clientGone());
    return this.#gone.signal;
  };

  /** A route goes on, and holds its body and its rows, even if its client has gone. */
  setWorking(isWorking: boolean): void {
    this.#isWorking = isWorking;
    if (this.#isClosed) this.close();
  }

  /** Makes room for what the route is about to read, or refuses the request. */
  reserve(bytes: number): Promise<void> {
    if (this.#isClosed) throw clientGone();
    this.#isWorking = true;
    return this.budget.takeOrRefuse(this.answer, bytes, this.gone);
  }

  /** The answer has left, or the client has gone. It may be called again. */
  close(): void {
    this.#isClosed = true;
    this.#gone?.abort(clientGone());
    this.giveUpOnBody?.();
    if (this.request.isEnded || (this.#isWorking && !this.reply.sent)) return;
    this.request.isEnded = this.answer.isEnded = true;
    this.budget.set(this.request, 0);
    this.budget.set(this.answer, 0);
    const last = this.#open.pop();
    if (last === undefined || last === this) return;
    this.#open[this.#place] = last;
    last.#place = this.#place;
  }
}

export function clientGone(): RequestError {
  return new RequestError('bad_request', 'The client has gone.');
}
