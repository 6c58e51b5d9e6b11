import { defineTool, Type } from '../../sdk/index.ts';
import { evaluate } from './evaluate.ts';
import { FUNCTIONS } from './functions.ts';
import { MAX_EXPRESSION_LENGTH, MAX_INTEGER_DIGITS } from './limits.ts';
import { formatFloat } from './value.ts';

export interface Calculation {
  expression: string;
  /** A decimal string for an integer that a JSON number cannot hold exactly. */
  result: number | string;
  type: 'int' | 'float';
}

export const calculate = defineTool({
  name: 'calculate',
  description: [
    'Evaluate one arithmetic expression, with the syntax and results of Python.',
    'Operators: + - * / // % and ** for powers (not ^). Constants: pi, e.',
    `Functions: ${[...FUNCTIONS.keys()].join(', ')}.`,
    'Angles are in radians, log(x) is natural, log(x, base) takes a base, and sum takes a list: sum([1, 2]).',
    `Integers are exact up to ${MAX_INTEGER_DIGITS} digits, / always gives a float, and round sends halves to even.`,
    'No variables, units or thousands commas.',
  ].join(' '),
  category: 'cognitive',
  risk: 'safe',
  tags: ['math', 'arithmetic', 'calculator'],
  examples: [
    { description: 'Compound interest, to the cent', arguments: { expression: 'round(2500 * (1 + 0.04/12)**60, 2)' } },
    { description: 'An exact large integer', arguments: { expression: '2**100 - 1' } },
  ],
  inputSchema: Type.Object({
    expression: Type.String({
      minLength: 1,
      maxLength: MAX_EXPRESSION_LENGTH,
      description: 'The expression, such as "sqrt(3**2 + 4**2)".',
    }),
  }),
  run({ expression }): Calculation {
    const value = evaluate(expression);
    if (typeof value === 'number') return { expression, result: value, type: 'float' };
    return { expression, result: Number.isSafeInteger(Number(value)) ? Number(value) : String(value), type: 'int' };
  },
  present({ result, type }): string {
    return type === 'float' ? formatFloat(Number(result)) : String(result);
  },
});
