// Copying a migrated database is several times quicker than making one, so each test's site starts from these.
import { hash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { sql } from '../../bench/support/stage.ts';
import { openDatabase } from '../../src/db/open.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';

const migrated = (url: string | undefined, dataDir = '') =>
  openDatabase({ url, migrate: true, pool_size: 1, timeout_seconds: 60 }, dataDir, pino({ level: 'silent' }));

/** A migrated database on this server, which lasts until it is dropped. */
export async function postgresTemplate(server: string) {
  const name = `toolbooth_template_${randomBytes(6).toString('hex')}`;
  const drop = () => sql(server, `DROP DATABASE ${name} WITH (FORCE)`);
  await sql(server, `CREATE DATABASE ${name}`);
  try {
    await (await migrated(Object.assign(new URL(server), { pathname: name }).href)).close();
  } catch (error) {
    await drop();
    throw error;
  }
  return { name, drop };
}

/** A data directory with a migrated embedded database. It takes seconds to make, so it is kept until its sources change. */
export async function embeddedTemplate() {
  const sources = [
    ...readdirSync(join(PACKAGE_ROOT, 'migrations')).map((name) => `migrations/${name}`),
    'src/db/embedded.ts',
    'src/db/migrate.ts',
    'test/support/templates.ts',
    'package-lock.json',
  ];
  const digest = hash('sha256', sources.map((name) => name + readFileSync(join(PACKAGE_ROOT, name), 'utf8')).join());
  const cache = join(PACKAGE_ROOT, 'node_modules/.cache/toolbooth-templates');
  const folder = join(cache, digest);
  if (existsSync(folder)) return folder;

  mkdirSync(cache, { recursive: true });
  // It is made aside, so that a run which is interrupted leaves no half-made template.
  const draft = mkdtempSync(join(cache, 'draft-'));
  const db = await migrated(undefined, draft);
  // Nothing ever opens Postgres's own two templates, and they are most of the files that each test would copy.
  for (const name of ['template0', 'template1']) {
    await db.query(`ALTER DATABASE ${name} IS_TEMPLATE false`);
    await db.query(`DROP DATABASE ${name}`);
  }
  // Setting up the usual 128 MB of buffers is half of the time that a start takes.
  await db.query(`ALTER SYSTEM SET shared_buffers = '8MB'`);
  await db.query('ALTER SYSTEM SET max_connections = 2');
  await db.query('ALTER SYSTEM SET fsync = off');
  await db.close();
  // Another run may have made it meanwhile.
  if (existsSync(folder)) rmSync(draft, { recursive: true });
  else renameSync(draft, folder);
  return folder;
}
