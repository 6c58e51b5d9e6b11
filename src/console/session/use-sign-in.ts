import type { QueryClient } from '@tanstack/react-query';
import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { type Client, RequestError } from '../../client/index.ts';
import { transportOf } from '../../client/transport.ts';
import type { SignInOffer } from '../../contract/access.ts';
import { explainSignInFault } from '../../contract/sign-in.ts';
import { serverUrl } from '../address.ts';
import { createCache } from '../data/cache.ts';
import { keepFor } from '../data/kept.ts';
import { explain } from '../ui/format.ts';
import { connect } from './connect.ts';
import { endSignIn, readOffer } from './provider.ts';
import type { ConsoleSession } from './session.ts';
import { forgetKey, onSignOutElsewhere, signOutOtherTabs, storedKey, storeKey } from './stored-key.ts';

// A sign-in link and the identity provider put their own things after the `#`, which the router never sees.

export function onHashChange(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

/** Removes the code of a sign-in link from the URL, and so from the browser's history, and returns it. */
function takeCode(): string | undefined {
  const code = /^#code=(.*)/.exec(location.hash)?.[1];
  if (code !== undefined) history.replaceState(null, '', '#/');
  return code;
}

async function redeem(code: string): Promise<string> {
  const { send } = transportOf({ url: serverUrl, retries: 0 });
  return (await send<{ key: string }>({ method: 'POST', path: '/console/sign-in', body: { code } })).key;
}

/** The same for the fault of a sign-in that failed. The page that the person had wanted stays. */
function takeFault(): string | undefined {
  const [, fault, page = '#/'] = /^#fault=(\w*)(#\/.*)?/.exec(location.hash) ?? [];
  if (fault !== undefined) history.replaceState(null, '', page);
  return fault === undefined ? undefined : explainSignInFault(fault);
}

interface State {
  /** Each has a cache of its own, so that nobody is shown what an earlier visitor had loaded. */
  session?: ConsoleSession & { cache: QueryClient };
  isStarting?: boolean;
  problem?: string;
}

const REFUSED = 'You were signed out, because the server no longer accepts your key. Sign in with another.';
const ENDED = 'Your sign-in has ended. Sign in again.';
const ELSEWHERE = 'You signed out in another tab.';
const UNKNOWN = 'The server does not accept this key. Check that it is whole, and has not been revoked.';

const isRefusal = (error: unknown): boolean => error instanceof RequestError && error.status === 401;

export function useSignIn(): State & {
  offer: SignInOffer | undefined;
  signIn: (key: string, isKept: boolean) => Promise<void>;
} {
  const [state, setState] = useState<State>({ isStarting: true });
  const [offer, setOffer] = useState<SignInOffer>();
  // A late 401 for an earlier key must not end the present session.
  const present = useRef<Client>(undefined);

  function leave(problem?: string): void {
    present.current = undefined;
    forgetKey();
    setState({ problem });
  }

  /** With no key, the browser's cookie stands in. */
  async function open(key?: string): Promise<void> {
    const client = connect(key, () => present.current === client && leave(key === undefined ? ENDED : REFUSED));
    const me = await client.me();
    present.current = client;
    async function signOut(): Promise<void> {
      // A cookie that a key has been hiding would sign the next visitor in.
      if (key === undefined || (await readOffer().catch(() => undefined))?.has_cookie) await endSignIn();
      leave();
      keepFor(undefined);
      signOutOtherTabs();
    }
    keepFor(me.name);
    setState({ session: { client, me, signOut, cache: createCache() } });
  }

  async function signIn(key: string, isKept: boolean): Promise<void> {
    try {
      await open(key);
      storeKey(key, isKept);
    } catch (error) {
      setState({ problem: isRefusal(error) ? UNKNOWN : explain(error) });
    }
  }

  const start = useEffectEvent(async (code: string | undefined) => {
    setState({ isStarting: true });
    let problem = takeFault();
    const hasFailed = problem !== undefined;
    const offered = await readOffer().catch(() => undefined);
    setOffer(offered);
    try {
      if (code !== undefined) return await signIn(await redeem(code), false);
    } catch (error) {
      problem = explain(error);
    }
    const key = storedKey() ?? undefined;
    if (hasFailed || (key === undefined && !offered?.has_cookie)) return setState({ problem });
    await open(key).catch((error) =>
      isRefusal(error) ? leave(key === undefined ? ENDED : REFUSED) : setState({ problem: explain(error) }),
    );
  });

  useEffect(() => {
    void start(takeCode());
    return onHashChange(() => {
      const code = takeCode();
      if (code !== undefined) void start(code);
    });
  }, []);

  const leaveToo = useEffectEvent(() => {
    if (present.current === undefined) return;
    leave(ELSEWHERE);
    keepFor(undefined);
  });
  useEffect(() => onSignOutElsewhere(() => leaveToo()), []);

  return { ...state, offer, signIn };
}
