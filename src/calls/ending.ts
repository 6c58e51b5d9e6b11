import type { Redactor } from '../audit/redact.ts';
import type { ResultMask } from '../catalog/options.ts';
import type { Decision } from '../contract/audit.ts';
import type { EventType } from '../contract/event-types.ts';
import { type CallStatus, ERROR_STATUS, type ErrorCode } from '../contract/call.ts';
import type { ContentBlock } from '../contract/content.ts';
import type { JsonObject } from '../contract/fields.ts';
import { MASKED } from '../contract/masks.ts';
import type { Step } from '../contract/stats.ts';
import { unitsOf } from '../base/text/decimal.ts';
import { shownStanding } from '../policy/budgets.ts';
import type { Verdict } from '../policy/policy.ts';
import type { Risk } from '../contract/risk.ts';

/** What a call gave. */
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
  /** The call failed or was cancelled, but may have done some of its work. */
  may_have_acted?: true;
}

/** How a call ends, and what its last event says. */
export interface Ending {
  /** Null for a success. */
  code: ErrorCode | null;
  outcome: Outcome;
  /** `outcome.data` as JSON, if that has been written already. */
  dataJson?: string | undefined;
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
  over_budget: 'Nothing ran. Tell the user.',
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

/** The ending of a call that policy denies. */
export function denial(risk: Risk, verdict: Verdict): Ending {
  const { past, reason } = verdict;
  if (past === undefined)
    return { ...failure(risk === 'blocked' ? 'blocked' : 'policy_denied', reason), decision: verdict };
  const { budget, cost, waitSeconds } = past;
  const ending = failure(budget.rate ? 'rate_limited' : 'over_budget', reason);
  if (!budget.rate) ending.outcome.metadata.budget = shownStanding(past);
  if (unitsOf(cost) <= unitsOf(budget.max)) ending.outcome.metadata.retry_after_seconds = Math.ceil(waitSeconds ?? 0);
  return { ...ending, decision: verdict };
}

/** Whether the call is known to have done nothing, so that it owes its budgets nothing. */
export function hadNoEffect({
  code,
  outcome,
}: {
  code: Ending['code'];
  outcome: Pick<Outcome, 'may_have_acted'>;
}): boolean {
  return code !== null && code !== 'outcome_unknown' && !outcome.may_have_acted;
}

const MASKED_NOTE = `[Parts of this result are hidden, and shown as ${MASKED}. That is not their real text, so do not pass it on.]`;

/** The note goes first, where a cut cannot take it. */
export function markAsMasked({ outcome }: Ending): void {
  outcome.metadata.masked = true;
  if (outcome.output.includes(MASKED_NOTE) || !outcome.output.includes(MASKED)) return;
  outcome.output = `${MASKED_NOTE}\n${outcome.output}`;
  outcome.error &&= outcome.output;
  outcome.content &&= [{ type: 'text', text: outcome.output }, ...outcome.content.slice(1)];
}

/** The ending for words that a person wrote. The model reads them as the call's result, so its tool's mask applies. */
export function inPersonsWords(code: ErrorCode | null, words: string, mask: ResultMask | undefined): Ending {
  const masking = mask?.begin();
  const shown = masking?.text(words) ?? words;
  const ending = code === null ? success(shown) : failure(code, shown);
  if (masking?.hasMasked) markAsMasked(ending);
  return ending;
}

function statusOf({ code }: Ending): CallStatus {
  return code === null ? 'succeeded' : ERROR_STATUS[code];
}

export function revokedKey(): Ending {
  return failure('policy_denied', 'The key that made this call is no longer valid.');
}

/** An ending as it goes into the call's row and its event. JSON fields are text here. */
export interface StoredEnding {
  status: CallStatus;
  error_code: ErrorCode | undefined;
  outcome: string;
  /** About how many bytes the outcome has once it is read back. */
  size: number;
  duration_ms: number | undefined;
  event_type: EventType;
  actor: string | undefined;
  decision: string | undefined;
  result: string | undefined;
  error: string | undefined;
  metadata: string | undefined;
  /** Which of the call's charges `end_calls` gives back. With `all`, rate limits forget it too. */
  gives_back: 'budgets' | 'all' | undefined;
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
  const { data, output, error } = outcome;
  const status = statusOf(ending);
  const metadata = code === null ? ending.eventMetadata : { error_code: code, ...ending.eventMetadata };
  const dataJson = ending.dataJson ?? JSON.stringify(data ?? null);
  const isPlain = output === (typeof data === 'string' ? data : dataJson);
  // The column leaves out what `readOutcome` can work out. For most calls, that leaves only the data.
  const rest = JSON.stringify({
    output: isPlain ? undefined : output,
    error: error === (code === null ? null : output) ? undefined : error,
    metadata: Object.keys(outcome.metadata).length > 0 ? outcome.metadata : undefined,
    ends_turn: outcome.ends_turn || undefined,
    content: outcome.content,
    steps: outcome.steps,
    whole: outcome.whole,
    is_partial: outcome.is_partial,
    may_have_acted: outcome.may_have_acted,
  } satisfies Record<Exclude<keyof Outcome, 'data' | 'execution_time_ms'>, unknown>);
  const copies = (isPlain ? Buffer.byteLength(dataJson) : 0) + (error === null ? 0 : Buffer.byteLength(error));
  const stored = `{"data":${dataJson}${rest === '{}' ? '}' : `,${rest.slice(1)}`}`;
  return {
    status,
    error_code: code ?? undefined,
    outcome: stored,
    size: Buffer.byteLength(stored) + copies,
    duration_ms: outcome.execution_time_ms ?? undefined,
    event_type: ending.event ?? (code === 'blocked' ? 'blocked' : (EVENTS[status] ?? 'error')),
    actor,
    decision: decision && redactor.decision(decision),
    result: data === null ? undefined : redactor.json(dataJson),
    error: error === null ? undefined : redactor.text(error),
    metadata: metadata && redactor.fields(metadata),
    gives_back: hadNoEffect(ending) ? 'budgets' : undefined,
  };
}

/** The whole outcome, from its column and the two beside it. */
export function readOutcome(stored: Partial<Outcome>, code: ErrorCode | null, durationMs: number | null): Outcome {
  const { data = null, output = typeof data === 'string' ? data : JSON.stringify(data) } = stored;
  const error = code === null ? null : output;
  return { data, output, error, metadata: {}, ends_turn: false, execution_time_ms: durationMs, ...stored };
}
