import { legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';
import sniff from 'html-encoding-sniffer';
import { textOf } from '../../guards/network/download.ts';
import { markdownOf } from './page/markdown.ts';
import { findMenus } from './page/menus.ts';
import { labelOf } from './page/objects.ts';
import { onwardOf } from './page/onward.ts';
import { htmlOfXhtml, parse } from './page/parse.ts';
import { addressOf, type Element, find, findAll, oneLine, sourceText } from './page/tree.ts';

export interface PageTask {
  bytes: Uint8Array;
  type: string;
  charset: string | undefined;
  url: string;
  /** The `Refresh` header. */
  refresh: string | undefined;
  wantsWhole: boolean;
  wantsLinks: boolean;
}

export interface ScrapedPage {
  title: string;
  text: string;
  links: { text: string; url: string }[];
  notes: string[];
  /** Present if the page only redirects. */
  next?: string | undefined;
}

/** A page with no more text than this, not counting addresses, may be only a notice that sends its reader on. */
const LONGEST_NOTICE = 400;
const LEFT_OUT = "[The site's menus or footer are left out. To get them too, call again with whole_page: true.]";

function treeOf({ bytes, type, charset }: PageTask): Element {
  if (type.includes('xhtml')) return parse(htmlOfXhtml(textOf({ bytes: Buffer.from(bytes), charset })));
  const encoding = sniff(bytes, { transportLayerEncodingLabel: charset, defaultEncoding: 'UTF-8' });
  const html = legacyHookDecode(bytes, encoding);
  const root = parse(html);
  if (charset !== undefined || !html.includes('\ufffd')) return root;
  // The sniffer reads 1,024 bytes. The standard has a parser start again when it meets a declaration after those.
  const labelIn = ({ tag, attributes }: Element): string | undefined =>
    tag === 'meta' ? (attributes.charset ?? /charset=([\w-]+)/i.exec(attributes.content ?? '')?.[1]) : undefined;
  const late = normalizeEncoding(findAll(root, (each) => labelIn(each) !== undefined).map(labelIn)[0] ?? '');
  return late === null || late.startsWith('utf') ? root : parse(legacyHookDecode(bytes, late));
}

function linksOf(root: Element, base: string): ScrapedPage['links'] {
  const links = new Map<string, string>();
  for (const link of findAll(root, ({ tag }) => tag === 'a' || tag === 'area')) {
    const address = addressOf(link.attributes.href, base);
    if (address === undefined || !/^https?:/.test(address) || links.get(address)) continue;
    links.set(
      address,
      oneLine(sourceText(link)) || labelOf(link) || labelOf(find(link, (each) => labelOf(each) !== '') ?? link),
    );
  }
  return [...links].map(([url, text]) => ({ text, url }));
}

function noticeOf(text: string): string | undefined {
  if (text.length > 20 * LONGEST_NOTICE) return undefined;
  return text.replace(/https?:\S+/g, '').length <= LONGEST_NOTICE ? oneLine(text) : undefined;
}

export default function extract(task: PageTask): ScrapedPage {
  const { url, refresh, wantsWhole, wantsLinks } = task;
  const root = treeOf(task);
  const stated = find(root, ({ tag, attributes }) => tag === 'base' && attributes.href !== undefined);
  const base = addressOf(stated?.attributes.href, url) ?? url;
  const leftOut = wantsWhole ? new Set<Element>() : findMenus(root);
  let text = markdownOf(root, { url, base, leftOut });
  // A page with nothing but a heading beside its menus, such as a table of contents, consists of them.
  if (leftOut.size > 0 && !/^[^#\n]/m.test(text)) {
    leftOut.clear();
    text = markdownOf(root, { url, base, leftOut });
  }
  const { next, note } = onwardOf(root, { url, base, refresh, notice: noticeOf(text) });
  const title = find(root, ({ tag }) => tag === 'title') ?? find(root, ({ tag }) => tag === 'h1');
  return {
    title: oneLine(title && sourceText(title)),
    text,
    links: wantsLinks ? linksOf(root, base) : [],
    notes: [note, leftOut.size > 0 && next === undefined ? LEFT_OUT : undefined].filter((each) => each !== undefined),
    next,
  };
}
