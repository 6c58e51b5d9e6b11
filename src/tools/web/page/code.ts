import {
  BLOCKS,
  type Element,
  find,
  hasClass,
  isBlank,
  isElement,
  type HtmlNode,
  setOf,
  sourceText,
  UNSEEN,
} from './tree.ts';

const PREFORMATTED = setOf('pre listing xmp plaintext');
/** What highlighters call the number that they put before a line. */
const GUTTER = /^(?:line-?(?:nos?|num(?:ber)?s?)|lnt?|gutter|blob-num|hljs-ln-numbers)$|-line-?number$/i;
/** Doxygen, CodeMirror and GitHub make an element of each line, and leave the white space to a style sheet. */
const LISTING = /^(?:fragment|cm-content|js-file-line-container)$/;

function isLineOfCode(node: HtmlNode): boolean {
  return isElement(node) && hasClass(node, /^(?:(?:cm-|code-|token-)?line|blob-code)$/);
}

export function isCodeBlock(element: Element): boolean {
  if (PREFORMATTED.has(element.tag)) return true;
  // Code that spans lines outside a `pre` is a block if it has line breaks of its own, or three lines or more.
  if (element.tag === 'code')
    return (
      find(element, ({ tag }) => tag === 'br' || BLOCKS.has(tag)) !== undefined ||
      /\n.*\n/.test(sourceText(element).trim())
    );
  return hasClass(element, LISTING) && find(element, isLineOfCode) !== undefined;
}

/** Whether the cell beside a listing holds nothing but its line numbers. */
export function isGutter(cell: Element): boolean {
  const numbers = codeOf(cell, false).trim().split(/\s+/);
  const countsUp = numbers.every((number, at) => /^\d+$/.test(number) && Number(number) === Number(numbers[0]) + at);
  return countsUp && (numbers.length > 1 || find(cell, isCodeBlock) !== undefined);
}

/** The text of code with all its white space, and without line numbers and buttons. */
export function codeOf(root: Element, skipsGutter = true): string {
  const parts: string[] = [];
  const endLine = (): unknown => parts.at(-1)?.endsWith('\n') === false && parts.push('\n');
  function visit(element: Element): void {
    const { tag, children } = element;
    if (UNSEEN.has(tag) || tag === 'button') return;
    const mayBeGutter = skipsGutter && element !== root && tag !== 'code' && hasClass(element, GUTTER);
    if (mayBeGutter && /^\d[\d\s]*$/.test(sourceText(element).trim())) return;
    const isMarked = tag === 'sup' || tag === 'sub' || tag === 'del' || tag === 's';
    const isLine = BLOCKS.has(tag);
    // Outside a `pre`, the white space between the elements of the lines only lays out the source.
    const holdsLines = !PREFORMATTED.has(root.tag) && children.some((each) => isElement(each) && BLOCKS.has(each.tag));
    if (isLine) endLine();
    if (tag === 'br') parts.push('\n');
    if (isMarked) parts.push(`<${tag}>`);
    for (const [at, child] of children.entries()) {
      if (isLineOfCode(child) && isLineOfCode(children[at - 1] ?? '')) endLine();
      if (isElement(child)) visit(child);
      else if (!holdsLines || !isBlank(child)) parts.push(child);
    }
    if (isMarked) parts.push(`</${tag}>`);
    if (isLine) endLine();
  }
  visit(root);
  return parts.join('');
}

/** A run of backticks that is longer than any in the text. */
export function ticksFor(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

export function fenced(element: Element): string {
  const code = codeOf(element).replace(/\n$/, '');
  if (code.trim() === '') return '';
  const classes = [element, ...element.children.slice(0, 2).filter(isElement)].map(
    ({ attributes }) => attributes.class,
  );
  const [, language = ''] = /\blang(?:uage)?-([\w+#-]+)/.exec(classes.join(' ')) ?? [];
  const fence = ticksFor(code, 3);
  return `${fence}${language}\n${code}\n${fence}`;
}
