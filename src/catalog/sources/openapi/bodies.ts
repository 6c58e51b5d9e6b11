import type { JsonObject } from '../../../contract/fields.ts';
import { child, namesOf, objectOf } from '../../../base/values.ts';
import { type Document, wordsOf } from './document.ts';
import { readStyle } from './parameters.ts';
import { type Body, type Field, isJsonType } from './plan.ts';
import {
  areAll,
  behind,
  type Form,
  formsOf,
  isOpen,
  isReadOnly,
  keywordIn,
  propertyIn,
  propertyNamesOf,
  withoutNull,
} from './schemas.ts';

/** A body, and its part of the tool's schema. */
export interface OfferedBody {
  body: Body;
  properties: JsonObject;
  required: string[];
  /** The schema of the arguments that are not listed, which go in the body. False if there can be none. */
  others: unknown;
}

const PREFERRED: readonly Body['kind'][] = ['json', 'form', 'multipart', 'text', 'file'];
const PATH = 'The path of a file in the workspace, whose content is sent.';

/** Undefined if the operation takes no body. `taken` has the names of its parameters. */
export function readBody(
  document: Document,
  method: string,
  given: JsonObject,
  taken: readonly string[],
): OfferedBody | undefined {
  if (given.content == null && given.schema != null) throw new Error('its requestBody has a schema outside content');
  const chosen = choose(document, objectOf(given.content));
  if (chosen === undefined) return undefined;
  const { kind, type, schema, encoding } = chosen;
  const isRequired = given.required === true;
  const forms = kind === 'text' || kind === 'file' ? [] : formsOf(document, schema);
  const listed = propertiesOf(forms);
  const withheld = [...listed.keys()].filter((name) =>
    forms.some((form) => propertyIn(form, name).some((each) => isReadOnly(document, each))),
  );
  for (const name of withheld) listed.delete(name);
  const fields =
    kind === 'json' ? [] : [...listed].map(([name, each]) => readField(document, kind, name, each, encoding));
  for (const { name, isFile } of fields)
    listed.set(name, isFile ? asPaths(document, listed.get(name)) : withoutNull(listed.get(name)));
  const needed = [...listed.keys()].filter((name) => forms.every((form) => requiredIn(form).includes(name)));
  const others = forms.some(isOpen) && (keywordIn(forms.flat(), 'additionalProperties') || true);
  const body = { kind, type, isRequired, withheld, fields };

  if (isOneObject(forms) && ![...listed.keys()].some((name) => taken.includes(name))) {
    if (!isRequired) for (const name of needed) listed.set(name, noted(document, listed.get(name), NEEDED_WITH_OTHERS));
    const properties = Object.fromEntries(listed);
    // ASP.NET's documents call a body optional, though it refuses a request with none. So `{}` is sent if that is valid.
    const isAlwaysSent = isRequired || (kind === 'json' && needed.length === 0 && /^(?:POST|PUT|PATCH)$/.test(method));
    return {
      body: { ...body, isRequired: isAlwaysSent, names: [...listed.keys()].sort() },
      properties,
      required: isRequired ? needed : [],
      others,
    };
  }
  let whole = objectOf(schema);
  if (kind === 'file') whole = { type: 'string', description: `${PATH} It goes as ${type}.` };
  else if (kind === 'text')
    whole = noted(document, whole.type === 'string' ? whole : { type: 'string' }, `It goes as ${type}.`);
  else if (isOneObject(forms) || fields.some(({ isFile }) => isFile))
    whole = { type: 'object', properties: Object.fromEntries(listed), required: needed, additionalProperties: others };
  else if (kind !== 'json') whole = { type: 'object', ...whole };
  return {
    body: { ...body, names: undefined },
    properties: { body: noted(document, whole, wordsOf(given.description)) },
    required: isRequired ? ['body'] : [],
    others: false,
  };
}

const NEEDED_WITH_OTHERS = '(required, unless the request is to carry no data at all)';

type Chosen = Pick<Body, 'kind' | 'type'> & { schema: unknown; encoding: unknown };

/** Of the media types that the operation takes, the one that a model can best fill in. */
function choose(document: Document, content: JsonObject): Chosen | undefined {
  const usable = Object.entries(content).flatMap(([stated, media]): Chosen[] => {
    const { schema, encoding } = objectOf(media);
    const kind = kindOf(document, stated, schema);
    const type =
      stated.includes('*') && kind !== 'file' ? (kind === 'json' ? 'application/json' : 'text/plain') : stated;
    return kind === undefined ? [] : [{ kind, type, schema, encoding }];
  });
  const types = Object.keys(content);
  if (usable.length === 0 && types.length > 0)
    throw new Error(`its body is ${types.join(' or ')}, which cannot be written from arguments`);
  // Of a form's two encodings, only one can carry a file.
  const hasFiles = ({ kind, schema }: Chosen): boolean =>
    kind === 'multipart' &&
    [...propertiesOf(formsOf(document, schema)).values()].some((each) => isFiles(document, each));
  const rank = (each: Chosen): number =>
    hasFiles(each) ? 0.5 : PREFERRED.indexOf(each.kind) - Number(each.type === 'application/json');
  return usable.toSorted((a, b) => rank(a) - rank(b))[0];
}

function kindOf(document: Document, stated: string, schema: unknown): Body['kind'] | undefined {
  const type = stated.replace(/;.*/s, '').trim().toLowerCase();
  if (type === 'application/x-www-form-urlencoded') return 'form';
  if (type.startsWith('multipart/')) return type === 'multipart/form-data' ? 'multipart' : undefined;
  const forms = formsOf(document, schema);
  if (forms.some(isBinary)) return 'file';
  if (isJsonType(type) || (/^(?:\*|application)\/\*$/.test(type) && schema !== undefined)) return 'json';
  if (forms.some((form) => propertyNamesOf(form).length > 0 || keywordIn(form, 'items') !== undefined))
    // JSON is YAML too.
    return type.endsWith('yaml') ? 'json' : undefined;
  const isText = /^text\/|(?:xml|yaml|ndjson|jsonl|graphql|sql|jwt)$/.test(type);
  return isText || forms.some((form) => /^(?:byte|base64)$/.test(wordsOf(keywordIn(form, 'format')))) ? 'text' : 'file';
}

function isBinary(form: Form): boolean {
  const media = wordsOf(keywordIn(form, 'contentMediaType'));
  const isRaw = media !== '' && !/^text\/|json|xml/.test(media) && keywordIn(form, 'contentEncoding') === undefined;
  return isRaw || keywordIn(form, 'format') === 'binary' || keywordIn(form, 'type') === 'file';
}

const itemsOf = (document: Document, schema: unknown): Form[] =>
  formsOf(document, schema).flatMap((form) => formsOf(document, keywordIn(form, 'items')));

const isFiles = (document: Document, schema: unknown): boolean =>
  [...formsOf(document, schema), ...itemsOf(document, schema)].some(isBinary);

function asPaths(document: Document, schema: unknown): JsonObject {
  const description = wordsOf(keywordIn(formsOf(document, schema).flat(), 'description'));
  const path = { type: 'string', description: PATH };
  return noted(document, itemsOf(document, schema).some(isBinary) ? { type: 'array', items: path } : path, description);
}

function readField(document: Document, kind: Body['kind'], name: string, schema: unknown, encoding: unknown): Field {
  const given = objectOf(child(encoding, name));
  const media = wordsOf(
    keywordIn([...formsOf(document, schema), ...itemsOf(document, schema)].flat(), 'contentMediaType'),
  );
  const type = wordsOf(given.contentType) || media || undefined;
  // In 3.1 a file may have no schema at all, and only its encoding tells what it is.
  const isBare = formsOf(document, schema).every((form) => keywordIn(form, 'type') === undefined && form.length <= 1);
  const isFile = isFiles(document, schema) || (isBare && isBinary([{ contentMediaType: type }]));
  // OpenAPI 3.0 has these three ignored in a multipart body.
  const hasStyle =
    (given.style ?? given.explode ?? given.allowReserved) !== undefined &&
    (kind === 'form' || document.dialect !== '3.0');
  const style = hasStyle ? readStyle(document, name, 'query', given, schema) : undefined;
  return { name, isFile: kind === 'multipart' && isFile, type, style };
}

const requiredIn = (form: Form): string[] => [
  ...form.flatMap(({ required }) => namesOf(required)),
  ...propertyNamesOf(form).filter((name) => propertyIn(form, name).some((each) => child(each, 'required') === true)),
];

const namesIn = (form: Form): string[] => [...new Set([...propertyNamesOf(form), ...requiredIn(form)])];

/** The schema of each property that any of the forms has. */
function propertiesOf(forms: readonly Form[]): Map<string, unknown> {
  const joined = (keyword: string, all: readonly unknown[]): unknown =>
    all.length > 1 ? { [keyword]: all } : (all[0] ?? {});
  const schemaOf = (name: string): unknown => {
    const lists = forms.map((form) => propertyIn(form, name)).filter((list) => list.length > 0);
    const common = (lists[0] ?? []).filter((each) => lists.every((list) => list.includes(each)));
    if (common.length > 0) return joined('allOf', common);
    const alternatives = lists.map((list) => joined('allOf', list));
    return joined('anyOf', [...new Set(alternatives)]);
  };
  return new Map(forms.flatMap(namesIn).map((name) => [name, schemaOf(name)]));
}

/** Whether the body is an object with one list of properties. Its variants may differ in which of those they need. */
function isOneObject(forms: readonly Form[]): boolean {
  const lists = new Set(forms.map((form) => JSON.stringify(namesIn(form).sort())));
  const isObject = (form: Form): boolean =>
    [keywordIn(form, 'type') ?? 'object'].flat().includes('object') &&
    (propertyNamesOf(form).length > 0 || keywordIn(form, 'additionalProperties') === false);
  return areAll(forms) && lists.size === 1 && forms.every(isObject);
}

function noted(document: Document, schema: unknown, note: string): JsonObject {
  const own = child(schema, 'description') ?? child(behind(document, schema), 'description');
  const description = [...new Set([wordsOf(own), note])].filter(Boolean).join(' ');
  return { ...objectOf(schema), ...(description && { description }) };
}
