import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { requireLibrary } from '../../base/package.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError, Type } from '../../sdk/index.ts';

const iconv = (): typeof import('iconv-lite') => requireLibrary('iconv-lite');

export const Encoding = Type.String({
  minLength: 1,
  description: 'Such as windows-1252, utf-16le or shift_jis. UTF-8 if absent.',
});

/** The character that a decoder gives for bytes which are not valid. */
export const BAD = '\ufffd';
export const MARK = '\ufeff';

/** How a text is stored as bytes. */
export interface StorageForm {
  /** The standard name, in lower case. */
  encoding: string;
  hasMark: boolean;
}

/** Models write Python's spellings, of which the standard lacks a few. As there, `utf-16` and `utf-8-sig` have a mark. */
export function formNamed(label = 'utf-8'): StorageForm {
  const respelt = label
    .replaceAll('_', '-')
    .replace(/(?<=latin)-|(?<=16)-(?=[lb]e)|-(?:sig|bom)$/gi, '')
    .replace(/^utf(?=16)/i, 'utf-');
  const encoding = normalizeEncoding(label) ?? normalizeEncoding(respelt);
  if (encoding === null || encoding === 'replacement') {
    throw new ToolError(`${quote(label)} is not a known encoding. Use one such as utf-8, windows-1252 or utf-16le.`);
  }
  return { encoding, hasMark: /^utf(?:.?16|.*[-_](?:sig|bom))$/i.test(label) };
}

/** The form of a file that starts with these bytes. A byte-order mark beats the label. */
export function formOf(start: Uint8Array, label: string | undefined): StorageForm {
  const marked = getBOMEncoding(start);
  return { encoding: marked ?? formNamed(label).encoding, hasMark: marked !== null };
}

export function nameOfForm({ encoding, hasMark }: StorageForm): string {
  return `${encoding.replace(/^utf.*/, (name) => name.toUpperCase())}${hasMark ? ' with a byte-order mark' : ''}`;
}

export const isWide = (encoding: string): boolean => encoding.startsWith('utf-16');

/** A byte-order mark stays in the text, as a character. */
export function decode(bytes: Uint8Array, encoding: string): string {
  return new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes);
}

/** A character that the encoding cannot hold comes out as some other. */
export function encodeLoosely(text: string, encoding: string): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  if (!iconv().encodingExists(encoding))
    throw new ToolError(`Files cannot be written in ${String(encoding)}. Use utf-8.`);
  return iconv().encode(text, encoding);
}

export function encode(text: string, encoding: string): Buffer {
  const bytes = encodeLoosely(text, encoding);
  const written = decode(bytes, encoding);
  if (written === text) return bytes;
  if (!text.isWellFormed()) throw new ToolError('The text has half of a surrogate pair. Nothing was written.');
  let at = 0;
  while (text[at] === written[at]) at++;
  const character = quote(String.fromCodePoint(text.codePointAt(at) ?? 0));
  throw new ToolError(
    `The text has characters that ${encoding} cannot hold, such as ${character}. Use utf-8, or leave them out. Nothing was written.`,
  );
}
