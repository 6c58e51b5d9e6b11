import type { ReactNode } from 'react';
import type { PolicyCheck } from '../../contract/call.ts';
import { needOf } from '../inbox/standing.ts';
import { Mark } from '../ui/badge.tsx';
import { Text } from '../ui/text.tsx';
import { Facts } from '../ui/values.tsx';

export function PolicyVerdict({ check }: { check: PolicyCheck }): ReactNode {
  return (
    <div className="stack" role="status">
      <Facts
        of={{
          Decision: <Mark word={check.decision} />,
          Risk: check.risk && <Mark word={check.risk} />,
          Rules: check.rules.join(', '),
          Budgets: check.budgets
            .map(({ name, cost, left, max }) => `${name}: costs ${cost}, with ${left} left of ${max}`)
            .join('\n'),
          Needs: check.requirements.map(needOf).join(', and '),
        }}
      />
      <p>
        <Text>{check.reason}</Text>
      </p>
    </div>
  );
}
