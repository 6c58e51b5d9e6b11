import { ToolError } from '../../sdk/index.ts';
import { MAX_INTEGER_DIGITS } from './limits.ts';

/** A `bigint` is Python's `int`, and a `number` is its `float`. */
export type Numeric = bigint | number;

const INTEGER_CEILING = 10n ** BigInt(MAX_INTEGER_DIGITS);
const INTEGER_FLOOR = -INTEGER_CEILING;
const MAX_INTEGER_BITS = Math.ceil(MAX_INTEGER_DIGITS * Math.log2(10));

function integerTooLarge(): ToolError {
  return new ToolError(
    `the result has more than ${MAX_INTEGER_DIGITS} digits; use log10 for its size, or pow(a, b, m) for a remainder`,
  );
}

/** Refuses an integer before it is computed. `bits` must not overestimate its size. */
export function requireRoomFor(bits: number): void {
  if (bits > MAX_INTEGER_BITS) throw integerTooLarge();
}

export function requireInRange(value: Numeric): Numeric {
  if (typeof value === 'bigint') {
    if (value >= INTEGER_CEILING || value <= INTEGER_FLOOR) throw integerTooLarge();
  } else if (!Number.isFinite(value)) {
    throw new ToolError('the result overflows a float, which ends near 1.8e308; use integers or logarithms');
  }
  return value;
}

export function toFloat(value: Numeric): number {
  const float = Number(value);
  if (!Number.isFinite(float)) {
    throw new ToolError('the integer overflows a float, which ends near 1.8e308; stay in integers or use logarithms');
  }
  return float;
}

export function hasMinusSign(float: number): boolean {
  return float < 0 || Object.is(float, -0);
}

/**
 * Formats a float as Python's `repr` does. JavaScript gives the same digits, but switches to an exponent at different
 * sizes.
 */
export function formatFloat(float: number): string {
  if (hasMinusSign(float)) return `-${formatFloat(-float)}`;
  if (float !== 0 && (float < 1e-4 || float >= 1e16)) return float.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
  return Number.isInteger(float) ? `${float}.0` : String(float);
}
