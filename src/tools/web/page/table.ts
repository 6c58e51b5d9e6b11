import { isCodeBlock, isGutter } from './code.ts';
import { type Element, find, isElement, isHidden, type HtmlNode, oneLine, sourceText } from './tree.ts';

/** What a table needs from the writer of the page. */
export interface Writer {
  write: (element: Element) => string;
  /** Makes a list item of some text. */
  item: (marker: string, text: string) => string;
}

interface Row {
  cells: Element[];
  /** The `thead`, `tbody` or `tfoot` that it is in. No cell spans further than that. */
  group: Element;
}

/** For each row, the cell in each column. A cell that spans is in every place that it covers. */
type Grid = (Element | undefined)[][];

const LONGEST_REPEATED = 100;
const LONGEST_CELL = 2000;

export function isTable({ tag, attributes: { role = '' } }: Element): boolean {
  return tag === 'table' || /^(?:table|grid|treegrid)$/.test(role);
}

function isHeader({ tag, attributes }: Element): boolean {
  return tag === 'th' || attributes.role === 'columnheader';
}

function isCell(element: Element): boolean {
  return (
    element.tag === 'td' || isHeader(element) || /^(?:cell|gridcell|rowheader)$/.test(element.attributes.role ?? '')
  );
}

/** Finds the rows of a table, which may be made of `div`s with roles. Whatever is in no cell, such as a caption, is `rest`. */
function partsOf(table: Element): { rows: Row[]; rest: HtmlNode[] } {
  const [rows, rest]: [Row[], HtmlNode[]] = [[], []];
  function visit(node: HtmlNode, group: Element, row?: Row, around?: Element['attributes']): void {
    if (!isElement(node)) return void rest.push(node);
    if (row && isCell(node)) {
      const children = around ? [{ tag: 'span', attributes: around, children: node.children }] : node.children;
      return void row.cells.push({ ...node, children });
    }
    const isRow = node.tag === 'tr' || node.attributes.role === 'row';
    if (isTable(node) || (!isRow && !find(node, isCell))) return void rest.push(node);
    // A row that is hidden or struck out passes that on to its cells.
    const { hidden, style, class: names } = node.attributes;
    const passed =
      (hidden ?? style ?? names) === undefined ? around : { hidden: hidden ?? around?.hidden, style, class: names };
    const inner = isRow ? { cells: [], group } : row;
    if (isRow && inner) rows.push(inner);
    for (const child of node.children)
      visit(child, /^t(?:head|body|foot)$/.test(node.tag) ? node : group, inner, passed);
  }
  for (const child of table.children) visit(child, table);
  // A hidden cell takes no column, so it goes after those that do.
  for (const { cells } of rows) cells.sort((a, b) => Number(isHidden(a)) - Number(isHidden(b)));
  const rank = ({ group }: Row): number => Number(group.tag === 'tfoot') - Number(group.tag === 'thead');
  return { rows: rows.sort((a, b) => rank(a) - rank(b)), rest };
}

/** Undefined if the spans would make a grid out of all proportion to the cells. */
function gridOf(rows: Row[]): Grid | undefined {
  const grid: Grid = rows.map(() => []);
  const starts = new Set<number>();
  let room = 10_000 + 50 * rows.reduce((sum, { cells }) => sum + cells.length, 0);
  for (const [top, { cells, group }] of rows.entries()) {
    let left = 0;
    for (const cell of cells) {
      while (grid[top]?.[left]) left++;
      starts.add(left);
      const [across, down] = [cell.attributes.colspan, cell.attributes.rowspan].map((span) =>
        Number.parseInt(span ?? '', 10),
      );
      const width = Math.min(Math.max(across || 1, 1), 1000);
      const bottom = down === 0 ? rows.length : top + Math.max(down || 1, 1);
      for (let at = top; at < bottom && rows[at]?.group === group; at++) {
        if ((room -= width) < 0) return undefined;
        for (let column = left; column < left + width; column++) (grid[at] ?? [])[column] ??= cell;
      }
      left += width;
    }
  }
  if (starts.size * rows.length > 10 * room) return undefined;
  // A column in which no cell starts has no width.
  const columns = [...starts].sort((a, b) => a - b);
  return grid.map((row) => columns.map((column) => row[column]));
}

/** A mark that is drawn by an icon font has no text, and its cell would read as empty. */
function iconOf(cell: Element): string {
  const icon = find(
    cell,
    ({ tag, attributes }) => /^(?:i|img|svg:svg)$/.test(tag) || /icon/i.test(attributes.class ?? ''),
  );
  if (icon === undefined || sourceText(cell).trim() !== '') return '';
  const name =
    icon.attributes.class ?? /[^/]{1,60}$/.exec(icon.attributes.src?.replace(/^data:.*/s, '').slice(-200) ?? '')?.[0];
  return name ? `[icon: ${name}]` : '[icon]';
}

function textsOf(grid: Grid, { write }: Writer): string[][] {
  const written = new Map<Element, string>();
  return grid.map((row, top) =>
    row.map((cell, left) => {
      if (cell === undefined) return '';
      const text = written.get(cell);
      if (text === undefined) return written.set(cell, write(cell) || iconOf(cell)).get(cell) ?? '';
      // A cell across the whole table is a heading or a remark, and no value of each column.
      if (left > 0 && row[0] === cell && row.at(-1) === cell) return '';
      if (text.length <= LONGEST_REPEATED) return text;
      return grid[top - 1]?.[left] === cell ? '(as above)' : '(as on the left)';
    }),
  );
}

/** A table that only arranges the page gives its cells in order, with a row of short ones on one line. */
function layoutOf(rows: Row[], { write }: Writer): string[] {
  return rows.flatMap(({ cells }) => {
    const texts = cells.map(write);
    return texts.filter(Boolean).length > 1 && !texts.some((text) => text.includes('\n')) ? texts.join(' | ') : texts;
  });
}

/** The blocks of Markdown for a table. */
export function tableOf(table: Element, writer: Writer): string[] {
  const { rows, rest } = partsOf(table);
  return [writer.write({ tag: 'div', attributes: {}, children: rest }), ...bodyOf(table, rows, writer)].filter(Boolean);
}

/** How many rows at the top name the columns. */
function headingsIn(rows: Row[]): number {
  const hasHead = rows[0]?.group.tag === 'thead';
  const isHeading = ({ cells, group }: Row, top: number): boolean =>
    hasHead
      ? group.tag === 'thead'
      : (cells.length > 1 || top === 0) &&
        cells.every((cell, left) => isHeader(cell) || (left === 0 && sourceText(cell).trim() === ''));
  return Math.max(
    0,
    rows.findIndex((row, top) => !isHeading(row, top)),
  );
}

function bodyOf(table: Element, rows: Row[], writer: Writer): string[] {
  const [gutter, listing, more] = rows[0]?.cells ?? [];
  if (rows.length === 1 && gutter && listing && !more && find(listing, isCodeBlock) && isGutter(gutter))
    return [writer.write(listing)];

  const hasHeaders = rows.some(({ cells, group }) => group.tag === 'thead' || cells.some(isHeader));
  // Code, tables and whole articles cannot be put on one line of a Markdown table.
  const hasBlocks =
    find(table, (each) => isTable(each) || isCodeBlock(each)) !== undefined ||
    rows.some(({ cells }) => cells.some((cell) => oneLine(sourceText(cell)).length > LONGEST_CELL));
  const isRagged = rows.some(({ cells }) => cells.length !== rows[0]?.cells.length);
  const isLayout =
    /^(?:presentation|none)$/.test(table.attributes.role ?? '') ||
    rows.every(({ cells }) => cells.length < 2) ||
    (!hasHeaders &&
      (rows.length === 1 || (hasBlocks && isRagged) || find(table, ({ tag }) => /^h[12]$/.test(tag)) !== undefined));
  if (isLayout) return layoutOf(rows, writer);
  const grid = gridOf(rows);
  if (grid === undefined)
    return [
      '[The cells of this table span too far to be put in columns. They follow row by row.]',
      ...layoutOf(rows, writer),
    ];

  const texts = textsOf(grid, writer);
  // Several rows of headings become one, in which each column has all of its names.
  const headings = texts.splice(0, headingsIn(rows));
  const names = (grid[0] ?? []).map((_cell, at) =>
    [...new Set(headings.map((row) => row[at]))].filter(Boolean).join(' / '),
  );
  const body = texts.filter((row) => row.some(Boolean));
  if (hasBlocks && body.length > 0) return recordsOf(names, body, writer);
  const lineOf = (row: string[]): string =>
    `| ${row.map((text) => text.replaceAll('|', '\\|').replace(/\n+/g, '<br>')).join(' | ')} |`;
  return [...names, ...body].some(Boolean) ? [[names, names.map(() => '---'), ...body].map(lineOf).join('\n')] : [];
}

/** Each row as a list of its cells, under the names of their columns. */
function recordsOf(names: string[], body: string[][], { item }: Writer): string[] {
  return body.map((row, top) => {
    const fields = row.map((text, at) => {
      const name = names[at] || `Column ${at + 1}`;
      const label =
        top > 0 && name.length > LONGEST_REPEATED ? `${name.slice(0, LONGEST_REPEATED).toWellFormed()}…` : name;
      return item('- ', `${label}:${text.includes('\n') ? '\n' : ' '}${text || '(empty)'}`);
    });
    return [`Row ${top + 1}:`, ...fields].join('\n');
  });
}
