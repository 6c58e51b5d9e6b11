import type { ToolDetail } from '../../contract/catalog.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { visible } from '../../contract/visible.ts';
import { editableJson, parseExactly } from './json-text.ts';

/** One argument in a form. */
export interface FormEntry {
  name: string;
  kind: 'text' | 'number' | 'choice' | 'json';
  /** The value as the user typed it. For any kind but `text`, it is JSON. */
  typed: string;
  /** If not, an empty one is left out. */
  isRequired: boolean;
  choices?: readonly unknown[] | undefined;
  isSecret?: boolean;
  description?: string;
  fallback?: unknown;
}

/** Falls back on JSON for a value that the entry's own control would change or hide. */
function holding(entry: FormEntry, value: unknown): FormEntry {
  if (value === undefined) return entry;
  const { kind, choices, isRequired } = entry;
  if (kind === 'text' && typeof value === 'string' && visible(value) === value && (isRequired || value !== ''))
    return { ...entry, typed: value };
  const fits = (kind === 'number' && typeof value === 'number') || (kind === 'choice' && choices?.includes(value));
  return { ...entry, kind: fits ? kind : 'json', typed: editableJson(value) };
}

function blank(name: string, type: unknown, isRequired: boolean, listed?: readonly unknown[] | null): FormEntry {
  const choices = listed ?? (type === 'boolean' ? [true, false] : undefined);
  const plain = type === 'string' ? 'text' : type === 'number' || type === 'integer' ? 'number' : 'json';
  return { name, kind: choices ? 'choice' : plain, typed: '', isRequired, choices };
}

/** One entry for each of the tool's parameters, if there is a tool, and one for each other value. */
export function entriesOf(values: JsonObject, tool?: ToolDetail): FormEntry[] {
  const left = new Map(Object.entries(values));
  const properties = tool?.json_schema.properties;
  const declared = (tool?.parameters ?? []).map(({ name, required, description, ...parameter }) => {
    const property = isJsonObject(properties) ? properties[name] : undefined;
    const { type, secret, writeOnly } = isJsonObject(property) ? property : {};
    const entry = blank(name, type, required, parameter.enum);
    const value = left.get(name);
    left.delete(name);
    const isSecret = secret === true || writeOnly === true;
    return holding({ ...entry, description, isSecret, fallback: parameter.default }, value);
  });
  return [...declared, ...[...left].map(([name, value]) => holding(blank(name, typeof value, true), value))];
}

export function valuesOf(entries: readonly FormEntry[]): JsonObject {
  return Object.fromEntries(
    entries.flatMap(({ name, kind, typed, isRequired }): [string, unknown][] => {
      if (kind === 'text') return typed === '' && !isRequired ? [] : [[name, typed]];
      if (typed.trim() === '') return [];
      if (kind === 'number' && !/^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(typed.trim()))
        throw new Error(`${name}: write a number, such as 12 or 0.5.`);
      return [[name, parseExactly(typed, name)]];
    }),
  );
}
