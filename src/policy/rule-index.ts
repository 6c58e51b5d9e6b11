import type { Comparison, Literal } from './cel/syntax.ts';
import type { Facts } from './condition.ts';

/** The entries whose guards are on one path, by their places in the list. */
interface Shelf {
  path: Comparison['path'];
  equalTo: Map<unknown, number[]>;
  equal: number[];
  /** Those that need a value at most, or at least, their bound. The widest bound comes first. */
  below: { bound: number; at: number }[];
  above: { bound: number; at: number }[];
}

/**
 * Finds the entries that could match a call, without looking at the others. A guard is a comparison that a condition
 * joins to the rest with `&&`. CEL makes the whole false if that is, even if the rest fails to evaluate.
 */
export function indexByGuards<Entry>(
  entries: readonly Entry[],
  guardsOf: (entry: Entry) => readonly Comparison[],
): (facts: Facts) => Entry[] {
  const shelves = new Map<string, Shelf>();
  const unguarded: number[] = [];
  for (const [at, entry] of entries.entries()) {
    const guard = guardsOf(entry).find(isEquality) ?? guardsOf(entry).find(isBound);
    if (guard === undefined) {
      unguarded.push(at);
      continue;
    }
    const { path, operator, values } = guard;
    const shelf = shelves.get(JSON.stringify(path)) ?? {
      path,
      equalTo: new Map<Literal, number[]>(),
      equal: [],
      below: [],
      above: [],
    };
    shelves.set(JSON.stringify(path), shelf);
    if (isEquality(guard)) {
      shelf.equal.push(at);
      for (const value of new Set(values)) shelf.equalTo.set(value, [...(shelf.equalTo.get(value) ?? []), at]);
    } else shelf[operator.startsWith('<') ? 'below' : 'above'].push({ bound: Number(values[0]), at });
  }
  for (const { below, above } of shelves.values()) {
    below.sort((a, b) => b.bound - a.bound);
    above.sort((a, b) => a.bound - b.bound);
  }

  return (facts) => {
    const places = [...unguarded];
    for (const { path, equalTo, equal, below, above } of shelves.values()) {
      // A value that is absent, or of another type than a bound, rules nothing out: the comparison fails instead.
      const value = facts.valueAt(path);
      for (const at of value === undefined || typeof value === 'object' ? equal : (equalTo.get(value) ?? []))
        places.push(at);
      for (const { bound, at } of below) {
        if (typeof value === 'number' && value > bound) break;
        places.push(at);
      }
      for (const { bound, at } of above) {
        if (typeof value === 'number' && value < bound) break;
        places.push(at);
      }
    }
    return places.sort((a, b) => a - b).flatMap((at) => entries[at] ?? []);
  };
}

function isEquality({ operator }: Comparison): boolean {
  return operator === '==' || operator === 'in';
}

function isBound({ operator, values }: Comparison): boolean {
  return /[<>]/.test(operator) && typeof values[0] === 'number';
}
