import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { toStrictJsonSchema } from 'openai/lib/transform';
import { expect, test } from 'vitest';
import { functionEntry } from '../../src/catalog/entry.ts';
import { TOOL_FORMATS } from '../../src/providers/export.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { nodesOf } from '../../src/schema/walk.ts';
import { KEYS } from '../support/api.ts';
import { launch } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { startServer } from '../support/server.ts';
import { echoTool, tool } from '../support/tools.ts';

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const TEXT = { type: 'string' };

function exportOf(format: string, schema: object, isStrict = false) {
  const [entry, changes] = [functionEntry(tool('t'), structuredClone(schema)), new Set()];
  const defined = TOOL_FORMATS[format].definer(isStrict)(entry, changes);
  const written = defined.parameters ?? defined.input_schema ?? defined.parametersJsonSchema ?? defined.inputSchema;
  return { entry, schema: written, isStrict: defined.strict === true, said: [...changes].join('; ') };
}

test.for(Object.keys(TOOL_FORMATS))(
  'for %s, an array gets items, and a union at the root becomes an object that is still checked',
  (format) => {
    expect(exportOf(format, object({ tags: { type: 'array' } })).schema.properties.tags.items).toEqual({});
    const union = {
      oneOf: [
        object({ id: { type: 'integer' } }, { required: ['id'] }),
        object({ name: TEXT }, { required: ['name'] }),
      ],
    };
    const { entry, schema, said } = exportOf(format, union);
    expect([Object.keys(schema).toSorted(), Object.keys(schema.properties)]).toEqual([
      ['description', 'properties', 'type'],
      ['id', 'name'],
    ]);
    expect(said).toContain('union');
    expect(
      [{ id: 1 }, { id: null, name: 'a' }, { id: 1, name: 'a' }, {}].map((args) => entry.arguments.read(args, 64).ok),
    ).toEqual([true, true, false, false]);
  },
);

test('in a strict schema the keyword format goes, and a property of that name stays', () => {
  const { schema } = exportOf(
    'openai',
    object({ url: { ...TEXT, format: 'uri' }, format: { enum: ['a', 'b'] } }, { required: ['url', 'format'] }),
    true,
  );
  expect(schema.properties).toEqual({
    url: { type: 'string', description: '(format: "uri")' },
    format: { type: 'string', enum: ['a', 'b'] },
  });
});

test('a recursion is JSON text when strict and a reference otherwise, and a tool that takes any JSON is not strict', () => {
  const tree = object({ name: TEXT, children: { type: 'array', items: { $ref: '#' } } });
  expect(exportOf('gemini', tree).schema.properties.children.items).toEqual({ $ref: '#/$defs/_0' });
  expect(exportOf('anthropic', tree, true)).toMatchObject({
    isStrict: true,
    said: expect.stringContaining('as JSON text'),
  });
  expect(exportOf('openai', object({ any: {} }), true)).toMatchObject({
    isStrict: false,
    said: 'is not strict, because it takes any JSON as any',
  });
});

const listOf = (count: number, length: number) => ({
  enum: Array.from({ length: count }, (_, at) => String(at).padEnd(length, 'x')),
});

test.for([
  [{ a: listOf(1000, 15) }, ''],
  [{ a: listOf(1000, 16) }, 'over 15,000 characters'],
  [{ a: listOf(250, 100) }, ''],
  [{ a: listOf(250, 250), b: listOf(250, 250) }, 'over 120,000 characters'],
  [{ a: listOf(1001, 5) }, '1000 listed values'],
  [{ a: { enum: ['6" nails'] } }, 'quotation mark'],
])("a tool past OpenAI's limits is offered whole, and not as strict: %#", ([properties, why]) => {
  const { isStrict, said, schema } = exportOf(
    'openai',
    object(properties, { required: Object.keys(properties) }),
    true,
  );
  expect([isStrict, said, schema.properties.a.enum]).toEqual([
    why === '',
    expect.stringContaining(why),
    properties.a.enum,
  ]);
});

/** Schemas, each with a value that it accepts. */
const { sample: samples } = fc.letrec((tie) => {
  const leaf = fc.constantFrom(
    { schema: TEXT, value: '{"looks": "like JSON"}' },
    { schema: { type: 'integer', minimum: 1, exclusiveMaximum: 9 }, value: 3 },
    { schema: { enum: ['a', 2, true] }, value: 2 },
    { schema: { const: 'only' }, value: 'only' },
    { schema: { type: ['number', 'null'] }, value: null },
    { schema: { type: 'object', additionalProperties: TEXT }, value: { 'a-b': 'c' } },
    { schema: { type: 'array' }, value: [1, 'a'] },
    { schema: { type: 'array', prefixItems: [TEXT, { type: 'boolean' }] }, value: ['a', true] },
    { schema: { $ref: '#/definitions/day' }, value: '2030-01-31' },
  );
  const name = fc.constantFrom('a', 'b', 'a-b', 'a.b', 'a_b', '$top', '9', 'format', 'größe');
  const record = fc
    .uniqueArray(fc.tuple(name, tie('sample'), fc.constantFrom('required', 'given', 'absent')), {
      selector: ([key]) => key,
      maxLength: 4,
    })
    .map((members) => ({
      schema: object(Object.fromEntries(members.map(([key, { schema }]) => [key, schema])), {
        required: members.filter(([, , how]) => how === 'required').map(([key]) => key),
      }),
      value: Object.fromEntries(
        members.filter(([, , how]) => how !== 'absent').map(([key, { value }]) => [key, value]),
      ),
    }));
  const tagged = ({ schema, value }, kind: string) => ({
    schema: object({ ...schema.properties, kind: { const: kind } }, { required: [...schema.required, 'kind'] }),
    value: { ...value, kind },
  });
  const union = fc.tuple(record, record).map(([one, other]) => ({
    schema: { oneOf: [tagged(other, 'x').schema, tagged(one, 'y').schema] },
    value: tagged(one, 'y').value,
  }));
  const list = tie('sample').map(({ schema, value }) => ({ schema: { type: 'array', items: schema }, value: [value] }));
  return { sample: fc.oneof({ maxDepth: 3 }, leaf, record, union, list) };
});

// One for all the samples, since each new one compiles the meta-schema again.
const ajv = new Ajv2020({ strict: false, validateFormats: false });

/** Writes a value as a model would that obeys the exported schema. */
function asModel(value, schema, root, names: Map<string, string>) {
  if (schema.$ref) return asModel(value, root.$defs[schema.$ref.split('/').at(-1)], root, names);
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) {
    const fits = (branch, written) => ajv.validate({ ...branch, $defs: root.$defs }, written);
    const ranked = branches.toSorted(
      (a, b) => Number(a.description?.includes('as text') ?? 0) - Number(b.description?.includes('as text') ?? 0),
    );
    return ranked
      .map((branch) => [branch, asModel(value, branch, root, names)])
      .find(([branch, written]) => fits(branch, written))?.[1];
  }
  if (value === null || typeof value !== 'object') return value;
  if (schema.description?.includes('written as text')) return JSON.stringify(value);
  if (Array.isArray(value))
    return value.map((item) => (schema.items ? asModel(item, schema.items, root, names) : item));
  if (!schema.properties) return value;
  const nulls = schema.additionalProperties === false ? schema.required.map((key) => [key, null]) : [];
  const members = Object.entries(value).map(([key, item]) => {
    const offered = Object.hasOwn(schema.properties, key) ? key : (names.get(key) ?? key);
    return [offered, asModel(item, schema.properties[offered] ?? {}, root, names)];
  });
  return Object.fromEntries([...nulls, ...members]);
}

test.for([
  ['openai', true],
  ['anthropic', true],
  ['openai', false],
  ['gemini', false],
  ['gemini-interactions', false],
])(
  'what a model writes against a schema for %s (strict: %s) is mapped back to what was meant',
  ([format, wantsStrict]) => {
    let strictOnes = 0;
    fc.assert(
      fc.property(samples, ({ schema: inner, value }) => {
        const original = {
          ...object({ 'the-value': inner }, { required: ['the-value'] }),
          definitions: { day: { ...TEXT, format: 'date' } },
        };
        const { entry, schema, isStrict } = exportOf(format, original, wantsStrict);
        const written = asModel({ 'the-value': value }, schema, schema, entry.arguments.portableNames);
        expect(ajv.validate(schema, written)).toBe(true);
        expect(entry.arguments.read(written, 64)).toEqual({ ok: true, args: { 'the-value': value } });
        const nodes = nodesOf(schema);
        expect(
          nodes.flatMap((node) => Object.keys(node.properties ?? {})).filter((key) => !/^[a-zA-Z_]\w{0,63}$/.test(key)),
        ).toEqual([]);
        if (isStrict || format.startsWith('gemini'))
          expect(nodes.filter((node) => node.oneOf || node.allOf || 'const' in node)).toEqual([]);
        if (isStrict && format === 'openai') expect(toStrictJsonSchema(schema)).toEqual(schema);
        strictOnes += Number(isStrict);
      }),
      { seed: 12, numRuns: 150 },
    );
    expect(strictOnes > 120).toBe(wantsStrict);
  },
);

test("built-in tools are strict for OpenAI unless they take any JSON, and a list over a provider's limit says so and is not cut", async () => {
  const server = await startServer({
    tools: Array.from({ length: 129 }, (_, at) => tool(`extra_${at}`, { category: 'extra' })),
  });
  const { tools, warnings } = (await server.bot.get('/schemas/openai-responses?strict=true')).body;
  expect(tools.filter(({ strict }) => !strict).map(({ name }) => name)).toEqual(['call_api']);
  expect(warnings.join('\n')).toMatch(/call_api.*not strict/);
  for (const { parameters } of tools.filter(({ strict }) => strict))
    expect(toStrictJsonSchema(parameters)).toEqual(parameters);
  const { body } = await server.bot.get('/schemas/openai?category=extra');
  expect([body.tools.length, body.warnings]).toEqual([
    129,
    [expect.stringMatching(/at most 128. Narrow the list with tools=/)],
  ]);
  const anthropic = (await server.bot.get('/schemas/anthropic?category=extra&strict=true')).body;
  expect([anthropic.tools.filter(({ strict }) => strict).length, anthropic.warnings.length]).toEqual([20, 109]);
});

test('an ETag holds until the list changes', async () => {
  let isUp = true;
  const server = await startServer({ tools: [echoTool('flaky', object({}), { available: () => isUp }).definition] });
  const get = (etag = '') =>
    fetch(`${server.url}/schemas/gemini`, { headers: { authorization: `Bearer ${KEYS.bot}`, 'if-none-match': etag } });
  const etag = (await get()).headers.get('etag');
  expect((await get(etag)).status).toBe(304);
  isUp = false;
  expect((await get(etag)).status).toBe(200);
});

test("the exports have the official SDKs' types", async () => {
  const { workspace } = await userProject();
  writeFileSync(
    join(workspace, 'types.ts'),
    `import type Anthropic from '@anthropic-ai/sdk';
    import type { Interactions, Tool } from '@google/genai';
    import type OpenAI from 'openai';
    import type { Toolbooth } from 'toolbooth';
    declare const booth: Toolbooth;
    booth.schemas('openai').tools satisfies OpenAI.ChatCompletionTool[];
    booth.schemas('openai-responses').tools satisfies OpenAI.Responses.Tool[];
    booth.schemas('anthropic').tools satisfies Anthropic.Tool[];
    booth.schemas('gemini').tools satisfies Tool[];
    booth.schemas('gemini-interactions').tools satisfies Interactions.Tool[];
    // @ts-expect-error
    booth.schemas('openai').tools satisfies Anthropic.Tool[];`,
  );
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --types node types.ts'.split(' ');
  expect(await launch(join(PACKAGE_ROOT, 'node_modules/.bin/tsc'), flags, workspace).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
});
