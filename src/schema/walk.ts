import { child, mapValues, objectOf } from '../base/values.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';

// Only these keywords hold schemas. Knowing them keeps a property named `secret` or `default` apart from the keyword.
const HOLDS_SCHEMAS = new Set([
  'items',
  'prefixItems',
  'unevaluatedItems',
  'contains',
  'additionalProperties',
  'unevaluatedProperties',
  'propertyNames',
  'allOf',
  'anyOf',
  'oneOf',
  'not',
  'if',
  'then',
  'else',
]);
const NAMES_SCHEMAS = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs']);

/** A copy of a schema with `change` applied to each schema that it holds directly. `steps` leads to that one. */
export function mapInner(schema: JsonObject, change: (inner: unknown, steps: string) => unknown): JsonObject {
  return mapValues(schema, (value, keyword) => {
    if (NAMES_SCHEMAS.has(keyword))
      return mapValues(objectOf(value), (inner, name) => change(inner, `${keyword}/${name}`));
    if (!HOLDS_SCHEMAS.has(keyword)) return value;
    return Array.isArray(value) ? value.map((inner, at) => change(inner, `${keyword}/${at}`)) : change(value, keyword);
  });
}

/** A copy of a schema with `change` applied to it and to every schema inside it, innermost first. */
export function mapSchema(schema: JsonObject, change: (node: JsonObject) => JsonObject): JsonObject {
  return change(mapInner(schema, (inner) => (isJsonObject(inner) ? mapSchema(inner, change) : inner)));
}

/** A schema and every schema inside it, innermost first. */
export function nodesOf(schema: JsonObject): JsonObject[] {
  const nodes: JsonObject[] = [];
  function visit(node: unknown): void {
    if (Array.isArray(node)) node.forEach(visit);
    if (!isJsonObject(node)) return;
    for (const keyword in node) {
      if (HOLDS_SCHEMAS.has(keyword)) visit(node[keyword]);
      else if (NAMES_SCHEMAS.has(keyword)) visit(Object.values(objectOf(node[keyword])));
    }
    nodes.push(node);
  }
  visit(schema);
  return nodes;
}

/** What a `$ref` names in a schema that has been standardised. */
export function resolveRef(root: JsonObject, ref: string): unknown {
  return pointerSteps(ref).reduce<unknown>(child, root);
}

export function pointerSteps(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
