import { visible } from '../../contract/visible.ts';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'magenta' | 'inverse';

/** Text is kept apart from its style until it is printed, so nothing in it can pass for an escape sequence. */
export type StyledSpan = string | { text: string; style: Style | undefined };
export type StyledLine = readonly StyledSpan[];

export const styled = (style: Style | undefined, text: string): StyledSpan => ({ text, style });
export const dim = (text: string): StyledSpan => styled('dim', text);
export const bold = (text: string): StyledSpan => styled('bold', text);

/** As it will be printed: on one line, with nothing that a terminal would obey. */
export function textOf(span: StyledSpan): string {
  return visible(typeof span === 'string' ? span : span.text)
    .replaceAll('\n', '<U+000A>')
    .replaceAll('\t', '<U+0009>');
}

export function styleOf(span: StyledSpan): Style | undefined {
  return typeof span === 'string' ? undefined : span.style;
}

// Whatever is not known to be narrow counts as wide. Too high a guess wraps early, while too low a one would let the
// terminal wrap a line itself, and put someone else's text in the first column.
const NARROW = /[ -\u10ff\u1e00-\u22ff\u2500-\u25fc\u2713\u2717]/;
const cellsOf = (character: string): number => (NARROW.test(character) ? 1 : 2);

export function widthOf(line: StyledLine): number {
  let width = 0;
  for (const span of line) for (const character of textOf(span)) width += cellsOf(character);
  return width;
}

/** Splits a line into rows of at most `width` cells, after a space where it can. Nothing is dropped. */
export function rowsOf(line: StyledLine, width: number): StyledLine[] {
  if (!Number.isFinite(width)) return [line];
  let row: StyledSpan[] = [];
  const rows = [row];
  let used = 0;
  for (const span of line) {
    for (const word of textOf(span).split(/(?<= )/)) {
      for (const piece of widthOf([word]) > width ? word : [word]) {
        const cells = widthOf([piece]);
        if (used > 0 && used + cells > width) {
          rows.push((row = []));
          used = 0;
        }
        const last = row.at(-1);
        if (typeof last === 'object' && last.style === styleOf(span)) last.text += piece;
        else row.push(styled(styleOf(span), piece));
        used += cells;
      }
    }
  }
  return rows;
}

/** Ends in an ellipsis if it had to be cut. */
export function fitted(span: StyledSpan, width: number): StyledSpan {
  if (widthOf([span]) <= width) return span;
  let [text, used] = ['', 1];
  for (const character of textOf(span)) {
    used += cellsOf(character);
    if (used > width) break;
    text += character;
  }
  return styled(styleOf(span), `${text}…`);
}
