import { RequestError } from '../contract/errors.ts';
import type { CallSettings } from './settings.ts';

export type Release = () => void;

interface Waiting {
  principal: string;
  size: number;
  timer: NodeJS.Timeout;
  admit(release: Release): void;
  refuse(error: RequestError): void;
}

/** A count for each principal. None may take more than three quarters, and the last eighth is kept for those that hold none. */
class Occupancy {
  total = 0;
  readonly #limit: number;
  readonly #counts = new Map<string, number>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isFull(): boolean {
    return this.total >= this.#limit;
  }

  fits(principal: string): boolean {
    const [own, free] = [this.#counts.get(principal) ?? 0, this.#limit - this.total];
    return own === 0 ? free > 0 : free > Math.floor(this.#limit / 8) && own < Math.floor(this.#limit * 0.75);
  }

  add(principal: string, change: 1 | -1): void {
    const count = (this.#counts.get(principal) ?? 0) + change;
    if (count === 0) this.#counts.delete(principal);
    else this.#counts.set(principal, count);
    this.total += change;
  }
}

function overloaded(why: string): RequestError {
  return new RequestError('overloaded', `The server is busy: ${why}. Nothing ran. Try again shortly.`);
}

function shuttingDown(): RequestError {
  return new RequestError('shutting_down', 'The server is shutting down, so nothing ran. Try again shortly.');
}

/** Bounds the calls in progress. More wait their turn in a bounded queue, and the rest are refused at once. */
export class Slots {
  readonly #settings: CallSettings;
  readonly #taken: Occupancy;
  readonly #queued: Occupancy;
  readonly #queue = new Set<Waiting>();
  readonly #whenIdle: (() => void)[] = [];
  #queuedSize = 0;
  #closed = false;

  constructor(settings: CallSettings) {
    this.#settings = settings;
    this.#taken = new Occupancy(settings.concurrency);
    this.#queued = new Occupancy(settings.queue_size);
  }

  get load(): { running: number; waiting: number } {
    return { running: this.#taken.total, waiting: this.#queued.total };
  }

  hasRoom(principal: string): boolean {
    return this.#taken.fits(principal);
  }

  takeIfFree(principal: string): Release | undefined {
    return !this.#closed && this.#taken.fits(principal) ? this.#occupy(principal) : undefined;
  }

  /** `sizeOf` is asked only of a call that must wait. */
  async take(principal: string, sizeOf: () => number): Promise<Release> {
    if (this.#closed) throw shuttingDown();
    if (this.#taken.fits(principal)) return this.#occupy(principal);
    const { queue_size, queue_bytes, queue_seconds } = this.#settings;
    if (!this.#queued.fits(principal)) throw overloaded(`its queue is full (calls.queue_size is ${queue_size})`);
    const size = sizeOf();
    if (this.#queuedSize + size > queue_bytes)
      throw overloaded(`its queue is full (calls.queue_bytes is ${queue_bytes})`);
    return new Promise((admit, refuse) => {
      const timer = setTimeout(() => {
        this.#dequeue(waiting).refuse(overloaded(`no turn came in time (calls.queue_seconds is ${queue_seconds})`));
      }, queue_seconds * 1000);
      const waiting: Waiting = { principal, size, timer, admit, refuse };
      this.#queue.add(waiting);
      this.#queued.add(principal, 1);
      this.#queuedSize += size;
    });
  }

  /** Refuses whatever waits or comes later. Settles when every slot has been given back. */
  close(): Promise<void> {
    this.#closed = true;
    for (const waiting of this.#queue) this.#dequeue(waiting).refuse(shuttingDown());
    return this.#taken.total === 0 ? Promise.resolve() : new Promise((resolve) => this.#whenIdle.push(resolve));
  }

  #occupy(principal: string): Release {
    this.#taken.add(principal, 1);
    return () => {
      this.#taken.add(principal, -1);
      for (const waiting of this.#queue) {
        if (this.#taken.isFull) break;
        if (this.#taken.fits(waiting.principal)) this.#dequeue(waiting).admit(this.#occupy(waiting.principal));
      }
      if (this.#taken.total === 0) for (const resolve of this.#whenIdle.splice(0)) resolve();
    };
  }

  #dequeue(waiting: Waiting): Waiting {
    clearTimeout(waiting.timer);
    this.#queue.delete(waiting);
    this.#queued.add(waiting.principal, -1);
    this.#queuedSize -= waiting.size;
    return waiting;
  }
}

export interface SlotPools {
  /** For calls that are being assessed, held or refused. Slow tools never keep those waiting. */
  intake: Slots;
  running: Slots;
  /** For calls that only wait for another call or another replica, and would otherwise keep that from starting. */
  waiting: Slots;
}
