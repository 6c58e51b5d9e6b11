import { defineTool, Type } from 'toolbooth';

export const issueCredit = defineTool({
  name: 'issue_credit',
  description: "Add store credit to a customer's balance.",
  risk: 'caution',
  inputSchema: Type.Object({ customer: Type.String(), amount: Type.Integer({ minimum: 1 }) }),
  run({ customer, amount }, { dependencies: { balances } }) {
    balances.set(customer, (balances.get(customer) ?? 0) + amount);
    return `The balance of ${customer} is now ${balances.get(customer)}.`;
  },
});

/** Settles the clear cases among held calls. Giving nothing leaves a call to a manager. */
export const creditLimits = {
  name: 'credit-limits',
  decide({ tool_name, arguments: { amount } }) {
    if (tool_name !== issueCredit.name) return undefined;
    if (amount <= 20) return { approved: true, reason: 'A small credit.' };
    if (amount > 500) return { approved: false, reason: 'No credit may be over 500.' };
    return undefined;
  },
};
