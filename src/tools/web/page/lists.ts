import { type Element, isElement, isHidden } from './tree.ts';

/** Gives a function that takes the children of a list in order, and tells what each one starts with. */
export function markersOf({ tag, attributes, children }: Element): (child: Element) => string | undefined {
  const numberOf = (given = ''): number | undefined =>
    /^\s*[+-]?\d/.test(given) ? Number.parseInt(given, 10) : undefined;
  const step = attributes.reversed === undefined ? 1 : -1;
  const count = children.filter((child) => isElement(child) && child.tag === 'li').length;
  let next = numberOf(attributes.start) ?? (step > 0 ? 1 : count);
  const [, letter, kind] =
    /list-style(?:-type)?\s*:\s*(lower|upper)-(alpha|latin|roman)/.exec(attributes.style ?? '') ?? [];
  const styled = kind === 'roman' ? 'i' : 'a';
  const type = letter ? (letter === 'upper' ? styled.toUpperCase() : styled) : attributes.type;
  return (child) => {
    if (child.tag === 'dd') return ': ';
    if (child.tag !== 'li') return undefined;
    if (tag !== 'ol' || isHidden(child)) return '- ';
    const number = numberOf(child.attributes.value) ?? next;
    next = number + step;
    return `${numeralOf(number, child.attributes.type ?? type)}. `;
  };
}

const ROMAN = Object.entries({
  m: 1000,
  cm: 900,
  d: 500,
  cd: 400,
  c: 100,
  xc: 90,
  l: 50,
  xl: 40,
  x: 10,
  ix: 9,
  v: 5,
  iv: 4,
  i: 1,
});

/** A text that refers to "clause (c)" needs the letter. */
function numeralOf(number: number, type = '1'): string {
  if (number < 1 || number > 3999 || !/^[ai]$/i.test(type)) return String(number);
  let [text, left] = ['', number];
  if (/a/i.test(type))
    for (; left > 0; left = Math.floor((left - 1) / 26)) text = String.fromCharCode(97 + ((left - 1) % 26)) + text;
  else for (const [letters, value] of ROMAN) for (; left >= value; left -= value) text += letters;
  return /[AI]/.test(type) ? text.toUpperCase() : text;
}
