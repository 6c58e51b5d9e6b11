import type { RuledLine } from './drawing.ts';
import {
  byLeft,
  commonest,
  extentOf,
  isNear,
  least,
  most,
  overlapOf,
  type Placed,
  runsOf,
  shareOf,
  widthOf,
} from './geometry.ts';
import { CELL_GAP, mainOf, textOf, WORD_GAP } from './text.ts';
import type { PdfWord } from './words.ts';

/** Words with no wide gap between them, such as a line of a column or of a table's cell. */
export interface WordSpan extends Placed {
  words: PdfWord[];
}

/** The spans that stand side by side, from the left. */
export type SpanRow = WordSpan[];

const BLANK = /^[_.…]+$/;
const FIGURE = /^[[~(]*[-−–+]?(?:\p{Sc}|[A-Z]{3})? ?[-−–+(]?\d[\d.,'’ /:-]*(?:%|\p{Sc}|[A-Z]{2,3})?[\])~*\p{No}]*$/u;
export const BULLET = /^[•◦▪‣●○■∙➢]\s*/u;
const MARKER = /^(?:[*–-]|\(?(?:\d{1,3}|[a-z]|[ivx]+)[.)]|\[\d+\])$/;

/** A number, an amount or a date. */
export const isFigure = ({ text }: { text: string }): boolean => FIGURE.test(text);

export function spanOf(words: PdfWord[]): WordSpan {
  const size = words.every((word) => word.size === words[0]?.size)
    ? words[0]?.size
    : commonest(words.map((word) => [word.size, word.text.length]));
  return {
    text: textOf(words),
    ...extentOf(words),
    baseline: mainOf(words)?.baseline ?? 0,
    size: size ?? 0,
    isMonospace: words.every(({ isMonospace }) => isMonospace),
    words,
  };
}

/** Whether one of two neighbours is raised or lowered beside the other, and not on a line of its own. */
function isScript(one: Placed, other: Placed, widestGap = 0.35): boolean {
  const [small, large] = [Math.min(one.size, other.size), Math.max(one.size, other.size)];
  const gap = -overlapOf(one, other) / large;
  // Cents may be level with the top of a price.
  const isRaised = small < large && one.size < other.size === one.baseline > other.baseline && Math.abs(gap) < 0.2;
  if (!isNear(one.baseline, other.baseline, (isRaised ? 0.75 : 0.65) * large) || small < 0.25 * large) return false;
  return small <= 0.9 * large ? gap < widestGap : Math.abs(gap) <= WORD_GAP;
}

/** Words that are drawn one after another along a line. */
export function spansOf(words: readonly PdfWord[]): WordSpan[] {
  let [main, right] = [words[0], words[0]?.right ?? 0];
  const runs = runsOf(words, (before, next) => {
    const base = main ?? before;
    const size = Math.max(base.size, next.size);
    const isLevel = [base, before].some(({ baseline }) => isNear(baseline, next.baseline, 0.2 * next.size));
    // A subscript and a superscript of one letter start at the same place.
    const isStacked = !isLevel && next.size < base.size && next.left > base.left && isScript(base, next);
    const gap = (next.left - right) / size;
    const isOnward = gap > -0.25 || (next.size !== before.size && next.left > before.left && next.right > before.right);
    const isBreak =
      next.tag !== base.tag ||
      (next.after === 'jump' && gap < 0) ||
      gap > CELL_GAP ||
      !(
        isStacked ||
        (isOnward &&
          (isLevel || isScript(base, next, next.text.length < 4 ? CELL_GAP : undefined) || isScript(before, next)))
      );
    right = isBreak ? next.right : Math.max(right, next.right);
    if (
      isBreak ||
      next.size > base.size ||
      (next.size === base.size && isNear(next.baseline, base.baseline, 0.1 * size))
    )
      main = next;
    return isBreak;
  });
  return runs.map((run) => spanOf(run.sort(byLeft)));
}

/** Whether `word` adds nothing to `other`, which is printed in the same place to make bold type or a shadow. */
function isEcho(word: PdfWord, other: PdfWord): boolean {
  const reach = Math.min(0.25 * word.size, 0.6 * widthOf(word));
  if (!isNear(word.size, other.size, 0.1 * word.size) || !isNear(word.baseline, other.baseline, 0.25 * word.size))
    return false;
  return (
    (other.text.startsWith(word.text) && isNear(word.left, other.left, reach)) ||
    (other.text.endsWith(word.text) && isNear(word.right, other.right, reach))
  );
}

/** The cells of one line. Text that is printed over other text stays whole, so that the two are not shuffled together. */
function cellsOf(spans: WordSpan[], uprights: readonly RuledLine[]): SpanRow {
  if (
    spans.length === 1 &&
    uprights.length === 0 &&
    spans[0]?.words.every(({ after }, at) => at === 0 || after !== 'jump')
  )
    return spans;
  const owners = new Map(spans.flatMap((span) => span.words.map((word) => [word, span] as const)));
  const words = [...owners.keys()].sort(byLeft);
  const dropped = new Set<PdfWord>();
  const clashes: [PdfWord, PdfWord][] = [];
  for (const [at, word] of spans.length > 1 ? words.entries() : [])
    for (const other of words.slice(Math.max(0, at - 12), at)) {
      const overlap = overlapOf(word, other);
      if (overlap <= 0 || dropped.has(other) || dropped.has(word) || owners.get(word) === owners.get(other)) continue;
      const isDeep = overlap > 0.25 * Math.min(word.size, other.size);
      if (isEcho(word, other) || (isDeep && BLANK.test(word.text))) dropped.add(word);
      else if (isEcho(other, word) || (isDeep && BLANK.test(other.text))) dropped.add(other);
      else if (isDeep && !word.isField && !other.isField)
        clashes.push(word.order > other.order ? [word, other] : [other, word]);
    }
  const lifted = new Map<WordSpan, WordSpan>();
  for (const pair of clashes.filter((both) =>
    both.every((word) => !dropped.has(word) && /[\p{L}\d]/u.test(word.text)),
  )) {
    const [over, under] = pair.map((word) => owners.get(word));
    if (over && under)
      lifted.set(...(under.text.length < over.text.length / 3 ? ([under, over] as const) : ([over, under] as const)));
  }
  const height = (spans[0]?.baseline ?? 0) + 0.3 * (spans[0]?.size ?? 0);
  const walls = uprights.filter(({ bottom, top }) => bottom < height && top > height);
  const kept = words.filter((word) => !dropped.has(word) && !lifted.has(owners.get(word) as WordSpan));
  let reach = Number.NEGATIVE_INFINITY;
  const hasLeader = kept.filter(({ text }) => text === '.').length > 8;
  const cells = runsOf(kept, (before, next) => {
    reach = Math.max(reach, before.right);
    if (hasLeader && next.text === '.') return false;
    const gap = (next.left - reach) / Math.max(before.size, next.size);
    const isWalled = gap > WORD_GAP && walls.some(({ left, right }) => right > reach - 1 && left < next.left + 1);
    const isRetagged = before.tag && next.tag && before.tag !== next.tag;
    // Words that are drawn at different times may be in different cells, and two such figures are, however close.
    const areFigures =
      next.size === before.size &&
      isNear(next.baseline, before.baseline, 0.15 * next.size) &&
      before.text.length > 1 &&
      isFigure(before) &&
      isFigure(next);
    const isStranger =
      Math.abs(next.order - before.order) > 3 &&
      owners.get(next) !== owners.get(before) &&
      !next.isField &&
      !before.isField;
    return (
      gap > CELL_GAP || next.after === 'jump' || isWalled || isRetagged || (isStranger && (gap > 0.3 || areFigures))
    );
  });
  const row = spans.length === 1 && cells.length === 1 ? [...spans] : cells.map(spanOf);
  for (const [over, under] of lifted) {
    const isOver = overlapOf(over, under) > 0.5 * Math.min(widthOf(over), widthOf(under));
    row.push(isOver ? { ...over, text: `[overprinted: ${over.text}]` } : over);
  }
  const [marker, item, ...rest] = row.sort(byLeft);
  if (!marker || !item || marker.words[0]?.tag || isFigure(item) || item.left - marker.right > 4 * item.size)
    return row;
  const isItem = BULLET.test(marker.text) || (rest.length === 0 && MARKER.test(marker.text));
  return isItem && marker.text.length < 6 ? [joined([marker, item]), ...rest] : row;
}

/** One span of several that stand side by side. */
export function joined(spans: readonly WordSpan[]): WordSpan {
  const whole = spanOf(spans.flatMap(({ words }) => words));
  const isPlain = spans.every(
    (span, at) => span.left >= (spans[at - 1]?.right ?? span.left) && !span.text.startsWith('[over'),
  );
  return isPlain ? whole : { ...whole, text: spans.map(({ text }) => text).join(' ') };
}

/** Justification can pull words as far apart as cells, but it does so evenly, and ends them level with other lines. */
function isStretched(row: SpanRow, margins: readonly WordSpan[]): boolean {
  const words = row.flatMap((span) => span.words);
  const gaps = words.slice(1).map((word, at) => (word.left - (words[at]?.right ?? 0)) / word.size);
  const spaces = gaps.filter((gap) => gap > WORD_GAP);
  const narrowest = least(spaces, (gap) => gap);
  if (most(spaces, (gap) => gap) > (narrowest > 0.4 ? 3 : 1.2) * narrowest || shareOf(row, isFigure) >= 0.5)
    return false;
  if (words.some(({ tag, after, isField }, at) => tag !== words[0]?.tag || isField || (at > 0 && after === 'jump')))
    return false;
  const { left, right } = extentOf(row);
  return margins.some(
    (line) =>
      isNear(line.right, right) &&
      isNear(line.left, left, 3 * line.size) &&
      isNear(line.baseline, row[0]?.baseline ?? 0, 4 * line.size),
  );
}

function areStaggered([one]: SpanRow, [other]: SpanRow): boolean {
  if (!one || !other || !isNear(one.size, other.size, 0.2 * one.size)) return false;
  return one.baseline - other.baseline < 0.8 * one.size && overlapOf(one, other) < -WORD_GAP * one.size;
}

/** The rows of a part of a page, from the top, in whatever order they were drawn. */
export function rowsOf(spans: readonly WordSpan[], uprights: readonly RuledLine[]): SpanRow[] {
  const sorted = spans.toSorted((one, other) => other.baseline - one.baseline);
  let top = sorted[0];
  const lines = runsOf(sorted, (before, next) => {
    const isBreak = (top ?? before).baseline - next.baseline > 0.35 * Math.min(before.size, next.size);
    if (isBreak) top = next;
    return isBreak;
  });
  // A raised or lowered piece that was drawn out of turn joins the line that it touches.
  for (const [at, line] of lines.entries())
    lines[at] = line.filter((span) => {
      const isHost = (other: WordSpan): boolean =>
        (other.size * 0.9 >= span.size || (other.size === span.size && span.text.length < 4)) &&
        other.words.some((word) => isScript(span, word)) &&
        other.words.every((word) => overlapOf(word, span) < 0.3 * span.size);
      const host =
        span.text.length <= 12 ? [lines[at + 1], lines[at - 1]].find((other) => other?.some(isHost)) : undefined;
      host?.push(span);
      return !host;
    });
  const rows = lines.filter((line) => line.length > 0).map((line) => cellsOf(line, uprights));
  const margins = rows.flatMap((row) => (row.length === 1 ? row : []));
  const whole = rows.map((row) => (row.length > 1 && isStretched(row, margins) ? [joined(row)] : row));
  // Cells that are centred in the height of their row may have no baseline in common.
  return runsOf(whole, (above, row) => !areStaggered(above, row)).flatMap((run) =>
    run.length > 1 && run.every(({ length }) => length === 1)
      ? [run.slice(0, 2).flat().sort(byLeft), ...run.slice(2)]
      : run,
  );
}
