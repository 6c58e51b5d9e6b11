import type { Redactor } from '../audit/redact.ts';
import type { Decision } from '../contract/audit.ts';
import type { EventType } from '../contract/event-types.ts';
import { type CallStatus, ERROR_STATUS, type ErrorCode } from '../contract/call.ts';
import type { ContentBlock } from '../contract/content.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { RateLimit } from '../contract/policy.ts';
import type { Step } from '../contract/stats.ts';

/** The `outcome` column. */
export interface Outcome {
  data: unknown;
  output: string;
  content?: ContentBlock[];
  error: string | null;
  metadata: JsonObject;
  ends_turn: boolean;
  execution_time_ms: number | null;
  steps?: Step[];
  /** Present if `output` was cut. With `thenData`, the text goes on with `data`, as JSON unless that is a string. */
  whole?: { text: string; thenData?: true };
  /** The tool itself cut its `data` short. */
  is_partial?: boolean;
}

/** How a call ends, and what its last event says. */
export interface Ending {
  /** Null for a success. */
  code: ErrorCode | null;
  outcome: Outcome;
  actor?: string | undefined;
  decision?: Decision | undefined;
  /** In place of the event type that follows from `code`. */
  event?: EventType;
  eventMetadata?: JsonObject;
}

const NEXT_STEPS: Partial<Record<ErrorCode, string>> = {
  tool_unavailable: 'Use another tool, or tell the user.',
  invalid_arguments: 'Nothing ran. Correct the arguments and call again.',
  incomplete_reply:
    'Nothing ran. If the call is still needed, make it again, in a shorter reply if this one was too long.',
  stale_approval: 'Nothing ran. Look at the present state, and call again if it is still needed.',
  timeout: 'Try a smaller piece of work.',
  blocked: 'Nothing ran, and no approval can allow it. Do not try to get around this.',
  policy_denied: 'Nothing ran. Do not repeat the call; tell the user.',
  rate_limited: 'Nothing ran.',
  paused: 'Nothing ran. Do not repeat the call until the user says that the pause is over.',
  approval_denied: 'Nothing ran. Do not repeat the call unchanged.',
  approval_expired: 'Nothing ran. Call again if it is still needed.',
  cancelled: 'Call again only if it is still needed.',
  outcome_unknown: 'It may or may not have taken effect. Check before you repeat it.',
};

export function success(output: string): Ending {
  return {
    code: null,
    outcome: { data: null, output, error: null, metadata: {}, ends_turn: false, execution_time_ms: null },
  };
}

/** `happened` says what went wrong. What the model should do next is added to it. */
export function failure(code: ErrorCode, happened: string): Ending {
  const next = NEXT_STEPS[code];
  const error = next === undefined ? happened : `${happened}\n${next}`;
  return { code, outcome: { ...success(error).outcome, error } };
}

export function rateLimited({ limit, waitSeconds }: { limit: RateLimit; waitSeconds: number }): Ending {
  const rule = `${limit.calls} calls per ${limit.per_seconds} seconds to ${limit.tools?.join(', ') ?? 'all tools'}`;
  const reason = `The limit of ${rule} is reached. The next call is possible in ${waitSeconds} seconds.`;
  const ending = failure('rate_limited', reason);
  ending.outcome.metadata = { retry_after_seconds: waitSeconds };
  return { ...ending, decision: { outcome: 'deny', via: 'rule', rule, reason } };
}

export function statusOf({ code }: Ending): CallStatus {
  return code === null ? 'succeeded' : ERROR_STATUS[code];
}

/** An ending as the text that goes into the call's row and its event. */
export interface StoredEnding {
  status: CallStatus;
  code: ErrorCode | null;
  outcome: string;
  event: EventType;
  actor: string | undefined;
  decision: string | undefined;
  result: string | undefined;
  error: string | undefined;
  durationMs: number | null;
  metadata: string | undefined;
}

const EVENTS: Partial<Record<CallStatus, EventType>> = {
  succeeded: 'result',
  denied: 'denial',
  expired: 'expired',
  cancelled: 'cancelled',
  unknown: 'unknown',
};

export function storeEnding(ending: Ending, redactor: Redactor): StoredEnding {
  const { code, outcome, actor, decision } = ending;
  const status = statusOf(ending);
  const metadata = code === null ? ending.eventMetadata : { error_code: code, ...ending.eventMetadata };
  return {
    status,
    code,
    outcome: JSON.stringify(outcome),
    event: ending.event ?? (code === 'blocked' ? 'blocked' : (EVENTS[status] ?? 'error')),
    actor,
    decision: decision && redactor.decision(decision),
    result: outcome.data === null ? undefined : redactor.json(JSON.stringify(outcome.data)),
    error: outcome.error === null ? undefined : redactor.text(outcome.error),
    durationMs: outcome.execution_time_ms,
    metadata: metadata && redactor.fields(metadata),
  };
}
