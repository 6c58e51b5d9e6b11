import { Link } from '@tanstack/react-router';
import { type ReactNode, useEffect, useRef } from 'react';
import type { Activity } from '../../contract/activity.ts';
import { hasRole } from '../../contract/principal.ts';
import { type Search, usePageAddress, usePageSearch } from '../address.ts';
import { readKept } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { sectionAt } from '../shell/sections.ts';
import { Badge, StatusMark } from '../ui/badge.tsx';
import { ATTRIBUTE, CALLER, type Filter, Filters, PERIOD, SESSION, useFilters } from '../ui/filters.tsx';
import { count, duration, plural, ZONE } from '../ui/format.ts';
import { attributeLinks, CallerLink, CallLink, sessionLink } from '../ui/links.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Listed, Notice } from '../ui/states.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts, gistOf } from '../ui/values.tsx';
import { useActivity } from './use-activity.ts';
import { Votes } from './votes.tsx';

const ORDER: Filter = { name: 'order', label: 'Order', takes: { '': 'Oldest first', newest: 'Newest first' } };
const FILTERS = [CALLER, SESSION, ATTRIBUTE, ...PERIOD];
const PAGE = 200;
/** The most calls that are loaded unasked, on the way to the one that a link names. */
const MOST_SOUGHT = 1000;

function Turn({ call, search, isSought }: { call: Activity; search: Search; isSought: boolean }): ReactNode {
  const { me } = useSession();
  const { id, detail } = call;
  const [ref, address] = [useRef<HTMLLIElement>(null), usePageAddress()];
  useEffect(() => {
    if (isSought && readKept(`scroll ${address}`) === undefined) ref.current?.scrollIntoView({ block: 'nearest' });
  }, [isSought]);
  const isRequest = detail?.revision != null && sectionAt('/inbox', me) !== undefined;
  return (
    <li ref={ref} aria-current={isSought} className={call.parent_id ? 'step' : undefined}>
      <Time at={call.created_at} />
      <div>
        <div className="row">
          <b>{detail ? <CallLink id={id}>{call.tool_name}</CallLink> : <Text>{call.tool_name}</Text>}</b>
          <StatusMark {...call} />
          {(detail?.revision ?? 1) > 1 && <Badge tone="info">Edited</Badge>}
          {call.parent_id && <small>A step of a workflow</small>}
          {detail?.execution_time_ms != null && <small>{duration(detail.execution_time_ms)}</small>}
          {search.principal === undefined && (
            <small>
              by <CallerLink name={call.principal} />
            </small>
          )}
          {search.session_id === undefined && call.session_id && <small>in {sessionLink(call)}</small>}
          {isRequest && (
            <Link to="/inbox/{-$id}" params={{ id }} className="last">
              {call.status === 'pending' ? 'Open the request' : 'See the request'}
            </Link>
          )}
        </div>
        {detail && gistOf(detail.arguments) && (
          <code>
            <Text>{gistOf(detail.arguments)}</Text>
          </code>
        )}
        {detail && detail.votes.length > 0 && <Votes votes={detail.votes} revision={detail.revision} />}
        {detail?.remembered_by && (
          <p>
            Allowed by an approval that <Text>{detail.remembered_by}</Text> had remembered.
          </p>
        )}
        {detail?.output && call.error_code !== 'approval_denied' && (
          <p className="told">
            <Text>{detail.output}</Text>
          </p>
        )}
      </div>
    </li>
  );
}

function Turns({ search }: { search: Search }): ReactNode {
  const { me } = useSession();
  const { at, order } = usePageSearch();
  const list = useActivity(search, order === 'newest' ? 'newest' : 'oldest', PAGE);
  const { items, query } = list;
  const isShort =
    at !== undefined && query.hasNextPage && items.length < MOST_SOUGHT && !items.some(({ id }) => id === at);
  useEffect(() => {
    if (isShort && !query.isFetching && !query.isError) void query.fetchNextPage();
  }, [isShort, query.isFetching]);
  const held = items.filter(({ detail }) => detail?.revision != null).length;
  const [first] = items;
  const isOneCustomer = items.every(
    ({ attributes }) => JSON.stringify(attributes) === JSON.stringify(first?.attributes),
  );
  return (
    <>
      {!hasRole(me, 'auditor') && search.principal !== me.name && (
        <Notice tone="plain" icon="lock">
          Your role shows you the requests that you may decide. While one is waiting, you also see which tools its
          conversation called, without their arguments or results. An auditor sees everything.
        </Notice>
      )}
      <Listed
        list={list}
        empty={
          <Empty icon="talk" title="No call to show">
            A filter must match exactly. Change or clear one.
          </Empty>
        }
      >
        {() => (
          <>
            <Facts
              of={{
                Calls: `${count(items.length)}${query.hasNextPage ? ' so far' : ''}`,
                Held: plural(held, 'request'),
                'All that was done for': first && isOneCustomer && !search.attribute && attributeLinks(first),
                'Times are in': ZONE,
              }}
            />
            <ol className="turns" aria-label="Calls, in order">
              {items.map((call) => (
                <Turn key={call.id} call={call} search={search} isSought={call.id === at} />
              ))}
            </ol>
          </>
        )}
      </Listed>
    </>
  );
}

/** All that an agent did in one session, or that was done for one customer. */
export function ConversationPage(): ReactNode {
  const search = useFilters(FILTERS);
  const { principal, session_id: session, attribute } = search;
  const subject = [principal && `of ${principal}`, session && `in ${session}`, attribute && `for ${attribute}`].filter(
    Boolean,
  );
  return (
    <Page title={<Text>{['Conversation', ...subject].join(' ')}</Text>}>
      <Filters of={[...FILTERS, ORDER]} isFolded={subject.length > 0} />
      {subject.length > 0 ? (
        <Turns search={search} />
      ) : (
        <Empty icon="talk" title="Name a conversation">
          Give a session, or an attribute such as customer=42.
        </Empty>
      )}
    </Page>
  );
}
