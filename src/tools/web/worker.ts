import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { Defuddle } from 'defuddle/node';
import sniff from 'html-encoding-sniffer';
import { parseHTML } from 'linkedom';

export interface PageTask {
  bytes: Uint8Array;
  charset: string | undefined;
  url: string;
}

export interface Page {
  title: string;
  text: string;
  links: { text: string; url: string }[];
}

// The extractor reports to the console, which is the server's own output.
for (const level of ['log', 'warn', 'error'] as const) console[level] = (): void => {};

export default async function extract({ bytes, charset, url }: PageTask): Promise<Page> {
  const html = legacyHookDecode(
    bytes,
    sniff(bytes, { transportLayerEncodingLabel: charset, defaultEncoding: 'UTF-8' }),
  );
  // Unlike a browser, this parser adds no element that the page leaves out.
  const { document } = parseHTML(
    /<body[\s>]/i.test(html) && /<html[\s>]/i.test(html) ? html : `<html><body>${html}</body></html>`,
  );
  const base = URL.parse(document.querySelector('base[href]')?.getAttribute('href') ?? '', url)?.href ?? url;
  const links = new Map<string, string>();
  for (const anchor of document.querySelectorAll('a[href]')) {
    const target = URL.parse(anchor.getAttribute('href') ?? '', base);
    if (target === null || !/^https?:$/.test(target.protocol)) continue;
    if (!links.get(target.href)) links.set(target.href, anchor.textContent.replace(/\s+/g, ' ').trim());
  }
  const stated = document.querySelector('title')?.textContent.trim();
  // Without `useAsync` it asks no other site.
  const { title, content } = await Defuddle(document, url, { markdown: true, useAsync: false });
  return {
    title: stated || title,
    text: content.replace(/(!\[[^[\]]*\])\(data:[^()]*\)/g, '$1()').trim(),
    links: [...links].map(([href, text]) => ({ text, url: href })),
  };
}
