import type { ApprovalStatus } from '../../contract/approval.ts';
import { type Call, type CallStatus, type Envelope, type ErrorCode, isOpen } from '../../contract/call.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { ShownPreview } from '../../contract/preview.ts';
import type { Principal } from '../../contract/principal.ts';
import type { Risk } from '../../contract/risk.ts';
import type { Source } from '../../base/log/tracing.ts';
import type { Tally } from '../../policy/tally.ts';
import { objectOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { readExactly } from '../../base/text/numbers.ts';
import type { Outcome } from '../ending.ts';
import type { StepContext } from '../submission.ts';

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
  /** The names of those that a model may not see. */
  hidden_arguments?: string[] | null;
  /** Set once it has started as a workflow. */
  looks?: number | null;
}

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

export const CALL_COLUMNS = `
  id, status, error_code, tool_name, session_id, tool_call_id, created_at, outcome, principal, arguments, attributes,
  risk, parent_id, finished_at, approval_status, revision, tally, votes_cast, token, request_digest, looks, hidden_arguments`;

/** The `hold` column: what the approver is shown, and what admission compares before the call starts. */
export interface Hold {
  description: string;
  reason: string;
  preview: ShownPreview | null;
  preview_fingerprint: string | null;
  principal: Principal;
  source?: Source | undefined;
  step?: StepContext | undefined;
}

/** Enough of a held call to tell whether this replica could run it. */
export interface QueuedCall {
  id: string;
  principal: string;
  tool_name: string;
  tool_fingerprint: string;
  credential: string;
}

/** Enough of a call that is pending or queued to check it again. */
export interface HeldRow extends QueuedCall {
  /** With their secrets. */
  args: JsonObject;
  session_id: string | null;
  attributes: JsonObject;
  risk: Risk;
  hold: Hold;
  tally: Tally;
  revision: number;
}

/** Reads arguments that this server wrote itself, so their depth has been checked. */
export function readArguments(json: string): JsonObject {
  return objectOf(readExactly(json, Number.POSITIVE_INFINITY));
}

const MAX_EDIT_NOTE = 4000;

/** The model must not go on believing that its own arguments ran. */
function editNote({ arguments: args, hidden_arguments: hidden }: EnvelopeRow): string {
  const json = JSON.stringify(
    Object.fromEntries(Object.entries(objectOf(args)).filter(([name]) => !hidden?.includes(name))),
  );
  const shown =
    json.length > MAX_EDIT_NOTE
      ? `${head(json, MAX_EDIT_NOTE)}... (cut; metadata.edited_arguments has them all)`
      : json;
  return `[An approver changed this call's arguments to ${shown}]\n`;
}

function openMessage({ id, status, looks }: EnvelopeRow): string {
  const state = {
    pending:
      looks != null
        ? 'is waiting for a person to approve one of its steps. Other steps may have run'
        : 'is waiting for a person to approve it, and has not run',
    queued: 'is approved, and about to run',
    running: 'is still running',
  };
  return `This call ${isOpen(status) && state[status]}.\nDo not repeat it. Its outcome will be under the call id ${id}.`;
}

export function envelopeOf(row: EnvelopeRow): Envelope {
  const { outcome } = row;
  const isEdited = outcome !== null && (row.revision ?? 1) > 1;
  const output = (isEdited ? editNote(row) : '') + (outcome?.output ?? openMessage(row));
  return {
    id: row.id,
    status: row.status,
    done: outcome !== null,
    success: row.status === 'succeeded',
    tool_name: row.tool_name,
    data: outcome?.data ?? null,
    output,
    ...(outcome?.content && {
      content: isEdited ? [{ type: 'text', text: output }, ...outcome.content.slice(1)] : outcome.content,
    }),
    error: outcome === null ? output : outcome.error,
    error_code: row.error_code,
    execution_time_ms: outcome?.execution_time_ms ?? null,
    ends_turn: outcome?.ends_turn ?? false,
    session_id: row.session_id,
    tool_call_id: row.tool_call_id,
    created_at: row.created_at.toISOString(),
    metadata: isEdited ? { ...outcome.metadata, edited_arguments: row.arguments } : (outcome?.metadata ?? {}),
  };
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
