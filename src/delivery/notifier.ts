import { setMaxListeners } from 'node:events';
import type { AuditEvent } from '../contract/audit.ts';
import { messageOf } from '../contract/errors.ts';
import { storable } from '../contract/visible.ts';
import { persist } from '../db/persistence.ts';
import { child } from '../base/values.ts';
import { within, withTimeout } from '../base/timing/within.ts';
import { backoffSeconds, type FollowerParts, type LogReader } from './follower.ts';

/**
 * Something that acts on single events, in no fixed order. It should look at how the call stands now, and return
 * without doing anything once the event no longer matters: a notice is kept until `notify` returns.
 */
export interface Notifier extends Pick<LogReader, 'name' | 'settings' | 'where' | 'skipTo'> {
  /** How many calls it may be working on at once. */
  concurrency: number;
  timeoutSeconds: number;
  /** The shortest pause after a message that may have arrived, if its receiver cannot tell a repeat from a new one. */
  doubtSeconds?: number;
  notify(event: AuditEvent, signal: AbortSignal): Promise<unknown>;
}

/** A row of `audit_retries`, which holds every notice from when it is read from the log until it is delivered. */
interface Notice {
  event: AuditEvent;
  /** The number of its next attempt, from 1. */
  attempts: number;
  /** Its place among the notices that have never been tried, if it is one of them. */
  turn: number | null;
}

/** How long a notifier that is told to stop has to say whether its message left. */
const LAST_WORD_SECONDS = 0.25;
const BATCH = 200;

// A new notice is due at once, so its `due_at` is free to hold its turn, as milliseconds from 1970. The index on that
// column then gives new notices in the order of their turns, and after them the failed ones.
const END_OF_TURNS = `'2000-01-01Z'::timestamptz`;

// The lock makes a replica that has lost the cursor see how far the new holder has come, so it queues nothing again.
const QUEUE = `
  INSERT INTO audit_retries (reader, position, event, attempts, due_at)
  SELECT $1, position, event::json, 1, 'epoch'::timestamptz + turn * interval '1 millisecond'
  FROM unnest($2::bigint[], $3::text[], $4::float8[]) AS notices (position, event, turn)
  WHERE position > (SELECT position FROM audit_cursors WHERE reader = $1 FOR SHARE)
  ON CONFLICT DO NOTHING`;

const DUE = `
  SELECT event, attempts, CASE WHEN due_at < ${END_OF_TURNS} THEN (extract(epoch FROM due_at) * 1000)::float8 END AS turn
  FROM audit_retries
  WHERE reader = $1 AND due_at <= CASE WHEN $2 THEN now() ELSE ${END_OF_TURNS} END
    AND position <= (SELECT position FROM audit_cursors WHERE reader = $1)
  ORDER BY due_at LIMIT $3`;

// A notice is not due while it is on its way, so no replica sends it again, whatever becomes of the cursor's lease.
const CLAIM = `
  UPDATE audit_retries SET due_at = now() + $3::float8 * interval '1 second'
  WHERE reader = $1 AND position = ANY ($2::bigint[]) AND due_at <= now() RETURNING position`;

const POSTPONE = `
  UPDATE audit_retries SET attempts = $3, due_at = now() + $4::float8 * interval '1 second'
  WHERE reader = $1 AND position = $2`;

const CLEAR_ERROR = `
  UPDATE audit_cursors SET last_error = NULL
  WHERE reader = $1 AND NOT EXISTS (SELECT FROM audit_retries WHERE reader = $1 AND attempts > 1)`;

/** The notices of one receiver. Each is sent on its own, so one that is slow or is refused holds up no other. */
class Outbox {
  readonly #parts: FollowerParts;
  readonly #notifier: Notifier;
  /** By call, since the events of one call go one after another. */
  readonly #sending = new Map<string | null, Promise<void>>();
  /** The turn of each principal's newest notice, if that is still to come. */
  readonly #lastTurns = new Map<string | null, number>();
  #turn = 0;
  /** A service that asked for a pause gets one for all its messages. */
  #quietUntil = 0;
  /** While a service fails, however many notices wait for it, it gets only a few of them again in each poll. */
  #noRetryUntil = 0;
  /** The first failure after a start is logged even if its notice had failed before. */
  #hasWarned = false;

  constructor(parts: FollowerParts, notifier: Notifier) {
    this.#parts = parts;
    this.#notifier = notifier;
  }

  /** Principals take turns, so the backlog of one does not delay the next notice of another. */
  async queue(events: readonly AuditEvent[]): Promise<void> {
    for (const [principal, turn] of this.#lastTurns) if (turn <= this.#turn) this.#lastTurns.delete(principal);
    const turns = events.map(({ principal }) => {
      const turn = (this.#lastTurns.get(principal) ?? this.#turn) + 1;
      this.#lastTurns.set(principal, turn);
      return turn;
    });
    // A notice can outlast the log's retention, so it keeps nothing of what the call said or did.
    const kept = events.map((event) =>
      JSON.stringify({ ...event, arguments: null, decision: null, result: null, error: null }),
    );
    await this.#parts.db.query(QUEUE, [this.#notifier.name, events.map(({ position }) => position), kept, turns]);
  }

  /** Starts the notices that are due and that there is room for. `onRoom` is called as each of them ends. */
  async startDue(signal: AbortSignal, onRoom: () => void): Promise<void> {
    const { db, log, leaseSeconds } = this.#parts;
    const { name, concurrency, timeoutSeconds } = this.#notifier;
    const room = concurrency - this.#sending.size;
    if (room === 0 || performance.now() < this.#quietUntil) return;
    const chosen = new Map<string | null, Notice>();
    for (const notice of await db.query<Notice>(DUE, [
      name,
      performance.now() >= this.#noRetryUntil,
      4 * concurrency,
    ])) {
      const id = notice.event.call_id;
      if (chosen.size < room && !chosen.has(id) && !this.#sending.has(id)) chosen.set(id, notice);
    }
    if (chosen.size === 0) return;
    const positions = [...chosen.values()].map(({ event }) => event.position);
    const claimed = await db.query<{ position: number }>(CLAIM, [name, positions, timeoutSeconds + leaseSeconds]);
    setMaxListeners(0, signal);
    for (const [id, notice] of chosen) {
      if (!claimed.some(({ position }) => position === notice.event.position)) continue;
      this.#turn = Math.max(this.#turn, notice.turn ?? 0);
      const sending = this.#attempt(notice, signal)
        .catch((error: unknown) => log.error({ err: error, call_id: id }, `The outcome for ${name} was not stored`))
        .finally(() => {
          this.#sending.delete(id);
          onRoom();
        });
      this.#sending.set(id, sending);
    }
  }

  /** Waits for the notices that are on their way, and says whether there were any. */
  async settle(): Promise<boolean> {
    return (await Promise.all(this.#sending.values())).length > 0;
  }

  async #attempt(notice: Notice, signal: AbortSignal): Promise<void> {
    const { name, timeoutSeconds } = this.#notifier;
    const failure = await failureOf(timeoutSeconds, signal, (limited) => this.#notifier.notify(notice.event, limited));
    if (failure !== undefined) return this.#keep(notice, failure.error, signal);
    this.#noRetryUntil = 0;
    await this.#store(signal, 'DELETE FROM audit_retries WHERE reader = $1 AND position = $2', notice.event.position);
    if (notice.attempts === 1) return;
    await this.#store(signal, CLEAR_ERROR);
    this.#parts.log.info({ call_id: notice.event.call_id }, `A notice that was kept for ${name} is no longer waiting`);
  }

  async #keep({ event, attempts }: Notice, error: unknown, signal: AbortSignal): Promise<void> {
    const { log, scrubber, pollSeconds } = this.#parts;
    const { name, doubtSeconds } = this.#notifier;
    // Each copy that may have arrived doubles the wait for the next, without limit.
    const ageSeconds = (Date.now() - Date.parse(event.timestamp)) / 1000;
    const doubt = doubtSeconds && child(error, 'mayHaveArrived') === true ? Math.max(doubtSeconds, ageSeconds) : 0;
    if (signal.aborted) return this.#store(signal, POSTPONE, event.position, attempts, doubt);

    const reason = storable(scrubber().text(messageOf(error)));
    if (attempts === 1 || !this.#hasWarned)
      log.warn({ call_id: event.call_id, reason }, `${name} failed. The notice is kept, and will be tried again`);
    this.#hasWarned = true;
    this.#quietUntil = Math.max(this.#quietUntil, performance.now() + backoffSeconds(0, 1, error) * 1000);
    this.#noRetryUntil = performance.now() + pollSeconds * 1000;
    const seconds = Math.max(doubt, backoffSeconds(pollSeconds, attempts, error));
    await this.#store(signal, POSTPONE, event.position, attempts + 1, seconds);
    await this.#store(signal, 'UPDATE audit_cursors SET last_error = $2 WHERE reader = $1', reason);
  }

  /** It outlasts an outage of the database, since a delivery that is not recorded is made again. */
  async #store(signal: AbortSignal, sql: string, ...values: unknown[]): Promise<void> {
    await persist(() => this.#parts.db.query(sql, [this.#notifier.name, ...values]), signal);
  }
}

/** What `work` threw, if it failed. Work that is told to stop has a moment to give its own account. */
async function failureOf(
  seconds: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<unknown>,
): Promise<{ error: unknown } | undefined> {
  let started: Promise<unknown> | undefined;
  try {
    await withTimeout(seconds, signal, (limited) => (started = work(limited)));
    return undefined;
  } catch (error) {
    const account = started?.then(
      () => 'done' as const,
      (own: unknown) => ({ error: own }),
    );
    const last = account && (await within(LAST_WORD_SECONDS, account));
    return last === 'done' ? undefined : (last ?? { error });
  }
}

export function readerFor(parts: FollowerParts, notifier: Notifier): LogReader {
  const { name, settings, where, skipTo } = notifier;
  const outbox = new Outbox(parts, notifier);
  return {
    name,
    settings,
    from: skipTo === undefined ? 'now' : 'start',
    skipTo,
    where,
    batch: BATCH,
    deliver: (events) => outbox.queue(events),
    between: (signal, wake) => outbox.startDue(signal, wake),
    settle: () => outbox.settle(),
  };
}
