import { Command } from 'commander';
import { VERSION } from '../base/package.ts';
import { addApprovalCommands } from './commands/approvals.ts';
import { addDatabaseCommands } from './commands/database.ts';
import { addRecordCommands } from './commands/record.ts';
import { addRightsCommands, addSignInCommands } from './commands/rights.ts';
import { addReloadCommand, addServerCommands } from './commands/server.ts';
import { withExamples } from './commands/shape.ts';
import { addToolCommands } from './commands/tools.ts';
import { CommandError } from './exit.ts';
import { SHORTCUTS } from './shortcuts.ts';

/** An empty reason is none, and an empty flag for a setting counts as unset, as an empty variable does. */
const MAY_BE_EMPTY = /^--(?:reason|config|profile|data-dir|workspace|port|host)$/;

/**
 * An empty word is nearly always a shell variable that is not set. Taken as absent, `--key "$KEY"` would act with the
 * local admin key, and `--call "$ID"` would show every call.
 */
function refuseEmptyWords(_program: Command, command: Command): void {
  const flag = command.options.find(
    (option) =>
      !MAY_BE_EMPTY.test(option.long ?? '') && [command.getOptionValue(option.attributeName())].flat().includes(''),
  );
  const argument = command.registeredArguments.find((_, at) => command.processedArgs[at] === '');
  const name = flag?.long ?? (argument && `The ${argument.name()}`);
  if (name)
    throw new CommandError('usage', `${name} is empty. If it comes from a variable, set that in this terminal.`);
}

/** Only declares the commands. Each loads its code when it runs, so that --help is quick. */
export function createProgram(): Command {
  const program = new Command('toolbooth')
    .description('Runs tools for AI agents, with policy, approvals and an audit log.')
    .version(VERSION)
    .helpCommand(false)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    // Or else a tool's --version would be taken for this one.
    .enablePositionalOptions()
    .exitOverride()
    .hook('preAction', refuseEmptyWords)
    .showHelpAfterError('Run it with --help for usage.');

  addServerCommands(program.commandsGroup('Getting started:'));
  addToolCommands(program.commandsGroup('Using tools:'));
  addApprovalCommands(program.commandsGroup('Deciding:'));
  addRightsCommands(program);
  addSignInCommands(program);
  addRecordCommands(program.commandsGroup('Looking back:'));
  addReloadCommand(program.commandsGroup('Operating:'));
  addDatabaseCommands(program);

  const shortcuts = [...SHORTCUTS].map(([flag, words]) => `  ${flag.padEnd(16)}${words.join(' ')}`);
  program.addHelpText('after', `\nShortcuts:\n${shortcuts.join('\n')}`);
  return withExamples(program, ['demo', 'run calculate --expression "2 + 2"', 'approvals --help']);
}
