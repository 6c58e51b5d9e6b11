import { ToolError } from '../../sdk/index.ts';
import { bitLength, magnitude, nearestFloat } from './exact.ts';
import { power } from './power.ts';
import { hasMinusSign, requireInRange, requireRoomFor, toFloat, type Numeric } from './value.ts';

export type Operator = '+' | '-' | '*' | '/' | '//' | '%' | '**';

export function operate(operator: Operator, left: Numeric, right: Numeric): Numeric {
  if (operator === '**') return power(left, right);
  if ((operator === '/' || operator === '//' || operator === '%') && Number(right) === 0) {
    throw new ToolError('division by zero; check the divisor');
  }
  return typeof left === 'bigint' && typeof right === 'bigint'
    ? operateOnIntegers(operator, left, right)
    : operateOnFloats(operator, toFloat(left), toFloat(right));
}

function operateOnIntegers(operator: Exclude<Operator, '**'>, left: bigint, right: bigint): Numeric {
  const oppositeSigns = left < 0n !== right < 0n;
  switch (operator) {
    case '+':
      return left + right;
    case '-':
      return left - right;
    case '*':
      requireRoomFor(bitLength(left) + bitLength(right) - 1);
      return left * right;
    case '/':
      return (oppositeSigns ? -1 : 1) * nearestFloat(magnitude(left), magnitude(right));
    case '//':
      return left / right - (oppositeSigns && left % right !== 0n ? 1n : 0n);
    case '%':
      return integerModulo(left, right);
  }
}

function operateOnFloats(operator: Exclude<Operator, '**'>, left: number, right: number): number {
  switch (operator) {
    case '+':
      return left + right;
    case '-':
      return left - right;
    case '*':
      return left * right;
    case '/':
      return left / right;
    case '//':
      return floatFloorDivision(left, right);
    case '%':
      return floatModulo(left, right);
  }
}

/** Takes the sign of the divisor, where JavaScript's `%` takes that of the dividend. */
export function integerModulo(left: bigint, right: bigint): bigint {
  const remainder = left % right;
  return remainder !== 0n && remainder < 0n !== right < 0n ? remainder + right : remainder;
}

function floatModulo(left: number, right: number): number {
  const remainder = left % right;
  if (remainder === 0) return right < 0 ? -0 : 0;
  return remainder < 0 !== right < 0 ? remainder + right : remainder;
}

// Flooring `left / right` would make `1 // 0.1` ten, because the quotient rounds up to it. Python gives nine.
function floatFloorDivision(left: number, right: number): number {
  const remainder = left % right;
  const borrow = remainder !== 0 && remainder < 0 !== right < 0 ? 1 : 0;
  const nearlyWhole = (left - remainder) / right - borrow;
  if (nearlyWhole === 0) return hasMinusSign(left / right) ? -0 : 0;
  const floor = Math.floor(nearlyWhole);
  return nearlyWhole - floor > 0.5 ? floor + 1 : floor;
}

/** Carries the rounding error of float additions, as Python has since 3.12, so that ten times 0.1 sums to 1.0. */
export function sum(items: readonly Numeric[], start: Numeric): Numeric {
  let total = start;
  let lost = 0;
  for (const item of items) {
    const next = requireInRange(operate('+', total, item));
    if (typeof total === 'number' && typeof next === 'number') {
      const addend = Number(item);
      lost += Math.abs(total) >= Math.abs(addend) ? total - next + addend : addend - next + total;
    }
    total = next;
  }
  return typeof total === 'number' && lost !== 0 ? total + lost : total;
}
