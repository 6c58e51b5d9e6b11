import { isJsonObject } from '../contract/fields.ts';
import { narrow } from './normalise.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from './shapes.ts';

/** A default may have defaults inside it, and in a recursive schema those would never end. */
const MAX_OPENED_DEFAULTS = 100;

/** A valid value with the schema's defaults where it has no member. Whatever gains nothing is the same object as before. */
export function withDefaults(root: unknown, rootShapes: readonly Shape[]): unknown {
  let opened = 0;

  function fill(value: unknown, shapes: readonly Shape[]): unknown {
    if (Array.isArray(value)) {
      const items = value.map((item, index) => fill(item, itemShapes(shapes, index)));
      return items.some((item, index) => item !== value[index]) ? items : value;
    }
    if (!isJsonObject(value)) return value;
    const owners = narrow(shapes, value);
    const changes = [...new Set(owners.flatMap(({ names }) => [...names]))].flatMap((name) => {
      const member = memberShapes(owners, name) ?? [];
      if (Object.hasOwn(value, name)) {
        const filled = fill(value[name], member);
        return filled === value[name] ? [] : [[name, filled] as const];
      }
      const fallback = keywordOf(member, 'default');
      if (fallback === undefined || fallback === null) return [];
      const opens = typeof fallback === 'object' && opened++ < MAX_OPENED_DEFAULTS;
      return [[name, opens ? fill(fallback, member) : fallback] as const];
    });
    return changes.length > 0 ? { ...value, ...Object.fromEntries(changes) } : value;
  }
  return fill(root, rootShapes);
}
