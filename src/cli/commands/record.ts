import { type Command, Option } from 'commander';
import type { KeygenFlags } from '../audit/keygen.ts';
import type { ExportFlags, TailFlags } from '../audit/read.ts';
import type { VerifyFlags } from '../audit/verify.ts';
import type { CallsFlags } from '../calls.ts';
import type { ConnectFlags } from '../connect.ts';
import type { DashboardFlags } from '../dashboard/dashboard.ts';
import { byAttributes, command, connected, each, group, moment, seconds, wholeNumber } from './shape.ts';

function narrowed(target: Command): Command {
  return byAttributes(connected(target))
    .option('--tool <name>', "only this tool's")
    .option('--principal <name>', "only this caller's")
    .option('--session <id>', "only this conversation's")
    .option('--since <time>', 'from this date, or this long ago', moment);
}

function ofEvents(target: Command): Command {
  return narrowed(target)
    .option('--call <id>', "only this call's")
    .option('--type <type>', 'only events of this type, such as held or denial')
    .option('--actor <name>', 'only what this approver or admin did')
    .option('--after <position>', 'from after this position', wholeNumber(0));
}

export function addRecordCommands(program: Command): void {
  narrowed(command(program, 'calls', 'list calls, newest first', 'calls --status failed --tool read_file'))
    .option('--status <status>', 'such as succeeded, failed, denied, pending or unknown')
    .option('--until <time>', 'up to then', moment)
    .option('--limit <count>', 'how many', wholeNumber(1), 20)
    .option('--after <id>', 'go on from this one')
    .action(async (flags: CallsFlags) => (await import('../calls.ts')).listCalls(flags));

  connected(command(program, 'trace <id>', 'show one call, and where its time went', 'trace ID')).action(
    async (id: string, flags: ConnectFlags) => (await import('../trace.ts')).showTrace(id, flags),
  );

  connected(command(program, 'dashboard', 'watch outcomes and latency, live', 'dashboard --period 24h'))
    .addOption(new Option('--period <time>', 'how far back it looks').argParser(seconds).default(3600, '1h'))
    .action(async (flags: DashboardFlags) => (await import('../dashboard/dashboard.ts')).showDashboard(flags));

  const audit = group(program, 'audit', 'follow, export and verify the audit log', 'audit tail', 'audit verify');
  const load = (): Promise<typeof import('../audit/read.ts')> => import('../audit/read.ts');

  ofEvents(command(audit, 'tail', 'follow the log', 'audit tail', 'audit tail --type denial --since 1d --no-follow'))
    .option('-n, --lines <count>', 'start this far before the end of the whole log', wholeNumber(0), 10)
    .option('--no-follow', 'stop at the end')
    .action(async (flags: TailFlags) => (await load()).tail(flags));

  ofEvents(command(audit, 'export [file]', 'write the log to a file, or to stdout', 'audit export audit.jsonl'))
    .option('--until <time>', 'up to then', moment)
    .addOption(new Option('--format <format>', 'only jsonl can be verified').choices(['jsonl', 'csv']).default('jsonl'))
    .option('--force', 'replace the file if it exists')
    .action(async (file: string | undefined, flags: ExportFlags) => (await load()).exportLog(file, flags));

  connected(command(audit, 'checkpoint', 'print the newest seal', 'audit checkpoint > checkpoint.json')).action(
    async (flags: ConnectFlags) => (await load()).printCheckpoint(flags),
  );

  connected(
    command(
      audit,
      'verify',
      'check the live log, or an export with no server',
      'audit verify',
      'audit verify audit.jsonl --public-key audit.pub',
    ),
  )
    .argument('[file]', 'an export, or - for stdin')
    .option('--public-key <file>', 'a key to trust; repeat it after a rotation', each)
    .option('--checkpoint <file>', 'an earlier checkpoint, which the log must reach', each)
    .option('--excerpt', 'accept an export that starts in the middle of the log')
    .option('--unsigned-until <position>', 'accept seals with no signature up to here')
    .option('--unsigned', 'check only the chain, of a log that has no key')
    .action(async (file: string | undefined, flags: VerifyFlags) =>
      (await import('../audit/verify.ts')).verify(file, flags),
    );

  command(audit, 'keygen', 'make a key pair for signing the log', 'audit keygen --out audit')
    .option('--out <name>', 'write NAME.pem and NAME.pub', 'audit')
    .action(async (flags: KeygenFlags) => (await import('../audit/keygen.ts')).generateAuditKey(flags));
}
