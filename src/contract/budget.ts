import { type Static, Type } from 'typebox';
import { closed, label, nullable, oneOf, PageLimit, Reason } from './fields.ts';

const amounts = {
  max: Type.Number(),
  left: Type.Number({ description: 'How much more fits in the window now. Never below 0.' }),
};

export const BudgetStandingSchema = Type.Object(
  { name: Type.String(), ...amounts, cost: Type.Number({ description: 'What the call would take.' }) },
  { title: 'BudgetStanding', description: 'How a budget stands before a call.' },
);
export type BudgetStanding = Static<typeof BudgetStandingSchema>;

export const BudgetAccountSchema = Type.Object(
  {
    name: Type.String({ description: "The budget's name, or the terms of a rate limit." }),
    per: Type.String({ description: 'Whom it is for: what its `per` gave.' }),
    ...amounts,
    spent: Type.Number({ description: 'It is above `max` if a person has approved that.' }),
    per_seconds: Type.Number(),
  },
  { title: 'BudgetAccount' },
);
export type BudgetAccount = Static<typeof BudgetAccountSchema>;

export const BudgetPageSchema = Type.Object(
  {
    budgets: Type.Array(BudgetAccountSchema),
    next: nullable(Type.String()),
    in_force: Type.Array(
      Type.Object({
        name: Type.String(),
        max: Type.Number(),
        per_seconds: Type.Number(),
        over: oneOf(['deny', 'ask']),
      }),
      { description: 'Every budget and rate limit, whether or not anything is spent of it.' },
    ),
  },
  { description: 'By budget, and then by `per`.' },
);
export type BudgetPage = Static<typeof BudgetPageSchema>;

export const BudgetFilterSchema = closed({
  name: Type.Optional(label()),
  per: Type.Optional(
    Type.String({ minLength: 1, description: 'With this, a budget is listed even if nothing is spent of it.' }),
  ),
  limit: PageLimit,
  after: Type.Optional(Type.String({ pattern: '^[\\w-]+$' })),
});
export type BudgetFilter = Static<typeof BudgetFilterSchema>;

export const BudgetResetSchema = closed({
  name: label(),
  per: Type.String({ minLength: 1, description: 'Whose budget it is.' }),
  reason: Type.Optional(nullable(Reason)),
});
export type BudgetReset = Static<typeof BudgetResetSchema>;
