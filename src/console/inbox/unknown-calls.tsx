import { type ReactNode, useState } from 'react';
import type { Call } from '../../contract/call.ts';
import { ResolveDialog } from '../calls/resolve-dialog.tsx';
import { useKeptScroll } from '../data/kept.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { CallerLink, CallLink, sessionLink } from '../ui/links.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, Listed } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts, Values } from '../ui/values.tsx';
import { InboxHeading } from './heading.tsx';

export function UnknownCallsPage(): ReactNode {
  const { client } = useSession();
  const [resolving, setResolving] = useState<Call>();
  const list = useList(['unknown calls'], {
    load: (after: string | undefined, signal) => client.calls({ status: 'unknown', after, limit: 50, signal }),
    itemsOf: ({ calls }) => calls,
  });
  const cardOf = (call: Call): ReactNode => (
    <Card
      key={call.id}
      title={<Text>{call.tool_name}</Text>}
      actions={
        <>
          <Mark word={call.status} />
          <button onClick={() => setResolving(call)}>Resolve</button>
        </>
      }
    >
      <p>
        <Text>{call.error ?? call.output}</Text>
      </p>
      <Values of={call.arguments} />
      <Facts
        of={{
          Caller: <CallerLink name={call.principal} />,
          Asked: <Time at={call.created_at} />,
          Session: sessionLink(call),
          Call: <CallLink id={call.id}>Open its trace</CallLink>,
        }}
      />
    </Card>
  );
  return (
    <div className="inbox">
      <div className="bar">
        <InboxHeading current="/inbox/unknown" />
      </div>
      <div ref={useKeptScroll<HTMLDivElement>('unknown calls')} className="scroller" tabIndex={0}>
        <div className="page">
          <Listed
            list={list}
            empty={
              <Empty icon="check" title="Every outcome is known">
                A call appears here if the server cannot tell whether it took effect, as after a crash.
              </Empty>
            }
          >
            {(calls) => (
              <>
                <p className="muted">
                  The server cannot tell whether these calls took effect. Look in the system that each one acts on, and
                  record what you find.
                </p>
                {calls.map(cardOf)}
              </>
            )}
          </Listed>
        </div>
      </div>
      {resolving && <ResolveDialog call={resolving} onClose={() => setResolving(undefined)} />}
    </div>
  );
}
