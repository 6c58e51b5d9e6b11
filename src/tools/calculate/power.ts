import { ToolError } from '../../sdk/index.ts';
import { type Binary, bitLength, magnitude, nearestFloat, toBinary } from './exact.ts';
import { hasMinusSign, requireRoomFor, toFloat, type Numeric } from './value.ts';

// An exponent that leaves a float in range is below 2**63, so truncation spoils at most about 64 of these bits.
const WORKING_BITS = 256;
// Safely past both ends of the floats, 2**1024 and 2**-1074.
const OUT_OF_RANGE_BITS = 1100;

export function power(base: Numeric, exponent: Numeric): Numeric {
  return typeof base === 'bigint' && typeof exponent === 'bigint' && exponent >= 0n
    ? integerPower(base, exponent)
    : floatPower(toFloat(base), toFloat(exponent));
}

function integerPower(base: bigint, exponent: bigint): bigint {
  if (exponent === 0n) return 1n;
  // The bases -1, 0 and 1 stay small under any exponent, including one too large for `**`.
  if (magnitude(base) <= 1n) return (exponent & 1n) === 1n ? base : base * base;
  requireRoomFor((bitLength(base) - 1) * Number(exponent));
  return base ** exponent;
}

function floatPower(base: number, exponent: number): number {
  if (base === 0 && exponent < 0) throw new ToolError('division by zero; zero has no negative powers');
  if (Number.isInteger(exponent)) {
    return (hasMinusSign(base) && exponent % 2 !== 0 ? -1 : 1) * wholePower(Math.abs(base), exponent);
  }
  if (base < 0) {
    throw new ToolError('a fractional power of a negative number is complex; for an odd root write -(8**(1/3))');
  }
  return base ** exponent;
}

// V8's `**` is off by an ulp in places, 10**308 and 10**-5 among them.
function wholePower(base: number, exponent: number): number {
  if (base === 1 || exponent === 0) return 1;
  const resultBits = Math.log2(base) * exponent;
  if (Math.abs(resultBits) > OUT_OF_RANGE_BITS) return resultBits > 0 ? Infinity : 0;

  const factor = toBinary(base);
  let result: Binary = { mantissa: 1n, exponent: 0 };
  for (const bit of BigInt(Math.abs(exponent)).toString(2)) {
    result = multiply(result, result);
    if (bit === '1') result = multiply(result, factor);
  }
  return exponent > 0
    ? nearestFloat(result.mantissa, 1n, result.exponent)
    : nearestFloat(1n, result.mantissa, -result.exponent);
}

function multiply(left: Binary, right: Binary): Binary {
  const mantissa = left.mantissa * right.mantissa;
  const excess = Math.max(bitLength(mantissa) - WORKING_BITS, 0);
  return { mantissa: mantissa >> BigInt(excess), exponent: left.exponent + right.exponent + excess };
}
