import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Type } from '../../src/sdk/index.ts';
import { startServer, toolboxOf } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { tool } from '../support/tools.ts';

const plain = (name: string) =>
  `{ name: '${name}', description: 'A tool.', risk: 'safe', inputSchema: { type: 'object' }, run: () => '${name}' }`;

async function startWith(files: Record<string, string>, modules = Object.keys(files)) {
  const site = await newSite();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(site.root, name), text);
  return startServer({ site, config: { modules } });
}

test('tools load from TypeScript, ES modules and CommonJS, with nothing installed beside them', async () => {
  const { bot } = await startWith({
    'typed.ts': `\ufeffimport { defineTool, ToolError, Type } from 'toolbooth/tool';\r
      enum Limit { Most = 10 }\r
      export default defineTool({
        name: 'typed', description: 'A tool.', risk: 'safe', inputSchema: Type.Object({ n: Type.Integer() }),
        run({ n }: { n: number }) { if (n > Limit.Most) throw new ToolError('Too many.'); return n; },
      });`,
    'several.mjs': `await null; export default [${plain('one')}, ${plain('two')}];`,
    'common.cjs': `module.exports = ${plain('common')};`,
    'untyped.js': `import { Type } from 'toolbooth/tool'; export default { ...${plain('untyped')}, inputSchema: Type.Object({}) };`,
  });
  for (const name of ['one', 'two', 'common', 'untyped']) expect((await bot.call(name)).data).toBe(name);
  expect((await bot.call('typed', { n: '3' })).data).toBe(3);
  expect((await bot.call('typed', { n: 11 })).output).toBe('Too many.');
});

test('every module that cannot load is named, with its cause', async () => {
  const files = {
    'syntax.ts': 'export default {',
    'named.ts': 'export const a = 1;',
    'needy.ts': `import 'absent-package';`,
  };
  await expect(startWith(files, [...Object.keys(files), 'absent.ts'])).rejects.toThrow(
    /modules\[0\].*Unexpected token.*\n.*modules\[1\].*no default export.*\n.*modules\[2\].*absent-package.*\n.*modules\[3\].*no such file/,
  );
});

test.each([
  [{ name: 'has.dot' }, /name: got "has.dot"/],
  [{ risk: 'harmless' }, /tool "odd": risk: got "harmless"; expected one of "safe"/],
  [{ rsik: 'blocked' }, /rsik: unknown name.*did you mean "risk"/],
  [{ run: undefined }, /run: is required; expected a function/],
  [{ inputSchema: { type: 'objekt' } }, /inputSchema: \/type/],
  [{ inputSchema: Type.String() }, /inputSchema: must be a JSON Schema with type "object"/],
  [{ inputSchema: { type: 'object', properties: { a: { $ref: 'https://example.com/a' } } } }, /names nothing inside/],
  [{ inputSchema: Type.Object({ a: Type.String() }), hidden: ['a'] }, /hidden: "a" must be a property .* default/],
  [{ timeoutSeconds: 3601 }, /limits.max_tool_seconds/],
  [{ name: 'calculate' }, /"calculate" is already taken in the built-in tools/],
  [{ aliases: ['read_file'] }, /"read_file" is already taken/],
])('a tool with %o is refused at start', async (change, cause) => {
  await expect(toolboxOf({ tools: [tool('odd', change)] })).rejects.toThrow(cause);
});

test('a selector that matches nothing is refused at start', async () => {
  const config = { tools: ['*', '!write_fle'], auth: { keys: [{ name: 'a', key: 'b', tools: ['billing.*'] }] } };
  await expect(startServer({ config })).rejects.toThrow(
    /tools\[1\]: "!write_fle" matches no tool; did you mean "write_file"\?\n.*auth\.keys\[0\]\.tools\[0\]/,
  );
});

test('leaving a built-in tool out frees its name', async () => {
  const { bot } = await startServer({ tools: [tool('calculate')], config: { tools: ['!cognitive.*'] } });
  expect((await bot.call('calculate')).data).toBe('done');
});
