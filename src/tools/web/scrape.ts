import {
  BAD_BYTES,
  type Download,
  download,
  hasBadBytes,
  isText,
  requireSuccess,
  textOf,
} from '../../guards/network/download.ts';
import { within } from '../../base/timing/within.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { longestOf, timeoutOf, Url } from './fields.ts';
import type extract from './worker.ts';
import type { ScrapedPage, PageTask } from './worker.ts';

const EMPTY = '[The page has no text. It may need JavaScript, which this tool does not run. call_api gives its HTML.]';

type Wants = Pick<PageTask, 'wantsWhole' | 'wantsLinks'> & { seconds: number };

function isHtml({ type, bytes }: Download): boolean {
  return type === '' ? /^\s*</.test(bytes.toString('utf8', 0, 1024)) : type.includes('html');
}

function plainPageOf(got: Download): ScrapedPage {
  const isPdf = got.type === 'application/pdf' || got.bytes.toString('latin1', 0, 5) === '%PDF-';
  if (isPdf) throw new ToolError('This is a PDF, not a web page. Use read_pdf.');
  if (!isText(got)) throw new ToolError(`This is ${got.type || 'binary data'}, not a web page.`);
  return { title: '', text: textOf(got), links: [], notes: [] };
}

export function scrapeWebpage({ network, workers, limits }: ToolParts): Tool {
  async function pageOf(
    got: Download,
    { seconds, ...wants }: Wants,
    { signal, principal }: ToolContext,
  ): Promise<ScrapedPage> {
    const { type, bytes, charset, url, headers } = got;
    // A header's bytes come as Latin-1, and servers send UTF-8.
    const refresh = Buffer.from(headers.get('refresh') ?? '', 'latin1').toString();
    const late = new AbortController();
    const task = { bytes, type, charset, url: url.href, refresh, ...wants };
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
    description: "Get a web page as Markdown, without the site's menus. It runs no JavaScript.",
    inputSchema: Type.Object({
      url: Url,
      extract_links: Type.Boolean({ default: false, description: 'Also list the links of the whole page.' }),
      whole_page: Type.Boolean({ default: false, description: 'Keep the menus and the footer too.' }),
      timeout: timeoutOf(limits),
    }),
    examples: [{ arguments: { url: 'https://docs.example.com/guide', extract_links: true } }],
    timeoutSeconds: longestOf(limits),
    risk: ({ url }) => network.rate(url),
    async run({ url, extract_links: wantsLinks, whole_page: wantsWhole, timeout: seconds }, ctx) {
      const pages: ScrapedPage[] = [];
      async function redirectOf(got: Download): Promise<string | undefined> {
        const isPage = isHtml(got) || (got.bytes.length === 0 && got.headers.has('refresh'));
        if (!isPage || got.tooLarge) return void pages.push(plainPageOf(requireSuccess(got)));
        const page = await pageOf(got, { seconds, wantsLinks, wantsWhole }, ctx);
        pages.push(page);
        // An error stays one wherever its page leads. It quotes the page's text, since the start of its HTML says nothing.
        const said = [page.next && `[A browser goes on to ${page.next} .]`, page.text || page.title].filter(Boolean);
        requireSuccess({ ...got, bytes: Buffer.from(said.join('\n')), charset: 'utf-8' });
        return page.next;
      }
      const got = await download(
        network,
        { url, seconds, headers: { accept: 'text/html, */*;q=0.5' }, redirectOf },
        ctx,
      );
      const { title = '', text = '', links } = pages.at(-1) ?? {};
      const notes = [...pages.flatMap((page) => page.notes), ...(hasBadBytes(got, text) ? [BAD_BYTES] : [])];
      return {
        url: got.url.href,
        title,
        text,
        text_length: text.length,
        status_code: got.status,
        links: wantsLinks ? links : undefined,
        notes: notes.length > 0 ? notes : undefined,
      };
    },
    present({ url, title, text, links, notes = [] }): string {
      const list = links && `Links:\n${links.map((link) => `- ${link.text}: ${link.url}`).join('\n')}`;
      return [title && `# ${title}`, url, ...notes, text || EMPTY, list].filter(Boolean).join('\n\n');
    },
  });
}
