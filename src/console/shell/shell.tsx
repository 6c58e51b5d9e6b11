import { Link, Outlet, useLocation } from '@tanstack/react-router';
import { type ReactNode, useEffect } from 'react';
import type { Search } from '../address.ts';
import { keep, useKept } from '../data/kept.ts';
import { useAction } from '../data/use-action.ts';
import { useNotifications } from '../inbox/notifications.tsx';
import { useInbox } from '../inbox/use-queue.ts';
import { useSession } from '../session/session.ts';
import { count } from '../ui/format.ts';
import { Icon, Logo } from '../ui/icon.tsx';
import { Page } from '../ui/page.tsx';
import { Text } from '../ui/text.tsx';
import { Banners } from './banners.tsx';
import { type Section, sectionAt, sectionsFor } from './sections.ts';

/** The bar of a phone has room for this many sections, of which the last may be More. */
const ON_A_PHONE = 5;

const overflowOf = (sections: readonly Section[]): Section[] =>
  sections.length > ON_A_PHONE ? sections.slice(ON_A_PHONE - 1) : [];

interface LinkProps {
  section: Section;
  isCurrent?: boolean;
  className?: string | undefined;
  children?: ReactNode;
}

/** It leads to the section's list with the filters that it was left with. */
function SectionLink({ section: { path, icon, title }, isCurrent, className, children }: LinkProps): ReactNode {
  const [last] = useKept<{ to: string; search: Search }>(`last ${path}`);
  return (
    <Link
      to={last?.to ?? path}
      search={last?.search ?? {}}
      className={className}
      aria-current={isCurrent ? 'page' : undefined}
    >
      <Icon name={icon} />
      {title}
      {children}
    </Link>
  );
}

export function Shell(): ReactNode {
  const { me, signOut } = useSession();
  const leaving = useAction(signOut);
  const { pathname, search } = useLocation();
  const [sections, current] = [sectionsFor(me), sectionAt(pathname, me)];
  const overflow = overflowOf(sections).map(({ path }) => path);
  const { data: inbox } = useInbox(sectionAt('/inbox', me) !== undefined);
  const waiting = inbox?.decidable ?? 0;
  useNotifications(inbox);

  useEffect(() => {
    document.title = `${waiting > 0 ? `(${count(waiting)}) ` : ''}${current ? `${current.title} · ` : ''}Toolbooth`;
  }, [waiting, current?.title]);

  useEffect(() => {
    const path = current?.path;
    const hasTabs = path === '/dashboard' || path === '/admin';
    const isList = pathname === path || hasTabs || (path === '/inbox' && pathname !== '/inbox/unknown');
    if (isList) keep(`last ${path}`, { to: hasTabs ? pathname : path, search });
  }, [pathname, search, current?.path]);

  return (
    <div className="shell">
      <header className="side">
        <span className="brand">
          <Logo /> Toolbooth
        </span>
        <nav aria-label="Pages">
          {sections.map((section) => (
            <SectionLink
              key={section.path}
              section={section}
              isCurrent={section.path === current?.path}
              className={overflow.includes(section.path) ? 'desk-only' : undefined}
            >
              {section.path === '/inbox' && waiting > 0 && (
                <span className="count">{waiting > 999 ? '999+' : waiting}</span>
              )}
            </SectionLink>
          ))}
          {overflow.length > 0 && (
            <Link
              to="/more"
              className="phone-only"
              aria-current={overflow.includes(current?.path ?? '') ? 'page' : undefined}
            >
              <Icon name="more" />
              More
            </Link>
          )}
        </nav>
        <div className="who">
          <span title={me.name}>
            <Text>{me.name}</Text>
            <small>
              <Text>{[...me.roles, ...me.groups].join(', ')}</Text>
            </small>
          </span>
          <button className="quiet" onClick={() => leaving.run()} aria-label="Sign out" title="Sign out">
            <Icon name="leave" />
          </button>
        </div>
      </header>
      <main>
        <Banners problem={leaving.problem && `You are still signed in. ${leaving.problem}`} />
        <Outlet />
      </main>
    </div>
  );
}

export function MorePage(): ReactNode {
  return (
    <Page title="More">
      <nav className="menu" aria-label="More pages">
        {overflowOf(sectionsFor(useSession().me)).map((section) => (
          <SectionLink key={section.path} section={section} />
        ))}
      </nav>
    </Page>
  );
}
