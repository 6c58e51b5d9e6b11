import { type ReactNode, useState } from 'react';
import type { List } from '../data/use-list.ts';
import { Ask } from './dialog.tsx';
import { type Filter, useFilters } from './filters.tsx';
import { Empty, Listed } from './states.tsx';
import { Table } from './table.tsx';
import { Text } from './text.tsx';

export const SHOW: Filter = { name: 'show', label: 'Show', takes: { '': 'In force', ended: 'Ended' } };

/** For a list that has the filter `SHOW`. */
export const useIsActive = (): boolean => useFilters([SHOW]).show !== 'ended';

export const NONE_ENDED = (
  <Empty icon="clock" title="None has ended">
    Those that have expired or were ended by someone will be listed here.
  </Empty>
);

interface Props<Page, Item> {
  label: string;
  list: List<Page, Item>;
  columns: Record<string, (item: Item) => ReactNode>;
  empty: ReactNode;
  /** What ends one, such as `Revoke`. */
  verb: string;
  /** What it is, and what follows from ending it. */
  warningOf: (item: Item) => string;
  /** Undefined if these cannot be ended. */
  end: ((id: string) => Promise<unknown>) | undefined;
  /** Further buttons for a row. */
  actionsOf?: (item: Item) => ReactNode;
}

/** A live table of things that can be ended, such as keys or processes. Ending one asks first. */
export function Records<Page, Item extends { id: string }>(props: Props<Page, Item>): ReactNode {
  const { label, list, columns, empty, verb, warningOf, end, actionsOf } = props;
  const [ending, setEnding] = useState<Item>();
  const Action = (item: Item): ReactNode => (
    <div className="row">
      {actionsOf?.(item)}
      <button onClick={() => setEnding(item)}>{verb}</button>
    </div>
  );
  return (
    <>
      <Listed list={list} empty={empty}>
        {(items) => (
          <Table label={label} rows={items} keyOf={({ id }) => id} columns={end ? { ...columns, Action } : columns} />
        )}
      </Listed>
      {ending && end && (
        <Ask
          title={`${verb} it?`}
          verb={verb}
          isDestructive
          onClose={() => setEnding(undefined)}
          onConfirm={() => end(ending.id)}
        >
          <p>
            <Text>{warningOf(ending)}</Text>
          </p>
        </Ask>
      )}
    </>
  );
}
