import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import addFormats from 'ajv-formats';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { mapValues } from '../../src/base/values.ts';
import { SettingsSchema } from '../../src/config/schema.ts';

const VARIABLE = { $ref: '#/definitions/variable' };

/**
 * The server's schema describes the settings once defaults, variables and a profile are filled in. An editor sees the file before
 * that, so a value may be a variable, and a key is required only in an item of a list, which no profile can complete.
 */
function asWritten({ description, default: usual, required, ...rest }, isInList = false) {
  const notes = { description: description?.replace(/\[([^\]]+)\]\([^)]+\)/g, '$1'), default: usual };
  if (rest.type === 'array') return { ...notes, ...rest, items: asWritten(rest.items, true) };
  if (rest.type !== 'object') {
    const takesAnyText =
      Object.keys(rest).length === 0 || (rest.type === 'string' && !rest.pattern && !rest.enum && !rest.format);
    return takesAnyText ? { ...notes, ...rest } : { ...notes, anyOf: [rest, VARIABLE] };
  }
  const each = (members) => members && mapValues(members, (member) => asWritten(member, isInList));
  return {
    ...notes,
    ...rest,
    properties: each(rest.properties),
    patternProperties: each(rest.patternProperties),
    required: isInList ? required?.filter((name) => rest.properties[name].default === undefined) : undefined,
  };
}

const { properties, ...top } = asWritten(JSON.parse(JSON.stringify(SettingsSchema)));
const text = JSON.stringify(
  {
    $schema: 'http://json-schema.org/draft-07/schema#',
    $comment: 'Written by "npm run generate".',
    title: 'toolbooth.yaml',
    ...top,
    properties: {
      ...properties,
      database: { anyOf: [properties.database, properties.database.properties.url] },
      profiles: { ...properties.profiles, additionalProperties: { $ref: '#' } },
    },
    definitions: { variable: { type: 'string', pattern: '\\$\\{[A-Za-z_]' } },
  },
  null,
  2,
);
const fits = addFormats.default(new Ajv({ allowUnionTypes: true })).compile(JSON.parse(text));
const faultsOf = (yaml: string) => (fits(parse(yaml, { merge: true })) ? [] : fits.errors);

test('toolbooth.schema.json describes every setting; `npm run generate` rewrites it', async () => {
  await expect(`${text}\n`).toMatchFileSnapshot('../../toolbooth.schema.json');
});

test('an editor accepts every configuration that the project shows', () => {
  const paths = execFileSync('git', ['ls-files', '*/toolbooth.yaml', '*.md'], { cwd: PACKAGE_ROOT, encoding: 'utf8' });
  const shown = paths
    .trim()
    .split('\n')
    .flatMap((path) => {
      const content = readFileSync(join(PACKAGE_ROOT, path), 'utf8');
      const files = path.endsWith('.md') ? (content.match(/^# toolbooth\.yaml\n[^]*?(?=^```)/gm) ?? []) : [content];
      return files.map((file) => ({ path, faults: faultsOf(file) }));
    });
  expect(shown.length).toBeGreaterThan(15);
  expect(shown.filter(({ faults }) => faults.length > 0)).toEqual([]);
});

test.for([
  ['server: { port: "${PORT:-8082}" }', true],
  ['database: postgres://localhost/booth', true],
  ['database: { pool_size: 4 }', true],
  ['profiles: { live: { slack: { channel: C1 }, policy: { preset: "${PRESET}" } } }', true],
  ['polcy: {}', false],
  ['policy: { preset: careful }', false],
  ['server: { port: eighty }', false],
  ['policy: { rules: [{ name: no-decision }] }', false],
  ['profiles: { live: { server: { prot: 80 } } }', false],
])('whether an editor accepts %s is %s', ([yaml, isRight]) => {
  expect(faultsOf(yaml).length === 0).toBe(isRight);
});
