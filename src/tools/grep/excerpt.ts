import { counted } from '../../base/text/counted.ts';
import { head } from '../../base/text/cut.ts';

/** A line that is no longer than this is shown whole. */
export const LINE_CHARACTERS = 500;
/** These stand before and after each match. Unicode keeps both for a program's own use. */
export const [OPEN, CLOSE] = ['\ufdd0', '\ufdd1'];
/** What stands for the text that an excerpt leaves out. */
export const GAP = / ?\[\.\.\. (?:\d+ characters?(?:, with \d+ more match(?:es)?)?|the line goes on) \.\.\.\] ?/;

const [AROUND, MAX_SHOWN] = [200, 1200];

/** The start of a line whose length is not known. */
export function startOfLine(text: string): string {
  return `${head(text, LINE_CHARACTERS)} [... the line goes on ...]`;
}

/** Takes a line of any length in pieces, with its matches marked, and keeps the first of them in their context. */
export class Excerpt {
  #start = '';
  #length = 0;
  #shown = '';
  /** Where in the line the text that is shown ends, and how much more may follow it directly. */
  #shownTo = 0;
  #room = 0;
  /** The last of the text that is not shown, in case a match follows. */
  #before = '';
  #matches = 0;
  #unshown = 0;
  #endsInNul = false;

  add(piece: string): void {
    // A run of NULs, as a crash leaves in a log, is shown as one sign.
    const text = (this.#endsInNul ? piece.replace(/^\0+/, '') : piece).replace(/\0+/g, '␀');
    if (piece !== '') this.#endsInNul = piece.endsWith('\0');
    for (const part of text.split(/([\ufdd0\ufdd1])/)) {
      if (part === OPEN) this.#open();
      else if (part === CLOSE) this.#room = this.#shownTo === this.#length && this.#unshown === 0 ? AROUND : 0;
      else this.#text(part);
    }
  }

  get isCut(): boolean {
    return this.#length > LINE_CHARACTERS && this.#shown.length !== this.#length;
  }

  toString(): string {
    if (this.#length <= LINE_CHARACTERS) return this.#start;
    if (this.#matches === 0) return startOfLine(this.#start);
    const rest = this.#length - this.#shownTo;
    const more = this.#unshown > 0 ? `, with ${this.#unshown} more ${this.#unshown === 1 ? 'match' : 'matches'}` : '';
    return this.#shown + (rest > 0 ? ` [... ${counted(rest, 'character')}${more} ...]` : '');
  }

  #open(): void {
    this.#matches++;
    if (this.#shown.length >= MAX_SHOWN) {
      this.#unshown++;
      this.#room = 0;
      return;
    }
    const before = this.#before.replace(/^[\udc00-\udfff]/, '');
    const gap = this.#length - this.#shownTo - before.length;
    if (gap > 0) this.#shown += `${this.#shown && ' '}[... ${counted(gap, 'character')} ...] `;
    this.#shown += before;
    [this.#before, this.#shownTo, this.#room] = ['', this.#length, LINE_CHARACTERS];
  }

  #text(text: string): void {
    if (this.#start.length <= LINE_CHARACTERS) this.#start += text.slice(0, LINE_CHARACTERS + 1);
    const taken = head(text, this.#room);
    this.#shown += taken;
    this.#shownTo += taken.length;
    this.#room = taken.length < text.length ? 0 : this.#room - taken.length;
    this.#before = (this.#before + text.slice(taken.length).slice(-AROUND)).slice(-AROUND);
    this.#length += text.length;
  }
}
