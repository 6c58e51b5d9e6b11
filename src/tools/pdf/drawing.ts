import { OPS } from 'unpdf/pdfjs';
import {
  areaOf,
  type Box,
  boxOf,
  holds,
  intersection,
  type Matrix,
  moved,
  multiply,
  type Placed,
  turning,
  widthOf,
} from './geometry.ts';

/** What is used of a font of PDF.js. */
export interface Font {
  name?: string;
  fallbackName?: string;
  fontMatrix?: number[];
  bbox?: number[];
  vertical?: boolean;
  isType3Font?: boolean;
  composite?: boolean;
  /** This has a `firstChar` when the font's character codes are used directly as Unicode. */
  toUnicode?: { firstChar?: number };
}

export interface Glyph extends Placed {
  /** The glyph's rotation, in whole degrees anticlockwise. */
  angle: number;
  /** The middle of the glyph on the page, which is not turned. */
  x: number;
  y: number;
  font: Font;
  /** The index of the operator that shows it. */
  operator: number;
  /** The id of the glyph's marked content, by which a tagged PDF's structure tree refers to it. */
  mark: number | undefined;
  /** It is white, transparent or unpainted, so it shows only if something else is painted there. */
  isInkless: boolean;
}

/** A line, or a box that is as thin as one. */
export interface RuledLine extends Box {
  operator: number;
}

/** Something that is painted, other than text. */
export interface Patch extends RuledLine {
  isImage: boolean;
  isWhite: boolean;
  /** Whether this is an opaque rectangle, which hides whatever was drawn there before. */
  isCover: boolean;
}

/** A small path, which may be a box to tick or the tick in it. */
export interface SmallPath extends Box {
  isOutline: boolean;
  /** Whether the path is a line of a few straight strokes, some of which slant. */
  isTick: boolean;
}

export interface Drawing {
  shapes: SmallPath[];
  glyphs: Glyph[];
  rules: RuledLine[];
  patches: Patch[];
}

export interface Sources {
  view: Box;
  fontOf: (name: string) => Font | undefined;
  showsLayer: (layer: unknown) => boolean;
  showsAnnotation: (id: string) => boolean;
}

type Shown = number | { unicode: string; width: number; isSpace: boolean; vmetric?: number[] };

const IDENTITY: Matrix = [1, 0, 0, 1, 0, 0];
const THICKEST_RULE = 2.5;
const LARGEST_SHAPE = 22;
/** How many numbers follow each step of a path: a move, a line, a cubic curve, a quadratic curve and a close. */
const STEP_LENGTHS = [2, 2, 6, 4, 0];
const STROKES = new Set<number>([OPS.stroke, OPS.closeStroke]);
const FILLS = new Set<number>([OPS.fill, OPS.eoFill]);
const START = {
  matrix: IDENTITY,
  text: IDENTITY,
  line: IDENTITY,
  font: {} as Font,
  size: 0,
  charSpacing: 0,
  wordSpacing: 0,
  stretch: 1,
  leading: 0,
  rise: 0,
  mode: 0,
  colour: '#000000',
  alpha: 1,
  lineWidth: 1,
  /** A blend, a soft mask or a clip of some odd shape may let what lies below show through. */
  isVeiled: false,
};
type State = typeof START & { clip: Box };

/** The straight, upright sides of a path, and the box around each of its parts. */
function partsOf(path: ArrayLike<number>, [a, b, c, d, e, f]: Matrix): { box: Box; sides: Box[]; isPlain: boolean }[] {
  const parts: ReturnType<typeof partsOf> = [];
  let [x, y, startX, startY] = [0, 0, 0, 0];
  for (let at = 0; at < path.length; ) {
    const step = path[at] ?? 0;
    at += 1 + (STEP_LENGTHS[step] ?? 0);
    const [u = 0, v = 0] = [path[at - 2], path[at - 1]];
    const [toX, toY] = step === 4 ? [startX, startY] : [a * u + c * v + e, b * u + d * v + f];
    const part = parts.at(-1);
    if (step === 0 || !part) {
      parts.push({ box: boxOf([toX, toY, toX, toY]), sides: [], isPlain: true });
      [startX, startY] = [toX, toY];
    } else {
      const side = boxOf([Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)]);
      const { left, bottom, right, top } = part.box;
      part.box = boxOf([Math.min(left, toX), Math.min(bottom, toY), Math.max(right, toX), Math.max(top, toY)]);
      if (step !== 2 && step !== 3 && Math.min(widthOf(side), side.top - side.bottom) < 0.5) part.sides.push(side);
      else part.isPlain = false;
    }
    [x, y] = [toX, toY];
  }
  return parts.filter(({ box }) => widthOf(box) > 0 || box.top > box.bottom);
}

/** PDF.js unpacks a font's property each time that it is read. */
function copyOf({
  name,
  fallbackName,
  fontMatrix,
  bbox,
  vertical,
  isType3Font,
  composite,
  toUnicode,
}: Font = {}): Font {
  return { name, fallbackName, fontMatrix, bbox, vertical, isType3Font, composite, toUnicode };
}

/** The em of a bitmap font is in units of its own, so the height of its glyphs stands in for it. */
function emOf({ isType3Font, bbox = [], fontMatrix = [] }: Font): number {
  const height = isType3Font ? Math.abs(((bbox[3] ?? 0) - (bbox[1] ?? 0)) * (fontMatrix[3] ?? 0)) : 0;
  return height > 3 || (height > 0 && height < 0.1) ? height : 1;
}

/** Places the glyphs of one operator, and moves the text matrix past them. */
function show(state: State, shown: readonly Shown[], operator: number, mark: number | undefined): Glyph[] {
  const { font, size: fontSize, stretch, mode } = state;
  const [a, b, c, d, e, f] = multiply(multiply(state.matrix, state.text), [1, 0, 0, 1, 0, state.rise]);
  const sign = Math.sign(fontSize);
  const [alongX, alongY] = font.vertical ? [-c, -d] : [a * stretch, b * stretch];
  const exact = (Math.atan2(alongY * sign, alongX * sign) * 180) / Math.PI;
  // The lines of a scan are seldom quite level.
  const square = Math.round(exact / 90) * 90;
  const angle = ((Math.abs(exact - square) < 4 ? square : Math.round(exact)) + 360) % 360;
  const [cos, , sin] = turning(angle);
  // The height across the baseline, which a slant does not change.
  const height = Math.abs((fontSize * emOf(font) * (a * d - b * c)) / (Math.hypot(a, b) || 1));
  const size = Math.max(0.5, Math.round(height * 2) / 2);
  const unit = (font.fontMatrix?.[0] ?? 0.001) * fontSize;
  const scale = alongX * cos + alongY * sin;
  const isMonospace = font.fallbackName === 'monospace';
  const isInkless = mode % 4 === 3 || (mode % 4 === 0 && (state.alpha === 0 || state.colour === '#ffffff'));
  const glyphs: Glyph[] = [];
  let [distance, clipped] = [0, ''];
  for (const glyph of shown) {
    if (typeof glyph === 'number') {
      distance += ((font.vertical ? glyph : -glyph) * fontSize) / 1000;
      continue;
    }
    const width = (font.vertical ? -(glyph.vmetric?.[0] ?? -glyph.width) : glyph.width) * unit;
    const startX = e + alongX * distance;
    const startY = f + alongY * distance;
    const spacing = state.charSpacing + (glyph.isSpace ? state.wordSpacing : 0);
    distance += width + (font.vertical ? -spacing : spacing);
    const x = startX + (alongX * width) / 2 - 0.3 * size * sin;
    const y = startY + (alongY * width) / 2 + 0.3 * size * cos;
    const text = glyph.unicode;
    // What a spreadsheet's cell cuts off stays with the part that shows, and takes up no room.
    if (!holds(state.clip, x, y)) {
      const last = glyphs.at(-1);
      if (last) last.text += text;
      else clipped += text;
      continue;
    }
    const left = startX * cos + startY * sin;
    glyphs.push({
      text: clipped + text,
      left,
      right: left + width * scale,
      baseline: startY * cos - startX * sin,
      size,
      isMonospace,
      angle,
      x,
      y,
      font,
      operator,
      mark,
      isInkless,
    });
    clipped = '';
  }
  state.text = multiply(state.text, font.vertical ? [1, 0, 0, 1, 0, -distance] : [1, 0, 0, 1, distance * stretch, 0]);
  return glyphs;
}

/**
 * Follows a page's operators as a viewer would. The text content that PDF.js offers is not enough, since it has no rules
 * and it runs raised, lowered and touching glyphs together.
 */
export function drawingOf(codes: readonly number[], argumentLists: readonly unknown[], sources: Sources): Drawing {
  const { glyphs, rules, patches, shapes }: Drawing = { glyphs: [], rules: [], patches: [], shapes: [] };
  let state: State = { ...START, clip: sources.view };
  const saved: State[] = [];
  const fonts = new Map<string, Font>();
  const marks: { mark: number | undefined; isShown: boolean }[] = [];
  let [isClipping, isImageDue, isSkipped, masks] = [false, false, false, 0];

  for (const [operator, code] of codes.entries()) {
    const args = (argumentLists[operator] ?? []) as unknown[];
    const [first = 0, second = 0] = args as number[];
    const isShown = !isSkipped && masks === 0 && marks.at(-1)?.isShown !== false;
    const paint = (box: Box, kind: Partial<Patch>): void => {
      const patch = { ...intersection(box, state.clip), operator, isImage: false, isWhite: false, isCover: false };
      if (isShown) patches.push({ ...patch, ...kind });
    };
    const moveLine = (x: number, y: number): void => {
      state.text = state.line = multiply(state.line, [1, 0, 0, 1, x, y]);
    };
    const setFont = ([name, size]: unknown[]): void => {
      const key = String(name);
      if (!fonts.has(key)) fonts.set(key, copyOf(sources.fontOf(key)));
      Object.assign(state, { font: fonts.get(key), size });
    };

    switch (code) {
      case OPS.save:
        saved.push({ ...state });
        break;
      case OPS.paintFormXObjectBegin: {
        const [matrix, box] = args as (Float32Array | null)[];
        saved.push({ ...state });
        state.matrix = multiply(state.matrix, matrix ?? []);
        if (box) state.clip = intersection(state.clip, moved(boxOf(box), state.matrix));
        state.isVeiled ||= state.alpha < 1;
        break;
      }
      case OPS.restore:
      case OPS.paintFormXObjectEnd:
        // PDF.js is told to decode no image, so all that is left of one is a transform under which nothing is drawn.
        if (isImageDue) paint(moved(boxOf([0, 0, 1, 1]), state.matrix), { isImage: true });
        isImageDue = false;
        state = saved.pop() ?? state;
        break;
      case OPS.transform:
        state.matrix = multiply(state.matrix, args as number[]);
        isImageDue = true;
        break;
      case OPS.beginGroup:
      case OPS.endGroup:
        if ((args[0] as { smask: unknown }).smask) masks += code === OPS.beginGroup ? 1 : -1;
        break;
      case OPS.beginAnnotation: {
        const [id, box, outer, inner] = args as [string, number[], Matrix, Matrix];
        state = { ...START, matrix: multiply(outer, inner), clip: boxOf(box) };
        isSkipped = !sources.showsAnnotation(id);
        break;
      }
      case OPS.beginMarkedContent:
      case OPS.beginMarkedContentProps: {
        const [outer, [tag, value]] = [marks.at(-1), args];
        marks.push({
          mark: typeof value === 'number' ? value : outer?.mark,
          isShown: outer?.isShown !== false && (tag !== 'OC' || sources.showsLayer(value)),
        });
        break;
      }
      case OPS.endMarkedContent:
        marks.pop();
        break;
      case OPS.setGState:
        for (const [key, value] of args[0] as [string, unknown][]) {
          if (key === 'Font') setFont(value as unknown[]);
          if (key === 'ca') state.alpha = Number(value);
          if ((key === 'BM' && value !== 'source-over') || (key === 'SMask' && value)) state.isVeiled = true;
        }
        break;
      case OPS.setLineWidth:
        state.lineWidth = first;
        break;
      case OPS.setFillRGBColor:
        state.colour = String(args[0]);
        break;
      case OPS.setFillColorN:
      case OPS.setFillTransparent:
        state.colour = 'pattern';
        break;
      case OPS.shadingFill:
        paint(state.clip, {});
        isImageDue = false;
        break;
      case OPS.clip:
      case OPS.eoClip:
        isClipping = true;
        break;
      case OPS.constructPath: {
        const [, [path], bounds] = args as [number, [Float32Array | null], Float32Array | null];
        const parts = partsOf(path ?? [], state.matrix);
        const box = moved(boxOf(bounds ?? []), state.matrix);
        const isRectangle = parts.length === 1 && parts.every(({ isPlain, sides }) => isPlain && sides.length <= 5);
        if (first !== OPS.endPath) {
          const isWhite = !STROKES.has(first) && state.colour === '#ffffff';
          const isOpaque = state.alpha === 1 && !state.isVeiled && state.colour !== 'pattern';
          const reach = (state.lineWidth * Math.hypot(state.matrix[0], state.matrix[1])) / 2;
          if (!STROKES.has(first)) paint(box, { isWhite, isCover: isRectangle && isOpaque });
          // A broad stroke can be the band behind white text.
          else if (reach > THICKEST_RULE)
            paint(boxOf([box.left - reach, box.bottom - reach, box.right + reach, box.top + reach]), {});
          if (isShown && Math.max(widthOf(box), box.top - box.bottom) < LARGEST_SHAPE) {
            const isTick = STROKES.has(first) && (path?.length ?? 0) <= 12 && parts.some(({ isPlain }) => !isPlain);
            shapes.push({ ...box, isTick, isOutline: STROKES.has(first) || (isWhite && !FILLS.has(first)) });
          }
          const lines = parts.flatMap((part) => (FILLS.has(first) ? part.box : part.sides));
          for (const line of isShown ? lines : []) {
            const [width, height] = [widthOf(line), line.top - line.bottom];
            if (Math.min(width, height) <= THICKEST_RULE && Math.max(width, height) > THICKEST_RULE)
              rules.push({ ...line, operator });
          }
          isImageDue = false;
        }
        if (isClipping && path) {
          state.clip = intersection(state.clip, box);
          state.isVeiled ||= !isRectangle && areaOf(box) > 0;
        }
        isClipping = false;
        break;
      }
      case OPS.beginText:
      case OPS.setTextMatrix:
        state.text = state.line = multiply(IDENTITY, (args[0] as Float32Array | undefined) ?? []);
        break;
      case OPS.setLeadingMoveText:
        state.leading = -second;
        moveLine(first, second);
        break;
      case OPS.moveText:
        moveLine(first, second);
        break;
      case OPS.nextLine:
        moveLine(0, -state.leading);
        break;
      case OPS.setFont:
        setFont(args);
        break;
      case OPS.setLeading:
        state.leading = first;
        break;
      case OPS.setCharSpacing:
        state.charSpacing = first;
        break;
      case OPS.setWordSpacing:
        state.wordSpacing = first;
        break;
      case OPS.setHScale:
        state.stretch = first / 100;
        break;
      case OPS.setTextRise:
        state.rise = first;
        break;
      case OPS.setTextRenderingMode:
        state.mode = first;
        break;
      case OPS.showText:
        for (const glyph of show(state, args[0] as Shown[], operator, marks.at(-1)?.mark))
          if (isShown) glyphs.push(glyph);
        isImageDue = false;
        break;
    }
  }
  return { glyphs, rules, patches, shapes };
}
