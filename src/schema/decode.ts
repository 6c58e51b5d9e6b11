import { Budget, OverLimit, parseInput } from './limits.ts';
import { type Shape, typeOf } from './shapes.ts';

const DECIMAL = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** What a string stands for, if the shapes ask for another type and nothing is lost. Otherwise the string. */
export function decode(
  text: string,
  shapes: readonly Shape[],
  maxDepth: number,
  budget: Budget = new Budget(),
): unknown {
  if (shapes.some((shape) => shape.suits(text))) return text;
  const value = read(text.trim(), maxDepth, budget);
  return value !== undefined && shapes.some((shape) => shape.types.has(typeOf(value))) ? value : text;
}

function read(text: string, maxDepth: number, budget: Budget): unknown {
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (text.length < 400 && DECIMAL.test(text)) {
    budget.spend(10);
    const number = Number(text);
    return digitsOf(number.toExponential()) === digitsOf(text) ? number : undefined;
  }
  if (!text.startsWith('[') && !text.startsWith('{')) return undefined;
  budget.spend(20);
  try {
    return parseInput(text, maxDepth);
  } catch (error) {
    if (error instanceof OverLimit) throw error;
    // An exception costs far more than a comparison.
    budget.spend(1000);
    return undefined;
  }
}

/** The significant digits. They survive the trip through a double exactly when the number was not rounded. */
function digitsOf(decimal: string): string {
  return decimal.replace(/e.*|[-.]/gi, '').replace(/^0+|0+$/g, '');
}
