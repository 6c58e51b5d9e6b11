import { expect, test } from 'vitest';
import { SettingsSchema } from '../../src/config/schema.ts';

const INTRO = `# Settings

<!-- Written by "npm run generate", from each feature's settings.ts. -->

This page lists every key of \`toolbooth.yaml\`, with its default. [Configuration](configuration.md) explains how the file is read.

In a key, \`NAME\` stands for a name that you choose, and \`[]\` for each item of a list. A number in brackets after a limit is the HTTP status of a
request that exceeds the limit.
`;

const code = (value: unknown) => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;

function rows(schema, prefix = ''): string[] {
  return Object.entries(schema.properties).flatMap(([name, setting]) => {
    const each = setting.items ?? Object.values(setting.patternProperties ?? {})[0];
    const inner = setting.properties
      ? rows(setting, `${prefix}${name}.`)
      : each?.properties && rows(each, `${prefix}${name}${setting.items ? '[]' : '.NAME'}.`);
    if (setting.properties && !setting.description) return inner;
    expect(setting.description, `the description of ${prefix}${name}`).toBeTruthy();
    const values = setting.enum ?? setting.items?.enum;
    const meaning = setting.description + (values ? ` Values: ${values.map(code).join(', ')}.` : '');
    const isRequired = schema.required?.includes(name) && setting.default === undefined;
    const usual = isRequired ? 'required' : setting.default === undefined ? '' : code(setting.default);
    return [`| ${code(prefix + name)} | ${usual} | ${meaning.replaceAll('|', '\\|')} |`, ...(inner ?? [])];
  });
}

function table(title: string, schema: object) {
  return [`## ${title}`, '', '| Key | Default | Meaning |', '|---|---|---|', ...rows(schema), ''].join('\n');
}

test('docs/settings.md lists every setting; `npm run generate` rewrites it', async () => {
  const entries = Object.entries(SettingsSchema.properties);
  const top = { properties: Object.fromEntries(entries.filter(([, setting]) => !setting.properties)) };
  const sections = entries.filter(([, setting]) => setting.properties).map(([name, each]) => table(code(name), each));
  await expect([INTRO, table('Top level', top), ...sections].join('\n')).toMatchFileSnapshot('../../docs/settings.md');
});
