import { insertEvents } from '../../audit/events.ts';
import type { Risk } from '../../contract/risk.ts';
import { batchOf, type Columns } from '../../db/columns.ts';
import { type Queryable, theRow } from '../../db/database.ts';
import type { StoredEnding } from '../ending.ts';
import type { Revision } from '../admit/hold.ts';
import type { Keyed } from '../admit/repeats.ts';
import { ENDING_COLUMNS } from './end.ts';

/** JSON fields are text here. */
export interface NewCall {
  id: string;
  toolName: string;
  principal: string;
  sessionId: string | null;
  toolCallId: string | null;
  attributes: string;
  risk: Risk | null;
  arguments: string;
  keyed: Keyed | undefined;
  /** Present if an identical request is to join it. */
  pendingDigest?: string;
  parent: { id: string; step: number } | undefined;
  /** For the `request` event. */
  redactedArguments: string;
  requestMetadata: string;
  /** An earlier attempt to write it got no answer. */
  mayExist?: boolean;
}

export interface AllowedCall extends NewCall {
  token: string;
  leaseSeconds: number;
  decision: string;
}

export interface HeldCall extends NewCall, Revision {
  decision: string;
  tally: string;
  toolFingerprint: string;
  credential: string;
  pendingDigest: string;
}

export interface StartedWorkflow extends NewCall {
  decision: string;
  flow: string;
  toolFingerprint: string;
  credential: string;
  exactArguments: string | undefined;
}

export interface RefusedCall extends NewCall {
  ending: StoredEnding;
}

/** Gives each call's `created_at`, or undefined where its id, its key or an identical pending call is already there, or its workflow is over. */
export type Create<Item> = (db: Queryable, calls: Item[]) => Promise<(Date | undefined)[]>;

const COMMON: Columns<NewCall> = {
  id: ['uuid', (call) => call.id],
  tool_name: ['text', (call) => call.toolName],
  principal: ['text', (call) => call.principal],
  session_id: ['text', (call) => call.sessionId],
  tool_call_id: ['text', (call) => call.toolCallId],
  attributes: ['text', (call) => call.attributes],
  risk: ['text', (call) => call.risk],
  arguments: ['text', (call) => call.arguments],
  idempotency_key: ['text', (call) => call.keyed?.key],
  request_digest: ['text', (call) => call.keyed?.request],
  // Nearly always the same text, which need not travel twice.
  redacted: ['text', (call) => (call.redactedArguments === call.arguments ? null : call.redactedArguments)],
  request_metadata: ['text', (call) => call.requestMetadata],
};

interface Kind<Item> {
  columns: Columns<Item>;
  /** Columns of `calls` beyond the common ones, and their values. */
  values: Record<string, string>;
  /** The size of the JSON among them. */
  size: string;
  /** The events after `request`, as `type, decision, error, metadata`. */
  events: string[];
}

// The lock makes a cancellation wait for this commit, or this for that.
const IN_OPEN_WORKFLOW = `
  WHERE parent_id IS NULL OR EXISTS (
    SELECT FROM calls parent WHERE parent.id = given.parent_id AND flow IS NOT NULL AND cancel_requested_by IS NULL FOR SHARE
  ) AND NOT EXISTS (SELECT FROM calls sibling WHERE sibling.parent_id = given.parent_id AND error_code IS NOT NULL)`;

const uniqueKey = (call: NewCall): string => call.keyed?.key ?? call.pendingDigest ?? '';

/** Which rows of `given` are inserted and in what order, where their events come from, and what the statement says of them. */
interface Form {
  order: <Item extends NewCall>(calls: Item[]) => Item[];
  guard: string;
  created: string;
  ids: string;
}

const UNCONTESTED: Form = { order: (calls) => calls, guard: '', created: 'given', ids: '' };
const CONTESTED: Form = {
  // Two batches that take their unique keys in the same order cannot deadlock.
  order: (calls) => calls.toSorted((a, b) => Number(uniqueKey(a) > uniqueKey(b)) - Number(uniqueKey(a) < uniqueKey(b))),
  guard: 'ON CONFLICT DO NOTHING RETURNING id',
  created: 'created JOIN given USING (id)',
  ids: `, (SELECT coalesce(json_agg(id), '[]') FROM created) AS ids`,
};

/** A batch pays for steps only if it has one, and for conflicts only if one of its calls can meet another. */
function creation<Item extends NewCall>(kind: Kind<Item>): Create<Item> {
  const columns: Columns<Item> = {
    parent_id: ['uuid', (call) => call.parent?.id],
    place: ['integer', (call) => call.parent?.step],
  };
  const values = { ...kind.values, parent_id: 'parent_id', step: 'place' };
  const [uncontested, contested, withSteps] = [
    statement(kind, UNCONTESTED),
    statement(kind, CONTESTED),
    statement(
      { ...kind, columns: { ...kind.columns, ...columns }, values },
      { ...CONTESTED, guard: `${IN_OPEN_WORKFLOW} ${CONTESTED.guard}` },
    ),
  ];
  return (db, calls) => {
    if (calls.some((call) => call.parent)) return withSteps(db, calls);
    const canMeetAnother = calls.some((call) => call.mayExist || uniqueKey(call) !== '');
    return (canMeetAnother ? contested : uncontested)(db, calls);
  };
}

function statement<Item extends NewCall>(kind: Kind<Item>, form: Form): Create<Item> {
  const batch = batchOf<Item>('given', { ...COMMON, ...kind.columns });
  const events = [`'request', NULL, NULL, request_metadata`, ...kind.events].map((event, at) => `(${at}, ${event})`);
  const sql = `
    WITH given AS (SELECT * FROM ${batch.from}), created AS (
      INSERT INTO calls (id, tool_name, principal, session_id, tool_call_id, attributes, risk, arguments,
        idempotency_key, request_digest, size, ${Object.keys(kind.values).join(', ')})
      SELECT id, tool_name, principal, session_id, tool_call_id, attributes::json, risk, arguments::json,
        idempotency_key, request_digest,
        octet_length(attributes) + octet_length(arguments) + coalesce(octet_length(tool_call_id), 0) + ${kind.size},
        ${Object.values(kind.values).join(', ')}
      FROM given ${form.guard}
    ), recorded AS (${insertEvents(
      `${form.created}, LATERAL (VALUES ${events.join(', ')}) event (step, type, decided, error, metadata)
       ORDER BY id, step`,
      {
        event_type: 'type',
        arguments: 'CASE WHEN step = 0 THEN coalesce(redacted, arguments)::json END',
        decision: 'decided::json',
        error: 'error',
        metadata: 'metadata::json',
      },
    )})
    SELECT now()::timestamptz(3) AS created_at ${form.ids}`;

  return async (db, calls) => {
    const row = theRow(await db.query<{ created_at: Date; ids?: string[] }>(sql, batch.parameters(form.order(calls))));
    const created = row.ids && new Set(row.ids);
    return calls.map((call) => (created === undefined || created.has(call.id) ? row.created_at : undefined));
  };
}

/** new → running. The tools start only once this has committed. */
export const createAllowedCalls: Create<AllowedCall> = creation<AllowedCall>({
  columns: {
    token: ['uuid', (call) => call.token],
    lease: ['float8', (call) => call.leaseSeconds],
    decision: ['text', (call) => call.decision],
  },
  values: { status: `'running'`, token: 'token', lease_expires_at: `now() + lease * interval '1 second'` },
  size: '0',
  events: [`'approval', decision, NULL, NULL`, `'execution', NULL, NULL, NULL`],
});

/** new → running, with no token. Any replica may now make its steps. */
export const createWorkflows: Create<StartedWorkflow> = creation<StartedWorkflow>({
  columns: {
    decision: ['text', (call) => call.decision],
    own_flow: ['text', (call) => call.flow],
    tool_fingerprint: ['text', (call) => call.toolFingerprint],
    credential: ['text', (call) => call.credential],
    exact_arguments: ['text', (call) => call.exactArguments],
  },
  values: {
    status: `'running'`,
    flow: 'own_flow::json',
    looks: '0',
    look_at: 'now()',
    tool_fingerprint: 'tool_fingerprint',
    credential: 'credential',
    exact_arguments: 'exact_arguments::json',
  },
  size: '0',
  events: [`'approval', decision, NULL, NULL`, `'execution', NULL, NULL, NULL`],
});

/** new → pending */
export const createHeldCalls: Create<HeldCall> = creation<HeldCall>({
  columns: {
    decision: ['text', (call) => call.decision],
    expires: ['float8', (call) => call.expiresSeconds],
    hold: ['text', (call) => call.hold],
    tally: ['text', (call) => call.tally],
    tool_fingerprint: ['text', (call) => call.toolFingerprint],
    credential: ['text', (call) => call.credential],
    exact_arguments: ['text', (call) => call.exactArguments],
    pending_digest: ['text', (call) => call.pendingDigest],
  },
  values: {
    status: `'pending'`,
    approval_status: `'pending'`,
    revision: '1',
    tally: 'tally::json',
    votes_cast: '0',
    expires_at: `now() + expires * interval '1 second'`,
    hold: 'hold::json',
    tool_fingerprint: 'tool_fingerprint',
    credential: 'credential',
    exact_arguments: 'exact_arguments::json',
    pending_digest: 'pending_digest',
  },
  size: 'octet_length(hold)',
  events: [`'held', decision, NULL, NULL`],
});

/** new → denied or failed, or succeeded for a group's listing */
export const createRefusedCalls: Create<RefusedCall> = creation<RefusedCall>({
  columns: ENDING_COLUMNS,
  values: { status: 'end_status', error_code: 'end_code', outcome: 'end_outcome::json', finished_at: 'now()' },
  size: 'octet_length(end_outcome)',
  events: ['end_event, end_decision, end_error, end_metadata'],
});
