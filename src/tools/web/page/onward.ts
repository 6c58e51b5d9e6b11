import { addressOf, type Element, find, findAll, sourceText, withoutFragment } from './tree.ts';

/** Where a page sends its reader. */
export interface Onward {
  /** The address to go on to, as if by an HTTP redirect. */
  next?: string | undefined;
  note?: string | undefined;
}

export interface Arrival {
  url: string;
  base: string;
  /** The `Refresh` header. */
  refresh: string | undefined;
  /** The page's text, if there is so little that it may be only a notice. */
  notice: string | undefined;
}

/** A longer delay is how a page renews itself or ends a session, and its target may well be the one that signs out. */
const LONGEST_DELAY = 10;
const REFRESH = /^\s*(\d+|(?=\.))[\d.]*(?:$|(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*)))/is;
const SCRIPTED = /\blocation(?:(?:\.href)?\s*=|\.(?:replace|assign)\s*\()\s*(?:(["'`])([^"'`\s]+)\1|[\w"'`])/g;

function isRefresh({ tag, attributes }: Element): boolean {
  return (
    tag === 'meta' &&
    attributes['http-equiv']?.trim().toLowerCase() === 'refresh' &&
    REFRESH.test(attributes.content ?? '')
  );
}

export function onwardOf(root: Element, { url, base, refresh = '', notice }: Arrival): Onward {
  const isElsewhere = (address: string | undefined): address is string =>
    address !== undefined && withoutFragment(address) !== withoutFragment(url);
  const meta = REFRESH.test(refresh) ? undefined : find(root, isRefresh);
  const [, delay, ...spellings] = REFRESH.exec(meta?.attributes.content ?? refresh) ?? [];
  const target = addressOf(spellings.find(Boolean), meta ? base : url);
  if (isElsewhere(target)) {
    const seconds = Number(delay);
    // A page with content of its own stays, unless a person would have no time to read it.
    const isFallback = find(
      root,
      (each) => each.tag === 'noscript' && find(each, (inner) => inner === meta) !== undefined,
    );
    const leaves = notice === undefined ? seconds <= 1 && !isFallback : seconds <= LONGEST_DELAY;
    if (leaves && /^https?:/.test(target))
      return {
        next: target,
        note:
          notice && (seconds > 1 || notice.length > 200)
            ? `[${url} redirected here, after showing: ${notice}]`
            : undefined,
      };
    const when = isFallback ? 'Without JavaScript' : `After ${seconds} seconds`;
    return { note: `[${when}, a browser goes on to ${target} . To follow, call again with that URL.]` };
  }
  if (notice === undefined) return {};
  if (delay !== undefined)
    return { note: `[The page reloads itself after ${Number(delay)} seconds, and may then say more.]` };

  // Only running a script would tell whether it redirects, so its targets are named and not followed.
  const scripts = findAll(root, ({ tag, attributes }) => tag === 'script' || attributes.onload !== undefined);
  const moves = scripts.flatMap((each) => [...(each.attributes.onload ?? sourceText(each)).matchAll(SCRIPTED)]);
  const canonical = find(root, ({ tag, attributes }) => tag === 'link' && attributes.rel === 'canonical')?.attributes
    .href;
  const targets = [...new Set(moves.map((move) => addressOf(move[2] ?? canonical, base)).filter(isElsewhere))];
  if (targets.length > 0)
    return {
      note: `[A script, which this tool does not run, may go on to ${targets.join(' or ')} . To follow, call again with that URL.]`,
    };
  return scripts.length > 0 && notice !== ''
    ? { note: '[The page has little text, and has scripts, which this tool does not run. call_api gives its HTML.]' }
    : {};
}
