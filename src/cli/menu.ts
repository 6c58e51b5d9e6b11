import { spawnSync } from 'node:child_process';
import { intro, isCancel, outro, select, text } from '@clack/prompts';
import { messageOf } from '../contract/errors.ts';
import { VERSION } from '../base/package.ts';
import { type ConnectFlags, connect, NoServer } from './connect.ts';
import { CommandError } from './exit.ts';
import { Output } from './terminal/output.ts';
import { fitted, textOf } from './terminal/text.ts';

/** Each is a label and the command that it runs. */
const WITH_SERVER = [
  ['Decide held calls', 'approvals watch'],
  ['Run a tool', 'run'],
  ['List the tools', 'tools'],
  ['Compare tools', 'arena'],
  ['Chat with a model', 'chat'],
  ['Recent calls', 'calls'],
  ['Dashboard', 'dashboard'],
  ['Verify the audit log', 'audit verify'],
  ['See the demo', 'demo'],
  ['Check the set-up', 'doctor'],
] as const;

const WITHOUT = [
  ['See the demo', 'demo'],
  ['Start the server', 'serve'],
  ['List the tools', 'tools'],
  ['Write a configuration and a first tool', 'init'],
  ['Check the set-up', 'doctor'],
] as const;

async function standing(flags: ConnectFlags): Promise<{ isUp: boolean; words: string }> {
  try {
    const { url, client } = await connect(flags, 'admin');
    const me = await client.me();
    const inbox = await client.inbox().catch(() => undefined);
    return { isUp: true, words: `${url} as ${me.name}${inbox ? `, ${inbox.pending} waiting` : ''}` };
  } catch (error) {
    return { isUp: false, words: error instanceof NoServer ? 'No server is running' : messageOf(error) };
  }
}

/** Each choice is a process of its own, which gets the menu's flags through its environment. */
export async function openMenu(flags: ConnectFlags): Promise<void> {
  const out = new Output(flags);
  if (!out.canAsk) throw new CommandError('usage', 'The menu needs a terminal. "toolbooth --help" lists the commands.');
  const passed = {
    TOOLBOOTH_URL: flags.server,
    TOOLBOOTH_KEY: flags.key,
    TOOLBOOTH_CONFIG: flags.config,
    TOOLBOOTH_PROFILE: flags.profile,
    TOOLBOOTH_WORKSPACE: flags.workspace,
    TOOLBOOTH_DATA_DIR: flags.dataDir,
  };
  const env = { ...process.env, ...Object.fromEntries(Object.entries(passed).filter(([, value]) => value)) };
  intro(`Toolbooth ${VERSION}`);
  for (;;) {
    const { isUp, words } = await standing(flags);
    const choices = (isUp ? WITH_SERVER : WITHOUT).map(([label, value]) => ({
      label,
      value,
      hint: `toolbooth ${value}`,
    }));
    const chosen = await select<string>({
      message: textOf(fitted(words.replace(/\n.*/s, ''), 2 * out.columns)),
      options: [...choices, { label: 'Quit', value: '' }],
    });
    if (isCancel(chosen) || chosen === '') return outro('"toolbooth --help" lists every command.');
    const args = chosen.split(' ');
    if (chosen === 'chat') {
      const model = await text({ message: 'Which model?', placeholder: 'the one in models.text' });
      if (isCancel(model)) continue;
      if (model) args.push('--model', model);
    }
    out.print([[]]);
    spawnSync(process.execPath, [...process.argv.slice(1, 2), ...args], { stdio: 'inherit', env });
    out.print([[]]);
  }
}
