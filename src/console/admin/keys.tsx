import { type ReactNode, useState } from 'react';
import type { Key, KeyPage } from '../../contract/access.ts';
import { hasRole } from '../../contract/principal.ts';
import { useList } from '../data/use-list.ts';
import { useSession } from '../session/session.ts';
import { type Filter, Filters, useFilters } from '../ui/filters.tsx';
import { capital, day } from '../ui/format.ts';
import { CallerLink } from '../ui/links.tsx';
import { Part } from '../ui/page.tsx';
import { NONE_ENDED, Records, SHOW, useIsActive } from '../ui/records.tsx';
import { Empty } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text, Time } from '../ui/text.tsx';
import { keyInWords, markOf, NewKey, RotateKey, Secret } from './key-dialogs.tsx';

type Holder = Key | KeyPage['configured'][number];

const OWNER: Filter = { name: 'owner', label: 'Owner' };

function Rights(key: Holder): ReactNode {
  return (
    <>
      {key.roles.join(', ') || 'None'}
      {key.groups.length > 0 && (
        <small className="block">
          <Text>{`In ${key.groups.join(', ')}`}</Text>
        </small>
      )}
      {'preset' in key && key.preset && <small className="block">Preset {key.preset}</small>}
    </>
  );
}

const TIMES = {
  'Last used': ({ last_used_at: at }: Holder) => at && <Time at={at} />,
  Expires: ({ expires_at: at }: Holder) => at && day(at),
};

function Name(key: Key): ReactNode {
  const { name, grace_until: grace } = key;
  return (
    <>
      <CallerLink name={name} />
      <small className="mono block">{markOf(key)}</small>
      {grace && (
        <small className="block">
          The old secret works until <Time at={grace} />
        </small>
      )}
    </>
  );
}

/** Every key or, with `owner`, those of one person's agents. */
export function Keys({ owner }: { owner?: string }): ReactNode {
  const { client, me } = useSession();
  const [dialog, setDialog] = useState<Key | 'new'>();
  const [fresh, setFresh] = useState<Key>();
  const onClose = (): void => setDialog(undefined);
  const [search, active] = [useFilters([OWNER]), useIsActive()];
  const filter = { owner: owner ?? search.owner, active };
  const list = useList(['keys', filter], {
    load: (after: string | undefined, signal) => client.keys({ ...filter, after, signal }),
    itemsOf: ({ keys }) => keys,
  });
  const configured = list.query.data?.pages[0]?.configured ?? [];
  const owners = owner === undefined && { Owner: (key: Holder) => key.owner };
  return (
    <>
      <div className="heading">
        <p className="lead">
          {owner === undefined
            ? 'Keys made here or through the API.'
            : 'Give each of your agents a key of its own. It acts for you, and never has more rights than you do.'}
        </p>
        <button className="primary" onClick={() => setDialog('new')}>
          New key
        </button>
      </div>
      <Filters of={owner === undefined ? [SHOW, OWNER] : [SHOW]} />
      <Records
        label="Keys"
        list={list}
        columns={{
          Name,
          ...owners,
          Rights,
          Tools: (key) => key.tools?.join(', ') ?? 'All',
          Made: (key) => (
            <>
              {day(key.created_at)}
              <small className="block">
                <Text>{`by ${key.created_by}`}</Text>
              </small>
            </>
          ),
          ...TIMES,
        }}
        empty={
          !active ? (
            NONE_ENDED
          ) : (
            <Empty icon="key" title={search.owner ? 'No key has this owner' : 'No keys yet'}>
              Make one for each agent{owner === undefined && ' and each person'}, so that the log can tell them apart.
            </Empty>
          )
        }
        actionsOf={(key) =>
          (key.personal || hasRole(me, 'admin')) && <button onClick={() => setDialog(key)}>Rotate</button>
        }
        verb="Revoke"
        warningOf={(key) =>
          `${capital(keyInWords(key))} stops working at once, and its held calls will not run. That cannot be undone.`
        }
        end={active ? (id) => client.revokeKey(id) : undefined}
      />
      {configured.length > 0 && (
        <Part title="In the configuration">
          <Table
            label="Configured keys"
            rows={configured}
            columns={{
              Name: (key) => (key.retired ? `${key.name} (retired)` : key.name),
              ...owners,
              Rights,
              ...TIMES,
            }}
          />
        </Part>
      )}
      {dialog === 'new' && <NewKey owner={owner} onSecret={setFresh} onClose={onClose} />}
      {typeof dialog === 'object' && <RotateKey of={dialog} onSecret={setFresh} onClose={onClose} />}
      {!dialog && fresh?.key && <Secret name={fresh.name} secret={fresh.key} onClose={() => setFresh(undefined)} />}
    </>
  );
}
