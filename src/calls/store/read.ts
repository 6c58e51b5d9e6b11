import { isDeepStrictEqual } from 'node:util';
import { validate as isUuid } from 'uuid';
import { quote } from '../../base/text/cut.ts';
import type { CallFilter, CallPage } from '../../contract/call.ts';
import { RequestError } from '../../contract/errors.ts';
import type { AttributeFilter } from '../../contract/fields.ts';
import { hasRole, type Principal } from '../../contract/principal.ts';
import { attributeTerms } from '../../db/attributes.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { batchedReads } from '../../db/group-commit.ts';
import { Conditions, nextAfter, pageOf } from '../../db/page.ts';
import type { Conversation } from '../../sdk/context.ts';
import { idAfter, idBefore } from './id.ts';
import { readWaitingCalls, type WaitingRow } from './parked.ts';
import { CALL_COLUMNS, type CallRow, callOf, queryCalls } from './row.ts';

const BY_IDS = `
  SELECT ${CALL_COLUMNS} FROM calls LEFT JOIN approvals ON approvals.id = ANY (ARRAY[calls.id]) WHERE calls.id = ANY ($1::uuid[])`;

const IDS_BY_KEYS = 'SELECT idempotency_key AS id, id AS call_id FROM calls WHERE idempotency_key = ANY ($1::text[])';

const IDS_BY_PENDING_DIGESTS = `
  SELECT asked AS id, call_id FROM unnest($1::text[]) asked, LATERAL (
    SELECT id AS call_id FROM calls WHERE principal = substr(asked, 45) AND pending_digest = left(asked, 43) LIMIT 1
  ) found`;

/** Look-ups of single calls. Concurrent ones share a query. */
export interface CallReads {
  byId: (id: string) => Promise<CallRow | undefined>;
  /** By the digest of its principal and its idempotency key. */
  byKey: (key: string) => Promise<CallRow | undefined>;
  /** The pending call that an identical request would join. */
  byPendingDigest: (principal: string, digest: string) => Promise<CallRow | undefined>;
  /** Undefined unless the call is pending or queued. */
  waiting: (id: string) => Promise<WaitingRow | undefined>;
}

export function callReads({ batches }: Database): CallReads {
  const byId = batchedReads((ids) => queryCalls(batches, BY_IDS, [ids]));
  function through(sql: string): (key: string) => Promise<CallRow | undefined> {
    const find = batchedReads((keys) => batches.query<{ id: string; call_id: string }>(sql, [keys]));
    return (key) => find(key).then((found) => found && byId(found.call_id));
  }
  const pending = through(IDS_BY_PENDING_DIGESTS);
  return {
    byId: async (id) => (isUuid(id) ? byId(id.toLowerCase()) : undefined),
    byKey: through(IDS_BY_KEYS),
    // A digest has 43 characters.
    byPendingDigest: (principal, digest) => pending(`${digest} ${principal}`),
    waiting: batchedReads((ids) => readWaitingCalls(batches, ids)),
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

/** An attribute is rare if fewer calls than this have it. */
const RARE = 2000;

const CALLS_WITH_TERM = `SELECT call_id FROM call_attributes WHERE term = $1 ORDER BY call_id DESC LIMIT ${RARE}`;

/**
 * Adds the conditions that a call has these attributes. The calls with a rare one are named outright, because a planner
 * that took it for a common one would read every call in order, and expect to fill its page soon.
 */
export async function requireAttributes(
  db: Queryable,
  where: Conditions,
  attributes: AttributeFilter | undefined,
): Promise<void> {
  for (const term of await attributeTerms(db, attributes)) {
    const found = await db.query<{ call_id: string }>(CALLS_WITH_TERM, [term]);
    if (found.length < RARE)
      where.and(
        'id = ANY (?::uuid[])',
        found.map(({ call_id: id }) => id),
      );
    else
      where.and('id IN (SELECT call_id FROM call_attributes WHERE term = ?)', term).and('id <= ?', found[0]?.call_id);
  }
}

/** The conditions of a filter on `calls`, but for its cursor. */
export async function callsMatching(db: Queryable, filter: Omit<CallFilter, 'after'>): Promise<Conditions> {
  const { status, since, until } = filter;
  // No index has `status` itself, so the rare statuses are found in other ways.
  const isWaiting = status === 'pending' || status === 'queued' || status === 'unknown';
  const where = new Conditions()
    .and('principal = ?', filter.principal)
    .and(isWaiting ? 'waiting_status = ?' : 'status = ?', status === 'running' ? undefined : status)
    .and('? AND id = ANY (ARRAY (SELECT id FROM running_calls))', status === 'running' || undefined)
    .and('tool_name = ?', filter.tool_name)
    .and('session_id = ?', filter.session_id)
    .during('created_at', filter)
    // No index has `created_at` either, but ids are in nearly the same order.
    .and('id > ?', since && idBefore(since))
    .and('id < ?', until && idAfter(until));
  await requireAttributes(db, where, filter.attributes);
  return where;
}

export async function listCalls(db: Queryable, reader: Principal, filter: CallFilter): Promise<CallPage> {
  const where = (await callsMatching(db, filter))
    .and('principal = ?', hasRole(reader, 'auditor') ? undefined : reader.name)
    .and('id < ?', filter.after);
  const all = `SELECT ${CALL_COLUMNS}, size FROM calls LEFT JOIN approvals USING (id) WHERE ${where.sql}`;
  const rows = await queryCalls<{ more: boolean }>(db, pageOf(all, 'DESC', filter.limit), where.parameters);
  return { calls: rows.map(callOf), next: nextAfter(rows) };
}
