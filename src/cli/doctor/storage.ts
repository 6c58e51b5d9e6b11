import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { newestSeal } from '../../audit/seals.ts';
import type { Config } from '../../config/schema.ts';
import { causeOf, theRow } from '../../db/database.ts';
import { missingMigrations } from '../../db/migrate.ts';
import { openPostgres, UnusableDatabase } from '../../db/postgres.ts';
import { rehearseCall, WRITABLE_ADVICE } from '../../db/readiness.ts';
import { counted } from '../terminal/words.ts';
import { examine, type Finding, fault, warning } from './finding.ts';

/** Throws unless the folder is there to write in, or could be made. */
export function requireWritable(folder: string): void {
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
  accessSync(nearest, constants.W_OK);
}

/** Less than `examine` waits, so that a silent server gets advice of its own. */
const PATIENCE_SECONDS = 10;
const MAY_CREATE = `SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create`;

/** It only reads, and never opens the embedded database, which a running server may hold. */
export function checkDatabase({ database, audit, data_dir: dataDir }: Config): Promise<Finding> {
  const { url } = database;
  if (url === undefined) {
    return examine(
      'Database',
      'Choose a folder that you can write to with --data-dir, or set DATABASE_URL.',
      async () => {
        requireWritable(dataDir);
        return `embedded, ${existsSync(join(dataDir, 'postgres')) ? 'in' : 'to be made in'} ${dataDir}`;
      },
    );
  }
  return examine(
    'Database',
    'Set DATABASE_URL to postgres://USER:PASSWORD@HOST:5432/DATABASE, on PostgreSQL 15 or later.',
    async () => {
      if (url === 'memory')
        return warning('Database', 'in memory, so the log is lost at exit', 'Remove `database: memory`.');
      if (!/^postgres(?:ql)?:\/\//.test(url)) throw new Error('its URL is not a postgres:// one');
      const complaints: string[] = [];
      const log = pino({ level: 'warn' }, { write: (line) => complaints.push(JSON.parse(line).msg) });
      const db = await openPostgres(url, { ...database, timeout_seconds: PATIENCE_SECONDS }, log).catch(
        (error: unknown) => {
          if (error instanceof UnusableDatabase) return error;
          throw error;
        },
      );
      if (db instanceof UnusableDatabase) return fault('Database', db.reason, db.advice);
      try {
        const { may_create: mayCreate } = theRow(await db.query<{ may_create: boolean }>(MAY_CREATE));
        const due = await missingMigrations(db).then(({ length }) => length, causeOf);
        if (typeof due === 'string')
          return fault('Database', `${db.description}: ${due}`, 'Upgrade Toolbooth, or check the grants.');
        if (due > 0 && !database.migrate)
          return fault('Database', `${db.description} lacks ${counted(due, 'migration')}`, 'Run "toolbooth migrate".');
        if (due > 0 && !mayCreate)
          return fault(
            'Database',
            `this user may not create tables in ${db.description}`,
            'Grant it CREATE on its schema.',
          );
        if (due === 0 && audit.signing_key === undefined && (await newestSeal(db))?.key_id)
          return fault(
            'Database',
            'its audit log is signed, and audit.signing_key is not set',
            `Set it to the key that signed it, not a new one. After "db copy", that is ${join(dataDir, 'audit.pem')}.`,
          );
        const refusal = due === 0 && (await rehearseCall(db).then(() => undefined, causeOf));
        if (refusal) return fault('Database', `${db.description} cannot take calls: ${refusal}`, WRITABLE_ADVICE);
        if (complaints.length > 0) return warning('Database', complaints.join('; '), 'Turn it on in postgresql.conf.');
        return `${db.description}, ${due > 0 ? `with ${counted(due, 'migration')} to run at start` : 'up to date'}`;
      } finally {
        await db.close();
      }
    },
  );
}
