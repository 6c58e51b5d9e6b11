import type { Span } from '../../base/text/spans.ts';

/** A longer value is sought in parts, which bounds the work at each word of a text. */
const LONGEST = 200;

/** A word is a run of ASCII letters and digits. Any other character stands alone, since many scripts have no spaces. */
const isInWord = (code: number): boolean => (code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122);

const step = (hash: number, code: number): number =>
  (Math.imul(hash, 31) + (code >= 65 && code <= 90 ? code | 32 : code)) & 0x3fffffff;

/** Finds any of many values in a text as whole words, at a cost that does not grow with their number. */
export class KnownValues {
  readonly #values = new Set<string>();
  /** By the hash of a value's start up to the end of each of its words: whether a value ends there. */
  readonly #starts = new Map<number, boolean>();

  add(given: string, shortest: number): void {
    if (given.length > LONGEST) {
      const tail = given.slice(-LONGEST).replace(/^\S*/, '');
      for (const part of [...(given.match(/(?<!\S)\S.{0,199}(?!\S)/gs) ?? []), tail])
        this.add(part, Math.max(shortest, 20));
      return;
    }
    // Punctuation at its ends, as in "+1 555 0100", often differs where it is repeated.
    const value = /[\p{L}\p{N}](?:.*[\p{L}\p{N}])?/su.exec(given)?.[0] ?? '';
    if (value.length < shortest || value === 'masked') return;
    this.#values.add(value.toLowerCase());
    for (let at = 0, hash = 0; at < value.length; at++) {
      hash = step(hash, value.charCodeAt(at));
      if (endsWord(value, at)) this.#starts.set(hash, at === value.length - 1 || this.#starts.get(hash) === true);
    }
  }

  find(text: string, found: (span: Span) => void): void {
    if (this.#values.size === 0) return;
    for (let start = 0; start < text.length; start++) {
      if (start > 0 && !endsWord(text, start - 1)) continue;
      let ends: number[] | undefined;
      for (let at = start, hash = 0; at < text.length && at < start + LONGEST; at++) {
        hash = step(hash, text.charCodeAt(at));
        if (!endsWord(text, at)) continue;
        const mayEnd = this.#starts.get(hash);
        if (mayEnd === undefined) break;
        if (mayEnd) (ends ??= []).push(at + 1);
      }
      const end = ends?.findLast((each) => this.#values.has(text.slice(start, each).toLowerCase()));
      if (end !== undefined) found([start, end]);
    }
  }
}

function endsWord(text: string, at: number): boolean {
  return at + 1 === text.length || !isInWord(text.charCodeAt(at)) || !isInWord(text.charCodeAt(at + 1));
}
