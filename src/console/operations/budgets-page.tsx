import { Link } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type { BudgetAccount } from '../../contract/budget.ts';
import { hasRole } from '../../contract/principal.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Badge } from '../ui/badge.tsx';
import { Ask } from '../ui/dialog.tsx';
import { Field } from '../ui/fields.tsx';
import { type Filter, Filters, useFilters } from '../ui/filters.tsx';
import { amount, span } from '../ui/format.ts';
import { Page, Part } from '../ui/page.tsx';
import { Empty, Listed } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text } from '../ui/text.tsx';
import { Meter } from '../ui/values.tsx';

const FILTERS: readonly Filter[] = [
  { name: 'name', label: 'Budget' },
  { name: 'per', label: 'For' },
];

function ResetDialog({
  account: { name, per, spent, max },
  onClose,
}: {
  account: BudgetAccount;
  onClose: () => void;
}): ReactNode {
  const { client } = useSession();
  return (
    <Ask
      title="Reset this budget?"
      verb="Reset"
      keptAs={`reset ${name} ${per}`}
      isDestructive
      onClose={onClose}
      onConfirm={(form) => client.resetBudget({ name, per, reason: form.text('reason') || null })}
    >
      <p>
        <Text>{`${per} has spent ${amount(spent)} of ${name}. This forgets that, so ${amount(max)} can be spent again at once.`}</Text>{' '}
        The audit log records it.
      </p>
      <Field label="Reason" hint="Optional.">
        <input name="reason" maxLength={4000} autoComplete="off" />
      </Field>
    </Ask>
  );
}

export function BudgetsPage(): ReactNode {
  const [{ client, me }, search] = [useSession(), useFilters(FILTERS)];
  const [resetting, setResetting] = useState<BudgetAccount>();
  const list = useList(['budgets', search], {
    load: (after: string | undefined, signal) => client.budgets({ ...search, after, signal }),
    itemsOf: ({ budgets }) => budgets,
  });
  const inForce = list.query.data?.pages[0]?.in_force ?? [];
  return (
    <Page title="Budgets">
      <p className="lead">
        What each customer or caller has spent of the budgets and rate limits. To change a limit, edit the policy and
        reload.
      </p>
      {inForce.length > 0 && (
        <Part title="In force">
          <Table
            label="Budgets in force"
            rows={inForce}
            columns={{
              Budget: ({ name }) => (
                <Link to="/budgets" search={{ name }}>
                  <Text>{name}</Text>
                </Link>
              ),
              Limit: ({ max, per_seconds: seconds }) => `${amount(max)} in any ${span(seconds)}`,
              'A call past it': ({ over }) => (over === 'ask' ? 'Is held for approval' : 'Is denied'),
            }}
          />
        </Part>
      )}
      <Filters of={FILTERS} />
      <Listed
        list={list}
        empty={
          inForce.length > 0 ? (
            <Empty icon="gauge" title="Nothing is spent">
              A customer or a caller appears here with their first call.
            </Empty>
          ) : (
            <Empty icon="gauge" title="The policy has no budgets">
              Add one under <code>policy.budgets</code> or <code>policy.rate_limits</code>.
            </Empty>
          )
        }
      >
        {(accounts) => (
          <Table<BudgetAccount>
            label="What is spent"
            rows={accounts}
            keyOf={({ name, per }) => `${name}\n${per}`}
            columns={{
              For: (each) => each.per,
              Budget: (each) => each.name,
              Spent: ({ spent, max, left }) => (
                <Meter look={left > 0 ? 'running' : 'failed'} fraction={Math.min(1, spent / max || 0)}>
                  {`${amount(spent)} of ${amount(max)}`}
                </Meter>
              ),
              Left: ({ left }) => (left > 0 ? amount(left) : <Badge tone="bad">Nothing</Badge>),
              ...(hasRole(me, 'admin') && {
                Action: (each) => (each.spent > 0 ? <button onClick={() => setResetting(each)}>Reset</button> : null),
              }),
            }}
          />
        )}
      </Listed>
      {resetting && <ResetDialog account={resetting} onClose={() => setResetting(undefined)} />}
    </Page>
  );
}
