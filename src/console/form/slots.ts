import { child, type JsonObject, listOf, objectOf } from '../../contract/fields.ts';

// What a form needs to know of a JSON Schema. The server validates, so a keyword that does not change the fields is ignored here.

export type Kind = 'text' | 'number' | 'choice' | 'list' | 'object';

/** One of the forms that a value may take. */
export interface Variant {
  kind: Kind;
  title: string;
  choices: readonly unknown[];
  node: JsonObject;
}

/** The place of one value. */
export interface Slot {
  variants: readonly Variant[];
  isNullable: boolean;
  /** The server never shows its value, and keeps it if an edit leaves it out. */
  isSecret: boolean;
  /** It is no secret to the server, but is hidden as it is typed. */
  isPassword: boolean;
  description: string | undefined;
  fallback: unknown;
  root: JsonObject;
}

const [MAX_DEPTH, MAX_VARIANTS] = [8, 32];
const TITLES: Readonly<Record<Kind, string>> = {
  text: 'Text',
  number: 'Number',
  choice: 'Choice',
  list: 'List',
  object: 'Object',
};
const KINDS: Readonly<Record<string, Kind>> = {
  string: 'text',
  number: 'number',
  integer: 'number',
  boolean: 'choice',
  array: 'list',
  object: 'object',
};

function merged(one: JsonObject, other: JsonObject): JsonObject {
  const [first, second] = [objectOf(one.properties), objectOf(other.properties)];
  const both = (name: string): [string, unknown] => [
    name,
    { allOf: [child(first, name) ?? {}, child(second, name) ?? {}] },
  ];
  const properties = Object.fromEntries(Object.keys({ ...first, ...second }).map(both));
  return {
    ...other,
    ...one,
    ...(one.properties !== undefined && other.properties !== undefined && { properties }),
    required: [...listOf(one.required), ...listOf(other.required)],
  };
}

/** The schema as alternatives, each with its `$ref` and `allOf` folded in. */
function alternativesOf(schema: unknown, root: JsonObject, depth = 0): JsonObject[] {
  const { $ref: reference, allOf, anyOf, oneOf, ...node } = objectOf(schema);
  if (depth > MAX_DEPTH) return [node];
  const steps = typeof reference === 'string' && reference.startsWith('#') ? reference.split('/').slice(1) : undefined;
  const target = steps
    ?.map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<unknown>(child, root);
  const groups = [...[target ?? [], listOf(allOf)].flat().map((part) => [part]), listOf(anyOf), listOf(oneOf)];
  return groups
    .filter((group) => group.length > 0)
    .map((group) => group.flatMap((part) => alternativesOf(part, root, depth + 1)))
    .reduce(
      (all, group) => all.flatMap((one) => group.map((other) => merged(one, other))).slice(0, MAX_VARIANTS),
      [node],
    );
}

function typesOf(node: JsonObject): unknown[] {
  if (node.type !== undefined) return [node.type].flat();
  if (node.properties !== undefined) return ['object'];
  return node.items === undefined ? ['string', 'number', 'boolean', 'array', 'object', 'null'] : ['array'];
}

export const looseVariant = (kind: Kind): Variant => ({ kind, title: TITLES[kind], choices: [], node: {} });

export const namesIn = ({ node }: Variant): string[] => Object.keys(objectOf(node.properties));

/** An object is named by its title, by the constant that tells it from the others, or by its fields. */
function titleOf(kind: Kind, node: JsonObject, root: JsonObject): string {
  if (kind !== 'object') return TITLES[kind];
  const fields = Object.entries(objectOf(node.properties));
  const constant = fields.map(([, field]) => constantIn(field, root)).find((value) => typeof value === 'string');
  const names = fields.slice(0, 3).map(([name]) => name);
  return constant ?? (typeof node.title === 'string' ? node.title : names.join(', ') || TITLES.object);
}

function constantIn(schema: unknown, root: JsonObject): unknown {
  const [only, ...others] = alternativesOf(schema, root).flatMap((node) =>
    'const' in node ? [node.const] : listOf(node.enum),
  );
  return others.length === 0 ? only : undefined;
}

export function slotOf(schema: unknown, root: JsonObject, isInSecret = false): Slot {
  const nodes = alternativesOf(schema, root);
  const [variants, choices]: [Variant[], unknown[]] = [[], []];
  for (const node of nodes) {
    const listed = 'const' in node ? [node.const] : listOf(node.enum);
    choices.push(...listed);
    for (const type of listed.length > 0 ? [] : typesOf(node)) {
      const kind = KINDS[String(type)];
      if (type === 'null') choices.push(null);
      else if (kind === 'choice') choices.push(true, false);
      else if (kind) variants.push({ kind, title: titleOf(kind, node, root), choices: [], node });
    }
  }
  const named = [...new Set(choices)].filter((choice) => choice !== null);
  const isBoolean = named.every((choice) => typeof choice === 'boolean');
  const listed = { ...looseVariant('choice'), choices: named, ...(isBoolean && { title: 'True or false' }) };
  if (named.length > 0 || variants.length === 0) variants.splice(isBoolean ? 2 : 0, 0, listed);
  // Alternatives that differ only in their limits have the same fields.
  const looks = variants.map((each) => JSON.stringify([each.title, namesIn(each)]));
  return {
    variants: variants.filter((_, at) => looks.indexOf(looks[at] ?? '') === at),
    isNullable: choices.includes(null),
    isSecret: isInSecret || nodes.some((node) => node.secret === true),
    isPassword: nodes.some((node) => node.format === 'password'),
    description: nodes.map((node) => node.description).find((text) => typeof text === 'string'),
    fallback: nodes.find((node) => 'default' in node)?.default,
    root,
  };
}

export function memberSlot({ root, isSecret }: Slot, { node }: Variant, name: string): Slot {
  const other = node.additionalProperties ?? Object.values(objectOf(node.patternProperties))[0];
  return slotOf(child(node.properties, name) ?? other, root, isSecret);
}

export const itemSlot = ({ root, isSecret }: Slot, { node }: Variant, at: number): Slot =>
  slotOf(listOf(node.prefixItems)[at] ?? node.items, root, isSecret);

export const requires = ({ node }: Variant, name: string): boolean => listOf(node.required).includes(name);

/** Whether a person would add fields of their own to the object. */
export const takesOthers = ({ node }: Variant): boolean =>
  node.patternProperties !== undefined || Boolean(node.additionalProperties ?? node.properties === undefined);

/** Which variant an object is of: the one whose constants it has, and most of whose fields. */
export function variantFor(value: JsonObject, slot: Slot): number {
  const fit = (variant: Variant): number =>
    Object.entries(objectOf(variant.node.properties)).reduce((sum, [name, field]) => {
      const [constant, given] = [constantIn(field, slot.root), child(value, name)];
      if (given === undefined) return sum - (requires(variant, name) ? 1 : 0);
      return sum + (constant === undefined || constant === given ? 1 : -1000);
    }, 0);
  const fits = slot.variants.map((variant) => (variant.kind === 'object' ? fit(variant) : -Infinity));
  return fits.indexOf(Math.max(...fits));
}
