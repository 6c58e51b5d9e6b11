import type { Glyph, RuledLine } from './drawing.ts';
import { byLeft, extentOf, groupsOf, isNear, middleOf, most, overlapOf, type Placed, widthOf } from './geometry.ts';
import { HANGING_FONT } from './glyphs.ts';
import { CELL_GAP, textOf, WORD_GAP } from './text.ts';

/** Where a tagged PDF says that some text is. Each number is an identity, and not a position. */
export interface Tag {
  table: number;
  row: number;
  cell: number;
}

/** Glyphs of one size that follow each other on one baseline, with no gap. */
export interface PdfWord extends Placed {
  /** The word's position in the order of drawing. */
  order: number;
  /** The operators that show its first and its last glyph. */
  operators: [number, number];
  /** What parts it from the word drawn before it: a space character, a jump where a space was to be expected, or neither. */
  after: 'space' | 'jump' | undefined;
  tag?: Tag | undefined;
  isStruck?: boolean;
  /** Whether the word is the value of a form field. */
  isField?: boolean;
}

const AMOUNT = /^\D{0,2}\d[\d,.']*[.,]\d\d$/;
/** A few gaps between cells may be as wide as a space by chance. */
const MANY_UNWRITTEN = 4;

/** The glyphs that a rule runs through, if it begins and ends with them. */
function struckOf(glyphs: readonly Glyph[], rules: readonly RuledLine[]): Set<Glyph> {
  const level = rules.filter((rule) => widthOf(rule) > rule.top - rule.bottom);
  const lines = groupsOf(level.length > 0 ? glyphs : [], ({ baseline, size }) => Math.round(baseline + 0.3 * size));
  return new Set(
    level.flatMap((rule) => {
      const height = (rule.top + rule.bottom) / 2;
      const crossed = [-3, -2, -1, 0, 1, 2, 3]
        .flatMap((offset) => lines.get(Math.round(height) + offset) ?? [])
        .filter((glyph) => isNear(glyph.baseline + 0.32 * glyph.size, height, 0.15 * glyph.size))
        .filter((glyph) => isNear(middleOf(glyph), middleOf(rule), widthOf(rule) / 2));
      const [{ left, right }, margin] = [extentOf(crossed), 0.6 * (crossed[0]?.size ?? 0)];
      const isText = crossed.some(({ text }) => /[\p{L}\d]/u.test(text));
      return isText && isNear(left, rule.left, margin) && isNear(right, rule.right, margin) ? crossed : [];
    }),
  );
}

/** TeX's default text fonts have no underscore, so it draws a short rule on the baseline between two glyphs. */
function withUnderscores(glyphs: readonly Glyph[], rules: readonly RuledLine[]): Glyph[] {
  const all: Glyph[] = [];
  let at = 0;
  for (const next of glyphs) {
    for (let rule = rules[at]; rule && rule.operator < next.operator; rule = rules[++at]) {
      const { left, right, bottom, operator } = rule;
      const line = [all.at(-1) ?? next, next].filter(({ baseline, size }) => isNear(bottom, baseline, 0.06 * size));
      const beside = line.find((glyph) => overlapOf(glyph, rule) > -WORD_GAP * glyph.size);
      const isClear = line.every((glyph) => overlapOf(glyph, rule) < 0.03 * glyph.size);
      if (beside && isClear && isNear(right - left, 0.35 * beside.size, 0.1 * beside.size))
        all.push({ ...beside, text: '_', left, right, operator });
    }
    all.push(next);
  }
  return all;
}

/** Two figures that touch are told from one by an uneven join between two strings, or by each having its own cents. */
function areTwoFigures(before: Glyph, next: Glyph, stringOf: (glyph: Glyph) => string): boolean {
  const gap = (next.left - before.right) / next.size;
  if (before.operator === next.operator && gap > -0.15) return false;
  if (!/\d/.test(before.text) || !/[-−\d]/.test(next.text)) return false;
  if (gap < -0.15) return true;
  const [one, other] = [stringOf(before), stringOf(next)];
  if (one.length < 2 || other.length < 2) return false;
  return Math.abs(gap) > 0.05 || (AMOUNT.test(one.split(' ').at(-1) ?? '') && AMOUNT.test(other.split(' ')[0] ?? ''));
}

/** Counts the gaps with no space character that are just as wide as the last space of their line. */
function unwrittenSpaces(glyphs: readonly Glyph[]): number {
  let [count, width] = [0, Number.NaN];
  for (const [at, glyph] of glyphs.entries()) {
    const before = glyphs[at - 1];
    if (!before || !isNear(glyph.baseline, before.baseline)) width = Number.NaN;
    else if (before.text === ' ') width = glyph.left - (glyphs[at - 2]?.right ?? Number.NaN);
    else if (isNear(glyph.left - before.right, width, 0.02 * glyph.size) && !isTracked(glyphs, at)) count++;
  }
  return count;
}

/** Whether the producer puts a space character between words, so that a gap without one means something else. */
function writesSpaces(glyphs: readonly Glyph[]): boolean {
  // groff's PostScript writes most of its spaces, but only moves on where the font changes or a pair is kerned.
  if (unwrittenSpaces(glyphs) >= MANY_UNWRITTEN) return false;
  const spaces = glyphs.filter(({ text }) => text === ' ').length;
  const isBareGap = (glyph: Glyph, at: number): boolean =>
    isNear((glyph.left - (glyphs[at - 1]?.right ?? 0)) / glyph.size, 0.35, 0.15);
  return spaces > glyphs.length / 40 || (spaces > 0 && glyphs.filter(isBareGap).length < 8 * spaces);
}

/** Whether the gap before a glyph is only letter-spacing, which is the same between its neighbours. */
function isTracked(glyphs: readonly Glyph[], at: number): boolean {
  const gapAt = (index: number): number =>
    ((glyphs[index]?.left ?? Number.NaN) - (glyphs[index - 1]?.right ?? Number.NaN)) / (glyphs[at]?.size ?? 1);
  const isEven = (index: number): boolean => isNear(gapAt(index), gapAt(at), 0.09);
  // The spaces around a word of one letter are even too, but the letters beyond them touch.
  const runsOn = (step: number): boolean =>
    isEven(at + step) && (isEven(at + 2 * step) || !isNear(gapAt(at - step), 0, WORD_GAP));
  return gapAt(at) < 0.6 && (runsOn(-1) || runsOn(1));
}

/** One word that stands for several. */
function standIn(first: PdfWord, words: readonly PdfWord[], changes: Partial<PdfWord>): PdfWord {
  return {
    ...first,
    ...extentOf(words),
    operators: [first.operators[0], most(words, (w) => w.operators[1])],
    ...changes,
  };
}

/** Whether words can be one side of a fraction. The rows beside a table's rule have wide gaps, or lie one over another. */
function isOneTerm(words: readonly PdfWord[]): boolean {
  const size = most(words, (word) => word.size);
  const large = words.filter((word) => word.size > 0.9 * size);
  const isStacked = (one: PdfWord, other: PdfWord): boolean =>
    one.baseline - other.baseline > 0.9 * size && overlapOf(one, other) > 0;
  const { left } = extentOf(words);
  const isAfterGap = (word: PdfWord): boolean =>
    word.left > left && !words.some((other) => other.left < word.left && word.left - other.right < CELL_GAP * size);
  return !words.some(isAfterGap) && !large.some((one) => large.some((other) => isStacked(one, other)));
}

/** TeX draws a fraction as its numerator, a rule and its denominator, and a root as a sign, a rule and what is under it. */
function withFractions(words: readonly PdfWord[], rules: readonly RuledLine[]): PdfWord[] {
  const slots: (PdfWord | undefined)[] = [...words];
  const starts = new Map(words.map(({ operators }, at) => [operators[0], at] as const).reverse());
  const bracketed = (part: PdfWord[]): string =>
    textOf(part.toSorted(byLeft)).replace(/^(?!(?:[\p{N}.,]+|\p{L}+\p{No}*)$).+/u, '($&)');
  // The narrowest come first, so that a fraction within a fraction is one word by the time of the outer one.
  for (const rule of rules.toSorted((one, other) => widthOf(one) - widthOf(other))) {
    let at: number | undefined;
    for (let ahead = 1; ahead < 16 && at === undefined; ahead++) at = starts.get(rule.operator + ahead);
    if (at === undefined) continue;
    const side = (from: number, step: number): number[] => {
      const found: number[] = [];
      for (let index = from; index >= 0 && index < slots.length && Math.abs(index - from) < 60; index += step) {
        const word = slots[index];
        if (!word) continue;
        const rise = ((rule.top - word.baseline) * step) / word.size;
        if (word.left < rule.left - 1 || word.right > rule.right + 1 || rise < 0.1 || rise > 2.2) break;
        found.push(index);
      }
      return found;
    };
    const places = [side(at - 1, -1).reverse(), side(at, 1)];
    const [over = [], under = []] = places.map((indexes) => indexes.flatMap((index) => slots[index] ?? []));
    const [first, size] = [over[0] ?? under[0], most([...over, ...under], (word) => word.size)];
    const isCentred = (part: PdfWord[]): boolean => isNear(middleOf(extentOf(part)), middleOf(rule), 0.15 * size);
    if (!first || !isCentred(under) || widthOf(rule) > widthOf(extentOf([...over, ...under])) + 0.4 * size) continue;
    const sign = slots[at - 1];
    const isRoot = over.length === 0 && sign?.text.endsWith('√');
    if (!isRoot && !(isCentred(over) && isOneTerm(over) && isOneTerm(under))) continue;
    // The sign may have settled on the line of a numerator beside it.
    if (isRoot && sign) sign.baseline = first.baseline;
    const changes = isRoot
      ? { text: bracketed(under) }
      : { text: ` ${bracketed(over)}/${bracketed(under)} `, baseline: rule.top - 0.28 * size };
    const [place = at, ...rest] = places.flat();
    for (const index of rest) slots[index] = undefined;
    const beside = slots.findLast((word, index) => index < place && word !== undefined);
    const isInLine = !isRoot && beside && isNear(beside.baseline + 0.25 * beside.size, rule.top, 0.12 * beside.size);
    const level = isInLine ? { baseline: beside.baseline, size: beside.size } : { size };
    slots[place] = standIn(first, [...over, ...under], { ...changes, ...level });
  }
  return slots.filter((word) => word !== undefined);
}

/** Moves a dropped capital, a radical or a large bracket to the line that it belongs to. */
function settle(words: readonly PdfWord[], hanging: ReadonlySet<number>): void {
  for (const [at, word] of [...words.entries()].reverse()) {
    const next = words[at + 1];
    const rise = next ? next.baseline - word.baseline : 0;
    if (hanging.has(word.order)) {
      const line = words
        .slice(Math.max(0, at - 5), at + 6)
        .filter((other) => !hanging.has(other.order) || other.order > at)
        .filter((other) => isNear(word.baseline - word.size, other.baseline, word.size))
        .filter((other) => Math.max(other.left - word.right, word.left - other.right) < 1.5 * word.size)
        .sort((one, other) => other.size - one.size)[0];
      if (line) word.baseline = line.baseline;
    } else if (next && word.size > 2 * next.size && rise > 0.8 * next.size && rise < word.size)
      if (/^\p{Lu}$/u.test(word.text) && /^\p{L}/u.test(next.text) && isNear(next.left, word.right, next.size))
        Object.assign(word, { baseline: next.baseline, size: next.size, right: next.left });
  }
}

/** The words of glyphs that all run one way, in the order in which the page draws them. */
export function wordsOf(
  drawn: readonly Glyph[],
  rules: readonly RuledLine[],
  tags: ReadonlyMap<number, Tag>,
): PdfWord[] {
  const glyphs = withUnderscores(drawn, rules);
  const struck = struckOf(glyphs, rules);
  let strings: Map<number, Glyph[]> | undefined;
  const stringOf = ({ operator }: Glyph): string => {
    strings ??= groupsOf(glyphs, (glyph) => glyph.operator);
    return (strings.get(operator) ?? []).map(({ text }) => text).join('');
  };
  const hasSpaces = writesSpaces(glyphs);
  const hanging = new Set<number>();
  const hangingFonts = new Set(
    [...new Set(glyphs.map(({ font }) => font))].filter(({ name }) => HANGING_FONT.test(name ?? '')),
  );
  const hangs = ({ text, font }: Glyph): boolean => text === '√' || (hangingFonts.size > 0 && hangingFonts.has(font));
  const words: PdfWord[] = [];
  let before: Glyph | undefined;
  let space: Glyph | undefined;
  for (const [at, glyph] of glyphs.entries()) {
    const { text, left, right, baseline, size, isMonospace, operator } = glyph;
    if (text === ' ') {
      space = glyph;
      continue;
    }
    const word = words.at(-1);
    const tag = glyph.mark === undefined ? undefined : tags.get(glyph.mark);
    const isStruck = struck.size > 0 && struck.has(glyph);
    let after: PdfWord['after'] = space && 'space';
    if (word && before) {
      const gap = (left - word.right) / size;
      const isLevel = size === word.size && isNear(baseline, before.baseline, 0.06 * size);
      // A glyph that is printed twice is bold.
      if (isLevel && !space && text === before.text && isNear(left, before.left, 0.3 * (right - left)) && right > left)
        continue;
      const isMark =
        text > '~' && /^\p{M}/u.test(text) && isNear(left, word.right, size) && isNear(baseline, word.baseline, size);
      const isFigure = !space && isLevel && gap <= WORD_GAP && areTwoFigures(before, glyph, stringOf);
      const isAlike = tag === word.tag && isStruck === word.isStruck && (text === '_') === (before.text === '_');
      const isClose =
        gap > -0.25 && (gap <= (space ? 0.03 : WORD_GAP) || (hasSpaces && !space && isTracked(glyphs, at)));
      if (isMark || (isLevel && isAlike && isClose && !isFigure && !hangs(glyph) && !hangs(before))) {
        word.text += text;
        word.right = isMark && right === left ? word.right : Math.max(word.right, right);
        word.isMonospace &&= isMonospace;
        word.operators[1] = operator;
        if (!isMark) before = glyph;
        space = undefined;
        continue;
      }
      if (isFigure || (hasSpaces && !space && isLevel && gap > WORD_GAP && operator !== before.operator))
        after = 'jump';
    }
    if (hangs(glyph)) hanging.add(words.length);
    const order = words.length;
    words.push({
      text,
      left,
      right,
      baseline,
      size,
      isMonospace,
      order,
      operators: [operator, operator],
      after,
      tag,
      isStruck,
    });
    before = glyph;
    space = undefined;
  }
  settle(words, hanging);
  return rules.length > 0 ? withFractions(words, rules) : words;
}
