import { hash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { LongNumber } from '../../contract/long-number.ts';

export class JsonDepthError extends Error {
  constructor(limit: number) {
    super(`JSON is nested more than ${limit} levels deep (limits.json_depth)`);
  }
}

/** Parses JSON, and refuses deep nesting before any of it is built, so that no later walk can overflow the stack. */
export function parseJson(text: string, maxDepth: number): unknown {
  let depth = 0;
  let inString = false;
  // It stops where too little text is left to go too deep.
  for (let at = 0; at < text.length - (maxDepth - depth); at++) {
    const character = text[at];
    if (inString) {
      if (character === '\\') at++;
      else if (character === '"') inString = false;
    } else if (character === '"') inString = true;
    else if (character === '}' || character === ']') depth--;
    else if ((character === '{' || character === '[') && ++depth > maxDepth) throw new JsonDepthError(maxDepth);
  }
  return JSON.parse(text);
}

/** Where the JSON string that opens at `start` closes. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let slashes = 0;
    while (text[end - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return end;
  }
  return text.length;
}

/** A SHA-256 digest that ignores the order of keys. RFC 8785 would not do: it refuses lone surrogates. */
export function digest(value: unknown): string {
  return hash('sha256', isInOrder(value) ? JSON.stringify(value) : JSON.stringify(value, sortKeys), 'base64url');
}

/** Whether `sortKeys` would change nothing. JSON is written several times faster with no replacer. */
function isInOrder(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true;
  if (Array.isArray(value)) return value.every(isInOrder);
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  const keys = Object.keys(value);
  return keys.every((key, at) => key !== 'toJSON' && (keys[at - 1] ?? '') <= key && isInOrder(Reflect.get(value, key)));
}

function sortKeys(this: JsonObject, key: string, value: unknown): unknown {
  // A long number has become a string by now, and is not the same request as that string.
  if (typeof value === 'string' && this[key] instanceof LongNumber) return { '\0number': value };
  return isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** JSON text with an escape for each character beyond ASCII, so that it reads the same in a header of any encoding. */
export function inAscii(json: string): string {
  return json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
