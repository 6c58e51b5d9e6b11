import type { Logger } from 'pino';
import { Loop } from '../base/timing/loop.ts';
import type { Queryable } from './database.ts';
import { type Access, Session } from './session.ts';
import type { Stragglers } from './stragglers.ts';

export interface Hints {
  send: (hint: string) => void;
  subscribe: (listener: (hint: string) => void) => void;
  /** Settles when the last hints are sent. That may be never, unless `destroy` follows. */
  close: () => Promise<unknown>;
  destroy: () => void;
}

const CHANNEL = 'toolbooth';
const RECONNECT_SECONDS = 2;

/**
 * Passes hints between replicas with NOTIFY. They go in a statement of their own, merged, because a commit that
 * notifies takes a lock on the whole cluster.
 */
export function startHints(access: Access, stragglers: Stragglers, db: Queryable, log: Logger): Hints {
  const listeners: ((hint: string) => void)[] = [];
  const unsent = new Set<string>();
  /** It stays set until the server has no more of it, so there are never two. */
  let current: Session | undefined;
  let isClosed = false;

  const sender = new Loop('Hinting to other replicas', RECONNECT_SECONDS, log, async () => {
    const hints = [...unsent];
    unsent.clear();
    if (hints.length > 0)
      await db.query('SELECT pg_notify($1, hint) FROM unnest($2::text[]) hint', [CHANNEL, hints]).catch(unlessClosed);
  });

  const receiver = new Loop('Listening to other replicas', RECONNECT_SECONDS, log, async () => {
    if (current?.isClosed === false) return;
    const session = new Session(access, false, (hint) => listeners.forEach((listener) => listener(hint)));
    current = session;
    try {
      await session.ready();
      await session.query(`LISTEN ${CHANNEL}`);
    } catch (error) {
      await stragglers.seeOut(session);
      unlessClosed(error);
    }
  });
  receiver.wake();

  function unlessClosed(error: unknown): void {
    if (!isClosed) throw error;
  }

  return {
    send(hint): void {
      unsent.add(hint);
      sender.wake();
    },
    subscribe: (listener) => void listeners.push(listener),
    close(): Promise<unknown> {
      isClosed = true;
      current?.end();
      return Promise.all([sender.stop(), receiver.stop(), current?.closed]);
    },
    destroy: () => current?.destroy(),
  };
}
