import type { parse } from '@bufbuild/cel';

export type Expr = NonNullable<ReturnType<typeof parse>['expr']>;
export type Literal = string | number | boolean | null;

/** `args.items[0]["id"]` gives args, items, 0 and id. Undefined for anything but a plain path. */
export function pathOf({ exprKind: kind }: Expr): (string | number)[] | undefined {
  if (kind.case === 'identExpr') return [kind.value.name];
  const [owner, key] = kind.case === 'callExpr' && kind.value.function === '_[_]' ? kind.value.args : [];
  const [inner, step] =
    kind.case === 'selectExpr' ? [kind.value.operand, kind.value.field] : [owner, key && literalOf(key)];
  const above = inner && pathOf(inner);
  return above && (typeof step === 'string' || typeof step === 'number') ? [...above, step] : undefined;
}

export function literalOf({ exprKind: kind }: Expr): Literal | undefined {
  const constant = kind.case === 'constExpr' ? kind.value.constantKind : undefined;
  if (constant?.case === 'nullValue') return null;
  const value = constant?.value;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
  return typeof value === 'object' ? undefined : value;
}

export function isPresenceTest({ exprKind: kind }: Expr): boolean {
  return kind.case === 'selectExpr' && kind.value.testOnly;
}

export interface Comparison {
  path: (string | number)[];
  /** With the path on its left. `in` has any number of values, and the others one. */
  operator: string;
  values: Literal[];
}

const MIRRORED: Record<string, string> = { '==': '==', '!=': '!=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' };

/** The expression as a path against literals, if that is all it is. */
export function comparisonOf({ exprKind: kind }: Expr): Comparison | undefined {
  const [left, right] = kind.case === 'callExpr' ? kind.value.args : [];
  if (kind.case !== 'callExpr' || !left || !right || isPresenceTest(left) || isPresenceTest(right)) return undefined;
  const operator = kind.value.function.replace(/[_@]/g, '');
  const compare = (subject: Expr, how: string | undefined, others: readonly Expr[]): Comparison | undefined => {
    const [path, values] = [pathOf(subject), others.map(literalOf).filter((value) => value !== undefined)];
    return path && how && values.length === others.length ? { path, operator: how, values } : undefined;
  };
  if (operator === 'in')
    return right.exprKind.case === 'listExpr' ? compare(left, 'in', right.exprKind.value.elements) : undefined;
  if (!Object.hasOwn(MIRRORED, operator)) return undefined;
  return compare(left, operator, [right]) ?? compare(right, MIRRORED[operator], [left]);
}

/** Shows `visit` every part, outermost first, with the names that a macro such as `exists` has bound there. */
export function walk(
  expr: Expr | undefined,
  visit: (part: Expr, bound: readonly string[]) => void,
  bound: readonly string[] = [],
): void {
  if (expr === undefined) return;
  visit(expr, bound);
  const each = (parts: readonly (Expr | undefined)[], names = bound): void =>
    parts.forEach((part) => walk(part, visit, names));
  const kind = expr.exprKind;
  if (kind.case === 'selectExpr') each([kind.value.operand]);
  else if (kind.case === 'callExpr') each([kind.value.target, ...kind.value.args]);
  else if (kind.case === 'listExpr') each(kind.value.elements);
  else if (kind.case === 'structExpr') {
    each(
      kind.value.entries.flatMap(({ keyKind, value }) => [
        keyKind.case === 'mapKey' ? keyKind.value : undefined,
        value,
      ]),
    );
  } else if (kind.case === 'comprehensionExpr') {
    const { iterRange, accuInit, loopCondition, loopStep, result, iterVar, accuVar } = kind.value;
    each([iterRange, accuInit]);
    each([loopCondition, loopStep, result], [...bound, iterVar, accuVar]);
  }
}

/** The parts of `a && b && c`. */
export function conjunctsOf(expr: Expr): Expr[] {
  const kind = expr.exprKind;
  return kind.case === 'callExpr' && kind.value.function === '_&&_' ? kind.value.args.flatMap(conjunctsOf) : [expr];
}
