import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { LongNumber } from '../contract/long-number.ts';
import { resolveRef } from './walk.ts';
import { child, listOf, namesOf, objectOf } from '../base/values.ts';

export type JsonType = 'null' | 'boolean' | 'integer' | 'number' | 'string' | 'array' | 'object';
export const ALL_TYPES: readonly JsonType[] = ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'];

export function typeOf(value: unknown): JsonType {
  if (value === null || value === undefined) return 'null';
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'number';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'boolean';
  if (value instanceof LongNumber) return typeOf(Number(value.digits));
  return Array.isArray(value) ? 'array' : 'object';
}

/**
 * One form that a value may take, with `$ref`, `allOf`, `anyOf` and `oneOf` worked out: a schema is a list of shapes.
 * Shapes guide normalising, masking and messages. The validator alone decides what is valid.
 */
export class Shape {
  /** The schemas that all apply. */
  readonly parts: readonly JsonObject[];
  readonly types: ReadonlySet<JsonType>;
  /** The only values allowed, if the schema lists them. */
  readonly values: readonly unknown[] | undefined;
  readonly required: readonly string[];
  readonly names: ReadonlySet<string>;
  readonly #root: JsonObject;
  readonly #patterns: readonly (readonly [RegExp, unknown])[];
  readonly #inner = new Map<string, Shape[]>();
  readonly #named = new Map<string, Shape[]>();
  #aliases: ReadonlyMap<string, string> | undefined;

  constructor(root: JsonObject, parts: readonly JsonObject[]) {
    this.#root = root;
    this.parts = parts;
    const listed = parts.map((part) => ('const' in part ? [part.const] : part.enum)).find(Array.isArray);
    this.values = listed;
    this.types = new Set(
      ALL_TYPES.filter(
        (type) =>
          parts.every((part) => allows(part, type)) && (listed?.some((value) => typeOf(value) === type) ?? true),
      ),
    );
    this.required = parts.flatMap((part) => namesOf(part.required));
    this.names = new Set(parts.flatMap(declaredNames));
    this.#patterns = parts
      .flatMap((part) => Object.entries(objectOf(part.patternProperties)))
      .map(([pattern, schema]) => [new RegExp(pattern, 'u'), schema]);
  }

  /** The members' names, by their aliases. */
  get aliases(): ReadonlyMap<string, string> {
    const aliasesOf = (name: string): string[] => namesOf(keywordOf(this.member(name), 'aliases'));
    // Reversed, so that the first member to claim an alias keeps it.
    return (this.#aliases ??= new Map(
      [...this.names].reverse().flatMap((name) => aliasesOf(name).map((alias) => [alias, name] as const)),
    ));
  }

  keyword(name: string): unknown {
    for (const part of this.parts) if (name in part) return part[name];
    return undefined;
  }

  /** Whether a value has one of the types, and is one of the listed values. */
  suits(value: unknown): boolean {
    return this.types.has(typeOf(value)) && (typeof value === 'object' || (this.values?.includes(value) ?? true));
  }

  /** The shapes of a member, or undefined if the name is unknown. Listing properties closes an object by default. */
  member(name: string): Shape[] | undefined {
    let shapes = this.#named.get(name);
    if (shapes !== undefined) return shapes;
    shapes = this.#findMember(name);
    if (shapes !== undefined && this.names.has(name)) this.#named.set(name, shapes);
    return shapes;
  }

  #findMember(name: string): Shape[] | undefined {
    const matched = this.#patterns.flatMap(([pattern], index) => (pattern.test(name) ? [index] : []));
    const byPattern = matched.map((index) => this.#patterns[index]?.[1]);
    if (this.names.has(name)) {
      return shapesOf(this.#root, { allOf: [...this.parts.map((part) => child(part.properties, name)), ...byPattern] });
    }
    if (matched.length > 0) return this.#shapes(`~${matched.join()}`, () => byPattern);
    const other = this.keyword('additionalProperties') ?? this.keyword('unevaluatedProperties');
    const listsMembers = (this.keyword('properties') ?? this.keyword('patternProperties')) !== undefined;
    return (other ?? !listsMembers) === false ? undefined : this.#shapes('*', () => [other]);
  }

  item(index: number): Shape[] {
    const tuple = listOf(this.keyword('prefixItems'));
    if (index < tuple.length) return this.#shapes(`[${index}]`, () => [tuple[index]]);
    return this.#shapes('[]', () => [this.keyword('items')]);
  }

  #shapes(key: string, schemas: () => unknown[]): Shape[] {
    let shapes = this.#inner.get(key);
    if (shapes === undefined) {
      shapes = shapesOf(this.#root, { allOf: schemas() });
      this.#inner.set(key, shapes);
    }
    return shapes;
  }
}

/** Unions that are joined multiply, so a small schema could have more alternatives than memory holds. */
const MAX_ALTERNATIVES = 2000;

/** One way to satisfy a schema, as the schemas that then all apply. */
type Alternative = readonly JsonObject[];

interface Known {
  ids: Map<JsonObject, number>;
  /** Equal parts give the same Shape, so a recursive schema has finitely many however deep a value goes. */
  shapes: Map<string, Shape>;
  alternatives: WeakMap<JsonObject, Alternative[]>;
}

const known = new WeakMap<JsonObject, Known>();

/** `root` must be standardised. A shape that no value could have is left out. */
export function shapesOf(root: JsonObject, schema: unknown = root): Shape[] {
  const own: Known = known.get(root) ?? { ids: new Map(), shapes: new Map(), alternatives: new WeakMap() };
  known.set(root, own);
  const { ids, shapes } = own;
  const all = expand(root, schema, own).map((parts) => {
    for (const part of parts) if (!ids.has(part)) ids.set(part, ids.size);
    const key = parts.map((part) => ids.get(part)).join();
    const shape = shapes.get(key) ?? new Shape(root, parts);
    shapes.set(key, shape);
    return shape;
  });
  return all.filter(({ types }) => types.size > 0);
}

function expand(root: JsonObject, schema: unknown, own: Known): Alternative[] {
  if (!isJsonObject(schema)) return schema === false ? [] : [[]];
  let found = own.alternatives.get(schema);
  if (found !== undefined) return found;
  const inner = (part: unknown): Alternative[] => expand(root, part, own);
  const factors = [
    ...(typeof schema.$ref === 'string' ? [inner(resolveRef(root, schema.$ref))] : []),
    ...listOf(schema.allOf).map(inner),
    ...[schema.anyOf, schema.oneOf].filter(Array.isArray).map((branches) => branches.flatMap(inner)),
  ];
  found = factors.reduce(combine, [Object.keys(schema).some((keyword) => keyword !== 'allOf') ? [schema] : []]);
  own.alternatives.set(schema, found);
  return found;
}

/** Past the limit, each part stands alone. That allows more than the schema does, and keeps every name and secret. */
function combine(left: Alternative[], right: Alternative[]): Alternative[] {
  if (left.length * right.length <= MAX_ALTERNATIVES)
    return left.flatMap((a) => right.map((b) => [...new Set([...a, ...b])]));
  return [...new Set([left, right].flat(2))].map((part) => [part]);
}

function allows(part: JsonObject, type: JsonType): boolean {
  const stated = [part.type ?? type].flat();
  return stated.includes(type) || (type === 'integer' && stated.includes('number'));
}

function declaredNames(part: JsonObject): string[] {
  const conditional = [part.then, part.else, ...Object.values(objectOf(part.dependentSchemas))];
  return [...Object.keys(objectOf(part.properties)), ...conditional.filter(isJsonObject).flatMap(declaredNames)];
}

/** The shapes of a member under any of an object's shapes, or undefined if none of them knows the name. */
export function memberShapes(shapes: readonly Shape[], name: string): Shape[] | undefined {
  if (shapes.length === 1) return shapes[0]?.member(name);
  const found = shapes.map((shape) => (shape.types.has('object') ? shape.member(name) : undefined));
  return found.some(Boolean) ? [...new Set(found.flatMap((inner) => inner ?? []))] : undefined;
}

export function itemShapes(shapes: readonly Shape[], index: number): Shape[] {
  if (shapes.length === 1) return shapes[0]?.item(index) ?? [];
  return [...new Set(shapes.flatMap((shape) => (shape.types.has('array') ? shape.item(index) : [])))];
}

/** The first value that any of the shapes gives a keyword. */
export function keywordOf(shapes: readonly Shape[] | undefined, name: string): unknown {
  for (const shape of shapes ?? []) {
    const value = shape.keyword(name);
    if (value !== undefined) return value;
  }
  return undefined;
}
