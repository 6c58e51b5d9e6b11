import { RequestError } from '../contract/errors.ts';

/** A claim of up to this size never waits: it is what an ordinary request or answer needs. */
export const SMALL_BYTES = 32 * 1024;
const MEDIUM_BYTES = 1024 * 1024;
/** What a request counts as before its body, for Node's and Fastify's own objects. */
export const REQUEST_BYTES = 4096;
/** That also covers a body or an answer of up to this size, so the usual call is counted only once. */
export const TINY_BYTES = 512;

/**
 * How much a principal may hold of what the others leave free. The shares rise as claims get smaller, so there is
 * always room for another principal, and for the same principal's small calls. `owed` is for the answer of a call that
 * has run, which must not wait behind uploads and pages.
 */
const SHARES = { large: 0.5, medium: 0.6, owed: 0.75, small: 0.8 };
/** All requests with no key count as one principal, whose shares are this much smaller. */
const STRANGERS = 0.25;
/** A larger claim is let in as if it were this part of the budget, since it might otherwise never fit. */
const LARGEST_CLAIM = 0.2;

/** These two bound the claims that can be refused. */
const [LINE_SECONDS, LINE_LENGTH] = [5, 256];

/** A principal's name, or undefined for a request with no key. */
export type Holder = string | undefined;

/** Some of the budget. Only the budget changes `bytes`. */
export interface Claim {
  readonly holder: Holder;
  bytes: number;
  /** Its exchange is over, so work that ends late must not make it grow again. */
  isEnded?: boolean;
}

interface Waiting {
  claim: Claim;
  bytes: number;
  isOwed: boolean;
  admit(): void;
}

/** The one count of the memory that requests and answers hold. */
export class MemoryBudget {
  readonly #limit: number;
  readonly #held = new Map<Holder, number>();
  readonly #line = new Set<Waiting>();
  readonly #refusable = new Map<Holder, number>();
  #total = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Resizes a claim whether or not it fits, for memory that is already in use or has been freed. */
  set(claim: Claim, bytes: number): void {
    const change = bytes - claim.bytes;
    if (change === 0 || (change > 0 && claim.isEnded)) return;
    const before = this.#held.get(claim.holder) ?? 0;
    this.#total += this.#counted(before + change) - this.#counted(before);
    add(this.#held, claim.holder, change);
    claim.bytes = bytes;
    if (change > 0) return;
    for (const waiting of this.#line) if (this.take(waiting.claim, waiting.bytes, waiting.isOwed)) waiting.admit();
  }

  /** Resizes a claim if there is room now. */
  take(claim: Claim, bytes: number, isOwed = false): boolean {
    if (bytes > claim.bytes) {
      const own = this.#held.get(claim.holder) ?? 0;
      const scale = claim.holder === undefined ? STRANGERS : 1;
      const wanted = own - claim.bytes + Math.min(bytes, this.#limit * LARGEST_CLAIM * scale);
      if (wanted > shareFor(bytes, isOwed) * scale * (this.#limit - this.#total + this.#counted(own))) return false;
    }
    this.set(claim, bytes);
    return true;
  }

  /** Waits a short while for room, and then refuses. It is only for a request that has not run anything. */
  async takeOrRefuse(claim: Claim, bytes: number, gone: () => AbortSignal): Promise<void> {
    if (this.take(claim, bytes)) return;
    if (bytes <= SMALL_BYTES || (this.#refusable.get(claim.holder) ?? 0) >= LINE_LENGTH) throw noRoom();
    add(this.#refusable, claim.holder, 1);
    try {
      await this.#wait({ claim, bytes, isOwed: false }, gone(), LINE_SECONDS);
    } finally {
      add(this.#refusable, claim.holder, -1);
    }
  }

  /** Waits for room for as long as the client stays. */
  async takeInTurn(claim: Claim, bytes: number, isOwed: boolean, gone: () => AbortSignal): Promise<void> {
    if (!this.take(claim, bytes, isOwed)) await this.#wait({ claim, bytes, isOwed }, gone());
  }

  #wait(wanted: Omit<Waiting, 'admit'>, gone: AbortSignal, seconds?: number): Promise<void> {
    return new Promise((resolve, reject) => {
      gone.throwIfAborted();
      const leave = (error?: unknown): void => {
        clearTimeout(timer);
        gone.removeEventListener('abort', onGone);
        this.#line.delete(waiting);
        if (error === undefined) resolve();
        else reject(error);
      };
      const onGone = (): void => leave(gone.reason);
      const timer = seconds === undefined ? undefined : setTimeout(() => leave(noRoom()), seconds * 1000);
      const waiting: Waiting = { ...wanted, admit: leave };
      gone.addEventListener('abort', onGone);
      this.#line.add(waiting);
    });
  }

  /** A principal that `set` has taken past its largest share is refused itself, and costs the others nothing more. */
  #counted(held: number): number {
    return Math.min(held, this.#limit * SHARES.small);
  }
}

function shareFor(bytes: number, isOwed: boolean): number {
  if (bytes <= SMALL_BYTES) return SHARES.small;
  if (isOwed) return SHARES.owed;
  return bytes <= MEDIUM_BYTES ? SHARES.medium : SHARES.large;
}

function add(counts: Map<Holder, number>, holder: Holder, change: number): void {
  const count = (counts.get(holder) ?? 0) + change;
  if (count === 0) counts.delete(holder);
  else counts.set(holder, count);
}

export function noRoom(): RequestError {
  return new RequestError(
    'overloaded',
    "The server is busy: other requests and answers fill this caller's share of its memory (server.memory_bytes). " +
      'Nothing ran. Try again shortly.',
  );
}

/** About how much memory parsed JSON takes. A list of empty objects takes twenty times the size of its text. */
export function weigh(json: unknown): number {
  let bytes = 0;
  // The count is capped, because a tool's result may hide a cycle behind `toJSON`.
  for (const rest = [json]; rest.length > 0 && bytes < 2 ** 30; ) {
    const value = rest.pop();
    if (typeof value === 'string') bytes += 16 + value.length;
    if (typeof value !== 'object' || value === null) continue;
    const isList = Array.isArray(value);
    const members: unknown[] = isList ? value : Object.values(value);
    bytes += 56 + members.length * (isList ? 8 : 24);
    for (const member of members) if (typeof member === 'object' || typeof member === 'string') rest.push(member);
  }
  return bytes;
}
