import { type ReactNode, useRef } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { RISKS } from '../../contract/risk.ts';
import type { Search } from '../address.ts';
import { useNow } from '../data/clock.ts';
import { useKept, useKeptScroll } from '../data/kept.ts';
import { useSession } from '../session/session.ts';
import { ATTRIBUTE, anyOf, CALLER, type Filter, FilterField, SESSION, TOOL, useSetFilters } from '../ui/filters.tsx';
import { count, timeLeft } from '../ui/format.ts';
import { Empty, Loaded } from '../ui/states.tsx';
import { RequestRow } from './request-row.tsx';
import { useShortcuts } from './shortcuts.tsx';
import { barsOf, isPending } from './standing.ts';
import { MAX_ROWS, type Queue } from './use-queue.ts';
import { type InboxSelection, setTicks, tick } from './use-selection.ts';

const WORDS: Filter = { name: 'q', label: 'Search', takes: 'words', placeholder: 'Search requests' };
const EXACT: readonly Filter[] = [
  CALLER,
  TOOL,
  SESSION,
  ATTRIBUTE,
  { name: 'risk', label: 'Risk', takes: anyOf(RISKS.filter((risk) => risk !== 'blocked')) },
];
export const FILTERS: readonly Filter[] = [WORDS, ...EXACT];

function QueueFilters({ search }: { search: Search }): ReactNode {
  // The open request may not match the new filter, so it is closed.
  const setFilters = useSetFilters('/inbox');
  const [isOpen = false, setOpen] = useKept<boolean>('inbox filters open');
  const ref = useRef<HTMLDivElement>(null);
  useShortcuts({ '/': () => ref.current?.querySelector('input')?.select() });
  const set = EXACT.filter(({ name }) => search[name] !== undefined).length;
  return (
    <div
      ref={ref}
      role="search"
      className="queue-filters"
      // Leaving the field gives the keys back to the shortcuts.
      onKeyDown={({ key, target }) => {
        if (key === 'Enter' && target instanceof HTMLInputElement) target.blur();
      }}
    >
      <FilterField filter={WORDS} value={search.q} onChange={setFilters} />
      <button className={set > 0 ? 'primary' : undefined} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        Filters{set > 0 && ` (${set})`}
      </button>
      {isOpen && (
        <div className="filters">
          {EXACT.map((filter) => (
            <FilterField key={filter.name} filter={filter} value={search[filter.name]} onChange={setFilters} />
          ))}
          {Object.keys(search).length > 0 && (
            <button
              className="quiet"
              onClick={() => setFilters(Object.fromEntries(FILTERS.map(({ name }) => [name, undefined])))}
            >
              Clear
            </button>
          )}
        </div>
      )}
    </div>
  );
}

interface Props {
  queue: Queue;
  search: Search;
  selection: InboxSelection;
  ticked: ReadonlySet<string>;
  isShown: boolean;
  onDecide: () => void;
}

export function QueuePane({ queue, search, selection, ticked, isShown, onDecide }: Props): ReactNode {
  const [{ me }, now] = [useSession(), useNow()];
  const { mine = [], others = [], pending = 0, decidable = 0 } = queue.query.data ?? {};
  const items = [...mine, ...others];
  const scroller = useKeptScroll<HTMLDivElement>(`queue ${JSON.stringify(search)}`, isShown);
  const [open, chosen] = [items.filter(isPending), items.filter(({ id }) => ticked.has(id))];
  const isTickable = (each: Approval): boolean => barsOf(each, me).deny === undefined;
  const hasMore = pending > open.length;
  const isAll = chosen.length > 0 && !hasMore && open.filter(isTickable).every(({ id }) => ticked.has(id));

  async function tickAll(): Promise<void> {
    if (isAll) return setTicks([]);
    const rows = hasMore ? await queue.widen(MAX_ROWS) : queue.query.data;
    if (rows) setTicks([...rows.mine, ...rows.others].filter(isTickable).map(({ id }) => id));
  }
  useShortcuts({ t: (event) => event.repeat || void tickAll() });

  const rowsOf = (part: readonly Approval[]): ReactNode =>
    part.map((approval) => (
      <RequestRow
        key={approval.id}
        approval={approval}
        timeLeft={isPending(approval) ? timeLeft(approval.expires_at, now) : ''}
        isSelected={approval.id === selection.markedId}
        isTicked={ticked.has(approval.id)}
        onOpen={selection.open}
        onTick={tick}
      />
    ));
  const total = `${count(pending)} ${Object.keys(search).length > 0 ? 'matching' : 'waiting'}`;
  return (
    <section className="queue" aria-label="Queue" hidden={!isShown}>
      <QueueFilters search={search} />
      <div className="queue-head">
        <label>
          <input
            type="checkbox"
            aria-label="Tick all that match"
            aria-keyshortcuts="t"
            checked={isAll}
            disabled={!hasMore && !open.some(isTickable)}
            onChange={() => void tickAll()}
          />
        </label>
        <small>{queue.query.data && (decidable < pending ? `${total}, ${count(decidable)} for you` : total)}</small>
        {open.length < items.length && (
          <button className="quiet" onClick={queue.sweep}>
            Clear decided
          </button>
        )}
      </div>
      <div ref={scroller} className="rows">
        <Loaded query={queue.query}>
          {() => (
            <>
              {items.length === 0 && (
                <Empty
                  icon="search"
                  title={Object.keys(search).length > 0 ? 'No request matches' : 'Nothing is waiting'}
                >
                  One that does will appear here at once.
                </Empty>
              )}
              {mine.length > 0 && <ul aria-label="Requests">{rowsOf(mine)}</ul>}
              {others.length > 0 && (
                <>
                  <h2>For other people</h2>
                  <ul aria-label="Requests for other people">{rowsOf(others)}</ul>
                </>
              )}
            </>
          )}
        </Loaded>
      </div>
      {(chosen.length > 0 || hasMore) && (
        <footer>
          {chosen.length > 0 ? (
            <>
              <button className="primary" onClick={onDecide}>
                Decide {count(chosen.length)} <kbd aria-hidden>B</kbd>
              </button>
              <button className="quiet" onClick={() => setTicks([])}>
                Untick
              </button>
            </>
          ) : (
            <small>{`Oldest ${count(open.length)} of ${count(pending)}`}</small>
          )}
          {hasMore && items.length < MAX_ROWS && (
            <button className="quiet" onClick={() => void queue.widen()}>
              Show more
            </button>
          )}
        </footer>
      )}
    </section>
  );
}
