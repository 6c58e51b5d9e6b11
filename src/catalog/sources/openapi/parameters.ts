import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { isFraming, isHeaderName, isMethodOverride } from '../../../guards/network/guard.ts';
import { objectOf } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { type Document, wordsOf } from './document.ts';
import { isJsonType, type Location, overlap, type Parameter, STYLES, type Style } from './plan.ts';
import { formsOf, isOpen, propertyNamesOf, withoutNull } from './schemas.ts';

/** The names whose values come from the configuration, by where they go. No argument may set one. */
export type Configured = Record<Exclude<Location, 'path'>, readonly string[]>;

/** A parameter, and its part of the tool's schema. */
export interface Offered {
  parameter: Parameter;
  schema: JsonObject;
  isRequired: boolean;
}

/** OpenAPI has a parameter for one of the first three ignored. The service must be able to trust the last. */
const OWN_HEADERS = /^(?:accept|content-type|authorization|(?:accept|content)-encoding|cookie|toolbooth-.*)$/i;
const DELIMITED = ['spaceDelimited', 'pipeDelimited', 'tabDelimited'] as const;

export const PLACEHOLDER = /\{([^{}]+)\}/g;

const isLocation = (value: unknown): value is Location => typeof value === 'string' && Object.hasOwn(STYLES, value);

/** The parameters that a call may set. */
export function readParameters(
  document: Document,
  path: string,
  given: readonly JsonObject[],
  configured: Configured,
): Offered[] {
  const inPath = [...new Set([...path.matchAll(PLACEHOLDER)].map(([, name]) => name))];
  const declared = given.filter((each) => each.in !== 'path' || inPath.includes(wordsOf(each.name)));
  const undeclared = inPath
    .filter((name) => !declared.some((each) => each.in === 'path' && wordsOf(each.name) === name))
    .map((name) => ({ name, in: 'path', schema: { type: 'string' } }));
  return [...undeclared, ...declared].flatMap((each) => readParameter(document, each, configured) ?? []);
}

function readParameter(document: Document, given: JsonObject, configured: Configured): Offered | undefined {
  const [name, location] = [wordsOf(given.name), given.in];
  if (name === '') throw new Error('a parameter has no name');
  if (!isLocation(location))
    throw new Error(
      `the parameter ${quote(name)} is in ${quote(wordsOf(location))}, and not in the path, query, a header or a cookie`,
    );
  if (location !== 'path' && configured[location].some((own) => overlap(own, name))) return undefined;
  // A gateway may read `_` in a header's name as `-`.
  const header = name.replaceAll('_', '-');
  if (location === 'header' && (OWN_HEADERS.test(header) || isFraming(header) || isMethodOverride(header)))
    return undefined;
  if (location === 'header' && !isHeaderName(name)) throw new Error(`${quote(name)} cannot be the name of a header`);
  const [[type, media] = []] = Object.entries(objectOf(given.content));
  const stated = type === undefined ? given.schema : objectOf(media).schema;
  const isJson = type !== undefined && isJsonType(type);
  const { description, deprecated, example } = given;
  return {
    parameter: {
      name,
      in: location,
      argument: name,
      ...readStyle(document, name, location, type === undefined ? given : {}, stated),
      isJson,
      takesSlashes: location === 'path' && (given['x-multi-segment'] === true || given.allowReserved === true),
    },
    schema: {
      ...(isJson ? objectOf(stated) : withoutNull(stated)),
      ...(wordsOf(description) && { description: wordsOf(description) }),
      ...(deprecated === true && { deprecated }),
      ...(example !== undefined && { example }),
    },
    isRequired: location === 'path' || given.required === true,
  };
}

/** `given` is a parameter, or the `encoding` of a form's property. */
export function readStyle(
  document: Document,
  name: string,
  location: Location,
  given: JsonObject,
  schema: unknown,
): Style {
  const known = [...STYLES[location], ...(document.dialect === '2.0' ? DELIMITED : [])];
  const style = known.find((each) => each === (given.style ?? known[0]));
  if (style === undefined)
    throw new Error(
      `${quote(name)} has the style ${quote(wordsOf(given.style))}, which is not one for the ${location}`,
    );
  const forms = isJsonObject(schema) ? formsOf(document, schema) : [];
  const members = [...new Set(forms.flatMap(propertyNamesOf))].sort();
  return {
    style,
    explode: typeof given.explode === 'boolean' ? given.explode : style === 'form',
    allowReserved: location === 'query' && given.allowReserved === true,
    members: members.length > 0 && !forms.some(isOpen) ? members : undefined,
  };
}

/**
 * Adds `_` to the name of a parameter until it is its own, and none of `taken`. A `bind` ignores that character, so it still
 * covers every parameter of one name, which it would not if the location were put before it.
 */
export function withOwnNames(offered: readonly Offered[], taken: readonly string[]): Offered[] {
  const [stated, used] = [offered.map(({ parameter }) => parameter.name), new Set(taken)];
  const renamed = new Map<Offered, Offered>();
  for (const each of Object.keys(STYLES).flatMap((at) => offered.filter(({ parameter }) => parameter.in === at))) {
    const { parameter, schema } = each;
    let argument = parameter.name;
    while (used.has(argument) || (argument !== parameter.name && stated.includes(argument))) argument += '_';
    used.add(argument);
    if (argument === parameter.name) continue;
    const description = `${wordsOf(schema.description)} (the ${parameter.in} parameter ${parameter.name})`.trim();
    renamed.set(each, { ...each, parameter: { ...parameter, argument }, schema: { ...schema, description } });
  }
  return offered.map((each) => renamed.get(each) ?? each);
}
