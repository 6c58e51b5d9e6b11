import type { Span } from '../../base/text/spans.ts';
import { endOf, type IsField } from './labelled.ts';

const MAX_HEADER = 8000;

/** A cell may be quoted, and a listing may put a number before each line. */
const CELLS = [',', ';', '|', '\t'].map((delimiter) => ({
  delimiter,
  cell: new RegExp(
    `(?:(?: {0,8}\\d{1,9}\\t)? {0,8}"[^"]*(?:""[^"]*){0,1000}"|)[^${delimiter}\\n]*(?:(?<=\\\\)\\|[^${delimiter}\\n]*){0,100}`,
    'y',
  ),
}));
type Format = (typeof CELLS)[number];

/** A line of JSON, or a sentence that lists things, is no line of headings. */
const NO_HEADINGS = /[[{] ?"|":|, (?:and|or) |, [^,]*[.!?:]\s?$/;

/** The cells of CSV, TSV and Markdown tables that are below the name of a field. */
export function columnsIn(text: string, isField: IsField): Span[] {
  const found: Span[] = [];
  for (let start = 0, end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', start)) {
    const line = end - start > MAX_HEADER ? '' : text.slice(start, end);
    const isFirst = start === 0;
    start = end + 1;
    for (const format of CELLS) {
      // Only a whole text can be a table with one column.
      if (!line.includes(format.delimiter) && !(isFirst && format.delimiter === ',' && !line.includes(':'))) continue;
      const headings = cellsAt(line, 0, format).map((span) =>
        line
          .slice(...span)
          .replace(/^ *\d+\t/, '')
          .trim(),
      );
      const hides = headings.map(isField);
      if (
        !hides.includes(true) ||
        (headings.length > 1 && headings.filter(Boolean).length < 2) ||
        NO_HEADINGS.test(line)
      )
        continue;
      start = inRows(text, start, format, hides, found);
      break;
    }
  }
  return found;
}

function cellsAt(text: string, start: number, { cell, delimiter }: Format): Span[] {
  const cells: Span[] = [];
  let end = start - 1;
  do cells.push([end + 1, (end = endOf(cell, text, end + 1))]);
  while (text[end] === delimiter);
  return cells;
}

/** Gives where the table ends, which is at a line that has text and no delimiter. */
function inRows(text: string, first: number, format: Format, hides: readonly boolean[], found: Span[]): number {
  let start = first;
  while (start < text.length) {
    const cells = cellsAt(text, start, format);
    const end = cells.at(-1)?.[1] ?? start;
    if (cells.length === 1 && hides.length > 1 && text.slice(start, end).trim() !== '') return start;
    for (const [from, to] of cells.filter((_, at) => hides[at])) {
      const content = text.slice(from, to);
      const lead = content.length - content.trimStart().length;
      if (!/^(?:[\s:-]*|"")$/.test(content)) found.push([from + lead, from + content.trimEnd().length]);
    }
    start = end + 1;
  }
  return start;
}
