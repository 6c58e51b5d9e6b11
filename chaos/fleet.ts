import { join } from 'node:path';
import { KEYS, type Running, type Stage } from '../bench/support/stage.ts';
import { type Client, createClient } from '../src/client/index.ts';

export const LEASE_SECONDS = 2;
export const REPLICAS = 3;

/** The replicas, as a load balancer that is slow to notice a death would know them. */
export class Fleet {
  readonly replicas: Running[] = [];
  readonly #start: () => Promise<Running>;
  #turn = 0;

  constructor(stage: Stage, database: string, witness: string) {
    const settings = {
      modules: [join(import.meta.dirname, 'tools.ts')],
      network: { allow_private: [new URL(witness).host] },
      calls: { lease_seconds: LEASE_SECONDS, poll_seconds: 0.2 },
      server: { log_level: process.env.CHAOS_LOG ?? 'silent', shutdown_seconds: 5 },
    };
    this.#start = (): Promise<Running> => stage.toolbooth(database, settings, { WITNESS_URL: witness });
  }

  /** Starts a replica in the place of one that has died. */
  async replace(place: number): Promise<void> {
    this.replicas[place] = await this.#start();
  }

  /**
   * Starts a new replica for every place at once, since a start under load is slow, and then retires the old ones in turn.
   * Six replicas open up to 90 connections, of the 100 that PostgreSQL allows by default.
   */
  async deploy(): Promise<void> {
    const started = await Promise.all(Array.from({ length: REPLICAS }, this.#start));
    for (const [place, fresh] of started.entries()) {
      const old = this.replicas[place];
      this.replicas[place] = fresh;
      await old?.stop('SIGTERM');
    }
  }

  /** For the next replica in turn. It tries each request once. */
  client(role: keyof typeof KEYS): Client {
    return createClient({ url: this.replicas[this.#turn++ % REPLICAS]?.url, key: KEYS[role], retries: 0 });
  }
}
