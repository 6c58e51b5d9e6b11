import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { mapValues } from '../base/values.ts';

/** The name that `object` has for `name`, in whatever letter case. */
export function nameIn(object: JsonObject, name: string): string | undefined {
  return Object.keys(object).find((key) => key.toLowerCase() === name.toLowerCase());
}

/** Objects merge. Anything else, a list included, replaces what was there. An empty section changes nothing. */
export function overlay(base: JsonObject, top: JsonObject): JsonObject {
  const merged = new Map(Object.entries(base));
  for (const [given, value] of Object.entries(top)) {
    const name = Object.hasOwn(base, given) ? given : (nameIn(base, given) ?? given);
    const under = merged.get(name);
    if (value != null) merged.set(name, isJsonObject(under) && isJsonObject(value) ? overlay(under, value) : value);
  }
  return Object.fromEntries(merged);
}

/** Spells out `database: URL`, so that it merges with the section. */
export function inLongForm(settings: JsonObject): JsonObject {
  return mapValues(settings, (value, name) =>
    name.toLowerCase() === 'database' && typeof value === 'string' ? { url: value } : value,
  );
}
