import { removeOldEvents } from './audit/retention.ts';
import type { SealKeys } from './audit/proof/keys.ts';
import type { AuditSettings } from './audit/settings.ts';
import { Loop } from './base/timing/loop.ts';
import { idBefore } from './calls/store/id.ts';
import type { Replica } from './calls/replica.ts';

const BATCH = 500;
/** An idempotency key must outlast any retry. */
const KEYED_DAYS = 7;

// It walks the ids in order, so that calls which must stay are passed once and not at every batch.
const REMOVE = `
  WITH seen AS (SELECT id FROM calls WHERE id > $1 AND id < $2 ORDER BY id LIMIT ${BATCH}), removed AS (
    DELETE FROM calls WHERE id = ANY (ARRAY (
      SELECT id FROM calls WHERE id = ANY (ARRAY (SELECT id FROM seen)) AND status <> 'unknown'
        AND NOT EXISTS (SELECT FROM calls parent WHERE parent.id = calls.parent_id AND parent.finished_at IS NULL)
        AND finished_at < now() - greatest($3::float8, CASE WHEN idempotency_key IS NOT NULL THEN ${KEYED_DAYS} END) * interval '1 day'
      FOR UPDATE SKIP LOCKED
    ))
  )
  SELECT id FROM seen ORDER BY id DESC LIMIT 1`;

const REMOVE_TURNS = `
  DELETE FROM turns WHERE id = ANY (ARRAY (
    SELECT id FROM turns WHERE id < $1 AND created_at < now() - greatest($2::float8, ${KEYED_DAYS}) * interval '1 day'
    ORDER BY id LIMIT ${BATCH} FOR UPDATE SKIP LOCKED
  )) RETURNING 1`;

const removeIdle = (table: string): string => `
  DELETE FROM ${table} WHERE ctid = ANY (ARRAY (
    SELECT ctid FROM ${table} WHERE updated_at < now() - greatest($1::float8, ${KEYED_DAYS}) * interval '1 day' LIMIT ${BATCH} FOR UPDATE SKIP LOCKED
  )) RETURNING 1`;

/** Gives a way to stop. Calls that are open or unknown are never removed, nor the steps of an open workflow. */
export function startRetention(
  { db, log, settings }: Pick<Replica, 'db' | 'log' | 'settings'>,
  audit: AuditSettings,
  keys: SealKeys,
  readers: () => readonly string[],
): () => Promise<void> {
  const [eventDays, callDays = eventDays] = [audit.retention_days, settings.retention_days];
  const stopping = new AbortController();
  async function removeOldCalls(days: number): Promise<void> {
    // Two hours on, since `idBefore` goes one back.
    const end = idBefore(new Date(Date.now() - days * 86_400_000 + 7_200_000).toISOString());
    for (let after: string | undefined = idBefore(undefined); after !== undefined && !stopping.signal.aborted; ) {
      const rows: { id: string }[] = await db.query(REMOVE, [after, end, days]);
      after = rows[0]?.id;
    }
    while (!stopping.signal.aborted && (await db.query(REMOVE_TURNS, [end, days])).length === BATCH);
    for (const table of ['documents_read', 'session_states']) {
      while (!stopping.signal.aborted && (await db.query(removeIdle(table), [days])).length === BATCH);
    }
  }
  const loop = new Loop('Removing old calls and events', audit.retention_seconds, log, async () => {
    if (callDays !== undefined) await removeOldCalls(callDays);
    if (eventDays !== undefined) await removeOldEvents(db, keys, eventDays, readers(), stopping.signal);
  });
  loop.wake();
  return () => {
    stopping.abort();
    return loop.stop();
  };
}
