import type { Command } from 'commander';
import type { CopyFlags } from '../database.ts';
import type { LocalFlags } from '../settings.ts';
import { command, configured, group } from './shape.ts';

const COPY = 'db copy --to postgres://localhost/toolbooth';

export function addDatabaseCommands(program: Command): void {
  configured(
    command(program, 'migrate', "bring the database's schema up to date, and start nothing", 'migrate'),
  ).action(async (flags: LocalFlags) => (await import('../database.ts')).runMigrations(flags));
  const db = group(program, 'db', 'work with the database', COPY);
  configured(
    command(
      db,
      'attach <folder>',
      'give a data directory to this workspace, after a move',
      'db attach /var/lib/toolbooth',
    ),
  ).action(async (folder: string, flags: LocalFlags) => (await import('../attach.ts')).attach(folder, flags));
  configured(command(db, 'copy', 'move the embedded database into an empty PostgreSQL', COPY))
    .requiredOption('--to <url>', 'the PostgreSQL')
    .action(async (flags: CopyFlags) => (await import('../database.ts')).copyToPostgres(flags));
}
