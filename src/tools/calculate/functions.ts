import { ToolError } from '../../sdk/index.ts';
import { sum } from './arithmetic.ts';
import { magnitude, nearestFloat, nearestInteger, toBinary } from './exact.ts';
import { MAX_INTEGER_DIGITS } from './limits.ts';
import { logarithm, naturalLog } from './logarithm.ts';
import { type PowerBudget, modularPower } from './modular-power.ts';
import { power } from './power.ts';
import { hasMinusSign, toFloat, type Numeric } from './value.ts';

export type MathArgument = Numeric | Numeric[];

export interface MathFunction {
  /** The ways to call the function, which are shown when `apply` returns undefined. */
  usage: string;
  /** Returns undefined if the number or kind of the arguments is wrong. */
  apply(args: MathArgument[], budget: PowerBudget): Numeric | undefined;
}

// The tables are Maps, so that `constructor` and `__proto__` are as unknown as any other name.
export const CONSTANTS: ReadonlyMap<string, number> = new Map([
  ['pi', Math.PI],
  ['e', Math.E],
]);

export const FUNCTIONS: ReadonlyMap<string, MathFunction> = new Map([
  unary('abs', (x) => (typeof x === 'bigint' ? magnitude(x) : Math.abs(x))),
  ['round', { usage: 'round(x), or round(x, places) with an integer for places', apply: round }],
  extreme('min', (item, best) => item < best),
  extreme('max', (item, best) => item > best),
  ['sum', { usage: 'sum([a, b, ...]) or sum([a, b, ...], start)', apply: sumList }],
  ['pow', { usage: 'pow(x, y), or pow(x, y, modulus) with three integers', apply: pow }],
  unary('sqrt', squareRoot),
  unary('sin', (x) => Math.sin(toFloat(x))),
  unary('cos', (x) => Math.cos(toFloat(x))),
  unary('tan', (x) => Math.tan(toFloat(x))),
  ['log', { usage: 'log(x) or log(x, base)', apply: log }],
  unary('log10', (x) => logarithm(Math.log10, x)),
  unary('log2', (x) => logarithm(Math.log2, x)),
  unary('exp', (x) => Math.exp(toFloat(x))),
  unary('floor', (x) => (typeof x === 'bigint' ? x : BigInt(Math.floor(x)))),
  unary('ceil', (x) => (typeof x === 'bigint' ? x : BigInt(Math.ceil(x)))),
  unary('radians', (x) => toFloat(x) * (Math.PI / 180)),
  unary('degrees', (x) => toFloat(x) * (180 / Math.PI)),
]);

function isValue(arg: MathArgument | undefined): arg is Numeric {
  return typeof arg === 'bigint' || typeof arg === 'number';
}

function unary(name: string, compute: (x: Numeric) => Numeric): [string, MathFunction] {
  return [
    name,
    { usage: `${name}(x)`, apply: ([x, extra]) => (isValue(x) && extra === undefined ? compute(x) : undefined) },
  ];
}

function extreme(name: string, beats: (item: Numeric, best: Numeric) => boolean): [string, MathFunction] {
  function apply(args: MathArgument[]): Numeric | undefined {
    const items = args.length === 1 ? args[0] : args;
    if (!Array.isArray(items) || items.length === 0 || !items.every(isValue)) return undefined;
    return items.reduce((best, item) => (beats(item, best) ? item : best));
  }
  return [name, { usage: `${name}(a, b, ...) or ${name}([a, ...])`, apply }];
}

function round([x, places, extra]: MathArgument[]): Numeric | undefined {
  if (!isValue(x) || extra !== undefined) return undefined;
  if (places === undefined) return roundToInteger(x);
  return typeof places === 'bigint' ? roundToPlaces(x, places) : undefined;
}

function sumList([items, start = 0n, extra]: MathArgument[]): Numeric | undefined {
  return Array.isArray(items) && isValue(start) && extra === undefined ? sum(items, start) : undefined;
}

function pow([base, exponent, modulus, extra]: MathArgument[], budget: PowerBudget): Numeric | undefined {
  if (!isValue(base) || !isValue(exponent) || extra !== undefined) return undefined;
  if (modulus === undefined) return power(base, exponent);
  if (typeof base !== 'bigint' || typeof exponent !== 'bigint' || typeof modulus !== 'bigint') return undefined;
  return modularPower(base, exponent, modulus, budget);
}

function squareRoot(x: Numeric): number {
  if (x < 0) throw new ToolError('the square root of a negative number is complex; use a number that is 0 or more');
  return Math.sqrt(toFloat(x));
}

function log([x, base, extra]: MathArgument[]): Numeric | undefined {
  if (!isValue(x) || Array.isArray(base) || extra !== undefined) return undefined;
  if (base === undefined) return logarithm(naturalLog, x);
  if (Number(base) === 1) throw new ToolError('there is no logarithm to base 1; use another base');
  return logarithm(naturalLog, x) / logarithm(naturalLog, base);
}

// Rounding to more decimal places than this changes no float, and rounding to as many places before the point turns
// every float into zero.
const FLOAT_PLACES = 324n;

function roundToInteger(value: Numeric): bigint {
  if (typeof value === 'bigint') return value;
  const { mantissa, exponent } = toBinary(value);
  return (value < 0 ? -1n : 1n) * nearestInteger(mantissa, 1n, exponent);
}

function roundToPlaces(value: Numeric, places: bigint): Numeric {
  if (typeof value === 'number') return (hasMinusSign(value) ? -1 : 1) * roundMagnitude(value, places);
  if (places >= 0n) return value;
  if (-places > MAX_INTEGER_DIGITS) {
    throw new ToolError(`too many places to round away; use ${-MAX_INTEGER_DIGITS} or more`);
  }
  const unit = 10n ** -places;
  return (value < 0n ? -unit : unit) * nearestInteger(magnitude(value), unit);
}

// Rounds with exact integers, since scaling a float makes false ties: 2.675 is stored as a little less, yet times 100
// it is exactly 267.5.
function roundMagnitude(float: number, places: bigint): number {
  if (magnitude(places) > FLOAT_PLACES) return places > 0n ? Math.abs(float) : 0;
  const { mantissa, exponent } = toBinary(float);
  const scale = 10n ** magnitude(places);
  return places >= 0n
    ? nearestFloat(nearestInteger(mantissa * scale, 1n, exponent), scale)
    : nearestFloat(nearestInteger(mantissa, scale, exponent) * scale, 1n);
}
