import type { Span } from '../../base/text/spans.ts';
import { ToolError } from '../../sdk/index.ts';
import { BAD, decode, encode, encodeLoosely, type StorageForm, formOf, isWide, MARK } from './encoding.ts';

/** A file's text as `read_file` gives it, with all that it takes to write the same bytes again. */
export interface TextFile extends StorageForm {
  text: string;
  /**
   * The bytes after the mark, if encoding the text would not give them back. Either some are not valid, or the encoding
   * has two codes for one character, as Shift JIS does.
   */
  irregular: Buffer | undefined;
}

/** New text, or a part of the old text, whose bytes are kept. */
export type Piece = string | Span;

export function parseText(bytes: Buffer, label: string | undefined): TextFile {
  const form = formOf(bytes, label);
  const body = bytes.subarray(form.hasMark ? encode(MARK, form.encoding).length : 0);
  const text = decode(body, form.encoding);
  return { ...form, text, irregular: encodeLoosely(text, form.encoding).equals(body) ? undefined : body };
}

export function bytesOf({ text, encoding, hasMark, irregular }: TextFile): Buffer {
  return Buffer.concat([encode(hasMark ? MARK : '', encoding), irregular ?? encode(text, encoding)]);
}

export function hasBadBytes({ text, irregular }: TextFile): boolean {
  return irregular !== undefined && text.includes(BAD);
}

/** The same text in another form. */
export function converted(file: TextFile, form: StorageForm): TextFile {
  if (form.encoding === file.encoding) return { ...file, ...form };
  if (!hasBadBytes(file)) return { ...form, text: file.text, irregular: undefined };
  throw new ToolError(
    `The file has bytes that are not valid ${file.encoding}, which ${form.encoding} would lose. Name its real encoding ` +
      `in edit_file, or replace each ${BAD} first. Nothing was written.`,
  );
}

/** The file that these pieces make, in the same form. */
export function assemble(file: TextFile, pieces: readonly Piece[]): TextFile {
  const { encoding, irregular } = file;
  const text = pieces.map((piece) => (typeof piece === 'string' ? piece : file.text.slice(...piece))).join('');
  if (irregular === undefined) return { ...file, text };
  const offsets = byteOffsets(
    file,
    irregular,
    pieces.flatMap((piece) => (typeof piece === 'string' ? [] : piece)),
  );
  const bytes = Buffer.concat(
    pieces.map((piece) =>
      typeof piece === 'string' ? encode(piece, encoding) : irregular.subarray(...piece.map((at) => offsets.get(at))),
    ),
  );
  if (decode(bytes, encoding) === text) return { ...file, text, irregular: bytes };
  throw new ToolError(
    `Bytes that are not valid ${encoding} would join the new text beside them, and change it. Nothing was written.`,
  );
}

/** Where in the bytes each of these offsets of the text is. */
function byteOffsets({ encoding, text }: TextFile, bytes: Buffer, offsets: number[]): Map<number, number> {
  const found = new Map([[text.length, bytes.length]]);
  let [character, byte] = [0, 0];
  for (const offset of offsets.sort((a, b) => a - b)) {
    if (found.has(offset)) continue;
    byte += byteLength(bytes.subarray(byte), offset - character, encoding);
    character = offset;
    found.set(offset, byte);
  }
  return found;
}

/** The most bytes from the start that give no more than this many characters. */
function byteLength(bytes: Buffer, characters: number, encoding: string): number {
  if (isWide(encoding)) return 2 * characters;
  // A byte never gives more than one character, so adding a byte for each that is lacking cannot go too far.
  let length = characters;
  while (length < bytes.length) {
    const lacking = characters - decode(bytes.subarray(0, length + 1), encoding).length;
    if (lacking < 0) break;
    length += lacking + 1;
  }
  return length;
}

/**
 * Refuses to put characters beyond ASCII, as UTF-8, into a file that seems to be in another encoding, which would leave
 * it in two. A UTF-8 file with a stray byte has at least as many good characters beyond ASCII as bad ones.
 */
export function requireKnownEncoding(file: TextFile, label: string | undefined, added: string, path: string): void {
  if (label !== undefined || file.hasMark || !hasBadBytes(file) || !/[^\p{ASCII}\ufffd]/u.test(added)) return;
  const beyondAscii = file.text.replace(/\p{ASCII}+/gu, '');
  if (2 * beyondAscii.replaceAll(BAD, '').length >= beyondAscii.length) return;
  throw new ToolError(
    `${JSON.stringify(path)} is not UTF-8. Call again with its encoding, such as "windows-1252", or with "utf-8" to ` +
      'write the new text as UTF-8 all the same. Nothing was written.',
  );
}
