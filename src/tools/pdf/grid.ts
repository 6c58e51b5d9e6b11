import type { RuledLine } from './drawing.ts';
import {
  byLeft,
  extentOf,
  groupsOf,
  isNear,
  least,
  middleOf,
  most,
  overlapOf,
  runsOf,
  shareOf,
  widthOf,
} from './geometry.ts';
import { isFigure, type SpanRow, type WordSpan, spanOf } from './rows.ts';

export interface GridColumn {
  left: number;
  right: number;
  /** The spans that lie in this column alone, each with the index of its row. */
  members: { span: WordSpan; row: number }[];
}

const YEAR = /^(?:19|20)\d\d$/;

/** Whether a row has a figure that would not head a column. */
export const hasFigures = (row: readonly { text: string }[]): boolean =>
  row.some((span) => isFigure(span) && !YEAR.test(span.text));

export const sharesEdge = (one: WordSpan, other: WordSpan): boolean =>
  isNear(one.left, other.left) || isNear(one.right, other.right) || isNear(middleOf(one), middleOf(other));

const columnOf = (members: GridColumn['members']): GridColumn => ({
  ...extentOf(members.map(({ span }) => span)),
  members,
});
const firstRow = ({ members }: GridColumn): number => least(members, ({ row }) => row);
const lastRow = ({ members }: GridColumn): number => most(members, ({ row }) => row);

/** The narrowest spans come first, so that one which lies across several columns does not run them together. */
function stacksOf(rows: readonly SpanRow[]): GridColumn[] {
  const members = rows.flatMap((spans, row) =>
    spans.length > 1 || hasFigures(spans) ? spans.map((span) => ({ span, row })) : [],
  );
  const columns: (GridColumn & { rows: Set<number> })[] = [];
  for (const member of members.sort((one, other) => widthOf(one.span) - widthOf(other.span))) {
    const { span, row } = member;
    const under = columns.filter((column) => overlapOf(column, span) > 0);
    // Neighbours in one row are in different columns even if they overlap, unless one is printed right over the other.
    const [column, another] = under.filter(
      (each) => !each.rows.has(row) || overlapOf(each, span) > 0.5 * widthOf(span),
    );
    if (!column) columns.push({ ...columnOf([member]), rows: new Set([row]) });
    else if (!another) {
      Object.assign(column, extentOf([column, span]));
      column.members.push(member);
      column.rows.add(row);
    }
  }
  return columns.sort(byLeft);
}

/** -1 if a column's heading would be to the left of its cells, 1 if to the right, and 0 if their alignment does not tell. */
function headingSide({ members }: GridColumn): number {
  const spread = (edge: (span: WordSpan) => number): number =>
    most(members, ({ span }) => edge(span)) - least(members, ({ span }) => edge(span));
  const [lefts, rights] = [spread(({ left }) => left), spread(({ right }) => right)];
  return isNear(lefts, rights) && lefts < 1 ? 0 : lefts < 1 ? 1 : -1;
}

/** A heading that is aligned one way, over cells that are aligned another, may not overlap them at all. */
function withHeadings(stacks: GridColumn[], walls: readonly number[]): GridColumn[] {
  const columns = [...stacks];
  const heads = (at: number, side: number): boolean => {
    const [cells, heading] = [columns[at], columns[at + side]];
    if (!cells || !heading || lastRow(heading) >= firstRow(cells) || lastRow(heading) > 3) return false;
    const [from, to] = side < 0 ? [heading.right, cells.left] : [cells.right, heading.left];
    const isBeside = (other: GridColumn): boolean =>
      other !== heading && other.members.some(({ row }) => row === lastRow(heading));
    return (
      !hasFigures(heading.members.map(({ span }) => span)) &&
      !walls.some((wall) => wall > from && wall < to) &&
      // A title over several columns is in a row above that of their own headings.
      columns.filter(isBeside).length >=
        columns.filter((other) => other !== cells && other.members.some(({ row }) => row === firstRow(cells))).length -
          1 &&
      (hasFigures(cells.members.filter(({ row }) => row === firstRow(cells)).map(({ span }) => span)) ||
        !cells.members.some(({ span }) => hasFigures([span])))
    );
  };
  // The sure cases go first, and the last of them decides the doubtful ones.
  let usual: number | undefined;
  // Cells that are flush left under centred headings begin just past halfway between two of them.
  const guess = (at: number): number => {
    const [before, cells, next] = columns.slice(at - 1, at + 2) as [GridColumn, GridColumn, GridColumn];
    return isNear(cells.left - (middleOf(before) + middleOf(next)) / 2, 5, 6) && next.left - cells.right > 13 ? 1 : -1;
  };
  for (const isSure of [true, true, false])
    for (let at = 0; at < columns.length; at++) {
      const sides = [-1, 1].filter((side) => heads(at, side));
      const side =
        sides.length < 2
          ? sides[0]
          : headingSide(columns[at] as GridColumn) || (isSure ? undefined : (usual ?? guess(at)));
      if (side === undefined) continue;
      at = Math.min(at, at + side);
      columns.splice(at, 2, columnOf(columns.slice(at, at + 2).flatMap(({ members }) => members)));
      usual = side;
    }
  return columns;
}

/** The columns of a table, from the left. */
export function columnsOf(rows: readonly SpanRow[], rules: readonly RuledLine[]): GridColumn[] {
  const crossed = (rule: RuledLine): number =>
    rows.filter(
      ([span]) => span && rule.bottom < span.baseline + 0.3 * span.size && rule.top > span.baseline + 0.3 * span.size,
    ).length;
  const uprights = groupsOf(
    rules.filter((rule) => widthOf(rule) < rule.top - rule.bottom),
    (rule) => Math.round(middleOf(rule)),
  );
  const walls = [...uprights]
    .flatMap(([x, pieces]) => (pieces.reduce((sum, rule) => sum + crossed(rule), 0) >= rows.length / 2 ? x : []))
    .sort((one, other) => one - other);
  const headed = withHeadings(stacksOf(rows), walls);
  // A title that is centred over two columns may fall between them, and is no column itself.
  const columns = headed.filter((column, at) => {
    const sides = [headed[at - 1], headed[at + 1]];
    return at < 2 || !sides.every((side) => side && firstRow(side) === lastRow(column) + 1 && lastRow(column) < 2);
  });
  const { left, right } = extentOf(columns);
  const empty = walls.flatMap((wall, at) => {
    const column = { left: wall + 1, right: (walls[at + 1] ?? wall) - 1, members: [] };
    const isInside = column.left > left && column.right < right;
    return isInside && widthOf(column) > 12 && columns.every((other) => overlapOf(other, column) <= 0) ? column : [];
  });
  return [...columns, ...empty].sort(byLeft);
}

/** Parts the words of cells that come as close as a space, where they line up with the columns. */
function parted(span: WordSpan, columns: readonly GridColumn[]): WordSpan[] {
  if (span.isMonospace && columns.length < 3) return [span];
  if (columns.filter((column) => overlapOf(column, span) > 0).length < 2) return [span];
  const isFlush = (word: WordSpan['words'][number], edge: 'left' | 'right'): boolean =>
    columns.some(
      ({ members }) =>
        members.length > 1 && shareOf(members, (member) => isNear(member.span[edge], word[edge], 0.3)) > 0.5,
    );
  const runs = runsOf(
    span.words,
    (before, next) =>
      !before.isField &&
      next.left - before.right > 0.15 * next.size &&
      (isFlush(next, 'left') || (isFigure(next) && isFlush(next, 'right'))),
  );
  return runs.length > 1 ? runs.map(spanOf) : [span];
}

/** The spans of a row, by column. A title over several columns is given to each, and any other wide cell to its first. */
export function placed(row: SpanRow, columns: readonly GridColumn[], isOverHeadings: boolean): WordSpan[][] {
  const cells = columns.map((): WordSpan[] => []);
  const spans = row.length > 1 ? row.flatMap((span) => parted(span, columns)) : row;
  for (const span of spans) {
    const under = [...columns.entries()].filter(([, column]) => overlapOf(column, span) > 0);
    const free = under.filter(([at]) => cells[at]?.length === 0);
    const nearest = columns.map((column) => overlapOf(column, span));
    const flush = isFigure(span) ? under.find(([, column]) => isNear(column.right, span.right)) : undefined;
    const isOwn = under.length === 1 && !isOverHeadings;
    let first = (isOwn ? under[0] : (flush ?? free[0] ?? under[0]))?.[0] ?? nearest.indexOf(most(nearest, Number));
    let last = first;
    if (isOverHeadings && first > 0) {
      const isClear = (column: GridColumn): boolean =>
        spans.every((other) => other === span || overlapOf(other, column) <= 0);
      const own = first;
      let best = span.size;
      for (let from = own; from > 0 && cells[from]?.length === 0 && isClear(columns[from] as GridColumn); from--)
        for (let to = own; to < columns.length && isClear(columns[to] as GridColumn); to++) {
          const offset = Math.abs(middleOf(extentOf(columns.slice(from, to + 1))) - middleOf(span));
          const room = to > from ? 2.5 * span.size : 0;
          if (offset < (last > first ? best : room) && to - from + 1 >= under.length)
            [first, last, best] = [from, to, offset];
        }
    }
    for (let at = first; at <= last; at++) cells[at]?.push(span);
  }
  return cells;
}
