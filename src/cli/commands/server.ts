import { type Command, Option } from 'commander';
import type { ConnectFlags } from '../connect.ts';
import type { DemoFlags } from '../demo/demo.ts';
import type { McpFlags } from '../mcp.ts';
import type { ReloadFlags } from '../reload.ts';
import type { ServeFlags } from '../serve.ts';
import type { LocalFlags } from '../settings.ts';
import { command, configured, connected, serving } from './shape.ts';

export function addReloadCommand(program: Command): void {
  connected(
    command(program, 'reload', 'have the server read its configuration and modules again', 'reload', 'reload --all'),
  )
    .option('--all', 'then have every other replica read its own')
    .action(async (flags: ReloadFlags) => (await import('../reload.ts')).reload(flags));
}

export function addServerCommands(program: Command): void {
  configured(command(program, 'demo', "run the tools' examples in a scratch workspace", 'demo', 'demo --all --json'))
    .option('--network', 'add the examples that search the web')
    .option('--models', 'add those that need a model, from `models` or Ollama')
    .option('--all', 'add both')
    .action(async (flags: DemoFlags) => (await import('../demo/demo.ts')).runDemo(flags));

  command(
    program,
    'init [folder]',
    'write a commented configuration and a first tool',
    'init',
    'init --openapi shop.yaml',
  )
    .option('--openapi <document>', 'start from the file or URL of an OpenAPI document, with no module')
    .action(async (folder: string | undefined, flags: LocalFlags & { openapi?: string }) =>
      (await import('../init.ts')).init(folder ?? '.', flags),
    );

  serving(command(program, 'serve', 'start the server', 'serve', 'serve --workspace ./project --port 9000'))
    .option('--watch', 'reload when the configuration or a module changes')
    .action(async (flags: ServeFlags & LocalFlags) =>
      flags.json
        ? (await import('../serve-json.ts')).serveForScript(flags)
        : (await import('../serve.ts')).serve(flags),
    );

  serving(command(program, 'mcp', 'speak MCP on stdio, for a running server or its own', 'mcp --workspace ./project'))
    .option('--server <url>', 'use this server, and start none [TOOLBOOTH_URL]')
    .option('--key <key>', "an agent's key [TOOLBOOTH_KEY]")
    .option('--session <id>', "the conversation's id")
    .option('--attributes <json>', 'facts for rules and bound arguments, as a JSON object')
    .addOption(
      new Option('--view <view>', 'hierarchical offers one tool for each top category').choices([
        'flat',
        'hierarchical',
      ]),
    )
    .action(async (flags: McpFlags) => (await import('../mcp.ts')).speakMcp(flags));

  serving(
    command(
      program,
      'doctor',
      'check the configuration, database, sandbox and services',
      'doctor --profile production',
    ),
  ).action(async (flags: LocalFlags) => (await import('../doctor/doctor.ts')).runDoctor(flags));

  connected(command(program, 'menu', 'choose from a menu, as "toolbooth" alone does', 'menu')).action(
    async (flags: ConnectFlags) => (await import('../menu.ts')).openMenu(flags),
  );
}
