import { type Static, Type } from 'typebox';
import { RememberSchema } from './access.ts';
import { CALL_STATUSES, ErrorCodeSchema } from './call.ts';
import {
  anyObject,
  AttributeFilterSchema,
  CallId,
  closed,
  LABEL_PATTERN,
  label,
  nullable,
  oneOf,
  PageLimit,
  Reason,
  Timestamp,
} from './fields.ts';
import { RequirementSchema } from './policy.ts';
import { PreviewSchema } from './preview.ts';
import { RISKS } from './risk.ts';

export const APPROVAL_STATUSES = ['pending', 'approved', 'denied', 'expired', 'cancelled'] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

const ChangeSchema = Type.Object({
  path: Type.String({ description: 'The argument, such as `items[0].price`.' }),
  before: Type.Optional(Type.String({ description: 'As JSON, and cut if it is long. Absent if it was added.' })),
  after: Type.Optional(Type.String({ description: 'Likewise. Absent if it was removed.' })),
  diff: Type.Optional(
    Type.String({ description: 'For a long text, the hunks of a unified diff in place of the two.' }),
  ),
});
export type ArgumentChange = Static<typeof ChangeSchema>;

const EditSchema = Type.Object({
  revision: Type.Integer({ description: 'The revision that it made.' }),
  editor: Type.String(),
  changes: Type.Array(ChangeSchema),
  omitted: Type.Integer({ description: 'How many further changes are not listed.' }),
});
export type ShownEdit = Static<typeof EditSchema>;

export const VoteSchema = Type.Object({
  principal: Type.String(),
  decision: oneOf(['approve', 'deny']),
  reason: nullable(Type.String()),
  revision: Type.Integer(),
  created_at: Timestamp,
});

export const ApprovalSchema = Type.Object(
  {
    id: CallId,
    status: oneOf(APPROVAL_STATUSES),
    revision: Type.Integer(),
    tool_name: Type.String(),
    description: Type.String({ description: "The tool's description when the call was held." }),
    arguments: anyObject({ description: 'What will run, with secrets masked.' }),
    risk: oneOf(RISKS),
    reason: Type.String({ description: 'Why the call was held.' }),
    preview: nullable(PreviewSchema, { description: 'What the call would do.' }),
    principal: Type.String(),
    owner: nullable(Type.String(), { description: 'The person that the caller acts for.' }),
    owner_email: nullable(Type.String(), { description: 'The address that the owner last signed in with.' }),
    session_id: nullable(Type.String()),
    attributes: anyObject(),
    tool_call_id: nullable(Type.String()),
    parent_id: nullable(CallId, { description: 'The workflow that it is a step of.' }),
    created_at: Timestamp,
    expires_at: Timestamp,
    escalated_seconds: Type.Number({
      description: 'The `after_seconds` of the last escalation that has happened, or 0.',
    }),
    quorum: Type.Integer({ description: 'The largest among the requirements.' }),
    requirements: Type.Array(
      Type.Object({
        ...RequirementSchema.properties,
        missing: Type.Integer({ description: 'How many more must approve.' }),
      }),
    ),
    votes: Type.Array(VoteSchema, { description: 'Of every revision. Only those of the present one count.' }),
    edits: Type.Array(EditSchema, { description: 'What each edit changed, oldest first.' }),
    call_status: oneOf(CALL_STATUSES, { description: 'An approved call may still wait, fail or go stale.' }),
    error_code: nullable(ErrorCodeSchema),
    paused: Type.Boolean({ description: 'A pause keeps the call from running, or would once it is approved.' }),
  },
  { title: 'Approval', description: "A held call as an approver sees it. It has its call's id." },
);
export type Approval = Static<typeof ApprovalSchema>;

export const ApprovalPageSchema = Type.Object(
  { approvals: Type.Array(ApprovalSchema), next: nullable(CallId) },
  { description: 'Oldest first.' },
);
export type ApprovalPage = Static<typeof ApprovalPageSchema>;

export const InboxSchema = Type.Object(
  {
    pending: Type.Integer({ description: 'How many approvals are waiting.' }),
    decidable: Type.Integer({ description: "How many of those the reader's approval would count for." }),
    newest: nullable(CallId, { description: 'The latest of the decidable ones.' }),
    unknown: Type.Integer({ description: 'How many calls wait for an admin to resolve them.' }),
    version: Type.String({ description: 'It changes when one of either comes, goes or gets a vote.' }),
  },
  { title: 'Inbox' },
);
export type Inbox = Static<typeof InboxSchema>;

export const InboxFilterSchema = closed({
  q: Type.Optional(
    Type.String({
      maxLength: 200,
      pattern: LABEL_PATTERN,
      description: 'Words that must all be in its tool, caller, session, arguments, attributes, reason or preview.',
    }),
  ),
  tool_name: Type.Optional(label()),
  principal: Type.Optional(label()),
  session_id: Type.Optional(label()),
  risk: Type.Optional(oneOf(RISKS)),
  attributes: Type.Optional(AttributeFilterSchema),
});
export type InboxFilter = Static<typeof InboxFilterSchema>;

/** The most ids that one filter may name. */
export const MAX_IDS = 100;

export const ApprovalFilterSchema = closed({
  ...InboxFilterSchema.properties,
  decidable: Type.Optional(Type.Boolean({ description: "Whether the reader's approval would count now." })),
  ids: Type.Optional(
    Type.String({
      pattern: '^[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12}(?:,[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12})*$',
      maxLength: 37 * MAX_IDS,
      description: `Up to ${MAX_IDS}, with commas between.`,
    }),
  ),
  status: Type.Optional(
    oneOf(APPROVAL_STATUSES, { description: '`pending` if absent, unless `decided_by` or `ids` is given.' }),
  ),
  decided_by: Type.Optional(label()),
  since: Type.Optional(Timestamp),
  until: Type.Optional(Timestamp),
  limit: PageLimit,
  after: Type.Optional(CallId),
});
export type ApprovalFilter = Static<typeof ApprovalFilterSchema>;

export const DenialSchema = closed({
  reason: Type.Optional(nullable(Reason)),
  revision: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 2 ** 31 - 1,
      description: 'The revision that the approver saw. If absent, 1 for an approval, and any for a denial.',
    }),
  ),
});

export const BallotSchema = closed({
  ...DenialSchema.properties,
  arguments: Type.Optional(
    anyObject({ description: 'Replaces all the arguments. A secret that is left out or masked keeps its value.' }),
  ),
  remember: Type.Optional(RememberSchema),
});
export type Ballot = Static<typeof BallotSchema>;
