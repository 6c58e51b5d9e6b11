import type { Wakeups } from '../db/wakeups.ts';
import { createPublicKey } from 'node:crypto';
import type { Logger } from 'pino';
import { type Database, theRow } from '../db/database.ts';
import { embeddedKey, readKey, SealKeys } from './proof/keys.ts';
import type { AuditSettings } from './settings.ts';
import { StartupError } from '../contract/errors.ts';
import type { Checkpoint } from '../contract/proof.ts';
import { sharedRuns } from '../db/group-commit.ts';
import { Loop } from '../base/timing/loop.ts';
import { type Digested, placeCommittedEvents } from './placing.ts';
import { chainHash, cutStatement, DIGEST_BYTES, EVENT_DIGEST, GENESIS, sealStatement } from './proof/format.ts';
import { endOfUnsigned, newestSeal, readCut, SEAL_COLUMNS } from './seals.ts';

const SEAL_SECONDS = 0.25;
const MAX_SEAL_EVENTS = 1000;

// An event that has gone from under its position gets the digest of a line of nulls, and so fails verification.
const DIGESTS = `
  SELECT max(position) AS last, now()::timestamptz(3) AS now, string_agg(digest, '' ORDER BY position) AS digests FROM (
    SELECT position, ${EVENT_DIGEST} AS digest
    FROM generate_series($1::bigint, $2::bigint) position LEFT JOIN audit_between($1 - 1, $2) USING (position) OFFSET 0
  ) each`;

const STATE = `
  SELECT position AS head, EXISTS (SELECT FROM audit_backlog) AS has_backlog,
    (SELECT hash FROM audit_seals WHERE last = $1) AS known_hash, (SELECT max(last) FROM audit_seals) AS sealed
  FROM audit_head`;

interface State {
  head: number;
  has_backlog: boolean;
  known_hash: string | null;
  sealed: number | null;
}

/**
 * Gives committed events their positions, then extends the chain over them. Any replica may do either at any time: a seal
 * is keyed by its first position, so of two that are made at once, one is dropped.
 */
export class Sealer {
  readonly keys: SealKeys;
  /** The newest seal that this process has seen. A log without it has been cut or replaced. */
  known: Checkpoint | undefined;
  readonly #db: Database;
  readonly #log: Logger;
  readonly #loop: Loop;
  readonly #wakeups: Wakeups;
  /** Seals whatever was committed before this was called. */
  readonly catchUp: () => Promise<void> = sharedRuns(() => this.#round());
  #head = 0;
  #isRefusing = false;
  #lacksKey = false;
  /** An unsigned seal has been seen that `audit.unsigned_until` does not cover, and nobody has been told yet. */
  #hasUnsigned = false;
  readonly #keysSeen = new Set<string>();

  static async start(db: Database, keys: SealKeys, wakeups: Wakeups, log: Logger): Promise<Sealer> {
    const newest = await newestSeal(db);
    if (newest?.key_id && keys.signingKeyId === undefined) {
      throw new StartupError(
        'The audit log in this database is signed, and audit.signing_key is not set. Set it, or the log would stop being provable.',
      );
    }
    const sealer = new Sealer(db, keys, wakeups, log);
    if (newest !== undefined) sealer.#examine(newest);
    return sealer;
  }

  private constructor(db: Database, keys: SealKeys, wakeups: Wakeups, log: Logger) {
    this.keys = keys;
    this.#db = db;
    this.#wakeups = wakeups;
    this.#log = log;
    this.#loop = new Loop('Sealing audit events', SEAL_SECONDS, log, () => this.catchUp());
  }

  /** Whether this replica has no key for a log that is signed, and so leaves the sealing to those that have one. */
  get lacksKey(): boolean {
    return this.#lacksKey;
  }

  /** Settles when there are positions after this one, or `signal` aborts. */
  async beyond(position: number, signal: AbortSignal): Promise<void> {
    if (this.#head <= position) await this.#wakeups.next('placed', signal);
  }

  /** What a failure here leaves stays in the backlog, for the next sealer. */
  async stop(): Promise<void> {
    await this.#loop.stop();
    await this.catchUp().catch(() => {});
  }

  async #round(): Promise<void> {
    const state = theRow(await this.#db.query<State>(STATE, [this.known?.last ?? 0]));
    // Signing what stands in the place of a seal that was removed would make a forgery genuine.
    const isIntact =
      this.known === undefined || state.known_hash === this.known.hash || (await this.#hasBeenCut(this.known));
    if (!isIntact && !this.#isRefusing) {
      this.#log.error(
        { checkpoint: this.known },
        'The audit log has lost a seal that it had, so sealing has stopped. If a backup was restored, restart',
      );
    }
    this.#isRefusing = !isIntact;
    if (isIntact && state.sealed !== (this.known?.last ?? null)) await this.#adoptNewest();
    await this.#reach(state.head);
    if (!state.has_backlog) return;
    await placeCommittedEvents(this.#db, (batch) => this.#reach(batch.last ?? 0, batch));
    // Another replica may have taken the backlog first.
    await this.#reach(theRow(await this.#db.query<{ position: number }>('SELECT position FROM audit_head')).position);
  }

  /** Announces the positions up to here, and seals them. */
  async #reach(head: number, fresh?: Digested): Promise<void> {
    if (head > this.#head) {
      this.#head = head;
      this.#wakeups.here('placed');
    }
    while (!this.#isRefusing && !this.#lacksKey && (this.known?.last ?? 0) < head) {
      const seal = await this.#seal(head, fresh);
      if (seal !== undefined) this.known = seal;
      // Another replica has sealed from the same position.
      else if (!(await this.#adoptNewest()))
        throw new Error('a seal is in the way that does not follow the newest one');
    }
    // Replicas with no key seal until the first signed seal, so only that seal fixes where the unsigned part ends.
    if (!this.#hasUnsigned || !this.known?.key_id || this.keys.signingKeyId === undefined) return;
    const end = await endOfUnsigned(this.#db);
    this.#hasUnsigned = false;
    if (end === undefined) return;
    this.#log.warn(
      `The audit log is unsigned up to position ${end}. If that is expected, set audit.unsigned_until to it, or it will not verify`,
    );
  }

  /** Takes note of how another process has signed a seal. */
  #examine(seal: Checkpoint): void {
    const { key_id: keyId, last } = seal;
    if (keyId === null) this.#hasUnsigned ||= last > this.keys.unsignedUntil;
    if (keyId === null || this.#lacksKey || this.#keysSeen.has(keyId)) return;
    this.#keysSeen.add(keyId);
    // One unsigned seal after a signed one would keep the log from verifying, for good.
    this.#lacksKey = this.keys.signingKeyId === undefined;
    if (this.#lacksKey) {
      return this.#log.warn(
        'Another replica has begun to sign the audit log, so this one, which has no audit.signing_key, has stopped sealing. ' +
          'Replicas with the key seal its events. Restart it with the key',
      );
    }
    const doubt = this.keys.faultOf(sealStatement(seal), seal);
    if (doubt === undefined) return;
    this.#log.warn(
      `The newest seal ${doubt}, so the log will not verify on this replica. If that key is yours, add it to audit.trusted_keys`,
    );
  }

  async #seal(head: number, fresh: Digested | undefined): Promise<Checkpoint | undefined> {
    const [first, previous] = [(this.known?.last ?? 0) + 1, this.known?.hash ?? GENESIS];
    const last = Math.min(head, first + MAX_SEAL_EVENTS - 1);
    const offsetIn = (batch: Digested): number =>
      (batch.digests?.length ?? 0) - ((batch.last ?? 0) - first + 1) * DIGEST_BYTES;
    const batch =
      fresh && offsetIn(fresh) >= 0 ? fresh : theRow(await this.#db.query<Digested>(DIGESTS, [first, last]));
    const size = (last - first + 1) * DIGEST_BYTES;
    const digests = batch.digests?.subarray(offsetIn(batch), offsetIn(batch) + size);
    if (offsetIn(batch) < 0 || digests?.length !== size)
      throw new Error(`positions ${first} to ${last} do not each have an event`);
    const unsigned = { first, last, sealed_at: batch.now.toISOString(), previous, hash: chainHash(previous, digests) };
    const seal = { ...unsigned, ...this.keys.sign(sealStatement(unsigned)) };
    const sql = `INSERT INTO audit_seals (${SEAL_COLUMNS}, digests) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING 1`;
    return (await this.#db.query(sql, [...Object.values(seal), digests])).length > 0 ? seal : undefined;
  }

  /** Never one that ends earlier, from which this process would sign old positions again. Says whether there was one. */
  async #adoptNewest(): Promise<boolean> {
    const newest = await newestSeal(this.#db);
    if (newest === undefined || newest.last <= (this.known?.last ?? 0)) return false;
    this.#examine(newest);
    this.known = newest;
    return true;
  }

  /** Only a signed cut explains a seal's absence. A replica with no key cannot check that, and has no signature to lend. */
  async #hasBeenCut({ last }: Checkpoint): Promise<boolean> {
    const cut = await readCut(this.#db);
    if (cut === undefined || cut.last < last) return false;
    return this.keys.signingKeyId === undefined || this.keys.faultOf(cutStatement(cut), cut) === undefined;
  }
}

/** `dataDir` is absent if the server leaves no files. */
export async function startSealing(
  db: Database,
  settings: AuditSettings,
  dataDir: string | undefined,
  wakeups: Wakeups,
  log: Logger,
): Promise<Sealer> {
  const own = db.shared ? undefined : embeddedKey(dataDir);
  const signing =
    settings.signing_key === undefined ? own : readKey('private', settings.signing_key, 'audit.signing_key');
  const trusted = settings.trusted_keys.map((source, at) => readKey('public', source, `audit.trusted_keys[${at}]`));
  return Sealer.start(
    db,
    new SealKeys(signing, own ? [createPublicKey(own), ...trusted] : trusted, settings.unsigned_until),
    wakeups,
    log,
  );
}
