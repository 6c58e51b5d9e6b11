import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { isAssertion } from '../../../schema/dialects.ts';
import { mapInner, mapSchema, nodesOf } from '../../../schema/walk.ts';
import { child, listOf, mapValues, namesOf, objectOf } from '../../../base/values.ts';
import { unmarkValue } from '../../../base/text/numbers.ts';
import type { Document } from './document.ts';

/** One way to satisfy a schema, as the schemas that then all apply. */
export type Form = readonly JsonObject[];

const MAX_FORMS = 64;
const MAX_DEPTH = 48;
/** In some documents every schema leads to every other. Past this many characters, the farthest ones are left open. */
const MAX_REFERRED = 48 * 1024;
/** Beside the keywords that decide what is valid, these are kept. The rest only serve documentation and code generators. */
const KEPT = /^(?:title|description|default|deprecated|nullable|x-nullable|contentEncoding|contentMediaType)$/;

/** The forms of a schema of the document, with `$ref`, `allOf`, `anyOf` and `oneOf` worked out. Null is none. */
export function formsOf(document: Document, schema: unknown, open: readonly unknown[] = []): Form[] {
  if (!isJsonObject(schema) || open.includes(schema)) return [[]];
  if (schema.type === 'null') return [];
  const inner = (part: unknown): Form[] => formsOf(document, part, [...open, schema]);
  const factors = [
    ...(typeof schema.$ref === 'string' ? [inner(document.target(schema.$ref))] : []),
    ...listOf(schema.allOf).map(inner),
    // A base may list its variants, which each include the base. Seen from one variant, the others do not apply.
    ...[schema.anyOf, schema.oneOf]
      .map(listOf)
      .filter((branches) => branches.length > 0 && !branches.some((each) => open.includes(behind(document, each))))
      .map((branches) => branches.flatMap(inner)),
  ];
  return factors.reduce<Form[]>(
    (left, right) => left.flatMap((a) => right.map((b) => [...new Set([...a, ...b])])).slice(0, MAX_FORMS),
    [[schema]],
  );
}

/** Whether `formsOf` gave all that there are. */
export const areAll = (forms: readonly Form[]): boolean => forms.length < MAX_FORMS;

/** What a schema refers to, or else itself. */
export function behind(document: Document, schema: unknown): unknown {
  const ref = child(schema, '$ref');
  return typeof ref === 'string' ? document.target(ref) : schema;
}

export const keywordIn = (form: Form, keyword: string): unknown => form.find((part) => keyword in part)?.[keyword];

export const propertyNamesOf = (form: Form): string[] => [
  ...new Set(form.flatMap(({ properties }) => Object.keys(objectOf(properties)))),
];

export const propertyIn = (form: Form, name: string): unknown[] =>
  form.map(({ properties }) => child(properties, name)).filter((schema) => schema !== undefined);

/** Whether the schema says that it takes properties which it does not list. A base with a discriminator takes those of its subtypes. */
export const isOpen = (form: Form): boolean =>
  form.some(({ additionalProperties, patternProperties }) => Boolean(additionalProperties ?? patternProperties)) ||
  (keywordIn(form, 'discriminator') !== undefined &&
    (keywordIn(form, 'oneOf') ?? keywordIn(form, 'anyOf')) === undefined);

export function isReadOnly(document: Document, schema: unknown, open: readonly unknown[] = []): boolean {
  if (!isJsonObject(schema) || open.includes(schema)) return false;
  if (typeof schema.readOnly === 'boolean') return schema.readOnly;
  return [behind(document, schema), ...listOf(schema.allOf)].some((part) =>
    isReadOnly(document, part, [...open, schema]),
  );
}

/**
 * A schema of the document that stands alone, for a request. It has no read-only property and no keyword that a model has
 * no use for. What it refers to once is put in place, and what it refers to more often is in its `$defs`.
 */
export function selfContained(document: Document, schema: JsonObject): JsonObject {
  const names = new Map<unknown, string>();
  function refer(ref: string): string {
    const target = document.target(ref);
    const stated = ref
      .replace(/.*[/#]/s, '')
      .replace(/\W/g, '_')
      .replace(/^(?![a-z])/i, 'S')
      .slice(0, 56);
    if (!names.has(target))
      names.set(target, [...names.values()].includes(stated) ? `${stated}_${names.size}` : stated);
    return `#/$defs/${names.get(target)}`;
  }
  /** `isPart` says that it is one of several schemas which `allOf` joins into one object. */
  function copy(given: unknown, depth: number, inherited: readonly string[] = [], isPart = false): unknown {
    if (!isJsonObject(given)) return given;
    if (depth > MAX_DEPTH) throw new Error(`a schema is nested more than ${MAX_DEPTH} levels deep`);
    // A base that other schemas share cannot be changed, so one that must be is copied into its place.
    const mustChange = ({ additionalProperties, required }: JsonObject): boolean =>
      additionalProperties === false || namesOf(required).some((name) => inherited.includes(name));
    if (isPart && typeof given.$ref === 'string' && (formsOf(document, given)[0] ?? []).some(mustChange))
      return copy(behind(document, given), depth + 1, inherited, true);
    // A parameter may share its schema with a read-only property, such as an id, and is offered all the same.
    const readOnly = given === schema ? [] : [...inherited, ...readOnlyNames(document, given)];
    const isJoined = isPart || listOf(given.allOf).length + Number(given.properties !== undefined) > 1;
    const own = forRequests(document, given, readOnly);
    // .NET closes both a class and its base, and then neither would take the other's properties.
    if (isJoined && own.additionalProperties === false) delete own.additionalProperties;
    const node = mapInner(own, (inner, steps) =>
      copy(inner, depth + 1, /^(?:all|any|one)Of/.test(steps) ? readOnly : [], isJoined && steps.startsWith('allOf')),
    );
    return typeof node.$ref === 'string' ? { ...node, $ref: refer(node.$ref) } : node;
  }
  const root = objectOf(copy(schema, 0));
  const definitions = new Map<string, unknown>();
  let room = MAX_REFERRED;
  // Copying one target may find more, which this loop then reaches too. So the nearest come first.
  for (const [target, name] of names) {
    const copied = room > 0 ? copy(target, 0) : { description: `(${name}, whose schema is left out for its size)` };
    room -= JSON.stringify(copied).length;
    definitions.set(`#/$defs/${name}`, copied);
  }
  return objectOf(unmarkValue(inlined(root, definitions)));
}

function readOnlyNames(document: Document, schema: JsonObject, open: readonly unknown[] = []): string[] {
  if (open.includes(schema)) return [];
  const parts = [behind(document, schema), ...listOf(schema.allOf)].filter(isJsonObject);
  return [
    ...Object.entries(objectOf(schema.properties)).flatMap(([name, each]) => (isReadOnly(document, each) ? name : [])),
    ...parts.flatMap((part) => readOnlyNames(document, part, [...open, schema])),
  ];
}

function forRequests({ dialect }: Document, given: JsonObject, readOnly: readonly string[]): JsonObject {
  // Before 3.1, what stands beside a `$ref` decides nothing.
  const isOnlyRef = dialect !== '3.1' && typeof given.$ref === 'string';
  const node = Object.fromEntries(
    Object.entries(given).filter(
      ([keyword, value]) =>
        value !== undefined && (KEPT.test(keyword) || keyword === '$ref' || (!isOnlyRef && isAssertion(keyword))),
    ),
  );
  const example = given.example ?? listOf(given.examples)[0];
  // A short example shows a form, such as that of an id, better than a description does.
  if (typeof example === 'string' && example.length <= 80 && node.enum === undefined) node.examples = [example];
  if (readOnly.length === 0) return node;
  if (Array.isArray(node.required)) node.required = namesOf(node.required).filter((name) => !readOnly.includes(name));
  if (isJsonObject(node.properties))
    node.properties = Object.fromEntries(Object.entries(node.properties).filter(([name]) => !readOnly.includes(name)));
  return node;
}

function inlined(root: JsonObject, definitions: ReadonlyMap<string, unknown>): JsonObject {
  const uses = new Map<unknown, number>();
  for (const { $ref } of [root, ...definitions.values()].flatMap((each) => nodesOf(objectOf(each))))
    uses.set($ref, (uses.get($ref) ?? 0) + 1);
  const kept = new Map<string, unknown>();
  // A schema that is part of a circle is used at least twice, or is reached through one that is, so this ends.
  const expand = (schema: JsonObject): JsonObject =>
    mapSchema(schema, (node) => {
      const { $ref: ref, ...beside } = node;
      if (typeof ref !== 'string') return node;
      const target = definitions.get(ref);
      if (uses.get(ref) === 1 && isJsonObject(target) && !Object.keys(beside).some(isAssertion))
        return { ...expand(target), ...beside };
      kept.set(ref, target);
      return node;
    });
  const expanded = expand(root);
  const $defs: JsonObject = {};
  for (const [ref, target] of kept) $defs[ref.replace('#/$defs/', '')] = isJsonObject(target) ? expand(target) : target;
  return kept.size > 0 ? { ...expanded, $defs } : expanded;
}

/** For a value that is written as text, where null has no spelling. Leaving the argument out says the same. */
export function withoutNull(schema: unknown): JsonObject {
  const { nullable: _nullable, 'x-nullable': _also, ...given } = objectOf(schema);
  const node = mapValues(given, (value, keyword) => {
    if (keyword === 'default') return value ?? undefined;
    if (!/^(?:type|enum|anyOf|oneOf)$/.test(keyword) || !Array.isArray(value)) return value;
    const rest = value.filter((each) =>
      keyword === 'enum' ? each !== null : (child(each, 'type') ?? each) !== 'null',
    );
    return keyword === 'type' && rest.length === 1 ? rest[0] : rest;
  });
  const { anyOf, ...beside } = node;
  const [only, ...others] = listOf(anyOf);
  return isJsonObject(only) && others.length === 0 ? { ...only, ...beside } : node;
}
