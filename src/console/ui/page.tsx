import { type ReactNode, useEffect, useRef } from 'react';
import { linkTo } from '../address.ts';

interface Props {
  title: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, actions, children }: Props): ReactNode {
  return (
    // The container is focusable because it scrolls, and may hold nothing else that a keyboard can reach.
    <div className="scroller" tabIndex={0}>
      <div className="page stack">
        <div className="heading">
          <h1>{title}</h1>
          <div className="row">{actions}</div>
        </div>
        {children}
      </div>
    </div>
  );
}

export function Card({ title, actions, children }: Props): ReactNode {
  return (
    <section className="card stack">
      <div className="heading">
        <h2>{title}</h2>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

export function Part({ title, children }: Omit<Props, 'actions'>): ReactNode {
  return (
    <section className="part">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

interface TabsProps {
  label: string;
  /** Maps each tab's path to its title. */
  tabs: Record<string, ReactNode>;
  current: string;
}

export function Tabs({ label, tabs, current }: TabsProps): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(tabs).map(([path, title]) => (
        <a key={path} href={linkTo(path)} aria-current={path === current ? 'page' : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

/** Brings an answer into view when it appears, since the form that asked for it may be longer than the screen. */
export function Reveal({ children }: { children: ReactNode }): ReactNode {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    ref.current?.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }, []);
  return (
    <div ref={ref} className="stack reveal">
      {children}
    </div>
  );
}
