import type { Drawing } from './drawing.ts';
import { type Box, boxOf, holds, isNear, type Matrix, middleOf, moved, overlapOf, widthOf } from './geometry.ts';
import { finderOf } from './glyphs.ts';
import { reordered } from './text.ts';
import type { PdfWord } from './words.ts';

/** What is used of an annotation of PDF.js. */
export interface PdfAnnotation {
  id: string;
  subtype: string;
  rect: number[];
  annotationFlags?: number;
  hasAppearance?: boolean;
  contentsObj?: { str: string };
  titleObj?: { str: string };
  /** The lines of text in its appearance. */
  textContent?: string[];
  /** The text that it highlights or strikes out. */
  overlaidText?: string;
  file?: { filename: string };
  fieldType?: string;
  fieldName?: string;
  alternativeText?: string;
  fieldValue?: string | string[] | null;
  checkBox?: boolean;
  radioButton?: boolean;
  exportValue?: string;
  buttonValue?: string | null;
  options?: { exportValue: string; displayValue: string }[];
  password?: boolean;
  actions?: { Format?: unknown };
}

/** The flags Hidden and NoView. */
const UNSEEN = 2 | 32;
const oneLine = (text: string): string =>
  text
    .trim()
    .replace(/\s*[\r\n]\s*/g, ' / ')
    .replace(/\s+/g, ' ');

/** What a field or a typed-on note shows, or nothing for any other annotation. */
function valueOf(annotation: PdfAnnotation): string | undefined {
  const { subtype, fieldType, fieldValue, options, textContent, actions } = annotation;
  if (subtype === 'FreeText') return annotation.hasAppearance ? undefined : annotation.contentsObj?.str;
  const values = [fieldValue ?? []].flat().filter(Boolean);
  if (annotation.checkBox || annotation.radioButton) {
    const own = annotation.exportValue ?? annotation.buttonValue;
    return values.some((value) => value !== 'Off' && value === (own ?? value)) ? 'x' : ' ';
  }
  if (fieldType === 'Sig') return annotation.hasAppearance ? undefined : 'signature field';
  if (fieldType !== 'Tx' && fieldType !== 'Ch') return undefined;
  if (annotation.password && values.length > 0) return 'hidden password';
  const stored = values.map(
    (value) => options?.find(({ exportValue }) => exportValue === value)?.displayValue ?? value,
  );
  // A script may show 0.15 as 15%, and only the appearance has the outcome.
  const shown = fieldType === 'Tx' && (actions?.Format || values.length === 0) ? textContent?.join('\n').trim() : '';
  return shown || stored.join('; ').trim() || 'blank';
}

/** Whether the text and the lines in an annotation's appearance count as part of the page. */
export const isDrawn = (annotation: PdfAnnotation): boolean =>
  valueOf(annotation) === undefined && !['Highlight', 'Text', 'Link', 'FileAttachment'].includes(annotation.subtype);

const seen = (annotations: readonly PdfAnnotation[]): PdfAnnotation[] =>
  annotations.filter(({ annotationFlags = 0 }) => (annotationFlags & UNSEEN) === 0);

/** Each field's value in brackets, on the line of the words beside it. One that has no printed label is given its name. */
export function fieldsOf(annotations: readonly PdfAnnotation[], words: readonly PdfWord[], turn: Matrix): PdfWord[] {
  return seen(annotations).flatMap((annotation, at) => {
    const value = valueOf(annotation);
    if (!value) return [];
    const box = moved(boxOf(annotation.rect), turn);
    if (box.right - box.left < 1 || box.top - box.bottom < 1) return [];
    const distance = (word: PdfWord): number => Math.max(0, -overlapOf(word, box)) + (box.top - word.baseline) * 4;
    const [beside] = words
      .filter(({ baseline, size }) => baseline > box.bottom - 0.3 * size && baseline + 0.3 * size < box.top)
      .sort((one, other) => distance(one) - distance(other));
    const isUnderLabel = words.some(
      (word) => overlapOf(word, box) > 0 && word.baseline > box.top && word.baseline < box.top + 2 * word.size,
    );
    const name = annotation.alternativeText || annotation.fieldName;
    const choice = annotation.radioButton && annotation.buttonValue ? ` ${annotation.buttonValue}` : '';
    const label = beside || isUnderLabel || !name ? '' : `${oneLine(name)}${choice}: `;
    const size = beside?.size ?? 10;
    const text = `${label}[${value === ' ' ? value : oneLine(value)}]`;
    return {
      // The line is turned round later, as printed text is.
      text: reordered(text),
      left: box.left,
      right: Math.min(box.right, box.left + Math.max(4, text.length) * 0.5 * size),
      baseline: beside?.baseline ?? Math.max(box.top - 1.2 * size, box.bottom),
      size,
      isMonospace: false,
      order: words.length + 2 * at + 2,
      operators: [-1, -1],
      after: undefined,
      isField: true,
    };
  });
}

/** A page with more small shapes than this has a chart or a map on it. */
const MOST_SHAPES = 600;

/** The boxes of a printed or flattened form, which are only drawn, as the check boxes that they were. */
export function drawnBoxesOf({ shapes, glyphs }: Drawing, annotations: readonly PdfAnnotation[]): PdfAnnotation[] {
  if (shapes.length > MOST_SHAPES) return [];
  const find = finderOf(glyphs);
  const isIn = (inner: Box, outer: Box): boolean => holds(outer, middleOf(inner), (inner.top + inner.bottom) / 2);
  const squares = shapes.filter(
    (shape) => !shape.isTick && widthOf(shape) > 6 && isNear(widthOf(shape), shape.top - shape.bottom, 0.5),
  );
  const boxes = squares
    .filter(
      (box, at) =>
        !squares.some((other, index) => isIn(box, other) && (widthOf(other) - widthOf(box) || at - index) > 0),
    )
    .filter(
      (box) =>
        find(box).every(({ text }) => text === ' ') &&
        !annotations.some(({ subtype, rect }) => subtype === 'Widget' && isIn(box, boxOf(rect))),
    )
    .filter((box) => find({ ...box, left: box.left - 20, right: box.right + 20 }).length > 0)
    .map((box) => {
      const inner = shapes.filter((shape) => isIn(shape, box));
      const marks = inner.filter((shape) => shape.isTick || (!shape.isOutline && widthOf(shape) < 0.8 * widthOf(box)));
      return {
        box,
        isTicked: marks.some(({ isTick }) => isTick),
        isMarked: marks.length > 0,
        isOutline: inner.some(({ isOutline }) => isOutline),
      };
    });
  // An icon or the key of a chart is not empty, and has no empty twin.
  const empty = boxes.filter(({ isMarked, isOutline }) => isOutline && !isMarked);
  return boxes
    .filter(
      (each) =>
        each.isTicked ||
        (each.isOutline &&
          boxes.some(
            (other) =>
              other !== each &&
              isNear(widthOf(other.box), widthOf(each.box), 1.5) &&
              [each, other].some((one) => empty.includes(one)),
          )),
    )
    .map(({ box, isMarked }) => ({
      id: '',
      subtype: 'Widget',
      rect: [box.left, box.bottom, box.right, box.top],
      checkBox: true,
      fieldValue: isMarked ? 'Yes' : 'Off',
    }));
}

/** The comments of a page, which a viewer shows beside it. */
export function commentsOf(annotations: readonly PdfAnnotation[]): string[] {
  return seen(annotations).flatMap(({ subtype, contentsObj, titleObj, overlaidText, file }) => {
    if (file) return `The attached file "${oneLine(file.filename)}" is not read.`;
    const comment = oneLine(contentsObj?.str ?? '');
    if (subtype === 'Highlight' && overlaidText && comment === '') return `Highlighted: "${oneLine(overlaidText)}"`;
    if (comment === '' || ['Widget', 'Link', 'Popup', 'FreeText'].includes(subtype)) return [];
    const author = titleObj?.str ? ` by ${oneLine(titleObj.str)}` : '';
    return `Comment${author}${overlaidText ? ` on "${oneLine(overlaidText)}"` : ''}: ${comment}`;
  });
}
