import { join } from 'node:path';
import { KEYS, type Running, type Stage } from '../bench/support/stage.ts';
import { type Client, createClient } from '../src/client/index.ts';

export const LEASE_SECONDS = 2;
export const REPLICAS = 3;
/** The canary's. Both are small, so that an outage of seconds outlasts several timeouts, and a leak soon passes the bound. */
export const CANARY = { timeout_seconds: 1, pool_size: 4 };

export const BUDGET = {
  name: 'day',
  tools: ['tip', 'pay'],
  per: 'attributes.customer',
  cost: 'args.amount',
  max: 90,
  per_seconds: 86_400,
};

/** The replicas, as a load balancer that is slow to notice a death would know them. */
export class Fleet {
  readonly replicas: Running[] = [];
  readonly #database: string;
  readonly #start: (database?: object) => Promise<Running>;
  #turn = 0;

  constructor(stage: Stage, database: string, witness: string) {
    const settings = {
      modules: [join(import.meta.dirname, 'tools.ts')],
      network: { allow_private: [new URL(witness).host] },
      // The rate limit is never reached. It gives each call a second account, whose charges are swept all the time.
      policy: { budgets: [BUDGET], rate_limits: [{ calls: 1_000_000, per_seconds: 1 }] },
      calls: { lease_seconds: LEASE_SECONDS, poll_seconds: 0.2 },
      server: { log_level: process.env.CHAOS_LOG ?? 'silent', shutdown_seconds: 5 },
    };
    this.#database = database;
    this.#start = (own = { url: database }): Promise<Running> =>
      stage.toolbooth(database, { ...settings, database: own }, { WITNESS_URL: witness });
  }

  /** Starts a replica in the place of one that has died. */
  async replace(place: number): Promise<void> {
    this.replicas[place] = await this.#start();
  }

  /**
   * Starts a new replica for every place at once, since a start under load is slow, and then retires the old ones in turn.
   * Six replicas and the canary open up to 99 connections, and the run a few more, which is why scripts/with-postgres allows 120.
   */
  async deploy(): Promise<void> {
    const started = await Promise.all(Array.from({ length: REPLICAS }, () => this.#start()));
    for (const [place, fresh] of started.entries()) {
      const old = this.replicas[place];
      this.replicas[place] = fresh;
      await old?.stop('SIGTERM');
    }
  }

  /** One more replica, outside the rotation, whose sessions have the name `canary`. */
  startCanary(): Promise<Running> {
    const url = new URL(this.#database);
    url.searchParams.set('application_name', 'canary');
    const start = (): Promise<Running> => this.#start({ ...CANARY, url: url.href });
    // On a busy machine a start can miss so short a timeout, and a supervisor would try again.
    return start().catch(start).catch(start);
  }

  /** For the next replica in turn. It tries each request once. */
  client(role: keyof typeof KEYS): Client {
    return createClient({ url: this.replicas[this.#turn++ % REPLICAS]?.url, key: KEYS[role], retries: 0 });
  }
}
