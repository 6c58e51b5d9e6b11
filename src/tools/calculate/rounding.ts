import { ToolError } from '../../sdk/index.ts';
import { magnitude, nearestFloat, nearestInteger, toBinary } from './exact.ts';
import { MAX_INTEGER_DIGITS } from './limits.ts';
import { hasMinusSign, type Value } from './value.ts';

// Rounding to more places than this changes no float, and to as many before the point leaves zero of any.
const FLOAT_PLACES = 324n;

export function roundToInteger(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  const { mantissa, exponent } = toBinary(value);
  return (value < 0 ? -1n : 1n) * nearestInteger(mantissa, 1n, exponent);
}

export function roundToPlaces(value: Value, places: bigint): Value {
  if (typeof value === 'number') return (hasMinusSign(value) ? -1 : 1) * roundMagnitude(value, places);
  if (places >= 0n) return value;
  if (-places > MAX_INTEGER_DIGITS) {
    throw new ToolError(`too many places to round away; use ${-MAX_INTEGER_DIGITS} or more`);
  }
  const unit = 10n ** -places;
  return (value < 0n ? -unit : unit) * nearestInteger(magnitude(value), unit);
}

// Scaling in floats would make ties that are not there: 2.675 is a little under that, yet times 100 it is 267.5.
function roundMagnitude(float: number, places: bigint): number {
  if (magnitude(places) > FLOAT_PLACES) return places > 0n ? Math.abs(float) : 0;
  const { mantissa, exponent } = toBinary(float);
  const scale = 10n ** magnitude(places);
  return places >= 0n
    ? nearestFloat(nearestInteger(mantissa * scale, 1n, exponent), scale)
    : nearestFloat(nearestInteger(mantissa, scale, exponent) * scale, 1n);
}
