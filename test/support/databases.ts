import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { later, scratchFolder } from './cleanup.ts';
import { postgresUrl, sql } from './storage.ts';

const PETS = `
  CREATE TABLE pets (id integer PRIMARY KEY, name text, age integer);
  INSERT INTO pets VALUES (1, 'Rex', 5), (2, 'Tom', 2), (3, 'Bo', 9);`;
const OPEN =
  'import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None); db.executescript(sys.argv[2])';

/** A SQLite file with the table `pets`. `databases` is the setting that makes it the default connection. */
export function sqlitePets(more = '', path = join(scratchFolder(), 'my pets?#%.db')) {
  execFileSync('python3', ['-c', OPEN, path, PETS + more]);
  return { path, url: `sqlite:${path}`, databases: { default: { url: `sqlite:${path}`, writable: true } } };
}

/** Another program, which runs a script on the file and keeps it open until it is killed. */
export async function holdOpen(path: string, script: string) {
  const child = spawn('python3', ['-c', `${OPEN}; print(flush=True); sys.stdin.read()`, path, script]);
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  later(kill);
  await once(child.stdout, 'data');
  return { kill };
}

const newName = () => `toolbooth_test_${randomBytes(6).toString('hex')}`;

export async function newRole(options = '') {
  const name = newName();
  await sql(postgresUrl, `CREATE ROLE ${name} ${options}`);
  later(() => sql(postgresUrl, `DROP ROLE ${name}`));
  return name;
}

/** An empty PostgreSQL database, and a new role that owns it. `adminUrl` is a superuser's way in. */
export async function ownedDatabase(roleOptions = '') {
  const password = randomBytes(12).toString('hex');
  const role = await newRole(`LOGIN PASSWORD '${password}' ${roleOptions}`);
  await sql(postgresUrl, `CREATE DATABASE ${role} OWNER ${role}`);
  later(() => sql(postgresUrl, `DROP DATABASE ${role} WITH (FORCE)`));
  const admin = Object.assign(new URL(postgresUrl), { pathname: role });
  const url = Object.assign(new URL(admin), { username: role, password }).href;
  await sql(admin.href, `GRANT ALL ON SCHEMA public TO ${role}`);
  return { url, role, adminUrl: admin.href };
}

/** The same with the table `pets`. */
export async function postgresPets(more = '', roleOptions = '') {
  const database = await ownedDatabase(roleOptions);
  await sql(database.url, `${PETS} ANALYZE pets; ${more}`);
  return database;
}
