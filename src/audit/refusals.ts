import type { Logger } from 'pino';
import type { Queryable } from '../db/database.ts';
import { Loop } from '../base/timing/loop.ts';
import { recordServerEvent } from './events.ts';

type Kind = 'logins_failed' | 'requests_throttled';

const MAX_SOURCES = 20;

/** Counts refused requests into one event a period, so that a stranger cannot fill the disk. */
export class RefusalCounter {
  readonly #db: Queryable;
  readonly #loop: Loop;
  readonly #counts = new Map<Kind, { since: Date; by: Map<string, number> }>();

  constructor(db: Queryable, seconds: number, log: Logger) {
    this.#db = db;
    this.#loop = new Loop('Recording refused requests', seconds, log, () => this.#record());
  }

  /** `source` is an address or a principal. */
  count(kind: Kind, source: string, times = 1, since: Date = new Date()): void {
    const counted = this.#counts.get(kind) ?? { since, by: new Map<string, number>() };
    const key = counted.by.has(source) || counted.by.size < MAX_SOURCES ? source : 'others';
    this.#counts.set(kind, counted);
    counted.by.set(key, (counted.by.get(key) ?? 0) + times);
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    await this.#record().catch(() => {});
  }

  async #record(): Promise<void> {
    for (const [kind, { since, by }] of Array.from(this.#counts)) {
      this.#counts.delete(kind);
      const count = [...by.values()].reduce((sum, each) => sum + each, 0);
      await recordServerEvent(this.#db, kind, { count, since, by: Object.fromEntries(by) }).catch((error: unknown) => {
        for (const [source, times] of by) this.count(kind, source, times, since);
        throw error;
      });
    }
  }
}
