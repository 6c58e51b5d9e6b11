import { Link, useParams } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import { hasRole } from '../../contract/principal.ts';
import { useLive } from '../data/cache.ts';
import { useSession } from '../session/session.ts';
import { sectionAt } from '../shell/sections.ts';
import { CallMark, Mark } from '../ui/badge.tsx';
import { Ask } from '../ui/dialog.tsx';
import { duration } from '../ui/format.ts';
import { attributeLinks, CallerLink, CallLink, conversationOf, sessionLink } from '../ui/links.tsx';
import { Card, Page, Part } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts, Values } from '../ui/values.tsx';
import { ResolveDialog } from './resolve-dialog.tsx';
import { pollUntilSettled, Result } from './result.tsx';
import { Waterfall } from './waterfall.tsx';

export function CallPage(): ReactNode {
  const { client, me } = useSession();
  const id: string = useParams({ strict: false }).id;
  const [asking, setAsking] = useState<'cancel' | 'resolve'>();
  const query = useLive(
    ['call and trace', id],
    // In this order, the trace of a call that is done is complete.
    async (signal) => ({ call: await client.getCall(id, { signal }), trace: await client.trace(id, { signal }) }),
    (value) => pollUntilSettled(value?.call),
  );
  const shown = query.data?.call;
  const wasHeld = query.data?.trace.phases.some(({ name }) => name === 'pending');
  const isAdmin = hasRole(me, 'admin');
  const close = (): void => setAsking(undefined);
  return (
    <Page
      title={<Text>{shown?.tool_name ?? 'Call'}</Text>}
      actions={
        shown && (
          <>
            <Link to="/conversation" search={conversationOf(shown)}>
              Conversation
            </Link>
            {wasHeld && sectionAt('/inbox', me) && (
              <Link to="/inbox/{-$id}" params={{ id }}>
                Request and votes
              </Link>
            )}
            {hasRole(me, 'auditor') && (
              <Link to="/audit" search={{ call_id: id }}>
                Audit events
              </Link>
            )}
            {!shown.done && (isAdmin || shown.principal === me.name) && (
              <button onClick={() => setAsking('cancel')}>Cancel the call</button>
            )}
            {shown.status === 'unknown' && isAdmin && <button onClick={() => setAsking('resolve')}>Resolve</button>}
          </>
        )
      }
    >
      <Loaded query={query}>
        {({ call, trace }) => (
          <>
            <Facts
              of={{
                Status: <CallMark call={call} />,
                Error: call.error_code,
                Risk: call.risk && <Mark word={call.risk} />,
                Caller: <CallerLink name={call.principal} />,
                Session: sessionLink(call),
                'All that was done for': attributeLinks(call),
                Asked: <Time at={call.created_at} />,
                'Ran for': call.execution_time_ms !== null && duration(call.execution_time_ms),
                Workflow: call.parent_id && <CallLink id={call.parent_id}>Open the workflow</CallLink>,
              }}
            />
            <Card title="Trace">
              <Waterfall trace={trace} />
            </Card>
            <div className="columns">
              <Card title="Request">
                <Part title="Arguments">
                  <Values of={call.arguments} />
                </Part>
                {Object.keys(call.attributes).length > 0 && (
                  <Part title="Attributes">
                    <Values of={call.attributes} />
                  </Part>
                )}
                <Facts of={{ Id: call.id, 'The model’s id for it': call.tool_call_id }} />
              </Card>
              <Card title="Result">
                <Result call={call} />
              </Card>
            </div>
            {asking === 'resolve' && <ResolveDialog call={call} onClose={close} />}
            {asking === 'cancel' && (
              <Ask
                title="Cancel this call?"
                verb="Cancel the call"
                isDestructive
                onClose={close}
                onConfirm={() => client.cancel(id)}
              >
                <p>
                  If it has not started, it never will. If it has, it is told to stop, and what it has done stays done.
                </p>
              </Ask>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
