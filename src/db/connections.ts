import { DatabaseUnavailable } from './database.ts';
import type { Session } from './session.ts';
import type { Stragglers } from './stragglers.ts';

const IDLE_MS = 10_000;

interface Waiter {
  take(session: Session): void;
  fail(error: unknown): void;
}

export interface PoolOptions {
  size: number;
  /** How long a request waits for a session. */
  seconds: number;
  open(): Session;
  stragglers: Stragglers;
}

/**
 * A pool of sessions. One keeps its place until it is gone from the server, so the size bounds the server's processes
 * and not only this side's sockets. pg's own pool gives the place up at once, and so opens ever more under a held lock.
 */
export class Connections {
  readonly #options: PoolOptions;
  readonly #all = new Set<Session>();
  readonly #idle: { session: Session; timer: NodeJS.Timeout }[] = [];
  readonly #waiting = new Set<Waiter>();
  readonly #leaving = new Map<Session, Promise<void>>();
  /** When each session that is in use was taken. */
  readonly #busy = new Map<Session, number>();
  #opening = 0;
  #isClosed = false;

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  async use<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = this.#takeIdle() ?? (await this.#wait());
    this.#busy.set(session, performance.now());
    try {
      const result = await work(session);
      this.#busy.delete(session);
      this.#offer(session);
      return result;
    } catch (error) {
      this.#busy.delete(session);
      // This rolls back whatever it had begun. After a failover, the next session also finds the new primary.
      this.#retire(session);
      throw error;
    }
  }

  /** Whether some work has been going on for longer than this. */
  isSlowerThan(seconds: number): boolean {
    return performance.now() - Math.min(...this.#busy.values()) > seconds * 1000;
  }

  /** Settles when no statement that has been given up on so far can take effect any more. */
  async settled(): Promise<void> {
    await Promise.all([...this.#leaving].flatMap(([session, gone]) => (session.isInDoubt ? gone : [])));
  }

  /** Refuses new work, and settles when the sessions have ended. That may be never, unless `destroy` follows. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const waiter of this.#waiting) waiter.fail(new Error('the database is closed'));
    for (let session = this.#takeIdle(); session; session = this.#takeIdle()) this.#retire(session);
    await Promise.all([...this.#all].map((session) => session.closed));
  }

  destroy(): void {
    for (const session of this.#all) session.destroy();
  }

  #takeIdle(): Session | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      clearTimeout(idle.timer);
      if (!idle.session.isClosed) return idle.session;
      this.#all.delete(idle.session);
    }
    return undefined;
  }

  #wait(): Promise<Session> {
    const { seconds } = this.#options;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(waiter);
      };
      const waiter: Waiter = {
        take(session): void {
          leave();
          resolve(session);
        },
        fail(error): void {
          leave();
          reject(new DatabaseUnavailable(error, false));
        },
      };
      const timer = setTimeout(() => waiter.fail(new Error(`no connection within ${seconds} seconds`)), seconds * 1000);
      this.#waiting.add(waiter);
      if (this.#isClosed) waiter.fail(new Error('the database is closed'));
      this.#grow();
    });
  }

  #grow(): void {
    while (this.#opening < this.#waiting.size && this.#all.size < this.#options.size) void this.#open();
  }

  async #open(): Promise<void> {
    const session = this.#options.open();
    this.#all.add(session);
    this.#opening++;
    try {
      await session.ready();
      this.#opening--;
      this.#offer(session);
    } catch (error) {
      this.#opening--;
      const [waiter] = this.#waiting;
      waiter?.fail(error instanceof DatabaseUnavailable ? error.cause : error);
      this.#retire(session);
    }
  }

  #offer(session: Session): void {
    const [waiter] = this.#waiting;
    if (this.#isClosed || session.isClosed) this.#retire(session);
    else if (waiter) waiter.take(session);
    else {
      // The list is taken from at its end, so the first in it is the one whose time is up.
      const expire = (): void => this.#idle.splice(0, 1).forEach((idle) => this.#retire(idle.session));
      this.#idle.push({ session, timer: setTimeout(expire, IDLE_MS) });
    }
  }

  #retire(session: Session): void {
    const gone = this.#options.stragglers.seeOut(session).then(() => {
      this.#all.delete(session);
      this.#leaving.delete(session);
      this.#grow();
    });
    this.#leaving.set(session, gone);
  }
}
