import { type Static, Type } from 'typebox';
import { EVENT_TYPES } from './event-types.ts';
import {
  anyObject,
  AttributeFilterSchema,
  CallId,
  closed,
  label,
  nullable,
  oneOf,
  Order,
  PageLimit,
  Timestamp,
} from './fields.ts';

const DecisionSchema = Type.Object({
  outcome: oneOf(['allow', 'ask', 'deny']),
  via: oneOf(['preset', 'rule', 'budget', 'grant', 'vote']),
  rule: nullable(Type.String(), {
    description: 'The preset, rule, budget or grant that decided. For a vote, the rule that asked.',
  }),
  reason: nullable(Type.String()),
  version: Type.Optional(Type.String({ description: 'If policy decided: the version of the configuration.' })),
});
export type Decision = Static<typeof DecisionSchema>;

export const Position = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });

export const AuditEventSchema = Type.Object(
  {
    id: Type.Integer(),
    position: Type.Integer({ description: 'Consecutive from 1.' }),
    timestamp: Timestamp,
    event_type: Type.String({ description: `One of ${EVENT_TYPES.join(', ')}. More types may be added.` }),
    call_id: nullable(CallId),
    tool_name: nullable(Type.String()),
    principal: nullable(Type.String(), { description: 'Who owns the call.' }),
    actor: nullable(Type.String(), { description: 'Who acted on it.' }),
    session_id: nullable(Type.String()),
    arguments: Type.Unknown({ description: 'On `request` and `edited`. Redacted and capped.' }),
    decision: nullable(DecisionSchema),
    result: Type.Unknown({ description: 'On `result`. Redacted and capped.' }),
    duration_ms: nullable(Type.Number()),
    error: nullable(Type.String()),
    metadata: anyObject(),
  },
  { title: 'AuditEvent' },
);
export type AuditEvent = Static<typeof AuditEventSchema>;

export const AuditPageSchema = Type.Object(
  { events: Type.Array(AuditEventSchema), next: nullable(Position) },
  { description: 'Oldest first, unless `order` says otherwise.' },
);
export type AuditPage = Static<typeof AuditPageSchema>;

export const EventFilterSchema = closed({
  call_id: Type.Optional(CallId),
  tool_name: Type.Optional(label()),
  event_type: Type.Optional(oneOf(EVENT_TYPES)),
  principal: Type.Optional(label()),
  actor: Type.Optional(label()),
  session_id: Type.Optional(label()),
  attributes: Type.Optional(AttributeFilterSchema),
  decisions: Type.Optional(
    Type.Boolean({
      description:
        'Only what people approved, denied, edited or resolved. Each event then has the `arguments` that it was about.',
    }),
  ),
  since: Type.Optional(Timestamp),
  until: Type.Optional(Timestamp),
  after: Type.Optional(Position),
});
export type EventFilter = Static<typeof EventFilterSchema>;

export const AuditFilterSchema = closed({
  ...EventFilterSchema.properties,
  order: Type.Optional(Order('oldest')),
  limit: PageLimit,
});
export type AuditFilter = Static<typeof AuditFilterSchema>;

export const EventCountSchema = Type.Object({
  count: Type.Integer(),
  more: Type.Boolean({ description: 'A search stops counting at about 10,000. This says that it did.' }),
});
export type EventCount = Static<typeof EventCountSchema>;
