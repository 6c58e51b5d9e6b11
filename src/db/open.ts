import type { Logger } from 'pino';
import { StartupError } from '../contract/errors.ts';
import { causeOf, type Database } from './database.ts';
import { migrate } from './migrate.ts';
import { WRITABLE_ADVICE } from './readiness.ts';
import type { DatabaseSettings } from './settings.ts';

/** Opens the database that the settings name, brings its schema up to date, and checks that it can take calls. */
export async function openDatabase(settings: DatabaseSettings, dataDir: string, log: Logger): Promise<Database> {
  const db = await connect(settings, dataDir, log);
  try {
    await migrate(db, settings.migrate || !db.shared);
    await db.checkWritable().catch((error: unknown) => {
      const advice = db.shared ? WRITABLE_ADVICE : 'Make room on its disk, or move it with "toolbooth db copy".';
      throw new StartupError(`The database (${db.description}) cannot take calls: ${causeOf(error)}. ${advice}`);
    });
    return db;
  } catch (error) {
    await db.close();
    throw error;
  }
}

/** Leaves the schema as it is. */
export async function connect(settings: DatabaseSettings, dataDir: string, log: Logger): Promise<Database> {
  const { url } = settings;
  if (url === undefined) return (await import('./embedded.ts')).openEmbedded(dataDir, log);
  if (url === 'memory') return (await import('./embedded.ts')).openMemory(log);
  if (/^postgres(?:ql)?:\/\//.test(url)) return (await import('./postgres.ts')).openPostgres(url, settings, log);
  throw new StartupError('DATABASE_URL (database.url) must look like postgres://USER:PASSWORD@HOST:5432/DATABASE.');
}
