import { Link, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { useLive } from '../data/cache.ts';
import { useSession } from '../session/session.ts';
import { CallerLink, CallLink, sessionLink } from '../ui/links.tsx';
import { Page } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts, Values } from '../ui/values.tsx';

export function EventPage(): ReactNode {
  const { client } = useSession();
  const position: string = useParams({ strict: false }).position;
  const query = useLive(
    ['event', position],
    async (signal) => {
      const [event] = /^[1-9]\d{0,14}$/.test(position)
        ? (await client.events({ after: Number(position) - 1, limit: 1, signal })).events
        : [];
      if (event?.position === Number(position)) return event;
      throw new Error('The log has no event at this position. Retention may have removed it.');
    },
    // An event never changes.
    () => false,
  );
  return (
    <Page title={<Text>{`Event ${position}`}</Text>}>
      <Loaded query={query}>
        {(event) => (
          <>
            <Facts
              of={{
                Time: <Time at={event.timestamp} />,
                Caller: event.principal && <CallerLink name={event.principal} />,
                Session: sessionLink(event),
                Call: event.call_id && <CallLink id={event.call_id}>Open the call</CallLink>,
                Audit: event.call_id && (
                  <Link to="/audit" search={{ call_id: event.call_id }}>
                    All events of the call
                  </Link>
                ),
              }}
            />
            <Values of={Object.fromEntries(Object.entries(event).filter(([, value]) => value !== null))} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
