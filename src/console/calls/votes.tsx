import type { ReactNode } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { Icon } from '../ui/icon.tsx';
import { Text, Time } from '../ui/text.tsx';

export function Votes({ votes, revision }: { votes: Approval['votes']; revision: number | null }): ReactNode {
  return (
    <ul className="votes">
      {votes.map((vote, at) => (
        <li key={at}>
          <span className={vote.decision === 'approve' ? 'good' : 'bad'}>
            <Icon name={vote.decision === 'approve' ? 'check' : 'ban'} />
          </span>
          <span>
            <Text>{vote.principal}</Text> {vote.decision === 'approve' ? 'approved' : 'denied'}
            {vote.revision !== revision && ' an earlier revision, which no longer counts'}
            {vote.reason && <Text>{`: ${vote.reason}`}</Text>}
          </span>
          <Time at={vote.created_at} />
        </li>
      ))}
    </ul>
  );
}
