import {
  BAD_BYTES,
  type Download,
  download,
  hasBadBytes,
  isTextType,
  requireSuccess,
  textOf,
} from '../../guards/network/download.ts';
import { within } from '../../timing/within.ts';
import type { ToolContext } from '../../tool/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../tool/index.ts';
import type { ToolParts } from '../built-in.ts';
import { longestOf, timeoutOf, Url } from './fields.ts';
import type extract from './worker.ts';
import type { Page } from './worker.ts';

const MAX_LINKS = 500;
const EMPTY = '[The page has no text. It may need JavaScript, which this tool does not run.]';

export function scrapeWebpage({ network, workers, limits }: ToolParts): Tool {
  async function pageOf(got: Download, seconds: number, { signal, principal }: ToolContext): Promise<Page> {
    const { type, bytes, charset, url } = got;
    if (!/html|^$/.test(type)) {
      if (isTextType(type)) return { title: '', text: textOf(got), links: [] };
      throw new ToolError(`This is ${type}, not a web page.${type === 'application/pdf' ? ' Use read_pdf.' : ''}`);
    }
    const late = new AbortController();
    const task = { bytes, charset, url: url.href };
    const page = await within(
      seconds,
      workers.run<typeof extract>('tools/web/worker.js', task, AbortSignal.any([signal, late.signal]), principal.name),
    );
    if (page !== undefined) return page;
    late.abort();
    throw new ToolError(`The page could not be read within ${seconds} seconds. call_api gives its HTML as it is.`, {
      outcome: 'timeout',
    });
  }

  return defineTool({
    name: 'scrape_webpage',
    category: 'data',
    description: "Get a web page's main content as Markdown, without its menus and adverts. It runs no JavaScript.",
    inputSchema: Type.Object({
      url: Url,
      extract_links: Type.Boolean({ default: false, description: 'Also list the links of the whole page.' }),
      timeout: timeoutOf(limits),
    }),
    examples: [{ arguments: { url: 'https://docs.example.com/guide', extract_links: true } }],
    timeoutSeconds: longestOf(limits),
    risk: ({ url }) => network.rate(url),
    async run({ url, extract_links: wantsLinks, timeout: seconds }, ctx) {
      const got = requireSuccess(
        await download(network, { url, seconds, headers: { accept: 'text/html, */*;q=0.5' } }, ctx),
      );
      const { title, text, links } = await pageOf(got, seconds, ctx);
      if (wantsLinks && links.length > MAX_LINKS) ctx.metadata.truncated = true;
      const listed = wantsLinks ? links.slice(0, MAX_LINKS) : undefined;
      const notes = hasBadBytes(got, text) ? [BAD_BYTES] : undefined;
      return {
        url: got.url.href,
        title,
        text,
        text_length: text.length,
        status_code: got.status,
        links: listed,
        notes,
      };
    },
    present({ url, title, text, links, notes = [] }, _args, { metadata }): string {
      const cut = metadata.truncated ? `\n[Truncated: these are the first ${MAX_LINKS} links.]` : '';
      const list = links && `Links:\n${links.map((link) => `- ${link.text}: ${link.url}`).join('\n')}${cut}`;
      return [title && `# ${title}`, url, ...notes, text || EMPTY, list].filter(Boolean).join('\n\n');
    },
  });
}
