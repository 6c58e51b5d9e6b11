import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { References } from './references.ts';
import { ALL_TYPES } from './shapes.ts';
import { mapInner, resolveRef } from './walk.ts';
import { child, listOf, namesOf, objectOf } from '../base/values.ts';

type Form = readonly [wanted: string, fits: (value: unknown) => boolean];

const isSchema = (value: unknown): boolean => typeof value === 'boolean' || isJsonObject(value);
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === 'string');
const isFilled = (value: unknown): boolean => listOf(value).length > 0;
const each = (keywords: string, form: Form): [string, Form][] => keywords.split(' ').map((keyword) => [keyword, form]);

/** The keywords of JSON Schema 2020-12 that decide what is valid, and the form that each one's value must have. */
const ASSERTIONS = new Map<string, Form>([
  ['type', [`one of ${ALL_TYPES.join(', ')}`, (value) => isFilled([value].flat()) && [value].flat().every(isType)]],
  ['const', ['any value', () => true]],
  ['enum', ['a list with at least one value', isFilled]],
  ['multipleOf', ['a number above 0', (value) => typeof value === 'number' && value > 0]],
  ['required', ['a list of names', isNames]],
  ['dependentRequired', ['lists of names', (value) => isJsonObject(value) && Object.values(value).every(isNames)]],
  ['uniqueItems', ['true or false', (value) => typeof value === 'boolean']],
  ...each('$ref pattern format', ['text', (value) => typeof value === 'string']),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum', ['a number', Number.isFinite]),
  ...each('minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties', [
    'a whole number from 0',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ]),
  ...each('items contains unevaluatedItems additionalProperties unevaluatedProperties propertyNames not if then else', [
    'a schema',
    isSchema,
  ]),
  ...each('allOf anyOf oneOf prefixItems', ['a list with at least one schema', isFilled]),
  ...each('properties patternProperties dependentSchemas', ['an object of schemas', isJsonObject]),
]);

/** A provider checks these too, and refuses the whole request over one. */
const ANNOTATIONS = new Map<string, Form>([
  ['examples', ['a list', Array.isArray]],
  ...each('title description $comment contentEncoding contentMediaType', [
    'text',
    (value) => typeof value === 'string',
  ]),
  ...each('deprecated readOnly writeOnly', ['true or false', (value) => typeof value === 'boolean']),
]);

/** These name or hold the targets of references, which all move to the root's `$defs`. */
const ADDRESSING =
  /^(?:\$(?:schema|id|anchor|dynamicAnchor|recursiveAnchor|defs|vocabulary|async)|id|definitions|components|discriminator|contentSchema)$/;

/** Beside these, adding "null" to `type` would not be enough to let null through. */
const COMBINING = ['$ref', 'allOf', 'anyOf', 'oneOf', 'not', 'if', 'const'];

export const isAssertion = (keyword: string): boolean => ASSERTIONS.has(keyword);

export interface Standard {
  /** In 2020-12. Each `$ref` is `#` or names an entry of the root's `$defs`, and none leads back to itself in place. */
  schema: JsonObject;
  /** What could not be understood, and is left out of `schema`. */
  faults: string[];
}

/**
 * Rewrites a schema of any draft, or of OpenAPI, in the one dialect that the rest of this server knows. With
 * `ignoresSiblings`, what stands beside a `$ref` decides nothing, as the drafts up to 7 have it.
 */
export function standardise(original: JsonObject, ignoresSiblings = false): Standard {
  const faults: string[] = [];
  const references = new References(original);

  function rewrite(given: unknown, where: string): unknown {
    if (typeof given === 'boolean') return given;
    if (!isJsonObject(given)) {
      faults.push(`${where} must be a schema`);
      return true;
    }
    // Zod writes "no value" in this way, in the union that it makes of an optional one.
    if (given.not === true || JSON.stringify(given.not) === '{}') return false;
    const { nullable, 'x-nullable': isAlsoNullable, ...node } = withNewKeywords(given);
    const kept = Object.entries(node).filter(([keyword, value]) => {
      const [wanted, fits] = ASSERTIONS.get(keyword) ?? ANNOTATIONS.get(keyword) ?? [];
      if (fits?.(value) === false) faults.push(`${where}/${keyword} must be ${wanted}`);
      const isIgnored = ignoresSiblings && typeof node.$ref === 'string' && keyword !== '$ref' && isAssertion(keyword);
      return fits?.(value) !== false && !isIgnored && !ADDRESSING.test(keyword);
    });
    const own = mapInner(Object.fromEntries(kept), (inner, steps) => rewrite(inner, `${where}/${steps}`));
    if (Array.isArray(own.anyOf) && own.anyOf.some(Boolean)) own.anyOf = own.anyOf.filter(Boolean);
    for (const keyword of ['type', 'required'])
      if (Array.isArray(own[keyword])) own[keyword] = [...new Set(own[keyword])];
    if (typeof own.$ref === 'string') {
      const ref = references.plainForm(own.$ref, given);
      if (ref === undefined) faults.push(`$ref "${own.$ref}" names nothing inside the schema`);
      if (ref === undefined) delete own.$ref;
      else own.$ref = ref;
    }
    return nullable === true || isAlsoNullable === true ? orNull(own) : own;
  }

  const root = rewrite(original, '');
  const schema = isJsonObject(root) ? root : { not: {} };
  const $defs: JsonObject = {};
  // Rewriting one target may find more, which this loop then reaches too.
  for (const [target, name] of references.targets) $defs[name] = rewrite(target, `/$defs/${name}`);
  if (references.targets.size === 0 && !references.namesRoot) return { schema, faults };
  if (references.targets.size > 0) schema.$defs = $defs;
  return { schema, faults: [...faults, ...breakLoops(schema)] };
}

function isType(name: unknown): boolean {
  return ALL_TYPES.some((type) => type === name);
}

/** One schema with the keywords of older drafts replaced. What is inside it stays as it is. */
function withNewKeywords(given: JsonObject): JsonObject {
  const { additionalItems, dependencies, $dynamicRef, $recursiveRef, ...node } = given;
  // Gemini's own dialect writes types in capitals.
  if (typeof node.type === 'string') node.type = node.type.toLowerCase();
  if (($dynamicRef ?? $recursiveRef) !== undefined) node.$ref ??= $dynamicRef ?? $recursiveRef;
  if (Array.isArray(node.items)) {
    if (node.items.length > 0) node.prefixItems = node.items;
    if (additionalItems === undefined) delete node.items;
    else node.items = additionalItems;
  }
  for (const [name, needs] of Object.entries(objectOf(dependencies))) {
    const keyword = Array.isArray(needs) || typeof needs === 'string' ? 'dependentRequired' : 'dependentSchemas';
    node[keyword] = { ...objectOf(node[keyword]), [name]: typeof needs === 'string' ? [needs] : needs };
  }
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (typeof node[flag] !== 'boolean') continue;
    const isExclusive = node[flag] && bound in node;
    if (isExclusive) node[flag] = node[bound];
    delete node[isExclusive ? bound : flag];
  }
  // In draft 3, and in much that is written by hand, a property says itself that it is required.
  if (typeof node.required === 'boolean') delete node.required;
  const marked = Object.entries(objectOf(node.properties)).filter(([, inner]) => child(inner, 'required') === true);
  if (marked.length > 0) node.required = [...namesOf(node.required), ...marked.map(([name]) => name)];
  return node;
}

function orNull(node: JsonObject): JsonObject {
  if (COMBINING.some((keyword) => keyword in node)) {
    const part = (asserts: boolean): JsonObject =>
      Object.fromEntries(Object.entries(node).filter(([keyword]) => isAssertion(keyword) === asserts));
    return { ...part(false), anyOf: [part(true), { type: 'null' }] };
  }
  return {
    ...node,
    ...(node.type !== undefined && { type: [...new Set([node.type, 'null'].flat())] }),
    ...(Array.isArray(node.enum) && { enum: [...new Set([...node.enum, null])] }),
  };
}

/**
 * Removes each `$ref` that leads back to itself with no step into the value, since checking it would never end. OpenAPI
 * documents have them where a base lists its variants, and each variant includes the base.
 */
function breakLoops(root: JsonObject): string[] {
  const faults: string[] = [];
  const [open, done] = [new Set<unknown>(), new Set<unknown>()];
  function visit(node: unknown): void {
    if (!isJsonObject(node) || done.has(node)) return;
    open.add(node);
    if (typeof node.$ref === 'string') {
      const target = resolveRef(root, node.$ref);
      if (open.has(target)) faults.push(`$ref "${node.$ref}" leads back to itself`);
      if (open.has(target)) delete node.$ref;
      else visit(target);
    }
    const { allOf, anyOf, oneOf, not, if: condition, then, else: otherwise, dependentSchemas } = node;
    [allOf, anyOf, oneOf, not, condition, then, otherwise, Object.values(objectOf(dependentSchemas))]
      .flat()
      .forEach(visit);
    open.delete(node);
    done.add(node);
  }
  [root, ...Object.values(objectOf(root.$defs))].forEach(visit);
  return faults;
}
