import { visible } from '../../contract/visible.ts';

// A text field drops carriage returns, and shows nothing of an invisible character. So a text is spelt in a way that the field
// keeps and shows, and that reads back exactly.

export interface FieldText {
  text: string;
  /** Every line ends in CRLF, which the field shows as a plain line break. */
  isCrlf?: boolean;
  /** Invisible characters are spelt out, as `<U+202E>`. */
  isSpelt?: boolean;
}

/** Persian, Indic scripts and emoji need a joiner or a non-joiner between their own characters, where it changes how they look. */
const JOINER = /((?<=[^\p{ASCII}\p{C}])[\u200c\u200d](?=[^\p{ASCII}\p{C}]))/u;

const spelt = (text: string): string =>
  text
    .split(JOINER)
    .map((piece, at) => (at % 2 === 1 ? piece : visible(piece)))
    .join('');

export const hasHidden = (text: string): boolean => spelt(text) !== text;

export function toField(value: string): FieldText {
  const isCrlf = value.includes('\r\n') && !/\r(?!\n)|(?<!\r)\n/.test(value);
  const text = isCrlf ? value.replaceAll('\r\n', '\n') : value;
  return hasHidden(text)
    ? { text: spelt(text.replaceAll('<U+', '<U+003C>U+')), isCrlf, isSpelt: true }
    : { text, isCrlf };
}

export function fromField({ text, isCrlf, isSpelt }: FieldText): string {
  const lines = isCrlf ? text.replaceAll('\n', '\r\n') : text;
  const character = (_: string, hex: string): string => String.fromCodePoint(Number.parseInt(hex, 16));
  return isSpelt ? lines.replace(/<U\+((?:10|[\dA-F])?[\dA-F]{4})>/g, character) : lines;
}
