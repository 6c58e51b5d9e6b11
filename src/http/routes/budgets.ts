import { listBudgets } from '../../calls/store/charges.ts';
import { BudgetFilterSchema, BudgetPageSchema } from '../../contract/budget.ts';
import { onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

export function budgetRoutes(routes: Routes, { replica: { db, runtimes } }: Door): void {
  routes.get(
    '/budgets',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags: ['Approvals'],
        operationId: 'listBudgets',
        summary: 'List what is spent and what is left of each budget and rate limit',
        description: 'Role: auditor. An agent learns what is left for a call from `POST /policy/check`.',
        querystring: BudgetFilterSchema,
        response: { 200: BudgetPageSchema },
      },
    },
    ({ query }) => listBudgets(db, runtimes.current.policy.budgets, query),
  );
}
