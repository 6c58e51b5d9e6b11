import type { Drawing, Font, Glyph } from './drawing.ts';
import { areaOf, type Box, groupsOf, holds, isNear, middleOf, overlapOf, shareOf, widthOf } from './geometry.ts';

const UNKNOWN = '\uFFFD';
/** Pictures that cover less of a page than this are taken for logos. */
const NOTED_PICTURES = 0.05;
/** The height of the strips in which glyphs are looked up, in points. */
const STRIP = 8;
const UNMAPPED = /[\p{Cc}\p{Co}\uFFFD-\uFFFF]/gu;
/** Ligatures, radicals and joined Arabic shapes, which producers write in place of the letters that look the same. */
const GLYPH_FORMS = /[\u00A0\u2000-\u200A\u202F\u2F00-\u2FDF\uFB00-\uFDFF\uFE70-\uFEFC]+/g;
export const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}]/u;

const tableOf = (keys: string, values: Iterable<string>): Map<string, string> =>
  new Map([...values].map((value, at) => [keys.charAt(at), value]));
const TEX_TEXT = /(?:^|\+)(?:CM(?:R|B|BX|TI|BXTI|SL|SS[A-Z]*)|(?:SF|EC)[A-Z]{2})\d/i;
const TEX_MATHS = /(?:^|\+)(?:CM(?:MI|SY|EX)|LMMath)/i;
/** TeX's fonts may not say what their glyphs are, but they keep ligatures, quotes and dashes at these codes. */
const TEX_CODES = tableOf('\v\f\r\x0E\x0F\x1B\x1C\x1D\x1E\x1F\x10\x11\x15\x16\x88', 'ﬀﬁﬂﬃﬄﬀﬁﬂﬃﬄ“”–—•');
/** TeX's font of large operators and brackets, which hang from a point well above their line. */
export const HANGING_FONT = /CMEX|MathExtension/i;
const TEX_LARGE = tableOf(
  'PXQYRZpqrs\0\x10\x12 \x01\x11\x13!\x02\x14"h\x03\x15#i\b\x1An\t\x1Bo\f',
  '∑∑∏∏∫∫√√√√(((())))[[[[]]]]{{{}}}|',
);
/** The bullets and boxes of Symbol and Wingdings, which office programs write as private characters. */
const DINGBATS = tableOf('\uF0B7\uF0A7\uF0D8\uF0FC\uF0FB\uF0FE\uF0FD\uF0A8', '•▪➢✓✗☑☒☐');
/** Each accent that can stand by itself, and the combining mark that it is when it is drawn over a letter. */
const ACCENTS = tableOf(
  '`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛\u20D7\u0338/',
  '\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030A\u030B\u030C\u0327\u0328\u20D7\u0338\u0338',
);

/** Finds the glyphs whose middle is in a box. */
export function finderOf(glyphs: readonly Glyph[]): (box: Box) => Glyph[] {
  let strips: Map<number, Glyph[]> | undefined;
  return (box) => {
    strips ??= groupsOf(glyphs, ({ y }) => Math.floor(y / STRIP));
    return [...strips].flatMap(([strip, held]) =>
      (strip + 1) * STRIP < box.bottom || strip * STRIP > box.top ? [] : held.filter(({ x, y }) => holds(box, x, y)),
    );
  };
}

/** The glyphs that are painted over, or that have the colour of the paper. */
function hiddenOf({ glyphs, patches }: Drawing): Set<Glyph> {
  const find = finderOf(glyphs);
  const hidden = new Set(glyphs.filter(({ isInkless }) => isInkless));
  for (const patch of hidden.size > 0 ? patches : [])
    if (!patch.isWhite) {
      // Text that stands for outlines lies beside them, as much as on them.
      const around = { left: patch.left - 3, right: patch.right + 3, bottom: patch.bottom - 3, top: patch.top + 3 };
      for (const glyph of find(around)) hidden.delete(glyph);
    }
  for (const patch of patches)
    for (const glyph of patch.isCover ? find(patch) : []) {
      const { x, y, size, operator, isInkless } = glyph;
      const isWithin = holds(patch, x - 0.15 * size, y - 0.25 * size) && holds(patch, x + 0.15 * size, y + 0.25 * size);
      if (operator < patch.operator && !isInkless && isWithin) hidden.add(glyph);
    }
  return hidden;
}

const isUnmapped = ({ toUnicode }: Font): boolean => toUnicode?.firstChar !== undefined;

function decoded(text: string, font: Font): string {
  const known =
    (HANGING_FONT.test(font.name ?? '') ? TEX_LARGE.get(text) : undefined) ??
    (font.isType3Font || TEX_TEXT.test(font.name ?? '') ? TEX_CODES.get(text) : undefined) ??
    DINGBATS.get(text) ??
    text;
  const plain = known
    .replace(GLYPH_FORMS, (forms) => forms.normalize('NFKC'))
    // A soft hyphen that is drawn is a hyphen, or even a minus sign.
    .replaceAll('\u00AD', '-')
    .replace(/[\t\n\r]/g, ' ')
    .replace(/\p{Cf}/gu, '')
    .replace(UNMAPPED, UNKNOWN);
  // Lines are put together from the left and then turned round, and so the letters of one glyph must be too.
  return RIGHT_TO_LEFT.test(plain) ? Array.from(plain).reverse().join('') : plain;
}

/** A font that numbers its glyphs in its own way shows many control codes, and its other codes mean nothing either. */
function decode(glyphs: readonly Glyph[]): void {
  for (const [font, own] of groupsOf(glyphs, (glyph) => glyph.font)) {
    const odd = own.filter(({ text }) => text < ' ' && text !== '\0' && decoded(text, font) === UNKNOWN);
    const [share, isLarge] = [odd.length / own.length, HANGING_FONT.test(font.name ?? '')];
    const isCipher = font.composite ? isUnmapped(font) && share > 0.1 : share > 0.5 && !TEX_MATHS.test(font.name ?? '');
    for (const glyph of own)
      if (isCipher) glyph.text = UNKNOWN;
      else if (isLarge || glyph.text.length > 1 || glyph.text < ' ' || glyph.text > '~') {
        glyph.text = decoded(glyph.text, font);
        // East Asian fonts have one width too.
        glyph.isMonospace &&= !/\p{Lo}/u.test(glyph.text);
      }
  }
}

/** Joins each accent to the letter under it, and each slash to the sign that it negates. TeX draws them apart. */
function compose(glyphs: readonly Glyph[]): void {
  const find = finderOf(glyphs);
  for (const accent of glyphs) {
    const mark = accent.text >= 'a' && accent.text <= 'z' ? undefined : ACCENTS.get(accent.text);
    if (mark === undefined) continue;
    const { x, y, size } = accent;
    const isSlash = mark === '\u0338';
    const isUnder = (glyph: Glyph): boolean => {
      if (!(isSlash ? /^\p{Sm}$/u : /^[\p{Ll}\p{Lu}]\p{M}*$/u).test(glyph.text)) return false;
      if (widthOf(accent) < 0.05 * size) return isSlash && isNear(accent.left, glyph.left, 0.1 * size);
      return overlapOf(accent, glyph) > 0.6 * Math.min(widthOf(accent), widthOf(glyph));
    };
    const base = find({ left: x - size, right: x + size, bottom: y - 0.6 * size, top: y + 0.6 * size })
      .filter((glyph) => glyph.angle === accent.angle && isUnder(glyph))
      .sort(
        (one, other) => Math.abs(middleOf(one) - middleOf(accent)) - Math.abs(middleOf(other) - middleOf(accent)),
      )[0];
    if (!base) continue;
    base.text = (base.text.replace('ı', 'i').replace('ȷ', 'j') + mark).normalize('NFC');
    accent.text = '';
  }
}

/** The glyphs that a person would see, as text, and notes on what the page has besides. */
export function visibleGlyphs(drawing: Drawing, view: Box): { glyphs: Glyph[]; notes: string[] } {
  const hidden = hiddenOf(drawing);
  const shown = hidden.size > 0 ? drawing.glyphs.filter((glyph) => !hidden.has(glyph)) : drawing.glyphs;
  decode(shown);
  compose(shown);
  const glyphs = shown.filter(({ text }) => text !== '');
  const unknown = glyphs.filter(({ text }) => text.includes(UNKNOWN)).length;
  const pictures = drawing.patches.reduce((sum, patch) => sum + (patch.isImage ? areaOf(patch) : 0), 0) / areaOf(view);
  const isRecognised = pictures > 0.5 && shareOf(glyphs, ({ isInkless }) => isInkless) > 0.9;
  const isGuessed = ({ font, text }: Glyph): boolean => text !== UNKNOWN && isUnmapped(font);
  const notes = [
    [...hidden].some(({ text }) => text.trim() !== '') && 'Text that is covered or invisible on this page is left out.',
    unknown > 0 &&
      `The PDF does not say which characters ${unknown} of this page's glyphs are, so they cannot be read (${UNKNOWN}). ` +
        'A picture of the page would show them.',
    glyphs.some(isGuessed) && 'A font of this page does not say what its characters are, so some text may be garbled.',
    isRecognised &&
      'This page is a picture. Its text is from a hidden layer, such as OCR makes, and may have mistakes.',
    !isRecognised &&
      glyphs.length > 0 &&
      pictures >= NOTED_PICTURES &&
      `Pictures cover ${Math.min(100, Math.round(pictures * 100))}% of this page. They may be scans, and any text in them is not read.`,
  ];
  return {
    glyphs: glyphs.every(({ text }) => text === UNKNOWN || text === ' ') ? [] : glyphs,
    notes: notes.filter((note) => note !== false),
  };
}
