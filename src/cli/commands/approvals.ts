import { type Command, Option } from 'commander';
import type { ApproveFlags, DenyFlags, ApprovalListFlags, ShowFlags } from '../approvals/decide.ts';
import type { ConnectFlags } from '../connect.ts';
import { byAttributes, command, connected, each, group, seconds, wholeNumber } from './shape.ts';

function voting(target: Command): Command {
  return connected(target)
    .option('--reason <text>', 'why, for the record and the agent')
    .option('--revision <number>', 'the revision that you read, if it was edited', wholeNumber(1));
}

export function addApprovalCommands(program: Command): void {
  const approvals = group(program, 'approvals', 'list, watch, approve and deny held calls', 'approvals watch');
  const load = (): Promise<typeof import('../approvals/decide.ts')> => import('../approvals/decide.ts');

  byAttributes(
    connected(command(approvals, 'list', 'list the held calls, oldest first', 'approvals list --status denied')),
  )
    .option('--status <status>', 'pending, approved, denied, expired or cancelled (default: pending)')
    .option('--limit <count>', 'how many', wholeNumber(1), 100)
    .option('--after <id>', 'go on from this one')
    .action(async (flags: ApprovalListFlags) => (await load()).listApprovals(flags));

  connected(
    command(
      approvals,
      'show <id>',
      'show one request in full',
      'approvals show ID',
      'approvals show ID --whole | less',
    ),
  )
    .option('--whole', 'fetch all of a preview that was cut')
    .action(async (id: string, flags: ShowFlags) => (await load()).showApproval(id, flags));

  connected(
    command(approvals, 'watch', 'show each request as it comes, and ask', 'approvals watch', 'approvals watch --json'),
  ).action(async (flags: ConnectFlags) => (await import('../approvals/watch.ts')).watchApprovals(flags));

  voting(
    command(
      approvals,
      'approve <id>',
      'approve a call, and show its outcome',
      'approvals approve ID',
      'approvals approve ID --remember tool --for 15m',
      'approvals approve ID --except notes.txt',
    ),
  )
    .option('--args <json>', 'run it with these arguments instead: JSON, @FILE or -')
    .addOption(
      new Option('--except <path>', 'leave this file or folder of a draft out; repeat it for more')
        .argParser(each)
        .conflicts(['args', 'remember']),
    )
    .addOption(new Option('--remember <scope>', 'allow later calls like it').choices(['tool', 'arguments']))
    .option('--for <time>', 'how long to remember', seconds, 3600)
    .option('--wait <time>', 'how long to wait while it runs', seconds, 60)
    .action(async (id: string, flags: ApproveFlags) => (await load()).approve(id, flags));

  voting(command(approvals, 'deny <id>', 'deny a call', 'approvals deny ID --reason "Not in production"')).action(
    async (id: string, flags: DenyFlags) => (await load()).deny(id, flags),
  );
}
