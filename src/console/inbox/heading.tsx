import type { ReactNode } from 'react';
import { hasRole } from '../../contract/principal.ts';
import { useSession } from '../session/session.ts';
import { count } from '../ui/format.ts';
import { Tabs } from '../ui/page.tsx';
import { useInbox } from './use-queue.ts';

/** An admin also has the calls whose outcome is unknown. */
export function InboxHeading({ current }: { current: '/inbox' | '/inbox/unknown' }): ReactNode {
  const [{ me }, { data: inbox }] = [useSession(), useInbox()];
  const tabs = {
    '/inbox': `Waiting ${inbox ? count(inbox.pending) : ''}`,
    '/inbox/unknown': (
      <span className={inbox?.unknown ? 'warn' : undefined}>Unknown {inbox && count(inbox.unknown)}</span>
    ),
  };
  return (
    <>
      <h1>Inbox</h1>
      {hasRole(me, 'admin') && <Tabs label="Inbox" tabs={tabs} current={current} />}
    </>
  );
}
