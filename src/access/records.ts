import { validate as isUuid } from 'uuid';
import type { RecordFilter } from '../contract/access.ts';
import type { EventType } from '../contract/event-types.ts';
import { RequestError } from '../contract/errors.ts';
import type { Queryable } from '../db/database.ts';
import { Conditions } from '../db/page.ts';
import { quote } from '../base/text/cut.ts';

/** Keys, grants and pauses are all made once, listed, and revoked once, with an event each time. */
export interface Kind<Row, Shown> {
  noun: string;
  table: 'keys' | 'grants' | 'pauses';
  /** SQL that is true of a row in force. */
  active: string;
  revoked: EventType;
  /** SQL for an event's `tool_name, principal, session_id`. */
  subject: string;
  show(row: Row): Shown;
}

export interface RecordRow {
  id: string;
  created_at: Date;
  created_by: string;
  revoked_at: Date | null;
}

export function showRecord({ id, created_at, created_by, revoked_at }: RecordRow): {
  id: string;
  created_at: string;
  created_by: string;
  revoked_at: string | null;
} {
  return { id, created_at: created_at.toISOString(), created_by, revoked_at: revoked_at?.toISOString() ?? null };
}

/** A statement that makes `change` and records an event for the row that it returns. `$1` to `$3` are the event's. */
export function recording<Row, Shown>({ subject }: Kind<Row, Shown>, change: string): string {
  return `
    WITH changed AS (${change} RETURNING *), recorded AS (
      INSERT INTO audit_events (event_type, actor, metadata, tool_name, principal, session_id)
      SELECT $1, $2, $3::text::json, ${subject} FROM changed
    ) SELECT * FROM changed`;
}

/** With `tools`, it gives only the records about those. */
export async function listRecords<Row extends RecordRow, Shown>(
  db: Queryable,
  kind: Kind<Row, Shown>,
  filter: RecordFilter,
  tools?: readonly string[],
): Promise<{ shown: Shown[]; next: string | null }> {
  const where = new Conditions()
    .and('tool_name = ANY (?::text[])', tools)
    .and(`(${kind.active}) = ?`, filter.active)
    .and('id > ?', filter.after);
  const rows = await db.query<Row>(
    `SELECT * FROM ${kind.table} WHERE ${where.sql} ORDER BY id LIMIT ${filter.limit + 1}`,
    where.parameters,
  );
  const next = rows.splice(filter.limit).length > 0 ? rows.at(-1)?.id : undefined;
  return { shown: rows.map((row) => kind.show(row)), next: next ?? null };
}

/** Revoking twice changes nothing, and gives the same answer. */
export async function revokeRecord<Row extends RecordRow, Shown>(
  db: Queryable,
  kind: Kind<Row, Shown>,
  id: string,
  actor: string,
  tools?: readonly string[],
): Promise<Shown> {
  const where = new Conditions().and('id = ?', id).and('tool_name = ANY (?::text[])', tools);
  if (isUuid(id) && (await db.query(`SELECT FROM ${kind.table} WHERE ${where.sql}`, where.parameters)).length > 0) {
    const change = `UPDATE ${kind.table} SET revoked_at = now() WHERE id = $4 AND revoked_at IS NULL`;
    await db.query(recording(kind, change), [kind.revoked, actor, JSON.stringify({ [`${kind.noun}_id`]: id }), id]);
    const [row] = await db.query<Row>(`SELECT * FROM ${kind.table} WHERE id = $1`, [id]);
    if (row !== undefined) return kind.show(row);
  }
  throw new RequestError('not_found', `There is no ${kind.noun} with the id ${quote(id)}.`);
}
