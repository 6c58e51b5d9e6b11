import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Database } from './database.ts';

/** Something that a loop should look at now, and not at its next poll. */
export type Wakeup =
  /** A call is queued. */
  | 'queued'
  /** A call that was parked has ended, or a workflow has become pending or running. */
  | 'ended'
  /** Someone has asked to cancel a running call. */
  | 'cancel'
  /** A key, a grant or a pause has changed. */
  | 'access'
  /** An errand has been made, or answered. */
  | 'errand'
  /** A replica has been asked to reload, or this one has tried to. */
  | 'reload'
  /** This replica has changed a workflow or one of its steps. */
  | 'workflow'
  /** This replica has seen audit events get their positions. */
  | 'placed'
  /** This replica has a new runtime. */
  | 'runtime';

/** The one emitter. A wake-up may be lost on its way to another replica, so every listener also polls. */
export class Wakeups {
  readonly #emitter = new EventEmitter().setMaxListeners(0);
  /** PostgreSQL sends a replica its own notifications too. */
  readonly #id = randomUUID();
  readonly #db: Pick<Database, 'hint'>;

  constructor(db: Pick<Database, 'hint' | 'onHint'>) {
    this.#db = db;
    // The prefix keeps a stranger's NOTIFY from being taken for the emitter's own `error` event.
    db.onHint((hint) => {
      const [wakeup, sender] = hint.split(' ');
      if (sender !== this.#id) this.#emitter.emit(`on ${wakeup}`);
    });
  }

  /** Gives a way to stop listening. */
  on(wakeup: Wakeup, listener: () => void): () => void {
    this.#emitter.on(`on ${wakeup}`, listener);
    return () => void this.#emitter.off(`on ${wakeup}`, listener);
  }

  /** Settles at the next such wake-up, or when `signal` aborts. */
  async next(wakeup: Wakeup, signal: AbortSignal): Promise<void> {
    await once(this.#emitter, `on ${wakeup}`, { signal }).catch(() => {});
  }

  here(wakeup: Wakeup): void {
    this.#emitter.emit(`on ${wakeup}`);
  }

  elsewhere(wakeup: Wakeup): void {
    this.#db.hint(`${wakeup} ${this.#id}`);
  }

  everywhere(wakeup: Wakeup): void {
    this.here(wakeup);
    this.elsewhere(wakeup);
  }
}
