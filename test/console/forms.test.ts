import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { argumentsOf, entryOf, faultAt, firstBlank, variantOf } from '../../src/console/form/entries.ts';
import { fromField, toField } from '../../src/console/form/field-text.ts';
import { slotOf } from '../../src/console/form/slots.ts';
import { editableJson, parseExactly } from '../../src/console/form/json-text.ts';
import { visible } from '../../src/contract/visible.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';

const slotFor = (schema) => slotOf(schema, schema);
const textsIn = (entry) =>
  entry.text ?? (entry.items ?? entry.members?.map(([, member]) => member) ?? []).flatMap(textsIn);

test('arguments that nobody changed come back the same under any schema, and no field hides a character', () => {
  const pieces = [
    'a',
    '\r',
    '\n',
    '\r\n',
    '\u202e',
    '\u200c',
    'م',
    '\ud800',
    '5',
    ' ',
    '<U+000D>',
    '<U+',
    '[redacted]',
  ];
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 }));
  const objects = fc.dictionary(
    fc.oneof(text, fc.constantFrom('__proto__', 'a', 'b')),
    fc.oneof(text, fc.array(text), fc.jsonValue({ stringUnit: 'binary' })),
  );
  const parts = fc.constantFrom(
    {},
    { type: 'string', secret: true },
    { type: ['integer', 'null'] },
    { enum: ['a', 5, null] },
    { type: 'array', items: { $ref: '#' } },
    { anyOf: [{ $ref: '#' }, { type: 'boolean' }] },
  );
  fc.assert(
    fc.property(objects, parts, parts, (given, a, other) => {
      const slot = slotFor({ type: 'object', properties: { a }, additionalProperties: other, required: ['a'] });
      // An entry is kept as JSON while the page is reloaded.
      const [entry, json] = [JSON.parse(JSON.stringify(entryOf(given, slot))), editableJson(given)];
      expect(JSON.stringify(argumentsOf(entry))).toBe(JSON.stringify(given));
      expect(JSON.stringify(parseExactly(json, 'it'))).toBe(JSON.stringify(given));
      for (const typed of [json, ...textsIn(entry)]) {
        const rest = typed.replace(/(?<=\P{ASCII})[\u200c\u200d](?=\P{ASCII})/gu, '');
        expect(visible(rest)).toBe(rest);
      }
    }),
    { seed: 20, numRuns: 500 },
  );
});

test.for([
  ['one\r\ntwo\r\n', 'one\ntwo\n'],
  ['one\r\ntwo\n', 'one<U+000D>\ntwo\n'],
  ['می\u200cخواهم', 'می\u200cخواهم'],
  ['rm\u200c -rf', 'rm<U+200C> -rf'],
])('%j is shown as %j', ([value, shown]) => {
  expect(toField(value).text).toBe(shown);
  expect(fromField(toField(value))).toBe(value);
});

test('an object gets the fields of the alternative that it fits, and a schema that holds itself ends', () => {
  const way = (kind: string, field: string) => ({
    type: 'object',
    properties: { kind: { const: kind }, [field]: { type: 'string' } },
    required: ['kind', field],
  });
  const slot = slotFor({ oneOf: [way('card', 'number'), way('bank', 'iban')] });
  expect(variantOf(entryOf({ kind: 'bank' }, slot), slot).title).toBe('bank');
  expect(argumentsOf(firstBlank(slot))).toEqual({ kind: 'card', number: '' });
  const chain = {
    type: 'object',
    properties: { next: { anyOf: [{ $ref: '#' }, { type: 'null' }] } },
    required: ['next'],
  };
  expect(argumentsOf(firstBlank(slotFor(chain)))).toEqual({ next: null });
});

test('a fault goes to the field that it names, and to no other', () => {
  const problem =
    'The edit is refused, and the call is unchanged. to.zip: got "zip: 1"; too short\n- lines[0].qty: is required';
  expect(['to.zip', 'zip', 'lines[0].qty', 'qty'].map((path) => faultAt(problem, path))).toEqual([
    'got "zip: 1"; too short',
    undefined,
    'is required',
    undefined,
  ]);
});

test.for(['9007199254740993', '[1, {"a": -12345678901234567890}]', '0.12345678901234567891', '1e999', '1e-999'])(
  '%s is refused, not rounded',
  (text) => expect(() => parseExactly(text, 'amount')).toThrow(/^amount: .* would be rounded/),
);

test.for(['9007199254740991', '"9007199254740993"', '1.50', '1E3', '-0.0', '"\\" 1e999"'])('%s is kept', (text) =>
  expect(parseExactly(text, 'amount')).toEqual(JSON.parse(text)),
);

test('the bundle has none of the schemas that stand beside the contract’s constants', () => {
  const folder = join(PACKAGE_ROOT, 'dist/console/assets');
  const scripts = readdirSync(folder).filter((name) => name.endsWith('.js'));
  expect(scripts.length).toBeGreaterThan(0);
  expect(scripts.filter((name) => readFileSync(join(folder, name), 'utf8').includes('~kind'))).toEqual([]);
});
