import { lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PACKAGE_ROOT } from '../base/package.ts';
import { CommandError } from './exit.ts';
import type { Start } from './init-openapi.ts';
import { type JsonFlag, Output } from './terminal/output.ts';
import { dim, styled } from './terminal/text.ts';

const CONFIG = `# Every key is optional. "\${NAME}" in a value reads the environment, and paths are relative to this file.
# "toolbooth doctor" checks it. The server reads it at start, and again on "toolbooth reload".

# The only folder that file tools and commands can touch.
workspace: .

# Your own tools, in TypeScript or JavaScript.
modules:
  - ./tools/greet.ts

policy:
  # For a call that matches no rule. paranoid asks a person for everything, balanced for all that is not safe,
  # trusting only for what is dangerous, and unrestricted for nothing.
  preset: balanced
  # The strictest rule that matches wins. Try one with "toolbooth policy check".
  rules:
    - name: no-shouting
      tools: [greet]
      when: args.loud
      decision: ask
      reason: Shouting needs a second opinion.

# Until there is an agent key, a request from this machine needs none.
# auth:
#   keys:
#     - { name: support-bot, key: "\${BOT_KEY}", roles: [agent], tools: [greet, calculate] }
#     - { name: finance-lead, key: "\${LEAD_KEY}", roles: [approver], groups: [finance] }

# The embedded database is for trying. For real work use PostgreSQL, and a key from "toolbooth audit keygen".
# database: "\${DATABASE_URL}"
# audit: { signing_key: ./audit.pem }

# Commands that need no approval, and ones that never run.
# shell: { allow: [npm test], block: [terraform destroy] }

# Any OpenAI-compatible API, for "toolbooth chat" and the tools that summarise. This one is Ollama's.
# models: { url: "http://localhost:11434/v1", text: qwen3 }
`;

const TOOL = `import { defineTool, Type } from 'toolbooth/tool';

// A module's default export is a tool, or an array of tools. It needs no build step.
export default defineTool({
  name: 'greet',
  // A model reads the descriptions to choose a tool and fill in its arguments.
  description: 'Greet someone by name.',
  inputSchema: Type.Object({
    name: Type.String({ description: 'Whom to greet.' }),
    loud: Type.Boolean({ default: false, description: 'Whether to shout.' }),
  }),
  // safe, caution or dangerous. By default, a call that is not safe waits for a person.
  risk: 'safe',
  examples: [{ arguments: { name: 'world' } }],
  run({ name, loud }) {
    const greeting = \`Hello, \${name}!\`;
    return loud ? greeting.toUpperCase() : greeting;
  },
});
`;

const WITH_MODULE: Start = {
  files: { 'toolbooth.yaml': CONFIG, 'tools/greet.ts': TOOL },
  notes: [],
  steps: [
    ['toolbooth serve'],
    ['toolbooth run greet --name world', 'in another terminal'],
    ['toolbooth run greet --name world --loud', 'a rule holds this one'],
    ['toolbooth approvals watch'],
  ],
};

/** The line that gives an editor the file's schema. A package that is installed in the project has a path that holds on every machine. */
function schemaLine(folder: string): string {
  const schema = join(PACKAGE_ROOT, 'toolbooth.schema.json');
  const path = relative(folder, schema).replaceAll('\\', '/');
  const isInProject = /^(?:\.\.\/)*node_modules\//.test(path);
  return `# yaml-language-server: $schema=${isInProject ? `./${path}` : pathToFileURL(schema).href}\n`;
}

/** Writes every file or none, since each is wrong without the others. */
export async function init(folder: string, flags: JsonFlag & { openapi?: string }): Promise<void> {
  const { openapi } = flags;
  const { files, notes, steps } =
    openapi === undefined ? WITH_MODULE : await (await import('./init-openapi.ts')).startFromDocument(openapi, folder);
  const taken = [...Object.keys(files), 'toolbooth.yml']
    .map((name) => join(folder, name))
    .find((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken !== undefined)
    throw new CommandError('failed', `${taken} already exists, so nothing was written. Name another folder.`);
  const written = Object.entries(files).map(([name, content]) => ({
    path: join(folder, name),
    content: name === 'toolbooth.yaml' ? schemaLine(folder) + content : content,
  }));
  for (const { path } of written) mkdirSync(dirname(path), { recursive: true });
  for (const { path, content } of written) writeFileSync(path, content, { flag: 'wx' });
  const width = Math.max(...steps.map(([command]) => command.length)) + 3;
  new Output(flags).show({ files: written.map(({ path }) => path) }, () => [
    ...written.map(({ path }) => [styled('green', '✓ '), `Wrote ${path}`]),
    ...notes.map((note) => [note]),
    [],
    [folder === '.' ? 'Next:' : `Next, in ${folder}:`],
    ...steps.map(([command, comment]) =>
      comment ? [`  ${command.padEnd(width)}`, dim(`# ${comment}`)] : [`  ${command}`],
    ),
  ]);
}
