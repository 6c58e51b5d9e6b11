import { commonest, isNear, runsOf } from './geometry.ts';
import type { PdfLine } from './lines.ts';
import { BULLET } from './rows.ts';
import { readsLeftwards } from './text.ts';

const LIST_ITEM = /^(?:[-–*]|\d{1,3}[.)])\s/;
const SENTENCE_END = /[.!?:。！？]["'”’)]?$/;
const COMPOUND_START = /^(?:well|self|non|half|ill|cross|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)$/;
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\uFF00-\uFFEF]/u;

const startsItem = (text: string): boolean => BULLET.test(text) || LIST_ITEM.test(text);

/**
 * Measures the drop from one line to the next in ems, to the nearest twentieth. It is negative at the top of a new
 * column.
 */
const dropOf = (above: PdfLine, line: PdfLine): number =>
  Math.round(((above.baseline - line.baseline) / line.size) * 20) / 20;

/** The usual distance between two lines of a paragraph, in ems. */
export function leadingOf(pages: readonly PdfLine[][]): number {
  const drops = pages.flatMap((lines) =>
    lines.flatMap((line, at): [number, number][] => {
      const above = lines[at - 1];
      if (above?.size !== line.size || SENTENCE_END.test(above.text.slice(-2))) return [];
      // Only a wrapped line shows the line spacing, and a wrapped line is seldom shorter than the next.
      const isFull = above.right - above.left >= 0.9 * (line.right - line.left);
      return isFull ? [[dropOf(above, line), above.text.length]] : [];
    }),
  );
  return commonest(drops.filter(([drop]) => drop > 0.8 && drop < 2.6)) ?? 1.3;
}

/** Lines that are evenly spaced are still apart if one is indented, or leaves room for the next one's first word. */
function splitBlock(block: PdfLine[]): PdfLine[][] {
  const left = block.reduce((least, line) => Math.min(least, line.left), Number.POSITIVE_INFINITY);
  const right = block.reduce((most, line) => Math.max(most, line.right), Number.NEGATIVE_INFINITY);
  return runsOf(block, (above, line) => {
    if (startsItem(line.text)) return true;
    if (/^\p{Ll}/u.test(line.text) && above.right - above.left > 0.6 * (right - left)) return false;
    const letters = UNSPACED.test(line.text.charAt(0)) ? 1 : (line.text.split(' ', 1)[0]?.length ?? 0);
    const word = ((line.right - line.left) * letters) / line.text.length;
    const [room, indent] = readsLeftwards(above.text)
      ? [above.left - left, above.right - line.right]
      : [right - above.right, line.left - above.left];
    return room > word + 2 * line.size || (indent > 0.8 * line.size && SENTENCE_END.test(above.text.slice(-2)));
  });
}

/** The lines of a page, by paragraph. `isLarge` tells a heading, whose lines may be centred. */
export function paragraphsOf(lines: PdfLine[], leading: number, isLarge: (line: PdfLine) => boolean): PdfLine[][] {
  const blocks = runsOf(lines, (above, line) => {
    if (above.size !== line.size || above.keepsBreak !== line.keepsBreak || above.cells || line.cells) return true;
    const drop = dropOf(above, line);
    return drop <= 0 || (!line.keepsBreak && drop > leading * 1.15);
  });
  const paragraphs = blocks.flatMap((block) =>
    block.some((line) => line.keepsBreak || isLarge(line)) ? [block] : splitBlock(block),
  );
  return runsOf(paragraphs, (before, [line]) => {
    const above = before.at(-1);
    if (!above || !line || above.size !== line.size || above.keepsBreak || line.keepsBreak) return true;
    const runsOn = !SENTENCE_END.test(above.text.slice(-2)) && /^[\p{Ll}\p{Lo}]/u.test(line.text);
    return !(runsOn && dropOf(above, line) <= 0);
  }).map((run) => run.flat());
}

/** The words that stand whole within a line, which show how one that is broken at the end of a line is spelt. */
export function vocabularyOf(pages: readonly PdfLine[][]): Set<string> {
  const words = new Set<string>();
  for (const lines of pages)
    for (const [at, { text }] of lines.entries()) {
      const isRest = /[-‐]$/.test(lines[at - 1]?.text.slice(-1) ?? '');
      for (const word of text
        .toLowerCase()
        .split(/[^\p{L}-]+/u)
        .slice(isRest ? 1 : 0))
        words.add(word);
    }
  return words;
}

/** Whether the hyphen at the end of a line is there only because a word was broken. A doubtful one is kept. */
function isBreakHyphen(line: PdfLine, next: string, page: readonly PdfLine[], words: ReadonlySet<string>): boolean {
  const start = /([\p{L}\d/-]*\p{L})[-‐]$/u.exec(line.text.slice(-40))?.[1]?.toLowerCase();
  const end = /^\p{Ll}[\p{L}-]*/u.exec(next)?.[0];
  if (start === undefined || end === undefined || words.has(`${start}-${end}`)) return false;
  if (words.has(start + end)) return true;
  if (
    /[\d/-]/.test(start + end) ||
    COMPOUND_START.test(start) ||
    (start.length > 2 && end.length > 3 && words.has(start) && words.has(end))
  )
    return false;
  // Text that is not justified is seldom hyphenated.
  return page.filter(({ right }) => isNear(right, line.right, 0.3)).length > 2;
}

export function joinLines(lines: readonly PdfLine[], page: readonly PdfLine[], words: ReadonlySet<string>): string {
  const pieces = lines.map((line, at) => {
    const [{ text }, next] = [line, lines[at + 1]?.text];
    if (next === undefined) return text;
    if (UNSPACED.test(text.slice(-1)) && UNSPACED.test(next.charAt(0))) return text;
    if (!/\S[-‐–]$/.test(text.slice(-2))) return `${text} `;
    return isBreakHyphen(line, next, page, words) ? text.slice(0, -1) : text;
  });
  return pieces.join('');
}
