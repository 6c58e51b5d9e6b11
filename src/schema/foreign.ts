import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { standardise } from './dialects.ts';
import { child, listOf, mapSchema, namesOf, nodesOf, objectOf } from './walk.ts';

/** The keywords that every validator reads alike. Under `not` or `if`, any other could turn a valid value away. */
const CERTAIN = /^(?:type|const|enum|required|properties|items|allOf|anyOf|not|m..(?:imum|Items|Properties))$/;

/**
 * Another server's schema, as this one offers and checks it. It accepts whatever the original does. What cannot be checked
 * here exactly as it is there moves into a description, or is left out, and that server still checks it.
 */
export function foreignSchema(original: JsonObject): JsonObject {
  // The root is an object in every call, whatever else the schema would allow.
  const isObject = namesOf([original.type ?? 'object'].flat()).some((type) => /^object$/i.test(type));
  const { nullable: _nullable, 'x-nullable': _also, ...root } = original;
  const { schema, faults } = standardise(root, /draft-0\d/.test(String(original.$schema)));
  const isCertain = (inner: unknown): boolean =>
    faults.length === 0 &&
    nodesOf(objectOf(inner)).every((node) => Object.keys(node).every((key) => CERTAIN.test(key)));
  const plain = mapSchema(schema, (node) =>
    described(
      node,
      ['not', 'if'].filter((keyword) => keyword in node && !isCertain(node[keyword])),
    ),
  );
  const { properties, ...loose } = mapSchema(plain, loosened);
  return {
    ...loose,
    ...(isObject && { type: 'object' }),
    ...(schema.properties !== undefined && { properties: objectOf(properties) }),
  };
}

/** Servers differ on what a format allows, and the standard makes it only a note. */
export function withoutFormats(schema: JsonObject): JsonObject {
  return mapSchema(schema, ({ format: _format, ...node }) => node);
}

function loosened(given: JsonObject): JsonObject {
  // `secret` would let a stranger hide an argument from approvers, and a stranger's pattern could hold this server's CPU.
  const { secret: _secret, aliases: _aliases, 'x-mcp-header': _header, ...stated } = described(given, ['pattern']);
  // These count the parts that matched, and more parts match now.
  const { oneOf, maxContains: _most, unevaluatedProperties: _others, unevaluatedItems: _rest, ...counted } = stated;
  const { patternProperties, ...node } = counted;
  if (oneOf !== undefined && node.anyOf === undefined) node.anyOf = oneOf;
  else if (oneOf !== undefined) node.allOf = [...listOf(node.allOf), { anyOf: oneOf }];
  if (isJsonObject(patternProperties)) {
    const others = node.additionalProperties ?? true;
    const forms = [...Object.values(patternProperties), others].filter(Boolean);
    node.additionalProperties = others === true || (forms.length > 1 ? { anyOf: forms } : (forms[0] ?? false));
    node.description = noted(node, `names matching ${Object.keys(patternProperties).join(' or ')}`);
  }
  // Generators write a free-form object in this way.
  if (node.additionalProperties !== false && Object.keys(objectOf(node.properties)).length === 0)
    delete node.properties;
  // To OpenAPI, a property that is read-only is required only in answers.
  if (node.required !== undefined)
    node.required = namesOf(node.required).filter((name) => child(child(node.properties, name), 'readOnly') !== true);
  // A long number is checked as the nearest double, which may be the bound itself.
  for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (!(Math.abs(Number(node[exclusive])) > Number.MAX_SAFE_INTEGER)) continue;
    node[bound] = node[exclusive];
    delete node[exclusive];
  }
  return node;
}

/** The schema with these keywords moved into its description. */
function described(node: JsonObject, keywords: readonly string[]): JsonObject {
  const moved = { ...node };
  for (const keyword of keywords.filter((name) => name in node)) {
    const value = node[keyword];
    moved.description = noted(moved, `${keyword}: ${typeof value === 'string' ? value : JSON.stringify(value)}`);
    delete moved[keyword];
  }
  return moved;
}

function noted({ description }: JsonObject, note: string): string {
  return [description, `(${note})`].filter(Boolean).join(' ');
}
