import { ToolError } from '../../sdk/index.ts';
import { integerModulo } from './arithmetic.ts';
import { bitLength, magnitude } from './exact.ts';
import { MAX_MODULAR_POWER_BITS } from './limits.ts';

/** One per expression, since a limit on each call would still let a hundred calls through. */
export interface PowerBudget {
  remaining: number;
}

// Below this size a step's time goes on allocation rather than multiplication, and stops shrinking.
const OVERHEAD_BITS = 512;

function cost(steps: number, modulusBits: number): number {
  return steps * (modulusBits + OVERHEAD_BITS) ** 2;
}

export function createBudget(): PowerBudget {
  return { remaining: cost(MAX_MODULAR_POWER_BITS, MAX_MODULAR_POWER_BITS) };
}

export function modularPower(base: bigint, exponent: bigint, modulus: bigint, budget: PowerBudget): bigint {
  if (modulus === 0n) throw new ToolError('division by zero; the modulus must not be 0');
  const size = magnitude(modulus);
  // An inverse takes more steps than its modulus has bits in the worst case, but they are far cheaper ones.
  const inverseSteps = exponent < 0n ? bitLength(size) / 2 : 0;
  budget.remaining -= cost(bitLength(exponent) + inverseSteps, bitLength(size));
  if (budget.remaining < 0) {
    throw new ToolError(
      `too much work; the modular powers in an expression may cost as much as one with a ${MAX_MODULAR_POWER_BITS}-bit exponent and modulus`,
    );
  }

  const residue = integerModulo(base, size);
  const factor = exponent < 0n ? inverse(residue, size) : residue;
  let result = 1n;
  for (const bit of magnitude(exponent).toString(2)) {
    result = (result * result) % size;
    if (bit === '1') result = (result * factor) % size;
  }
  return integerModulo(result, modulus);
}

function inverse(residue: bigint, modulus: bigint): bigint {
  let [divisor, remainder] = [modulus, residue];
  let [coefficient, nextCoefficient] = [0n, 1n];
  while (remainder !== 0n) {
    const quotient = divisor / remainder;
    [divisor, remainder] = [remainder, divisor - quotient * remainder];
    [coefficient, nextCoefficient] = [nextCoefficient, coefficient - quotient * nextCoefficient];
  }
  if (divisor !== 1n)
    throw new ToolError('the base has no inverse; a negative exponent needs it coprime to the modulus');
  return integerModulo(coefficient, modulus);
}
