import { Link } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type { ConfigReport, UpstreamState } from '../../contract/config.ts';
import { hasRole } from '../../contract/principal.ts';
import { PauseDialog } from '../admin/pauses.tsx';
import { useLive } from '../data/cache.ts';
import { serverNow } from '../data/clock.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { Badge } from '../ui/badge.tsx';
import { Ask } from '../ui/dialog.tsx';
import { count, duration, plural } from '../ui/format.ts';
import { Page, Part } from '../ui/page.tsx';
import { Loaded, Notice, Problem } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';

type ReplicaState = ConfigReport['replicas'][number];

/** Replicas report at least every five seconds. */
const SILENT_MS = 12_000;

function State({
  tone,
  title,
  note,
}: {
  tone: 'good' | 'warn' | 'bad';
  title: string;
  note?: string | null;
}): ReactNode {
  return (
    <>
      <Badge tone={tone} icon={tone === 'good' ? 'check' : 'warning'}>
        {title}
      </Badge>
      {note && (
        <p className="note">
          <Text>{note}</Text>
        </p>
      )}
    </>
  );
}

function stateOf({ fault, needs_restart: restart, is_reloading: isReloading, seen_at: seen }: ReplicaState): ReactNode {
  const silence = serverNow() - Date.parse(seen);
  if (silence > SILENT_MS) return <State tone="bad" title={`Silent for ${duration(silence)}`} />;
  if (isReloading) return <State tone="warn" title="Reloading" />;
  if (fault !== null) return <State tone="bad" title="Its last reload failed" note={fault} />;
  if (restart.length > 0) return <State tone="warn" title="Needs a restart" note={`For ${restart.join(', ')}`} />;
  return <State tone="good" title="Running" />;
}

/** An upstream as one replica finds it. */
type Sighting = UpstreamState & { replica: string };

function Reach({ of: sightings }: { of: readonly Sighting[] }): ReactNode {
  const down = sightings.filter(({ fault }) => fault !== null);
  if (down.length === 0) return <State tone="good" title={sightings[0]?.kind === 'mcp' ? 'Connected' : 'Imported'} />;
  const isAll = down.length === sightings.length;
  const title = isAll
    ? 'Not available'
    : `Not available on ${count(down.length)} of ${plural(sightings.length, 'replica')}`;
  const faults = new Set(down.map(({ replica, fault }) => (isAll ? fault : `On ${replica}, ${fault}`)));
  return <State tone={isAll ? 'bad' : 'warn'} title={title} note={[...faults].join('\n')} />;
}

function Upstreams({ replicas }: Pick<ConfigReport, 'replicas'>): ReactNode {
  const isAdmin = hasRole(useSession().me, 'admin');
  const [pausing, setPausing] = useState<string>();
  const all = replicas.flatMap(({ name, upstreams }) => upstreams.map((each) => ({ ...each, replica: name })));
  const sightingsOf = (name: string): Sighting[] => all.filter((each) => each.name === name);
  if (all.length === 0) return <p className="muted">The configuration has none.</p>;
  return (
    <>
      <Table<string>
        label="Upstreams"
        rows={[...new Set(all.map(({ name }) => name))].toSorted()}
        keyOf={(name) => name}
        columns={{
          Upstream: (name) => (
            <Link to="/tools" search={{ q: `${name}_` }}>
              <Text>{name}</Text>
            </Link>
          ),
          Kind: (name) => (sightingsOf(name)[0]?.kind === 'mcp' ? 'MCP server' : 'OpenAPI service'),
          State: (name) => <Reach of={sightingsOf(name)} />,
          Tools: (name) => [...new Set(sightingsOf(name).map(({ tools }) => count(tools)))].join(' or '),
          ...(isAdmin && { Action: (name) => <button onClick={() => setPausing(name)}>Pause</button> }),
        }}
      />
      {pausing && (
        <PauseDialog asked={{ tool_name: `${pausing}.*`, principal: null }} onClose={() => setPausing(undefined)} />
      )}
    </>
  );
}

function Deliveries(): ReactNode {
  const { client } = useSession();
  const query = useLive(
    ['deliveries'],
    async (signal) => (await client.stats({ since: new Date(serverNow()).toISOString(), signal })).sinks,
    5000,
  );
  return (
    <Loaded query={query}>
      {(sinks) =>
        sinks.length === 0 ? (
          <p className="muted">The configuration has none.</p>
        ) : (
          <Table
            label="Notices and sinks"
            rows={sinks}
            keyOf={({ name }) => name}
            columns={{
              Name: (each) => each.name,
              State: ({ last_error: error, lag }) =>
                error !== null && lag > 0 ? (
                  <State tone="bad" title="Failing" note={error} />
                ) : (
                  <State tone="good" title="Delivering" />
                ),
              Behind: ({ lag, lag_seconds: seconds }) =>
                lag > 0 ? `${plural(lag, 'event')}, ${duration(1000 * seconds)}` : null,
            }}
          />
        )
      }
    </Loaded>
  );
}

function Reloaded({ report: { replicas } }: { report: ConfigReport }): ReactNode {
  const done = replicas.filter(({ fault, is_reloading: isReloading }) => fault === null && !isReloading).length;
  const isAll = done === replicas.length;
  return (
    <Notice tone={isAll ? 'good' : 'bad'} icon={isAll ? 'check' : 'warning'}>
      {count(done)} of {plural(replicas.length, 'replica')} reloaded.
    </Notice>
  );
}

export function SystemPage(): ReactNode {
  const { client, me } = useSession();
  const query = useLive(['config'], (signal) => client.config({ signal }));
  const [isAsking, setAsking] = useState(false);
  const reloading = useAction(() => client.reload({ all: true }));
  return (
    <Page
      title="System"
      actions={
        hasRole(me, 'admin') && (
          <button className="primary" disabled={reloading.isBusy} onClick={() => setAsking(true)}>
            {reloading.isBusy ? 'Reloading…' : 'Reload the configuration'}
          </button>
        )
      }
    >
      <Problem text={reloading.problem} />
      {reloading.value && <Reloaded report={reloading.value} />}
      <Loaded query={query}>
        {({ replicas, agreed }) => (
          <>
            {!agreed && (
              <Notice tone="warn" icon="warning">
                The replicas run different versions, so a call may be decided differently on each.
              </Notice>
            )}
            <Part title="Replicas">
              <Table
                label="Replicas"
                rows={replicas}
                keyOf={({ id }) => id}
                columns={{
                  Replica: (each) => each.name,
                  State: stateOf,
                  Version: (each) => <code>{each.version}</code>,
                  Loaded: (each) => <Time at={each.loaded_at} />,
                  Started: (each) => <Time at={each.started_at} />,
                }}
              />
            </Part>
            <Part title="Upstreams">
              <Upstreams replicas={replicas} />
            </Part>
          </>
        )}
      </Loaded>
      <Part title="Notices and sinks">
        <Deliveries />
      </Part>
      {isAsking && (
        <Ask
          title="Reload the configuration?"
          verb="Reload"
          onClose={() => setAsking(false)}
          onConfirm={async () => reloading.run()}
        >
          <p>Each replica reads its own files and modules again. One that finds a fault in them goes on as it was.</p>
        </Ask>
      )}
    </Page>
  );
}
