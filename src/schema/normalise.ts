import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { suggest } from '../text/suggest.ts';
import { decode } from './decode.ts';
import { describeShapes, type Fault, MAX_FAULTS } from './faults.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from './shapes.ts';
import { child, namesOf } from './walk.ts';

export interface NormaliseOptions {
  maxDepth: number;
  /** Top-level names that are refused as if the schema did not know them. Their defaults still apply. */
  hidden?: readonly string[];
  /** A second name for some properties, by their own. */
  otherNames?: ReadonlyMap<string, string>;
  /** Takes names and listed values in any letter case, as people type them. */
  anyCase?: boolean;
  /**
   * The schema is another server's. Its defaults are only notes, and that server may give its own meaning to `""` or to a
   * name that is left out. So nothing is filled in, and the only value dropped is the null that a strict model must write.
   */
  isForeign?: boolean;
}

/** From here up a number is written with an exponent, so nobody takes it for an exact count or id. */
const WRITTEN_AS_FLOAT = 1e21;

/**
 * One pass that makes a new value out of what a model or a person wrote: it decodes, drops what means "absent" and
 * fills in defaults. It reports the faults that a validator would miss, and leaves the rest to the validator.
 */
export class Normaliser {
  readonly faults: Fault[] = [];
  /** How many values it met. */
  size = 0;
  readonly #options: NormaliseOptions;
  readonly #path: (string | number)[] = [];

  constructor(options: NormaliseOptions) {
    this.#options = options;
  }

  normalise(given: unknown, shapes: readonly Shape[]): unknown {
    this.size++;
    const value = typeof given === 'string' ? decode(given, shapes, this.#options.maxDepth - this.#path.length) : given;
    if (typeof value === 'number') return this.#number(value, shapes);
    if (typeof value === 'string' && this.#options.anyCase) {
      return asListed(
        value,
        shapes.flatMap((shape) => namesOf(shape.values)),
      );
    }
    if (Array.isArray(value)) return value.map((item, index) => this.#inside(index, item, itemShapes(shapes, index)));
    if (!isJsonObject(value)) return value;
    const named = this.#withOwnNames(value, shapes);
    const candidates = narrow(shapes, named);
    if (candidates.length === 0) return value;
    // A strict model gives null for the arguments of a union's other branches.
    const isOfOtherBranch = (key: string): boolean =>
      named[key] === null && !memberShapes(candidates, key) && !!memberShapes(shapes, key);
    const own =
      shapes.length > 1 ? Object.fromEntries(Object.entries(named).filter(([key]) => !isOfOtherBranch(key))) : named;
    return this.#object(own, candidates);
  }

  #withOwnNames(value: JsonObject, shapes: readonly Shape[]): JsonObject {
    if (!this.#options.otherNames?.size) return value;
    const applicable = [...this.#options.otherNames].filter(
      ([own]) => !Object.hasOwn(value, own) && shapes.some(({ names }) => names.has(own)),
    );
    const ownName = (key: string): string => applicable.find(([, other]) => other === key)?.[0] ?? key;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [ownName(key), item]));
  }

  #inside(step: string | number, value: unknown, shapes: readonly Shape[]): unknown {
    this.#path.push(step);
    const normalised = this.normalise(value, shapes);
    this.#path.pop();
    return normalised;
  }

  #fault(problem: () => string, ...steps: string[]): void {
    if (this.faults.length < MAX_FAULTS) this.faults.push({ path: [...this.#path, ...steps], problem: problem() });
  }

  #number(value: number, shapes: readonly Shape[]): number {
    const size = Math.abs(value);
    if (size <= Number.MAX_SAFE_INTEGER) return value;
    const asksForFloat = shapes.some((shape) => shape.types.has('number') && shape.keyword('type') !== undefined);
    if (asksForFloat && size >= WRITTEN_AS_FLOAT && Number.isFinite(value)) return value;
    this.#fault(() => {
      const hint = shapes.some((shape) => shape.types.has('string')) ? '; send it as a string' : '';
      return `a number beyond 2^53 - 1 (${Number.MAX_SAFE_INTEGER}) would be rounded${hint}`;
    });
    return 0;
  }

  #object(given: JsonObject, shapes: readonly Shape[]): JsonObject {
    const hidden = (this.#path.length === 0 && this.#options.hidden) || [];
    const { isForeign } = this.#options;
    const isAbsent = isForeign ? isStrictNull : meansAbsent;
    const result: JsonObject = {};
    for (const [key, value] of Object.entries(given)) {
      const spelt = this.#options.anyCase
        ? asListed(
            key,
            shapes.flatMap((shape) => [...shape.names]),
          )
        : key;
      const name = realName(spelt, shapes);
      const member = name === '__proto__' || hidden.includes(name) ? undefined : memberShapes(shapes, name);
      if (member === undefined) this.#fault(() => unknownName(key, shapes, hidden), key);
      else if (value === undefined || isAbsent(value, member, name, shapes)) continue;
      else if (Object.hasOwn(result, name)) this.#fault(() => 'is given twice, once under another name', name);
      else result[name] = this.#inside(name, value, member);
    }
    // Among several possible shapes, one shape's defaults could make the value invalid under the one that was meant.
    const [shape] = shapes;
    if (shape === undefined || shapes.length > 1) return result;
    for (const name of shape.names) {
      if (Object.hasOwn(result, name)) continue;
      const member = shape.member(name) ?? [];
      const fallback = isForeign ? undefined : keywordOf(member, 'default');
      // Generators write `default: null` beside a type that refuses null, and mean "optional".
      if (fallback !== undefined && (fallback !== null || member.some((inner) => inner.suits(null)))) {
        result[name] = this.#inside(name, fallback, member);
      } else if (shape.required.includes(name)) {
        this.#fault(() => `is required; expected ${describeShapes(member)}`, name);
      }
    }
    return result;
  }
}

/** The object shapes that the value could be meant for. Trying each in turn would be exponential in its depth. */
export function narrow(shapes: readonly Shape[], value: JsonObject): readonly Shape[] {
  let candidates = shapes.filter((shape) => shape.types.has('object'));
  if (candidates.length < 2) return candidates;
  // Null may only mean that an argument is absent, so it is no clue.
  const keys = Object.keys(value).filter((key) => value[key] !== null);
  const clues: ((shape: Shape) => boolean)[] = [
    (shape) =>
      keys.every((key) => shape.member(key)?.some((inner) => !inner.values || inner.suits(value[key])) ?? true),
    (shape) => keys.every((key) => shape.member(key) !== undefined),
    (shape) =>
      shape.required.every(
        (name) =>
          keys.includes(name) ||
          (child(value, name) === null && shape.member(name)?.some((inner) => inner.suits(null))) ||
          keywordOf(shape.member(name), 'default') !== undefined,
      ),
  ];
  for (const clue of clues) {
    const fitting = candidates.filter(clue);
    if (fitting.length > 0) candidates = fitting;
  }
  return candidates;
}

function asListed(text: string, listed: readonly string[]): string {
  return listed.includes(text) ? text : (listed.find((item) => item.toLowerCase() === text.toLowerCase()) ?? text);
}

function realName(key: string, shapes: readonly Shape[]): string {
  if (shapes.some((shape) => shape.names.has(key))) return key;
  for (const shape of shapes) {
    for (const name of shape.names) if (namesOf(keywordOf(shape.member(name), 'aliases')).includes(key)) return name;
  }
  return key;
}

function meansAbsent(value: unknown, member: readonly Shape[], name: string, owners: readonly Shape[]): boolean {
  if (value !== null && value !== '') return false;
  if (member.some((shape) => (value === null ? shape.suits(null) : takesEmptyText(shape)))) return false;
  return keywordOf(member, 'default') !== undefined || !owners.every((owner) => owner.required.includes(name));
}

/** A strict model writes null for each optional property that it means to leave out, but never for a key of a map. */
function isStrictNull(value: unknown, member: readonly Shape[], name: string, owners: readonly Shape[]): boolean {
  return (
    value === null &&
    !member.some((shape) => shape.suits(null)) &&
    owners.some((owner) => owner.names.has(name) && !owner.required.includes(name))
  );
}

const FORMATS_NEVER_EMPTY = /^(?:(?:iso-)?(?:date|time|date-time)|duration|uri|url|email|hostname|ipv[46]|uuid)$/;

function takesEmptyText(shape: Shape): boolean {
  return (
    shape.suits('') &&
    shape.parts.every(
      ({ minLength, pattern, format }) =>
        !minLength &&
        (typeof pattern !== 'string' || new RegExp(pattern, 'u').test('')) &&
        (typeof format !== 'string' || !FORMATS_NEVER_EMPTY.test(format)),
    )
  );
}

export function unknownName(key: string, shapes: readonly Shape[], hidden: readonly string[] = []): string {
  const names = [...new Set(shapes.flatMap((shape) => [...shape.names]))].filter((name) => !hidden.includes(name));
  const accepted = names.length > 0 ? `accepted: ${names.join(', ')}` : 'none is accepted';
  return `unknown name (${accepted})${suggest(key, names)}`;
}
