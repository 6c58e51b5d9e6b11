import { unescape } from 'node:querystring';
import { messageOf } from '../../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { listOf, namesOf, objectOf } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { writeExactly } from '../../../base/text/numbers.ts';
import { readBody } from './bodies.ts';
import { type Document, wordsOf } from './document.ts';
import { type Named, namerOf } from './names.ts';
import { type Configured, readParameters, withOwnNames } from './parameters.ts';
import { DocumentError } from './parse.ts';
import { type Expected, isJsonType, type Plan } from './plan.ts';
import { selfContained } from './schemas.ts';
import { baseOf, serverOf } from './servers.ts';
import { fromSwagger } from './swagger.ts';

export const METHODS = ['GET', 'PUT', 'POST', 'DELETE', 'OPTIONS', 'HEAD', 'PATCH', 'TRACE'];

/** How an operation is called. */
export interface Usage {
  plan: Plan;
  expected: Expected;
  /** Its arguments, in the document's own dialect. */
  schema: JsonObject;
}

/** It keeps no hold on its document, which may be large. */
export interface Operation extends Named {
  /** Its tool's name. */
  name: string;
  method: string;
  path: string;
  description: string;
  tags: string[];
  /** A text says why it cannot be served. */
  usage: Usage | string;
}

export interface Target {
  upstream: string;
  /** It stands in for every server that the document names. */
  url: URL | undefined;
  configured: Configured;
  /** The path parameters that may hold slashes, whatever the document says. */
  multiSegment: readonly string[];
}

const MAX_OPERATIONS = 10_000;
const MAX_SCHEMA = 256 * 1024;

/** Every operation of a document. It throws a `DocumentError` for a fault that is not that of a single one. */
export function readOperations(document: Document, target: Target): Operation[] {
  const { paths, webhooks, components } = document.root;
  const stray = Object.keys(document.root).find((key) => key !== 'paths' && /^\/|^paths$/i.test(key));
  if (stray !== undefined) throw new DocumentError(`${quote(stray)} stands at its top, but paths belong under "paths"`);
  const needsPaths = paths !== undefined || document.dialect !== '3.1' || (webhooks ?? components) === undefined;
  if (needsPaths && !isJsonObject(paths)) throw new DocumentError('#/paths must be an object');
  const found = Object.entries(objectOf(paths))
    .filter(([path, item]) => !path.startsWith('x-') && item !== null)
    .flatMap(([path, item]) => readPath(document, target, path, item));
  if (found.length > MAX_OPERATIONS) throw new DocumentError(`it has more than ${MAX_OPERATIONS} operations`);
  const usages = found.flatMap(({ usage }) => (typeof usage === 'string' ? [] : usage));
  // A write that takes If-Match needs the ETag of some read, and documents seldom say which.
  if (usages.some(({ plan }) => plan.parameters.some(({ name }) => /^if-(?:none-)?match$/i.test(name))))
    for (const { expected } of usages) expected.headers.push('etag');
  const nameOf = namerOf(target.upstream, found);
  return found.map((each) => ({ ...each, name: nameOf(each) }));
}

function readPath(document: Document, target: Target, path: string, given: unknown): Omit<Operation, 'name'>[] {
  const pointer = `#/paths/${path.replaceAll('~', '~0').replaceAll('/', '~1')}`;
  const item = orWhyNot(document, pointer, () => document.object(given, 'a path'));
  if (typeof item === 'string')
    return [{ id: '', route: path, method: '', path, description: path, tags: [], usage: item }];
  return Object.entries(item).flatMap(([key, operation]) => {
    const method = key.toUpperCase();
    if (!METHODS.includes(method)) return [];
    const { operationId, summary, description, deprecated, tags } = objectOf(operation);
    const route = `${method} ${path}`;
    const texts = [wordsOf(summary ?? item.summary), wordsOf(description ?? item.description)];
    const ending = deprecated === true ? `${route} (deprecated)` : route;
    return {
      id: wordsOf(operationId),
      route,
      method,
      path,
      description: [...new Set([...texts, ending])].filter(Boolean).join('\n\n'),
      tags: namesOf(tags),
      usage: orWhyNot(document, `${pointer}/${key}`, () =>
        readUsage(document, target, { method, path }, item, document.object(operation, 'an operation')),
      ),
    };
  });
}

function orWhyNot<Value>(document: Document, pointer: string, read: () => Value): Value | string {
  document.renew();
  try {
    return read();
  } catch (error) {
    if (error instanceof DocumentError) throw error;
    return `${messageOf(error).split('\n')[0]} (at ${pointer})`;
  }
}

function readUsage(
  document: Document,
  { url, configured, multiSegment }: Target,
  { method, path: stated }: Pick<Plan, 'method' | 'path'>,
  item: JsonObject,
  given: JsonObject,
): Usage {
  if (method === 'TRACE') throw new Error("a TRACE request would echo this server's credentials");
  // Some documents tell operations on one path apart by a fragment, which is never sent. Gateways
  // write `{name+}` for a parameter that may hold slashes.
  const path = stated.replace(/#.*/s, '').replace(/^\/?/, '/').replaceAll('+}', '}');
  if (/[/\\]\.\.?(?:[/\\?;]|$)/.test(unescape(path))) throw new Error('its path has . or .. in it');
  const all = parametersOf(document, [item.parameters, given.parameters]).map((each) => {
    const name = wordsOf(each.name).replace(/\+$/, '');
    return each.in === 'path' && (stated.includes(`{${name}+}`) || multiSegment.includes(name))
      ? { ...each, name, 'x-multi-segment': true }
      : each;
  });
  const operation = document.dialect === '2.0' ? fromSwagger(document.root, given, all) : { ...given, parameters: all };
  const { parameters: declared, requestBody, responses, servers }: JsonObject = operation;
  const fixed = [...new URLSearchParams(/\?.*/s.exec(path)?.[0])].flatMap(([name, value]) =>
    value.includes('{') ? [] : name,
  );
  const read = readParameters(document, path, listOf(declared).map(objectOf), {
    ...configured,
    query: [...configured.query, ...fixed],
  });
  const taken = withOwnNames(read, []).map(({ parameter }) => parameter.argument);
  const body =
    requestBody == null ? undefined : readBody(document, method, document.object(requestBody, 'requestBody'), taken);
  const offered = withOwnNames(read, body && body.body.names === undefined ? ['body'] : []);
  const required = offered.flatMap(({ parameter, isRequired }) => (isRequired ? parameter.argument : []));
  const schema = selfContained(document, {
    type: 'object',
    properties: {
      ...Object.fromEntries(offered.map((each) => [each.parameter.argument, each.schema])),
      ...body?.properties,
    },
    required: [...required, ...(body?.required ?? [])],
    additionalProperties: body?.others ?? false,
  });
  if (writeExactly(schema).length > MAX_SCHEMA) throw new Error(`its schema is longer than ${MAX_SCHEMA} characters`);
  const server = url ? baseOf(url) : serverOf(document, listOf(servers).length > 0 ? servers : item.servers);
  const parameters = offered.map(({ parameter }) => parameter);
  return {
    plan: { method, path, server, parameters, body: body?.body },
    expected: expectedOf(document, objectOf(responses)),
    schema,
  };
}

/** An operation's own parameter replaces the one of its path that has the same name and location. */
function parametersOf(document: Document, lists: readonly unknown[]): JsonObject[] {
  if (lists.some((list) => list != null && !Array.isArray(list))) throw new Error('parameters must be a list');
  const keyOf = ({ name, in: location }: JsonObject): string =>
    `${wordsOf(location)} ${location === 'header' ? wordsOf(name).toLowerCase() : wordsOf(name)}`;
  const all = lists.flatMap(listOf).map((each) => {
    const parameter = document.object(each, 'a parameter');
    return { ...parameter, in: wordsOf(parameter.in).toLowerCase() };
  });
  return [...new Map(all.map((each) => [keyOf(each), each])).values()];
}

function expectedOf(document: Document, responses: JsonObject): Expected {
  const statuses = Object.keys(responses).filter((status) => /^[23]/.test(status));
  const answers = (statuses.length > 0 ? statuses : ['default']).map((status) => {
    try {
      return document.object(responses[status], 'an answer');
    } catch {
      // An answer is passed on as it comes, so a fault in its description need not cost the operation.
      return {};
    }
  });
  const keysOf = (part: string): string[] => [...new Set(answers.flatMap((each) => Object.keys(objectOf(each[part]))))];
  const types = keysOf('content').filter((type) => /^[ -~]+\/[ -~]+$/.test(type));
  const json = types.includes('application/json') ? 'application/json' : types.find(isJsonType);
  // An error is often JSON where the answer is not. Rails takes any list with a wildcard for a browser's, and sends a page.
  const others = types.length > 0 ? [...types, 'application/json;q=0.5'] : ['application/json', '*/*;q=0.5'];
  return {
    accept: json ?? others.join(', '),
    headers: keysOf('headers').map((name) => name.toLowerCase()),
    redirects: statuses.map(Number).filter((status) => status >= 300),
  };
}
