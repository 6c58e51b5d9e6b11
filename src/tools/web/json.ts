import { parseJson } from '../../text/json.ts';

const MAX_DEPTH = 500;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*(?:"|$)|-?\d[\d.eE+-]*/gs;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** A number that a double cannot hold, such as a long id or an exact amount, becomes a string and not a nearby number. */
export function parseExactly(text: string): unknown {
  const quoted = (token: string): string => (NUMBER.test(token) && wouldChange(token) ? `"${token}"` : token);
  const exact = /[\d.]{16}|\de[+-]?\d{3}/i.test(text) ? text.replace(STRING_OR_NUMBER, quoted) : text;
  return parseJson(exact, MAX_DEPTH);
}

function wouldChange(token: string): boolean {
  const number = Number(token);
  if (/^-?\d+$/.test(token)) return !Number.isSafeInteger(number);
  const digits = digitsOf(token);
  if (digits === '') return false;
  // A program that prints doubles with 17 digits means the very double that this reads.
  return digits.length > 17 || digitsOf(number.toExponential(digits.length - 1)) !== digits;
}

function digitsOf(decimal: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(decimal.replace(/e.*|\./gi, ''))?.[0] ?? '';
}
