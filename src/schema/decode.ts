import { LongNumber } from '../contract/long-number.ts';
import { numberOf } from '../base/text/numbers.ts';
import { WorkBudget, OverLimit, parseInput } from './limits.ts';
import { type Shape, typeOf } from './shapes.ts';

/** What a string stands for, if the shapes ask for another type and nothing is lost. Otherwise the string. */
export function decode(
  text: string,
  shapes: readonly Shape[],
  maxDepth: number,
  budget: WorkBudget = new WorkBudget(),
  keepsLongNumbers = false,
): unknown {
  if (shapes.length === 0 || shapes.some((shape) => shape.suits(text))) return text;
  const value = read(text.trim(), maxDepth, budget);
  if (value === undefined || (value instanceof LongNumber && !keepsLongNumbers)) return text;
  return shapes.some((shape) => shape.types.has(typeOf(value))) ? value : text;
}

function read(text: string, maxDepth: number, budget: WorkBudget): unknown {
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (!text.startsWith('[') && !text.startsWith('{')) {
    budget.spend(10);
    return text.length < 400 ? numberOf(text) : undefined;
  }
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
