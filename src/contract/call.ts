import { type Static, Type } from 'typebox';
import { BudgetStandingSchema } from './budget.ts';
import { ContentBlockSchema } from './content.ts';
import {
  anyObject,
  AttributeFilterSchema,
  CallId,
  closed,
  label,
  nullable,
  oneOf,
  PageLimit,
  Reason,
  Timestamp,
} from './fields.ts';
import { RequirementSchema } from './policy.ts';
import { RISKS } from './risk.ts';

const OPEN_STATUSES = ['pending', 'queued', 'running'] as const;
export const CALL_STATUSES = [
  ...OPEN_STATUSES,
  'succeeded',
  'failed',
  'denied',
  'expired',
  'cancelled',
  'unknown',
] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];
export type OpenStatus = (typeof OPEN_STATUSES)[number];

export function isOpen(status: CallStatus): status is OpenStatus {
  return status === 'pending' || status === 'queued' || status === 'running';
}

/** Every way in which a call can end without success, and the status that it ends in. */
export const ERROR_STATUS = {
  unknown_tool: 'failed',
  tool_unavailable: 'failed',
  invalid_arguments: 'failed',
  incomplete_reply: 'failed',
  documentation_required: 'failed',
  stale_approval: 'failed',
  tool_error: 'failed',
  timeout: 'failed',
  blocked: 'denied',
  policy_denied: 'denied',
  approval_denied: 'denied',
  rate_limited: 'denied',
  over_budget: 'denied',
  paused: 'denied',
  approval_expired: 'expired',
  cancelled: 'cancelled',
  outcome_unknown: 'unknown',
} as const satisfies Record<string, CallStatus>;
export type ErrorCode = keyof typeof ERROR_STATUS;

export const ErrorCodeSchema = Type.Unsafe<ErrorCode>(oneOf(Object.keys(ERROR_STATUS)));

const envelope = {
  id: CallId,
  status: oneOf(CALL_STATUSES),
  done: Type.Boolean({ description: 'False while the call is pending, queued or running.' }),
  success: Type.Boolean(),
  tool_name: Type.String(),
  data: Type.Unknown({ description: "The tool's result, or null." }),
  output: Type.String({ description: 'Text for the model, whatever the status.' }),
  content: Type.Optional(Type.Array(ContentBlockSchema, { description: 'Present if the tool gave more than text.' })),
  error: nullable(Type.String()),
  error_code: nullable(ErrorCodeSchema),
  execution_time_ms: nullable(Type.Number()),
  ends_turn: Type.Boolean(),
  session_id: nullable(Type.String()),
  tool_call_id: nullable(Type.String()),
  created_at: Timestamp,
  metadata: anyObject(),
};

export const EnvelopeSchema = Type.Object(envelope, { title: 'Envelope', description: 'A call as it now stands.' });
export type Envelope = Static<typeof EnvelopeSchema>;

export const CallSchema = Type.Object(
  {
    ...envelope,
    arguments: Type.Unknown({
      description: 'Normalised, with secrets masked. A refused call keeps what came, capped.',
    }),
    principal: Type.String(),
    attributes: anyObject(),
    risk: nullable(oneOf(RISKS)),
    parent_id: nullable(CallId),
    finished_at: nullable(Timestamp),
  },
  { title: 'Call', description: 'The envelope, and what was asked by whom.' },
);
export type Call = Static<typeof CallSchema>;

export const CallPageSchema = Type.Object(
  { calls: Type.Array(CallSchema), next: nullable(CallId) },
  { description: 'Newest first.' },
);
export type CallPage = Static<typeof CallPageSchema>;

export const CallFilterSchema = closed({
  status: Type.Optional(oneOf(CALL_STATUSES)),
  tool_name: Type.Optional(label()),
  principal: Type.Optional(label()),
  session_id: Type.Optional(label()),
  attributes: Type.Optional(AttributeFilterSchema),
  since: Type.Optional(Timestamp),
  until: Type.Optional(Timestamp),
  limit: PageLimit,
  after: Type.Optional(CallId),
});
export type CallFilter = Static<typeof CallFilterSchema>;

const Arguments = nullable(Type.Union([anyObject(), Type.String()]), { description: 'An object, or JSON text.' });
const ToolName = Type.String({ minLength: 1, maxLength: 256 });

/** Gateways put a model's whole thought signature into the id of its call. */
const MAX_CALL_ID = 256 * 1024;

const callRequest = {
  parameters: Type.Optional(Arguments),
  arguments: Type.Optional(Arguments),
  tool_call_id: Type.Optional(nullable(label({ minLength: 0, maxLength: MAX_CALL_ID }))),
  session_id: Type.Optional(nullable(label())),
  attributes: Type.Optional(nullable(anyObject())),
};

export const CallRequestSchema = closed(
  { name: ToolName, ...callRequest },
  { title: 'CallRequest', examples: [{ name: 'calculate', parameters: { expression: '2 + 2' } }] },
);
export type CallRequest = Static<typeof CallRequestSchema>;

/** For a route whose path already names the tool. */
export const UnnamedCallRequestSchema = closed({ name: Type.Optional(ToolName), ...callRequest });

export const WaitSchema = closed({
  wait: Type.Optional(
    Type.Number({ minimum: 0, maximum: 300, description: 'Answer when the call is done, or after this many seconds.' }),
  ),
});

export const CallQuerySchema = closed({
  ...WaitSchema.properties,
  fit_images: Type.Optional(
    Type.Boolean({
      description: 'Makes `content` hold only images that every provider takes. `output` notes each change.',
    }),
  ),
});

export const ResolutionSchema = closed({ status: oneOf(['succeeded', 'failed']), reason: Reason });
export type Resolution = Static<typeof ResolutionSchema>;

export const PolicyCheckSchema = Type.Object(
  {
    decision: oneOf(['allow', 'ask', 'deny']),
    risk: nullable(oneOf(RISKS)),
    reason: Type.String(),
    rules: Type.Array(Type.String(), { description: 'The rules that matched. Empty when a preset decided.' }),
    requirements: Type.Array(RequirementSchema, { description: 'The approvals that it would need.' }),
    budgets: Type.Array(BudgetStandingSchema, {
      description: 'The budgets and rate limits that it would count against.',
    }),
    error_code: nullable(ErrorCodeSchema),
  },
  { description: 'What would happen to the call.' },
);
export type PolicyCheck = Static<typeof PolicyCheckSchema>;
