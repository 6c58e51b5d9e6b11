import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Running, Stage } from '../bench/support/stage.ts';
import { type Client, createClient } from '../src/client/index.ts';
import { CALLERS, settingsOf } from './configuration.ts';

export const REPLICAS = 3;
/** The canary's. Both are small, so that an outage of seconds outlasts several timeouts, and a leak soon passes the bound. */
export const CANARY = { timeout_seconds: 1, pool_size: 4 };

const TOOLS = JSON.stringify(join(import.meta.dirname, 'tools.ts'));

/** A replica may read the file at any moment, so it must never be half written. */
function replaceFile(path: string, text: string): void {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

/** The replicas, as a load balancer that is slow to notice a death would know them. */
export class Fleet {
  readonly replicas: Running[] = [];
  readonly #stage: Stage;
  readonly #database: string;
  readonly #witness: string;
  /** The configuration files of the replicas that are starting or running. */
  readonly #files = new Set<string>();
  #edition = 0;
  #turn = 0;

  constructor(stage: Stage, database: string, witness: string) {
    this.#stage = stage;
    this.#database = database;
    this.#witness = witness;
  }

  #write(file: string, changes: object = {}): void {
    replaceFile(join(dirname(file), 'tools.ts'), `export { default } from ${TOOLS}; // Edition ${this.#edition}`);
    const before: object = JSON.parse(readFileSync(file, 'utf8'));
    replaceFile(file, JSON.stringify({ ...before, ...settingsOf(this.#witness, this.#edition), ...changes }));
  }

  async #start(database: object = { url: this.#database }): Promise<Running> {
    const file = this.#stage.configuration(this.#database, { database });
    this.#write(file);
    this.#files.add(file);
    const running = await this.#stage.serve(file, { WITNESS_URL: this.#witness });
    return { ...running, stop: (signal) => this.#files.delete(file) && running.stop(signal) };
  }

  /** Delivers the next edition of the configuration and of the tools' module to every replica. It reloads none of them. */
  deliver(changes?: object): void {
    this.#edition++;
    for (const file of this.#files) this.#write(file, changes);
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
  client(role: keyof typeof CALLERS): Client {
    return createClient({ url: this.replicas[this.#turn++ % REPLICAS]?.url, key: CALLERS[role], retries: 0 });
  }
}
