/** A clue of this length or more is looked for with all the others, in one pass. */
export const CLUE_LENGTH = 8;

const GRAM = 4;
const STRIDE = CLUE_LENGTH - GRAM + 1;
const SLOTS = 1 << 13;

interface Clue<Item> {
  text: string;
  items: Item[];
}

/**
 * Tells which of many items have a clue in a text, at a cost that does not grow with their number. Any eight characters
 * in a row include one of the groups of four that it samples.
 */
export class Sieve<Item> {
  readonly #short: Clue<Item>[] = [];
  readonly #isTaken = new Uint8Array(SLOTS);
  readonly #slots = new Map<number, { clue: Clue<Item>; offset: number }[]>();

  constructor(items: readonly Item[], cluesOf: (item: Item) => readonly string[]) {
    const clues = new Map<string, Clue<Item>>();
    for (const item of items) {
      for (const text of cluesOf(item).map((clue) => clue.slice(0, CLUE_LENGTH)))
        clues.set(text, { text, items: [...(clues.get(text)?.items ?? []), item] });
    }
    for (const clue of clues.values()) {
      if (clue.text.length < CLUE_LENGTH) this.#short.push(clue);
      else {
        for (let offset = 0; offset < STRIDE; offset++) {
          const slot = slotOf(clue.text, offset);
          this.#isTaken[slot] = 1;
          this.#slots.set(slot, [...(this.#slots.get(slot) ?? []), { clue, offset }]);
        }
      }
    }
  }

  sift(text: string): readonly Item[] {
    let found: Set<Clue<Item>> | undefined;
    for (const clue of this.#short) if (text.includes(clue.text)) (found ??= new Set()).add(clue);
    for (let at = 0; at + GRAM <= text.length; at += STRIDE) {
      const slot = slotOf(text, at);
      if (this.#isTaken[slot] === 0) continue;
      for (const { clue, offset } of this.#slots.get(slot) ?? [])
        if (text.startsWith(clue.text, at - offset)) (found ??= new Set()).add(clue);
    }
    return found === undefined ? NONE : [...new Set([...found].flatMap(({ items }) => items))];
  }
}

const NONE: readonly never[] = [];

function slotOf(text: string, at: number): number {
  const packed =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(packed, 0x9e3779b1) >>> 19;
}
