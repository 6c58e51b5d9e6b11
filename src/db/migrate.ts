import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { StartupError } from '../contract/errors.ts';
import { PACKAGE_ROOT, VERSION } from '../base/package.ts';
import { causeOf, type Database, type Queryable } from './database.ts';

const FOLDER = join(PACKAGE_ROOT, 'migrations');
/** "toolboot" in ASCII. Replicas that start together take turns on it. */
const LOCK = '8390047115433963380';

/** It only reads, so a role that may not change the schema can start. It throws for a database that is newer. */
export async function missingMigrations(db: Queryable): Promise<string[]> {
  const names = (await readdir(FOLDER)).filter((name) => name.endsWith('.sql')).sort();
  const isNew = (await db.query(`SELECT WHERE to_regclass('toolbooth_migrations') IS NULL`)).length > 0;
  const applied = isNew
    ? []
    : (await db.query<{ name: string }>('SELECT name FROM toolbooth_migrations')).map(({ name }) => name);
  const foreign = applied.find((name) => !names.includes(name));
  if (foreign === undefined) return names.filter((name) => !applied.includes(name));
  throw new Error(`it is newer than Toolbooth ${VERSION}, which lacks the migration ${foreign}. Upgrade Toolbooth`);
}

/** Applies the migrations that the database lacks, all or none, and gives their names. */
export async function migrate(db: Database, mayChange = true): Promise<string[]> {
  try {
    const [first] = await missingMigrations(db);
    if (first === undefined) return [];
    if (!mayChange)
      throw new Error(`it lacks the migration ${first}, and database.migrate is false. Run "toolbooth migrate"`);
    return await db.transaction(async (transaction) => {
      await transaction.script(`
        SELECT pg_advisory_xact_lock(${LOCK});
        CREATE TABLE IF NOT EXISTS toolbooth_migrations (
          name text PRIMARY KEY,
          applied_at timestamptz NOT NULL DEFAULT now()
        )`);
      const missing = await missingMigrations(transaction);
      for (const name of missing) {
        await transaction.script(await readFile(join(FOLDER, name), 'utf8'));
        await transaction.query('INSERT INTO toolbooth_migrations (name) VALUES ($1)', [name]);
      }
      return missing;
    });
  } catch (error) {
    const reason = causeOf(error);
    throw new StartupError(`Cannot prepare the database (${db.description}): ${reason}. Nothing in it was changed.`);
  }
}
