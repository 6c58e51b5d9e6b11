import { type ReactNode, useState } from 'react';
import type { AuditEvent } from '../../contract/audit.ts';
import type { Verification } from '../../contract/proof.ts';
import { linkTo } from '../address.ts';
import { useSession } from '../session/session.ts';
import { Tell } from '../ui/dialog.tsx';
import { Filters } from '../ui/filters.tsx';
import { count, plural } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Page } from '../ui/page.tsx';
import { Paged } from '../ui/paged.tsx';
import { Empty, Notice, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';
import { useAction } from '../ui/use-action.ts';
import { Values } from '../ui/values.tsx';
import { FILTERS, filterOf, latestEvents, matchingEvents } from './search.ts';

/** A browser may start to read the file some time after the click. */
const KEEP_FILE_MS = 60_000;

function save(file: Blob, name: string): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
}

export function AuditPage({ query }: { query: URLSearchParams }): ReactNode {
  const { client } = useSession();
  const [round, setRound] = useState(0);
  const [opened, setOpened] = useState<AuditEvent>();
  const filter = filterOf(query);
  const isSearch = Object.keys(filter).length > 0;
  const order = isSearch ? 'Matching events, oldest first' : 'All events, newest first';
  const verifying = useAction(() => client.verify());
  const exporting = useAction(async (format: 'jsonl' | 'csv') =>
    save(await (await client.exportEvents({ ...filter, format })).blob(), `toolbooth-audit.${format}`),
  );
  return (
    <Page
      title="Audit"
      actions={
        <>
          {(['jsonl', 'csv'] as const).map((format) => (
            <button
              key={format}
              aria-label={`Export ${format.toUpperCase()}`}
              disabled={exporting.isBusy}
              onClick={() => exporting.run(format)}
            >
              <Icon name="download" /> {format.toUpperCase()}
            </button>
          ))}
          <button className="primary" disabled={verifying.isBusy} onClick={() => verifying.run()}>
            <Icon name="shield" /> {verifying.isBusy ? 'Verifying…' : 'Verify'}
          </button>
        </>
      }
    >
      <Problem text={verifying.problem} />
      <Problem text={exporting.problem} />
      {verifying.value && <VerificationNotice of={verifying.value} />}
      <Filters page="audit" filters={FILTERS} query={query} onRepeat={() => setRound(round + 1)} />
      <Paged<AuditEvent, number>
        key={round}
        load={(from) => (isSearch ? matchingEvents(client, filter, from) : latestEvents(client, from))}
        empty={
          <Empty icon="log" title="No event matches">
            A filter must match exactly. Change or clear one.
          </Empty>
        }
      >
        {(events) => (
          <>
            <h2>{order}</h2>
            <Table
              label={order}
              rows={events}
              columns={{
                Event: (event) => (
                  <button className="link" onClick={() => setOpened(event)}>
                    <Text>{event.event_type}</Text>
                  </button>
                ),
                Tool: (event) => event.tool_name,
                Caller: (event) => event.principal,
                Actor: (event) => event.actor,
                Decision: ({ decision }) => decision && `${decision.outcome} by ${decision.via}`,
                Time: (event) => <Time at={event.timestamp} />,
                Position: (event) => String(event.position),
              }}
            />
          </>
        )}
      </Paged>
      {opened && (
        <Tell title={`Event ${opened.position}`} onClose={() => setOpened(undefined)}>
          <Values of={Object.fromEntries(Object.entries(opened).filter(([, value]) => value !== null))} />
          {opened.call_id && <a href={linkTo(`calls/${opened.call_id}`)}>Open the call</a>}
        </Tell>
      )}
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
      The log is intact: {plural(of.events, 'event')} checked.{' '}
      {of.signed
        ? 'Every seal has a trusted signature.'
        : 'Not every seal has a trusted signature, so someone who can write to the database could have forged them. Set audit.signing_key.'}
    </Notice>
  );
}
