import { head } from '../../base/text/cut.ts';
import type { Scrubber } from '../../base/text/scrubber.ts';
import type { TextStream } from './text-stream.ts';

export const CUT_MARK = / \[line cut: \d+ characters(?: or more)?\]/;
/** What `read_file` shows in the place of text that it leaves out. */
export const READING_AID = new RegExp(`${CUT_MARK.source}|^\\[Truncated\\. To read on, .*\\d\\.\\]`, 'gm');
/** How far from a cut a secret is looked for. */
const CUT_MARGIN = 8192;
const CUT_STEP = 16;
/** Of `output`, for the notes that follow the lines. */
const NOTE_ROOM = 700;

/** How many characters of `output` the numbered lines may take. */
export function budgetOf({ output_characters: all }: { output_characters: number }): number {
  return Math.max(all - NOTE_ROOM, all >> 1);
}

interface Extent {
  offset: number;
  limit: number;
  maxCharacters: number;
}

interface Lines {
  text: string;
  /** The line after the window, if the text goes on. */
  nextLine: number | undefined;
  /** The last line that was reached. */
  lastLine: number;
}

export interface Window extends Lines {
  /** Where in its first line the text starts, from 1. */
  column: number;
  /** Where the rest of its only line starts, if that is too long. */
  nextColumn: number | undefined;
}

/** Whole lines, or else a part of one long line, from `column`. */
export async function takeWindow(
  { pieces, separator }: TextStream,
  { column, ...extent }: Extent & { column: number },
  scrubber: Scrubber,
  signal: AbortSignal,
): Promise<Window> {
  // A margin is read on each side of a cut, to see whether the cut would part a secret.
  const skip = Math.max(0, column - 1 - CUT_MARGIN);
  const from = column - 1 - skip;
  const lines = await takeLines(pieces, { ...extent, separator, skip, margin: from + CUT_MARGIN }, signal);
  const { length } = lines.text.split(separator === '\r' ? '\r' : /\r{0,2}\n/, 1)[0] ?? '';
  if (column > 1 && from >= length) return { ...lines, text: '', column, nextColumn: undefined };
  const start = from === 0 ? 0 : safeCut(lines.text, from, scrubber);
  const wanted = from + extent.maxCharacters;
  const end = length > wanted ? safeCut(lines.text, wanted, scrubber) : undefined;
  const nextColumn = end === undefined ? undefined : skip + end + 1;
  return { ...lines, text: lines.text.slice(start, end), column: skip + start + 1, nextColumn };
}

/**
 * Takes whole lines from `offset`, with their own line ends, and reads no further than it must. Of the first line it
 * leaves out `skip` characters, and takes up to `margin` more than `maxCharacters`.
 */
export async function takeLines(
  pieces: TextStream['pieces'],
  {
    offset,
    limit,
    maxCharacters,
    separator = '\n',
    skip = 0,
    margin = 0,
  }: Extent & { separator?: string; skip?: number; margin?: number },
  signal: AbortSignal,
): Promise<Lines> {
  let [line, lastLine, toSkip] = [1, 0, skip];
  let taken = '';
  /** The part of `line` that has been read, if it is in the window. */
  let open = '';
  for await (const piece of pieces) {
    signal.throwIfAborted();
    for (let at = 0; at < piece.length; ) {
      if (line >= offset + limit) return { text: taken, nextLine: line, lastLine };
      lastLine = line;
      const newline = piece.indexOf(separator, at);
      const end = newline === -1 ? piece.length : newline + 1;
      if (line === offset) {
        open += piece.slice(at + toSkip, end);
        toSkip = Math.max(0, toSkip - (end - at));
        if (open.length > maxCharacters + margin) return { text: open, nextLine: line + 1, lastLine };
      } else if (line > offset) {
        open += piece.slice(at, end);
        if (taken.length + open.length > maxCharacters) return { text: taken, nextLine: line, lastLine };
      }
      if (newline !== -1) [taken, open, line] = [taken + open, '', line + 1];
      at = end;
    }
  }
  return { text: taken + open, nextLine: undefined, lastLine };
}

/**
 * Moves a cut back until it parts neither a surrogate pair nor a secret, whose halves the scrubber would not know. The
 * model chooses where a line is cut, so it could otherwise read a secret in two calls.
 */
export function safeCut(text: string, wanted: number, scrubber: Scrubber): number {
  if (wanted >= text.length) return text.length;
  const [from, to] = [Math.max(0, wanted - CUT_MARGIN), wanted + CUT_MARGIN];
  const whole = scrubber.text(text.slice(from, to));
  const isClean = (at: number): boolean =>
    scrubber.text(text.slice(from, at)) + scrubber.text(text.slice(at, to)) === whole;
  let at = head(text, wanted).length;
  while (at > from && !isClean(at)) at = head(text, Math.max(from, at - CUT_STEP)).length;
  return at;
}

export interface Numbered {
  text: string;
  /** How many of the lines are shown. */
  count: number;
  /** The lines that are cut, each with the column at which its rest starts. */
  cuts: { line: number; column: number }[];
}

export function linesIn(window: string, separator: '\n' | '\r'): string[] {
  const lines = window.split(separator === '\r' ? '\r' : /\r{0,2}\n/);
  return window.endsWith(separator) ? lines.slice(0, -1) : lines;
}

/** Lines as `cat -n` shows them, as many as fit in `budget`. `cutOf` says how much of a line is shown. */
export function numberLines(
  lines: readonly string[],
  first: number,
  budget: number,
  cutOf: (line: string) => number,
  isCutShort: boolean,
): Numbered {
  const shown: string[] = [];
  const cuts: Numbered['cuts'] = [];
  let size = 0;
  for (const [at, line] of lines.entries()) {
    const width = cutOf(line);
    const rest = line.length > width ? ` [line cut: ${line.length} characters${isCutShort ? ' or more' : ''}]` : '';
    const numbered = `${String(first + at).padStart(6)}\t${line.slice(0, width)}${rest}`;
    size += numbered.length + 1;
    if (size > budget && at > 0) break;
    if (rest !== '') cuts.push({ line: first + at, column: width + 1 });
    shown.push(numbered);
  }
  return { text: shown.join('\n'), count: shown.length, cuts };
}
