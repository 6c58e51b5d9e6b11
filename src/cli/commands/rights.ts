import type { Command } from 'commander';
import type { ConnectFlags } from '../connect.ts';
import type { CreateFlags, KeyListFlags } from '../keys.ts';
import type { BudgetFlags, ReplayFlags } from '../policy.ts';
import type { LocalFlags } from '../settings.ts';
import type { CallFlags } from '../tools/arguments.ts';
import { command, configured, connected, each, group, moment, wholeNumber } from './shape.ts';
import { takingArguments } from './tools.ts';

export function addRightsCommands(program: Command): void {
  const example = 'policy check execute_shell --command "git push"';
  const policy = group(program, 'policy', 'try a call against the policy, or a draft on past calls', example);

  takingArguments(command(policy, 'check <tool> [flags...]', 'say what would happen to a call', example))
    .option('--session <id>', "the conversation's id")
    .option('--attributes <json>', 'facts for rules, as a JSON object')
    .action(async (tool: string, words: string[], flags: CallFlags) =>
      (await import('../policy.ts')).checkCall(tool, words, flags),
    );

  connected(
    command(
      policy,
      'replay <file>',
      'list the past calls that a draft would change',
      'policy replay draft.yaml --since 7d',
    ),
  )
    .option('--since <time>', 'from this date, or this long ago', moment)
    .option('--until <time>', 'up to then', moment)
    .option('--limit <count>', 'how many calls to name', wholeNumber(1), 20)
    .action(async (file: string, flags: ReplayFlags) => (await import('../policy.ts')).replayDraft(file, flags));

  connected(
    command(policy, 'budgets [name]', 'list what is spent and left of each budget', 'policy budgets refunds --per c-1'),
  )
    .option('--per <value>', 'only for this customer or principal')
    .option('--limit <count>', 'how many to list', wholeNumber(1), 100)
    .action(async (name: string | undefined, flags: BudgetFlags) =>
      (await import('../policy.ts')).listBudgets(name, flags),
    );

  const keys = group(program, 'keys', 'show, make and revoke keys', 'keys show admin');
  const load = (): Promise<typeof import('../keys.ts')> => import('../keys.ts');

  configured(command(keys, 'show', 'print the generated keys', 'keys show admin'))
    .argument('[role]', 'admin or agent, to print that key alone')
    .action(async (role: string | undefined, flags: LocalFlags) => (await load()).showKeys(role, flags));

  connected(command(keys, 'list', 'list the keys that were made with "create"', 'keys list'))
    .option('--revoked', 'list the revoked ones instead')
    .action(async (flags: KeyListFlags) => (await load()).listKeys(flags));

  connected(
    command(
      keys,
      'create <name>',
      'make a key, and print it once',
      'keys create finance-lead --role approver --group finance',
    ),
  )
    .option('--role <role>', 'agent, approver, auditor or admin; repeat it for more (default: agent)', each)
    .option('--group <name>', 'a group of approvers; repeat it for more', each)
    .option('--tool <selector>', 'a tool that it sees; repeat it for more (default: all)', each)
    .option('--preset <preset>', 'in place of policy.preset')
    .action(async (name: string, flags: CreateFlags) => (await load()).createKey(name, flags));

  connected(command(keys, 'revoke <id>', 'end a key', 'keys revoke ID')).action(
    async (id: string, flags: ConnectFlags) => (await load()).revokeKey(id, flags),
  );
}
