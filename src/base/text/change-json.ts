import { isJsonObject } from '../../contract/fields.ts';

/** Gives what a value becomes. `owner` is the array or object that has it under `name`. */
export type ChangeValue = (value: unknown, name: string, owner: unknown) => unknown;

/** JSON text with its names and values changed, outermost first. It is the very same string if none of them was. */
export function changeJson(json: string, changeName: (name: string) => string, changeValue: ChangeValue): string {
  let isChanged = false;
  function visit(given: unknown, name: string, owner: unknown): unknown {
    const value = changeValue(given, name, owner);
    if (value !== given) isChanged = true;
    if (Array.isArray(value)) return value.map((item, at) => visit(item, String(at), value));
    if (!isJsonObject(value)) return value;
    const members = new Map<string, unknown>();
    for (const [key, item] of Object.entries(value)) {
      let shown = changeName(key);
      if (shown !== key) isChanged = true;
      // Two names that are masked alike must not become one member.
      while (members.has(shown)) shown += ` (${members.size + 1})`;
      members.set(shown, visit(item, key, value));
    }
    return Object.fromEntries(members);
  }
  const changed = visit(JSON.parse(json), '', undefined);
  return isChanged ? JSON.stringify(changed) : json;
}
