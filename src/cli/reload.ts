import type { ConfigReport } from '../contract/config.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { EXIT } from './exit.ts';
import { table } from './terminal/layout.ts';
import { Output } from './terminal/output.ts';
import { type StyledLine, styled } from './terminal/text.ts';

export interface ReloadFlags extends ConnectFlags {
  all?: boolean;
}

/** Another replica that was asked to reload, and has not. */
interface Failure {
  id: string;
  name: string;
  error: string;
}

export async function reload(flags: ReloadFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  // A replica that is cut off drops out of the list during the wait, so only the earlier list shows that it was there.
  const before = flags.all ? await client.config() : undefined;
  const report = await out.during(
    () => 'Reloading',
    () => client.reload({ all: flags.all }),
  );
  const failures = before ? failuresOf(before, report) : [];
  out.show({ ...report, failures }, () => [
    [`Reloaded. The version is ${report.version}.`],
    ...report.needs_restart.map((setting) => [styled('yellow', `${setting} has changed, and needs a restart.`)]),
    ...(report.replicas.length > 1 ? replicaLines(report, flags.all ?? false, out.columns) : []),
  ]);
  for (const { name, error } of failures) out.stderr.complain(`The replica ${name} did not reload. ${error}`);
  if (failures.length > 0) process.exitCode = EXIT.failed;
}

function failuresOf(before: ConfigReport, { replicas }: ConfigReport): Failure[] {
  const gone = before.replicas.filter(({ id }) => !replicas.some((each) => each.id === id));
  return [
    ...replicas.flatMap(({ id, name, fault, is_reloading: isSilent }) => {
      const error = isSilent ? 'It gave no answer in time.' : fault;
      return error === null ? [] : [{ id, name, error }];
    }),
    ...gone.map(({ id, name }) => ({ id, name, error: 'It stopped, or lost the database, before it answered.' })),
  ];
}

function replicaLines({ id, replicas, agreed }: ConfigReport, askedAll: boolean, columns: number): StyledLine[] {
  const head = [{ title: 'REPLICA' }, { title: 'VERSION' }, { title: 'FAULT', least: 12 }];
  const rows = replicas.map((each) => [
    each.id === id ? `${each.name} (answered)` : each.name,
    each.version,
    each.is_reloading ? 'No answer yet' : (each.fault?.replace(/\s*\n\s*/g, ' ') ?? '-'),
  ]);
  const advice = askedAll ? 'Check that they have the same files.' : 'To reload the others too, add --all.';
  const verdict = agreed
    ? `All ${replicas.length} replicas run this version.`
    : styled('yellow', `The replicas disagree: they run different versions. ${advice}`);
  return [[], ...table(head, rows, columns), [], [verdict]];
}
