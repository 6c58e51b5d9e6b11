import { download, excerpt, hasBadBytes, requireSuccess, textOf } from '../../guards/network/download.ts';
import { readWithQuotes } from '../../base/text/numbers.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { callApi } from './call-api.ts';
import { longestOf, MAX_JSON_DEPTH, timeoutOf, Url } from './fields.ts';
import { scrapeWebpage } from './scrape.ts';

function fetchJson({ network, limits }: ToolParts): Tool {
  return defineTool({
    name: 'fetch_json',
    category: 'data',
    description: 'Get a URL and parse its answer as JSON. A status other than 2xx is a failure.',
    inputSchema: Type.Object({ url: Url, timeout: timeoutOf(limits) }),
    examples: [{ arguments: { url: 'https://api.example.com/orders/A-1' } }],
    timeoutSeconds: longestOf(limits),
    risk: ({ url }) => network.rate(url),
    async run({ url, timeout: seconds }, ctx): Promise<unknown> {
      const got = requireSuccess(
        await download(network, { url, seconds, headers: { accept: 'application/json' } }, ctx),
      );
      const text = textOf(got).trim();
      if (hasBadBytes(got, text) && /^["[{]/.test(text))
        throw new ToolError(
          `${got.url.host} answered with bytes that are not valid in its character set. call_api gives the rest.`,
        );
      try {
        return readWithQuotes(text, MAX_JSON_DEPTH);
      } catch {
        const came =
          text === ''
            ? 'an empty body'
            : `${got.type || 'text'} that cannot be read as JSON: ${JSON.stringify(excerpt(text, 80))}`;
        throw new ToolError(`${got.url.host} answered ${got.status} with ${came}. call_api gives any answer as it is.`);
      }
    },
  });
}

export function webTools(parts: ToolParts): Tool[] {
  return [callApi(parts), fetchJson(parts), scrapeWebpage(parts)];
}
