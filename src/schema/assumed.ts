import { isJsonObject } from '../contract/fields.ts';
import { quote } from '../base/text/cut.ts';
import { decode } from './decode.ts';
import { narrow } from './normalise.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from './shapes.ts';
import { child } from '../base/values.ts';

/** A default may have defaults inside it, and in a recursive schema those would never end. */
const MAX_OPENED_DEFAULTS = 100;

/** Go's and .NET's readers of JSON ignore letter case, and those of Protobuf take `dry_run` for `dryRun`. */
const folded = (name: string): string => name.toUpperCase().toLowerCase().replace(/[-_]/g, '');

/** Nobody can tell which of several spellings another server would take, so policy could not weigh the call. */
export class AmbiguousName extends Error {}

/**
 * A valid value as another server may take it: with the schema's defaults where it has no member, and with each name that
 * is only another spelling of a listed one standing for that. Whatever gains nothing is the same object as before.
 */
export function asAssumed(root: unknown, rootShapes: readonly Shape[]): unknown {
  let opened = 0;

  function fill(value: unknown, shapes: readonly Shape[]): unknown {
    if (Array.isArray(value)) {
      const items = value.map((item, index) => fill(item, itemShapes(shapes, index)));
      return items.some((item, index) => item !== value[index]) ? items : value;
    }
    // What stands under an unlisted name has not been checked, and such a server may read "5" as 5.
    if (typeof value === 'string' && value.length < 400) return decode(value, shapes, 64, undefined, true);
    if (!isJsonObject(value)) return value;
    const owners = narrow(shapes, value);
    const names = new Set(owners.flatMap((owner) => [...owner.names]));
    const unlisted = new Map<string, string[]>();
    for (const key of Object.keys(value).filter((each) => !names.has(each)))
      unlisted.set(folded(key), [...(unlisted.get(folded(key)) ?? []).slice(0, 1), key]);
    const changes = [...names].flatMap((name) => {
      const member = memberShapes(owners, name) ?? [];
      const [key = name, another] = unlisted.get(folded(name)) ?? [];
      if (another !== undefined)
        throw new AmbiguousName(
          `${quote(key)} and ${quote(another)} could both be taken for ${quote(name)}; give only that`,
        );
      if (Object.hasOwn(value, key)) {
        const filled = fill(value[key], member);
        return filled === child(value, name) ? [] : [[name, filled] as const];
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
