import { type RefObject, useCallback, useLayoutEffect, useRef, useSyncExternalStore } from 'react';
import { serverUrl } from '../address.ts';
import { isJsonObject } from '../../contract/fields.ts';

// What a person has typed, ticked or scrolled to outlasts the dialog or the page that it was in. It passes through the tab's
// storage only while the page is being reloaded, or is away at the identity provider. So every value must be plain JSON.

const STORED = `toolbooth kept ${serverUrl}`;
/** The bundle's name changes with its code, and another version may keep other shapes. */
const VERSION = import.meta.url;

const values = new Map<string, unknown>();
const listeners = new Set<() => void>();
let keeper: string | undefined;

/** For work that may throw, as any use of storage does in a browser that blocks it or has no room in it. */
export function orNull<Value>(work: () => Value): Value | null {
  try {
    return work();
  } catch {
    return null;
  }
}

orNull(() => {
  const stored = JSON.parse(sessionStorage.getItem(STORED) ?? '{}');
  sessionStorage.removeItem(STORED);
  if (stored.version !== VERSION) return;
  keeper = stored.keeper;
  for (const [name, value] of stored.values) values.set(name, value);
});

addEventListener('pagehide', () => {
  // A form takes `unset` for a field that nobody has filled in.
  const withoutSecrets = (_: string, value: unknown): unknown =>
    isJsonObject(value) && value.isSecret === true ? (value.instead ?? { kind: 'unset' }) : value;
  const stored = { version: VERSION, keeper, values: [...values] };
  if (values.size > 0) orNull(() => sessionStorage.setItem(STORED, JSON.stringify(stored, withoutSecrets)));
});

/** Names whose work is kept from now on. What anyone else had typed is forgotten. */
export function keepFor(person: string | undefined): void {
  if (person !== keeper) values.clear();
  keeper = person;
}

// Only the code that owns a name writes under it, so the value has the type that it asks for.
export const readKept = <Value>(name: string): Value | undefined => values.get(name) as Value | undefined;

export function keep(name: string, value: unknown): void {
  if (value === undefined) values.delete(name);
  else values.set(name, value);
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Like `useState`, under a name. The value is undefined until it is set. */
export function useKept<Value>(name: string): [Value | undefined, (value: Value | undefined) => void] {
  const value = useSyncExternalStore(subscribe, () => readKept<Value>(name));
  return [value, useCallback((next: Value | undefined) => keep(name, next), [name])];
}

/** Gives a ref for an element that scrolls, which then comes back to where it was under this name. */
export function useKeptScroll<Scroller extends HTMLElement>(name: string, isShown = true): RefObject<Scroller | null> {
  const ref = useRef<Scroller>(null);
  useLayoutEffect(() => {
    const element = ref.current;
    if (element === null || !isShown) return undefined;
    element.scrollTop = readKept<number>(`scroll ${name}`) ?? 0;
    const note = (): void => void values.set(`scroll ${name}`, element.scrollTop);
    element.addEventListener('scroll', note);
    return () => element.removeEventListener('scroll', note);
  }, [name, isShown]);
  return ref;
}
