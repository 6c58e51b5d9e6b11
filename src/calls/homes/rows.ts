import type { DraftEntry, DraftFilter, DraftPage, ProcessEntry } from '../../contract/draft.ts';
import type { Queryable } from '../../db/database.ts';
import type { DraftOwner } from '../../guards/draft/folder.ts';

/** A process that keeps homes. */
export interface Holder {
  holder: string;
  store: string;
  host: string;
  lease_seconds: number;
}

export interface HomeRow {
  store: string;
  host: string;
  is_held: boolean;
  changes: number | null;
  set_aside_in: string | null;
  closed_by: string | null;
}

const READ_HOME =
  'SELECT store, host, held_until > now() AS is_held, changes, set_aside_in, closed_by FROM homes WHERE id = $1';

export async function readHome(db: Queryable, id: string): Promise<HomeRow | undefined> {
  return (await db.query<HomeRow>(READ_HOME, [id]))[0];
}

// The lock on a draft's folder settles who has it among the replicas of one store, and the taker holds that lock. A home
// whose holder has gone passes to another store only if nothing is lost by that, or `abandons` says that this is meant.
const TAKE_IF_FREE = `
  INSERT INTO homes AS old (id, workspace, principal, session_id, is_draft, store, host, holder, held_until)
  SELECT id, workspace, principal, session_id, is_draft, store, host, holder, now() + lease_seconds * interval '1 second'
  FROM json_to_record($1::text::json) AS given (
    id text, workspace text, principal text, session_id text, is_draft boolean, store text, host text, holder uuid, lease_seconds float8
  )
  ON CONFLICT (id) DO UPDATE SET
    store = excluded.store, host = excluded.host, holder = excluded.holder, held_until = excluded.held_until, processes = 0, commands = NULL
  WHERE old.set_aside_in IS NULL AND (
    old.holder = excluded.holder OR (old.is_draft AND old.store = excluded.store) OR (old.held_until <= now() AND (old.changes = 0 OR $2))
  )
  RETURNING id`;

/** False if the home is another's. */
export async function takeHomeIfFree(
  db: Queryable,
  home: DraftOwner & Holder & { id: string; is_draft: boolean },
  abandons: boolean,
): Promise<boolean> {
  return (await db.query(TAKE_IF_FREE, [JSON.stringify(home), abandons])).length > 0;
}

/** What `GET /drafts` and `GET /processes` show of a home. */
export interface HomeFacts {
  id: string;
  used_at: Date;
  changes: number | null;
  bytes: number;
  processes: number;
  commands: Pick<ProcessEntry, 'id' | 'command' | 'started_at'>[];
}

const RENEW_IF_HELD = `
  UPDATE homes SET held_until = now() + $3::float8 * interval '1 second',
    used_at = given.used_at, changes = given.changes, bytes = given.bytes, processes = given.processes,
    commands = CASE WHEN given.processes > 0 THEN given.commands END
  FROM json_to_recordset($1::text::json) AS given (
    id text, used_at timestamptz, changes integer, bytes float8, processes integer, commands json
  )
  WHERE homes.id = given.id AND holder = $2 AND set_aside_in IS NULL
  RETURNING homes.id`;

/** Gives the ids of those that are still this holder's. With 0 seconds it lets them go. */
export async function renewHomesIfHeld(
  db: Queryable,
  facts: readonly HomeFacts[],
  holder: string,
  seconds: number,
): Promise<string[]> {
  const rows = await db.query<{ id: string }>(RENEW_IF_HELD, [JSON.stringify(facts), holder, seconds]);
  return rows.map(({ id }) => id);
}

// This also removes the rows that dead replicas have left, if they stand for nothing that could be lost.
const DELETE_IF_HELD = `
  DELETE FROM homes WHERE (id = $1 AND holder = $2) OR (changes = 0 AND held_until < now() - interval '1 day')`;

export async function deleteHomeIfHeld(db: Queryable, id: string, holder: string): Promise<void> {
  await db.query(DELETE_IF_HELD, [id, holder]);
}

const EXPIRE = `
  WITH expired AS (
    UPDATE homes SET set_aside_in = $3, held_until = now(), processes = 0, changes = $7, closed_by = $8::text
    WHERE id = $1 AND holder = $2
  )
  INSERT INTO audit_events (event_type, principal, session_id, metadata, actor)
  VALUES (CASE WHEN $8::text IS NULL THEN 'draft_expired' ELSE 'draft_closed' END, $4, $5, $6::text::json, $8::text)`;

/** Records that a draft's files have been put in `folder`. `closedBy` is the admin who asked for that, if any. */
export async function expireHome(
  db: Queryable,
  { id, changes }: HomeFacts,
  { workspace, principal, session_id: sessionId }: DraftOwner,
  { holder, host }: Holder,
  folder: string,
  closedBy?: string,
): Promise<void> {
  const metadata = JSON.stringify({ draft_id: id, workspace, host, changes, set_aside_in: folder });
  await db.query(EXPIRE, [id, holder, folder, principal, sessionId, metadata, changes, closedBy ?? null]);
}

/** The session has been told that its draft expired. */
export async function forgetExpiredHome(db: Queryable, id: string): Promise<void> {
  await db.query('DELETE FROM homes WHERE id = $1 AND set_aside_in IS NOT NULL', [id]);
}

const LIST_DRAFTS = `
  SELECT id, principal, session_id, workspace, host, changes, bytes, set_aside_in, closed_by, created_at, used_at,
    CASE WHEN held_until > now() THEN processes ELSE 0 END AS processes,
    CASE WHEN set_aside_in IS NOT NULL THEN 'expired' WHEN held_until > now() THEN 'open' ELSE 'away' END AS status
  FROM homes
  WHERE is_draft AND ($1::text IS NULL OR principal = $1) AND ($2::text IS NULL OR session_id = $2) AND id > $3
    AND id = coalesce($5::text, id)
  ORDER BY id LIMIT $4`;

export async function listDrafts(db: Queryable, filter: DraftFilter & { id?: string }): Promise<DraftPage> {
  type Row = Omit<DraftEntry, 'created_at' | 'used_at'> & Record<'created_at' | 'used_at', Date>;
  const { principal = null, session_id: sessionId = null, after = '', limit } = filter;
  const rows = await db.query<Row>(LIST_DRAFTS, [principal, sessionId, after, limit + 1, filter.id ?? null]);
  const drafts = rows
    .slice(0, limit)
    .map((row) => ({ ...row, created_at: row.created_at.toISOString(), used_at: row.used_at.toISOString() }));
  return { drafts, next: rows.length > limit ? (drafts.at(-1)?.id ?? null) : null };
}

const LIST_PROCESSES = `
  SELECT process.id, command, principal, session_id, CASE WHEN is_draft THEN homes.id END AS draft_id, host, started_at, homes.id AS home
  FROM homes, json_to_recordset(commands) AS process (id text, command text, started_at text)
  WHERE processes > 0 AND held_until > now() AND ($1::text IS NULL OR principal = $1) AND ($2::text IS NULL OR session_id = $2)
    AND process.id > $3 AND process.id = coalesce($5::text, process.id)
  ORDER BY process.id LIMIT $4`;

/** The background commands of every replica that is running, each with the id of its home. */
export function readProcesses(
  db: Queryable,
  { principal, session_id: sessionId, after = '', limit, id }: DraftFilter & { id?: string },
): Promise<(ProcessEntry & { home: string })[]> {
  return db.query(LIST_PROCESSES, [principal ?? null, sessionId ?? null, after, limit, id ?? null]);
}
