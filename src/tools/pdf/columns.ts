import type { RuledLine } from './drawing.ts';
import { commonest, extentOf, isNear, least, middleOf, most, runsOf, shareOf, widthOf } from './geometry.ts';
import { type SpanRow, rowsOf, type WordSpan } from './rows.ts';
import { LEADER } from './tables.ts';
import { readsLeftwards } from './text.ts';

const MOST_COLUMNS = 4;
const MOST_CUTS = 8;
const FEWEST_ROWS = 3;
/** This width is in ems. Anything narrower is taken for a column of a table. */
const NARROWEST = 10;
/** This height is in ems. Anything taller is not one row of a table. */
const TALLEST_ROW = 20;

const isWide = (span: WordSpan): boolean => widthOf(span) >= NARROWEST * span.size;

/** Most lines of running text are wide, fill their column, and stop within a sentence. */
function isProse(lines: readonly WordSpan[]): boolean {
  const widest = most(lines, widthOf);
  const full = lines.filter((line) => isWide(line) && widthOf(line) >= 0.7 * widest);
  return (
    full.length >= Math.max(FEWEST_ROWS, lines.length / 2) &&
    shareOf(lines, ({ text }) => !/^[\p{Lu}\d]/u.test(text)) >= 1 / 3
  );
}

/** The widest span of each baseline. */
const linesIn = (spans: readonly WordSpan[]): WordSpan[] =>
  runsOf(
    spans.toSorted((one, other) => other.baseline - one.baseline),
    (above, next) => above.baseline - next.baseline > 0.4 * next.size,
  ).flatMap((line) => line.sort((one, other) => widthOf(other) - widthOf(one)).slice(0, 1));

/** Two things that stand side by side between two heights. */
interface Cut {
  gutter: number;
  top: number;
  bottom: number;
  size: number;
}

/** Where the drawing goes back up the page at `at`, to go on beside what it has just drawn. */
function cutAt(spans: readonly WordSpan[], at: number): Cut | undefined {
  const [last, first] = [spans[at - 1], spans[at]];
  if (!last || !first || first.baseline - last.baseline < 1.5 * Math.min(first.size, last.size)) return undefined;
  const { size } = last;
  const isRightwards = middleOf(first) > middleOf(last);
  // Measured in the direction of the jump, so that one rule serves columns that are drawn from the right.
  const near = (span: WordSpan): number => (isRightwards ? span.left : -span.right);
  const far = (span: WordSpan): number => (isRightwards ? span.right : -span.left);
  const runFrom = (start: number, step: number, belongs: (span: WordSpan) => boolean): WordSpan[] => {
    const run: WordSpan[] = [];
    for (let span = spans[start]; span && belongs(span); span = spans[start + step * run.length]) run.push(span);
    return run;
  };
  const before = runFrom(
    at - 1,
    -1,
    (span) => near(span) < near(first) && far(span) < near(first) + 3 * size && span.baseline < first.baseline + size,
  );
  const edge = most(before, (span) => (far(span) < near(first) ? far(span) : Number.NEGATIVE_INFINITY));
  if (!Number.isFinite(edge)) return undefined;
  const after = runFrom(at, 1, (span) => near(span) > edge - 2 * size);
  return {
    gutter: (isRightwards ? 1 : -1) * Math.min(edge, least(after, near)),
    top: most(after, ({ baseline }) => baseline) + 0.5 * size,
    bottom: least([...before, ...after], ({ baseline }) => baseline) - 0.5 * size,
    size,
  };
}

/** What is above a cut, on its left, on its right and below it. */
function partsOf(
  spans: readonly WordSpan[],
  { gutter, top, bottom }: Cut,
): [WordSpan[], WordSpan[], WordSpan[], WordSpan[]] {
  const parts: ReturnType<typeof partsOf> = [[], [], [], []];
  for (const span of spans)
    parts[span.baseline > top ? 0 : span.baseline < bottom ? 3 : middleOf(span) < gutter ? 1 : 2].push(span);
  return parts;
}

/** Whether the two sides of a cut are read one after the other, and are not the cells or the columns of one table. */
function areColumns(spans: readonly WordSpan[], cut: Cut, rules: readonly RuledLine[]): boolean {
  const { gutter, top, bottom, size } = cut;
  const [above, left, right, below] = partsOf(spans, cut);
  const tables = new Set(left.map(({ words }) => words[0]?.tag?.table));
  if (right.some(({ words: [word] }) => word?.tag && tables.has(word.tag.table))) return false;
  const crosses = (thing: WordSpan | RuledLine): boolean =>
    thing.left < gutter - 3 * size && thing.right > gutter + 3 * size;
  if (shareOf([...left, ...right], crosses) > 0.1) return false;
  const heights = rules.flatMap((rule) =>
    rule.top < top && rule.top > bottom && crosses(rule) ? Math.round(rule.top) : [],
  );
  if (new Set(heights).size > 2) return false;
  // One row of a table has another above or below it, whose cells line up with its own.
  const isRow = (neighbours: WordSpan[]): boolean =>
    !neighbours.some(crosses) &&
    neighbours.some((span) =>
      right.some((own) => isNear(own.left, span.left) || (!isWide(span) && isNear(middleOf(own), middleOf(span)))),
    );
  const neighbours = [
    above.filter(({ baseline }) => baseline < top + 3 * size),
    below.filter(({ baseline }) => baseline > bottom - 3 * size),
  ];
  if (top - bottom < TALLEST_ROW * size && neighbours.some(isRow)) return false;

  const [few = [], many = []] = [linesIn(left), linesIn(right)].sort((one, other) => one.length - other.length);
  if (few.length < FEWEST_ROWS)
    return few.length > 0 && many.length > 2 * FEWEST_ROWS && isProse(many) && few.some(isWide);
  // The values of a flattened form are drawn after all of its labels, and not quite level with them.
  if (shareOf(linesIn(left), ({ text }) => text.endsWith(':')) > 0.3) return false;
  if ([few, many].every((side) => shareOf(side, ({ text }) => LEADER.test(text)) > 0.4)) return true;
  if (shareOf(few, (line) => many.some(({ baseline }) => isNear(baseline, line.baseline, 0.3 * size))) < 0.7)
    return few.length > 4 * FEWEST_ROWS || [few, many].some((side) => isProse(side) || shareOf(side, isWide) > 0.6);
  if ([few, many].some((side) => shareOf(side, isWide) < 1 / 3)) return false;
  return isProse(few) || isProse(many) || top - bottom > 2 * TALLEST_ROW * size;
}

/** Cells of running text are told from columns of it by the rules or the gaps that cross both sides at once. */
function hasRowBreaks(run: readonly SpanRow[], rules: readonly RuledLine[], gutter: number): boolean {
  const heights = run.map(([span]) => span?.baseline ?? 0);
  const drops = heights.slice(1).map((height, at) => Math.round((heights[at] ?? 0) - height));
  const usual = commonest(drops.map((drop) => [drop, 1])) ?? 0;
  const isWithin = ({ top }: RuledLine): boolean => top < (heights[0] ?? 0) && top > (heights.at(-1) ?? 0);
  return (
    run.some(([span]) => span?.words[0]?.tag) ||
    drops.filter((drop) => drop > usual + 1).length > 1 ||
    rules.some((rule) => isWithin(rule) && rule.left < gutter && rule.right > gutter + 2 * usual)
  );
}

/** Parts the columns of prose that a page draws straight across, a line of each in turn. */
function unwoven(rows: SpanRow[], rules: readonly RuledLine[], columns: number = MOST_COLUMNS): SpanRow[][] {
  const parts: SpanRow[][] = [[]];
  for (let start = 0, end = 1; start < rows.length; start = end, end++) {
    const [first, second] = rows[start] ?? [];
    if (first && second && columns > 1) {
      // The second column's first line may be indented.
      const gutter = Math.max(first.right, second.left - 2 * second.size);
      while (rows[end]?.every(({ left, right }) => right < second.left + 1 || left >= gutter)) end++;
      const run = rows.slice(start, end);
      const side = (isLeft: boolean): SpanRow[] =>
        run.map((row) => row.filter(({ left }) => left < gutter === isLeft)).filter((row) => row.length > 0);
      const [left, right] = [side(true), side(false)];
      if (
        [left, right].every((lines) => isProse(lines.flatMap((row) => row.slice(0, 1)))) &&
        !hasRowBreaks(run, rules, gutter)
      ) {
        const sides = [[left], unwoven(right, rules, columns - 1)];
        parts.push(...(readsLeftwards(first.text) ? sides.reverse() : sides).flat(), []);
        continue;
      }
    }
    parts.at(-1)?.push(...rows.slice(start, end));
  }
  return parts;
}

/**
 * The parts of a page in reading order, each as its rows from the top. The order of drawing only suggests where columns
 * are. Each span then goes by its place, so a value that is drawn last still lands beside its label.
 */
export function inReadingOrder(
  spans: readonly WordSpan[],
  rules: readonly RuledLine[],
  depth: number = MOST_CUTS,
): SpanRow[][] {
  const drawn = depth > 0 ? spans.filter(({ words }) => !words[0]?.isField) : [];
  const cut = drawn
    .flatMap((_, at) => cutAt(drawn, at) ?? [])
    .sort((one, other) => other.top - other.bottom - (one.top - one.bottom))
    .slice(0, 50)
    .find((each) => areColumns(drawn, each, rules));
  if (!cut) {
    const { left, right } = extentOf(spans);
    const uprights = rules.filter(
      (rule) => widthOf(rule) < rule.top - rule.bottom && rule.left > left && rule.right < right,
    );
    return unwoven(rowsOf(spans, uprights), rules).filter((rows) => rows.length > 0);
  }
  const [above, left, right, below] = partsOf(spans, cut);
  const sides = readsLeftwards(right.map(({ text }) => text).join('')) ? [right, left] : [left, right];
  return [above, ...sides, below].flatMap((part) => inReadingOrder(part, rules, depth - 1));
}
