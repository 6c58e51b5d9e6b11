import { type Static, Type } from 'typebox';
import { BudgetStandingSchema } from './budget.ts';
import { anyObject, CallId, closed, label, nullable, oneOf, PageLimit, Timestamp } from './fields.ts';
import { PrincipalSchema } from './principal.ts';
import { PRESETS, RISKS } from './risk.ts';
import { YEAR } from './settings.ts';

const OUTCOMES = ['allow', 'ask', 'deny'] as const;

const Tools = Type.Optional(
  Type.Array(label(), { minItems: 1, description: 'Selectors for its tools. Every tool if absent.' }),
);

const ExampleSchema = closed({
  arguments: anyObject({ default: {}, description: 'They are normalised and validated as those of a call are.' }),
  matches: Type.Boolean({ default: true, description: 'Whether the rule must match this call, or must not.' }),
  tool: Type.Optional(label({ description: 'Needed if the rule covers more than one.' })),
  attributes: anyObject({ default: {}, description: "The call's attributes." }),
  principal: Type.Optional(
    closed(
      {
        name: PrincipalSchema.properties.name,
        groups: PrincipalSchema.properties.groups,
        owner: PrincipalSchema.properties.owner,
      },
      { description: 'Who calls.' },
    ),
  ),
  risk: Type.Optional(oneOf(RISKS, { description: "The tool's usual risk if absent." })),
  now: Type.Optional(Type.String({ format: 'date-time', description: 'The present if absent.' })),
});
export type RuleExample = Static<typeof ExampleSchema>;

const EscalationSchema = closed(
  {
    after_seconds: Type.Number({ minimum: 0.01, maximum: YEAR, description: 'Counted from when the call was made.' }),
    approvers: Type.Array(label(), { minItems: 1, description: 'The groups that are told, and may decide as well.' }),
  },
  { title: 'Escalation' },
);

const RuleSchema = closed({
  name: label({ description: 'Shown to approvers, and recorded with each decision.' }),
  decision: oneOf(OUTCOMES, { description: 'What happens to a call that matches. The strictest match wins.' }),
  tools: Tools,
  when: Type.Optional(
    Type.String({ minLength: 1, maxLength: 4000, description: 'A CEL condition. Always true if absent.' }),
  ),
  reason: Type.Optional(
    Type.String({ maxLength: 1000, description: 'For the approver, or for the model if the rule denies.' }),
  ),
  quorum: Type.Optional(
    Type.Integer({ minimum: 1, maximum: 100, description: 'With `ask`: how many must approve. One if absent.' }),
  ),
  approvers: Type.Optional(
    Type.Array(label(), {
      minItems: 1,
      description: "With `ask`: the groups whose members count. `@owner` is the caller's owner.",
    }),
  ),
  escalate: Type.Optional(
    Type.Array(EscalationSchema, { maxItems: 20, description: 'With `ask`: who else is asked while nobody decides.' }),
  ),
  expires_seconds: Type.Optional(
    Type.Number({ minimum: 0.01, maximum: YEAR, description: 'With `ask`: in place of `approvals.expires_seconds`.' }),
  ),
  examples: Type.Optional(
    Type.Array(ExampleSchema, { description: 'Calls that are checked against the rule at start.' }),
  ),
});
export type RuleSettings = Static<typeof RuleSchema>;

const RateLimitSchema = closed({
  tools: Tools,
  calls: Type.Integer({
    minimum: 1,
    maximum: 1_000_000,
    description: 'How many calls one principal may make to them together.',
  }),
  per_seconds: Type.Number({ minimum: 0.01, maximum: YEAR, description: 'In any period of this length.' }),
});
export type RateLimit = Static<typeof RateLimitSchema>;

const BudgetSchema = closed({
  name: label({
    description: 'What is spent is stored under this, so it lasts through any other change to the budget.',
  }),
  tools: Tools,
  per: Type.String({
    minLength: 1,
    maxLength: 4000,
    default: 'principal',
    description: 'A CEL expression. Each value that it gives has a budget of its own.',
  }),
  // It has no default, since an empty `cost:` would then pass for that.
  cost: Type.Optional(
    Type.Union([Type.Number({ minimum: 0 }), Type.String({ minLength: 1, maxLength: 4000 })], {
      description: 'What a call takes from it, as a number or a CEL expression. One if absent.',
    }),
  ),
  max: Type.Number({
    minimum: 0,
    maximum: Number.MAX_SAFE_INTEGER,
    description: 'The most that calls may take together.',
  }),
  per_seconds: Type.Number({ minimum: 0.01, maximum: YEAR, description: 'In any period of this length.' }),
  over: oneOf(['deny', 'ask'], { default: 'deny', description: 'What happens to a call that would go past it.' }),
  quorum: RuleSchema.properties.quorum,
  approvers: RuleSchema.properties.approvers,
  escalate: RuleSchema.properties.escalate,
});
export type BudgetSettings = Static<typeof BudgetSchema>;

export const PolicySchema = closed(
  {
    preset: oneOf(PRESETS, { default: 'balanced', description: 'Decides a call that matches no rule, by its risk.' }),
    rules: Type.Array(RuleSchema, { default: [], description: 'Their order does not matter.' }),
    budgets: Type.Array(BudgetSchema, { default: [], description: 'They hold across replicas.' }),
    rate_limits: Type.Array(RateLimitSchema, { default: [], description: 'They hold across replicas.' }),
  },
  { default: {} },
);
export type PolicySettings = Static<typeof PolicySchema>;

export const RequirementSchema = Type.Object(
  {
    rule: Type.String({ description: 'The rule, preset or budget that asks.' }),
    quorum: Type.Integer(),
    approvers: Type.Array(Type.String(), {
      description: 'Groups and `@owner`, with those that it has been escalated to. Empty if any approver counts.',
    }),
    escalate: Type.Optional(Type.Array(EscalationSchema, { description: 'Past and future.' })),
    budget: Type.Optional(BudgetStandingSchema),
  },
  { title: 'Requirement' },
);
export type Requirement = Static<typeof RequirementSchema>;

export const ReplayRequestSchema = closed({
  policy: Type.Optional(anyObject({ description: 'A draft of the `policy` section. Give this or `text`.' })),
  text: Type.Optional(
    Type.String({
      maxLength: 2 ** 20,
      description:
        'The YAML of a configuration or of its `policy` section, which the server reads as it reads its file.',
    }),
  ),
  since: Type.Optional(Timestamp),
  until: Type.Optional(Timestamp),
  limit: Type.Optional(PageLimit),
});
export type ReplayRequest = Static<typeof ReplayRequestSchema>;

export const ReplaySchema = Type.Object(
  {
    checked: Type.Integer({ description: 'How many past calls reached policy.' }),
    changed: Type.Integer(),
    changes: Type.Array(
      Type.Object({
        tool_name: Type.String(),
        from: oneOf(OUTCOMES),
        to: oneOf(OUTCOMES),
        rule: nullable(Type.String()),
        count: Type.Integer(),
      }),
      { description: 'Every change, counted. From `ask` to `ask` means that other approvals would be needed.' },
    ),
    calls: Type.Array(
      Type.Object({
        id: CallId,
        created_at: Timestamp,
        tool_name: Type.String(),
        principal: Type.String(),
        from: oneOf(OUTCOMES),
        to: oneOf(OUTCOMES),
        rule: nullable(Type.String()),
        reason: Type.String(),
      }),
      { description: 'The first `limit` of the calls that would change.' },
    ),
  },
  { title: 'Replay' },
);
export type Replay = Static<typeof ReplaySchema>;
