import { StringDecoder } from 'node:string_decoder';
import { Excerpt, LINE_CHARACTERS, startOfLine } from './excerpt.ts';

export interface ResultLine {
  number: number;
  text: string;
  isMatch: boolean;
  isCut: boolean;
}

export interface FileMatches {
  file: string;
  /** The matching lines and their context lines, in order. */
  lines: ResultLine[];
  matches: number;
}

const [NUL, NEWLINE, RETURN] = [0, 10, 13];
// What ripgrep says about a file that matches and has a NUL, after its first lines or in the place of a heading.
const BINARY_NOTE = ': binary file matches (found "\\0" byte around offset ';
const BINARY_NOTE_END = /: binary file matches \(found "\\0" byte around offset \d+\)\r?\n\n$/;

/**
 * Reads `rg --heading --null`, where a file is its path, a NUL, its lines and an empty line. Files come in any order, so
 * it keeps those that sort first, with one match more than was asked for, and passes over the rest unparsed.
 */
export class FirstMatches {
  readonly files: FileMatches[] = [];
  /** The files that match and have a NUL, which makes ripgrep hold back their lines. None has passed `admits`. */
  readonly withNul = new Set<string>();
  readonly #wanted: number;
  readonly #admits: (file: string) => boolean;
  /** Present if lines come whole, with their matches marked. Otherwise ripgrep has cut the long ones. */
  readonly #decoder: StringDecoder | undefined;
  #matches = 0;
  #rest: Buffer = Buffer.alloc(0);
  #current: FileMatches | 'skipping' | undefined;
  #open: { number: number; isMatch: boolean; excerpt: Excerpt } | undefined;

  constructor(maxResults: number, admits: (file: string) => boolean, isMarked = false) {
    this.#wanted = maxResults + 1;
    this.#admits = admits;
    this.#decoder = isMarked ? new StringDecoder() : undefined;
  }

  add(chunk: Buffer): void {
    const bytes = this.#rest.length > 0 ? Buffer.concat([this.#rest, chunk]) : chunk;
    let at = 0;
    for (let next = this.#step(bytes, at); next !== undefined; next = this.#step(bytes, at)) at = next;
    // While skipping, only a newline at the very end can still matter.
    this.#rest = bytes.subarray(this.#current === 'skipping' ? Math.max(at, bytes.length - 1) : at);
  }

  /** One run of ripgrep has ended, and another may follow. */
  end(): void {
    this.add(Buffer.of(NEWLINE));
    [this.#rest, this.#current] = [Buffer.alloc(0), undefined];
  }

  /** Gives where the next step starts, or undefined if this one needs more bytes. */
  #step(bytes: Buffer, at: number): number | undefined {
    const current = this.#current;
    if (current === undefined) return this.#heading(bytes, at);
    const end = bytes.indexOf(current === 'skipping' ? '\n\n' : NEWLINE, at);
    if (current === 'skipping' || (end === at && this.#open === undefined)) {
      if (end === -1) return undefined;
      this.#current = undefined;
      return end + (current === 'skipping' ? 2 : 1);
    }
    if (this.#decoder) return this.#piece(current, this.#decoder, bytes, at, end);
    if (end === -1) return undefined;
    const line = bytes.toString('utf8', at, end).replace(/\r$/, '');
    const [prefix, number, mark] = /^(\d+)([:-])/.exec(line) ?? [];
    if (prefix !== undefined) {
      const isCut = line.length - prefix.length > LINE_CHARACTERS;
      const text = line.slice(prefix.length);
      this.#keep(current, {
        number: Number(number),
        text: isCut ? startOfLine(text) : text,
        isMatch: mark === ':',
        isCut,
      });
    } else if (line.includes(BINARY_NOTE)) this.withNul.add(current.file);
    return end + 1;
  }

  #heading(bytes: Buffer, at: number): number | undefined {
    const end = bytes.indexOf(NUL, at);
    const noteAt = bytes.subarray(at, end === -1 ? undefined : end).indexOf(BINARY_NOTE);
    const noteEnd = noteAt === -1 ? -1 : bytes.indexOf('\n\n', at + noteAt);
    if (noteEnd !== -1 && (end === -1 || noteEnd < end)) {
      this.withNul.add(bytes.toString('utf8', at + './'.length, noteEnd + 2).replace(BINARY_NOTE_END, ''));
      return noteEnd + 2;
    }
    if (end === -1) return undefined;
    this.#begin(bytes.toString('utf8', at + './'.length, end));
    return end + 1;
  }

  #begin(file: string): void {
    // What sorts last goes as soon as the others are enough without it.
    for (let last = this.files.at(-1); last && this.#matches - last.matches >= this.#wanted; last = this.files.at(-1)) {
      this.#matches -= this.files.pop()?.matches ?? 0;
    }
    const place = this.files.findLastIndex((other) => other.file < file) + 1;
    const isKnown = this.files[place]?.file === file;
    const isSkipped = isKnown || this.isTooLate(file) || !this.#admits(file);
    this.#current = isSkipped ? 'skipping' : { file, lines: [], matches: 0 };
    if (this.#current !== 'skipping') this.files.splice(place, 0, this.#current);
  }

  /** Whether enough matches are known in files that sort before this one. */
  isTooLate(file: string): boolean {
    return this.#matches >= this.#wanted && (this.files.at(-1)?.file ?? '') < file;
  }

  /** Takes as much of a line as has come, since it may be longer than memory allows. */
  #piece(current: FileMatches, decoder: StringDecoder, bytes: Buffer, at: number, end: number): number | undefined {
    if (this.#open === undefined) {
      const [prefix, number, mark] = /^(\d+)([:-])/.exec(bytes.toString('latin1', at, at + 24)) ?? [];
      if (prefix === undefined) return end === -1 ? undefined : end + 1;
      this.#open = { number: Number(number), isMatch: mark === ':', excerpt: new Excerpt() };
      return at + prefix.length;
    }
    const { number, isMatch, excerpt } = this.#open;
    const last = end === -1 ? bytes.length : end;
    const to = last - Number(last > at && bytes[last - 1] === RETURN);
    excerpt.add(decoder.write(bytes.subarray(at, to)));
    if (end === -1) return to > at ? to : undefined;
    excerpt.add(decoder.end());
    this.#keep(current, { number, isMatch, text: excerpt.toString(), isCut: excerpt.isCut });
    this.#open = undefined;
    return end + 1;
  }

  #keep(current: FileMatches, line: ResultLine): void {
    current.lines.push(line);
    current.matches += Number(line.isMatch);
    this.#matches += Number(line.isMatch);
  }
}
