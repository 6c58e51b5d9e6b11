import type { ReactNode } from 'react';
import type { Tone } from './badge.tsx';
import { Icon, type IconName } from './icon.tsx';
import { Text } from './text.tsx';
import type { LoadState } from './use-load.ts';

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

export function Problem({ text, onRetry }: { text: string | undefined; onRetry?: () => void }): ReactNode {
  if (text === undefined) return null;
  return (
    <Notice tone="bad" icon="warning" action={onRetry && <button onClick={onRetry}>Try again</button>}>
      <Text>{text}</Text>
    </Notice>
  );
}

interface LoadedProps<Value> {
  load: LoadState<Value>;
  children: (value: Value) => ReactNode;
}

export function Loaded<Value>({ load: { value, problem, reload }, children }: LoadedProps<Value>): ReactNode {
  return (
    <>
      <Problem text={problem} onRetry={reload} />
      {value === undefined ? problem === undefined && <Loading /> : children(value)}
    </>
  );
}
