import { head } from '../../base/text/cut.ts';
import { readExactly } from '../../base/text/numbers.ts';
import { objectOf } from '../../base/values.ts';
import type { ApprovalStatus } from '../../contract/approval.ts';
import { type Call, type CallStatus, type Envelope, type ErrorCode, isOpen } from '../../contract/call.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { Risk } from '../../contract/risk.ts';
import type { Queryable } from '../../db/database.ts';
import type { Tally } from '../../policy/tally.ts';
import { type Outcome, readOutcome } from '../ending.ts';

/** As much of a row as an envelope needs. */
export interface EnvelopeRow {
  id: string;
  status: CallStatus;
  error_code: ErrorCode | null;
  tool_name: string;
  session_id: string | null;
  tool_call_id: string | null;
  created_at: Date;
  outcome: Outcome | null;
  /** These three are needed only of a call that was held. */
  revision?: number | null;
  arguments?: unknown;
  /** The edited arguments as a model may see them. Release 0.1.0 stored none. */
  told_arguments?: unknown;
  /** True once it has started as a workflow. */
  is_workflow?: boolean;
  /** Needed only while the call is pending. */
  tally?: Tally | null;
}

/** A row of `calls`, with the state of its approval if it was held. */
export interface CallRow extends EnvelopeRow {
  principal: string;
  arguments: unknown;
  attributes: JsonObject;
  risk: Risk | null;
  parent_id: string | null;
  finished_at: Date | null;
  approval_status: ApprovalStatus | null;
  revision: number | null;
  tally: Tally | null;
  votes_cast: number | null;
  token: string | null;
  request_digest: string | null;
}

// Statements that are planned once join on `a = ANY (ARRAY[b])`, which leaves the planner only a look-up for each row. With a
// plain `=`, a plan that was made while a table was small could read all of it for good.

/** The columns of a `CallRow`, from `calls` joined to `approvals`. */
export const CALL_COLUMNS = `
  calls.id, status, error_code, tool_name, session_id, tool_call_id, created_at, outcome, duration_ms, principal, arguments,
  attributes, risk, parent_id, finished_at, approval_status, token, request_digest, is_workflow, revision, tally, votes_cast,
  told_arguments`;

/** Runs a statement that selects `CALL_COLUMNS`, and perhaps more. */
export async function queryCalls<More = unknown>(
  db: Queryable,
  sql: string,
  parameters: readonly unknown[],
): Promise<(CallRow & More)[]> {
  const rows = await db.query<CallRow & More & { duration_ms: number | null }>(sql, parameters);
  for (const row of rows) row.outcome &&= readOutcome(row.outcome, row.error_code, row.duration_ms);
  return rows;
}

/** Reads arguments that this server wrote itself, so their depth has been checked. */
export function readArguments(json: string): JsonObject {
  return objectOf(readExactly(json, Number.POSITIVE_INFINITY));
}

const MAX_EDIT_NOTE = 4000;

/** The model must not go on believing that its own arguments ran. */
function editNote({ arguments: args, told_arguments: told }: EnvelopeRow): string {
  const json = JSON.stringify(told ?? args);
  const shown =
    json.length > MAX_EDIT_NOTE
      ? `${head(json, MAX_EDIT_NOTE)}... (cut; metadata.edited_arguments has them all)`
      : json;
  return `[An approver changed this call's arguments to ${shown}]\n`;
}

function openMessage({ id, status, is_workflow: isWorkflow, tally }: EnvelopeRow): string {
  const state = {
    pending: isWorkflow
      ? 'is waiting for a person to approve one of its steps. Other steps may have run'
      : 'is waiting for a person to approve it, and has not run',
    queued: 'is approved, and about to run',
    running: 'is still running',
  };
  const past = (status === 'pending' && tally ? tally.requirements : []).flatMap(({ budget }) =>
    budget ? ` It costs ${budget.cost}, and the budget "${budget.name}" has ${budget.left} left of ${budget.max}.` : [],
  );
  return `This call ${isOpen(status) && state[status]}.${past.join('')}\nDo not repeat it. Its outcome will be under the call id ${id}.`;
}

let lastTime = { date: new Date(0), text: '' };

/** The calls of one commit share their Date, and writing one out is slow. */
function timeText(date: Date): string {
  if (date !== lastTime.date) lastTime = { date, text: date.toISOString() };
  return lastTime.text;
}

export function envelopeOf(row: EnvelopeRow): Envelope {
  const { outcome } = row;
  const isEdited = outcome !== null && (row.revision ?? 1) > 1;
  const output = (isEdited ? editNote(row) : '') + (outcome?.output ?? openMessage(row));
  const envelope: Envelope = {
    id: row.id,
    status: row.status,
    done: outcome !== null,
    success: row.status === 'succeeded',
    tool_name: row.tool_name,
    data: outcome?.data ?? null,
    output,
    error: outcome === null ? output : outcome.error,
    error_code: row.error_code,
    execution_time_ms: outcome?.execution_time_ms ?? null,
    ends_turn: outcome?.ends_turn ?? false,
    session_id: row.session_id,
    tool_call_id: row.tool_call_id,
    created_at: timeText(row.created_at),
    metadata: isEdited ? { ...outcome.metadata, edited_arguments: row.arguments } : (outcome?.metadata ?? {}),
  };
  if (outcome?.content)
    envelope.content = isEdited ? [{ type: 'text', text: output }, ...outcome.content.slice(1)] : outcome.content;
  return envelope;
}

export function callOf(row: CallRow): Call {
  return {
    ...envelopeOf(row),
    arguments: row.arguments,
    principal: row.principal,
    attributes: row.attributes,
    risk: row.risk,
    parent_id: row.parent_id,
    finished_at: row.finished_at?.toISOString() ?? null,
  };
}
