import type { Span } from '../../base/text/spans.ts';
import { ToolError } from '../../sdk/index.ts';
import { endFinder, LINE_END, lineAt, withLf } from './line-ends.ts';
import { revise } from './revise.ts';
import { assemble, type Piece, type TextFile } from './text-file.ts';

const CONTEXT = 80;

export interface TextEdit {
  old_text: string;
  new_text: string;
  replace_all?: boolean | undefined;
}

export interface Matches {
  spans: Span[];
  /** The edit spells out the file's CRs, so its own line ends are meant as they are. */
  isLiteral: boolean;
}

/** Where an edit applies. Any line end matches any other, unless `old_text` has a CR and is in the file as it stands. */
export function matchesOf(text: string, { old_text: old, replace_all: all = false }: TextEdit): Matches {
  const isLiteral = old.includes('\r') && text.includes(old);
  const isExact = isLiteral || !/[\r\n]/.test(old);
  const [within, sought] = isExact ? [text, old] : [withLf(text), withLf(old)];
  const spans: Span[] = [];
  // A lone match is looked for again from its next character, so that one which overlaps it counts too.
  const step = all ? sought.length : 1;
  for (
    let at = within.indexOf(sought);
    at !== -1 && (all || spans.length < 2);
    at = within.indexOf(sought, at + step)
  ) {
    spans.push([at, at + sought.length]);
  }
  if (within.length === text.length) return { spans, isLiteral };
  const [startOf, endOf] = [offsetsBeforeLf(text), offsetsBeforeLf(text)];
  return { spans: spans.map(([start, end]) => [startOf(start), endOf(end)]), isLiteral };
}

/** Makes a function from an offset in `withLf(text)` to the same place in `text`. Offsets must not go down. */
function offsetsBeforeLf(text: string): (offset: number) => number {
  const ends = text.matchAll(LINE_END);
  let [next, lost] = [ends.next().value, 0];
  return (offset) => {
    for (; next !== undefined && next.index < offset + lost; next = ends.next().value) lost += next[0].length - 1;
    return offset + lost;
  };
}

/** What stands beside a match in its line, by which an approver knew the place. */
export function inItsLine(text: string, [start, end]: Span): string {
  const before = text
    .slice(Math.max(0, start - CONTEXT), start)
    .split(LINE_END)
    .at(-1);
  return `${before}\0${text.slice(end, end + CONTEXT).split(LINE_END, 1)[0]}`;
}

export function whyAmbiguous(text: string, spans: readonly Span[]): string {
  const lines = spans.map(([start]) => lineAt(text, start)).join(' and ');
  return `matches more than once, first at lines ${lines}. Add the text around it until it is unique, or set replace_all.`;
}

export async function applyEdit(
  file: TextFile,
  { new_text: given }: TextEdit,
  { spans, isLiteral }: Matches,
  maxCharacters: number,
  giveWay: () => Promise<void>,
): Promise<TextFile> {
  if (spans.length > 1 && spans.length * given.length > maxCharacters) {
    throw new ToolError(
      `${spans.length} replacements would make the file larger than files.edit_bytes. No edit was made.`,
    );
  }
  const endAt = endFinder(file.text);
  const pieces: Piece[] = [];
  let done = 0;
  for (const span of spans) {
    const end = isLiteral ? undefined : endAt(span[0]);
    const isSimple = !file.text.slice(...span).includes('\r') && (end ?? '\n') === '\n' && file.irregular === undefined;
    pieces.push([done, span[0]]);
    for (const piece of isSimple ? [given] : revise(file, span, given, end)) pieces.push(piece);
    done = span[1];
    await giveWay();
  }
  pieces.push([done, file.text.length]);
  return assemble(file, pieces);
}

/** The file with one kind of line end, and no other change. A CR inside a line that ends with LF stays. */
export function withLineEnds(file: TextFile, end: '\n' | '\r\n'): TextFile {
  const pieces: Piece[] = [];
  let done = 0;
  for (const { index, 0: old } of file.text.matchAll(file.text.includes('\n') ? /\r{0,2}\n/g : /\r/g)) {
    pieces.push([done, index], end);
    done = index + old.length;
  }
  pieces.push([done, file.text.length]);
  return assemble(file, pieces);
}
