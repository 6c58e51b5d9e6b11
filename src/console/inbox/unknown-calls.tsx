import { type ReactNode, useState } from 'react';
import type { Inbox } from '../../contract/approval.ts';
import type { Call } from '../../contract/call.ts';
import { linkTo } from '../address.ts';
import { ResolveDialog } from '../calls/resolve-dialog.tsx';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import type { LoadState } from '../ui/use-load.ts';
import { Facts, Values } from '../ui/values.tsx';
import { useQueue } from './use-queue.ts';

const isUnknown = (call: Call): boolean => call.status === 'unknown';

export function UnknownCalls({
  inbox,
  heading,
}: {
  inbox: LoadState<Inbox | undefined>;
  heading: ReactNode;
}): ReactNode {
  const { client } = useSession();
  const [resolving, setResolving] = useState<Call>();
  const { items, problem, update, showMore } = useQueue<Call>(
    {
      list: (range) =>
        client.calls({ status: 'unknown', ...range }).then(({ calls: items, next }) => ({ items, next })),
      get: (id) => client.getCall(id),
      isOpen: isUnknown,
      progress: (call) => (isUnknown(call) ? 0 : 1),
    },
    inbox.value,
  );
  const cardOf = (call: Call): ReactNode => (
    <Card
      key={call.id}
      title={<Text>{call.tool_name}</Text>}
      actions={
        <>
          <Mark word={call.status} />
          <button disabled={!isUnknown(call)} onClick={() => setResolving(call)}>
            Resolve
          </button>
        </>
      }
    >
      <p>
        <Text>{call.error ?? call.output}</Text>
      </p>
      <Values of={call.arguments} />
      <Facts
        of={{
          Caller: call.principal,
          Asked: <Time at={call.created_at} />,
          Session: call.session_id,
          Call: <a href={linkTo(`calls/${call.id}`)}>Open its trace</a>,
        }}
      />
    </Card>
  );
  return (
    <div className="inbox">
      <div className="bar">{heading}</div>
      <div className="scroller" tabIndex={0}>
        <div className="page stack">
          <Loaded load={{ value: items, problem: inbox.problem ?? problem, reload: inbox.reload }}>
            {(calls) =>
              calls.length === 0 ? (
                <Empty icon="check" title="Every outcome is known">
                  A call appears here if the server cannot tell whether it took effect, as after a crash.
                </Empty>
              ) : (
                <>
                  <p className="muted">
                    The server cannot tell whether these calls took effect. Look in the system that each one acts on,
                    and record what you find.
                  </p>
                  {calls.map(cardOf)}
                  {showMore && (inbox.value?.unknown ?? 0) > calls.filter(isUnknown).length && (
                    <button className="more" onClick={showMore}>
                      Show more
                    </button>
                  )}
                </>
              )
            }
          </Loaded>
        </div>
      </div>
      {resolving && <ResolveDialog call={resolving} onResolved={update} onClose={() => setResolving(undefined)} />}
    </div>
  );
}
