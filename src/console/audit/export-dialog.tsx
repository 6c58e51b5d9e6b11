import type { ReactNode } from 'react';
import type { Client } from '../../client/index.ts';
import type { Search } from '../address.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { Tell } from '../ui/dialog.tsx';
import { asQuery } from '../ui/filters.tsx';
import { Icon } from '../ui/icon.tsx';
import { Part } from '../ui/page.tsx';
import { Problem } from '../ui/states.tsx';

/** A browser may start to read the file some time after the click. */
const KEEP_FILE_MS = 60_000;

function save(file: Blob, name: string): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
}

async function publicKey(client: Client): Promise<Blob> {
  const { keys } = await client.publicKeys();
  const key = keys.find(({ signs }) => signs) ?? keys[0];
  if (key === undefined) throw new Error('The server has no key, so its seals are not signed. Set audit.signing_key.');
  return new Blob([key.public_key]);
}

export function ExportDialog({ search, onClose }: { search: Search; onClose: () => void }): ReactNode {
  const { client } = useSession();
  const { run, isBusy, problem } = useAction(async (name: string, make: () => Promise<Blob>) =>
    save(await make(), name),
  );
  const events = (filter: object) => async (): Promise<Blob> =>
    (await client.exportEvents({ ...asQuery(search), ...filter })).blob();
  const { since, until } = search;
  const file = (title: string, name: string, make: () => Promise<Blob>): ReactNode => (
    <button disabled={isBusy} onClick={() => run(name, make)}>
      <Icon name="download" /> {title}
    </button>
  );
  return (
    <Tell title="Export" onClose={onClose}>
      <Part title="What is on the screen">
        <p>Every event that fits the filters, and no other. They come oldest first, with times in UTC.</p>
        <div className="row">
          {file('CSV', 'toolbooth-events.csv', events({ format: 'csv' }))}
          {file('JSONL', 'toolbooth-events.jsonl', events({ format: 'jsonl', exact: true }))}
        </div>
      </Part>
      <Part title="Proof">
        <p>
          A seal covers a run of events of all kinds, so this has{' '}
          {(since ?? until) ? 'all that were sealed in the period' : 'the whole log'}, whatever the other filters. Keep
          a checkpoint somewhere else, and a later export can be held to it.
        </p>
        <div className="row">
          {file('Sealed log', 'toolbooth-audit.jsonl', async () =>
            (await client.exportEvents({ since, until })).blob(),
          )}
          {file('Public key', 'audit.pub', () => publicKey(client))}
          {file('Checkpoint', 'checkpoint.json', async () => new Blob([JSON.stringify(await client.checkpoint())]))}
        </div>
        <code>toolbooth audit verify toolbooth-audit.jsonl --public-key audit.pub{since && ' --excerpt'}</code>
      </Part>
      <Problem text={problem} />
    </Tell>
  );
}
