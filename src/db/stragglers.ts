import type { Logger } from 'pino';
import { Loop } from '../base/timing/loop.ts';
import { within } from '../base/timing/within.ts';
import { type Access, Session } from './session.ts';

const GOODBYE_SECONDS = 1;
const LOOK_SECONDS = 1;
/** A server that has answered and then stalls would get one more stalled process from each new look. */
const STALLED_SECONDS = 300;

// A process that only waits for its client has lost it, and is ended. One that is at work is left alone: ending its wait
// for a synchronous standby would publish a commit that a failover can undo.
const REMAINING = `
  SELECT pid, CASE WHEN wait_event_type = 'Client' THEN pg_terminate_backend(pid) END
  FROM pg_stat_activity WHERE (pid, extract(epoch FROM backend_start)::text) IN (SELECT * FROM unnest($1::integer[], $2::text[]))`;

const STALLED = `
  SELECT FROM pg_stat_activity
  WHERE datname = current_database() AND usename = session_user AND application_name = current_setting('application_name')
    AND state = 'active' AND query_start < now() - $1 * interval '1 second' LIMIT 1`;

/**
 * Finds out when a session is gone from the server. Nearly always the server says so, by closing the connection. When it
 * is silent, it may have hung or its machine may be lost, and only a new connection can tell which. This has at most one.
 */
export class Stragglers {
  readonly #access: Access;
  readonly #loop: Loop;
  readonly #watched = new Map<Session, { since: number; release: () => void }>();
  #looker: Session | undefined;
  #isStopped = false;

  constructor(access: Access, log: Logger) {
    this.#access = access;
    this.#loop = new Loop('Looking for database sessions that stopped answering', LOOK_SECONDS, log, () =>
      this.#look(),
    );
  }

  /** Ends the session, and settles when the server has no more of it. */
  async seeOut(session: Session): Promise<void> {
    session.end();
    // A connection that broke in mid-statement says nothing of the process at its other end.
    const closed = session.closed.then(() => !session.isInDoubt);
    if ((await within(GOODBYE_SECONDS, closed)) || this.#isStopped) return;
    await new Promise<void>((release) => {
      this.#watched.set(session, { since: performance.now(), release });
      void closed.then((isGone) => isGone && release());
      this.#loop.wake();
    });
    this.#watched.delete(session);
    session.destroy();
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    this.#looker?.destroy();
    for (const { release } of this.#watched.values()) release();
    return this.#loop.stop();
  }

  async #look(): Promise<void> {
    if (this.#watched.size === 0 || this.#isStopped) return;
    const { target, seconds } = this.#access;
    // In the other modes the server first answers a request for TLS, and has only `seconds` for that.
    const hasNoGreeting = target.tls.mode === 'disable' || target.tls.mode === 'allow';
    const looker = new Session(this.#access, false);
    this.#looker = looker;
    try {
      const looked = looker.opened.then(() => this.#releaseGone(looker)).finally(() => looker.end());
      await within(hasNoGreeting ? seconds : STALLED_SECONDS, Promise.allSettled([looked, looker.closed]));
      looker.destroy();
      await looked;
    } catch (error) {
      if (!this.#isStopped) throw error;
    }
  }

  async #releaseGone(looker: Session): Promise<void> {
    const { seconds } = this.#access;
    const watched = [...this.#watched];
    const backends = watched.flatMap(([{ backend }]) => backend ?? []);
    const parameters = [backends.map(({ pid }) => pid), backends.map(({ started }) => started)];
    const remaining = new Set((await looker.query<{ pid: number }>(REMAINING, parameters)).map(({ pid }) => pid));
    for (const [session, { since, release }] of watched) {
      if (session.backend) {
        if (!remaining.has(session.backend.pid)) release();
        continue;
      }
      // A pooler hides the process. It is gone if no statement of any replica is as old as its own would be.
      const age = (performance.now() - since) / 1000 + (session.isClosed ? 0 : seconds);
      if ((await looker.query(STALLED, [age])).length === 0) release();
    }
  }
}
