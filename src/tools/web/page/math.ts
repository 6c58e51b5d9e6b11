import { type Element, find, isBlank, isElement, type HtmlNode, sourceText } from './tree.ts';

/** A formula as TeX: its author's own, or else one made from the MathML, which loses no symbol even where that is not valid. */
export function texOf(math: Element): string {
  const source = find(math, ({ tag, attributes }) => tag === 'annotation' && /tex$/i.test(attributes.encoding ?? ''));
  return source ? sourceText(source) : math.attributes.alttext || texOfMathml(math);
}

/** What goes before each part of these elements. The parts are put in braces. */
const TEX = new Map(
  Object.entries({
    mfrac: ['\\frac'],
    msup: ['', '^'],
    msub: ['', '_'],
    msubsup: ['', '_', '^'],
    mover: ['', '^'],
    munder: ['', '_'],
    munderover: ['', '_', '^'],
    mmultiscripts: ['\\multiscripts'],
  }),
);

function texOfMathml(node: HtmlNode): string {
  if (!isElement(node)) return node;
  const { tag, attributes, children } = node;
  if (tag.startsWith('annotation') || tag === 'mphantom') return '';
  const parts = children.filter((child) => !isBlank(child)).map(texOfMathml);
  const before = TEX.get(tag);
  // A binomial coefficient is written as a fraction with no line.
  if (tag === 'mfrac' && Number.parseFloat(attributes.linethickness ?? '') === 0) return `{${parts.join(' \\atop ')}}`;
  if (before)
    return parts
      .map((part, at) => (before[at] === '' && part.length === 1 ? part : `${before[at] ?? ''}{${part}}`))
      .join('');
  switch (tag) {
    case 'msqrt':
      return `\\sqrt{${parts.join(' ')}}`;
    case 'mroot':
      return `\\sqrt[${parts.slice(1).join(' ')}]{${parts[0] ?? ''}}`;
    case 'mfenced':
      return (attributes.open ?? '(') + parts.join(attributes.separators?.charAt(0) ?? ',') + (attributes.close ?? ')');
    case 'mtable':
      return `\\begin{matrix}${parts.join(' \\\\ ')}\\end{matrix}`;
    case 'mprescripts':
      return '\\prescripts';
    default:
      return parts.join(tag === 'mtr' ? ' & ' : ' ');
  }
}
