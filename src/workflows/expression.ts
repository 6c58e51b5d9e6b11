import { type Expr, pathOf, walk } from '../policy/cel/syntax.ts';
import { memberShapes, type Shape } from '../schema/shapes.ts';
import { suggest } from '../base/text/suggest.ts';

/** What an expression may name, with its shapes where they are known. */
export type Scope = Map<string, readonly Shape[] | undefined>;

export interface Reading {
  /** The names of the scope that it uses. */
  used: string[];
  /** The first path that is secret, or has a secret in it. */
  secret: string | undefined;
}

export const namesIn = (shapes: readonly Shape[]): string[] => [
  ...new Set(shapes.flatMap((shape) => [...shape.names])),
];
export const isSecret = (shapes: readonly Shape[] = []): boolean =>
  shapes.some((shape) => shape.keyword('secret') === true);

export function holdsSecret(shapes: readonly Shape[] = [], seen = new Set<Shape>()): boolean {
  return shapes.some((shape) => {
    if (seen.has(shape)) return false;
    seen.add(shape);
    // The empty name stands for any member that is not listed.
    const inner = [shape.item(0), ...[...shape.names, ''].map((name) => shape.member(name))];
    return isSecret([shape]) || inner.some((each) => holdsSecret(each, seen));
  });
}

/** It throws for a field that a known shape does not have. */
export function readPaths(expr: Expr, scope: Scope): Reading {
  const used = new Set<string>();
  let secret: string | undefined;
  // `a.b` is followed by its own start, `a`, which is no use of the whole of `a`.
  let starts = 0;
  walk(expr, (part, bound) => {
    const [root, ...fields] = pathOf(part) ?? [];
    if (typeof root !== 'string' || bound.includes(root) || !scope.has(root)) return;
    const isWhole = starts === 0;
    starts = fields.length;
    used.add(root);
    let shapes = scope.get(root);
    for (const field of fields) {
      if (shapes === undefined) return;
      const names = namesIn(shapes);
      shapes = typeof field === 'number' ? shapes.flatMap((shape) => shape.item(field)) : memberShapes(shapes, field);
      if (shapes === undefined && names.length > 0)
        throw new Error(`${root} has no "${field}"${suggest(String(field), names)}`);
    }
    if (isWhole ? holdsSecret(shapes) : isSecret(shapes)) secret ??= [root, ...fields].join('.');
  });
  return { used: [...used], secret };
}
