import type { EventType } from '../contract/event-types.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Queryable } from '../db/database.ts';

/** Records something about the server itself. */
export async function recordServerEvent(
  db: Queryable,
  type: EventType,
  metadata: JsonObject,
  actor?: string,
): Promise<void> {
  const sql = 'INSERT INTO audit_events (event_type, metadata, actor) VALUES ($1, $2::text::json, $3)';
  await db.query(sql, [type, JSON.stringify(metadata), actor ?? null]);
}

const RECORD_ON_CALL = `
  INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, actor, metadata)
  SELECT id, tool_name, principal, session_id, $2, $3, $4::text::json FROM calls WHERE id = $1`;

/** Records something that was done about a call and did not change it. */
export async function recordCallEvent(
  db: Queryable,
  id: string,
  type: EventType,
  actor: string,
  metadata: JsonObject,
): Promise<void> {
  await db.query(RECORD_ON_CALL, [id, type, actor, JSON.stringify(metadata)]);
}
