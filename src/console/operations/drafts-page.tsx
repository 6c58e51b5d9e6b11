import { Link, useParams } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type { DraftDetail, DraftEntry } from '../../contract/draft.ts';
import { hasRole } from '../../contract/principal.ts';
import { useLive } from '../data/cache.ts';
import { useList } from '../data/use-list.ts';
import { Commands } from '../inbox/review/commands.tsx';
import { TONES } from '../inbox/review/file-row.tsx';
import { useSession } from '../session/session.ts';
import { Badge } from '../ui/badge.tsx';
import { Ask } from '../ui/dialog.tsx';
import { Filters, useFilters } from '../ui/filters.tsx';
import { bytes, capital, count, plural } from '../ui/format.ts';
import { CallerLink, sessionLink } from '../ui/links.tsx';
import { Page, Part } from '../ui/page.tsx';
import { Empty, Listed, Loaded, Notice } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts } from '../ui/values.tsx';
import { OF_A_SESSION, Processes, WorkTabs } from './processes.tsx';

function Status({ status, closed_by: admin }: DraftEntry): ReactNode {
  if (status === 'expired') return <Badge tone="plain">{admin === null ? 'Expired' : 'Closed'}</Badge>;
  return status === 'open' ? (
    <Badge tone="good">Open</Badge>
  ) : (
    <Badge tone="warn" icon="warning">
      Its replica is down
    </Badge>
  );
}

const changesOf = ({ changes }: DraftEntry): string => (changes === null ? 'Not counted yet' : count(changes));

export function DraftsPage(): ReactNode {
  const [{ client }, search] = [useSession(), useFilters(OF_A_SESSION)];
  const list = useList(['drafts', search], {
    load: (after: string | undefined, signal) => client.drafts({ ...search, after, signal }),
    itemsOf: ({ drafts }) => drafts,
  });
  return (
    <Page title="Drafts" actions={<WorkTabs current="/drafts" />}>
      <p className="lead">
        Each is one session’s own copy of a workspace. Nothing in it reaches the real files until it is applied.
      </p>
      <Filters of={OF_A_SESSION} />
      <Listed
        list={list}
        empty={
          <Empty icon="draft" title="No drafts">
            With <code>drafts.enabled</code>, a session gets one when it first uses the workspace.
          </Empty>
        }
      >
        {(drafts) => (
          <Table
            label="Drafts"
            rows={drafts}
            keyOf={({ id }) => id}
            columns={{
              Draft: ({ id }) => (
                <Link to="/drafts/$id" params={{ id }} className="mono">
                  {id.slice(0, 8)}
                </Link>
              ),
              Status,
              Caller: (each) => <CallerLink name={each.principal} />,
              Session: sessionLink,
              Changes: changesOf,
              Size: (each) => bytes(each.bytes),
              Processes: (each) => (each.processes > 0 ? count(each.processes) : null),
              'Last used': (each) => <Time at={each.used_at} />,
            }}
          />
        )}
      </Listed>
    </Page>
  );
}

function Contents({ draft }: { draft: DraftDetail }): ReactNode {
  const { contents, principal, session_id: session, closed_by: admin } = draft;
  if (draft.status === 'expired') {
    return (
      <Notice tone="plain" icon="info">
        <Text>{`${admin === null ? 'It was not used for too long' : `${admin} closed it`}. Its files are kept on ${draft.host}, in ${draft.set_aside_in}.`}</Text>
      </Notice>
    );
  }
  if (contents === null) {
    return (
      <Notice tone="warn" icon="warning">
        <Text>{`Its files are on ${draft.host}, where no replica answers. They cannot be listed until one does.`}</Text>
      </Notice>
    );
  }
  const { files } = contents;
  return (
    <>
      <Part
        title={
          files.length < (draft.changes ?? 0)
            ? `${plural(files.length, 'file')} of its changes`
            : 'Files that it would change'
        }
      >
        {files.length === 0 ? (
          <p className="muted">None</p>
        ) : (
          <Table
            label="Files"
            rows={files}
            keyOf={({ path }) => path}
            columns={{
              File: ({ path }) => (
                <code>
                  <Text>{path}</Text>
                </code>
              ),
              Change: ({ change, stale }) => (
                <>
                  <Badge tone={TONES[change]}>{capital(change)}</Badge>{' '}
                  {stale && <Badge tone="warn">The real file has changed too</Badge>}
                </>
              ),
            }}
          />
        )}
      </Part>
      <Part title="Running in it">
        <Processes
          search={{ principal, session_id: session ?? undefined }}
          draft={draft.id}
          empty={<p className="muted">Nothing</p>}
        />
      </Part>
      <div className="review">
        <Commands commands={contents.commands} />
      </div>
    </>
  );
}

export function DraftPage(): ReactNode {
  const { client, me } = useSession();
  const id: string = useParams({ strict: false }).id;
  const [isClosing, setClosing] = useState(false);
  const query = useLive(['draft', id], (signal) => client.getDraft(id, { signal }));
  const mayClose = hasRole(me, 'admin') && query.data?.status === 'open' && !query.isError;
  return (
    <Page
      title={<Text>{`Draft ${id.slice(0, 8)}`}</Text>}
      actions={mayClose && <button onClick={() => setClosing(true)}>Close the draft</button>}
    >
      <Loaded query={query}>
        {(draft) => (
          <>
            <Facts
              of={{
                Status: <Status {...draft} />,
                Caller: <CallerLink name={draft.principal} />,
                Session: sessionLink(draft),
                Changes: changesOf(draft),
                Size: bytes(draft.bytes),
                'Last used': <Time at={draft.used_at} />,
                Workspace: `${draft.workspace} on ${draft.host}`,
                Inbox: (
                  <Link
                    to="/inbox/{-$id}"
                    search={{ principal: draft.principal, session_id: draft.session_id ?? undefined }}
                  >
                    Its requests
                  </Link>
                ),
              }}
            />
            <Contents draft={draft} />
          </>
        )}
      </Loaded>
      {isClosing && (
        <Ask
          title="Close this draft?"
          verb="Close the draft"
          isDestructive
          onClose={() => setClosing(false)}
          onConfirm={() => client.closeDraft(id)}
        >
          <p>
            Its commands are stopped, and its files are set aside on the server without being applied. The agent is told
            at its next call, and then starts a new draft.
          </p>
        </Ask>
      )}
    </Page>
  );
}
