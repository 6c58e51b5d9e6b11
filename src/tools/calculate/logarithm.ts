import { ToolError } from '../../sdk/index.ts';
import { bitLength, magnitude, nearestFloat, toBinary } from './exact.ts';
import type { Numeric } from './value.ts';

// Next to 1 the first 53 bits cancel. That leaves 53 for the result and as many again to round it by.
const WORKING_BITS = 160n;
const ONE = 1n << WORKING_BITS;
const LOG_OF_TWO = fixedPointLog(2n, 1n);

/** Extends `ofFloat` to integers too large for a float, in the same steps as Python, so that the last digit agrees. */
export function logarithm(ofFloat: (x: number) => number, x: Numeric): number {
  if (x <= 0) throw new ToolError('outside the domain of a logarithm; use a number above 0');
  if (typeof x === 'number' || Number.isFinite(Number(x))) return ofFloat(Number(x));
  const bits = bitLength(x);
  return ofFloat(nearestFloat(x, 1n, -bits)) + ofFloat(2) * bits;
}

// V8's `Math.log(3)` is off by an ulp, which would make `ceil(log(9, 3))` three.
export function naturalLog(float: number): number {
  const { mantissa, exponent } = toBinary(float);
  const leadingBit = bitLength(mantissa) - 1;
  const log = fixedPointLog(mantissa, 1n << BigInt(leadingBit)) + LOG_OF_TWO * BigInt(exponent + leadingBit);
  return (log < 0n ? -1 : 1) * nearestFloat(magnitude(log), ONE);
}

/** For a ratio from 1 to 2, where each term of the series for `2 * atanh(z)` gains at least three bits. */
function fixedPointLog(numerator: bigint, denominator: bigint): bigint {
  const z = ((numerator - denominator) * ONE) / (numerator + denominator);
  const zSquared = (z * z) >> WORKING_BITS;
  let total = 0n;
  for (let term = z, divisor = 1n; term > 0n; term = (term * zSquared) >> WORKING_BITS, divisor += 2n) {
    total += term / divisor;
  }
  return 2n * total;
}
