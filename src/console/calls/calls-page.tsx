import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { CALL_STATUSES } from '../../contract/call.ts';
import { hasRole } from '../../contract/principal.ts';
import { visible } from '../../contract/visible.ts';
import { useSession } from '../session/session.ts';
import { StatusMark } from '../ui/badge.tsx';
import { ATTRIBUTE, anyOf, CALLER, type Filter, Filters, PERIOD, SESSION, TOOL, useFilters } from '../ui/filters.tsx';
import { duration } from '../ui/format.ts';
import { CallerLink, CallLink, sessionLink } from '../ui/links.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Listed } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Time } from '../ui/text.tsx';
import { gistOf } from '../ui/values.tsx';
import { useActivity } from './use-activity.ts';

const STATUS: Filter = { name: 'status', label: 'Status', takes: anyOf(CALL_STATUSES) };

export function CallsPage(): ReactNode {
  const seesAll = hasRole(useSession().me, 'auditor');
  const filters = [STATUS, TOOL, ...(seesAll ? [CALLER] : []), SESSION, ATTRIBUTE, ...PERIOD];
  const search = useFilters(filters);
  const { principal, session_id, attribute } = search;
  const isFiltered = Object.keys(search).length > 0;
  return (
    <Page
      title={seesAll ? 'Calls' : 'Your calls'}
      actions={
        (session_id ?? attribute) && (
          <Link to="/conversation" search={{ principal, session_id, attribute }}>
            Read as a conversation
          </Link>
        )
      }
    >
      <Filters of={filters} />
      <Listed
        list={useActivity(search, 'newest', 50)}
        empty={
          <Empty icon="calls" title={isFiltered ? 'No call matches' : 'No calls yet'}>
            {isFiltered
              ? 'A filter must match exactly. Change or clear one.'
              : 'Connect an agent, or try a tool under Tools.'}
          </Empty>
        }
      >
        {(calls) => (
          <Table
            label="Calls, newest first"
            rows={calls}
            keyOf={({ id }) => id}
            columns={{
              Tool: (call) => (
                <>
                  <CallLink id={call.id}>{call.tool_name}</CallLink>
                  {call.detail && <code className="gist">{visible(gistOf(call.detail.arguments))}</code>}
                </>
              ),
              Status: (call) => <StatusMark {...call} />,
              Caller: (call) => <CallerLink name={call.principal} />,
              Session: sessionLink,
              'Ran for': ({ detail }) =>
                detail?.execution_time_ms == null ? null : duration(detail.execution_time_ms),
              Asked: (call) => <Time at={call.created_at} />,
            }}
          />
        )}
      </Listed>
    </Page>
  );
}
