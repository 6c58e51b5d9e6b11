import { Ajv, type Options, type ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { messageOf } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Budget } from './limits.ts';
import { meter } from './metering.ts';
import { nodesOf, resolveRef } from './walk.ts';

// Nothing here may change a value: coercion and defaults belong to the normaliser.
// Ajv's optimiser doubles the time to compile, and V8 does the same work anyway.
const OPTIONS: Options = {
  code: { optimize: false },
  strict: false,
  ownProperties: true,
  validateSchema: false,
  logger: false,
};

/** Draft 7 and its elders give `items` a list for a tuple. TypeBox does too, without naming a dialect. */
function isDraft7(schema: JsonObject): boolean {
  if (typeof schema.$schema === 'string') return !schema.$schema.includes('2020-12');
  return nodesOf(schema).some((node) => Array.isArray(node.items));
}

function withoutDialect({ $schema: _dialect, ...schema }: JsonObject): JsonObject {
  return schema;
}

/** Each schema gets an Ajv of its own, so that two tools may use the same `$id`. */
export function compile(schema: JsonObject, allErrors: boolean, budget: Budget): ValidateFunction {
  const Dialect = isDraft7(schema) ? Ajv : Ajv2020;
  const ajv = new Dialect({ ...OPTIONS, allErrors, meta: false });
  addFormats.default(ajv, { keywords: false });
  meter(ajv, budget);
  return ajv.compile(withoutDialect(schema));
}

/** Makes a check of other people's schemas. It finds what compiling would, at a small part of the cost. */
export function createSchemaChecker(): (schema: JsonObject) => string[] {
  let draft7: Ajv | undefined;
  let draft2020: Ajv2020 | undefined;
  return (schema) => {
    const ajv = isDraft7(schema) ? (draft7 ??= new Ajv(OPTIONS)) : (draft2020 ??= new Ajv2020(OPTIONS));
    if (ajv.validateSchema(withoutDialect(schema)) !== true) {
      const [error] = ajv.errors ?? [];
      return [`${error?.instancePath} ${error?.message}`];
    }
    return nodesOf(schema).flatMap((node) => nodeFaults(schema, node));
  };
}

function nodeFaults(root: JsonObject, node: JsonObject): string[] {
  try {
    for (const pattern of [node.pattern, ...Object.keys(node.patternProperties ?? {})]) {
      if (typeof pattern === 'string') RegExp(pattern, 'u');
    }
    if (typeof node.$ref === 'string' && resolveRef(root, node.$ref) === undefined) {
      return [`$ref "${node.$ref}" names nothing inside the schema`];
    }
    return node.$async === undefined ? [] : ['$async is not supported'];
  } catch (error) {
    return [messageOf(error)];
  }
}
