import type { Logger } from 'pino';
import type { CreatedKeys } from './keyring.ts';
import type { Database } from '../db/database.ts';
import { sharedRuns } from '../db/group-commit.ts';
import type { Wakeups } from '../db/wakeups.ts';
import { Loop } from '../base/timing/loop.ts';
import { type FindGrant, GRANTS, indexGrants } from './grants.ts';
import type { KeyRow } from './keys.ts';
import { type FindPause, indexPauses, PAUSES, type PauseRow } from './pauses.ts';

const POLL_SECONDS = 0.25;
const OLDEST_MS = 900;

/** Created keys, grants and pauses in memory, so that a call needs no query for them. */
export class AccessSnapshot {
  findGrant: FindGrant = () => undefined;
  findPause: FindPause = () => undefined;
  readonly #db: Database;
  readonly #keys: CreatedKeys;
  readonly #wakeups: Wakeups;
  readonly #loop: Loop;
  /** Takes in whatever was committed before this was called. */
  readonly refresh: () => Promise<void> = sharedRuns(() => this.#read());
  #version: number | undefined;
  #readAt = Number.NEGATIVE_INFINITY;

  constructor(db: Database, keys: CreatedKeys, wakeups: Wakeups, log: Logger) {
    this.#db = db;
    this.#keys = keys;
    this.#wakeups = wakeups;
    this.#loop = new Loop('Reading keys, grants and pauses', POLL_SECONDS, log, () => this.refresh());
    wakeups.on('access', () => this.#loop.wake());
  }

  /** After an outage or a stall. Nothing may be decided on it until it is refreshed. */
  get isStale(): boolean {
    return performance.now() - this.#readAt > OLDEST_MS;
  }

  /** After a change made here. If the read fails the change still stands, and the snapshot counts as stale. */
  async changed(): Promise<void> {
    await this.refresh().catch(() => {
      this.#readAt = Number.NEGATIVE_INFINITY;
    });
    this.#wakeups.everywhere('access');
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  async #read(): Promise<void> {
    const [db, readAt] = [this.#db, performance.now()];
    const [found] = await db.batches.query<{ version: number }>('SELECT version FROM access_version WHERE only_row');
    if (found?.version !== this.#version) {
      const keys = await db.query<KeyRow>('SELECT * FROM keys');
      const pauses = await db.query<PauseRow>(`SELECT * FROM pauses WHERE ${PAUSES.active}`);
      const grants = `SELECT *, extract(epoch FROM expires_at - now())::float8 AS seconds_left FROM grants WHERE ${GRANTS.active}`;
      this.findGrant = await indexGrants(await db.query(grants), readAt);
      this.findPause = indexPauses(pauses);
      this.#keys.adopt(
        keys.filter((key) => key.revoked_at === null),
        keys.some((key) => key.principal.roles.includes('agent')),
      );
      this.#version = found?.version;
    }
    this.#readAt = readAt;
  }
}
