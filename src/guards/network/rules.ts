import { validateHeaderName, validateHeaderValue } from 'node:http';
import { refuseToStart } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { covers, type HostPattern, type Place, parseHost, placeOf } from './addresses.ts';
import type { NetworkSettings } from './settings.ts';

export interface NetworkRules {
  allowed: HostPattern[];
  safe: HostPattern[];
  credentials: { pattern: HostPattern; headers: Record<string, string> }[];
}

const MAX_URL = 16_384;

export function compileRules(settings: NetworkSettings): NetworkRules {
  const faults: string[] = [];
  const read = (path: string, text: string): HostPattern[] => {
    const pattern = parseHost(text);
    if (pattern === undefined)
      faults.push(
        `network.${path}: ${quote(text)} is not a host. Write it as example.com or 10.0.0.5:8080, with no path`,
      );
    return pattern ? [pattern] : [];
  };
  const rules = {
    allowed: settings.allow_private.flatMap((text, at) => read(`allow_private[${at}]`, text)),
    safe: settings.safe_hosts.flatMap((text, at) => read(`safe_hosts[${at}]`, text)),
    credentials: Object.entries(settings.credentials).flatMap(([host, headers]) => {
      if (!Object.entries(headers).every(isHeader))
        faults.push(`network.credentials.${host}: a header has a character that HTTP does not allow`);
      return read('credentials', host).map((pattern) => ({ pattern, headers }));
    }),
  };
  if (faults.length > 0) throw refuseToStart('The network settings have faults', faults);
  return rules;
}

function isHeader([name, value]: [string, string]): boolean {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value.trim());
    return true;
  } catch {
    return false;
  }
}

export function readUrl(given: string | URL, base?: URL): URL {
  const text = String(given);
  const url = text.length > MAX_URL ? null : URL.parse(text, base?.href);
  if (url === null || !/^https?:$/.test(url.protocol))
    throw new ToolError(
      `${quote(text)} is not a URL that can be fetched. It must start with http:// or https://, and have at most ${MAX_URL} characters.`,
    );
  // The parser would drop or replace these without a word, and another address would be fetched.
  if (base === undefined && (/[\t\n\r]/.test(text.trim()) || !text.isWellFormed()))
    throw new ToolError('A URL may not hold a tab, a line break or half of a character. Write a line break as %0A.');
  if (url.username || url.password)
    throw new ToolError('A URL may not hold a user name or a password. Leave them out.');
  return url;
}

export function notPublic({ host, port }: Place): ToolError {
  const written = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  return new ToolError(
    `${written} is not a public address, so it is refused. The user can list it under network.allow_private.`,
  );
}

/** Never in the clear over the internet, and with no port stated, only to the usual one. */
export function credentialsFor({ credentials, allowed }: NetworkRules, url: URL): [string, string][] {
  const place = placeOf(url);
  if (url.protocol !== 'https:' && !covers(allowed, place)) return [];
  return credentials
    .filter(({ pattern }) => covers([pattern], place) && (pattern.port !== undefined || url.port === ''))
    .flatMap(({ headers }) => Object.entries(headers));
}
