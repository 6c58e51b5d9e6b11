/** An element of a page, with what `parse` has already put in its place. A string is text. */
export interface Element {
  /** The elements of a drawing start with `svg:`, since some have the names of others. */
  tag: string;
  attributes: Record<string, string | undefined>;
  children: HtmlNode[];
}

export type HtmlNode = Element | string;

export function setOf(names: string): Set<string> {
  return new Set(names.split(/\s+/));
}

/** A browser starts a new line before and after each of these. */
export const BLOCKS = setOf(`address article aside blockquote body caption center dd details dialog dir div dl dt
  fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p
  plaintext pre search section summary table tbody td tfoot th thead tr ul xmp`);

/** A browser never shows the text in these. */
export const UNSEEN = setOf(
  'script style title datalist rp noembed svg:defs svg:symbol svg:metadata svg:desc svg:title svg:style svg:script',
);

export function isElement(node: HtmlNode): node is Element {
  return typeof node !== 'string';
}

export function isBlank(node: HtmlNode): boolean {
  return !isElement(node) && node.trim() === '';
}

/** The first element under `root` that passes the test, in the order of the page. */
export function find(root: Element, test: (element: Element) => boolean): Element | undefined {
  for (const child of root.children) {
    const found = isElement(child) && (test(child) ? child : find(child, test));
    if (found) return found;
  }
  return undefined;
}

export function findAll(root: Element, test: (element: Element) => boolean): Element[] {
  const found: Element[] = [];
  find(root, (element) => {
    if (test(element)) found.push(element);
    return false;
  });
  return found;
}

/** The text under an element, with the white space of the source. */
export function sourceText({ children }: Element): string {
  let text = '';
  for (const child of children) text += isElement(child) ? (UNSEEN.has(child.tag) ? '' : sourceText(child)) : child;
  return text;
}

export function oneLine(text = ''): string {
  return text.replace(/\s+/g, ' ').trim();
}

export function hasClass({ attributes }: Element, name: RegExp): boolean {
  return attributes.class?.split(/\s+/).some((each) => name.test(each)) ?? false;
}

/** Whether the element's own markup hides it. Style sheets are not read. */
export function isHidden({ tag, attributes: { hidden, open, style = '' } }: Element): boolean {
  if (tag === 'dialog') return open === undefined;
  return hidden !== undefined || /(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)/i.test(style);
}

/** An absolute address. Data and scripts in the place of one are of no use to a reader. */
export function addressOf(given: string | undefined, base: string): string | undefined {
  const url = given === undefined ? null : URL.parse(given, base);
  return url === null || /^(?:data|javascript|blob|about):/.test(url.protocol) ? undefined : url.href;
}

export function withoutFragment(address: string): string {
  return address.replace(/#.*/, '');
}
