import { setImmediate } from 'node:timers/promises';
import { AnnotationType } from 'unpdf/pdfjs';
import { type PdfAnnotation, commentsOf, drawnBoxesOf, fieldsOf, isDrawn } from './annotations.ts';
import { inReadingOrder } from './columns.ts';
import { drawingOf, type Font, type Glyph, type RuledLine } from './drawing.ts';
import { boxOf, commonest, groupsOf, isNear, moved, overlapOf, runsOf, turning } from './geometry.ts';
import { visibleGlyphs } from './glyphs.ts';
import type { Pdf } from './library.ts';
import type { Block } from './lines.ts';
import { type WordSpan, spanOf, spansOf } from './rows.ts';
import { blocksOf } from './tables.ts';
import { type Tag, wordsOf } from './words.ts';

type PdfPage = Awaited<ReturnType<Pdf['getPage']>>;

export interface PageContent {
  blocks: Block[];
  /** What the page has that is not in its text. */
  notes: string[];
}

interface Node {
  role?: string;
  id?: string;
  children?: Node[];
}

/** The cell of each piece of marked content in a tagged PDF's tables. Empty cells are not listed, so this gives no columns. */
function tagsOf(root: Node | null): Map<number, Tag> {
  const tags = new Map<number, Tag>();
  let count = 0;
  const hasTable = ({ children = [] }: Node): boolean =>
    children.some((child) => child.role === 'Table' || hasTable(child));
  function visit(node: Node, outer: Tag): void {
    const { role, id = '', children = [] } = node;
    // A table that holds another only lays out the page.
    const level =
      role === 'Table' && !hasTable(node)
        ? 'table'
        : role === 'TR'
          ? 'row'
          : role === 'TD' || role === 'TH'
            ? 'cell'
            : undefined;
    const tag = level ? { ...outer, [level]: ++count } : outer;
    const mark = /_mc(\d+)$/.exec(id)?.[1];
    if (mark && tag.table > 0 && tag.cell > tag.table) tags.set(Number(mark), tag);
    for (const child of children) visit(child, tag);
  }
  if (root) visit(root, { table: 0, row: 0, cell: 0 });
  return tags;
}

/** Large text that lies across other text, as a watermark or a stamp does. */
function stampsOf(spans: readonly WordSpan[]): WordSpan[] {
  const body = commonest(spans.map(({ size, text }) => [size, text.length])) ?? 0;
  const liesUnder = (span: WordSpan, large: WordSpan): boolean =>
    span.size < large.size / 1.8 &&
    isNear(span.baseline + 0.3 * span.size, large.baseline + 0.35 * large.size, 0.35 * large.size) &&
    span.words.some((word) => large.words.some((own) => overlapOf(word, own) > span.size));
  return spans.filter((large) => large.size > 1.8 * body && spans.some((span) => liesUnder(span, large)));
}

/** Turned labels that rise from one line, as the headings of narrow columns do, stood upright at their feet. */
function headingsOf(spans: readonly WordSpan[], angle: number, upright: readonly WordSpan[]): Map<WordSpan, WordSpan> {
  const [cos, , sin] = turning(angle);
  const stood = spans.map((span): [WordSpan, WordSpan] => {
    const [along, across] = [sin > 0 ? span.left : span.right, span.baseline + 0.3 * span.size];
    const [x, baseline] = [along * cos - across * sin, along * sin + across * cos];
    const beside = upright.find((other) => isNear(other.baseline, baseline, 0.8 * span.size));
    const place = { left: x - span.size / 2, right: x + span.size / 2, baseline: beside?.baseline ?? baseline };
    const words = span.words
      .slice(0, 1)
      .map((word) => ({ ...word, ...place, text: span.text, after: 'jump' as const }));
    return [span, spanOf(words)];
  });
  const level = runsOf(
    stood,
    ([, before], [, next]) => !isNear(before.baseline, next.baseline, 2) || next.left - before.right < 0.5 * next.size,
  );
  return new Map(level.filter(({ length }) => length > 1).flat());
}

/** The blocks that run the way most of the page does, and then any stamps and turned text. */
function layOut(
  glyphs: readonly Glyph[],
  drawn: readonly RuledLine[],
  tags: Map<number, Tag>,
  annotations: PdfAnnotation[],
  rotation: number,
): Block[] {
  const weightOf = ([angle, { length }]: [number, Glyph[]]): number => (angle === rotation ? 3 * length : length);
  const directions = [...groupsOf(glyphs, ({ angle }) => angle)].sort((one, other) => weightOf(other) - weightOf(one));
  // A watermark can have more letters than the page that it lies across.
  const at = directions.findIndex(([angle]) => angle % 90 === 0);
  const [[angle, own] = [rotation, []]] = at < 0 ? [] : directions.splice(at, 1);
  const rulesAt = (turn: number): RuledLine[] =>
    turn % 90 === 0 ? drawn.map((rule) => ({ ...moved(rule, turning(turn)), operator: rule.operator })) : [];
  const blocksIn = (spans: readonly WordSpan[], rules: readonly RuledLine[]): Block[] =>
    inReadingOrder(spans, rules).flatMap((part) => blocksOf(part, rules).map((rows) => ({ rows, rules })));

  const rules = rulesAt(angle);
  const words = wordsOf(own, rules, tags);
  const upright = spansOf(words);
  const stamps = new Set(stampsOf(upright));
  const body = upright.filter((span) => !stamps.has(span));
  const turned = directions.flatMap(([turn, others]) => {
    const lines = rulesAt(turn);
    const spans = spansOf(wordsOf(others, lines, tags));
    const headings =
      turn !== (angle + 180) % 360 ? headingsOf(spans, turn - angle, upright) : new Map<WordSpan, WordSpan>();
    for (const heading of headings.values()) body.push(heading);
    return blocksIn(
      spans.filter((span) => !headings.has(span)),
      lines,
    );
  });
  const fields = fieldsOf(annotations, words, turning(angle)).map((field) => spanOf([field]));
  return [...blocksIn([...body, ...fields], rules), ...blocksIn([...stamps], []), ...turned];
}

/** To list a page's annotations, PDF.js reads the page a second time for the text of its links. So a page with only links is not asked. */
async function annotationsOf(pdf: Pdf, page: PdfPage): Promise<PdfAnnotation[]> {
  const types = new Set<number>(Object.values(AnnotationType).filter((type) => type !== AnnotationType.LINK));
  const others = new Set(Array.from({ length: pdf.numPages }, (_, index) => index));
  others.delete(page.pageNumber - 1);
  const found: unknown[] | null = await pdf.getAnnotationsByType(types, others);
  return found?.length ? page.getAnnotations() : [];
}

/** One damaged form field stops PDF.js from listing the operators of its page, but not from giving the page's strings. */
async function roughPageOf(page: PdfPage): Promise<PageContent> {
  const { items } = await page.getTextContent();
  const lines = items
    .map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : ''))
    .join('')
    .split('\n');
  const line = { left: 0, right: 0, size: 1, isMonospace: true, words: [] };
  return {
    blocks: lines.filter(Boolean).map((text, at) => ({ rows: [[{ ...line, text, baseline: -at }]], rules: [] })),
    notes: ["This page's form is damaged. Its values are missing, and its tables and raised text may be misread."],
  };
}

export async function pageOf(pdf: Pdf, number: number, showsLayer: (layer: unknown) => boolean): Promise<PageContent> {
  const page = await pdf.getPage(number);
  const { fnArray: codes, argsArray: args } = await page.getOperatorList();
  const annotations = await annotationsOf(pdf, page).catch(() => undefined);
  if (!annotations) return roughPageOf(page);
  // PDF.js registers each font a moment after it arrives.
  await setImmediate();
  const fontOf = (name: string): Font | undefined =>
    page.commonObjs.has(name) ? page.commonObjs.get(name) : undefined;
  const view = boxOf(page.view);
  const drawn = new Set(annotations.filter(isDrawn).map(({ id }) => id));
  const drawing = drawingOf(codes, args, { view, fontOf, showsLayer, showsAnnotation: (id) => drawn.has(id) });
  const { glyphs, notes } = visibleGlyphs(drawing, view);
  // The structure only helps, so a page whose structure is broken is still read.
  const tree = glyphs.some(({ mark }) => mark !== undefined) ? await page.getStructTree().catch(() => null) : null;
  page.cleanup();
  return {
    blocks: layOut(
      glyphs,
      drawing.rules,
      tagsOf(tree),
      [...annotations, ...drawnBoxesOf(drawing, annotations)],
      page.rotate,
    ),
    notes: [...commentsOf(annotations), ...notes],
  };
}
