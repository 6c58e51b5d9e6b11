import { randomBytes } from 'node:crypto';
import { KEYS } from '../bench/support/stage.ts';

export const LEASE_SECONDS = 2;
export const ESCALATE_SECONDS = 1;
/** The bank's larger payments need an approval. */
export const LARGE_AMOUNT = 8;
/** Every other edition of the configuration has this rule, which denies the tips whose memo ends in 9. */
export const PASSING_RULE = 'closed';

export const CALLERS = {
  ...KEYS,
  clerk: randomBytes(24).toString('hex'),
  manager: randomBytes(24).toString('hex'),
};

export const BUDGET = {
  name: 'day',
  tools: ['tip', 'pay', 'lend', 'bank_send', 'till_ring'],
  per: 'attributes.customer',
  cost: 'args.amount',
  max: 90,
  per_seconds: 86_400,
};

/** The settings of a replica. Each edition changes the rules, and makes the replica connect to its upstreams anew. */
export function settingsOf(witness: string, edition: number): object {
  const headers = { edition: `edition-number-${edition}` };
  const closed = { name: PASSING_RULE, tools: ['tip'], when: 'args.memo.endsWith("9")', decision: 'deny' };
  return {
    modules: ['./tools.ts'],
    upstreams: {
      bank: { openapi: `${witness}/openapi.json`, url: witness, headers },
      till: { url: `${witness}/mcp`, headers },
    },
    tool_options: [{ tools: ['bank_send', 'till_ring'], bind: { customer: 'attributes.customer' } }],
    network: { allow_private: [new URL(witness).host] },
    auth: {
      keys: [
        { name: 'clerk', key: CALLERS.clerk, roles: ['approver'], groups: ['finance'] },
        { name: 'manager', key: CALLERS.manager, roles: ['approver'], groups: ['managers'] },
      ],
    },
    policy: {
      rules: [
        { name: 'small', tools: ['bank_send'], when: `args.amount <= ${LARGE_AMOUNT}`, decision: 'allow' },
        { name: 'till', tools: ['till_ring'], decision: 'allow' },
        // Finance has one member, so no loan can have its two votes before it is escalated.
        {
          name: 'loans',
          tools: ['lend'],
          decision: 'ask',
          approvers: ['finance'],
          quorum: 2,
          escalate: [{ after_seconds: ESCALATE_SECONDS, approvers: ['managers'] }],
        },
        ...(edition % 2 === 1 ? [closed] : []),
      ],
      budgets: [BUDGET],
      // The rate limit is never reached. It gives each call a second account, whose charges are swept all the time.
      rate_limits: [{ calls: 1_000_000, per_seconds: 1 }],
    },
    calls: { lease_seconds: LEASE_SECONDS, poll_seconds: 0.2 },
    server: { log_level: process.env.CHAOS_LOG ?? 'silent', shutdown_seconds: 5 },
  };
}
