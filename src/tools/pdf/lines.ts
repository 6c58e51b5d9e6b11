import type { RuledLine } from './drawing.ts';
import { extentOf, type Placed, runsOf, widthOf } from './geometry.ts';
import { hasFigures } from './grid.ts';
import { joined, type SpanRow } from './rows.ts';
import { LEADER, type Table, tableOf, WIDE_GAP } from './tables.ts';
import { readsLeftwards } from './text.ts';

export interface PdfLine extends Placed {
  /** A row of cells, an entry of the contents or a line of code, whose end is no accident of wrapping. */
  keepsBreak: boolean;
  /** The line is a whole table, and its text has a line for each row. */
  cells?: string[][];
}

/** A row by itself, or rows that may be a table, with the rules that are drawn around them. */
export interface Block {
  rows: SpanRow[];
  rules: readonly RuledLine[];
}

/** A table that follows more long lines than this continues no other. */
const MOST_BETWEEN = 2;
const CONTINUED = '[The table continues. Its header is repeated here.]';

function lineOf(row: SpanRow, isBesideCode: boolean): PdfLine {
  const cells = runsOf(row, (before, next) => {
    const gap = next.left - before.right;
    return gap > WIDE_GAP * Math.max(before.size, next.size) || (gap < 0 && hasFigures([before]) && hasFigures([next]));
  }).map((spans) => (spans.length === 1 ? spans[0] : joined(spans))?.text ?? '');
  const { left, right, baseline, size, isMonospace } = row.length === 1 && row[0] ? row[0] : joined(row);
  const text = (readsLeftwards(cells.join('')) ? cells.reverse() : cells).join('\t');
  const keepsBreak =
    cells.length > 1 ||
    (isMonospace && isBesideCode) ||
    LEADER.test(text) ||
    row.some(({ words }) => words.some(({ isField }) => isField));
  return { text, left, right, baseline, size, isMonospace, keepsBreak };
}

function linesOfTable({ cells, header, isContinued }: Table, rows: readonly SpanRow[]): PdfLine[] {
  const first = { ...lineOf(rows[0] ?? [], false), ...extentOf(rows.flat()), keepsBreak: true };
  const text = cells.map((row) => row.join('\t')).join('\n');
  const isCode =
    rows.flat().every(({ isMonospace }) => isMonospace) &&
    (rows.filter(hasFigures).length < rows.length / 2 || !header || cells.length < 3);
  // Labels with their values have no header, which a Markdown table would have to be given.
  const isList = cells.every((row) => row.length <= 2 && row.every(Boolean));
  if (isList && cells.length === rows.length)
    return rows.map((row, at) => ({ ...lineOf(row, false), text: cells[at]?.join('\t') ?? '', keepsBreak: true }));
  const table = { ...first, text, ...(isCode || isList ? {} : { cells }) };
  return isContinued ? [{ ...first, text: CONTINUED }, table] : [table];
}

/** The lines of a page, and its last table. `before` is the last table of the page before. */
export function linesOf(
  blocks: readonly Block[],
  before: Table | undefined,
): { lines: PdfLine[]; last: Table | undefined } {
  let last: Table | undefined;
  let prose = 0;
  const lines = blocks.flatMap(({ rows, rules }, at) => {
    const table = tableOf(rows, rules, prose > MOST_BETWEEN ? undefined : (last ?? before));
    if (!table) prose += rows.filter(([span]) => span && widthOf(span) > 25 * span.size).length;
    // A letterhead or a footer of two cells does not end the table around it.
    if (table && ((table.cells[0]?.length ?? 0) > 2 || !(last ?? before)) && rows.some(hasFigures))
      [last, prose] = [table, 0];
    if (table) return linesOfTable(table, rows);
    const around = [blocks[at - 1]?.rows.at(-1), ...rows, blocks[at + 1]?.rows[0]];
    const isCode = (row: SpanRow | undefined): boolean => row?.every(({ isMonospace }) => isMonospace) === true;
    return rows.map((row, index) => lineOf(row, isCode(around[index]) || isCode(around[index + 2])));
  });
  return { lines, last };
}
