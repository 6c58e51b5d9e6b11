import type { JsonObject } from '../../../contract/fields.ts';
import { mapValues, namesOf, objectOf } from '../../../base/values.ts';
import { wordsOf } from './document.ts';

const [FORM, MULTIPART] = ['application/x-www-form-urlencoded', 'multipart/form-data'];
const DELIMITED = new Map([
  ['ssv', 'spaceDelimited'],
  ['tsv', 'tabDelimited'],
  ['pipes', 'pipeDelimited'],
]);

/** The `servers` that a Swagger document means. With no host, the address is relative to the document's own. */
export function swaggerServers({ host, basePath, schemes }: JsonObject, address: URL): JsonObject[] {
  const listed = namesOf(schemes);
  const own = address.protocol === 'http:' && address.host === host && (listed.length === 0 || listed.includes('http'));
  const scheme = own || (listed.includes('http') && !listed.includes('https')) ? 'http' : 'https';
  return [{ url: `${wordsOf(host) && `${scheme}://${wordsOf(host)}`}/${wordsOf(basePath).replace(/^\//, '')}` }];
}

/** A Swagger operation as OpenAPI 3 would have it. Its `parameters` include those of its path, each resolved and with `in` in lower case. */
export function fromSwagger(root: JsonObject, operation: JsonObject, parameters: readonly JsonObject[]): JsonObject {
  const consumes = namesOf(operation.consumes ?? root.consumes);
  const content = Object.fromEntries(namesOf(operation.produces ?? root.produces).map((type) => [type, {}]));
  const body = parameters.find((each) => each.in === 'body');
  const fields = parameters.filter((each) => each.in === 'formdata');
  if (body && fields.length > 0) throw new Error('it has both a body and formData parameters');
  return {
    ...operation,
    parameters: parameters
      .filter((each) => each.in !== 'body' && each.in !== 'formdata')
      .map((each) => ({ ...each, ...styleOf(each), schema: schemaOf(each) })),
    requestBody: body ? wholeBody(body, consumes) : formBody(fields, consumes),
    responses: mapValues(objectOf(operation.responses), (each) => ({ ...objectOf(each), content })),
  };
}

function wholeBody({ schema, required, description }: JsonObject, consumes: readonly string[]): JsonObject {
  const types = consumes.length > 0 ? consumes : ['application/json'];
  return { required, description, content: Object.fromEntries(types.map((type) => [type, { schema }])) };
}

function formBody(fields: readonly JsonObject[], consumes: readonly string[]): JsonObject | undefined {
  if (fields.length === 0) return undefined;
  const hasFile = fields.some(({ type, items }) => (objectOf(items).type ?? type) === 'file');
  const isMultipart = hasFile || (consumes.includes(MULTIPART) && !consumes.includes(FORM));
  const byName = (some: readonly JsonObject[], make: (field: JsonObject) => unknown): JsonObject =>
    Object.fromEntries(some.map((field) => [wordsOf(field.name), make(field)]));
  const required = fields.filter((field) => field.required === true).map(({ name }) => wordsOf(name));
  const lists = fields.filter(({ type }) => type === 'array');
  const schema = { type: 'object', properties: byName(fields, schemaOf), required };
  return {
    required: required.length > 0,
    content: { [isMultipart ? MULTIPART : FORM]: { schema, encoding: byName(lists, styleOf) } },
  };
}

function styleOf({ collectionFormat }: JsonObject): JsonObject {
  return { style: DELIMITED.get(wordsOf(collectionFormat)), explode: collectionFormat === 'multi' };
}

/** A Swagger parameter is its own schema. */
function schemaOf(parameter: JsonObject): unknown {
  const { name: _name, in: _in, required: _required, allowEmptyValue: _empty, schema, ...own } = parameter;
  return schema ?? own;
}
