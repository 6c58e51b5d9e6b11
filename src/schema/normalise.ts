import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { LongNumber } from '../contract/long-number.ts';
import { WRITTEN_AS_FLOAT } from '../base/text/numbers.ts';
import { suggest } from '../base/text/suggest.ts';
import { decode } from './decode.ts';
import { describeShapes, type Fault, MAX_FAULTS } from './faults.ts';
import { WorkBudget, limitNameLength, limitNames, limitValues, OverLimit } from './limits.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from './shapes.ts';
import { child, mapValues, namesOf } from '../base/values.ts';

export interface NormaliseOptions {
  maxDepth: number;
  /** Top-level names that are refused as if the schema did not know them. Their defaults still apply. */
  hidden?: readonly string[];
  /** Names that a message must not offer, though they are taken. */
  unlisted?: readonly string[];
  /** A second name for some properties, by their own. */
  otherNames?: ReadonlyMap<string, string>;
  /** Takes names and listed values in any letter case, as people type them. */
  anyCase?: boolean;
  /**
   * The schema is another server's. Its defaults are only notes, and that server may give its own meaning to `""` or to a
   * name that is left out. So nothing is filled in, and the only value dropped is the null that a strict model must write.
   * Which names it takes is left to the validator.
   */
  isForeign?: boolean;
  /** The value goes on as JSON text, so a number need not fit a double. */
  keepsLongNumbers?: boolean;
}

/** Thrown to end the pass, once it has as many faults as can be told. */
class EnoughFaults extends Error {}

/**
 * One pass that makes a new value out of what a model or a person wrote: it decodes, drops what means "absent" and
 * fills in defaults. It reports the faults that a validator would miss, and leaves the rest to the validator.
 */
export class Normaliser {
  readonly faults: Fault[] = [];
  /** How many values it met. */
  size = 0;
  /** Whether it gave a property its own name in place of another. */
  hasRenamed = false;
  readonly #options: NormaliseOptions;
  readonly #path: (string | number)[] = [];
  readonly #budget = new WorkBudget();
  /** The validator escapes `/` and `~` in the path anew for each value below them. */
  #pathCost = 0;

  constructor(options: NormaliseOptions) {
    this.#options = options;
  }

  /** Undefined if it stopped early. `faults` then says why. */
  normalise(given: unknown, shapes: readonly Shape[]): { value: unknown } | undefined {
    try {
      return { value: this.#value(given, shapes) };
    } catch (error) {
      if (error instanceof OverLimit) this.faults.push({ path: [], problem: `it ${error.message}` });
      else if (!(error instanceof EnoughFaults)) throw error;
      return undefined;
    }
  }

  #value(given: unknown, shapes: readonly Shape[]): unknown {
    limitValues(++this.size);
    this.#budget.spend(shapes.length + this.#pathCost);
    const depthLeft = this.#options.maxDepth - this.#path.length;
    const { keepsLongNumbers } = this.#options;
    const value = typeof given === 'string' ? decode(given, shapes, depthLeft, this.#budget, keepsLongNumbers) : given;
    if (typeof value === 'number') return this.#number(value, shapes);
    if (value instanceof LongNumber) return keepsLongNumbers ? value : this.#number(Number(value.digits), shapes);
    if (typeof value === 'string' && this.#options.anyCase) {
      return asListed(
        value,
        shapes.flatMap((shape) => namesOf(shape.values)),
      );
    }
    if (Array.isArray(value)) return value.map((item, index) => this.#inside(index, item, itemShapes(shapes, index)));
    if (!isJsonObject(value)) return value;
    const keys = Object.keys(value);
    limitNames(keys.length);
    for (const key of keys) limitNameLength(key.length);
    // Choosing among the branches of a union reads every name several times.
    const passes = shapes.length > 1 ? 8 : 2;
    for (const { names } of shapes) this.#budget.spend(passes * (1 + keys.length) + names.size);
    const named = this.#withOwnNames(value, shapes);
    const candidates = narrow(shapes, named);
    // No shape describes it, but it may still hold a number that has been rounded.
    if (candidates.length === 0) return mapValues(value, (item, key) => this.#inside(key, item, []));
    // A strict model gives null for the arguments of a union's other branches.
    const isOfOtherBranch = (key: string): boolean =>
      named[key] === null && !memberShapes(candidates, key) && !!memberShapes(shapes, key);
    const own = named === value ? keys : Object.keys(named);
    return this.#object(named, shapes.length > 1 ? own.filter((key) => !isOfOtherBranch(key)) : own, candidates);
  }

  #withOwnNames(value: JsonObject, shapes: readonly Shape[]): JsonObject {
    if (!this.#options.otherNames?.size) return value;
    const applicable = [...this.#options.otherNames].filter(
      ([own, other]) =>
        Object.hasOwn(value, other) && !Object.hasOwn(value, own) && shapes.some(({ names }) => names.has(own)),
    );
    if (applicable.length === 0) return value;
    this.hasRenamed = true;
    const ownName = (key: string): string => applicable.find(([, other]) => other === key)?.[0] ?? key;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [ownName(key), item]));
  }

  #inside(step: string | number, value: unknown, shapes: readonly Shape[]): unknown {
    const cost = typeof step === 'string' && /[/~]/.test(step) ? step.length : 0;
    this.#path.push(step);
    this.#pathCost += cost;
    const normalised = this.#value(value, shapes);
    this.#pathCost -= cost;
    this.#path.pop();
    return normalised;
  }

  #fault(problem: string, ...steps: string[]): void {
    if (this.faults.push({ path: [...this.#path, ...steps], problem }) === MAX_FAULTS) throw new EnoughFaults();
  }

  #number(value: number, shapes: readonly Shape[]): number {
    const size = Math.abs(value);
    if (size <= Number.MAX_SAFE_INTEGER) return value;
    const { keepsLongNumbers } = this.#options;
    const asksForFloat = shapes.some((shape) => shape.types.has('number') && shape.keyword('type') !== undefined);
    if ((asksForFloat || keepsLongNumbers) && size >= WRITTEN_AS_FLOAT && Number.isFinite(value)) return value;
    // Where long numbers are kept, this one came as a double, so it may have been rounded already.
    const hint = keepsLongNumbers || shapes.some((shape) => shape.types.has('string')) ? '; send it as a string' : '';
    this.#fault(`a number beyond 2^53 - 1 (${Number.MAX_SAFE_INTEGER}) would be rounded${hint}`);
    return 0;
  }

  #object(given: JsonObject, keys: readonly string[], shapes: readonly Shape[]): JsonObject {
    const hidden = (this.#path.length === 0 && this.#options.hidden) || [];
    const { isForeign } = this.#options;
    const isAbsent = isForeign ? isStrictNull : meansAbsent;
    const result: JsonObject = {};
    for (const key of keys) {
      const value = given[key];
      const spelt = this.#options.anyCase
        ? asListed(
            key,
            shapes.flatMap((shape) => [...shape.names]),
          )
        : key;
      const name = realName(spelt, shapes);
      const isBarred = name === '__proto__' || hidden.includes(name);
      const member = isBarred ? undefined : (memberShapes(shapes, name) ?? (isForeign ? [] : undefined));
      if (member === undefined)
        this.#fault(unknownName(key, shapes, [...hidden, ...(this.#options.unlisted ?? [])]), key);
      else if (value === undefined || isAbsent(value, member, name, shapes)) continue;
      else if (Object.hasOwn(result, name)) this.#fault('is given twice, once under another name', name);
      else result[name] = this.#inside(name, value, member);
    }
    // Among several possible shapes, one shape's defaults could make the value invalid under the one that was meant.
    const [shape] = shapes;
    if (shape === undefined || shapes.length > 1 || isForeign) return result;
    for (const name of shape.names) {
      if (Object.hasOwn(result, name)) continue;
      const member = shape.member(name) ?? [];
      const fallback = keywordOf(member, 'default');
      // Generators write `default: null` beside a type that refuses null, and mean "optional".
      if (fallback !== undefined && (fallback !== null || member.some((inner) => inner.suits(null)))) {
        result[name] = this.#inside(name, fallback, member);
      } else if (shape.required.includes(name)) {
        this.#fault(`is required; expected ${describeShapes(member)}`, name);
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
  return shapes.find((shape) => shape.aliases.has(key))?.aliases.get(key) ?? key;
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
