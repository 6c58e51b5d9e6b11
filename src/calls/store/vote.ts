import { insertEvents } from '../../audit/events.ts';
import type { Risk } from '../../contract/risk.ts';
import { batchOf } from '../../db/columns.ts';
import type { Queryable } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import type { Revision } from '../admit/hold.ts';
import type { CallRow } from './row.ts';
import { endCall } from './end.ts';

export interface Vote {
  id: string;
  callId: string;
  principal: string;
  reason: string | null;
}

/** JSON fields are text here. */
export interface Assent extends Vote {
  /** The call's `votes_cast` when its tally was read. */
  votesCast: number;
  tally: string;
  /** False for an edit alone, whose editor has yet to see what it would do. */
  isVote: boolean;
  isFinal: boolean;
  orphanSeconds: number;
  decision: string;
  edit:
    | (Revision & { arguments: string; redacted: string; hidden: string | undefined; risk: Risk; decision: string })
    | undefined;
  grant:
    | {
        id: string;
        seconds: number;
        argumentsDigest: string | undefined;
        condition: string | undefined;
        metadata: string;
      }
    | undefined;
}

const batch = batchOf<Assent>('given', {
  vote_id: ['uuid', (vote) => vote.id],
  call_id: ['uuid', (vote) => vote.callId],
  voter: ['text', (vote) => vote.principal],
  reason: ['text', (vote) => vote.reason],
  seen: ['integer', (vote) => vote.votesCast],
  new_tally: ['text', (vote) => vote.tally],
  is_vote: ['boolean', (vote) => String(vote.isVote)],
  is_final: ['boolean', (vote) => String(vote.isFinal)],
  orphan_seconds: ['float8', (vote) => vote.orphanSeconds],
  decision: ['text', (vote) => vote.decision],
  new_arguments: ['text', ({ edit }) => edit?.arguments],
  new_exact: ['text', ({ edit }) => edit?.exactArguments],
  new_redacted: ['text', ({ edit }) => edit?.redacted],
  new_hidden: ['text', ({ edit }) => edit?.hidden],
  new_hold: ['text', ({ edit }) => edit?.hold],
  new_risk: ['text', ({ edit }) => edit?.risk],
  new_seconds: ['float8', ({ edit }) => edit?.expiresSeconds],
  new_decision: ['text', ({ edit }) => edit?.decision],
  grant_id: ['uuid', ({ grant }) => grant?.id],
  grant_seconds: ['float8', ({ grant }) => grant?.seconds],
  grant_digest: ['text', ({ grant }) => grant?.argumentsDigest],
  grant_condition: ['text', ({ grant }) => grant?.condition],
  grant_metadata: ['text', ({ grant }) => grant?.metadata],
});

// Locking in order keeps two replicas' batches from deadlocking. `status || ''` keeps the plan on the primary key, and off
// the partial indexes, which look small while they are empty.
const LOCK_IN_ORDER = 'SELECT id FROM calls WHERE id = ANY (ARRAY (SELECT call_id FROM given)) ORDER BY id FOR UPDATE';

const APPROVE = `
  WITH given AS (SELECT * FROM ${batch.from}), approved AS (
    UPDATE calls SET tally = new_tally::json, votes_cast = votes_cast + 1,
      status = CASE WHEN is_final THEN 'queued' ELSE status END,
      approval_status = CASE WHEN is_final THEN 'approved' ELSE approval_status END,
      pending_digest = CASE WHEN NOT is_final THEN pending_digest END,
      orphaned_at = CASE WHEN is_final THEN now() + orphan_seconds * interval '1 second' END,
      revision = revision + num_nonnulls(new_arguments),
      arguments = coalesce(new_arguments::json, arguments),
      exact_arguments = CASE WHEN new_arguments IS NULL THEN exact_arguments ELSE new_exact::json END,
      hidden_arguments = coalesce(new_hidden::json, hidden_arguments),
      hold = coalesce(new_hold::json, hold),
      risk = coalesce(new_risk, risk),
      expires_at = coalesce(now() + new_seconds * interval '1 second', expires_at),
      size = coalesce(octet_length(new_arguments) + octet_length(new_hold) + octet_length(attributes::text), size)
    FROM given
    WHERE id = call_id AND id = ANY (ARRAY (${LOCK_IN_ORDER}))
      AND status || '' = 'pending' AND flow IS NULL AND expires_at > now() AND votes_cast = seen
    RETURNING id, tool_name, principal, session_id, revision, tool_fingerprint, risk, credential, attributes, given.*
  ), voted AS (
    INSERT INTO votes (call_id, revision, principal, id, reason, decision)
    SELECT id, revision, voter, vote_id, reason, 'approve' FROM approved WHERE is_vote
  ), granted AS (
    INSERT INTO grants (id, created_by, expires_at, call_id, principal, session_id, tool_name, tool_fingerprint, risk,
      arguments_digest, condition, credential, attributes)
    SELECT grant_id, voter, now() + grant_seconds * interval '1 second', id, principal, session_id, tool_name,
      tool_fingerprint, risk, grant_digest, grant_condition, credential, attributes
    FROM approved WHERE grant_id IS NOT NULL
  ), recorded AS (${insertEvents(
    `approved, LATERAL (VALUES
       (0, new_arguments IS NOT NULL, 'edited', new_redacted, new_decision, json_build_object('revision', revision, 'risk', risk, 'voted', is_vote)),
       (1, is_vote, 'approval', NULL, decision, json_build_object('revision', revision, 'final', is_final)),
       (2, grant_id IS NOT NULL, 'grant_created', NULL, NULL, grant_metadata::json)
     ) event (step, happened, type, shown, decided, metadata) WHERE happened ORDER BY id, step`,
    { event_type: 'type', actor: 'voter', arguments: 'shown::json', decision: 'decided::json', metadata: 'metadata' },
  )})
  SELECT vote_id FROM approved`;

/** pending → pending or queued, with any edit or grant, if nobody has voted since the tally was read. Says which counted. */
export async function approveCallsIfUnchanged(db: Queryable, votes: Assent[]): Promise<boolean[]> {
  const counted = new Set(
    (await db.query<{ vote_id: string }>(APPROVE, batch.parameters(votes))).map((row) => row.vote_id),
  );
  return votes.map((vote) => counted.has(vote.id));
}

/** pending → denied */
export function denyCallIfPending(
  db: Queryable,
  vote: Vote,
  revision: number,
  ending: StoredEnding,
): Promise<CallRow | undefined> {
  const voted = `, voted AS (
    INSERT INTO votes (call_id, revision, principal, id, reason, decision) SELECT id, revision, $2, $3, $4, 'deny' FROM ended)`;
  return endCall(
    db,
    vote.callId,
    ending,
    `status = 'pending' AND flow IS NULL AND expires_at > now() AND revision = $5`,
    { parameters: [vote.principal, vote.id, vote.reason, revision], furtherSteps: voted },
  );
}

export async function wasVoteCounted(db: Queryable, vote: Vote): Promise<boolean> {
  return (await db.query('SELECT 1 FROM votes WHERE call_id = $1 AND id = $2', [vote.callId, vote.id])).length > 0;
}
