import { Validator } from '@cfworker/json-schema';
import { describeTool, functionEntry, upstreamEntry } from '../../src/catalog/entry.ts';
import { TOOL_FORMATS } from '../../src/providers/export.ts';
import { readListed, upstreamTool } from '../../src/catalog/sources/upstream/tool.ts';
import { createDeclarationChecker } from '../../src/sdk/declaration.ts';
import { tool } from './tools.ts';

const check = createDeclarationChecker(3600);

/** The catalog's entry for a schema, as an upstream's tool or a module's. If it does not load, the faults. */
export function loaded(inputSchema: object, kind: 'upstream' | 'own') {
  const host = { name: 'up', settings: { risks: {}, risk: 'safe' } };
  const checked = check(
    kind === 'own'
      ? tool('t', { inputSchema })
      : upstreamTool(host, host.settings, readListed('up', { name: 't', inputSchema })),
  );
  if (!checked.ok) return { faults: checked.faults };
  return {
    entry:
      kind === 'own'
        ? functionEntry(checked.tool, checked.inputSchema, 'a test')
        : upstreamEntry(checked.tool, checked.inputSchema, 'a test', {}),
  };
}

/** The schema that each format offers for an entry, loose and strict. It throws if one of them cannot be written. */
export function offers(entry) {
  describeTool(entry);
  return Object.values(TOOL_FORMATS).flatMap((format) =>
    [false, true].map((isStrict) => {
      const defined = format.definer(isStrict)(entry, new Set());
      return defined.parameters ?? defined.input_schema ?? defined.parametersJsonSchema ?? defined.inputSchema;
    }),
  );
}

/** What a server that follows its own schema accepts, by a validator that shares no code with ours. */
export function judge(schema: object, draft = '2020-12') {
  const validator = new Validator(structuredClone(schema), draft);
  return (value: unknown) => validator.validate(value).valid;
}

const TEXTS = {
  uuid: '3f2a9c4e-1b77-4000-8000-3f2a9c4e1b77',
  uri: 'https://example.com/a',
  email: 'a@example.com',
  date: '2030-01-31',
  'date-time': '2030-01-31T12:00:00Z',
};

/** A value that probably fits the schema. It favours those that a careless proxy would change. */
export function sampleOf(schema, root, random: () => number, depth = 0) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  const inner = (part) => sampleOf(part ?? {}, root, random, depth + 1);
  if (typeof schema !== 'object' || depth > 12) return null;
  if (schema.$ref)
    return inner(
      schema.$ref
        .split('/')
        .slice(1)
        .reduce((node, step) => node?.[step], root),
    );
  if ('const' in schema) return schema.const;
  if (schema.enum) return pick(schema.enum);
  const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (branches && !schema.properties) return inner(pick(branches));
  switch (pick([schema.type ?? (schema.properties ? 'object' : ['string', 'integer', 'null', 'object'])].flat())) {
    case 'string':
      return TEXTS[schema.format] ?? pick(['', 'plain', '5', 'true', '{"a":1}', ' spaced ']);
    case 'integer':
      return schema.minimum > 0 ? Math.ceil(schema.minimum) : pick([0, 1, 7]);
    case 'number':
      return schema.minimum > 0 ? schema.minimum : pick([0, 1, 19.99]);
    case 'boolean':
      return pick([true, false]);
    case 'array':
      return Array.from({ length: schema.minItems ?? pick([0, 1, 2]) }, () => inner(schema.items));
    case 'object': {
      const given = Object.entries(schema.properties ?? {}).filter(
        ([name]) => schema.required?.includes?.(name) || random() < 0.4,
      );
      const more =
        schema.additionalProperties !== false && random() < 0.3 ? [['Not listed', schema.additionalProperties]] : [];
      return Object.fromEntries([...given, ...more].map(([name, part]) => [name, inner(part)]));
    }
    default:
      return null;
  }
}
