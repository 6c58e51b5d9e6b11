import swagger from '@fastify/swagger';
import type { FastifyInstance } from 'fastify';
import { ATTRIBUTE_PREFIX, isJsonObject, type JsonObject, LABEL_PATTERN } from '../contract/fields.ts';
import { ProblemSchema } from '../contract/problem.ts';
import { VERSION } from '../base/package.ts';
import { child, listOf, mapValues, objectOf } from '../base/values.ts';
import { prefixOf } from './envelope.ts';
import { PROBLEM_TYPE } from './problem.ts';

const DESCRIPTION =
  "Runs tools for AI agents, with policy, approvals and an audit log. A call's outcome is an envelope, with 200 or " +
  '202. A fault of the request itself is a problem document. In local mode, an agent needs no key.';

const ANSWERS: Record<string, string> = {
  200: 'Done.',
  201: 'Created.',
  202: 'The call is still open. Location says where to read it.',
};
const PROBLEM = { description: 'The request was refused.', content: { [PROBLEM_TYPE]: { schema: ProblemSchema } } };

/** OpenAPI has no style for dotted names. In this one, each member of an object is a parameter under its own name. */
const ATTRIBUTES_IN_QUERY = {
  style: 'form',
  explode: true,
  schema: {
    type: 'object',
    propertyNames: { pattern: `^${ATTRIBUTE_PREFIX.replace('.', '\\.')}` },
    additionalProperties: { type: 'string' },
  },
};

/** Serves the document of the routes that are added after this. */
export async function describeRoutes(scope: FastifyInstance): Promise<void> {
  const prefix = prefixOf(scope);
  await scope.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Toolbooth', version: VERSION, description: DESCRIPTION },
      servers: [{ url: prefix || '/' }],
      components: { securitySchemes: { key: { type: 'http', scheme: 'bearer' } } },
      security: [{ key: [] }],
    },
    stripBasePath: false,
    transform: ({ schema, url }) => ({ schema, url: url.slice(prefix.length) || '/' }),
    transformObject: (document) => finish(objectOf(child(document, 'openapiObject'))),
  });
  scope.get('/openapi.json', { schema: { hide: true } }, () => scope.swagger());
}

function finish(document: JsonObject): JsonObject {
  const schemas: JsonObject = {};
  // A schema with a title stands once, so that a client generator makes one type of it.
  const hoist = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(hoist);
    if (!isJsonObject(value)) return value;
    const node = mapValues(value, hoist);
    // Few clients can read its Unicode classes, and Swagger UI would refuse the letters in them.
    if (node.pattern === LABEL_PATTERN) delete node.pattern;
    if (typeof node.title !== 'string') return node;
    schemas[node.title] = node;
    return { $ref: `#/components/schemas/${node.title}` };
  };
  const paths = mapValues(objectOf(document.paths), (path) => hoist(mapValues(objectOf(path), finishOperation)));
  return { ...document, components: { ...objectOf(document.components), schemas }, paths };
}

function finishOperation(value: unknown): JsonObject {
  const operation = { ...objectOf(value) };
  const answers = mapValues(objectOf(operation.responses), (answer, status) => ({
    ...objectOf(answer),
    description: ANSWERS[status],
  }));
  for (const parameter of listOf(operation.parameters).map(objectOf)) {
    if (child(parameter.schema, 'default') !== undefined) parameter.required = false;
    if (parameter.in === 'query' && parameter.name === 'attributes') Object.assign(parameter, ATTRIBUTES_IN_QUERY);
  }
  if (isJsonObject(operation.requestBody)) {
    const required = ['content', 'application/json', 'schema', 'required'].reduce(child, operation.requestBody);
    operation.requestBody = { ...operation.requestBody, required: required !== undefined };
  }
  return { ...operation, responses: { ...answers, '4XX': PROBLEM, '5XX': PROBLEM } };
}
