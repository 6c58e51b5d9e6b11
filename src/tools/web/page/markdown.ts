import { codeOf, fenced, isCodeBlock, ticksFor } from './code.ts';
import { markersOf } from './lists.ts';
import { describe, labelOf } from './objects.ts';
import { parse } from './parse.ts';
import { isTable, tableOf } from './table.ts';
import {
  addressOf,
  BLOCKS,
  type Element,
  find,
  findAll,
  hasClass,
  isBlank,
  isElement,
  isHidden,
  type HtmlNode,
  oneLine,
  sourceText,
  UNSEEN,
  withoutFragment,
} from './tree.ts';

export interface PageSource {
  url: string;
  /** What relative addresses start from. */
  base: string;
  leftOut: ReadonlySet<Element>;
}

interface Context extends PageSource {
  ids: ReadonlyMap<string | undefined, Element>;
  /** The marks that are already open, such as `**`. */
  marks: readonly string[];
  keepsSpaces: boolean;
  /** How many lists, quotations, tables and frames this is in. */
  depth: number;
}

/** A string is part of a line. A block is finished, and ends the paragraph before it. */
type Piece = string | { block: string };

const BREAK = { block: '' };
const TEXT: Element = { tag: '', attributes: {}, children: [] };
/** Stands for a space that must not be collapsed. The parser lets no such character through. */
const KEPT_SPACE = '\0';
/** Indenting any further would make the text grow with the square of the page. */
const MAX_INDENTS = 16;
const MARKS = new Map(
  Object.entries({
    b: '**',
    strong: '**',
    i: '*',
    em: '*',
    del: '~~',
    s: '~~',
    strike: '~~',
    sup: '<sup>',
    sub: '<sub>',
  }),
);

/** Writes all that a page shows. Text is not escaped, since its reader is a model that would copy the backslashes. */
export function markdownOf(root: Element, source: PageSource): string {
  const ids = new Map(
    findAll(root, ({ attributes }) => Boolean(attributes.id)).map((each) => [each.attributes.id, each]),
  );
  const context = { ...source, ids, marks: [], keepsSpaces: false, depth: 0 };
  return joined(piecesOf(root, context)).replaceAll(KEPT_SPACE, ' ');
}

function blocksOf(pieces: Piece[]): string[] {
  const blocks: string[] = [];
  let line = '';
  for (const piece of [...pieces, BREAK]) {
    if (typeof piece === 'string') line += piece;
    else {
      const paragraph =
        line &&
        line
          .replace(/ +/g, ' ')
          .replace(/ ?\n ?/g, '\n')
          .replace(/\n{3,}/g, '\n\n')
          .trim();
      if (/[^\0\s]/.test(paragraph)) blocks.push(paragraph);
      if (piece.block) blocks.push(piece.block);
      line = '';
    }
  }
  return blocks;
}

function joined(pieces: Piece[], between = '\n\n'): string {
  return blocksOf(pieces).join(between);
}

function piecesOf(parent: Element, context: Context, out: Piece[] = []): Piece[] {
  // KaTeX, MathJax and Wikipedia give a formula twice: as MathML, and drawn for the eye alone.
  const isDrawn = (node: HtmlNode): boolean => isElement(node) && node.attributes['aria-hidden'] === 'true';
  const parts = parent.children.length < 6 ? parent.children.filter((child) => !isBlank(child)) : [];
  const hasTwin = parts.length === 2 && parts.some(isDrawn) && parts.some(isFormula);
  let previous: HtmlNode = '';
  for (const child of parent.children) {
    if (!isElement(child)) out.push(plain(child, context));
    else if (!hasTwin || !isDrawn(child) || isFormula(child)) {
      if (standApart(previous, child)) out.push(' ');
      write(child, context, out);
    }
    previous = child;
  }
  return out;
}

/** Whether a node is a formula, or a wrapper around nothing else. */
function isFormula(node: HtmlNode): boolean {
  if (!isElement(node)) return false;
  const [only, second] = node.children.filter((child) => !isBlank(child));
  return (
    node.tag === 'math' || (only !== undefined && second === undefined && !BLOCKS.has(node.tag) && isFormula(only))
  );
}

/**
 * Whether two nodes that touch in the source are two things. Links are, and so are numbers that a style sheet tells
 * apart: `<span class="euros">19</span><span class="cents">99</span>` must not read as 1999.
 */
function standApart(left: HtmlNode, right: Element): boolean {
  const { tag, attributes } = isElement(left) ? left : TEXT;
  if (tag === 'a' && right.tag === 'a') return attributes.href !== right.attributes.href;
  if (attributes.class === right.attributes.class || MARKS.has(tag) || markOf(right) !== undefined) return false;
  const [end, start] = [isElement(left) ? left.children.at(-1) : left, right.children[0]];
  return typeof end === 'string' && typeof start === 'string' && /^\d\d$/.test(end.slice(-1) + start.charAt(0));
}

function plain(text: string, { keepsSpaces }: Context): string {
  const seen = text.replaceAll('\u00ad', '');
  return keepsSpaces ? seen.replaceAll(' ', KEPT_SPACE) : seen.replace(/[ \t\n\r\f\u00a0]+/g, ' ');
}

function write(element: Element, outer: Context, out: Piece[]): void {
  if (outer.leftOut.has(element)) return void out.push(BREAK);
  const { tag, attributes } = element;
  const [, spaces] = /white-space\s*:\s*([\w-]+)/i.exec(attributes.style ?? '') ?? [];
  const keepsSpaces = tag === 'textarea' || /^(?:pre|break-spaces)/i.test(spaces ?? '');
  const context = keepsSpaces || spaces ? { ...outer, keepsSpaces } : outer;
  const isBlock = BLOCKS.has(tag) || /display\s*:\s*(?:block|flex|grid)/i.test(attributes.style ?? '');
  const mark = markOf(element);
  if (isBlock) out.push(BREAK);
  if (attributes.role === 'tabpanel') {
    const tab = context.ids.get(attributes['aria-labelledby']);
    const name = tab ? oneLine(sourceText(tab)) : labelOf(element);
    if (name) out.push({ block: `[Tab: ${name}]` });
  }
  if (mark === undefined || context.marks.includes(mark)) writeContent(element, context, out);
  else {
    const inner: Piece[] = [];
    // A power of a power needs both of its marks.
    writeContent(element, mark.startsWith('<') ? context : { ...context, marks: [...context.marks, mark] }, inner);
    writeMarked(inner, mark, out);
  }
  if (isBlock) out.push(BREAK);
}

/**
 * Hidden text is kept, because a click shows much of it. It is marked, because some of it is not true of the page as it
 * stands, such as the "Sold out" that waits for its turn.
 */
function markOf(element: Element): string | undefined {
  const { tag, attributes } = element;
  const isFolded = attributes.role === 'tabpanel' || attributes.hidden === 'until-found';
  if (isHidden(element) && !isFolded && tag !== 'html' && tag !== 'body' && !isFormula(element)) return '[hidden: ';
  const { style = '' } = attributes;
  if (
    /text-decoration[^;]{0,40}line-through/i.test(style) ||
    hasClass(element, /^(?:(?:text-decoration-)?line-through|strike-?through)$/)
  )
    return '~~';
  const [, shift] =
    /vertical-align\s*:\s*(sup|sub)/i.exec(style) ?? /^(sup|sub)(?:er)?script$/.exec(attributes.class ?? '') ?? [];
  return MARKS.get(shift?.toLowerCase() ?? tag);
}

function writeMarked(inner: Piece[], mark: string, out: Piece[]): void {
  const end = mark.startsWith('[') ? ']' : mark.replace('<', '</');
  if (writeInLine(inner, (text) => mark + text + end, out)) return;
  const blocks = blocksOf(inner);
  // Emphasis over whole paragraphs says little, and is most often a tag that was never closed.
  if (mark.startsWith('*') || blocks.length === 0) for (const piece of inner) out.push(piece);
  else if (blocks.length === 1 && !blocks[0]?.includes('\n')) out.push({ block: mark + blocks[0] + end });
  else {
    const name = mark === '~~' ? 'struck out' : mark.replace(/\W/g, '');
    out.push({ block: [`[Start of ${name} part]`, ...blocks, `[End of ${name} part]`].join('\n\n') });
  }
}

/** Wraps pieces that make no more than a line, and leaves the white space at their ends outside. */
function writeInLine(inner: Piece[], wrap: (text: string) => string, out: Piece[]): boolean {
  if (!inner.every((piece) => typeof piece === 'string')) return false;
  const all = inner.join('');
  const text = all.trim();
  out.push(text ? all.slice(0, all.indexOf(text)) + wrap(text) + all.slice(all.trimEnd().length) : all);
  return true;
}

function writeContent(element: Element, context: Context, out: Piece[]): void {
  const { tag, attributes } = element;
  const described = describe(element, context.base);
  if (described) out.push(described);
  const inlinePage = tag === 'noframes' ? sourceText(element) : tag === 'iframe' ? attributes.srcdoc : undefined;
  if (inlinePage && context.depth < MAX_INDENTS)
    return void out.push({ block: joined(piecesOf(parse(inlinePage), { ...context, depth: context.depth + 1 })) });
  // What an object or a player holds is for a reader who cannot play it, and may have its only address.
  const hasFallback = tag === 'object' || (described === '' && (tag === 'video' || tag === 'audio'));
  if ((described !== undefined && !hasFallback) || UNSEEN.has(tag)) return;
  if (isCodeBlock(element)) return void out.push({ block: fenced(element) });
  const block = structureOf(element, context);
  if (block !== undefined) return void out.push({ block });
  switch (tag) {
    case 'br':
      return void out.push('\n');
    case 'a':
      return writeLink(element, context, out);
    case 'code':
    case 'kbd':
    case 'samp':
    case 'tt':
      return writeCode(element, context, out);
  }
  const [before = '', after = before] =
    SURROUNDS.get(tag) ?? (/^(?:tab|button)$/.test(attributes.role ?? '') ? [' '] : []);
  if (before) out.push(before);
  const start = out.length;
  piecesOf(element, context, out);
  const label = labelOf(element);
  if (label && !BLOCKS.has(tag) && tag !== 'link' && blocksOf(out.slice(start)).length === 0) out.push(` [${label}] `);
  if (after) out.push(after);
}

const SURROUNDS = new Map<string, string[]>([
  ['q', ['“', '”']],
  ['rt', ['(', ')']],
  ['textarea', [' [', '] ']],
  ...['button', 'label', 'svg:text', 'noscript'].map((tag): [string, string[]] => [tag, [' ']]),
]);

function writeCode(element: Element, context: Context, out: Piece[]): void {
  // A link, a block or a key in a key is written as itself.
  if (find(element, ({ tag }) => BLOCKS.has(tag) || tag === 'br' || tag === 'kbd' || tag === 'img'))
    return void piecesOf(element, context, out);
  const code = codeOf(element, false).replace(/\s+/g, (space) => (space.includes('\n') ? ' ' : space));
  const ticks = ticksFor(code, 1);
  const pad = ticks.length > 1 ? ' ' : '';
  const wrap = (text: string): string => ticks + pad + text.replaceAll(' ', KEPT_SPACE) + pad + ticks;
  const link = find(element, ({ tag }) => tag === 'a');
  const address =
    link && oneLine(sourceText(link)) === code.trim() && !context.marks.includes('a') && targetOf(link, context);
  // Two pieces of code that touch would read as one with backticks in it.
  const before = out.at(-1);
  if (typeof before === 'string' && before.endsWith('`')) out.push(' ');
  writeInLine([code], (text) => (address ? `[${wrap(text)}](${address})` : wrap(text)), out);
}

/** A link to a place in the same page leads to nothing that the reader lacks. */
function targetOf({ attributes: { href } }: Element, { base, url }: Context): string | undefined {
  const address = href?.startsWith('#') && !/^#[!/]/.test(href) ? undefined : addressOf(href, base);
  return address && (withoutFragment(address) !== withoutFragment(url) || /#[!/]/.test(address)) ? address : undefined;
}

function writeLink(element: Element, context: Context, out: Piece[]): void {
  const address = targetOf(element, context);
  if (address === undefined) {
    const isPermalink = element.attributes.href?.includes('#') && /^[\s\u200b¶#§🔗\p{Co}]*$/u.test(sourceText(element));
    // The number of a footnote must not join the figure before it.
    const isNumber = element.attributes.href !== undefined && /^\d+$/.test(sourceText(element));
    if (isNumber) out.push(`[${sourceText(element)}]`);
    else if (!isPermalink || find(element, ({ tag }) => tag === 'img')) piecesOf(element, context, out);
    return;
  }
  const inner = piecesOf(element, { ...context, marks: [...context.marks, 'a'] });
  const blocks = blocksOf(inner);
  const wrap = (text: string): string => `[${text}](${address})`;
  if (blocks.length === 0) out.push(labelOf(element) ? wrap(labelOf(element)) : inner.length > 0 ? ' ' : '');
  else if (!writeInLine(inner, wrap, out)) {
    const [first = '', ...rest] = blocks;
    // A link around a whole card goes on its first line.
    const linked = first.includes('\n')
      ? `${first}\n\n<${address}>`
      : first.replace(/^(#+ )?(.*)/s, (_all, hashes = '', text: string) => hashes + wrap(text));
    out.push({ block: [linked, ...rest].join('\n\n') });
  }
}

/** The Markdown of a heading, a list, a quotation or a table. Undefined for any other element. */
function structureOf(element: Element, outer: Context): string | undefined {
  const { tag } = element;
  if (tag === 'hr') return '---';
  if (!/^(?:h[1-6]|[oud]l|menu|blockquote)$/.test(tag) && !isTable(element)) return undefined;
  const context = { ...outer, depth: outer.depth + 1 };
  const indent = (text: string, by: string): string =>
    outer.depth < MAX_INDENTS ? text.replace(by.trim() ? /\n/g : /\n(?=[^\n])/g, `\n${by}`) : text;
  const item = (marker: string, text: string): string => marker + indent(text, ' '.repeat(marker.length));
  const written = (node: HtmlNode): Piece[] => piecesOf({ ...element, children: [node] }, context);
  if (isTable(element)) return tableOf(element, { write: (cell) => joined(written(cell)), item }).join('\n\n');
  if (tag === 'blockquote' || tag.startsWith('h')) {
    const text = joined(piecesOf(element, context));
    return text && (tag === 'blockquote' ? `> ${indent(text, '> ')}` : `${'#'.repeat(Number(tag[1]))} ${text}`);
  }
  const markers = markersOf(element);
  // A definition list may wrap each term and its definitions in a `div`.
  const parts = element.children.flatMap((child) =>
    tag === 'dl' && isElement(child) && child.tag === 'div' && !isHidden(child) ? child.children : [child],
  );
  const pieces = parts.flatMap((part): Piece[] => {
    const marker = isElement(part) ? markers(part) : undefined;
    if (marker === undefined) return written(part);
    const text = blocksOf(written(part))
      .reduce((all, next) => all + (/^(?:-|\d+\.) /.test(next) ? '\n' : '\n\n') + next, '')
      .replace(/^\n+/, '');
    return [{ block: text && item(marker, text) }];
  });
  return joined(pieces, '\n');
}
