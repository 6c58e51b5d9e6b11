import { isDeepStrictEqual } from 'node:util';
import { pathOf } from './cel/syntax.ts';
import { checkAgainstTools } from './condition-faults.ts';
import { DEPENDS_ON_SERVER, type Facts, spellOutNames } from './condition.ts';
import { type PolicyTool, VARIABLES } from './question.ts';

/** An expression that gives a value, where a condition gives true or false. */
export interface Expression {
  /** Gives JSON or an Error. */
  evaluate(facts: Facts): unknown;
  /** It only names a value, such as `args.amount`. It then gives that very value, or undefined. */
  isPath: boolean;
}

/** Throws an error that says what is wrong with the text. With `tools`, that includes names which they do not have. */
export async function compileExpression(
  source: string,
  tools: readonly PolicyTool[] | undefined,
  variables: readonly string[] = VARIABLES,
): Promise<Expression> {
  const cel = await import('./cel/cel.ts');
  const expr = cel.parseExpression(source, variables);
  spellOutNames(expr);
  const path = expr.exprKind.case === 'selectExpr' && expr.exprKind.value.testOnly ? undefined : pathOf(expr);
  if (tools !== undefined) checkAgainstTools(expr, tools, 'value');
  // Every call to a tool that lacks the argument would be denied.
  for (const tool of path?.[0] === 'args' ? (tools ?? []) : []) {
    try {
      checkAgainstTools(expr, [tool], 'value');
    } catch {
      throw new Error(`${tool.name} has no ${source}. Leave that tool out, or test for the argument with has()`);
    }
  }
  const evaluate = cel.evaluatorOf(expr);
  const over = (facts: Facts): unknown => (path ? facts.valueAt(path) : evaluate(facts.bindings(cel)));
  return {
    isPath: path !== undefined,
    evaluate(facts): unknown {
      const value = over(facts);
      if (value instanceof Error || facts.assumed === facts) return value;
      // Another server may read "12.50" as the number.
      const assumed = over(facts.assumed);
      const isSame = isDeepStrictEqual(assumed, value) || (typeof value === 'string' && Number(value) === assumed);
      return isSame ? value : new Error(DEPENDS_ON_SERVER);
    },
  };
}
