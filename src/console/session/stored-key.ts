import { serverUrl } from '../address.ts';
import { orNull } from '../data/kept.ts';

// Two servers may be mounted under one origin, and neither should get the other's key. If the browser blocks storage, a key
// lasts until the page is reloaded.
const KEY = `toolbooth key ${serverUrl}`;
/** Each sign-out puts a new value here, for all tabs. A tab notes the one that it signed in under, so it also hears of one that it slept through. */
const SIGN_OUT = `toolbooth sign-out ${serverUrl}`;

export function storedKey(): string | null {
  return orNull(() => {
    const isCurrent = sessionStorage.getItem(SIGN_OUT) === localStorage.getItem(SIGN_OUT);
    if (!isCurrent) sessionStorage.removeItem(KEY);
    return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  });
}

export function storeKey(key: string, isKept: boolean): void {
  forgetKey();
  orNull(() => {
    const last = localStorage.getItem(SIGN_OUT);
    if (last !== null) sessionStorage.setItem(SIGN_OUT, last);
    (isKept ? localStorage : sessionStorage).setItem(KEY, key);
  });
}

export function forgetKey(): void {
  orNull(() => {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
    sessionStorage.removeItem(SIGN_OUT);
  });
}

export function signOutOtherTabs(): void {
  orNull(() => localStorage.setItem(SIGN_OUT, String(Math.random())));
}

export function onSignOutElsewhere(listener: () => void): () => void {
  const onStorage = ({ key }: StorageEvent): void => {
    if (key === SIGN_OUT) listener();
  };
  addEventListener('storage', onStorage);
  return () => removeEventListener('storage', onStorage);
}
