import { texOf } from './math.ts';
import { addressOf, type Element, find, findAll, isElement, oneLine, sourceText } from './tree.ts';

/** The words for something that is not text: a picture, a formula, a field or an embedded file. Undefined for any other element. */
export function describe(element: Element, base: string): string | undefined {
  const { tag, attributes } = element;
  switch (tag) {
    case 'img':
      return imageOf(element, base);
    case 'math':
      return formulaOf(texOf(element), attributes.display === 'block');
    case 'script':
      // MathJax 2 keeps its formulas in scripts.
      return attributes.type?.startsWith('math/tex')
        ? formulaOf(sourceText(element), attributes.type.includes('display'))
        : '';
    case 'input':
      return inputOf(element);
    case 'select':
      return selectOf(element);
    case 'progress':
    case 'meter':
      return attributes.value && ` [${attributes.value} of ${attributes.max ?? 1}] `;
    case 'iframe':
    case 'frame':
    case 'embed':
    case 'object':
    case 'video':
    case 'audio':
      return embeddedOf(element, base);
    default:
      return undefined;
  }
}

/** The name of an element with no text of its own, such as an icon. */
export function labelOf(element: Element): string {
  const { 'aria-label': label, title, alt, datetime } = element.attributes;
  const inner = element.children.filter(isElement).find(({ tag }) => tag === 'svg:title');
  return oneLine(label ?? title ?? alt ?? datetime ?? (inner && sourceText(inner)));
}

/** Counters and trackers are one pixel wide at most. */
function isSpeck({ attributes: { width = '', height = '' } }: Element): boolean {
  return /^[01](?:px)?$/.test(width) && /^[01](?:px)?$/.test(height);
}

function sourceOf({ attributes }: Element, base: string): string | undefined {
  // A page that loads lazily has a stand-in as `src`.
  const given = [attributes['data-src'], attributes.src, attributes.data, attributes.srcset?.trim().split(/,?\s/)[0]];
  return given.map((each) => addressOf(each || undefined, base)).find(Boolean);
}

function imageOf(element: Element, base: string): string {
  const { alt, title } = element.attributes;
  const [name, address = ''] = [oneLine(alt || title || labelOf(element)), sourceOf(element, base)];
  // An empty `alt` marks a picture as decoration.
  return name === '' && (alt !== undefined || address === '' || isSpeck(element)) ? '' : `![${name}](${address})`;
}

function embeddedOf(element: Element, base: string): string {
  const address = sourceOf(element, base) ?? sourceOf(find(element, ({ tag }) => tag === 'source') ?? element, base);
  if (address === undefined || isSpeck(element)) return '';
  const kind = element.tag.endsWith('frame') ? 'page' : /video|audio/.test(element.tag) ? element.tag : 'file';
  const name = labelOf(element) || oneLine(element.attributes.name);
  return ` [Embedded ${kind}${name && ` "${name}"`}, not included: ${address} ] `;
}

function formulaOf(tex: string, isOnItsOwn: boolean): string {
  // A comment in TeX runs to the end of its line.
  const line = oneLine(tex.replace(/(?<!\\)%.*\n/g, ''));
  return line && (isOnItsOwn ? `\n$$${line}$$\n` : `$${line}$`);
}

function inputOf(element: Element): string {
  const { value, checked, placeholder } = element.attributes;
  const type = element.attributes.type?.toLowerCase();
  if (type === 'hidden') return '';
  if (type === 'checkbox' || type === 'radio') return checked === undefined ? ' [ ] ' : ' [x] ';
  if (value && type === 'password') return ' [a password] ';
  const hint = oneLine(placeholder) || labelOf(element);
  return ` [${value || (type === 'submit' || type === 'image' ? hint || 'Submit' : `empty field${hint && `: ${hint}`}`)}] `;
}

function selectOf(element: Element): string {
  const options = findAll(element, ({ tag }) => tag === 'option');
  const namesOf = (some: Element[]): string =>
    some.map((option) => oneLine(option.attributes.label || sourceText(option))).join('; ');
  const marked = options.filter(({ attributes }) => attributes.selected !== undefined);
  const first = options.find(({ attributes }) => attributes.disabled === undefined);
  const chosen =
    element.attributes.multiple === undefined ? [marked.at(-1) ?? first].filter((each) => each !== undefined) : marked;
  return options.length === 0 ? '' : ` [selected: ${namesOf(chosen) || 'nothing'} (options: ${namesOf(options)})] `;
}
