import { Link } from '@tanstack/react-router';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { usePageAddress } from '../address.ts';
import { useKeptScroll } from '../data/kept.ts';

interface Props {
  title: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, actions, children }: Props): ReactNode {
  const ref = useKeptScroll<HTMLDivElement>(usePageAddress());
  return (
    // The container is focusable because it scrolls, and may hold nothing else that a keyboard can reach.
    <div ref={ref} className="scroller" tabIndex={0}>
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
        <Link key={path} to={path} activeOptions={{ exact: true }} aria-current={path === current ? 'page' : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}

/**
 * Brings an answer into view when it comes, since the form that asked for it may be longer than the screen. One that was
 * there when the page was opened is left where it is.
 */
export function Reveal({ of: answer, children }: { of: unknown; children: ReactNode }): ReactNode {
  const [ref, [first]] = [useRef<HTMLDivElement>(null), useState(() => answer)];
  useEffect(() => {
    if (answer !== first) ref.current?.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }, [answer]);
  return (
    <div ref={ref} className="stack reveal" hidden={answer === undefined}>
      {children}
    </div>
  );
}
