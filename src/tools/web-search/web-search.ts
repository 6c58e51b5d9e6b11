import { head } from '../../base/text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { brave, type Hit, searxng } from './engines.ts';
import type { SearchSettings } from './settings.ts';

const UNSET = 'no search service is configured. Set search.searxng.url or search.brave.api_key.';
const MAX_TEXT = 1000;
const MAX_MARKUP = 4 * MAX_TEXT;

export function webSearch(settings: SearchSettings): Tool {
  const engine = settings.searxng ? searxng(settings.searxng) : settings.brave && brave(settings.brave);
  return defineTool({
    name: 'web_search',
    category: 'cognitive',
    description: 'Search the web, and get the title, address and a snippet of each result.',
    inputSchema: Type.Object({
      query: Type.String({ pattern: '\\S', maxLength: 400, description: 'What to search for.' }),
      num_results: Type.Integer({ minimum: 1, maximum: 20, default: 5, description: 'The most results to give.' }),
    }),
    examples: [{ arguments: { query: 'PostgreSQL advisory locks', num_results: 3 } }],
    risk: 'safe',
    available: engine !== undefined || UNSET,
    target: engine?.url,
    async run({ query, num_results: count }, { signal, metadata }): Promise<Hit[]> {
      if (engine === undefined) throw new ToolError(UNSET);
      const [hits, plainText] = await Promise.all([engine.search(query, count, signal), loadPlainText()]);
      function shown(markup: string): string {
        const text = plainText(head(markup, MAX_MARKUP));
        if (markup.length <= MAX_MARKUP && text.length <= MAX_TEXT) return text;
        metadata.truncated = true;
        return `${head(text, MAX_TEXT - 1)}…`;
      }
      return hits
        .slice(0, count)
        .map(({ title, url, snippet }) => ({ title: shown(title), url, snippet: shown(snippet) }));
    },
    present(hits, _args, { metadata }): string {
      if (hits.length === 0) return 'No results. Try other words.';
      const entries = hits.map(({ title, url, snippet }, at) => `${at + 1}. ${title}\n${url}\n${snippet}`.trim());
      const cut = metadata.truncated ? [`[Truncated: a title or snippet has at most ${MAX_TEXT} characters.]`] : [];
      return [...entries, ...cut].join('\n\n');
    },
  });
}

/**
 * Only the tags that snippets use are removed, since a snippet about code may contain `vector<int>` or `a < b`. `sup`
 * and `sub` stay, because 10<sup>6</sup> is not 106.
 */
const INLINE_TAG = /<\/?(?:a|b|i|u|em|strong|mark|span|code|small|font|cite|wbr)(?:\s+[\w-]+=[^<>]*)?\/?>/gi;
const BREAKING_TAG = /<\/?(?:br|p|div|li|ul|ol|h[1-6]|img)(?:\s+[\w-]+=[^<>]*)?\s?\/?>/gi;

/** Returns a function that turns a search engine's title or snippet into one line of plain text. */
async function loadPlainText(): Promise<(markup: string) => string> {
  const { decodeHTMLStrict } = await import('entities/decode');
  return (markup) =>
    decodeHTMLStrict(markup.replace(INLINE_TAG, '').replace(BREAKING_TAG, ' ')).replace(/\s+/g, ' ').trim();
}
