import { ToolError } from '../../sdk/index.ts';
import { operate } from './arithmetic.ts';
import { type MathArgument, CONSTANTS, FUNCTIONS } from './functions.ts';
import { MAX_EXPRESSION_LENGTH } from './limits.ts';
import { type PowerBudget, createBudget } from './modular-power.ts';
import { type MathNode, parse } from './parse.ts';
import { COMMA_ADVICE, errorAt } from './tokenize.ts';
import { requireInRange, type Numeric } from './value.ts';

const MAX_QUOTE_LENGTH = 60;

interface Evaluation {
  expression: string;
  budget: PowerBudget;
}

export function evaluate(expression: string): Numeric {
  // The schema says so too, but the bound on time must hold for a caller that skips validation.
  if (expression.length > MAX_EXPRESSION_LENGTH) {
    throw new ToolError(`the expression is longer than ${MAX_EXPRESSION_LENGTH} characters; work it out in parts`);
  }
  return valueOf(parse(expression), { expression, budget: createBudget() });
}

function valueOf(node: MathNode, evaluation: Evaluation): Numeric {
  switch (node.kind) {
    case 'number':
      return node.value;
    case 'constant': {
      const value = CONSTANTS.get(node.name);
      if (value === undefined) throw errorAt(node.start, misusedName(node.name));
      return value;
    }
    case 'sign': {
      const value = valueOf(node.operand, evaluation);
      return node.negative ? -value : value;
    }
    case 'operation': {
      const left = valueOf(node.left, evaluation);
      const right = valueOf(node.right, evaluation);
      return computeAt(node, evaluation, () => operate(node.operator, left, right));
    }
    case 'call':
      return call(node, evaluation);
    case 'list':
      throw errorIn(
        node,
        evaluation,
        `a list is not a number; pass it to sum, min or max${commaHint(node, evaluation)}`,
      );
  }
}

function call(node: MathNode & { kind: 'call' }, evaluation: Evaluation): Numeric {
  const target = FUNCTIONS.get(node.name);
  if (!target) throw errorAt(node.start, misusedName(node.name));
  const args = node.args.map(
    (arg): MathArgument =>
      arg.kind === 'list' ? arg.items.map((item) => valueOf(item, evaluation)) : valueOf(arg, evaluation),
  );
  return computeAt(node, evaluation, () => {
    const value = target.apply(args, evaluation.budget);
    if (value === undefined) throw new ToolError(`wrong arguments; use ${target.usage}${commaHint(node, evaluation)}`);
    return value;
  });
}

/** Operands are evaluated beforehand, so that an error is placed once, at the innermost node. */
function computeAt(node: MathNode, evaluation: Evaluation, compute: () => Numeric): Numeric {
  try {
    return requireInRange(compute());
  } catch (error) {
    throw error instanceof ToolError ? errorIn(node, evaluation, error.message) : error;
  }
}

function errorIn(node: MathNode, { expression }: Evaluation, problem: string): ToolError {
  const text = expression.slice(node.start, node.end);
  const half = MAX_QUOTE_LENGTH / 2;
  const quote = text.length > MAX_QUOTE_LENGTH ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
  return errorAt(node.start, `"${quote}": ${problem}`);
}

function commaHint(node: MathNode, { expression }: Evaluation): string {
  return /\d,\d{3}(?!\d)/.test(expression.slice(node.start, node.end)) ? `; ${COMMA_ADVICE}` : '';
}

function misusedName(name: string): string {
  if (CONSTANTS.has(name)) return `"${name}" is not a function; use * to multiply`;
  const known = FUNCTIONS.get(name);
  if (known) return `"${name}" is a function; use ${known.usage}`;
  return `unknown name "${name}"; the known names are ${[...CONSTANTS.keys(), ...FUNCTIONS.keys()].join(', ')}`;
}
