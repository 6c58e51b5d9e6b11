import type { FileHandle } from 'node:fs/promises';
import { TextDecoder } from '@exodus/bytes/encoding.js';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';
import { BAD, decode, formOf } from './encoding.ts';
import { separatorOf } from './line-ends.ts';

export const CHUNK_BYTES = 64 * 1024;
/** Text has a control character here and there, at most. A crash leaves NULs in a run, which counts as one. */
// oxlint-disable-next-line no-control-regex -- control characters are what this looks for
export const CONTROL = /\0+|[\x01-\x06\x0e-\x1a\x1c-\x1f]/g;
export const TEXT_PER_CONTROL = 10;
/** A binary file that is mostly strings, such as a .pyc or a .mo, still starts with a header of numbers. */
const HEADER = { characters: 100, controls: 5 };

export async function chunkAt(file: FileHandle, position: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
  return buffer.subarray(0, bytesRead);
}

/** The start of a file. It stops after an ASCII byte at an even length, so as not to end in half of a character. */
export async function sampleOf(file: FileHandle): Promise<Buffer> {
  const bytes = await chunkAt(file, 0);
  if (bytes.length < CHUNK_BYTES) return bytes;
  return bytes.subarray(0, bytes.findLastIndex((byte, at) => at % 2 === 1 && byte < 0x80) + 1 || undefined);
}

export interface TextStream {
  /** The text from the file's start, a piece at a time. */
  pieces: AsyncIterable<string> | Iterable<string>;
  separator: '\n' | '\r';
  /** The encoding, once the pieces have come to bytes that are not valid in it. */
  invalidIn?: string;
}

/** Refuses a binary file. */
export async function textOf(file: FileHandle, path: string, label: string | undefined): Promise<TextStream> {
  const start = await chunkAt(file, 0);
  await requireText(start, path, label);
  const { encoding } = formOf(start, label);
  async function* pieces(): AsyncGenerator<string> {
    // The strict decoder only tells bad bytes from a U+FFFD that the file really holds.
    const [lenient, strict] = [new TextDecoder(encoding), new TextDecoder(encoding, { fatal: true })];
    for (let [bytes, position] = [start, 0]; ; bytes = await chunkAt(file, (position += bytes.length))) {
      const options = { stream: bytes.length > 0 };
      try {
        if (stream.invalidIn === undefined) strict.decode(bytes, options);
      } catch {
        stream.invalidIn = encoding;
      }
      yield lenient.decode(bytes, options);
      if (!options.stream) return;
    }
  }
  const stream: TextStream = { pieces: pieces(), separator: separatorOf(decode(start, encoding)) };
  return stream;
}

export async function requireText(bytes: Buffer, path: string, label: string | undefined): Promise<void> {
  const why = await whyBinary(bytes, label);
  if (why !== undefined) throw new ToolError(`${quote(path)} is a binary file ${why}`);
}

/** Judges a file by its start. Undefined for text, even with some bytes that are not valid. */
export async function whyBinary(bytes: Buffer, label: string | undefined): Promise<string | undefined> {
  const start = bytes.subarray(0, CHUNK_BYTES);
  const { encoding, hasMark } = formOf(start, label);
  const text = new TextDecoder(encoding).decode(start, { stream: start.length === CHUNK_BYTES });
  if (!text.includes('\0') && !text.includes(BAD)) return undefined;
  const controls = text.match(CONTROL)?.length ?? 0;
  // A signature can be two letters, with which a text may start too, so it is not believed alone.
  if (!hasMark && (controls > 0 || text.startsWith(BAD))) {
    const kind = await (await import('file-type')).fileTypeFromBuffer(start).catch(() => undefined);
    if (kind !== undefined && !/^text\/|[/+]xml$|rtf$/.test(kind.mime)) {
      return `(${kind.ext}, ${kind.mime}), so it cannot be read as text.`;
    }
  }
  const hasHeader = (text.slice(0, HEADER.characters).match(CONTROL)?.length ?? 0) >= HEADER.controls;
  if (!hasHeader && controls * TEXT_PER_CONTROL <= text.replace(CONTROL, '').replaceAll(BAD, '').length)
    return undefined;
  if (hasMark) return 'or UTF-32 text, which only a command such as iconv can read.';
  return `of no known kind. If it is UTF-16 text, call again with encoding "utf-16${start[0] === 0 ? 'be' : 'le'}".`;
}
