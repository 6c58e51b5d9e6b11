import { type JsonObject, listOf } from '../contract/fields.ts';

// These are in the contract because the console needs them too.
export { child, listOf, objectOf } from '../contract/fields.ts';

export function mapValues(object: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

export function namesOf(value: unknown): string[] {
  return listOf(value).filter((item) => typeof item === 'string');
}
