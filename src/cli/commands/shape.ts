import { type Command, InvalidArgumentError } from 'commander';

export function withExamples(target: Command, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  toolbooth ${example}`);
  return target.addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}

/** A command that only holds others. */
export function group(parent: Command, name: string, summary: string, ...examples: [string, ...string[]]): Command {
  return withExamples(parent.command(name).description(summary), examples);
}

/** `usage` is a name and its arguments. Each example is what follows `toolbooth`. */
export function command(parent: Command, usage: string, summary: string, ...examples: [string, ...string[]]): Command {
  const added = parent.command(usage, { isDefault: usage === 'list' }).description(summary);
  return withExamples(added, examples).option('--json', 'print JSON, and nothing else, on stdout');
}

/** The flags that find the settings, but for `--workspace`. */
function withSettings(target: Command): Command {
  return target
    .option('--config <file>', 'the configuration [TOOLBOOTH_CONFIG] (default: ./toolbooth.yaml if it exists)')
    .option('--profile <name>', 'an overlay from its profiles [TOOLBOOTH_PROFILE]')
    .option(
      '--data-dir <folder>',
      "the embedded database and keys [TOOLBOOTH_DATA_DIR] (default: the workspace's own)",
    );
}

export function configured(target: Command): Command {
  return withSettings(target).option(
    '--workspace <folder>',
    'where file tools work [TOOLBOOTH_WORKSPACE] (default: the current folder)',
  );
}

export function serving(target: Command): Command {
  return configured(target)
    .option('--port <number>', 'the port [PORT] (default: 8082)')
    .option('--host <address>', 'the address to listen on [HOST] (default: 127.0.0.1)')
    .option('--drafts', 'let agents work on private drafts, and ask only to apply them [TOOLBOOTH_DRAFTS]');
}

/** Adds the flags that `connect` reads. Where a tool's flags follow, `--workspace` is left to the tool. */
export function connected(target: Command, { takesToolFlags = false } = {}): Command {
  target
    .optionsGroup('Finding the server:')
    .option('--server <url>', 'its address [TOOLBOOTH_URL] (default: the local one)')
    .option('--key <key>', "a key or token [TOOLBOOTH_KEY] (default: the local server's own)");
  return (takesToolFlags ? withSettings : configured)(target).optionsGroup('Options:');
}

export function each(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Adds `--attribute`, whose values arrive as one object. */
export function byAttributes(target: Command): Command {
  return target.option('--attribute <name=value>', 'only for calls with this attribute; repeat it for more', attribute);
}

function attribute(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('Give a name and a value, such as customer=42.');
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`Give ${name} only one value.`);
  return { ...earlier, [name]: value };
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, from ${least}.`);
  };
}

const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };
const DURATION = /^(\d{1,5}(?:\.\d+)?)([smhd]?)$/;

export function seconds(text: string): number {
  const [, amount, unit = ''] = DURATION.exec(text) ?? [];
  if (amount !== undefined) return Number(amount) * (UNITS[unit] ?? 1);
  throw new InvalidArgumentError('Give a length of time, such as 30, 90s, 15m, 2h or 7d.');
}

/** A date, or a length of time before now. */
export function moment(text: string): string {
  if (DURATION.test(text)) return new Date(Date.now() - seconds(text) * 1000).toISOString();
  if (/^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text))) return new Date(text).toISOString();
  throw new InvalidArgumentError('Give a date such as 2030-01-31T09:00Z, or a time ago such as 15m, 2h or 7d.');
}
