import type { ReactNode } from 'react';
import { RequestError } from '../../client/index.ts';
import { usePulse } from '../data/pulse.ts';
import type { List } from '../data/use-list.ts';
import type { Tone } from './badge.tsx';
import { explain } from './format.ts';
import { Icon, type IconName } from './icon.tsx';
import { Text } from './text.tsx';

export function Loading(): ReactNode {
  return (
    <p className="empty loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

interface NoticeProps {
  tone: Tone;
  icon: IconName;
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, icon, action, children }: NoticeProps): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={icon} />
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Problem({ text, onRetry }: { text: string | undefined; onRetry?: () => unknown }): ReactNode {
  if (text === undefined) return null;
  return (
    <Notice tone="bad" icon="warning" action={onRetry && <button onClick={() => onRetry()}>Try again</button>}>
      <Text>{text}</Text>
    </Notice>
  );
}

interface LoadedProps<Value> {
  query: { data: Value | undefined; error: Error | null; refetch: () => unknown };
  children: (value: Value) => ReactNode;
}

/** Shows what was last loaded, and says so if that could not be renewed. What is gone, or no longer allowed, is not shown. */
export function Loaded<Value>({ query: { data, error, refetch }, children }: LoadedProps<Value>): ReactNode {
  // The banner says so on every page when the whole server is silent.
  const isAllSilent = usePulse().isError;
  if (data === undefined || (error instanceof RequestError && [403, 404].includes(error.status)))
    return error ? <Problem text={explain(error)} onRetry={refetch} /> : <Loading />;
  return (
    <>
      {error && !isAllSilent && <Problem text={`Not live. ${explain(error)}`} onRetry={refetch} />}
      {children(data)}
    </>
  );
}

interface ListedProps<Page, Item> {
  list: List<Page, Item>;
  empty: ReactNode;
  children: (items: Item[]) => ReactNode;
}

export function Listed<Page, Item>({
  list: { query, items, ref },
  empty,
  children,
}: ListedProps<Page, Item>): ReactNode {
  return (
    <div ref={ref} className="stack">
      <Loaded query={query}>
        {() => (
          <>
            {items.length > 0 ? children(items) : empty}
            {query.hasNextPage && (
              <button
                className="more"
                aria-disabled={query.isFetchingNextPage}
                onClick={() => query.isFetchingNextPage || void query.fetchNextPage()}
              >
                Show more
              </button>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

export function Outdated(): ReactNode {
  return (
    <Notice tone="warn" icon="warning">
      This is the answer to what you had entered before your last change.
    </Notice>
  );
}
