import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { judge, loaded, offers } from '../support/schemas.ts';

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const [TEXT, INTEGER] = [{ type: 'string' }, { type: 'integer' }];
const TARGETS = {
  components: { schemas: { Boat: object({ name: TEXT }, { required: ['name'] }) } },
  definitions: { 'a/b c': INTEGER, anchored: { id: '#count', ...INTEGER } },
};
const BOAT = { $ref: '#/components/schemas/Boat' };
const readBy = (kind, schema: unknown, root = {}) => {
  const { entry, faults } = loaded(object({ a: schema }, { ...TARGETS, ...root }), kind);
  expect(faults).toBeUndefined();
  return (a: unknown) => entry.arguments.read({ a }, 64);
};

describe.for(['upstream', 'own'])('in a schema that is %s', (kind) => {
  test.for([
    ['nullable beside allOf', { nullable: true, allOf: [BOAT] }, [null, { name: 'Ark' }], [{}, 5]],
    ['nullable beside a reference', { nullable: true, ...BOAT }, [null, { name: 'Ark' }], [{}]],
    ['nullable beside an enum', { ...TEXT, nullable: true, enum: ['x'] }, [null, 'x'], ['y']],
    ['nullable with no type', { nullable: true }, [null, 5], []],
    ["Swagger's x-nullable", { ...INTEGER, 'x-nullable': true }, [null, 5], [true]],
    [
      "draft 4's exclusive bounds",
      { type: 'number', minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false },
      [0.5, 1],
      [0, 2],
    ],
    ["draft 4's id", { id: 'https://example.com/a', ...TEXT }, ['x'], [5]],
    [
      "draft 3's required",
      object({ b: { ...TEXT, required: true }, c: { ...TEXT, required: false } }),
      [{ b: '' }],
      [{ c: '' }],
    ],
    [
      "draft 7's tuple",
      { type: 'array', items: [TEXT, INTEGER], additionalItems: false },
      [['x', 1], []],
      [[1], ['x', 1, 2]],
    ],
    [
      "draft 7's dependencies",
      object({ b: TEXT, c: TEXT }, { dependencies: { b: ['c'] } }),
      [{ b: '', c: '' }],
      [{ b: '' }],
    ],
    [
      'objects as listed values',
      { enum: [{ x: 1 }, [1]] },
      [{ x: 1 }, [1]],
      [{ valueOf: 1 }, { toString: 1 }, { x: 2 }],
    ],
    ['a type in capitals', { type: 'STRING' }, ['x'], [5]],
    ['an escaped pointer', { $ref: '#/definitions/a~1b%20c' }, [5], [true]],
    ['an old anchor', { $ref: '#count' }, [5], [true]],
    [
      'a pointer into a union',
      object({ b: { oneOf: [INTEGER] }, c: { $ref: '#/properties/a/properties/b/oneOf/0' } }),
      [{ c: 1 }],
      [{ c: true }],
    ],
    [
      'a part with an $id and its own $defs',
      { $id: 'https://example.com/part', $ref: '#/$defs/n', $defs: { n: INTEGER } },
      [5],
      [true],
    ],
    [
      'the same $id twice',
      object({ b: { $id: 'same', ...TEXT }, c: { $id: 'same', ...INTEGER, example: { $id: 'same' } } }),
      [{ b: '', c: 1 }],
      [{ c: true }],
    ],
    ["Zod's optional", { anyOf: [{ not: {} }, TEXT] }, ['x'], [5]],
    ['a step of a cent', { type: 'number', multipleOf: 0.01 }, [19.99, -0.07, 123_456_789.01], [19.995, 0.001]],
  ])('%s works', ([, schema, valid, invalid]) => {
    const read = readBy(kind, schema);
    expect(valid.map(read)).toEqual(valid.map((a) => ({ ok: true, args: { a } })));
    expect(invalid.filter((a) => read(a).ok)).toEqual([]);
  });

  test('every amount of cents is a multiple of one, and no half of one is', () => {
    const read = readBy(kind, { type: 'number', multipleOf: 0.01 });
    const amounts = [0, 1e6, 1e11].flatMap((base) => Array.from({ length: 1000 }, (_, cents) => (base + cents) / 100));
    expect(amounts.filter((amount) => !read(amount).ok || read(amount + 0.005).ok)).toEqual([]);
  });

  test('thousands of properties are checked', () => {
    const read = readBy(kind, object(Object.fromEntries(Array.from({ length: 4000 }, (_, at) => [`p${at}`, INTEGER]))));
    expect([read({ p3999: 1 }).ok, read({ p3999: true }).ok]).toEqual([true, false]);
  });

  test('unions that multiply past any memory are checked', () => {
    const either = (at: number) => ({ anyOf: [{ required: [`x${at}`] }, { maxProperties: 3 }] });
    const read = readBy(kind, object({ b: INTEGER }, { allOf: Array.from({ length: 60 }, (_, at) => either(at)) }));
    expect([read({ b: 1 }).ok, read({ b: true }).ok]).toEqual([true, false]);
  });
});

const MALFORMED = [
  ['an empty enum', { ...TEXT, enum: [] }, '/properties/a/enum must be a list with at least one value'],
  ['an unknown type', { type: 'file' }, '/properties/a/type must be one of'],
  ['null for what is absent', { ...TEXT, description: null, required: null }, '/properties/a/description must be text'],
  ["PHP's empty properties", { properties: [] }, '/properties/a/properties must be an object of schemas'],
  ['a name in place of a schema', 'string', '/properties/a must be a schema'],
  ["Python's pattern", { ...TEXT, pattern: '(?P<name>x)\\Z' }, 'Invalid regular expression'],
  ['a reference to another file', { $ref: 'https://example.com/a.json' }, 'names nothing inside the schema'],
  ['a reference to itself', { $ref: '#/properties/a' }, 'leads back to itself'],
];

test.for(MALFORMED)("%s is a fault in a module's tool, and is left to an upstream server", ([, schema, fault]) => {
  expect(loaded(object({ a: schema }), 'own').faults.join()).toContain(fault);
  expect(readBy('upstream', schema)('x')).toEqual({ ok: true, args: { a: 'x' } });
});

describe('an upstream server is sent, unchanged,', () => {
  const base = { oneOf: [{ $ref: '#/$defs/Cat' }], required: ['kind'] };
  const variants = { $defs: { Pet: base, Cat: { allOf: [{ $ref: '#/$defs/Pet' }, object({ lives: INTEGER })] } } };
  test.for([
    ['any key of an object with empty properties', object({}), { Title: { x: [''] }, b: null }],
    ['a key that its properties do not list', object({ b: INTEGER }), { b: 1, c: '2' }],
    [
      'a branch that differs by its pattern',
      {
        oneOf: [
          { ...TEXT, pattern: '^a' },
          { ...TEXT, pattern: '^b' },
        ],
      },
      'b1',
    ],
    [
      'a branch that differs by its format',
      {
        oneOf: [
          { ...TEXT, format: 'date' },
          { ...TEXT, format: 'email' },
        ],
      },
      '2030-01-31',
    ],
    ['what a negated pattern allows', { ...TEXT, not: { pattern: '^admin' } }, 'guest'],
    ['what a condition on a pattern allows', { ...TEXT, if: { pattern: '^x' }, else: { minLength: 9 } }, 'x'],
    ['a time with no zone, which Pydantic takes', { ...TEXT, format: 'date-time' }, '2030-01-31T12:00'],
    ["items of a list that has its items' enum", { type: 'array', items: TEXT, enum: ['x', 'y'] }, ['x']],
    ['a text whose enum lists numbers', { ...TEXT, enum: [1, 2] }, '1'],
    ['a map whose names are said to be integers', { propertyNames: INTEGER }, { 1: 'x' }],
    [
      'an object without a read-only id that it refers to',
      object({ id: { $ref: '#/$defs/Id' } }, { required: ['id'] }),
      {},
      { $defs: { Id: { readOnly: true } } },
    ],
    ['an empty date', { ...TEXT, format: 'date' }, ''],
    ['a key that a pattern names', { patternProperties: { '^x-': TEXT }, additionalProperties: false }, { 'x-a': '1' }],
    ['an object without its read-only id', object({ id: { ...TEXT, readOnly: true } }, { required: ['id'] }), {}],
    ['a variant that includes its own base', { $ref: '#/$defs/Pet' }, { kind: 'cat', lives: 9 }, variants],
    [
      'what only the siblings of an old reference forbid',
      { ...BOAT, ...TEXT },
      { name: 'Ark' },
      { $schema: 'http://json-schema.org/draft-07/schema#' },
    ],
    ['a null that only another branch forbids', { anyOf: [object({ b: TEXT }), object({ c: TEXT })] }, { b: null }],
  ])('%s', ([, schema, a, root]) => {
    expect(readBy('upstream', schema, root)(a)).toEqual({ ok: true, args: { a } });
  });

  test('but not what its schema plainly forbids', () => {
    const closed = readBy('upstream', object({ limit: INTEGER }, { additionalProperties: false }));
    expect(closed({ limt: 1 }).faults).toEqual([expect.stringContaining('did you mean "limit"')]);
    expect(readBy('upstream', { ...TEXT, not: { const: 'root' } })('root').ok).toBe(false);
    expect(readBy('own', object({ limit: INTEGER }))({ other: 1 }).ok).toBe(false);
  });
});

// Few names and values, so that a value often fits a schema by chance.
const name = fc.constantFrom('a', 'b', 'x-1', 'constructor', 'valueOf');
const scalar = fc.constantFrom(null, true, false, 0, 1, 2.5, 19.99, '', 'a', 'b1', '1', 'true', '[]', '2030-01-31');
const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(name, tie('value'), { maxKeys: 2, noNullPrototype: true }),
  ),
}));
const type = fc.constantFrom('null', 'boolean', 'integer', 'number', 'string', 'array', 'object');
const count = fc.nat(2);

/** Each schema has a few of the draft's keywords, and sometimes one of `odd`. */
function schemasOf(draft: string, odd: (schema) => object = () => ({})) {
  return fc.letrec((tie) => {
    const schema = tie('schema');
    const [list, named] = [
      fc.array(schema, { minLength: 1, maxLength: 3 }),
      fc.dictionary(name, schema, { maxKeys: 2 }),
    ];
    const names = fc.uniqueArray(name, { minLength: 1, maxLength: 2 });
    const orFalse = fc.oneof(schema, fc.boolean());
    const plain = {
      type: fc.oneof(type, fc.uniqueArray(type, { minLength: 1, maxLength: 3 })),
      enum: fc.uniqueArray(scalar, { minLength: 1, maxLength: 6 }),
      pattern: fc.constantFrom('^a', '^b', '\\d'),
      format: fc.constantFrom('date', 'int64'),
      multipleOf: fc.constantFrom(0.5, 1),
      default: scalar,
      required: names,
      uniqueItems: fc.boolean(),
      ...Object.fromEntries(
        'minimum maximum minLength maxLength minItems maxItems maxProperties'.split(' ').map((key) => [key, count]),
      ),
    };
    const nesting = {
      ...Object.fromEntries(['allOf', 'anyOf', 'oneOf'].map((key) => [key, list])),
      not: schema,
      properties: named,
      patternProperties: fc.dictionary(fc.constantFrom('^x-', '^[ab]'), schema, { maxKeys: 2 }),
      additionalProperties: orFalse,
      ...(draft === '2020-12'
        ? {
            items: orFalse,
            prefixItems: list,
            dependentSchemas: named,
            unevaluatedProperties: orFalse,
            unevaluatedItems: orFalse,
            maxContains: count,
          }
        : {
            items: fc.oneof(schema, list),
            additionalItems: orFalse,
            dependencies: fc.dictionary(fc.constantFrom('a', 'b'), fc.oneof(schema, names), { maxKeys: 1 }),
          }),
      ...(draft !== '4' && {
        const: scalar,
        contains: schema,
        propertyNames: schema,
        if: schema,
        else: schema,
        // oxlint-disable-next-line unicorn/no-thenable -- It is a keyword of JSON Schema.
        then: schema,
      }),
      ...odd(schema),
    };
    const few = (keywords: object) =>
      fc
        .array(fc.oneof(...Object.entries(keywords).map(([key, item]) => item.map((each) => [key, each]))), {
          minLength: 1,
          maxLength: 3,
        })
        .map(Object.fromEntries);
    return { schema: fc.oneof({ maxDepth: 3 }, few(plain), few({ ...plain, ...nesting }), few(nesting)) };
  }).schema;
}

const DIALECTS = {
  4: 'http://json-schema.org/draft-04/schema#',
  7: 'http://json-schema.org/draft-07/schema#',
  '2020-12': 'https://json-schema.org/draft/2020-12/schema',
};
const RUNS = Number(process.env.FUZZ_RUNS ?? 200);
const SEED = Number(process.env.FUZZ_SEED ?? 15);

test.for(Object.entries(DIALECTS))(
  'in draft %s, arguments that are valid for an upstream reach it unchanged',
  ([draft, $schema]) => {
    const seen = { valid: 0, refused: 0 };
    const ref = fc.constant('#/definitions/shared');
    fc.assert(
      fc.property(
        schemasOf(draft, () => ({ $ref: ref })),
        schemasOf(draft),
        fc.array(values, { minLength: 30, maxLength: 30 }),
        (a, shared, all) => {
          const schema = JSON.parse(JSON.stringify(object({ a }, { $schema, definitions: { shared } })));
          const [isValid, { entry }] = [judge(schema, draft), loaded(schema, 'upstream')];
          for (const args of all.map((each) => JSON.stringify({ a: each }))) {
            const read = entry.arguments.read(JSON.parse(args), 64);
            // The other validator finds `constructor` on any object, so it is given ones that inherit nothing.
            const bare = JSON.parse(args, (_, item) =>
              item && typeof item === 'object' && !Array.isArray(item)
                ? Object.assign(Object.create(null), item)
                : item,
            );
            if (isValid(bare))
              expect([++seen.valid && JSON.stringify(read.args), read.faults]).toEqual([args, undefined]);
            seen.refused += Number(!read.ok);
          }
        },
      ),
      { seed: SEED, numRuns: RUNS },
    );
    expect(Math.min(seen.valid, seen.refused)).toBeGreaterThan(RUNS);
  },
);

test('no schema that loads can make a call or an export throw, and every export is well formed', () => {
  const meta = new Ajv2020({ strict: false });
  const keyword =
    'type enum required items properties anyOf minimum multipleOf maxLength pattern format description nullable exclusiveMinimum $ref $id id $anchor $schema $async $defs dependencies examples $dynamicRef';
  const refs = fc.constantFrom(
    '#',
    '#/properties/a',
    '#/definitions/shared',
    '#/definitions',
    '#/none',
    '#%',
    'x',
    'http://[',
  );
  const odd = () => ({
    ...Object.fromEntries(keyword.split(' ').map((key) => [key, fc.oneof(values, refs)])),
    $ref: refs,
    nullable: fc.boolean(),
  });
  const loads = { upstream: 0, own: 0 };
  const schemas = fc.oneof(schemasOf('7', odd), schemasOf('2020-12', odd));
  fc.assert(
    fc.property(
      schemas,
      schemas,
      schemas,
      fc.boolean(),
      fc.array(values, { minLength: 8, maxLength: 8 }),
      (root, a, shared, isPlain, all) => {
        const schema = { ...object({ a }, { definitions: { shared } }), ...(isPlain ? {} : root) };
        for (const kind of ['upstream', 'own']) {
          const { entry } = loaded(schema, kind);
          if (entry === undefined) continue;
          loads[kind]++;
          for (const args of all.flatMap((each) => [each, { a: each }])) {
            const read = entry.arguments.read(args, 64);
            if (read.ok) entry.arguments.assumed(read.args);
            expect(read.faults?.join() ?? '').not.toContain('too large or too deeply nested');
          }
          for (const offered of offers(entry))
            expect([offered.type, meta.validateSchema(offered), meta.errors]).toEqual(['object', true, null]);
        }
      },
    ),
    { seed: SEED, numRuns: RUNS },
  );
  expect(Math.min(loads.upstream, loads.own)).toBeGreaterThan(RUNS / 4);
});
