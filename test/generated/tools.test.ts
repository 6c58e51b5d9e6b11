import { rmSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeTool } from '../../src/catalog/entry.ts';
import { createDeclarationChecker } from '../../src/sdk/declaration.ts';
import { TABLE } from '../../src/tools/shell/table.ts';
import { PREFIXES, SHELLS } from '../../src/tools/shell/wrappers.ts';
import { keySettings } from '../support/api.ts';
import { sqlitePets } from '../support/databases.ts';
import { lookupServices } from '../support/lookup.ts';
import { messageServices } from '../support/messages.ts';
import { MEDIA_FILES, modelService } from '../support/model-service.ts';
import { startServer } from '../support/server.ts';
import { page as served, webSite } from '../support/site.ts';
import { needsSandbox, plant } from '../support/workspace.ts';

const GENERATED = '<!-- Written by "npm run generate". -->';
const code = (text: string) => `\`${text}\``;
const row = (...cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;

/** What a person may want to know of a tool, beyond what a model is told. */
const NOTES = {
  calculate: `\`calculate\` does arithmetic with the syntax and results of Python, and never uses \`eval\`. Integers are exact, and one beyond 2^53 comes
back as a decimal string. An expression may have 2,000 characters and 100 levels of nesting. An integer may have 4,300 digits, or 2,048 bits in
\`pow(a, b, m)\`. The calculator differs from Python in these ways:

- An infinite, undefined or complex value is an error, even as an intermediate result.
- There are no comparisons, bit operators or keyword arguments. \`max(1,000)\` is refused as ambiguous.
- Newlines and Unicode spaces are accepted. So is \`math.\` before a name, where it changes nothing: \`math.pow(2, 3)\` is the integer 8.
- Floats are summed as in Python 3.12 and later. Trigonometry, \`exp\` and fractional powers may differ by up to four units in the last place.`,
};

const SAMPLE = { 'README.md': '# Shop\n', 'src/cart.py': 'def total(items):\n    return sum(items)\n' };

test("docs/built-in-tools.md is made from the tools, and every tool's examples work", async (context) => {
  needsSandbox(context);
  const site = await webSite({
    '/orders': served('application/json', '{}', 201),
    '/orders/A-1': served('application/json', '{"item":"Tea"}'),
    '/guide': served('text/html', '<p>A guide.'),
  });
  const config = {
    policy: { preset: 'unrestricted' },
    auth: { keys: keySettings.map((key) => ({ ...key, drafts: key.name === 'rival' })) },
    network: { allow_private: [site.host] },
    databases: sqlitePets().databases,
    ...(await modelService()).config,
    ...(await lookupServices()),
    ...(await messageServices()),
  };
  const server = await startServer({ config });
  const { workspace } = server.site;
  const check = createDeclarationChecker(3600);
  expect(
    server.app.replica.runtimes.current.catalog.declared.flatMap(({ definition }) => check(definition).faults ?? []),
  ).toEqual([]);
  const page = [
    '# Built-in tools',
    GENERATED,
    'This page lists every tool that comes with Toolbooth, by category, with the description and the arguments that a model gets. The [risk](concepts.md#risk) is that of a typical call, and a tool may rate a particular call differently.',
    'A tool that needs a service, such as a database or a mail server, is offered only if that service is configured. Some descriptions list what is configured, and this page shows them for a sample configuration.',
  ];
  const tools = server.app.replica.runtimes.current.catalog.all;
  expect(tools.list()).toHaveLength(server.app.replica.runtimes.current.catalog.declared.length);
  for (const category of tools.categories()) {
    page.push(`## ${code(category)}`);
    for (const tool of tools.list({ category })) {
      const { name, description, risk, parameters } = describeTool(tool);
      const rows = parameters.map((each) =>
        row(
          code(each.name),
          each.enum?.map(code).join(', ') ?? each.type,
          each.required ? 'required' : each.default === null ? '' : code(JSON.stringify(each.default)),
          each.description.replaceAll('*', '\\*'),
        ),
      );
      page.push(
        `### ${code(name)}`,
        `${description.replaceAll('*', '\\*')} Risk: ${code(risk)}.`,
        ['| Argument | Type | Default | Meaning |', '|---|---|---|---|', ...rows].join('\n'),
      );
      expect(tool.definition.examples?.length, `the examples of ${name}`).toBeGreaterThan(0);
      for (const example of tool.definition.examples) {
        for (const entry of readdirSync(workspace)) rmSync(join(workspace, entry), { recursive: true });
        plant(workspace, { ...SAMPLE, ...MEDIA_FILES });
        const args = JSON.parse(JSON.stringify(example.arguments).replace(/https:\/\/\w+\.example\.com/g, site.url));
        const own = 'id' in args && { id: (await server.bot.call('calculate', { expression: '1' })).id };
        if ('process_id' in args)
          args.process_id = (
            await server.bot.call('execute_shell', { command: 'ls', background: true })
          ).data.process_id;
        const agent = tool.reach === 'draft' ? server.rival : server.bot;
        if (tool.reach === 'draft') await agent.call('write_file', { path: 'notes.txt', content: name });
        const { success, data, output } = await agent.call(name, { ...args, ...own });
        expect(success && data.success !== false && data.length !== 0, output).toBe(true);
        page.push(`${example.description ?? 'Example'}: ${code(JSON.stringify(example.arguments))}`);
      }
      if (name in NOTES) page.push(NOTES[name]);
    }
  }
  await expect(`${page.join('\n\n')}\n`).toMatchFileSnapshot('../../docs/built-in-tools.md');
});

test('docs/shell-table.md is the table that rates commands', async () => {
  const rows = TABLE.map(({ commands, ifAny, ifAll, risk, why }) => {
    const when = ifAny
      ? `An argument matches ${code(ifAny.source)}`
      : ifAll
        ? `Its arguments match ${code(ifAll.source)}`
        : '';
    return row(risk, commands.split(', ').map(code).join(' '), when, why);
  });
  const page = [
    '# The table of commands',
    GENERATED,
    'The shell tool uses this table to rate the [risk](concepts.md#risk) of a command. A command gets the highest risk of the rows that match it, or `caution` if no row does. [Shell and Python](shell.md) explains how pipelines, redirections and your own settings change that rating. The table comes from `src/tools/shell/table.ts`.',
    ['| Risk | Commands | Only if | Because it |', '|---|---|---|---|', ...rows].join('\n'),
    `The following commands run another command, and get the risk of that command: ${[...Object.keys(PREFIXES), 'find -exec', 'eval', 'trap', ...SHELLS].map(code).join(' ')}.`,
  ];
  await expect(`${page.join('\n\n')}\n`).toMatchFileSnapshot('../../docs/shell-table.md');
});
