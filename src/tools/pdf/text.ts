import bidiFactory, { type Bidi } from 'bidi-js';
import { commonest, extentOf, isNear, most, type Placed, runsOf } from './geometry.ts';
import { RIGHT_TO_LEFT } from './glyphs.ts';

type Piece = Placed & { isStruck?: boolean; isField?: boolean; after?: string | undefined };

/** In ems. A wider gap is a space. */
export const WORD_GAP = 0.12;
/** In ems. A wider gap may lie between two cells. */
export const CELL_GAP = 0.8;
const LONGEST_SCRIPT = 40;
const SCRIPTED = '0123456789+-−–=()';
const [RAISED, LOWERED] = ['⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾', '₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎'];
/** These mean the same on the line as above it. */
const SELF_EVIDENT = /^[*∗†‡§¶®™©°′″'’"”,.¹²³⁰-⁾]+$/;
/** groff makes a caret or a tilde from an accent, which it draws large and below the line. */
const LONE_ACCENT = /^[ˆ˜]+$/;
const ORDINAL = /\d(?:st|nd|rd|th|er|re|ème)$/;
// The package's types describe its ES module, but TypeScript takes them for CommonJS.
const bidi = (bidiFactory as unknown as () => Bidi)();

export function readsLeftwards(text: string): boolean {
  if (!RIGHT_TO_LEFT.test(text)) return false;
  const letters = text.match(/\p{L}/gu) ?? [];
  return letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length * 2 > letters.length;
}

/** The piece whose baseline is that of the line. */
export function mainOf<Value extends Placed>(pieces: readonly Value[]): Value | undefined {
  const plain = pieces.filter(({ text }) => !LONE_ACCENT.test(text));
  const candidates = plain.length > 0 ? plain : pieces;
  const largest = most(candidates, ({ size }) => size);
  const large = candidates.filter(({ size }) => size > 0.9 * largest);
  if (large.every(({ baseline }) => baseline === large[0]?.baseline)) return large[0];
  const level = commonest(large.map(({ baseline }) => [baseline, 1]));
  return large.find(({ baseline }) => baseline === level);
}

/** 1 for a piece that is raised from the line of `base`, -1 for one that is lowered, and otherwise 0. */
function shiftOf(piece: Piece, base: Piece, before: Piece | undefined): number {
  const rise = (piece.baseline - base.baseline) / base.size;
  if (rise === 0 || piece.isField) return 0;
  if (piece.size <= 0.9 * base.size) return rise > 0.15 ? 1 : rise < -0.07 ? -1 : 0;
  // Text of the full size is often a little off its line, so it counts only where it would run into a word.
  const touches = before && piece.left - before.right <= WORD_GAP * base.size && piece.after !== 'space';
  if (!touches || Math.abs(rise) < 0.15 || (before === base && !/[\p{L}\d)]$/u.test(base.text))) return 0;
  return rise > 0 ? 1 : /^(?:\d+|\p{Ll})$/u.test(piece.text) ? -1 : 0;
}

/** Unicode's own raised and lowered characters where it has them all, and otherwise `^` or `_`. */
function scripted(text: string, shift: number, before: string, isFollowed: boolean): string {
  if (shift > 0 && (SELF_EVIDENT.test(text) || (/^\D/.test(text) && ORDINAL.test(before.slice(-1) + text))))
    return text;
  if (shift > 0 && text === '◦') return '°';
  const letters = Array.from(text, (letter) => (shift > 0 ? RAISED : LOWERED).charAt(SCRIPTED.indexOf(letter)));
  if (letters.every(Boolean)) return letters.join('');
  return `${shift > 0 ? '^' : '_'}${letters.length > 1 || isFollowed ? `(${text})` : text}`;
}

/** The pieces as they stand from the left, with those that are raised, lowered or struck out marked. */
function printed(pieces: readonly Piece[]): string {
  let base = mainOf(pieces);
  const marked = pieces.map((piece, at) => {
    const shift = base ? shiftOf(piece, base, pieces[at - 1]) : 0;
    if (shift === 0 && base && piece.size > 0.9 * base.size && isNear(piece.baseline, base.baseline, 0.15 * base.size))
      base = piece;
    return { piece, shift };
  });
  const runs = runsOf(marked, (before, next) => before.shift === 0 || next.shift === 0);
  let [text, end, isStruck] = ['', Number.POSITIVE_INFINITY, false];
  for (const [at, run] of runs.entries()) {
    const [first, next] = [run[0]?.piece, runs[at + 1]?.[0]?.piece];
    if (!first) continue;
    const gap = (first.left - end) / Math.max(first.size, runs[at - 1]?.[0]?.piece.size ?? 0);
    const isSpaced =
      gap > WORD_GAP ||
      (gap > 0.03 && first.after === 'space') ||
      (runs[at - 1]?.[0]?.shift === 0 && first.after === 'jump');
    if (isStruck && !first.isStruck) text += '~~';
    if (isSpaced || (at > 0 && (first.isField || runs[at - 1]?.[0]?.piece.isField))) text += ' ';
    if (!isStruck && first.isStruck) text += '~~';
    isStruck = first.isStruck === true;
    if (run[0]?.shift === 0) {
      [text, end] = [text + first.text, first.right];
      continue;
    }
    end = extentOf(run.map(({ piece }) => piece)).right;
    const touchesNext = next !== undefined && isNear(next.left, end, 0.2 * next.size);
    for (const shift of [-1, 1]) {
      const part = printed(run.flatMap((each) => (each.shift === shift ? each.piece : [])));
      // Small words that stand clear of large ones are only centred beside them.
      const isAside =
        part.length > LONGEST_SCRIPT || ((at === 0 || gap > 0.2) && !touchesNext && /\p{L}{2}/u.test(part));
      const isFollowed = touchesNext && /^[\p{L}\d]/u.test(next.text);
      if (part !== '') text += isAside ? ` ${part} ` : scripted(part, shift, text, isFollowed);
    }
  }
  return isStruck ? `${text}~~` : text;
}

/** The text of pieces that are sorted from the left, in the order in which it is read. */
export function textOf(pieces: readonly Piece[]): string {
  const text = printed(pieces).replace(/ {2,}/g, ' ').trim().replace('L^(A)TEX', 'LaTeX');
  return reordered(text);
}

/** Turns the order in which right-to-left text is printed into the order in which it is read, or the other way. */
export function reordered(text: string): string {
  if (!RIGHT_TO_LEFT.test(text)) return text;
  const levels = bidi.getEmbeddingLevels(text, readsLeftwards(text) ? 'rtl' : 'ltr');
  const plain = bidi
    .getReorderedIndices(text, levels)
    .map((at) => text.charAt(at))
    .join('');
  // Some producers name a mirrored bracket by its shape, and others by its meaning.
  return /^[^(]*\).*\(|^[^[]*\].*\[/.test(plain) ? bidi.getReorderedString(text, levels) : plain;
}
