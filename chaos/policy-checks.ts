// The checks of budgets, escalations and reloaded rules. Those of the calls themselves are in checks.ts.
import { sql } from '../bench/support/stage.ts';
import { BUDGET, ESCALATE_SECONDS, PASSING_RULE } from './configuration.ts';
import type { Effect } from './witness.ts';

/** An account of the budget, with what its calls are said to owe. */
export interface Account {
  customer: string;
  cents: number;
  /** The sum of its rows of charges. */
  charged: number;
  /** The amounts of its calls that succeeded, are unknown or were stopped in mid-run. */
  owed: number;
}

export function readAccounts(database: string): Promise<Account[]> {
  return sql(
    database,
    `SELECT customer, coalesce(100 * account.charged, 0)::int AS cents, coalesce(100 * charges.sum, 0)::int AS charged, coalesce(100 * owed, 0)::int AS owed
     FROM (
       SELECT attributes->>'customer' AS customer,
         sum((arguments->>'amount')::numeric) FILTER (WHERE status IN ('succeeded', 'unknown') OR outcome->>'may_have_acted' = 'true') AS owed
       FROM calls WHERE tool_name = ANY ($1) GROUP BY 1
     ) customers
     LEFT JOIN budget_accounts account ON split_part(account.account, E'\\n', 2) = customer
     LEFT JOIN (SELECT account, sum(amount) FROM budget_charges GROUP BY 1) charges USING (account)`,
    [BUDGET.tools],
  );
}

/** For each promise, the customers for whom it broke. */
export function budgetBreaches(accounts: Account[], effects: Effect[], max: number): Record<string, string[]> {
  const paid = new Map<string, number>();
  for (const { customer, cents } of effects) paid.set(customer, (paid.get(customer) ?? 0) + cents);
  return {
    'What took effect never exceeded a budget': [...paid].flatMap(([customer, cents]) =>
      cents > 100 * max ? customer : [],
    ),
    'A budget was charged for just the calls that may have had an effect': accounts
      .filter(
        ({ customer, cents, charged, owed }) =>
          cents !== charged || cents !== owed || cents < (paid.get(customer) ?? 0),
      )
      .map(({ customer }) => customer),
  };
}

export interface Loan {
  memo: string;
  /** Its escalation, its votes and its start, in order. Each is `escalated`, `execution` or the name of a voter. */
  story: string[];
  /** How old it was when it was escalated, in seconds. */
  escalated_at: number | null;
}

export function readLoans(database: string): Promise<Loan[]> {
  return sql(
    database,
    `SELECT arguments->>'memo' AS memo, events.* FROM calls, LATERAL (
       SELECT coalesce(array_agg(CASE WHEN event_type IN ('approval', 'denial') THEN actor ELSE event_type END ORDER BY id), '{}') AS story,
         extract(epoch FROM min(timestamp) FILTER (WHERE event_type = 'escalated') - calls.created_at)::float8 AS escalated_at
       FROM audit_events
       WHERE call_id = calls.id
         AND (event_type IN ('escalated', 'execution') OR event_type IN ('approval', 'denial') AND decision->>'via' = 'vote')
     ) events WHERE tool_name = 'lend'`,
  );
}

/** For each promise, the memos of the loans that broke it. */
export function loanBreaches(loans: Loan[]): Record<string, string[]> {
  const where = (isBad: (loan: Loan) => boolean): string[] => loans.filter(isBad).map(({ memo }) => memo);
  const hasRun = ({ story }: Loan): boolean => story.includes('execution');
  return {
    'No call was escalated twice, or early': where(
      ({ story, escalated_at: age }) =>
        story.indexOf('escalated') !== story.lastIndexOf('escalated') || (age !== null && age < ESCALATE_SECONDS),
    ),
    'No manager voted before the escalation': where(({ story }) => {
      const at = story.indexOf('manager');
      return at >= 0 && !story.slice(0, at).includes('escalated');
    }),
    'Loans ran, each after one vote from each of its two voters': loans.some(hasRun)
      ? where((loan) => hasRun(loan) && loan.story.slice(0, -1).toSorted().join() !== 'clerk,escalated,manager')
      : ['none ran'],
  };
}

/** A decision about a tip that the passing rule covers. */
export interface Ruling {
  memo: string;
  is_denied: boolean;
  /** Whether the configuration that the decision names has that rule. It is null if the log lacks that configuration. */
  has_rule: boolean | null;
}

export function readRulings(database: string): Promise<Ruling[]> {
  return sql(
    database,
    `WITH loaded AS (
       SELECT DISTINCT metadata->>'config_version' AS version,
         metadata::jsonb->'policy'->'rules' @> jsonb_build_array(jsonb_build_object('name', $1::text)) AS has_rule
       FROM audit_events WHERE event_type = 'policy_loaded'
     )
     SELECT calls.arguments->>'memo' AS memo, decision->>'rule' IS NOT DISTINCT FROM $1 AS is_denied, has_rule
     FROM calls JOIN audit_events ON call_id = calls.id LEFT JOIN loaded ON version = split_part(decision->>'version', '.', 1)
     WHERE calls.tool_name = 'tip' AND calls.arguments->>'memo' LIKE 'm%9' AND decision->>'version' IS NOT NULL`,
    [PASSING_RULE],
  );
}

/** For each promise, the memos of the decisions that broke it. */
export function reloadBreaches(rulings: Ruling[]): Record<string, string[]> {
  return {
    'Each decision followed the rules of the configuration that it names': rulings
      .filter((each) => each.is_denied !== each.has_rule)
      .map(({ memo }) => memo),
    'Reloads did change the rules': new Set(rulings.map((each) => each.is_denied)).size === 2 ? [] : ['no'],
  };
}
