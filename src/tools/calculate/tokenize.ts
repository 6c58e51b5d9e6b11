import { ToolError } from '../../sdk/index.ts';
import type { Numeric } from './value.ts';

export interface SourceRange {
  start: number;
  end: number;
}

export type MathToken = SourceRange & { text: string } & (
    | { kind: 'number'; value: Numeric }
    | { kind: 'name' | 'symbol' | 'end' }
  );

const DIGITS = String.raw`\d(?:_?\d)*`;
const PREFIXED = String.raw`0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+`;
const DECIMAL = String.raw`(?:${DIGITS}(?:\.(?:${DIGITS})?)?|\.${DIGITS})(?:e[+-]?${DIGITS})?`;
const TOKEN = new RegExp(
  [
    // The suffix keeps `2pi` and `1__0` whole, so that the error can quote them.
    String.raw`(?<number>${PREFIXED}|${DECIMAL})(?<suffix>[\w.]*)`,
    String.raw`(?<name>[a-z_][\w.]*)`,
    String.raw`(?<symbol>\*\*|//|[-+*/%()[\],])`,
    String.raw`\S`,
  ].join('|'),
  'giu',
);

const CHARACTER_ADVICE: ReadonlyMap<string, string> = new Map([
  ['^', 'use ** for a power'],
  ['×', 'use * to multiply'],
  ['÷', 'use / to divide'],
  ['−', 'use the ASCII - to subtract'],
  ['π', 'use pi'],
  ['√', 'use sqrt(x)'],
  ['°', 'use radians(x) for an angle in degrees'],
  ['=', 'send one expression, with no assignments, comparisons or keyword arguments'],
]);

export const COMMA_ADVICE = 'write numbers without thousands commas, as 1500 or 1_500';

export function errorAt(start: number, problem: string): ToolError {
  return new ToolError(`at character ${start + 1}: ${problem}`);
}

export function tokenize(expression: string): MathToken[] {
  // Python reads `max(1,000)` as `max(1, 0)`, which nobody means.
  const comma = /(?<=\d),0\d\d(?!\d)/.exec(expression);
  if (comma) throw errorAt(comma.index, `unexpected ","; ${COMMA_ADVICE}`);

  return Array.from(expression.matchAll(TOKEN), (match): MathToken => {
    const [text] = match;
    const start = match.index;
    const place = { text, start, end: start + text.length };
    const { number, suffix, name, symbol } = match.groups ?? {};
    if (suffix)
      throw errorAt(start, `"${text}" is not a real number; write it as 12, 1.5 or 1e3, and use * to multiply`);
    if (number) return { ...place, kind: 'number', value: readNumber(number, start) };
    if (name) return { ...place, kind: 'name' };
    if (symbol) return { ...place, kind: 'symbol' };
    const advice = CHARACTER_ADVICE.get(text) ?? 'use numbers, functions, brackets and + - * / // % **';
    throw errorAt(start, `unexpected ${JSON.stringify(text)}; ${advice}`);
  });
}

function readNumber(text: string, start: number): Numeric {
  const plain = text.replaceAll('_', '');
  if (/^0+[1-9]\d*$/.test(plain)) throw errorAt(start, `"${text}" has a leading zero; remove it, or use 0o for octal`);
  if (/^(?:0[xob]|\d+$)/i.test(plain)) return BigInt(plain);
  const float = Number(plain);
  if (!Number.isFinite(float))
    throw errorAt(start, `"${text}" overflows a float; write it as an integer, like 10**400`);
  return float;
}
