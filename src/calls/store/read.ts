import { isDeepStrictEqual } from 'node:util';
import { validate as isUuid } from 'uuid';
import type { CallFilter, CallPage } from '../../contract/call.ts';
import { RequestError } from '../../contract/errors.ts';
import { hasRole, type Principal } from '../../contract/principal.ts';
import { batchedReads } from '../../db/batched-reads.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { Conditions, nextAfter, pageOf } from '../../db/page.ts';
import { quote } from '../../base/text/cut.ts';
import type { Conversation } from '../../sdk/context.ts';
import { CALL_COLUMNS, type CallRow, callOf, type HeldRow, readArguments } from './row.ts';
import type { Services } from '../services.ts';
import { inSightOf } from './sight.ts';

export async function findCall(
  db: Queryable,
  column: 'id' | 'pending_digest',
  value: string,
): Promise<CallRow | undefined> {
  return (await db.query<CallRow>(`SELECT ${CALL_COLUMNS} FROM calls WHERE ${column} = $1 LIMIT 1`, [value]))[0];
}

/** Look-ups by id, which concurrent requests share. */
export interface CallReads {
  readCall: (id: string) => Promise<CallRow | undefined>;
  /** By the digest of its principal and idempotency key. */
  readKeyed: (key: string) => Promise<CallRow | undefined>;
  /** Undefined unless the call is pending or queued. */
  readHeld: (id: string) => Promise<HeldRow | undefined>;
}

export function callReads(db: Database): CallReads {
  const any = batchedReads<CallRow>(db, `SELECT ${CALL_COLUMNS} FROM calls WHERE id = ANY ($1::uuid[])`);
  const held = batchedReads<Omit<HeldRow, 'args'> & { args: string }>(
    db,
    `SELECT id, principal, tool_name, tool_fingerprint, credential, coalesce(exact_arguments, arguments)::text AS args,
       session_id, attributes, risk, hold, tally, revision
     FROM calls WHERE id = ANY ($1::uuid[]) AND finished_at IS NULL AND token IS NULL AND flow IS NULL`,
  );
  const keys = batchedReads<{ id: string; call_id: string }>(
    db,
    'SELECT idempotency_key AS id, id AS call_id FROM calls WHERE idempotency_key = ANY ($1::text[])',
  );
  return {
    readCall: async (id) => (isUuid(id) ? any(id.toLowerCase()) : undefined),
    readKeyed: (key) => keys(key).then((found) => found && any(found.call_id)),
    readHeld: (id) => held(id).then((row) => row && { ...row, args: readArguments(row.args) }),
  };
}

export function notFound(what: 'call' | 'approval' | 'turn', id: string): RequestError {
  const hint = isUuid(id) ? '' : ' An id is a UUID, as in the `id` of an envelope.';
  return new RequestError('not_found', `There is no ${what} with the id ${quote(id)}.${hint}`);
}

/** Whether a call is of this very conversation. One key may serve many customers, and a model may guess or be told an id. */
export function isOwn(row: CallRow, { principal, sessionId, attributes }: Conversation): boolean {
  return (
    row.principal === principal.name && row.session_id === sessionId && isDeepStrictEqual(row.attributes, attributes)
  );
}

export async function maySee({ db, catalog }: Services, reader: Principal, row: CallRow): Promise<boolean> {
  if (row.principal === reader.name || hasRole(reader, 'auditor')) return true;
  if (row.tally === null) return false;
  const where = inSightOf(catalog, reader, new Conditions().and('id = ?', row.id));
  return (await db.query(`SELECT FROM calls WHERE ${where.sql}`, where.parameters)).length > 0;
}

/** A call that the reader may not see looks like one that does not exist. */
export async function readCallAs(services: Services, reader: Principal, id: string): Promise<CallRow> {
  const row = await services.readCall(id);
  if (row !== undefined && (await maySee(services, reader, row))) return row;
  throw notFound('call', id);
}

export async function listCalls(db: Queryable, reader: Principal, filter: CallFilter): Promise<CallPage> {
  const where = new Conditions()
    .and('principal = ?', hasRole(reader, 'auditor') ? undefined : reader.name)
    .and('principal = ?', filter.principal)
    .and('status = ?', filter.status)
    .and('tool_name = ?', filter.tool_name)
    .and('session_id = ?', filter.session_id)
    .and('id < ?', filter.after);
  const rows = await db.query<CallRow & { more: boolean }>(
    pageOf(`SELECT ${CALL_COLUMNS}, size FROM calls WHERE ${where.sql}`, 'DESC', filter.limit),
    where.parameters,
  );
  return { calls: rows.map(callOf), next: nextAfter(rows) };
}
