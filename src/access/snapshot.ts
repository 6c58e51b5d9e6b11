import type { Logger } from 'pino';
import type { Principal } from '../contract/principal.ts';
import type { Claims } from './claims.ts';
import type { Roster } from './keyring.ts';
import type { Database } from '../db/database.ts';
import { sharedRuns } from '../db/group-commit.ts';
import type { Wakeups } from '../db/wakeups.ts';
import { Loop } from '../base/timing/loop.ts';
import { type FindGrant, GRANTS, indexGrants } from './grants.ts';
import { type FindPause, indexPauses, PAUSES, type PauseRow, type PausesOn } from './pauses.ts';

const POLL_SECONDS = 0.25;
const OLDEST_MS = 900;

/** The times are in seconds from now, by the database's clock. */
interface KeyFacts {
  credential: string;
  principal: Principal;
  is_personal: boolean;
  is_revoked: boolean;
  secret: string;
  seconds_left: number | null;
  old_secrets: Record<string, number> | null;
}

// A secret that was replaced is known for a while after its grace, so that its holder can be told why it is refused.
const READ_KEYS = `
  SELECT credential, principal, is_personal, revoked_at IS NOT NULL AS is_revoked, coalesce(secret, credential) AS secret,
    extract(epoch FROM expires_at - now())::float8 AS seconds_left, old.secrets AS old_secrets
  FROM keys LEFT JOIN (
    SELECT key_id, json_object_agg(secret, extract(epoch FROM until - now())) AS secrets FROM old_secrets
    WHERE until > now() - interval '30 days' GROUP BY key_id
  ) old ON key_id = keys.id`;

const READ_ENDED_SIGN_INS = `SELECT id FROM sign_ins WHERE revoked_at > now() - interval '1 day'`;

async function readRoster(db: Database): Promise<Roster> {
  const readAt = Date.now();
  const endOf = (seconds: number | null): number => readAt + 1000 * (seconds ?? Number.POSITIVE_INFINITY);
  const all = await db.query<KeyFacts>(READ_KEYS);
  const people = await db.query<{ name: string; claims: Claims | null }>('SELECT name, claims FROM people');
  const ended = await db.query<{ id: string }>(READ_ENDED_SIGN_INS);
  const keys = all.filter((key) => !key.is_revoked);
  return {
    keys: new Map(
      keys.map(({ credential, principal, is_personal: isPersonal, seconds_left: left }) => [
        credential,
        { credential, principal, isPersonal, useName: credential, endsAt: endOf(left) },
      ]),
    ),
    secrets: new Map(
      keys.flatMap(({ credential, secret, old_secrets: old }) =>
        Object.entries({ ...old, [secret]: null }).map(
          ([digest, left]) => [digest, { credential, endsAt: endOf(left) }] as const,
        ),
      ),
    ),
    people: new Map(people.map(({ name, claims }) => [name, claims])),
    endedSignIns: new Set(ended.map(({ id }) => id)),
    hasHadAgent: all.some((key) => key.principal.roles.includes('agent')),
  };
}

/** Created keys, people, grants and pauses in memory, so that a call needs no query for them. */
export class AccessSnapshot {
  findGrant: FindGrant = () => undefined;
  findPause: FindPause = () => undefined;
  pausesOn: PausesOn = () => [];
  hasPauses = false;
  readonly #db: Database;
  readonly #roster: Roster;
  readonly #wakeups: Wakeups;
  readonly #loop: Loop;
  /** Takes in whatever was committed before this was called. */
  readonly refresh: () => Promise<void> = sharedRuns(() => this.#read());
  #version: number | undefined;
  #nextExpiry = Number.POSITIVE_INFINITY;
  #readAt = Number.NEGATIVE_INFINITY;

  constructor(db: Database, roster: Roster, wakeups: Wakeups, log: Logger) {
    this.#db = db;
    this.#roster = roster;
    this.#wakeups = wakeups;
    this.#loop = new Loop('Reading keys, grants and pauses', POLL_SECONDS, log, () => this.refresh());
    wakeups.on('access', () => this.#loop.wake());
  }

  /** After an outage or a stall. Nothing may be decided on it until it is refreshed. */
  get isStale(): boolean {
    return performance.now() - this.#readAt > OLDEST_MS;
  }

  /** Whether a created key has expired, and the database does not say so yet. */
  get hasExpiredKey(): boolean {
    return this.#nextExpiry <= Date.now();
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
      const roster = await readRoster(db);
      const pauses = await db.query<PauseRow>(`SELECT * FROM pauses WHERE ${PAUSES.active}`);
      const grants = `SELECT *, extract(epoch FROM expires_at - now())::float8 AS seconds_left FROM grants WHERE ${GRANTS.active}`;
      this.findGrant = await indexGrants(await db.query(grants), readAt);
      ({ findPause: this.findPause, pausesOn: this.pausesOn } = indexPauses(pauses));
      this.hasPauses = pauses.length > 0;
      Object.assign(this.#roster, roster, { hasHadAgent: this.#roster.hasHadAgent || roster.hasHadAgent });
      this.#nextExpiry = [...roster.keys.values()].reduce(
        (first, key) => Math.min(first, key.endsAt),
        Number.POSITIVE_INFINITY,
      );
      this.#version = found?.version;
    }
    this.#readAt = readAt;
  }
}
