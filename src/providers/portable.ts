import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { shapesOf } from '../schema/shapes.ts';
import { mapSchema, nodesOf } from '../schema/walk.ts';
import { child, listOf, mapValues, namesOf, objectOf } from '../base/values.ts';

/** What an export had to change, to follow a tool's name in a sentence. */
export type Changes = Set<string>;

/** The changes that every provider needs. The result accepts whatever the original does, and calls are checked against that. */
export function portable(original: JsonObject, changes: Changes): JsonObject {
  return mapSchema(withPlainRoot(withRootInDefs(original), changes), (given) => {
    const node = withoutBooleans(given);
    const { items, ...rest } = node;
    if (isJsonObject(items) || ![node.type].flat().includes('array')) return node;
    if (node.prefixItems === undefined) changes.add('has an array with no items, which now takes any');
    return { ...rest, items: items === false && node.prefixItems ? { anyOf: node.prefixItems } : {} };
  });
}

/** Providers and older MCP clients take only an object as a property's schema. */
function withoutBooleans(node: JsonObject): JsonObject {
  if (node.properties === undefined) return node;
  const possible = Object.entries(objectOf(node.properties)).filter(([, inner]) => inner !== false);
  return { ...node, properties: mapValues(Object.fromEntries(possible), objectOf) };
}

/** A reference to the root comes to name a copy of it, which no later change moves. */
function withRootInDefs(original: JsonObject): JsonObject {
  if (!nodesOf(original).some(({ $ref }) => $ref === '#')) return original;
  const { $defs, ...root } = mapSchema(original, (node) =>
    node.$ref === '#' ? { ...node, $ref: '#/$defs/_0' } : node,
  );
  return { ...root, $defs: { ...objectOf($defs), _0: root } };
}

const NOT_AT_THE_ROOT = ['oneOf', 'anyOf', 'allOf', '$ref', 'not', 'enum', 'if'];

function withPlainRoot(root: JsonObject, changes: Changes): JsonObject {
  if (!NOT_AT_THE_ROOT.some((keyword) => keyword in root))
    return { ...root, type: 'object', properties: objectOf(root.properties) };
  const shapes = shapesOf(root);
  const joined = (keyword: string, schemas: unknown[]): unknown => {
    const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
    return distinct.length > 1 ? { [keyword]: distinct } : (distinct[0] ?? {});
  };
  const stated = (parts: readonly JsonObject[], name: string): unknown[] =>
    parts
      .flatMap((part) => [part, part.then, part.else])
      .flatMap((part) => child(child(part, 'properties'), name) ?? []);
  const names = [...new Set(shapes.flatMap((shape) => [...shape.names]))];
  const forms = (name: string): unknown[] =>
    shapes.filter((shape) => shape.names.has(name)).map(({ parts }) => joined('allOf', stated(parts, name)));
  const required = names.filter((name) => shapes.every((shape) => shape.required.includes(name)));
  const choice = shapes.map((shape) => `{${[...shape.names].join(', ')}}`).join(' or ');
  const description = [root.description, shapes.length > 1 && `Give one of these sets of arguments: ${choice}.`]
    .filter(Boolean)
    .join(' ');
  changes.add('has a union or a condition at its root, which became one object');
  return {
    type: 'object',
    ...(description && { description }),
    properties: Object.fromEntries(names.map((name) => [name, joined('anyOf', forms(name))])),
    ...(required.length > 0 && { required }),
    ...(root.$defs !== undefined && { $defs: root.$defs }),
  };
}

export function renamed(schema: JsonObject, names: ReadonlyMap<string, string>, changes: Changes): JsonObject {
  const nameOf = (name: string): string => {
    if (names.has(name))
      changes.add(`has the argument ${JSON.stringify(name)}, which is offered as ${names.get(name)}`);
    return names.get(name) ?? name;
  };
  return mapSchema(schema, (node) =>
    mapValues(node, (value, keyword) => {
      if (keyword === 'required') return namesOf(value).map(nameOf);
      return keyword === 'properties'
        ? Object.fromEntries(Object.entries(objectOf(value)).map(([name, each]) => [nameOf(name), each]))
        : value;
    }),
  );
}

/** What a provider cannot take as a keyword, the model can still read. */
const WORTH_SAYING =
  /^(?:default|format|pattern|multipleOf|uniqueItems|(?:exclusive)?m(?:in|ax)(?:imum|Length|Items|Properties))$/i;

/** The keywords that `takes` accepts, with the useful ones among the rest moved into the description. */
export function keepOnly(
  node: JsonObject,
  takes: (keyword: string, value: unknown) => boolean,
  changes: Changes,
): JsonObject {
  const entries = Object.entries(node);
  const said = entries.filter(([keyword, value]) => !takes(keyword, value) && WORTH_SAYING.test(keyword));
  if (said.some(([keyword]) => keyword !== 'default'))
    changes.add('has constraints that are now only in its descriptions');
  const note =
    said.length > 0 && `(${said.map(([keyword, value]) => `${keyword}: ${JSON.stringify(value)}`).join(', ')})`;
  const description = [node.description, note].filter(Boolean).join(' ');
  return {
    ...Object.fromEntries(entries.filter(([keyword, value]) => takes(keyword, value))),
    ...(description && { description }),
  };
}

/** `allOf` as one schema that accepts at least as much. */
export function withoutAllOf({ allOf, ...node }: JsonObject): JsonObject {
  const parts = [...listOf(allOf).map(objectOf), node];
  const [properties, required] = [
    parts.flatMap((part) => Object.entries(objectOf(part.properties))),
    parts.flatMap((part) => namesOf(part.required)),
  ];
  if (parts.length === 1) return node;
  return {
    ...Object.assign({}, ...parts),
    ...(properties.length > 0 && { properties: Object.fromEntries(properties) }),
    ...(required.length > 0 && { required: [...new Set(required)] }),
  };
}
