import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { entriesOf, valuesOf } from '../../src/console/form/entries.ts';
import { editableJson, parseExactly } from '../../src/console/form/json-text.ts';
import { visible } from '../../src/contract/visible.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';

test('arguments that nobody changed come back the same, and no field holds a hidden character', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', 'a\r\nb', '\u202e', '\ud800', '5', ' x '));
  const objects = fc.dictionary(
    fc.oneof(text, fc.constant('__proto__')),
    fc.oneof(text, fc.jsonValue({ stringUnit: 'binary' })),
  );
  fc.assert(
    fc.property(objects, (given) => {
      const [entries, json] = [entriesOf(given), editableJson(given)];
      expect(JSON.stringify(valuesOf(entries))).toBe(JSON.stringify(given));
      expect(JSON.stringify(parseExactly(json, 'it'))).toBe(JSON.stringify(given));
      for (const typed of [json, ...entries.map((entry) => entry.typed)]) expect(visible(typed)).toBe(typed);
    }),
  );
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
