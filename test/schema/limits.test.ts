import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseInput } from '../../src/schema/limits.ts';
import { Validator } from '../../src/schema/validator.ts';
import { ArgumentSchema } from '../../src/sdk/arguments.ts';

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const list = (items: object, rest = {}) => ({ type: 'array', items, ...rest });
const read = (a: object, value: unknown, $defs = {}) =>
  new ArgumentSchema(object({ a }, { $defs })).read({ a: value }, 64);
const many = (length: number, make: (at: number) => unknown) => Array.from({ length }, (_, at) => make(at));
const names = (count: number) => Object.fromEntries(many(count, (at) => [`k${at}`, 1]));
const nested = (depth: number, leaf: object, rest = {}) =>
  depth ? { child: nested(depth - 1, leaf, rest), ...rest } : leaf;
const NODE = { $ref: '#/$defs/node' };
const COSTLY = 'it is too large or too deeply nested to check against its schema; send less at once';

test.for([
  ['it has an object with more than 100000 names', {}, () => names(100_001)],
  ['it has an object with more than 100000 names', { type: 'object' }, () => JSON.stringify(names(100_001))],
  ['it has a name of more than 10000 characters', {}, () => ({ ['/'.repeat(10_001)]: 1 })],
  ['it holds more than 1000000 values', {}, () => Array(1_000_000).fill(1)],
  [COSTLY, list({ type: 'object' }), () => Array(500_000).fill('{')],
  [COSTLY, { contains: { const: 'needle' } }, () => Array(300_000).fill(1)],
])('arguments are refused because %s (%j)', ([fault, schema, make]) => {
  expect(read(schema, make()).faults).toEqual([fault]);
});

test('a tagged union is checked at any depth, wherever its tag is declared', () => {
  const node = { anyOf: ['a', 'b', 'c'].map((kind) => object({ child: NODE, kind: { const: kind } })) };
  expect(read(NODE, nested(50, { kind: 'c' }, { kind: 'c' }), { node }).ok).toBe(true);
  expect(read(NODE, nested(50, { kind: 'z' }, { kind: 'c' }), { node }).faults).toContainEqual(
    expect.stringMatching(/^a(?:\.child){50}\.kind: got "z"/),
  );
});

test('a union that takes exponential time is refused, and the next value is checked afresh', () => {
  const node = { anyOf: [1, 2, 3].map((minimum) => object({ child: NODE, size: { minimum } })) };
  const validator = new Validator({ ...NODE, $defs: { node } });
  expect(validator.check(nested(50, { size: 0 }))).toEqual({ ok: false, faults: [{ path: [], problem: COSTLY }] });
  expect(validator.check(nested(5, { size: 1 })).ok).toBe(true);
});

test('a long list of objects is checked for repeats', () => {
  const [schema, rows] = [list({}, { uniqueItems: true }), many(50_000, (id) => ({ id, kind: 'row' }))];
  expect(read(schema, rows).ok).toBe(true);
  expect(read(schema, [...rows, { kind: 'row', id: 7 }]).faults).toEqual([
    expect.stringContaining('the same item twice'),
  ]);
});

test('long texts are checked against their formats', () => {
  const fits = (format: string, text: string) => read({ type: 'string', format }, text).ok;
  expect([
    fits('url', `https://example.com/${'a:'.repeat(1e6)}`),
    fits('url', `https://${'a:@'.repeat(1e6)} `),
    fits('byte', 'AAAA'.repeat(2e6)),
    fits('email', 'a.'.repeat(4e6)),
  ]).toEqual([true, false, true, false]);
});

test("the quicker checks agree with Ajv's own", () => {
  const ajv = addFormats(new Ajv2020());
  const joined = (...parts: string[]) =>
    fc.array(fc.constantFrom(...parts), { maxLength: 6 }).map((all) => all.join(''));
  const host = fc.constantFrom(
    'example.com',
    'u:p@example.com:8080',
    'localhost',
    '10.0.0.1',
    '8.8.8.8',
    'a b.com',
    '',
  );
  const url = fc.tuple(fc.constantFrom('https://', 'FTP://', 'file://', ''), host, joined('/a', '?q=1', ':', ' '));
  const item = fc.constantFrom(1, '1', null, [1], ['1'], [], {}, { a: 1, b: 2 }, { b: 2, a: 1 }, { a: [1] });
  for (const [schema, values] of [
    [{ type: 'array', uniqueItems: true }, fc.array(item, { maxLength: 4 })],
    [{ type: 'string', format: 'byte' }, joined('AA', 'a', '+/', '=', '==', '!')],
    [{ type: 'string', format: 'url' }, url.map((parts) => parts.join(''))],
  ]) {
    const [ours, theirs] = [new Validator(schema), ajv.compile(schema)];
    const agrees = fc.property(values, (value) => ours.check(value).ok === theirs(value));
    expect(fc.check(agrees, { seed: 1, numRuns: 500 }).counterexample).toBeNull();
  }
});

test('text is measured before it is parsed, and what is inside its strings does not count', () => {
  // None of the three is JSON, so only the measuring can have refused them so.
  expect(() => parseInput(`{${'"a":{"b":1},'.repeat(100_001)}`, 64)).toThrow('more than 100000 names');
  expect(() => parseInput(`[${'[1],'.repeat(500_001)}`, 64)).toThrow('more than 1000000 values');
  expect(() => parseInput(`{"${'a'.repeat(10_001)}":`, 64)).toThrow('a name of more than');
  const value = { slash: '\\', text: '":,['.repeat(200_000), rows: many(60_000, () => ({ a: 1, b: 2 })) };
  expect(JSON.stringify(parseInput(JSON.stringify(value), 64))).toBe(JSON.stringify(value));
});
