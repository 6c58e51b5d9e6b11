import { endOfString } from '../base/text/json.ts';
import { readExactly } from '../base/text/numbers.ts';

// A body's size in bytes says little about the time that it takes, during which the server answers nobody else.
const MAX_VALUES = 1_000_000;
const MAX_NAMES = 100_000;
/** V8 hashes a much longer name by its length alone, so parsing many of them takes quadratic time. */
const MAX_NAME_LENGTH = 10_000;
/** A step is about one comparison with a schema. Counting them, unlike a clock, gives the same answer under any load. */
const MAX_STEPS = 10_000_000;

/** Input is refused for what it would cost to read. The message follows the name of that input. */
export class OverLimit extends Error {}

export function limitValues(count: number): void {
  if (count > MAX_VALUES) throw new OverLimit(`holds more than ${MAX_VALUES} values`);
}

export function limitNames(count: number): void {
  if (count > MAX_NAMES) throw new OverLimit(`has an object with more than ${MAX_NAMES} names`);
}

export function limitNameLength(length: number): void {
  if (length > MAX_NAME_LENGTH) throw new OverLimit(`has a name of more than ${MAX_NAME_LENGTH} characters`);
}

export const TOO_COSTLY = 'is too large or too deeply nested to check against its schema; send less at once';

/** The work that one pass over a value may take. */
export class WorkBudget {
  #left = MAX_STEPS;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new OverLimit(TOO_COSTLY);
  }

  /** `share` is the part of the usual work that the next pass may take. */
  renew(share: number): void {
    this.#left = share * MAX_STEPS;
  }
}

/** Parses JSON that a caller sent. Text that is past a limit is refused before any of it is built. */
export function parseInput(text: string, maxDepth: number): unknown {
  if (text.length > MAX_NAME_LENGTH) measure(text, maxDepth);
  return readExactly(text, maxDepth);
}

function measure(text: string, maxDepth: number): void {
  const outerNames: number[] = [];
  let [values, names, lastLength] = [0, 0, 0];
  // The parser refuses what is nested too deeply.
  for (let at = 0; at < text.length && outerNames.length <= maxDepth; at++) {
    const character = text[at];
    if (character === '"') {
      const end = endOfString(text, at);
      lastLength = end - at - 1;
      at = end;
    } else if (character === ',') limitValues(++values);
    else if (character === ':') {
      limitNames(++names);
      limitNameLength(lastLength);
    } else if (character === '{' || character === '[') {
      // An empty list or object has been counted already, and any other holds one more value than it has commas.
      if (text[at + 1] !== '}' && text[at + 1] !== ']') limitValues(++values);
      outerNames.push(names);
      names = 0;
    } else if (character === '}' || character === ']') names = outerNames.pop() ?? 0;
  }
}
