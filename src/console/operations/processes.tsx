import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { ProcessEntry } from '../../contract/draft.ts';
import { hasRole } from '../../contract/principal.ts';
import type { Search } from '../address.ts';
import { useNow } from '../data/clock.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { CALLER, Filters, SESSION, useFilters } from '../ui/filters.tsx';
import { duration } from '../ui/format.ts';
import { CallerLink, sessionLink } from '../ui/links.tsx';
import { Page, Tabs } from '../ui/page.tsx';
import { Records } from '../ui/records.tsx';
import { Empty } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { gistOf } from '../ui/values.tsx';

export const OF_A_SESSION = [CALLER, SESSION];

export function WorkTabs({ current }: { current: '/drafts' | '/processes' }): ReactNode {
  return (
    <Tabs label="Drafts and processes" tabs={{ '/drafts': 'Drafts', '/processes': 'Processes' }} current={current} />
  );
}

/** The background commands that are running. With `draft`, only those in it. */
export function Processes({ search, draft, empty }: { search: Search; draft?: string; empty: ReactNode }): ReactNode {
  const [{ client, me }, now] = [useSession(), useNow()];
  const list = useList(['processes', search, draft], {
    load: (after: string | undefined, signal) => client.processes({ ...search, after, signal }),
    itemsOf: ({ processes }) => processes.filter((each) => each.draft_id === (draft ?? each.draft_id)),
  });
  return (
    <Records<unknown, ProcessEntry>
      label="Processes"
      list={list}
      columns={{
        Command: ({ command }) => (
          <code>
            <Text>{gistOf(command)}</Text>
          </code>
        ),
        ...(draft === undefined && {
          Caller: (each) => <CallerLink name={each.principal} />,
          Session: sessionLink,
          'Works on': ({ draft_id: id }) =>
            id ? (
              <Link to="/drafts/$id" params={{ id }}>
                Its draft
              </Link>
            ) : (
              'The real files'
            ),
          Host: (each) => each.host,
        }),
        'Running for': (each) => duration(Math.max(1000, now - Date.parse(each.started_at))),
      }}
      empty={empty}
      verb="Stop"
      warningOf={({ command, principal }) =>
        `This ends ${gistOf(command)} and all that it started. ${principal} is told when it next reads its output.`
      }
      end={hasRole(me, 'admin') ? (id) => client.stopProcess(id) : undefined}
    />
  );
}

export function ProcessesPage(): ReactNode {
  return (
    <Page title="Processes" actions={<WorkTabs current="/processes" />}>
      <p className="lead">
        The background commands of every session, on every replica. A command that an agent is waiting for is a{' '}
        <Link to="/calls" search={{ status: 'running' }}>
          running call
        </Link>
        .
      </p>
      <Filters of={OF_A_SESSION} />
      <Processes
        search={useFilters(OF_A_SESSION)}
        empty={
          <Empty icon="play" title="None is running">
            A command appears here when an agent starts it in the background, as it would a dev server.
          </Empty>
        }
      />
    </Page>
  );
}
