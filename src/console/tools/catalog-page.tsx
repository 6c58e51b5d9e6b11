import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { ToolList } from '../../contract/catalog.ts';
import { hasRole } from '../../contract/principal.ts';
import { usePageSearch } from '../address.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { type Filter, FilterField, useSetFilters } from '../ui/filters.tsx';
import { Page, Tabs } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Table } from '../ui/table.tsx';
import { Text } from '../ui/text.tsx';
import { useCatalog } from './use-tool.ts';

function Catalog({ list, search }: { list: ToolList; search: string }): ReactNode {
  const words = search.toLowerCase().split(/\s+/);
  const matches = (...texts: string[]): boolean => words.every((word) => texts.join(' ').toLowerCase().includes(word));
  const tools = list.tools.filter((tool) => matches(tool.name, tool.category, tool.description, ...tool.tags));
  const unavailable = list.unavailable.filter((tool) => matches(tool.name, tool.category));
  return (
    <>
      {tools.length === 0 ? (
        <Empty icon="search" title="No tool to show">
          {search ? 'Try fewer words.' : 'Your key was given none that is available. Ask an admin.'}
        </Empty>
      ) : (
        <ul className="catalog" aria-label="Tools">
          {tools
            .toSorted((a, b) => a.category.localeCompare(b.category))
            .map(({ name, category, description, risk }) => (
              <li key={name}>
                <Link className="card" to="/tools/$name" params={{ name }}>
                  <span className="heading">
                    <b>
                      <Text>{name}</Text>
                    </b>
                    <Mark word={risk} />
                  </span>
                  <p>
                    <Text>{description}</Text>
                  </p>
                  <small>
                    <Text>{category}</Text>
                  </small>
                </Link>
              </li>
            ))}
        </ul>
      )}
      {unavailable.length > 0 && (
        <>
          <h2>Not available</h2>
          <Table
            label="Tools that are not available"
            rows={unavailable}
            columns={{ Tool: (tool) => tool.name, Category: (tool) => tool.category, Why: (tool) => tool.reason }}
          />
        </>
      )}
    </>
  );
}

const WORDS: Filter = { name: 'q', label: 'Search tools', takes: 'words' };

export function CatalogPage(): ReactNode {
  const { q: search = '' } = usePageSearch();
  return (
    <Page title="Tools" actions={<ToolTabs current="/tools" />}>
      <FilterField filter={WORDS} value={search} onChange={useSetFilters()} />
      <Loaded query={useCatalog()}>{(list) => <Catalog list={list} search={search} />}</Loaded>
    </Page>
  );
}

export function ToolTabs({ current }: { current: '/tools' | '/arena' }): ReactNode {
  const { me } = useSession();
  return (
    hasRole(me, 'agent') && <Tabs label="Tools" tabs={{ '/tools': 'Catalog', '/arena': 'Arena' }} current={current} />
  );
}
