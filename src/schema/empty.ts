import { isJsonObject } from '../contract/fields.ts';
import { decode } from './decode.ts';
import type { Fault, Path } from './faults.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from './shapes.ts';

export interface EmptyOptions {
  /** Where the value stands in a larger one. */
  path?: Path;
  /** Whether the key at this path decides nobody's rights. */
  mayBeEmpty?: (path: Path) => boolean;
  /** The value is laid over another, so an empty key would leave whatever is under it, and not the default. */
  isOverlay?: boolean;
}

const MAX_DEPTH = 64;

/**
 * Normalising takes an empty key for an absent one, and an absent `when` or `tools` means "always" or "all". So where
 * rights are stated, every empty key is a fault unless its schema shows that nothing could be widened by it.
 */
export function emptyFaults(given: unknown, shapes: readonly Shape[], options: EmptyOptions = {}): Fault[] {
  function visit(stated: unknown, own: readonly Shape[], path: Path, isNamed: boolean): Fault[] {
    // This is free-form data, such as a step's arguments, or an unknown name, which the validator reports.
    if (own.length === 0 || own.some(({ types }) => types.has('object') && types.has('string'))) return [];
    const value = typeof stated === 'string' ? decode(stated, own, MAX_DEPTH) : stated;
    if (isJsonObject(value)) {
      return Object.entries(value).flatMap(([key, item]) => {
        const name = nameAmong(own, key);
        return visit(item, memberShapes(own, name ?? key) ?? [], [...path, key], name !== undefined);
      });
    }
    if (Array.isArray(value) && value.length > 0)
      return value.flatMap((item, at) => visit(item, itemShapes(own, at), [...path, at], false));
    if (!isEmpty(value) || isHarmless(value, own, isNamed, options) || options.mayBeEmpty?.(path)) return [];
    return [{ path, problem: `is empty. ${adviceOn(own)}` }];
  }
  return visit(given, shapes, options.path ?? [], true);
}

/** The schema's own spelling of a key, which may be written in any letter case. */
export function nameAmong(shapes: readonly Shape[], key: string): string | undefined {
  return shapes.flatMap(({ names }) => [...names]).find((name) => name.toLowerCase() === key.toLowerCase());
}

function isEmpty(value: unknown): boolean {
  return typeof value === 'string' ? value.trim() === '' : value === null || Array.isArray(value);
}

function isHarmless(value: unknown, shapes: readonly Shape[], isNamed: boolean, { isOverlay }: EmptyOptions): boolean {
  if (Array.isArray(value)) return !keywordOf(shapes, 'minItems');
  if (value === null && shapes.some((shape) => shape.suits(null))) return true;
  // Free text, such as a reason or the value of a variable, may be empty. A null would drop a member of a map.
  if (shapes.some(isFreeText)) return value !== null || isNamed;
  const fallback = keywordOf(shapes, 'default');
  if (isJsonObject(fallback)) return value === null;
  if (isOverlay) return false;
  // A list whose last item was commented out can only mean what its default does, if that is the empty list.
  if (Array.isArray(fallback)) return value === null && fallback.length === 0;
  return typeof fallback === 'number' || fallback === false;
}

function isFreeText(shape: Shape): boolean {
  return shape.suits('') && ['minLength', 'pattern', 'format'].every((keyword) => !shape.keyword(keyword));
}

function adviceOn(shapes: readonly Shape[]): string {
  const takesNone = shapes.some(({ types }) => types.has('array')) && !keywordOf(shapes, 'minItems');
  const fallback = keywordOf(shapes, 'default');
  const description = keywordOf(shapes, 'description');
  const [meaning] = typeof description === 'string' ? (/[A-Z][^.]* if absent\b[^.]*/.exec(description) ?? []) : [];
  const absent = meaning ?? (typeof fallback === 'string' ? `The default is ${fallback}` : undefined);
  return `Give it a value, ${takesNone ? 'write [] for none, ' : ''}or remove it${absent ? `. ${absent}.` : ''}`;
}
