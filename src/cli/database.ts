import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { StartupError } from '../contract/errors.ts';
import { copyDatabase } from '../db/copy.ts';
import { causeOf, isInDoubt } from '../db/database.ts';
import { migrate } from '../db/migrate.ts';
import { connect, openDatabase } from '../db/open.ts';
import { CommandError } from './exit.ts';
import { type LocalFlags, localConfig } from './settings.ts';
import { Output } from './terminal/output.ts';
import { counted } from './terminal/words.ts';

export interface CopyFlags extends LocalFlags {
  to: string;
}

export async function runMigrations(flags: LocalFlags): Promise<void> {
  const { database, data_dir: dataDir } = localConfig(flags);
  const db = await connect(database, dataDir, pino({ level: 'warn' }, process.stderr));
  const applied = await migrate(db).finally(() => db.close());
  new Output(flags).show({ applied }, () => [
    ...applied.map((name) => [`Applied ${name}`]),
    [`${db.description} is up to date.`],
  ]);
}

export async function copyToPostgres(flags: CopyFlags): Promise<void> {
  if (!/^postgres(?:ql)?:\/\//.test(flags.to)) throw new CommandError('usage', '--to takes a postgres:// URL.');
  const { database, audit, data_dir: dataDir } = localConfig(flags);
  const [folder, retired, log] = [
    join(dataDir, 'postgres'),
    join(dataDir, 'postgres.copied'),
    pino({ level: 'warn' }, process.stderr),
  ];
  if (!existsSync(folder))
    throw new StartupError(`${dataDir} has no embedded database. Name the server's with --data-dir.`);
  if (existsSync(retired)) throw new StartupError(`${retired} is left from an earlier copy. Move it away first.`);
  const out = new Output(flags);
  // It need not be writable, since a full disk is a reason to move.
  const source = await connect({ ...database, url: undefined }, dataDir, log);
  const rows = await out
    .during(
      () => 'Copying',
      async () => {
        await migrate(source);
        const target = await openDatabase({ ...database, url: flags.to, migrate: true }, dataDir, log);
        return copyDatabase(source, target)
          .catch((error: unknown) => {
            if (error instanceof StartupError) throw error;
            const copied = isInDoubt(error) ? 'It holds all of the copy or none of it.' : 'Nothing was copied.';
            throw new StartupError(
              `Cannot copy into ${target.description}: ${causeOf(error)}. ${copied} The embedded database is unchanged.`,
            );
          })
          .finally(() => target.close());
      },
    )
    .finally(() => source.close());
  // Left in place, its held calls could be approved, and run, a second time.
  renameSync(folder, retired);
  const key = audit.signing_key === undefined ? join(dataDir, 'audit.pem') : null;
  out.show({ rows, retired, signing_key: key }, () => [
    [
      `Copied ${counted(rows.calls ?? 0, 'call')} and ${counted(rows.audit_events ?? 0, 'event')}. The old database is now ${retired}.`,
    ],
    [`Next, set DATABASE_URL${key === null ? '' : `, and set audit.signing_key to ${key}`}.`],
  ]);
}
