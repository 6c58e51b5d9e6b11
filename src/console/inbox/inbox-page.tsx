import type { ReactNode } from 'react';
import type { Approval, Inbox } from '../../contract/approval.ts';
import { hasRole } from '../../contract/principal.ts';
import { useSession } from '../session/session.ts';
import { count } from '../ui/format.ts';
import { Tabs } from '../ui/page.tsx';
import { Loading, Problem } from '../ui/states.tsx';
import type { LoadState } from '../ui/use-load.ts';
import { Desk } from './desk.tsx';
import { isPending } from './standing.ts';
import { UnknownCalls } from './unknown-calls.tsx';
import { useQueue } from './use-queue.ts';

interface Props {
  inbox: LoadState<Inbox | undefined>;
}

function Requests({ inbox, heading }: Props & { heading: ReactNode }): ReactNode {
  const { client } = useSession();
  const queue = useQueue<Approval>(
    {
      list: (range) => client.approvals(range).then(({ approvals: items, next }) => ({ items, next })),
      get: (id) => client.getApproval(id),
      isOpen: isPending,
      progress: (approval) => approval.votes.length + (isPending(approval) ? 0 : 1),
    },
    inbox.value,
  );
  const problem = inbox.problem ?? queue.problem;
  if (queue.items)
    return (
      <Desk queue={queue} items={queue.items} pending={inbox.value?.pending ?? 0} heading={heading} problem={problem} />
    );
  return (
    <div className="inbox">
      <div className="bar">{heading}</div>
      <div className="page">{problem ? <Problem text={problem} onRetry={inbox.reload} /> : <Loading />}</div>
    </div>
  );
}

export function InboxPage({ part, inbox }: Props & { part: string }): ReactNode {
  const isAdmin = hasRole(useSession().me, 'admin');
  const { pending = 0, unknown = 0 } = inbox.value ?? {};
  const isUnknown = isAdmin && part === 'unknown';
  const tabs = {
    inbox: `Waiting ${count(pending)}`,
    'inbox/unknown': <span className={unknown > 0 ? 'warn' : undefined}>Unknown {count(unknown)}</span>,
  };
  const heading = (
    <>
      <h1>Inbox</h1>
      {isAdmin && <Tabs label="Inbox" tabs={tabs} current={isUnknown ? 'inbox/unknown' : 'inbox'} />}
    </>
  );
  return isUnknown ? <UnknownCalls inbox={inbox} heading={heading} /> : <Requests inbox={inbox} heading={heading} />;
}
