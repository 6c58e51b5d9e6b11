import { type Caller, wayInOf } from '../access/caller.ts';
import { head } from '../base/text/cut.ts';
import { pauseOver } from '../calls/paused.ts';
import { callsMatching } from '../calls/store/read.ts';
import { CALL_COLUMNS, type CallRow, queryCalls } from '../calls/store/row.ts';
import { readerOf, SEES, toolsInSight } from '../calls/store/sight.ts';
import type { Activity, ActivityFilter, ActivityPage } from '../contract/activity.ts';
import type { Approval } from '../contract/approval.ts';
import type { Decision } from '../contract/audit.ts';
import { isJsonObject } from '../contract/fields.ts';
import { hasRole } from '../contract/principal.ts';
import { mayDecideAny } from '../contract/voters.ts';
import type { Queryable } from '../db/database.ts';
import { type Conditions, nextAfter, pageOf } from '../db/page.ts';
import { type Reading, VOTES, votesOf } from './read.ts';

type Row = CallRow & { is_readable: boolean; votes: Approval['votes'] | null };

const [MOST_CHARACTERS, MOST_MEMBERS, MOST_LEVELS] = [300, 12, 3];

const start = (text: string): string => (text.length > MOST_CHARACTERS ? `${head(text, MOST_CHARACTERS)}…` : text);

function inBrief(value: unknown, level = 0): unknown {
  if (typeof value === 'string') return start(value);
  if (!Array.isArray(value) && !isJsonObject(value)) return value;
  if (level === MOST_LEVELS) return '…';
  const entries = Object.entries(value);
  const kept = entries.slice(0, MOST_MEMBERS).map(([name, each]) => [start(name), inBrief(each, level + 1)] as const);
  if (entries.length > kept.length) kept.push(['…', '…']);
  return Array.isArray(value) ? kept.map(([, each]) => each) : Object.fromEntries(kept);
}

/** Gives SQL for whether the reader may read a call, and narrows the conditions to the calls that it is told of. */
function narrow({ runtimes }: Reading, reader: Caller, filter: ActivityFilter, where: Conditions): string {
  const { principal } = reader;
  if (hasRole(principal, 'auditor')) return 'true';
  const { catalog } = runtimes.current;
  const isOwn = where.bind('calls.principal = ?', principal.name);
  const isConversation = filter.session_id !== undefined || Object.keys(filter.attributes ?? {}).length > 0;
  const isForOwn = !isConversation && (filter.principal ?? principal.name) === principal.name;
  if (isForOwn || !mayDecideAny({ roles: principal.roles, via: wayInOf(reader) })) {
    where.and(`? AND ${isOwn}`, true);
    return 'true';
  }
  const sees = `tally IS NOT NULL AND ${where.bind(SEES, readerOf(catalog, reader))}`;
  if (!isConversation) {
    // With no alternative beside this, Postgres starts from the few calls that were held.
    where.and(`? AND NOT ${isOwn} AND ${sees}`, true);
    return 'true';
  }
  // While a request waits for someone, they may know what led up to it: which tools the same conversation called, and how each ended.
  const isBesideRequest = `(principal, coalesce(session_id, ''), attributes::text) IN (
    SELECT principal, coalesce(session_id, ''), attributes::text FROM calls JOIN approvals USING (id)
    WHERE approval_status = 'pending' AND ${where.bind('session_id IS NOT DISTINCT FROM coalesce(?::text, session_id)', filter.session_id ?? null)} AND ${sees}
  )`;
  const hasTool = 'coalesce(tool_name = ANY (?::text[]), true)';
  where.and(`(${isOwn} OR ${sees} OR ${hasTool} AND ${isBesideRequest})`, toolsInSight(catalog, principal) ?? null);
  return `(${isOwn} OR ${sees})`;
}

const GRANTED = `
  SELECT call_id, decision FROM audit_events
  WHERE call_id = ANY ($1::uuid[]) AND strpos(decision::text, '"via":"grant"') > 0`;

/** By call, who had the approval remembered that let it run. */
async function granters(db: Queryable, ids: readonly string[]): Promise<Map<string, string | undefined>> {
  const events = await db.query<{ call_id: string; decision: Decision }>(GRANTED, [ids]);
  if (events.length === 0) return new Map();
  const grants = await db.query<{ id: string; created_by: string }>(
    'SELECT id, created_by FROM grants WHERE id = ANY ($1::uuid[])',
    [events.map(({ decision }) => decision.rule)],
  );
  return new Map(
    events.map(({ call_id: id, decision }) => [id, grants.find((each) => each.id === decision.rule)?.created_by]),
  );
}

/** Calls in brief, for a list that a person reads and that is asked for again and again. */
export async function listActivity(replica: Reading, reader: Caller, filter: ActivityFilter): Promise<ActivityPage> {
  const { db } = replica;
  const direction = filter.order === 'oldest' ? 'ASC' : 'DESC';
  const where = (await callsMatching(db, filter)).and(direction === 'ASC' ? 'id > ?' : 'id < ?', filter.after);
  const isReadable = narrow(replica, reader, filter, where);
  const all = `
    SELECT ${CALL_COLUMNS}, size, ${isReadable} AS is_readable, CASE WHEN tally IS NOT NULL THEN ${VOTES} END AS votes
    FROM calls LEFT JOIN approvals USING (id) WHERE ${where.sql}`;
  const rows = await queryCalls<Row & { more: boolean }>(db, pageOf(all, direction, filter.limit), where.parameters);
  const rememberers = await granters(
    db,
    rows.map(({ id }) => id),
  );
  const calls = rows.map(
    (row): Activity => ({
      id: row.id,
      tool_name: row.tool_name,
      status: row.status,
      error_code: row.error_code,
      paused: row.status === 'queued' && pauseOver(replica, row) !== undefined,
      principal: row.principal,
      session_id: row.session_id,
      attributes: row.attributes,
      parent_id: row.parent_id,
      created_at: row.created_at.toISOString(),
      detail: row.is_readable
        ? {
            arguments: inBrief(row.arguments),
            output: row.outcome && start(row.outcome.output),
            execution_time_ms: row.outcome?.execution_time_ms ?? null,
            revision: row.revision,
            votes: votesOf(row.votes),
            remembered_by: rememberers.get(row.id) ?? null,
          }
        : null,
    }),
  );
  return { calls, next: nextAfter(rows) };
}
