import { dim, fitted, type StyledLine, rowsOf, type StyledSpan, widthOf } from './text.ts';

const LEAST_ROOM = 8;

/** Wraps `line` beside `lead`, and its further rows beside `hang`, which is as wide. */
export function hanging(lead: StyledSpan, hang: StyledSpan, line: StyledLine, columns: number): StyledLine[] {
  const room = Math.max(LEAST_ROOM, columns - widthOf([lead]));
  return rowsOf(line, room).map((row, at) => [at === 0 ? lead : hang, ...row]);
}

export function field(name: string, value: StyledLine, columns: number): StyledLine[] {
  const lead = `  ${name.padEnd(10)} `;
  return hanging(dim(lead), ' '.repeat(lead.length), value, columns);
}

export const untabbed = (text: string): string => text.replaceAll('\t', '    ');

export function linesOf(text: string): StyledLine[] {
  return untabbed(text.replace(/\n$/, ''))
    .split('\n')
    .map((line) => [line]);
}

/** Someone else's lines, whole, behind a bar that none of ours has. A row that only continues a line has a dotted one. */
export function quoted(lines: readonly StyledLine[], columns: number): StyledLine[] {
  return lines.flatMap((line) => hanging(dim('  │ '), dim('  ┆ '), line, columns));
}

export interface TerminalColumn {
  title: string;
  /** On a terminal, the column may be cut down to this width. */
  least?: number;
  isNumber?: boolean;
}

const GAP = '  ';

export function table(head: readonly TerminalColumn[], rows: readonly StyledLine[], columns: number): StyledLine[] {
  const all = [head.map(({ title }) => dim(title)), ...rows];
  const sized = head.map((column, at) => ({
    ...column,
    width: all.reduce((widest, row) => Math.max(widest, widthOf([row[at] ?? ''])), 0),
  }));
  const spare = ({ width, least = width }: (typeof sized)[number]): number => width - least;
  for (let over = sized.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length) - columns; over > 0; over--) {
    const loosest = sized.reduce((one, other) => (spare(other) > spare(one) ? other : one));
    if (spare(loosest) <= 0) break;
    loosest.width--;
  }
  return all.map((row) =>
    sized.flatMap(({ width, isNumber }, at) => {
      const cell = fitted(row[at] ?? '', width);
      const padding = ' '.repeat(Math.max(0, width - widthOf([cell])));
      const cells = isNumber ? [padding, cell] : at === sized.length - 1 ? [cell] : [cell, padding];
      return at === 0 ? cells : [GAP, ...cells];
    }),
  );
}
