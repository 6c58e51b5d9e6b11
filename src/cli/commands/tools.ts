import { Argument, type Command } from 'commander';
import type { ChatFlags } from '../chat/chat.ts';
import type { ArenaFlags } from '../tools/arena.ts';
import type { FormatName, ToolListFlags, SchemaFlags } from '../tools/catalog.ts';
import type { RunFlags } from '../tools/run.ts';
import { command, connected, seconds, wholeNumber } from './shape.ts';

const FORMATS: FormatName[] = ['openai', 'openai-responses', 'anthropic', 'gemini', 'gemini-interactions', 'mcp'];

/** The flags that it does not know are a tool's, and arrive among its arguments. */
export function takingArguments(target: Command): Command {
  return connected(target, { takesToolFlags: true })
    .allowUnknownOption()
    .option('--args <json>', 'arguments as a JSON object, @FILE, or - for stdin');
}

function filtering(target: Command): Command {
  return connected(target)
    .option('--category <name>', 'only this category and its descendants')
    .option('--tag <tag>', 'only tools with this tag');
}

export function addToolCommands(program: Command): void {
  filtering(
    command(program, 'tools [words...]', 'list the tools, or search them', 'tools', 'tools read a file --json'),
  ).action(async (words: string[], flags: ToolListFlags) =>
    (await import('../tools/catalog.ts')).listTools(words, flags),
  );

  filtering(command(program, 'schemas', "print the tools' schemas for a model", 'schemas anthropic --category data'))
    .addArgument(new Argument('[format]', 'whose shape').choices(FORMATS).default('openai'))
    .option('--tools <names>', 'only these, separated by commas')
    .option('--strict', 'schemas that the model must obey')
    .option('--hierarchical', 'one tool for each top category')
    .action(async (format: FormatName, flags: SchemaFlags) =>
      (await import('../tools/catalog.ts')).printSchemas(format, flags),
    );

  takingArguments(
    command(
      program,
      'run [tool] [flags...]',
      'call a tool, with flags made from its schema',
      'run calculate --expression "2 + 2"',
      'run write_file --path a.txt --content Hello --wait 10m',
      'run read_file --help',
    ),
  )
    .option('--wait <time>', 'wait this long for the outcome, even of a held call', seconds)
    .option('--session <id>', "the conversation's id")
    .option('--attributes <json>', 'facts for rules and approvers, as a JSON object')
    .option('--idempotency-key <key>', 'a repeat under this key gives the same call')
    .helpOption(false)
    .option('-h, --help', 'show this, or after a tool, its flags')
    .action(async (tool: string | undefined, words: string[], flags: RunFlags, self: Command) => {
      if (tool === undefined && flags.help) return self.outputHelp();
      const own = self.options.flatMap(({ long }) => long ?? []);
      return (await import('../tools/run.ts')).runTool(tool, words, flags, own);
    });

  takingArguments(
    command(
      program,
      'arena [tools...]',
      'give several tools the same arguments, and compare',
      'arena search_files grep_search --pattern TODO',
    ),
  )
    .option('--rounds <count>', 'how often to run a call that is safe', wholeNumber(1), 5)
    .action(async (words: string[], flags: ArenaFlags) => (await import('../tools/arena.ts')).compare(words, flags));

  connected(
    command(
      program,
      'chat [message...]',
      'talk to a model that has the tools',
      'chat --base-url http://localhost:11434/v1 --model qwen3',
      'chat --model gpt-5 "What is in README.md?"',
    ),
  )
    .option('--model <name>', 'the model (default: models.text)')
    .option('--base-url <url>', 'an OpenAI-compatible API, which gets OPENAI_API_KEY [OPENAI_BASE_URL]')
    .option('--system <text>', 'instructions for the model')
    .option('--tools <names>', 'offer only these, separated by commas')
    .option('--max-steps <count>', 'the most replies to one message', wholeNumber(1), 25)
    .option('--approver-key <key>', "decides held calls [TOOLBOOTH_APPROVER_KEY] (default: the local admin's)")
    .option('--wait <time>', 'how long to wait for others to decide (default: until they do)', seconds)
    .action(async (words: string[], flags: ChatFlags) => (await import('../chat/chat.ts')).chat(words, flags));
}
