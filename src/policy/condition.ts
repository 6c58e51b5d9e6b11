import type { Bindings } from './cel/cel.ts';
import { type Comparison, comparisonOf, conjunctsOf, type Expr, walk } from './cel/syntax.ts';
import type { JsonObject } from '../contract/fields.ts';
import { child } from '../base/values.ts';
import { checkAgainstTools } from './condition-faults.ts';
import { type PolicyTool, type Question, VARIABLES, variablesOf } from './question.ts';

type Cel = typeof import('./cel/cel.ts');

/** One call's values, each worked out once however many conditions ask for it. */
export class Facts {
  readonly question: Question;
  #variables: JsonObject | undefined;
  #bindings: Bindings | undefined;
  #assumed: Facts | undefined;

  constructor(question: Question) {
    this.question = question;
  }

  /** The same call as an upstream server takes it if it applies its defaults and reads names loosely. It is this one if that changes nothing. */
  get assumed(): Facts {
    if (this.#assumed === undefined) {
      const args = this.question.tool.arguments.assumed(this.question.args);
      this.#assumed = args === this.question.args ? this : new Facts({ ...this.question, args });
    }
    return this.#assumed;
  }

  valueAt(path: Comparison['path']): unknown {
    this.#variables ??= variablesOf(this.question);
    // CEL indexes a list only by a number, and a map only by a string.
    const step = (owner: unknown, name: string | number): unknown =>
      Array.isArray(owner) === (typeof name === 'number') ? child(owner, String(name)) : undefined;
    return path.reduce(step, this.#variables);
  }

  bindings({ toCel }: Cel): Bindings {
    this.#variables ??= variablesOf(this.question);
    this.#bindings ??= Object.fromEntries(Object.entries(this.#variables).map(([name, value]) => [name, toCel(value)]));
    return this.#bindings;
  }
}

/** The facts for each spelling of a call's paths. */
export function factsOf(question: Question): Facts[] {
  return question.spellings?.map((args) => new Facts({ ...question, args })) ?? [new Facts(question)];
}

export const DEPENDS_ON_SERVER: string =
  "it depends on an argument that was left out, for which the tool's server lists a default, or that was spelt another way";

export interface Condition {
  /** An Error if it cannot be evaluated, or gives anything but true or false. */
  test(facts: Facts): boolean | Error;
  /** The plain comparisons that must all hold. */
  guards: Comparison[];
}

/** Throws an error that says what is wrong with the text. With `tools`, that includes names which they do not have. */
export async function compileCondition(source: string, tools?: readonly PolicyTool[]): Promise<Condition> {
  const cel = await import('./cel/cel.ts');
  const expr = cel.parseExpression(source, VARIABLES);
  spellOutNames(expr);
  if (tools !== undefined) checkAgainstTools(expr, tools, 'condition');
  const evaluate = cel.evaluatorOf(expr);
  return {
    guards: conjunctsOf(expr).flatMap((part) => comparisonOf(part) ?? []),
    test(facts): boolean | Error {
      const result = evaluate(facts.bindings(cel));
      // Nobody here knows how the other server reads the call, so an answer counts only if it holds either way.
      if (typeof result === 'boolean' && facts.assumed !== facts && evaluate(facts.assumed.bindings(cel)) !== result)
        return new Error(DEPENDS_ON_SERVER);
      return typeof result === 'boolean' || result instanceof Error
        ? result
        : new Error('it gives neither true nor false');
    },
  };
}

/** Lets `tool == "refund"` and `principal == "bot"` mean their names, rather than never be true. */
export function spellOutNames(expr: Expr): void {
  const owners = new Set<Expr | undefined>();
  walk(expr, (part, bound) => {
    const kind = part.exprKind;
    if (kind.case === 'selectExpr') owners.add(kind.value.operand);
    if (kind.case === 'callExpr' && kind.value.function === '_[_]') owners.add(kind.value.args[0]);
    const name = kind.case === 'identExpr' ? kind.value.name : '';
    if (!['tool', 'principal'].includes(name) || owners.has(part) || bound.includes(name)) return;
    const operand = { ...part };
    owners.add(operand);
    part.exprKind = {
      case: 'selectExpr',
      value: { $typeName: 'cel.expr.Expr.Select', operand, field: 'name', testOnly: false },
    };
  });
}
