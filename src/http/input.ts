import type { FastifyInstance, FastifyRequest, FastifySchemaCompiler } from 'fastify';
import type { TSchema } from 'typebox';
import { messageOf, RequestError } from '../contract/errors.ts';
import { ATTRIBUTE_PREFIX, type JsonObject } from '../contract/fields.ts';
import type { LimitSettings } from '../contract/settings.ts';
import { OverLimit, parseInput } from '../schema/limits.ts';
import { type Checked, invalid, type Validator, validatorFor } from '../schema/validator.ts';
import { JsonDepthError } from '../base/text/json.ts';
import { approximate } from '../base/text/numbers.ts';
import { child, objectOf } from '../base/values.ts';
import { receiveBodies } from './body.ts';
import { unsupportedMediaType } from './problem.ts';

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;
const UTF8 = new TextDecoder('utf-8', { fatal: true });

export function textOf(bytes: Uint8Array, what: string): string {
  try {
    return UTF8.decode(bytes);
  } catch {
    throw new RequestError('invalid_json', `${what} is not valid UTF-8.`);
  }
}

export function jsonOf(text: string, what: string, maxDepth: number): unknown {
  try {
    return parseInput(text, maxDepth);
  } catch (error) {
    if (error instanceof OverLimit) throw new RequestError('body_too_large', `${what} ${error.message}.`);
    if (error instanceof JsonDepthError) throw new RequestError('json_too_deep', `${what}'s ${error.message}.`);
    throw new RequestError('invalid_json', `${what} is not valid JSON: ${messageOf(error)}.`);
  }
}

function readBody({ headers }: FastifyRequest, bytes: Buffer, maxDepth: number): unknown {
  // An optional body may be left out, whatever type the client gives to nothing.
  if (bytes.length === 0) return undefined;
  if (!JSON_TYPE.test(headers['content-type'] ?? '')) throw unsupportedMediaType(headers['content-type']);
  if (!/^(?:identity)?$/i.test(headers['content-encoding'] ?? '')) {
    throw new RequestError('unsupported_media_type', 'The body must not be compressed. Remove Content-Encoding.');
  }
  const body = jsonOf(textOf(bytes, 'The body'), 'The body', maxDepth);
  // Such a client has rounded its long numbers already. As doubles they are refused, where they would pass for exact.
  return /;\s*numbers=doubles\b/i.test(headers['content-type'] ?? '') ? approximate(body) : body;
}

/** Gathers each `attributes.NAME` into `attributes`. They are not normalised, so that `007` and empty text stay as they are. */
function checkFilter(validator: Validator, query: JsonObject): Checked<unknown> {
  if (query.attributes !== undefined)
    return { ok: false, faults: [{ path: ['attributes'], problem: 'needs a name; write attributes.NAME=VALUE' }] };
  const isAttribute = ([name]: [string, unknown]): boolean => name.startsWith(ATTRIBUTE_PREFIX);
  const given = Object.entries(query).filter(isAttribute);
  const repeated = given.find(([, value]) => Array.isArray(value));
  if (repeated) return { ok: false, faults: [{ path: [repeated[0]], problem: 'is given twice; give it one value' }] };
  const rest = validator.normalise(Object.fromEntries(Object.entries(query).filter((entry) => !isAttribute(entry))));
  if (!rest.ok || given.length === 0) return rest;
  const attributes = Object.fromEntries(given.map(([name, value]) => [name.slice(ATTRIBUTE_PREFIX.length), value]));
  return validator.check({ ...objectOf(rest.value), attributes });
}

/** A query is text, so it is normalised. A body is only checked: a tool's arguments are in it, and no route may touch them. */
const compileValidator: FastifySchemaCompiler<TSchema> = ({ schema, httpPart }) => {
  // Headers are listed for the OpenAPI document. The pipeline checks them, for every door alike.
  if (httpPart === 'headers') return () => true;
  const validator = validatorFor(schema);
  const subject = { querystring: 'query', params: 'path' }[httpPart ?? ''] ?? 'body';
  const isFilter = child(child(schema, 'properties'), 'attributes') !== undefined;
  const checkQuery = (given: unknown): Checked<unknown> =>
    isFilter ? checkFilter(validator, objectOf(given)) : validator.normalise(given);
  return (given: unknown) => {
    const checked = subject === 'query' ? checkQuery(given) : validator.check(given ?? {});
    return checked.ok ? { value: checked.value } : { error: invalid(subject, checked.faults) };
  };
};

/** Replaces Fastify's parsers and validator, which turn null into 0 and drop unknown names, in this scope alone. */
export function readInputStrictly(scope: FastifyInstance, limits: LimitSettings): void {
  receiveBodies(scope, (bytes, request) => readBody(request, bytes, limits.json_depth));
  scope.addHook('onRoute', (route) => {
    route.bodyLimit = limits.body_bytes;
  });
  scope.setValidatorCompiler(compileValidator);
  scope.setSerializerCompiler(() => JSON.stringify);
}
