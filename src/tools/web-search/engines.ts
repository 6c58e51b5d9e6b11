import { type Download, textOf } from '../../guards/network/download.ts';
import { child, listOf, namesOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import { ask, type Service, unexpected } from './ask.ts';
import type { BraveSettings, SearxngSettings } from './settings.ts';

/** `title` and `snippet` may hold markup. */
export interface Hit {
  title: string;
  url: string;
  snippet: string;
}

export interface SearchEngine {
  url: string;
  search: (query: string, count: number, signal: AbortSignal) => Promise<Hit[]>;
}

function hitsOf(results: unknown, snippetName: string): Hit[] {
  return listOf(results).flatMap((result) => {
    const text = (name: string): string => namesOf([child(result, name)]).join('');
    return text('url') ? { title: text('title'), url: text('url'), snippet: text(snippetName) } : [];
  });
}

const SEARXNG_HINTS: Record<number, string> = {
  302: 'SearXNG redirects a query that has "!!" in it. Otherwise ask the user to check search.searxng.url.',
  401: 'Ask the user to check search.searxng.authorization.',
  403: 'SearXNG refuses JSON until `json` is listed under search.formats in its own settings.yml. Tell the user.',
  429: "SearXNG's limiter refused this server. Try later, or ask the user to put it on the limiter's pass list.",
};

export function searxng({ url, authorization }: SearxngSettings): SearchEngine {
  const service: Service = {
    url: url.replace(/\/search\/?$/, ''),
    setting: 'search.searxng.url',
    headers: authorization === undefined ? {} : { authorization },
    hint: ({ status }) => SEARXNG_HINTS[status],
  };
  return {
    url,
    async search(q, _count, signal): Promise<Hit[]> {
      const answer = await ask(service, '/search', { q, format: 'json' }, signal);
      if (!Array.isArray(answer.results)) throw unexpected(service, JSON.stringify(answer));
      const hits = hitsOf(answer.results, 'content');
      const failed = listOf(answer.unresponsive_engines).map((pair) => namesOf(pair).join(': '));
      if (hits.length > 0 || failed.length === 0) return hits;
      // An empty list would claim that there is nothing to find.
      throw new ToolError(
        `SearXNG has no results, but some of its engines failed (${head(failed.join('; '), 1000)}). Try other words, or again later.`,
      );
    },
  };
}

/** Brave also takes at most 400 characters, which is the limit of the tool's own schema. */
const BRAVE_WORDS = 50;

function braveHint(got: Download): string | undefined {
  const { status, headers } = got;
  // A wrong key is a 422, like a wrong query.
  if (status === 401 || status === 402 || status === 403 || textOf(got).includes('SUBSCRIPTION_'))
    return 'Ask the user to check search.brave.api_key and its plan.';
  if (status !== 429) return undefined;
  // Each header lists the plan's windows, such as a second and a month.
  const [left = [], resets = []] = ['remaining', 'reset'].map((name) =>
    headers.get(`x-ratelimit-${name}`)?.split(',').map(Number),
  );
  const limits = headers.get('x-ratelimit-limit')?.split(',').map(Number) ?? [];
  const wait = Math.max(0, ...resets.filter((_reset, at) => left[at] === 0 && limits[at] !== 0));
  return `The Brave plan's limit is used up. Try again ${wait > 0 ? `in ${wait} seconds` : 'later'}.`;
}

export function brave({ url, api_key: key }: BraveSettings): SearchEngine {
  const service: Service = {
    url,
    setting: 'search.brave.url',
    headers: { 'x-subscription-token': key },
    hint: braveHint,
  };
  return {
    url,
    async search(q, count, signal): Promise<Hit[]> {
      const words = q.trim().split(/\s+/).length;
      if (words > BRAVE_WORDS)
        throw new ToolError(
          `Brave takes at most ${BRAVE_WORDS} words, and this query has ${words}. Search with fewer.`,
        );
      const query = { q, count: String(count), result_filter: 'web', text_decorations: 'false' };
      const answer = await ask(service, '/res/v1/web/search', query, signal);
      // The service leaves `web` out when there are no results.
      if (answer.web === undefined && answer.type !== 'search') throw unexpected(service, JSON.stringify(answer));
      return hitsOf(child(answer.web, 'results'), 'description');
    },
  };
}
