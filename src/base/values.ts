import { isJsonObject, type JsonObject } from '../contract/fields.ts';

/** An own member of an object or array, so that `constructor` is a name like any other. */
export function child(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
}

export function mapValues(object: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function namesOf(value: unknown): string[] {
  return listOf(value).filter((item) => typeof item === 'string');
}

export function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}
