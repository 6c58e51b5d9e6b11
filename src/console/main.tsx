import { QueryClientProvider, useQuery } from '@tanstack/react-query';
import { RouterProvider } from '@tanstack/react-router';
import { type ReactNode, useMemo, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import { createCache } from './data/cache.ts';
import { openRouter } from './router.tsx';
import { terminalIn } from './session/provider.ts';
import { type ConsoleSession, SessionContext } from './session/session.ts';
import { SignIn, TerminalSignIn } from './session/sign-in.tsx';
import { onHashChange, useSignIn } from './session/use-sign-in.ts';
import { Loading } from './ui/states.tsx';

/** How often the roles and groups are read again. The provider or a reload may change them at any time. */
const RIGHTS_MS = 30_000;

function SignedIn({ session }: { session: ConsoleSession }): ReactNode {
  const { data: me } = useQuery({
    queryKey: ['me'],
    queryFn: () => session.client.me(),
    initialData: session.me,
    staleTime: RIGHTS_MS,
    refetchInterval: RIGHTS_MS,
  });
  return (
    <SessionContext value={useMemo(() => ({ ...session, me }), [session, me])}>
      <RouterProvider router={openRouter()} />
    </SessionContext>
  );
}

function App(): ReactNode {
  const { session, offer, isStarting, problem, signIn } = useSignIn();
  const terminal = terminalIn(useSyncExternalStore(onHashChange, () => location.hash));
  if (isStarting) return <Loading />;
  if (terminal && offer?.provider) return <TerminalSignIn offer={offer} terminal={terminal} />;
  if (session === undefined) return <SignIn offer={offer} problem={problem} onSignIn={signIn} />;
  return (
    <QueryClientProvider client={session.cache}>
      <SignedIn session={session} />
    </QueryClientProvider>
  );
}

const root = document.querySelector('#root');
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={createCache()}>
      <App />
    </QueryClientProvider>,
  );
}
