import { Link } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type { AuditEvent, AuditPage as EventPage } from '../../contract/audit.ts';
import { EVENT_TYPES } from '../../contract/event-types.ts';
import type { Verification } from '../../contract/proof.ts';
import { visible } from '../../contract/visible.ts';
import type { Search } from '../address.ts';
import { useLive } from '../data/cache.ts';
import { serverNow } from '../data/clock.ts';
import { useAction } from '../data/use-action.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { Badge } from '../ui/badge.tsx';
import {
  ATTRIBUTE,
  anyOf,
  asQuery,
  CALLER,
  type Filter,
  Filters,
  PERIOD,
  SESSION,
  TOOL,
  useFilters,
  useSetFilters,
} from '../ui/filters.tsx';
import { count, midnight, plural, ZONE } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { CallerLink, CallLink } from '../ui/links.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Listed, Notice, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';
import { pairsOf } from '../ui/values.tsx';
import { isJsonObject } from '../../contract/fields.ts';
import { ExportDialog } from './export-dialog.tsx';

const FILTERS: readonly Filter[] = [
  { name: 'decisions', label: 'Show', takes: { '': 'All events', true: 'People’s decisions' } },
  { name: 'event_type', label: 'Event', takes: anyOf(EVENT_TYPES) },
  TOOL,
  CALLER,
  { name: 'actor', label: 'Actor' },
  SESSION,
  ATTRIBUTE,
  { name: 'call_id', label: 'Call id' },
  ...PERIOD,
];

const DAYS = { Today: 0, Yesterday: -1 };
const COUNT_MS = 10_000;

const DEEDS: Readonly<Record<string, ReactNode>> = {
  approval: (
    <Badge tone="good" icon="check">
      Approved
    </Badge>
  ),
  denial: (
    <Badge tone="bad" icon="ban">
      Denied
    </Badge>
  ),
  edited: <Badge tone="info">Edited</Badge>,
  resolved: (
    <Badge tone="warn" icon="question">
      Resolved
    </Badge>
  ),
};

const eventLink = ({ position }: AuditEvent, children: ReactNode): ReactNode => (
  <Link to="/audit/$position" params={{ position: String(position) }}>
    {children}
  </Link>
);

const caller = ({ principal }: AuditEvent): ReactNode => principal && <CallerLink name={principal} />;
const time = ({ timestamp }: AuditEvent): ReactNode => <Time at={timestamp} />;

function subjectOf({ call_id: id, tool_name: tool, arguments: given }: AuditEvent): ReactNode {
  if (tool === null) return null;
  const shown = isJsonObject(given) ? pairsOf(given, 80) : typeof given === 'string' ? given.slice(0, 200) : '';
  return (
    <>
      {id ? <CallLink id={id}>{tool}</CallLink> : <Text>{tool}</Text>}
      {shown && <code className="gist">{visible(shown)}</code>}
    </>
  );
}

type Columns = Record<string, (event: AuditEvent) => ReactNode>;

const EVENTS: Columns = {
  Event: (event) => eventLink(event, <Text>{event.event_type}</Text>),
  Tool: subjectOf,
  Caller: caller,
  Actor: (event) => event.actor,
  Decision: ({ decision }) => decision && `${decision.outcome} by ${decision.via}`,
  Time: time,
  Position: (event) => String(event.position),
};

const DECISIONS: Columns = {
  Who: (event) => eventLink(event, <Text>{event.actor}</Text>),
  Decision: (event) => DEEDS[event.event_type],
  What: subjectOf,
  Caller: caller,
  Reason: ({ decision, event_type: type, metadata: { status, reason } }) =>
    type === 'resolved' ? `${String(status)}: ${String(reason)}` : decision?.via === 'vote' ? decision.reason : null,
  Time: time,
};

function Events({ search }: { search: Search }): ReactNode {
  const [{ client }, setFilters] = [useSession(), useSetFilters()];
  const list = useList<EventPage, AuditEvent>(['events', search], {
    load: (after, signal) => client.events({ ...asQuery(search), order: 'newest', after, limit: 50, signal }),
    itemsOf: ({ events }) => events,
    startingAt: ({ position }) => position + 1,
  });
  const hasMore = list.query.hasNextPage;
  const newest = list.items[0]?.position;
  // A list that is whole is its own count.
  const { data: counted } = useLive(
    ['event count', search, hasMore],
    async (signal) => (hasMore ? client.countEvents({ ...asQuery(search), signal }) : null),
    COUNT_MS,
  );
  const noun = search.decisions === 'true' ? 'decision' : 'event';
  const total = !hasMore
    ? plural(list.items.length, noun)
    : counted
      ? `${counted.more ? 'More than ' : ''}${plural(counted.count, noun)}`
      : `More than ${plural(list.items.length, noun)}`;
  const dayOf = (days: number): Search => ({
    since: midnight(serverNow(), days).toISOString(),
    until: midnight(serverNow(), days + 1).toISOString(),
  });
  return (
    <>
      <div className="heading">
        <h2>{newest === undefined ? 'Events' : `${total}, newest first`}</h2>
        <div className="row">
          <small>Times are in {ZONE}</small>
          {Object.entries(DAYS).map(([title, days]) => (
            <button
              key={title}
              aria-pressed={search.since === dayOf(days).since && search.until === dayOf(days).until}
              onClick={() => setFilters(dayOf(days))}
            >
              {title}
            </button>
          ))}
        </div>
      </div>
      <Listed
        list={list}
        empty={
          <Empty icon="log" title="No event matches">
            A filter must match exactly. Change or clear one.
          </Empty>
        }
      >
        {(events) => (
          <Table
            label="Events"
            rows={events}
            keyOf={({ position }) => position}
            columns={noun === 'decision' ? DECISIONS : EVENTS}
          />
        )}
      </Listed>
    </>
  );
}

export function AuditPage(): ReactNode {
  const [{ client }, search] = [useSession(), useFilters(FILTERS)];
  const [isExporting, setExporting] = useState(false);
  const verifying = useAction(() => client.verify(), 'verify');
  return (
    <Page
      title="Audit"
      actions={
        <>
          <button onClick={() => setExporting(true)}>
            <Icon name="download" /> Export
          </button>
          <button className="primary" disabled={verifying.isBusy} onClick={() => verifying.run()}>
            <Icon name="shield" /> {verifying.isBusy ? 'Verifying…' : 'Verify'}
          </button>
        </>
      }
    >
      <Problem text={verifying.problem} />
      {verifying.value && <VerificationNotice of={verifying.value} />}
      <Filters of={FILTERS} />
      <Events search={search} />
      {isExporting && <ExportDialog search={search} onClose={() => setExporting(false)} />}
    </Page>
  );
}

function VerificationNotice({ of }: { of: Verification }): ReactNode {
  if (!of.ok) {
    return (
      <Notice tone="bad" icon="exposed">
        The log fails verification{of.first_bad_position !== null && ` at position ${count(of.first_bad_position)}`}:{' '}
        <Text>{of.problem}</Text> Export it now, and compare it with a checkpoint or a copy kept elsewhere.
      </Notice>
    );
  }
  return (
    <Notice tone={of.signed ? 'good' : 'warn'} icon="shield">
      The log is intact up to position {count(of.last_position)}: {plural(of.events, 'event')} checked.{' '}
      {of.signed
        ? 'Every seal has a trusted signature.'
        : 'Not every seal has a trusted signature, so someone who can write to the database could have forged them. Set audit.signing_key.'}
    </Notice>
  );
}
