import {
  type AnyRouter,
  createHashHistory,
  createRootRoute,
  createRoute,
  createRouter,
  Navigate,
} from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { hasRole, type Identity } from '../contract/principal.ts';
import { parseSearch, stringifySearch } from './address.ts';
import { AdminPage, MyKeysPage } from './admin/admin-page.tsx';
import { AuditPage } from './audit/audit-page.tsx';
import { EventPage } from './audit/event-page.tsx';
import { CallPage } from './calls/call-page.tsx';
import { CallsPage } from './calls/calls-page.tsx';
import { ConversationPage } from './calls/conversation-page.tsx';
import { DashboardPage } from './dashboard/dashboard-page.tsx';
import { InboxPage } from './inbox/inbox-page.tsx';
import { UnknownCallsPage } from './inbox/unknown-calls.tsx';
import { BudgetsPage } from './operations/budgets-page.tsx';
import { DraftPage, DraftsPage } from './operations/drafts-page.tsx';
import { ProcessesPage } from './operations/processes.tsx';
import { SystemPage } from './operations/system-page.tsx';
import { useSession } from './session/session.ts';
import { sectionAt, sectionsFor } from './shell/sections.ts';
import { MorePage, Shell } from './shell/shell.tsx';
import { ArenaPage } from './tools/arena-page.tsx';
import { CatalogPage } from './tools/catalog-page.tsx';
import { ToolPage } from './tools/tool-page.tsx';
import { Page } from './ui/page.tsx';
import { Empty, Problem } from './ui/states.tsx';

const anyone = (): boolean => true;

/** A page is for those who have its section, unless it names others. Notices link to `/inbox/ID` and `/calls/ID`. */
const PAGES: readonly [path: string, View: () => ReactNode, isFor?: (me: Identity) => boolean][] = [
  ['/', Home, anyone],
  ['/more', MorePage, anyone],
  ['/inbox/{-$id}', InboxPage],
  ['/inbox/unknown', UnknownCallsPage, (me) => hasRole(me, 'admin')],
  ['/calls', CallsPage],
  ['/calls/$id', CallPage, anyone],
  ['/conversation', ConversationPage, anyone],
  ['/dashboard/{-$period}', DashboardPage],
  ['/tools', CatalogPage],
  ['/tools/$name', ToolPage],
  ['/arena', ArenaPage, (me) => hasRole(me, 'agent')],
  ['/audit', AuditPage],
  ['/audit/$position', EventPage],
  ['/budgets', BudgetsPage],
  ['/drafts', DraftsPage],
  ['/drafts/$id', DraftPage],
  ['/processes', ProcessesPage],
  ['/system', SystemPage],
  ['/keys', MyKeysPage],
  ['/admin/{-$part}', AdminPage],
];

function Home(): ReactNode {
  const [first] = sectionsFor(useSession().me);
  return first ? <Navigate to={first.path} replace /> : <NoPage />;
}

function NoPage(): ReactNode {
  return (
    <Page title="Not available">
      <Empty icon="lock" title="Your key has no page at this address">
        Choose a page from the menu, or sign in with a key that has another role.
      </Empty>
    </Page>
  );
}

function build(): AnyRouter {
  const root = createRootRoute({ component: Shell });
  const routes = PAGES.map(([path, View, isFor = (me) => sectionAt(path, me) !== undefined]) =>
    createRoute({
      getParentRoute: () => root,
      path,
      component: () => (isFor(useSession().me) ? <View /> : <NoPage />),
      // The inbox keeps its list while it goes from one request to the next.
      remountDeps: ({ params }) => View !== InboxPage && params,
    }),
  );
  return createRouter({
    routeTree: root.addChildren(routes),
    // The server may be mounted under any prefix, and then needs no route for each page.
    history: createHashHistory(),
    parseSearch,
    stringifySearch,
    defaultNotFoundComponent: NoPage,
    defaultErrorComponent: ({ error }) => (
      <Page title="This page cannot be shown">
        <Problem text={String(error)} onRetry={() => location.reload()} />
      </Page>
    ),
  });
}

let router: AnyRouter | undefined;

/** The router takes over the address, so it is made only once signing in has done with that. */
export const openRouter = (): AnyRouter => (router ??= build());
