import { randomBytes } from 'node:crypto';
import { isJsonObject } from '../../contract/fields.ts';
import { LongNumber } from '../../contract/long-number.ts';
import { endOfString, parseJson } from './json.ts';

// Node 20 can neither read nor write a number's own digits, and the MCP SDK does its own parsing. So a long number crosses
// `JSON.parse`, `JSON.stringify` and the SDK as a marked string. The mark is random, and never leaves the process.
const MARK = `number-${randomBytes(12).toString('hex')}:`;
const MARKED = new RegExp(`"${MARK}([-+.\\deE]+)"`, 'g');

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const MAY_BE_LONG = /(?:^|[:,[])\s*-?\d(?:[\d.]{15}|[\d.]*e)/i;

/** From here up a number is written with an exponent, so nobody takes it for an exact count or id. */
export const WRITTEN_AS_FLOAT = 1e21;

/** The number that a text is in JSON, or undefined if it is none. */
export function numberOf(token: string): number | LongNumber | undefined {
  if (!NUMBER.test(token)) return undefined;
  return fitsDouble(token) ? Number(token) : new LongNumber(token);
}

function fitsDouble(token: string): boolean {
  const number = Number(token);
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER && (Math.abs(number) < WRITTEN_AS_FLOAT || /^-?\d+$/.test(token)))
    return false;
  if (String(number) === token) return true;
  const digits = digitsOf(token);
  // A program that prints doubles with 17 digits means the very double that this reads.
  return digits === '' || (digits.length <= 17 && digitsOf(number.toExponential(digits.length - 1)) === digits);
}

function digitsOf(decimal: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(decimal.replace(/e.*|\./gi, ''))?.[0] ?? '';
}

/** As `parseJson`, but a long number, such as an id or an exact amount, becomes a string and not a nearby number. */
export function readWithQuotes(json: string, maxDepth: number): unknown {
  return parseJson(quoteLongNumbers(json, ''), maxDepth);
}

/** JSON text with each long number made a string, which starts with `prefix`. It is the same text if there is none. */
function quoteLongNumbers(json: string, prefix: string): string {
  if (!MAY_BE_LONG.test(json)) return json;
  // A number in the place of a name is taken with its colon, so that it stays the error that it is.
  const tokens = /"|-?\d[\d.eE+-]*(?:\s*:)?/g;
  let [quoted, copied] = ['', 0];
  for (let found = tokens.exec(json); found !== null; found = tokens.exec(json)) {
    const { 0: token, index } = found;
    if (token === '"') tokens.lastIndex = endOfString(json, index) + 1;
    else if ((token.length > 15 || /e/i.test(token)) && numberOf(token) instanceof LongNumber) {
      quoted += `${json.slice(copied, index)}"${prefix}${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return copied === 0 ? json : quoted + json.slice(copied);
}

/** For JSON text that the SDK is about to parse. */
export const markText = (json: string): string => quoteLongNumbers(json, MARK);

/** For JSON text that the SDK has written. */
export const unmarkText = (json: string): string => (json.includes(MARK) ? json.replace(MARKED, '$1') : json);

/** For a value that the SDK is about to write. */
export const markValue = (value: unknown): unknown => changeLongNumbers(value, ({ digits }) => MARK + digits);

/** For a value that the SDK has parsed. */
export function unmarkValue(value: unknown): unknown {
  return changeLeaves(value, (leaf) =>
    typeof leaf === 'string' && leaf.startsWith(MARK) ? new LongNumber(leaf.slice(MARK.length)) : leaf,
  );
}

/** As `parseJson`, with a `LongNumber` for each number that a double would change. */
export function readExactly(json: string, maxDepth: number): unknown {
  const marked = markText(json);
  if (marked === json) return parseJson(json, maxDepth);
  try {
    return unmarkValue(parseJson(marked, maxDepth));
  } catch (error) {
    // This throws the same fault, in words that quote the text as it came.
    parseJson(json, maxDepth);
    throw error;
  }
}

export function writeExactly(value: unknown): string {
  const marked = markValue(value);
  return marked === value ? JSON.stringify(value) : unmarkText(JSON.stringify(marked));
}

/** A value with the nearest double in place of each long number. */
export const approximate = (value: unknown): unknown => changeLongNumbers(value, ({ digits }) => Number(digits));

export function changeLongNumbers(value: unknown, change: (number: LongNumber) => unknown): unknown {
  return changeLeaves(value, (leaf) => (leaf instanceof LongNumber ? change(leaf) : leaf));
}

/** Whatever has no changed leaf is the same object as before. */
function changeLeaves(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (!Array.isArray(value) && !isJsonObject(value)) return change(value);
  const before: unknown[] = Object.values(value);
  const after = before.map((item) => changeLeaves(item, change));
  if (after.every((item, at) => item === before[at])) return value;
  return Array.isArray(value) ? after : Object.fromEntries(Object.keys(value).map((name, at) => [name, after[at]]));
}
