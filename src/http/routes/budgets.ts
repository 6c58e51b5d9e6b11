import { listBudgets, resetAccount } from '../../calls/store/charges.ts';
import { BudgetAccountSchema, BudgetFilterSchema, BudgetPageSchema, BudgetResetSchema } from '../../contract/budget.ts';
import { callerOf, onlyFor } from '../callers.ts';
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

  routes.post(
    '/budgets/reset',
    {
      onRequest: onlyFor('admin'),
      schema: {
        tags: ['Approvals'],
        operationId: 'resetBudget',
        summary: 'Forget what one customer or principal has spent of a budget',
        description: 'Role: admin.',
        body: BudgetResetSchema,
        response: { 200: BudgetAccountSchema },
      },
    },
    (request) => {
      const [{ policy, redactor }, { reason }] = [runtimes.current, request.body];
      const reset = { ...request.body, reason: reason ? redactor.text(reason) : null };
      return resetAccount(db, policy.budgets, reset, callerOf(request).principal.name);
    },
  );
}
