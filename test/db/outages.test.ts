// A database that is up and takes no calls: sessions stay bounded, /ready says so, and the server recovers.
import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { pino } from 'pino';
import { beforeEach, expect, test } from 'vitest';
import { openDatabase } from '../../src/db/open.ts';
import { later } from '../support/cleanup.ts';
import { flakyLink } from '../support/flaky-link.ts';
import { behindPooler } from '../support/pooler.ts';
import { privatePostgres } from '../support/private-postgres.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite, postgresUrl, sql } from '../support/storage.ts';

beforeEach(needsPostgres);

const ROUTES = { directly: async (url: string) => url, 'behind PgBouncer': behindPooler };
const SESSIONS = `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolbooth'`;
const WRITE = 'UPDATE access_version SET version = version + 1';

async function open(url: string, timeout_seconds: number) {
  const db = await openDatabase({ url, migrate: true, pool_size: 4, timeout_seconds }, '', pino({ level: 'silent' }));
  later(() => db.close());
  return db;
}

async function lock(url: string, table: string) {
  const owner = await new pg.Client(url).on('error', () => {}).connect();
  later(() => owner.end());
  await owner.query(`BEGIN; LOCK TABLE ${table}`);
  return () => owner.query('COMMIT');
}

const failures = (length: number, attempt: () => Promise<unknown>) =>
  Promise.all(Array.from({ length }, () => attempt().catch((error) => error)));
const readiness = ({ nobody }) => nobody.get('/ready').then(({ status }) => status);
const calculate = ({ bot }) => bot.call('calculate', { expression: '1' });

test.for(Object.entries(ROUTES))('under a lock, %s, the server cancels what is given up on', async ([, route]) => {
  const { url } = await newSite();
  const db = await open(await route(url), 0.5);
  const unlock = await lock(url, 'access_version');
  for (let round = 0; round < 2; round++) {
    const errors = await Promise.all([
      failures(4, () => db.batches.query(WRITE)),
      failures(2, () => db.query(WRITE)),
      failures(1, () => db.transaction((own) => own.query(WRITE))),
    ]);
    for (const error of errors.flat()) expect(error).toMatchObject({ status: 503, mayHaveCommitted: false });
    expect(
      await sql(url, `${SESSIONS} AND wait_event_type = 'Lock' AND query_start < now() - '0.6 s'::interval`),
    ).toEqual([]);
  }
  await unlock();
  expect(await sql(url, 'SELECT version::integer FROM access_version')).toEqual([{ version: 0 }]);
});

test('while commits hang, sessions stay within the bound and the check fails, until the standby is given up', async () => {
  const { port, adminUrl } = await privatePostgres('host all all all trust');
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  await (await open(url, 60)).close();
  const dbs = [await open(url, 0.5), await open(await behindPooler(`${url}?application_name=pooled`), 0.5)];
  async function requireStandby(name: string) {
    await sql(adminUrl, `ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
    await sql(adminUrl, 'SELECT pg_reload_conf()');
    await expect
      .poll(() => sql(adminUrl, 'SHOW synchronous_standby_names'))
      .toEqual([{ synchronous_standby_names: name }]);
  }
  await requireStandby('absent');
  const insert = `INSERT INTO upstream_tools VALUES (gen_random_uuid(), '', '')`;
  await Promise.all(
    dbs.map(async (db) => {
      await failures(1, () => db.batches.query(insert));
      await expect(db.checkWritable()).rejects.toMatchObject({ status: 503 });
      for (let round = 0; round < 2; round++)
        await Promise.all([failures(4, () => db.batches.query(insert)), failures(4, () => db.query(insert))]);
    }),
  );
  const waiting = `SELECT count(*)::integer FROM pg_stat_activity WHERE wait_event = 'SyncRep' GROUP BY application_name`;
  const counts = (await sql(adminUrl, waiting)).map(({ count }) => count);
  expect([counts.length, Math.max(...counts) <= 4 + 3]).toEqual([2, true]);
  // Ending these sessions would have published commits that no standby has.
  expect(await sql(adminUrl, 'SELECT FROM upstream_tools')).toEqual([]);
  await requireStandby('');
  for (const db of dbs) await expect.poll(() => db.checkWritable().then(() => 'writable')).toBe('writable');
});

test('sessions that are never heard from again give up their places, and their processes end', async () => {
  const { url } = await newSite();
  const link = await flakyLink(url);
  const db = await open(link.url, 0.5);
  const pid = 'SELECT pg_backend_pid() AS pid FROM pg_sleep(0.1)';
  const pids = (await failures(4, () => db.batches.query(pid))).flat().map((row) => row.pid);
  link.strand();
  await failures(4, () => db.batches.query(WRITE));
  await db.settled();
  expect(await sql(url, `${SESSIONS} AND pid = ANY ($1)`, [pids])).toEqual([]);
  await expect.poll(() => db.batches.query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
});

test('a write that was given up on counts as unsettled until it can no longer commit', async () => {
  const { url } = await newSite();
  const link = await flakyLink(url);
  const db = await open(link.url, 0.5);
  await expect.poll(() => db.batches.query('SELECT')).toEqual([{}]);
  link.hang();
  await expect(db.batches.query(WRITE)).rejects.toMatchObject({ mayHaveCommitted: true });
  const seen = db.settled().then(() => sql(url, 'SELECT version::integer FROM access_version'));
  await failures(1, () => db.query('SELECT'));
  link.mend();
  expect(await seen).toEqual([{ version: 1 }]);
});

test('closing does not wait for a database that hangs, and fails whatever is open', async () => {
  const link = await flakyLink((await newSite()).url);
  const db = await open(link.url, 3600);
  link.hang();
  db.hint('access');
  const unanswered = [failures(6, () => db.batches.query(WRITE)), failures(6, () => db.transaction(async () => {}))];
  await db.close();
  const errors = await Promise.all([...unanswered, failures(1, () => db.query('SELECT'))]);
  expect(errors.flat().map(({ status }) => status)).toEqual(Array(13).fill(503));
});

test('a schema of their own holds the tables behind PgBouncer, and no setting is left in its sessions', async () => {
  const site = await newSite({ empty: true });
  const pooled = await behindPooler(site.url);
  const url = `${pooled}?options=-csearch_path%3Dbooth`;
  await expect(startServer({ site: { ...site, url } })).rejects.toThrow(/no schema booth .* Create the schema/);
  await sql(site.url, 'CREATE TABLE calls (note text); CREATE SCHEMA booth');
  await calculate(await startServer({ site: { ...site, url } }));
  expect(await sql(site.url, 'SELECT status FROM booth.calls')).toEqual([{ status: 'succeeded' }]);
  const settings = `SELECT current_schema() AS schema, current_setting('statement_timeout') AS timeout`;
  expect(await sql(pooled, settings)).toEqual([{ schema: 'public', timeout: '0' }]);
});

test.for(Object.entries(ROUTES))('%s, commits are flushed even where that is turned off', async ([, route]) => {
  const { url } = await newSite();
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
  const db = await open(await route(url), 60);
  expect(await db.batches.query('SHOW synchronous_commit')).toEqual([{ synchronous_commit: 'on' }]);
});

test('/ready is 503 when a call is, for each missing grant and for a read-only database, and stores nothing', async () => {
  const role = `toolbooth_${randomBytes(6).toString('hex')}`;
  await sql(postgresUrl, `CREATE ROLE ${role} LOGIN PASSWORD 'for-this-test'`);
  later(() => sql(postgresUrl, `DROP ROLE ${role}`));
  const site = await newSite();
  const mend = `GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}; ALTER ROLE ${role} RESET ALL`;
  await sql(site.url, mend);
  const url = Object.assign(new URL(site.url), { username: role, password: 'for-this-test' }).href;
  const server = await startServer({ site: { ...site, url } });

  const stored = () =>
    sql(site.url, 'SELECT xmin::text, (SELECT last_value FROM audit_events_id_seq) FROM access_version');
  const before = await stored();
  expect([await readiness(server), await stored()]).toEqual([200, before]);
  for (const fault of [
    ...['calls', 'audit_events', 'audit_backlog'].map((table) => `REVOKE INSERT ON ${table} FROM ${role}`),
    `ALTER ROLE ${role} SET default_transaction_read_only = on`,
  ]) {
    await sql(site.url, fault);
    if (fault.includes('read_only')) {
      await sql(site.url, `SELECT pg_terminate_backend(pid, 60000) FROM (${SESSIONS}) own`);
      await expect.poll(() => server.db.batches.query('SELECT')).toEqual([{}]);
    }
    expect([fault, await readiness(server), (await calculate(server)).status]).toEqual([fault, 503, 503]);
    await sql(site.url, mend);
    await expect.poll(() => readiness(server)).toBe(200);
    await expect.poll(async () => (await calculate(server)).status).toBe('succeeded');
  }
});

test('/ready is 503 while a table of every call is locked', async () => {
  const server = await startServer({ config: { database: { timeout_seconds: 0.5 } } });
  for (const table of ['calls IN SHARE MODE', 'audit_events']) {
    const unlock = await lock(server.site.url, table);
    expect([table, await readiness(server)]).toEqual([table, 503]);
    await unlock();
    await expect.poll(() => readiness(server)).toBe(200);
  }
});

test('after a write has found no room, the check needs room too', async () => {
  const { url } = await newSite();
  // The limit stands in for a full disk: it refuses the same file with an error of the same class.
  const db = await open(`${url}?options=-ctemp_file_limit%3D1MB`, 60);
  await db.checkWritable();
  const full = `DO $$ BEGIN RAISE disk_full; END $$`;
  await expect(db.batches.query(full)).rejects.toMatchObject({ status: 503 });
  await expect(db.checkWritable()).rejects.toMatchObject({ cause: { code: '53400' } });
});

test('a start on a read-only database says so', async () => {
  const { url } = await newSite();
  await expect(open(`${url}?options=-cdefault_transaction_read_only%3Don`, 60)).rejects.toThrow(
    /cannot take calls: .*read-only transaction\. Connect to a primary/,
  );
});
