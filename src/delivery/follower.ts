import { isDeepStrictEqual } from 'node:util';
import type { Wakeups } from '../db/wakeups.ts';
import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { AuditEvent } from '../contract/audit.ts';
import { messageOf } from '../contract/errors.ts';
import type { Database } from '../db/database.ts';
import { child } from '../base/values.ts';
import type { Scrubber } from '../base/text/scrubber.ts';
import { storable } from '../contract/visible.ts';
import { Loop } from '../base/timing/loop.ts';
import { unlessAborted, within } from '../base/timing/within.ts';
import type { Sealer } from '../audit/sealer.ts';
import { readAfter } from '../audit/read.ts';

/** Something that is told of events, at least once each and in order. */
export interface LogReader {
  /** Names its cursor. */
  name: string;
  /** What it was made from. A reload leaves it running if this is the same. */
  settings?: unknown;
  /** Where a new cursor starts. */
  from: 'start' | 'now';
  /** A query for the `position` up to which a cursor at the start need not read. */
  skipTo?: string | undefined;
  /** SQL that is true of the events it wants. */
  where: string;
  /** The most events that it gets at once. */
  batch: number;
  /** If it throws, it gets the same events again, later. */
  deliver(events: AuditEvent[], signal: AbortSignal): Promise<void>;
  /** Starts further work, on whichever replica holds the cursor. `wake` asks to be called again soon. */
  between?(signal: AbortSignal, wake: () => void): Promise<void>;
  /** Waits for the work that `between` has started, and says whether there was any. */
  settle?(): Promise<boolean>;
}

export interface FollowerParts {
  db: Database;
  log: Logger;
  /** Gives the one in force. */
  scrubber: () => Scrubber;
  pollSeconds: number;
  leaseSeconds: number;
}

const LONGEST_PAUSE_SECONDS = 300;

/** Doubles from `firstSeconds`, unless the service has asked for longer. */
export function backoffSeconds(firstSeconds: number, failures: number, error: unknown): number {
  const asked = Number(child(error, 'retryAfterSeconds')) || 0;
  return Math.max(Math.min(firstSeconds * 2 ** (failures - 1), LONGEST_PAUSE_SECONDS), Math.min(asked, 3600));
}

/** Feeds a reader from its stored cursor. Each has a loop of its own, so one that is down delays nothing else. */
class Follower {
  readonly #parts: FollowerParts;
  readonly #reader: LogReader;
  readonly #token = randomUUID();
  readonly #stopping = new AbortController();
  readonly #feeding: Loop;
  readonly #leasing: Loop;
  /** Undefined while another replica holds the cursor. */
  #position: number | undefined;
  #failures = 0;
  #retryAt = 0;
  /** It halves after a failure, so a receiver that finds a batch too large or too slow still gets every event. */
  #batch: number;

  /** Its cursor must exist. */
  constructor(parts: FollowerParts, reader: LogReader) {
    this.#parts = parts;
    this.#reader = reader;
    this.#batch = reader.batch;
    this.#feeding = new Loop(`Reading the audit log for ${reader.name}`, parts.pollSeconds, parts.log, () =>
      this.#feed(),
    );
    const seconds = Math.min(parts.pollSeconds, parts.leaseSeconds / 4);
    this.#leasing = new Loop(`Holding the cursor of ${reader.name}`, seconds, parts.log, () => this.#lease());
    this.#leasing.wake();
  }

  wake(): void {
    if (this.#position !== undefined) this.#feeding.wake();
  }

  /** What is still on its way after this long is sent again by the next holder. */
  async stop(seconds: number): Promise<void> {
    this.wake();
    await within(seconds, this.#drain());
    this.#stopping.abort();
    await Promise.all([this.#feeding.stop(), this.#leasing.stop()]);
    await this.#reader.settle?.();
    await this.#update('lease_expires_at = now()').catch(() => {});
  }

  async #drain(): Promise<void> {
    do await this.#feeding.idle();
    while (await this.#reader.settle?.());
  }

  async #lease(): Promise<void> {
    const { db, leaseSeconds } = this.#parts;
    const [held] = await db.query<{ position: number }>(
      `UPDATE audit_cursors SET holder = $2, lease_expires_at = now() + $3::float8 * interval '1 second'
       WHERE reader = $1 AND (holder = $2 OR lease_expires_at < now() OR $4) RETURNING position`,
      [this.#reader.name, this.#token, leaseSeconds, !db.shared],
    );
    const isNew = this.#position === undefined;
    this.#position = held && Math.max(held.position, this.#position ?? 0);
    if (isNew) this.wake();
  }

  async #feed(): Promise<void> {
    const { db, log, scrubber, pollSeconds } = this.#parts;
    const [reader, { signal }, position] = [this.#reader, this.#stopping, this.#position];
    if (position === undefined || performance.now() < this.#retryAt) return;
    const [skipped] = position === 0 && reader.skipTo ? await db.query<{ position: number }>(reader.skipTo) : [];
    const { events, reached, isEnd } = await readAfter(db, skipped?.position ?? position, reader.where, this.#batch);
    try {
      if (events.length > 0) await unlessAborted(reader.deliver(events, signal), signal);
      if (
        reached > position &&
        (await this.#update(
          'position = $3, last_error = CASE WHEN EXISTS (SELECT FROM audit_retries WHERE reader = $1) THEN last_error END',
          reached,
        ))
      )
        this.#position = reached;
      if (this.#failures > 0) log.info(`${reader.name} works again`);
      this.#failures = 0;
      this.#batch = Math.min(reader.batch, Math.ceil(this.#batch * 1.25));
      if (this.#position !== undefined) await reader.between?.(signal, () => this.wake());
      if (!isEnd) this.wake();
    } catch (error) {
      if (signal.aborted) return;
      if (events.length > 0) this.#batch = Math.ceil(events.length / 2);
      if (++this.#failures === 1) log.error({ err: error }, `${reader.name} failed, and will be tried again`);
      this.#retryAt = performance.now() + backoffSeconds(pollSeconds, this.#failures, error) * 1000;
      await this.#update('last_error = $3', storable(scrubber().text(messageOf(error))));
    }
  }

  /** Says whether this replica still holds the cursor. */
  async #update(change: string, ...values: unknown[]): Promise<boolean> {
    const sql = `UPDATE audit_cursors SET ${change} WHERE reader = $1 AND holder = $2 RETURNING 1`;
    const isHeld = (await this.#parts.db.query(sql, [this.#reader.name, this.#token, ...values])).length > 0;
    if (!isHeld) this.#position = undefined;
    return isHeld;
  }
}

/** For a reader's last events to leave when it is stopped. */
const FAREWELL_SECONDS = 1;

/** The followers of this replica: one for each sink, and one for each receiver of notices. */
export class Followers {
  readonly #parts: FollowerParts;
  readonly #sealer: Sealer;
  readonly #running = new Map<string, { reader: LogReader; follower: Follower }>();

  constructor(parts: FollowerParts, sealer: Sealer, wakeups: Wakeups) {
    this.#parts = parts;
    this.#sealer = sealer;
    wakeups.on('placed', () => this.#running.forEach(({ follower }) => follower.wake()));
  }

  get names(): string[] {
    return [...this.#running.keys()];
  }

  /** Makes the cursors that these readers lack. */
  async prepare(readers: readonly LogReader[]): Promise<void> {
    // A cursor that starts from now must start after whatever is already committed.
    await this.#sealer.catchUp();
    for (const { name, from } of readers) await this.#parts.db.query(OPEN_CURSOR, [name, from === 'now']);
  }

  /** Follows just these readers from now on. They must have been prepared. */
  async replace(readers: readonly LogReader[]): Promise<void> {
    const stays = (old: LogReader): boolean =>
      readers.some(({ name, settings }) => name === old.name && isDeepStrictEqual(settings, old.settings));
    const leaving = [...this.#running.values()].filter(({ reader }) => !stays(reader));
    if (leaving.length > 0)
      await within(
        FAREWELL_SECONDS,
        this.#sealer.catchUp().catch(() => {}),
      );
    await Promise.all(leaving.map(({ follower }) => follower.stop(FAREWELL_SECONDS)));
    for (const { reader } of leaving) this.#running.delete(reader.name);
    for (const reader of readers.filter(({ name }) => !this.#running.has(name)))
      this.#running.set(reader.name, { reader, follower: new Follower(this.#parts, reader) });
  }
}

const OPEN_CURSOR = `
  INSERT INTO audit_cursors (reader, position) SELECT $1, CASE WHEN $2 THEN position ELSE 0 END FROM audit_head ON CONFLICT DO NOTHING`;
