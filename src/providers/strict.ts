import type { JsonObject } from '../contract/fields.ts';
import { formatPath } from '../schema/faults.ts';
import { type JsonType, itemShapes, keywordOf, memberShapes, type Shape, shapesOf } from '../schema/shapes.ts';
import { nodesOf } from '../schema/walk.ts';
import { type Changes, keepOnly } from './portable.ts';

export interface StrictRules {
  /** An optional property becomes a required one that takes null. */
  requiresAll: boolean;
  takes: (keyword: string, value: unknown) => boolean;
  /** Is given every part of a strict schema, and says which of the provider's own limits that is past. */
  whyRefused?: (nodes: readonly JsonObject[]) => string | undefined;
}

/** The schema has no strict form. The message follows a tool's name. */
export class NotStrict extends Error {}

const [MAX_DEPTH, MAX_PROPERTIES, MAX_VALUES] = [10, 5000, 1000];

const KEYWORDS_OF: Partial<Record<JsonType, RegExp>> = {
  string: /^(?:format|pattern|m..Length)$/,
  integer: /^(?:multipleOf|(?:exclusive)?m..imum)$/i,
  number: /^(?:multipleOf|(?:exclusive)?m..imum)$/i,
  array: /^(?:uniqueItems|m..Items)$/,
};

/**
 * A schema in which every object is closed. What strict mode cannot describe, such as a map, a tuple or a recursion, is
 * asked for as JSON text, which the normaliser decodes.
 */
export function strictSchema(root: JsonObject, rules: StrictRules, changes: Changes): JsonObject {
  const size = { properties: 0, values: 0 };

  function ofShapes(shapes: readonly Shape[], path: string[], above: readonly Shape[], isNullable = false): JsonObject {
    const description = keywordOf(shapes, 'description');
    const notes = keepOnly(
      {
        ...(description !== undefined && { description }),
        ...(keywordOf(shapes, 'default') !== undefined && { default: keywordOf(shapes, 'default') }),
      },
      (keyword) => keyword === 'description',
      changes,
    );
    const isText = shapes.some(({ types }) => types.has('string'));
    const forms = shapes.flatMap((shape) => {
      if (shape.types.size === 7) throw new NotStrict(`takes any JSON as ${formatPath(path)}`);
      return [...shape.types]
        .filter((type) => type !== 'integer' || !shape.types.has('number'))
        .map((type) => {
          try {
            return ofType(shape, type, path, above);
          } catch (error) {
            // Text is never decoded where text itself would do.
            if (!(error instanceof NotStrict) || isText) throw error;
            changes.add(`takes ${formatPath(path)} as JSON text`);
            return { type: 'string', description: `A JSON ${type}, written as text.` };
          }
        });
    });
    const all = [
      ...new Map(
        [...forms, ...(isNullable ? [{ type: 'null' }] : [])].map((form) => [JSON.stringify(form), form]),
      ).values(),
    ];
    const [only = { type: 'null' }, other]: JsonObject[] = all;
    const said = [notes.description, other === undefined && only.description].filter(Boolean).join(' ');
    return { ...(other === undefined ? only : { anyOf: all }), ...(said && { description: said }) };
  }

  function ofType(shape: Shape, type: JsonType, path: string[], above: readonly Shape[]): JsonObject {
    const stated = Object.entries(Object.assign({}, ...shape.parts)).filter(([keyword]) =>
      KEYWORDS_OF[type]?.test(keyword),
    );
    const own = { type, ...keepOnly(Object.fromEntries(stated), rules.takes, changes) };
    if (type !== 'object' && type !== 'array') {
      const values = shape.values?.filter((value) => typeof value === (type === 'integer' ? 'number' : type));
      size.values += values?.length ?? 0;
      return values?.length ? { ...own, enum: values } : own;
    }
    const isOpen =
      shape.keyword('properties') === undefined || (shape.names.size === 0 && shape.keyword('additionalProperties'));
    const isOdd = type === 'object' ? isOpen || shape.keyword('patternProperties') : shape.keyword('prefixItems');
    if (
      isOdd ||
      shape.values ||
      above.includes(shape) ||
      above.length >= MAX_DEPTH ||
      size.properties > MAX_PROPERTIES
    ) {
      throw new NotStrict(`has a map, a tuple or a recursion as ${formatPath(path) || 'its root'}`);
    }
    if (type === 'array') return { ...own, items: ofShapes(shape.item(0), path, [...above, shape]) };
    if (shape.keyword('additionalProperties'))
      changes.add(`takes further names in ${formatPath(path) || 'its root'}, which a strict model cannot give`);
    const names = [...shape.names];
    size.properties += names.length;
    const member = (name: string): JsonObject =>
      ofShapes(
        shape.member(name) ?? [],
        [...path, name],
        [...above, shape],
        rules.requiresAll && !shape.required.includes(name),
      );
    const required = names.filter((name) => rules.requiresAll || shape.required.includes(name));
    return {
      type,
      properties: Object.fromEntries(names.map((name) => [name, member(name)])),
      required,
      additionalProperties: false,
    };
  }

  const [top] = shapesOf(root);
  if (top === undefined) throw new NotStrict('takes no value');
  const strict = ofType(top, 'object', [], []);
  if (size.properties > MAX_PROPERTIES || size.values > MAX_VALUES)
    throw new NotStrict(`has over ${MAX_PROPERTIES} properties or ${MAX_VALUES} listed values`);
  const refusal = rules.whyRefused?.(nodesOf(strict));
  if (refusal !== undefined) throw new NotStrict(refusal);
  return typeof root.description === 'string' ? { ...strict, description: root.description } : strict;
}

/**
 * Throws if an optional property also takes null. A model that must write every property could not leave that one out, so
 * an update of one field would clear the others. There is no doubt only where this server would fill in null anyway.
 */
export function refuseAmbiguousNull(root: JsonObject, fillsDefaults: boolean): void {
  const seen = new Set<Shape>();

  function visit(shapes: readonly Shape[], path: string[]): void {
    if (shapes.every((shape) => seen.has(shape))) return;
    for (const shape of shapes) seen.add(shape);
    const owners = shapes.filter(({ types }) => types.has('object'));
    for (const name of new Set(owners.flatMap(({ names }) => [...names]))) {
      const member = memberShapes(owners, name) ?? [];
      // The branches of a union at the root become one object, which has the names of them all.
      const isOptional = owners.some(
        ({ names, required }) => (path.length === 0 || names.has(name)) && !required.includes(name),
      );
      const isSameAsAbsent = fillsDefaults && keywordOf(member, 'default') === null;
      if (isOptional && !isSameAsAbsent && member.some((shape) => shape.suits(null)))
        throw new NotStrict(`takes null as ${formatPath([...path, name])}, which a strict model could not leave out`);
      visit(member, [...path, name]);
    }
    visit(itemShapes(shapes, 0), path);
  }
  visit(shapesOf(root), []);
}
