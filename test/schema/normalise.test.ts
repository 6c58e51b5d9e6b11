import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ArgumentSchema } from '../../src/sdk/arguments.ts';

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const read = (schema: object, value: unknown) => new ArgumentSchema(object({ a: schema })).read({ a: value }, 64);
const [integer, number, string, boolean] = ['integer', 'number', 'string', 'boolean'].map((type) => ({ type }));
const pet = {
  oneOf: [
    object({ kind: { const: 'cat' }, lives: { ...integer, default: 9 } }, { required: ['kind'] }),
    object({ kind: { const: 'dog' }, name: string }, { required: ['kind', 'name'] }),
  ],
};

test.each([
  [integer, '-5', -5],
  [integer, '5.0', 5],
  [number, '1e-3', 0.001],
  [number, 1e300, 1e300],
  [boolean, 'True', true],
  [string, '5', '5'],
  [string, '', ''],
  [string, 'null', 'null'],
  [{}, '[1]', '[1]'],
  [{ type: ['integer', 'string'] }, '5', '5'],
  [{ type: ['integer', 'null'] }, null, null],
  [{ enum: [1, 2] }, '2', 2],
  [integer, '', undefined],
  [{ enum: ['x'] }, '', undefined],
  [{ type: 'array', items: integer }, '["1", 2]', [1, 2]],
  [{ type: 'array', items: [string, integer] }, ['1', '1'], ['1', 1]],
  [object({ b: { ...boolean, default: true } }), '{}', { b: true }],
  [{ type: 'object', additionalProperties: integer }, { any: '1' }, { any: 1 }],
  [{ allOf: [object({ b: integer }), object({ c: integer })] }, { b: '1', c: '2' }, { b: 1, c: 2 }],
  [{ $ref: '#' }, { a: '{"a": null}' }, { a: {} }],
  [pet, { kind: 'cat' }, { kind: 'cat', lives: 9 }],
  [pet, { kind: 'dog', name: '9' }, { kind: 'dog', name: '9' }],
])('under %j, %j becomes %j', (schema, given, expected) => {
  expect(read(schema, given)).toEqual({ ok: true, args: { a: expected } });
});

test.each([
  [integer, '1.9', 'a: got "1.9"; expected an integer'],
  [integer, '007', 'a: got "007"; expected an integer'],
  [integer, '0x10', 'a: got "0x10"; expected an integer'],
  [integer, true, 'a: got true; expected an integer'],
  [number, '0.12345678901234567890', 'expected a number'],
  [number, 2 ** 53, 'would be rounded'],
  [{}, [{ id: 2 ** 60 }], 'a[0].id: a number beyond 2^53'],
  [boolean, 'no', 'a: got "no"; expected a boolean'],
  [boolean, 0, 'a: got 0; expected a boolean'],
  [string, 5, 'a: got 5; expected a string'],
  [{ type: 'array', items: integer }, [1, null], 'a[1]: got null; expected an integer'],
  [{ type: 'array' }, 'x', 'a: got "x"; expected an array'],
  [{ ...string, format: 'email' }, 'x', 'in email format'],
  [object({ b: integer }, { required: ['b'] }), { b: null }, 'a.b: got null; expected an integer'],
  [object({ b: integer }), { c: 1 }, 'a.c: unknown name (accepted: b)'],
  [pet, { kind: 'dog' }, 'a.name: is required; expected a string'],
])('under %j, %j is refused', (schema, given, fault) => {
  expect(read(schema, given)).toEqual({ ok: false, faults: [expect.stringContaining(fault)], names: ['a'] });
});

test('a schema may name draft 7', () => {
  const schema = new ArgumentSchema(object({ a: integer }, { $schema: 'http://json-schema.org/draft-07/schema#' }));
  expect(schema.read({ a: '1' }, 64)).toEqual({ ok: true, args: { a: 1 } });
});

test('a million faults give a short answer', () => {
  expect(read({ type: 'array', items: integer }, Array(1e6).fill('x')).faults.length).toBeLessThanOrEqual(20);
});

test('for generated schemas, what is valid stays as it is, and what is accepted is valid and stable', () => {
  const name = fc.constantFrom('a', 'b', 'constructor');
  const { schema, value } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(integer, number, string, boolean, { type: 'null' }, { enum: ['1', 2] }, {}),
      tie('schema').map((items) => ({ type: 'array', items })),
      fc.dictionary(name, tie('schema')).map((properties) => object(properties, { additionalProperties: false })),
      fc.tuple(tie('schema'), tie('schema')).map((anyOf) => ({ anyOf })),
    ),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, 2, 1.5, '1', '2', '1.5', '', 'true', true, null, '[]', '["1"]', '{"a":"1"}', 'x'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(name, tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));
  const ajv = new Ajv2020({ strict: false, ownProperties: true });
  const seen = { valid: 0, mended: 0, refused: 0 };
  const property = fc.property(schema, fc.array(value, { minLength: 20, maxLength: 20 }), (inner, values) => {
    const whole = JSON.parse(JSON.stringify(object({ a: inner })));
    const [isValid, ours] = [ajv.compile(whole), new ArgumentSchema(whole)];
    for (const given of values.map((a) => ({ a }))) {
      const result = ours.read(given, 64);
      seen[isValid(given) ? 'valid' : result.ok ? 'mended' : 'refused']++;
      if (isValid(given)) expect(result).toEqual({ ok: true, args: given });
      if (result.ok) expect([isValid(result.args), ours.read(result.args, 64)]).toEqual([true, result]);
      else expect(result.faults.length).toBeGreaterThan(0);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
});
