import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { approximate, writeExactly } from '../base/text/numbers.ts';
import { standardise } from './dialects.ts';
import { keywordOf, memberShapes, shapesOf, typeOf } from './shapes.ts';
import { mapSchema, nodesOf } from './walk.ts';
import { listOf, namesOf, objectOf } from '../base/values.ts';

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
  const plain = mapSchema(schema, (node) => {
    const conditions = ['not', 'if'].filter((keyword) => keyword in node && !isCertain(node[keyword]));
    // A provider would round a long number in the schema, and the model would then write another.
    const values = ['enum', 'const', 'default', 'examples'].filter(
      (keyword) => approximate(node[keyword]) !== node[keyword],
    );
    return described(node, [...conditions, ...values, ...impossible(node)]);
  });
  // To OpenAPI, a property that is read-only is required only in answers.
  const hasReadOnly = nodesOf(plain).some(({ readOnly }) => readOnly === true);
  const forRequests = (node: JsonObject): JsonObject => {
    if (!hasReadOnly || node.required === undefined) return node;
    const isSent = (name: string): boolean => keywordOf(memberShapes(shapesOf(plain, node), name), 'readOnly') !== true;
    return { ...node, required: namesOf(node.required).filter(isSent) };
  };
  const { properties, ...loose } = mapSchema(plain, (node) => loosened(forRequests(node)));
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
  return node;
}

/** Keywords that no value could meet, such as a list's `enum` that is meant for its items. No server goes by them. */
function impossible({ type, enum: values, propertyNames }: JsonObject): string[] {
  const allows = (types: unknown, value: unknown): boolean =>
    [types ?? typeOf(value)]
      .flat()
      .some((each) => each === typeOf(value) || (each === 'number' && typeof value === 'number'));
  const listed = listOf(values).filter((value) => value !== null);
  return [
    ...(listed.length > 0 && !listed.some((value) => allows(type, value)) ? ['enum'] : []),
    ...(allows(objectOf(propertyNames).type, '') ? [] : ['propertyNames']),
  ];
}

/** The schema with these keywords moved into its description. */
function described(node: JsonObject, keywords: readonly string[]): JsonObject {
  const moved = { ...node };
  for (const keyword of keywords.filter((name) => name in node)) {
    const value = node[keyword];
    moved.description = noted(moved, `${keyword}: ${typeof value === 'string' ? value : writeExactly(value)}`);
    delete moved[keyword];
  }
  return moved;
}

function noted({ description }: JsonObject, note: string): string {
  return [description, `(${note})`].filter(Boolean).join(' ');
}
