import { validate as isUuid } from 'uuid';
import type { Caller } from '../access/caller.ts';
import { pauseOver } from '../calls/paused.ts';
import type { Replica } from '../calls/replica.ts';
import type { Hold } from '../calls/store/parked.ts';
import { notFound, requireAttributes } from '../calls/store/read.ts';
import { inSightOf, MAY_APPROVE, readerOf } from '../calls/store/sight.ts';
import type { Approval, ApprovalFilter, ApprovalPage, Inbox, InboxFilter } from '../contract/approval.ts';
import type { AuditEvent } from '../contract/audit.ts';
import { theRow } from '../db/database.ts';
import { Conditions, nextAfter, pageOf } from '../db/page.ts';
import { missingFor, type Tally } from '../policy/tally.ts';

export type Reading = Pick<Replica, 'db' | 'runtimes' | 'access'>;

type ApprovalRow = Omit<
  Approval,
  | 'description'
  | 'reason'
  | 'preview'
  | 'created_at'
  | 'expires_at'
  | 'votes'
  | 'quorum'
  | 'requirements'
  | 'owner'
  | 'escalated_seconds'
  | 'edits'
  | 'paused'
> & {
  tally: Tally;
  hold: Hold;
  created_at: Date;
  expires_at: Date;
  votes: Approval['votes'] | null;
};

/** SQL for the votes on a row of `calls`, which `votesOf` reads. */
export const VOTES = `(SELECT json_agg(vote ORDER BY vote.created_at) FROM (
  SELECT principal, decision, reason, revision, created_at FROM votes WHERE call_id = calls.id
) vote)`;

export const votesOf = (votes: Approval['votes'] | null): Approval['votes'] =>
  (votes ?? []).map((vote) => ({ ...vote, created_at: new Date(vote.created_at).toISOString() }));

const SELECT = `
  SELECT id, approval_status AS status, status AS call_status, error_code, revision, tool_name, arguments, risk, hold, principal,
    session_id, attributes, tool_call_id, parent_id, created_at, expires_at, tally, size, ${VOTES} AS votes,
    (SELECT email FROM people WHERE name = tally->>'owner') AS owner_email
  FROM calls JOIN approvals USING (id) WHERE approval_status IS NOT NULL`;

function approvalOf(replica: Reading, row: ApprovalRow): Approval {
  const { requirements, voters, owner = null, escalated_seconds = 0 } = row.tally;
  return {
    id: row.id,
    status: row.status,
    revision: row.revision,
    tool_name: row.tool_name,
    description: row.hold.description,
    arguments: row.arguments,
    risk: row.risk,
    reason: row.hold.reason,
    preview: row.hold.preview,
    principal: row.principal,
    owner,
    owner_email: row.owner_email,
    session_id: row.session_id,
    attributes: row.attributes,
    tool_call_id: row.tool_call_id,
    parent_id: row.parent_id,
    created_at: row.created_at.toISOString(),
    expires_at: row.expires_at.toISOString(),
    escalated_seconds,
    quorum: Math.max(1, ...requirements.map(({ quorum }) => quorum)),
    requirements: requirements.map((each) => ({ ...each, missing: missingFor(each, voters) })),
    votes: votesOf(row.votes),
    edits: row.hold.edits ?? [],
    call_status: row.call_status,
    error_code: row.error_code,
    paused: ['pending', 'queued'].includes(row.call_status) && pauseOver(replica, row) !== undefined,
  };
}

export async function findApproval(replica: Reading, id: string | null): Promise<Approval | undefined> {
  const [row] = isUuid(id) ? await replica.db.query<ApprovalRow>(`${SELECT} AND id = $1`, [id]) : [];
  return row && approvalOf(replica, row);
}

/** The approval, if the revision that an event asks about is still waiting. */
export async function findAsked(
  replica: Reading,
  { call_id: id, metadata }: AuditEvent,
): Promise<Approval | undefined> {
  const approval = await findApproval(replica, id);
  return approval?.status === 'pending' && approval.revision === (metadata.revision ?? 1) ? approval : undefined;
}

export async function readApproval(replica: Reading, id: string): Promise<Approval> {
  return (await findApproval(replica, id)) ?? Promise.reject(notFound('approval', id));
}

/** One that the reader may not see looks like one that does not exist. */
export async function readApprovalAs(replica: Reading, reader: Caller, id: string): Promise<Approval> {
  const where = inSightOf(replica.runtimes.current.catalog, reader).and('id = ?', id);
  const [row] = isUuid(id) ? await replica.db.query<ApprovalRow>(`${SELECT} AND ${where.sql}`, where.parameters) : [];
  return row ? approvalOf(replica, row) : Promise.reject(notFound('approval', id));
}

// The JSON columns are searched as text, because Postgres cannot take apart JSON that holds a null character. What the
// hold has besides the words of its reason and preview, such as the tool's description or the names of its own members,
// would match calls that a person does not mean.
const HAS_WORDS = `concat_ws(' ', id, tool_name, principal, session_id, arguments, attributes,
  regexp_replace(
    substr(split_part(hold::text, ',"principal":{', 1), strpos(hold::text, ',"reason":') + 10),
    '[{,]"(kind":"[a-z_]+"|[a-z_]+":(null|true|false|[0-9]*))', ' ', 'g'
  )) ILIKE ALL (?::text[])`;

/** A word is looked for as JSON writes it. */
const patternOf = (word: string): string =>
  `%${JSON.stringify(word)
    .slice(1, -1)
    .replace(/[\\%_]/g, '\\$&')}%`;

async function matching({ db }: Reading, filter: InboxFilter): Promise<Conditions> {
  const where = new Conditions()
    .and('tool_name = ?', filter.tool_name)
    .and('principal = ?', filter.principal)
    .and('session_id = ?', filter.session_id)
    .and('risk = ?', filter.risk)
    .and(HAS_WORDS, filter.q?.match(/\S+/g)?.map(patternOf));
  await requireAttributes(db, where, filter.attributes);
  return where;
}

function mayApprove({ runtimes }: Reading, reader: Caller, where: Conditions): string {
  const { catalog, config } = runtimes.current;
  return where.bind(MAY_APPROVE, readerOf(catalog, reader, config.approvals.allow_self));
}

export async function listApprovals(replica: Reading, reader: Caller, filter: ApprovalFilter): Promise<ApprovalPage> {
  const { decided_by: voter, decidable, ids } = filter;
  const where = inSightOf(replica.runtimes.current.catalog, reader, await matching(replica, filter))
    .and('approval_status = ?', filter.status ?? ((voter ?? ids) === undefined ? 'pending' : undefined))
    .and('id IN (SELECT call_id FROM votes WHERE principal = ?)', voter)
    .and('id = ANY (?::uuid[])', ids?.split(','))
    .during('created_at', filter)
    .and('id > ?', filter.after);
  if (decidable !== undefined)
    where.and(`(approval_status = 'pending' AND ${mayApprove(replica, reader, where)}) = ?`, decidable);
  const rows = await replica.db.query<ApprovalRow & { more: boolean }>(
    pageOf(`${SELECT} AND ${where.sql}`, 'ASC', filter.limit),
    where.parameters,
  );
  return { approvals: rows.map((row) => approvalOf(replica, row)), next: nextAfter(rows) };
}

export async function readInbox(replica: Reading, reader: Caller, filter: InboxFilter = {}): Promise<Inbox> {
  const where = await matching(replica, filter);
  const inSight = inSightOf(replica.runtimes.current.catalog, reader, new Conditions(where.parameters));
  // Taking a tally apart is the costly part, so it is done once for all the calls that ask the same people. Only a call that
  // has had a vote needs its id for that.
  const sql = `
    WITH alike AS MATERIALIZED (
      SELECT status, tool_name, principal, tally::text COLLATE "C" AS tally, CASE WHEN votes_cast > 0 THEN id END AS voted,
        count(*) AS calls, max(id::text COLLATE "C") AS newest,
        sum(uuid_hash_extended(id, CASE WHEN status = 'pending' THEN votes_cast ELSE -1 END)) AS version
      FROM calls LEFT JOIN approvals USING (id) WHERE (approval_status = 'pending' OR waiting_status = 'unknown') AND ${where.sql}
      GROUP BY 1, 2, 3, 4, 5
    ), seen AS MATERIALIZED (
      SELECT status, calls, newest, version, status = 'pending' AND ${mayApprove(replica, reader, inSight)} AS is_decidable
      FROM (SELECT status, tool_name, principal, tally::json, voted AS id, calls, newest, version FROM alike) calls WHERE ${inSight.sql}
    )
    SELECT coalesce(sum(calls) FILTER (WHERE status = 'pending'), 0)::bigint AS pending,
      coalesce(sum(calls) FILTER (WHERE is_decidable), 0)::bigint AS decidable, max(newest) FILTER (WHERE is_decidable) AS newest,
      coalesce(sum(calls) FILTER (WHERE status = 'unknown'), 0)::bigint AS unknown, coalesce(sum(version), 0)::text AS version
    FROM seen`;
  return theRow(await replica.db.query<Inbox>(sql, inSight.parameters));
}
