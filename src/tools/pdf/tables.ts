import type { RuledLine } from './drawing.ts';
import { extentOf, isNear, least, most, overlapOf, runsOf, shareOf, widthOf } from './geometry.ts';
import { type GridColumn, columnsOf, hasFigures, placed, sharesEdge } from './grid.ts';
import { isFigure, joined, type SpanRow, type WordSpan, spanOf } from './rows.ts';
import { readsLeftwards } from './text.ts';
import type { Tag } from './words.ts';

export interface Table {
  cells: string[][];
  /** Whether the table continues an earlier one, whose header is its first row. */
  isContinued: boolean;
  /** Some of its rows, from which a table that continues it learns the columns. */
  sample: SpanRow[];
  header: string[] | undefined;
}

export const LEADER = /(?:\. ?){6}/;
/** A gap this wide, in ems, separates cells whatever is above and below it. */
export const WIDE_GAP = 1.2;
/** How many of a table's latest rows the next one is compared with. */
const RECENT = 40;

const sizeOf = (row: SpanRow): number => most(row, ({ size }) => size);
const heightOf = (row: SpanRow): number => row[0]?.baseline ?? 0;
/** Measures the drop from one row to the next, in ems. */
const dropOf = (above: SpanRow, row: SpanRow): number =>
  (heightOf(above) - heightOf(row)) / Math.min(sizeOf(above), sizeOf(row));
const tagOf = (row: SpanRow): Tag | undefined => row.find(({ words }) => words[0]?.tag)?.words[0]?.tag;
const ordersOf = (spans: readonly WordSpan[]): number[] =>
  spans.flatMap(({ words }) => words.map(({ order }) => order));
/** An entry of the contents has a leader and then one number, and is no row of a table. */
const hasCells = (row: SpanRow): boolean => row.length > 1 && !row.slice(-2).some(({ text }) => LEADER.test(text));
/** A header has a cell over each of a row's, except perhaps its label. */
const canHead = (header: SpanRow, row: SpanRow): boolean =>
  header.length >= row.length - ((header[0]?.left ?? 0) > (row[0]?.right ?? 0) ? 1 : 0);
const isAligned = (row: SpanRow, others: readonly SpanRow[]): boolean =>
  shareOf(row, (span) => others.some((other) => other.length > 1 && other.some((cell) => sharesEdge(cell, span)))) >
  0.6;

/** Whether an upright rule between the cells of `cells` runs on to `row`. */
function isWalledIn(row: SpanRow, cells: SpanRow, rules: readonly RuledLine[]): boolean {
  const [from, to] = [cells[0]?.right ?? 0, cells.at(-1)?.left ?? 0];
  const walls = rules.filter((rule) => rule.left > from - 1 && rule.right < to + 1 && widthOf(rule) < 3);
  const heights = [0, 0.25, 0.5, 0.75, 1].map((part) => heightOf(row) + part * (heightOf(cells) - heightOf(row)) + 2);
  return heights.every((height) => walls.some(({ bottom, top }) => bottom - 2 < height && top + 2 > height));
}

/** Whether a row of one span belongs to a table, whose rows are given with the nearest last. */
function isCellLine(row: SpanRow, table: readonly SpanRow[], rules: readonly RuledLine[]): boolean {
  const [neighbour, cells] = [table.at(-1), table.findLast(hasCells)];
  if (!neighbour || !cells) return false;
  const [span, tag] = [row[0], tagOf(cells)];
  if (!span || row.length > 1) return false;
  if (tag) return tagOf(row)?.table === tag.table;
  if (isWalledIn(row, cells, rules)) return true;
  const drop = Math.abs(dropOf(neighbour, row));
  if (
    cells.filter((cell) => overlapOf(cell, span) > 0).length > 1 ||
    !isNear(span.size, sizeOf(cells), 0.25 * span.size)
  )
    return false;
  if (drop < 0.9) return true;
  const isBelow = heightOf(row) < heightOf(cells);
  const isInner = span.left > (cells[0]?.right ?? 0);
  // A cell that is drawn whole has its lines drawn before the cells to its right.
  const isWoven = isBelow && least(ordersOf(row), Number) < most(ordersOf(cells), Number);
  if (drop < 1.6 && (isInner || isWoven)) return true;
  // A row may have only one cell that is not empty.
  const linesUp = table
    .slice(-RECENT)
    .some((other) => other.some((cell) => sharesEdge(cell, span) && (isFigure(cell) || !hasFigures(other))));
  const isUnderHeader =
    isFigure(span) && !hasFigures(cells) && drop < 2.2 && overlapOf(extentOf(cells), span) > -8 * span.size;
  return isBelow && drop < 3.2 && (((isInner || isFigure(span)) && linesUp) || isUnderHeader);
}

/** Whether a row of several cells belongs to the table above it, with only some lines of one span between them. */
function carriesOn(
  table: readonly SpanRow[],
  between: readonly SpanRow[],
  row: SpanRow,
  next: SpanRow | undefined,
  rules: readonly RuledLine[],
): boolean {
  const recent = table.slice(-RECENT);
  const last = recent.findLast(hasCells) ?? row;
  const [tag, lastTag] = [tagOf(row), tagOf(last)];
  if (tag || lastTag) return tag?.table === lastTag?.table;
  if (isWalledIn(row, last, rules)) return true;
  if (between.length > 3) return false;
  const chain = [...table.slice(-1), ...between, row];
  const drop = most([...chain.entries()].slice(1), ([at, each]) => dropOf(chain[at - 1] ?? each, each));
  const isCrossed = between.some(
    ([span]) =>
      span && (last.filter((cell) => overlapOf(cell, span) > 0).length > 1 || span.size > 1.15 * sizeOf(last)),
  );
  const isHeading = !hasFigures(row) && next !== undefined && hasFigures(next);
  const isUnderHeading = !recent.some(hasFigures) && recent.some((other) => canHead(other, row));
  const isApart = isCrossed || drop > Math.min(3.2, 1.4 * Math.max(1.3, next ? dropOf(row, next) : 2));
  // A header starts a new table, under an earlier one or under a letterhead.
  const isUnderOther = recent.some(hasFigures) || (recent.length > 1 && !isUnderHeading);
  if (isHeading && isUnderOther && row.length > 2 && dropOf(chain.at(-2) ?? row, row) > 1.5 && !isAligned(row, recent))
    return false;
  // A line of prose with a wide space in it lies across the columns, and lines up with none.
  const liesAcross = row.some((span) => last.filter((cell) => overlapOf(cell, span) > 0).length > 1);
  if (liesAcross && recent.some(hasFigures) && !row.slice(1).some((span) => isAligned([span], recent))) return false;
  if (!isApart) return true;
  if (isAligned(row, recent) && (recent.length > 1 || isUnderHeading || hasFigures(last)))
    return (
      drop < 6 &&
      (hasFigures(isCrossed ? row.slice(1) : row) ||
        (!isCrossed && drop < 3.5 && !(isHeading && recent.some(hasFigures))))
    );
  return !isCrossed && drop < 4 && isUnderHeading && !isHeading;
}

/** Cuts the rows of a part of a page into those that may be one table, and single rows that are not. */
export function blocksOf(rows: readonly SpanRow[], rules: readonly RuledLine[]): SpanRow[][] {
  const blocks: SpanRow[][] = [];
  let [table, loose]: [SpanRow[], SpanRow[]] = [[], []];
  for (const [at, row] of rows.entries()) {
    if (!hasCells(row)) {
      (loose.length === 0 && isCellLine(row, table, rules) ? table : loose).push(row);
      continue;
    }
    const lead: SpanRow[] = [row];
    for (let last = loose.at(-1); last && isCellLine(last, lead.toReversed(), rules); last = loose.at(-1))
      lead.unshift(...loose.splice(-1));
    const next = rows.slice(at + 1, at + 5).find(hasCells);
    if (
      table.length > 0 &&
      loose.every(({ length }) => length === 1) &&
      carriesOn(table, [...loose, ...lead.slice(0, -1)].slice(-4), row, next, rules)
    )
      table.push(...loose, ...lead);
    else {
      blocks.push(table, ...loose.map((each) => [each]));
      table = lead;
    }
    loose = [];
  }
  return [...blocks, table, ...loose.map((each) => [each])].filter(({ length }) => length > 0);
}

/** Wide spaces in prose can fall under each other by chance, but they do not line up. */
function isTable(rows: readonly SpanRow[]): boolean {
  const full = rows.filter(hasCells);
  // Equations line up at their equals signs.
  if (full.some((row) => row.some(({ text }) => /^=(?: |$)/.test(text))) && full.length < 8) return false;
  const isWide = (row: SpanRow): boolean =>
    row.some((span, at) => span.left - (row[at - 1]?.right ?? span.left) > WIDE_GAP * span.size);
  if (full.length < 2)
    return (
      rows.length > 1 &&
      full.some(isWide) &&
      rows.some((row, at) => at > 0 && (hasFigures(row) || rows.length > 2 || dropOf(rows[at - 1] ?? row, row) < 0.9))
    );
  const linesUp = (row: SpanRow, at: number): boolean =>
    row
      .slice(1)
      .some((span) =>
        full[at - 1]
          ?.slice(1)
          .some((cell) => (isFigure(span) ? sharesEdge(cell, span) : isNear(cell.left, span.left, 0.3))),
      );
  const { right } = extentOf(rows.flat());
  const isJustified = full.every(
    (row) =>
      !hasFigures(row) && isNear(extentOf(row).right, right) && row.some((span) => widthOf(span) > 7 * span.size),
  );
  return (
    full.some(tagOf) ||
    (full.filter(isWide).length > 1 && !isJustified) ||
    full.filter(linesUp).length >= Math.max(1, (full.length - 1) / 2)
  );
}

/** Whether the rows are those of a table with no header, which may be on an earlier page. */
export function lacksHeader(rows: readonly SpanRow[]): boolean {
  const full = rows.filter(hasCells);
  const at = full.findIndex(hasFigures);
  const first = full[at];
  return (
    first !== undefined &&
    (first.length > 2 || rows.length > 1) &&
    !full.slice(0, at).some((row) => canHead(row, first))
  );
}

interface Printed {
  row: SpanRow;
  cells: WordSpan[][];
}

/** Gathers the printed lines of each row of a table. A line that may be a row of its own is left as one. */
function gathered(lines: readonly Printed[], rules: readonly RuledLine[]): Printed[][] {
  const extent = extentOf(lines.flatMap(({ row }) => row));
  const level = rules.filter((rule) => widthOf(rule) > 3 && overlapOf(rule, extent) > 0);
  const isRuledOff = (above: SpanRow, row: SpanRow): boolean =>
    level.some(
      (rule) =>
        rule.top < heightOf(above) - 0.18 * sizeOf(above) &&
        rule.top > heightOf(row) + 0.5 * sizeOf(row) &&
        row.some((span) => overlapOf(rule, span) > 0),
    );
  const bands = runsOf(lines, (above, { row }) => isRuledOff(above.row, row));
  const isRuled = bands.length > 2 && bands.length > lines.length / 4;
  const [firsts = [], seconds = []] = [0, 1].map((at) => ordersOf(lines.flatMap(({ cells }) => cells[at] ?? [])));
  const isDrawnByColumn =
    most(firsts, Number) < least(seconds, Number) || most(seconds, Number) < least(firsts, Number);
  const groups: Printed[][] = [];
  for (const line of lines) {
    const group = groups.at(-1) ?? [];
    const above = group.at(-1);
    const isWrapped = (): boolean => {
      if (!above) return false;
      const [tag, aboveTag] = [tagOf(line.row), tagOf(above.row)];
      if (tag && aboveTag) return tag.row === aboveTag.row;
      const pairs = line.cells.flatMap(([span], at) => {
        const over = group.findLast(({ cells }) => cells[at]?.length)?.cells[at]?.at(-1);
        return span && over ? [{ span, over }] : [];
      });
      if (pairs.some(({ span, over }) => (isFigure(span) && isFigure(over)) || span.words[0]?.isField)) return false;
      const drop = dropOf(above.row, line.row);
      if (drop < 0.9) return true;
      if (
        drop > 1.7 ||
        pairs.length === 0 ||
        isRuledOff(above.row, line.row) ||
        line.row.every(({ isMonospace }) => isMonospace)
      )
        return false;
      if (isRuled && line.row.length < line.cells.length && !hasFigures(line.row)) return true;
      const [orders, aboveOrders] = [ordersOf(line.row), ordersOf(above.row)];
      const surrounds =
        least(orders, Number) < least(aboveOrders, Number) && most(orders, Number) > most(aboveOrders, Number);
      if (surrounds && !isDrawnByColumn) return true;
      const follows = pairs.every(
        ({ span, over }) => !isFigure(span) && least(ordersOf([span]), Number) === most(ordersOf([over]), Number) + 1,
      );
      // A title on a line of its own is drawn just as the first line of a cell at the foot of its row would be.
      const isAfterTitle = group.length === 1 && above.row.length === 1 && line.row.length > 1 && !isRuled;
      return follows && !isDrawnByColumn && !(isAfterTitle && !/^\p{Ll}/u.test(line.row[0]?.text ?? ''));
    };
    if (isWrapped()) group.push(line);
    else groups.push([line]);
  }
  return groups;
}

/** The text of a cell's lines. A word that is broken is mended only in a justified cell, as others are seldom hyphenated. */
function cellOf(lines: readonly WordSpan[]): string {
  const pieces = lines.map(({ text, right }, at) => {
    const next = lines[at + 1]?.text;
    if (next === undefined) return text;
    if (!/\S[-‐]$/.test(text.slice(-2))) return `${text} `;
    const isBroken = /(?:^| )\p{L}+[-‐]$/u.test(text.slice(-40)) && /^\p{Ll}/u.test(next);
    return isBroken && lines.filter((line) => isNear(line.right, right, 0.3)).length > 1 ? text.slice(0, -1) : text;
  });
  return pieces.join('');
}

const isHeader = (cells: readonly string[]): boolean =>
  cells.every((text, at) => text.length <= 40 && (at === 0 || text !== '') && !hasFigures([{ text }]));

/** Whether a row has titles that stand over several of the headings below it. */
function isOverHeadings(rows: readonly SpanRow[], at: number): boolean {
  if (at > 1) return false;
  const [row = [], ...headings] = rows.slice(at, Math.max(at, rows.findIndex(hasFigures)));
  const below = headings.slice(0, 2).flat();
  return below.length > row.length && row.some((span) => below.every((other) => !sharesEdge(span, other)));
}

/** Within a table, a gap of two spaces is enough to part cells, unless it is in a line of justified text. */
function opened(span: WordSpan): WordSpan[] {
  const runs = runsOf(
    span.words,
    (before, next) =>
      next.left - before.right > 0.55 * next.size && /[\p{L}\d)%]$/u.test(before.text) && !before.isField,
  );
  const isStretched = runs.length > 2 && runs.length === span.words.length;
  // A figure that is flush right comes close to the text of the next column, whatever letter that starts with.
  const goesOn = ([word]: WordSpan['words'], at: number): boolean =>
    at > 0 && /^\p{Ll}/u.test(word?.text ?? '') && (isStretched || !hasFigures(runs[at - 1]?.slice(-1) ?? []));
  const isWhole = runs.length === 1 || span.isMonospace || runs.some(goesOn);
  return isWhole ? [span] : runs.map(spanOf);
}

/** Closes the gaps in a cell of justified text, which are told by having no column under them. */
function closed(rows: readonly SpanRow[]): SpanRow[] {
  return rows.map((row, at) => {
    const others = [...rows.slice(Math.max(0, at - RECENT), at), ...rows.slice(at + 1, at + RECENT)];
    const runs = runsOf(row, (before, next) => {
      if (!/^\p{Ll}/u.test(next.text) || next.left - before.right > WIDE_GAP * next.size || next.words[0]?.tag)
        return true;
      return others.some((other) =>
        other.some((span, index) => index > 0 && overlapOf(span, next) > 0 && overlapOf(span, before) <= 0),
      );
    });
    return runs.length < row.length ? runs.map(joined) : row;
  });
}

/** The columns of `rows` together with those of the table before them, if the rows add no column to it. */
function continuedColumns(rows: readonly SpanRow[], { sample }: Table): GridColumn[] | undefined {
  if (shareOf(rows.filter(hasCells), (row) => isAligned(row, sample)) < 0.6) return undefined;
  const columns = columnsOf([...sample, ...rows.slice(rows.findIndex(hasFigures))], []);
  return columns.length <= columnsOf(sample, []).length ? columns : undefined;
}

/** The table that some rows make, if they make one. `before` is the last table, on this page or the one before. */
export function tableOf(
  block: readonly SpanRow[],
  rules: readonly RuledLine[],
  before: Table | undefined,
): Table | undefined {
  if (!block.some(hasCells)) return undefined;
  const rows = closed(block.map((row) => (row.length > 1 ? row.flatMap(opened) : row)));
  if (!rows.some(hasCells)) return undefined;
  // Facing pages have different margins.
  const shift = before ? extentOf(rows.flat()).left - extentOf(before.sample.flat()).left : 0;
  const candidates = before && lacksHeader(rows) ? [0, shift] : [];
  const continued = candidates.flatMap((by) => {
    const sample = (before?.sample ?? []).map((row) =>
      row.map((span) => ({ ...span, left: span.left + by, right: span.right + by })),
    );
    const columns = before && continuedColumns(rows, { ...before, sample });
    return columns ? [{ columns, sample }] : [];
  })[0];
  if (!continued && !isTable(rows)) return undefined;
  const columns = continued?.columns ?? columnsOf(rows, rules);
  const lines = rows.map((row, at) => ({ row, cells: placed(row, columns, !continued && isOverHeadings(rows, at)) }));
  const isLeftwards = readsLeftwards(rows.flatMap((row) => row.map(({ text }) => text)).join(''));
  const cells = gathered(lines, rules).map((group) => {
    const texts = columns.map((_, at) => cellOf(group.flatMap((line) => line.cells[at] ?? [])));
    return isLeftwards ? texts.reverse() : texts;
  });
  const inherited = continued && before?.header?.length === columns.length ? before.header : undefined;
  const all = [...(continued?.sample ?? []), ...rows];
  return {
    cells: inherited ? [inherited, ...cells] : cells,
    isContinued: inherited !== undefined,
    sample: all.filter((_, at) => at < RECENT || at >= all.length - RECENT),
    header: lacksHeader(rows) ? inherited : cells.slice(0, 2).find(isHeader),
  };
}
