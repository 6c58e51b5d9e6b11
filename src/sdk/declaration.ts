import { messageOf } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { RISKS } from '../contract/risk.ts';
import { standardise } from '../schema/dialects.ts';
import { formatFault } from '../schema/faults.ts';
import { keywordOf, memberShapes, shapesOf } from '../schema/shapes.ts';
import { Validator } from '../schema/validator.ts';
import { nodesOf } from '../schema/walk.ts';
import { namesOf, objectOf } from '../base/values.ts';
import type { Definition, Tool } from './define-tool.ts';

// A declaration is checked as JSON, with this in the place of each function.
const FUNCTION = '(a function)';
const NAME = { type: 'string', pattern: '^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$' };
const TEXTS = { type: 'array', items: { type: 'string' } };
const PLAIN_KEYWORDS = new Set(['type', 'properties', 'required', 'additionalProperties', 'description', 'title']);
const HOOK = { const: FUNCTION };

const DECLARATION = {
  type: 'object',
  required: ['name', 'description', 'inputSchema', 'run'],
  // A misspelt `risk` or `hidden` would quietly loosen the tool.
  additionalProperties: false,
  properties: {
    name: NAME,
    description: { type: 'string', minLength: 1 },
    category: { type: 'string', pattern: '^[a-zA-Z_][\\w-]{0,63}(\\.[a-zA-Z_][\\w-]*)*$' },
    inputSchema: { type: 'object' },
    outputSchema: { type: 'object' },
    risk: { enum: [...RISKS, FUNCTION] },
    usualRisk: { enum: RISKS },
    run: HOOK,
    preview: HOOK,
    present: HOOK,
    resource: {
      type: 'object',
      required: ['acquire', 'finalize'],
      additionalProperties: true,
      properties: { acquire: HOOK, finalize: HOOK },
    },
    state: HOOK,
    documents: { type: ['string', 'array'], items: { type: 'string' } },
    sections: TEXTS,
    paths: TEXTS,
    hidden: TEXTS,
    aliases: { type: 'array', items: NAME },
    tags: TEXTS,
    examples: {
      type: 'array',
      items: {
        type: 'object',
        required: ['arguments'],
        properties: { description: { type: 'string' }, arguments: { type: 'object' } },
      },
    },
    version: { type: ['string', 'number'] },
    target: { type: 'string' },
    targets: {
      type: 'object',
      required: ['argument', 'byName'],
      additionalProperties: false,
      properties: {
        argument: { type: 'string' },
        byName: { type: 'object', additionalProperties: { type: 'string' } },
      },
    },
    timeoutSeconds: { type: 'number', exclusiveMinimum: 0 },
    available: { type: ['boolean', 'string'] },
    endsTurn: { enum: [true, false, FUNCTION] },
    mcp: { type: 'boolean' },
  },
};

export type Declared<Checked = Tool> =
  { ok: true; tool: Checked; inputSchema: JsonObject } | { ok: false; faults: string[] };

/** Checks that something which came from a module or from the host application is a well-formed tool. */
export interface DeclarationChecker {
  (candidate: unknown): Declared;
  /** The same for a workflow, which has no `run`. */
  withoutRun(candidate: unknown): Declared<Definition>;
}

export function createDeclarationChecker(maxToolSeconds: number): DeclarationChecker {
  const required = DECLARATION.required.filter((name) => name !== 'run');
  const withoutRun = checker<Definition>({ ...DECLARATION, required }, maxToolSeconds);
  return Object.assign(checker<Tool>(DECLARATION, maxToolSeconds), { withoutRun });
}

function checker<Checked extends Definition>(
  schema: JsonObject,
  maxToolSeconds: number,
): (candidate: unknown) => Declared<Checked> {
  const validator = new Validator(schema);
  const isTool = (candidate: unknown): candidate is Checked => validator.check(outline(candidate)).ok;

  return (candidate) => {
    if (!isTool(candidate)) {
      const faults = validator.faultsOf(outline(candidate));
      return { ok: false, faults: faults.map((fault) => formatFault(fault).replaceAll(`"${FUNCTION}"`, 'a function')) };
    }
    const inputSchema = plain(candidate.inputSchema);
    const faults = schemaFaults('inputSchema', inputSchema, (schema) => argumentFaults(schema, candidate));
    if (candidate.outputSchema !== undefined)
      faults.push(...schemaFaults('outputSchema', plain(candidate.outputSchema)));
    if ((candidate.timeoutSeconds ?? 0) > maxToolSeconds) {
      faults.push(`timeoutSeconds: is above limits.max_tool_seconds (${maxToolSeconds})`);
    }
    return faults.length > 0 ? { ok: false, faults } : { ok: true, tool: candidate, inputSchema };
  };
}

function schemaFaults(field: string, original: JsonObject, further?: (schema: JsonObject) => string[]): string[] {
  const { schema, faults } = standardise(original);
  for (const { pattern, patternProperties } of nodesOf(schema)) {
    try {
      for (const source of namesOf([pattern, ...Object.keys(objectOf(patternProperties))])) RegExp(source, 'u');
    } catch (error) {
      faults.push(messageOf(error));
    }
  }
  return faults.length > 0 ? faults.map((fault) => `${field}: ${fault}`) : (further?.(schema) ?? []);
}

function outline(candidate: unknown): unknown {
  const marked = (value: unknown): unknown => (typeof value === 'function' ? FUNCTION : value);
  if (!isJsonObject(candidate)) return marked(candidate);
  const stated: JsonObject = {};
  for (const [key, value] of Object.entries(candidate)) if (value !== undefined) stated[key] = marked(value);
  const { resource } = stated;
  if (isJsonObject(resource))
    stated.resource = { acquire: marked(resource.acquire), finalize: marked(resource.finalize) };
  return stated;
}

/** A schema as it would be after a trip over the wire, with nothing that its author can change later. */
export function plain(schema: object): JsonObject {
  return JSON.parse(JSON.stringify(schema));
}

function argumentFaults(schema: JsonObject, { hidden = [], paths = [], targets }: Definition): string[] {
  const isPlain = schema.type === 'object' && Object.keys(schema).every((keyword) => PLAIN_KEYWORDS.has(keyword));
  if (isPlain && hidden.length + paths.length === 0 && targets === undefined) return [];
  const shapes = shapesOf(schema);
  if (shapes.length === 0 || !shapes.every((shape) => shape.types.size === 1 && shape.types.has('object'))) {
    return ['inputSchema: must be a JSON Schema with type "object", such as Type.Object({ ... })'];
  }
  const isText = (name: string): boolean =>
    memberShapes(shapes, name)?.some(({ types }) => types.has('string')) ?? false;
  return [
    ...hidden
      .filter((name) => keywordOf(memberShapes(shapes, name), 'default') === undefined)
      .map((name) => `hidden: "${name}" must be a property of inputSchema that has a default`),
    ...paths.filter((name) => !isText(name)).map((name) => `paths: "${name}" must be a string property of inputSchema`),
    ...(targets && !isText(targets.argument)
      ? [`targets: "${targets.argument}" must be a string property of inputSchema`]
      : []),
  ];
}
