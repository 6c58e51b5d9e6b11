import { useMatch, useSearch } from '@tanstack/react-router';

/** The page is at `/console/` under the server's own address, with any prefix. */
export const serverUrl: string = new URL('..', location.href).href;

/** What follows the `?` of an address. Every value is text, so that the session `007` never becomes a number. */
export type Search = Record<string, string | undefined>;

export function parseSearch(text: string): Search {
  return Object.fromEntries([...new URLSearchParams(text)].filter(([, value]) => value !== ''));
}

export function stringifySearch(search: Search): string {
  const given = Object.entries(search).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
}

export const usePageSearch = (): Search => useSearch({ strict: false });

/** The address of the page that this component is on. It does not change while the router is on its way to another. */
export const usePageAddress = (): string =>
  useMatch({ strict: false, select: ({ pathname, search }) => pathname + stringifySearch(search) });
