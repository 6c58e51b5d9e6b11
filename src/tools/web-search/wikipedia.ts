import type { JsonObject } from '../../contract/fields.ts';
import { child, listOf, namesOf, objectOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { ask, type Service, unexpected, USER_AGENT } from './ask.ts';
import type { SearchSettings } from './settings.ts';

type Article =
  | { found: true; title: string; summary: string; url: string }
  | { found: false; title: null; summary: null; url: null };

const NOT_FOUND: Article = { found: false, title: null, summary: null, url: null };
const EXTRACT = {
  action: 'query',
  format: 'json',
  formatversion: '2',
  redirects: '1',
  prop: 'extracts|info|pageprops',
  explaintext: '1',
  exintro: '1',
  inprop: 'url',
  ppprop: 'disambiguation',
};

async function findTitles(service: Service, q: string, signal: AbortSignal): Promise<string[]> {
  const answer = await ask(service, '/w/rest.php/v1/search/page', { q, limit: '5' }, signal);
  if (!Array.isArray(answer.pages)) throw unexpected(service, JSON.stringify(answer));
  return namesOf(answer.pages.map((page) => child(page, 'title')));
}

async function readPage(service: Service, title: string, sentences: number, signal: AbortSignal): Promise<JsonObject> {
  const answer = await ask(
    service,
    '/w/api.php',
    { ...EXTRACT, titles: title, exsentences: String(sentences) },
    signal,
  );
  // This API reports its faults with a 200.
  if (answer.error !== undefined) {
    const said = namesOf(['code', 'info'].map((name) => child(answer.error, name))).join(': ');
    throw new ToolError(`Wikipedia refused the request (${head(said, 500)}). Try again later.`);
  }
  const page = objectOf(listOf(child(answer.query, 'pages'))[0]);
  if (page.missing === true || (typeof page.extract === 'string' && typeof page.fullurl === 'string')) return page;
  throw unexpected(service, JSON.stringify(answer));
}

export function wikipediaSearch({ url, contact }: SearchSettings['wikipedia']): Tool {
  const service: Service = {
    url,
    setting: 'search.wikipedia.url',
    headers: { 'user-agent': `${USER_AGENT} (${contact ?? 'a self-hosted tool server for AI agents'})` },
    hint: ({ status }) =>
      status === 403 || status === 429
        ? 'Wikipedia limits clients, most of all those that give no contact. Try later, or ask the user to check search.wikipedia.contact.'
        : undefined,
  };
  return defineTool({
    name: 'wikipedia_search',
    category: 'cognitive',
    description: 'Find the Wikipedia article that best matches a query, and get its first sentences.',
    inputSchema: Type.Object({
      query: Type.String({ pattern: '\\S', maxLength: 300, description: 'A title, or words to search for.' }),
      sentences: Type.Integer({ minimum: 1, maximum: 10, default: 3, description: 'How much of its introduction.' }),
    }),
    examples: [{ arguments: { query: 'toll road', sentences: 2 } }],
    risk: 'safe',
    target: url,
    async run({ query, sentences }, { signal, metadata }): Promise<Article> {
      const [best, ...others] = await findTitles(service, query, signal);
      if (best === undefined) return NOT_FOUND;
      if (others.length > 0) metadata.other_titles = others;
      const page = await readPage(service, best, sentences, signal);
      // The search index can lag behind a deletion.
      if (page.missing === true) return NOT_FOUND;
      if (child(page.pageprops, 'disambiguation') !== undefined) metadata.ambiguous = true;
      return {
        found: true,
        title: String(page.title),
        summary: String(page.extract).trim(),
        url: String(page.fullurl),
      };
    },
    present(article, _args, { metadata }): string {
      const others = namesOf(metadata.other_titles);
      return [
        article.found
          ? `${article.title}\n${article.url}\n\n${article.summary || '[The article has no introduction.]'}`
          : 'No article matches. Try other words.',
        metadata.ambiguous && 'This title has several meanings. Search again for the one that you mean.',
        others.length > 0 && `Other matches: ${others.join('; ')}`,
      ]
        .filter(Boolean)
        .join('\n\n');
    },
  });
}
