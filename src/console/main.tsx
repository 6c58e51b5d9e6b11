import type { ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { SessionContext } from './session/session.ts';
import { SignIn } from './session/sign-in.tsx';
import { useSignIn } from './session/use-sign-in.ts';
import { Shell } from './shell.tsx';
import { Loading } from './ui/states.tsx';

function App(): ReactNode {
  const { session, isStarting, problem, signIn } = useSignIn();
  if (isStarting) return <Loading />;
  if (session === undefined) return <SignIn problem={problem} onSignIn={signIn} />;
  return (
    <SessionContext value={session}>
      <Shell />
    </SessionContext>
  );
}

const root = document.querySelector('#root');
if (root) createRoot(root).render(<App />);
