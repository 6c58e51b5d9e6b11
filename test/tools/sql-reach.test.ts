import pg from 'pg';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { Stage } from '../../bench/support/stage.ts';
import { startPooler } from '../../chaos/pooler.ts';
import { later } from '../support/cleanup.ts';
import { postgresPets } from '../support/databases.ts';
import { sqlServer } from '../support/sql.ts';
import { needsPostgres, postgresUrl, sql } from '../support/storage.ts';

const SCHEMA = `
  CREATE EXTENSION dblink; CREATE EXTENSION pgcrypto; CREATE EXTENSION citext;
  CREATE FUNCTION salary(integer) RETURNS integer LANGUAGE sql STABLE SECURITY DEFINER AS 'SELECT 1';
  CREATE FUNCTION "Lön ""x"""() RETURNS integer LANGUAGE sql SECURITY DEFINER AS 'SELECT 1';
  CREATE FUNCTION ${'long'.repeat(20)}() RETURNS integer LANGUAGE sql SECURITY DEFINER AS 'SELECT 1';
  CREATE FUNCTION notify_far() RETURNS text LANGUAGE sql AS $$ SELECT dblink_exec('far', 'SELECT 1') $$;
  CREATE FUNCTION wrapper() RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN notify_far(); END $$;
  CREATE FUNCTION builder(t text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE t; END $$;
  CREATE FUNCTION renamed(text) RETURNS text LANGUAGE c AS '$libdir/dblink', 'dblink_exec';
  CREATE FUNCTION with_default(n integer = salary(1)) RETURNS integer LANGUAGE sql AS 'SELECT n';
  CREATE FUNCTION twice(n integer) RETURNS integer LANGUAGE plpgsql AS $$ BEGIN RETURN CASE n WHEN 0 THEN 0 ELSE twice(n - 1) + 2 END; END $$;
  CREATE FUNCTION step(integer, integer) RETURNS integer LANGUAGE sql AS 'SELECT salary($2)';
  CREATE AGGREGATE payroll(integer) (sfunc = step, stype = integer);
  CREATE DOMAIN paid AS integer CHECK (salary(VALUE) > 0);
  CREATE VIEW inner_view AS SELECT wrapper();
  CREATE VIEW outer_view AS SELECT * FROM inner_view;
  CREATE VIEW ages AS SELECT twice(age) FROM pets;
  CREATE TABLE staff (salary integer); ALTER TABLE staff ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON staff USING (salary(1) = 1);
  CREATE TABLE watched (); ALTER TABLE watched ENABLE ROW LEVEL SECURITY;
  CREATE POLICY tell ON watched USING (wrapper() = 'OK')`;

let db: Awaited<ReturnType<typeof sqlServer>>;
beforeEach(needsPostgres);
beforeAll(async () => {
  if (postgresUrl === undefined) return;
  const pets = await postgresPets('CREATE TABLE documents (body jsonb, tags text[])');
  await sql(pets.adminUrl, SCHEMA);
  db = await sqlServer(pets.url);
});

test.for([
  ['SELECT salary(1)', 'SECURITY DEFINER'],
  ['SELECT public."salary" /* */ (1)', 'salary'],
  ['SELECT (1).SALARY', 'salary'],
  ['SELECT (1). --\n salary', 'salary'],
  ['SELECT "Lön ""x"""()', 'Lön'],
  [`SELECT ${'long'.repeat(30)}()`, 'longlong'],
  ['SELECT with_default()', 'salary'],
  ['SELECT payroll(age) FROM pets', 'salary'],
  ['SELECT 1::paid', 'salary'],
  ['SELECT * FROM outer_view', 'notify_far, which names dblink_exec'],
  ['SELECT * FROM watched', 'notify_far'],
  ["SELECT builder('SELECT 1')", 'SQL that it builds'],
  ["SELECT renamed('SELECT 1')", 'compiled and volatile'],
  ["SELECT table_to_xml('outer_' || 'view', true, true, '')", 'table_to_xml'],
])('a read of %j needs approval', async ([text, reason]) => {
  expect(await db.rate(text)).toMatchObject({ risk: 'dangerous', reason: expect.stringContaining(reason) });
});

test.for([
  'SELECT * FROM ages',
  'SELECT salary FROM staff',
  "SELECT gen_random_bytes(4), 'a'::citext = 'A', 'wrapper' AS builder",
])('a read of %j stays safe', async (text) => {
  expect(await db.rate(text)).toMatchObject({ risk: 'safe' });
});

test("an operator's function counts, though the statement cannot name it", async () => {
  const { url } = await postgresPets(`
    CREATE FUNCTION same(pets, integer) RETURNS boolean LANGUAGE sql SECURITY DEFINER AS 'SELECT true';
    CREATE OPERATOR = (leftarg = pets, rightarg = integer, function = same)`);
  expect(await (await sqlServer(url)).rate('SELECT FROM pets WHERE pets IN (1)')).toMatchObject({ risk: 'dangerous' });
});

test('a preview does not plan a write whose planning could run such a function', async () => {
  expect(await db.preview('DELETE FROM pets WHERE age = salary(1)')).toContain('planning could run a function');
});

test('a list is JSON where the statement takes JSON, and an array elsewhere', async () => {
  for (const list of [[], ['a', 'b']]) {
    const answer = await db.write('INSERT INTO documents VALUES ($1, $2) RETURNING *', { parameters: [list, list] });
    expect(answer.data.rows).toEqual([{ body: list, tags: list }]);
  }
  expect((await db.query('SELECT missing = $1', { parameters: [[]] })).output).toContain('42703');
});

test("a write leaves nothing in a pooler's session, even when it fails at its commit", async () => {
  const stage = new Stage();
  const pets = await postgresPets(`
    CREATE TABLE visits (pet integer REFERENCES pets DEFERRABLE INITIALLY DEFERRED);
    CREATE FUNCTION litter() RETURNS void LANGUAGE sql AS $$
      CREATE TEMP TABLE left_over (); SELECT set_config('work_mem', '77kB', false); SELECT pg_advisory_lock(7) $$`);
  later(() => stage.clear());
  const url = await startPooler(stage, pets.url);
  const pooled = await sqlServer(url);
  const LEFT = `SELECT to_regclass('left_over') IS NOT NULL OR current_setting('work_mem') = '77kB' OR EXISTS (
    SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS found`;
  // With nine of the pooler's ten sessions taken, a client that waits gets the write's the moment that it is free.
  for (let taken = 0; taken < 9; taken++) {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    await client.query('BEGIN');
  }
  async function leftBy(text: string) {
    const writing = pooled.write(text);
    const asleep = "SELECT FROM pg_stat_activity WHERE usename = user AND wait_event = 'PgSleep'";
    await expect.poll(() => sql(pets.url, asleep), { interval: 10 }).toHaveLength(1);
    const [{ found }] = await sql(url, LEFT);
    return [(await writing).status, found];
  }
  expect(await leftBy('SELECT litter(), pg_sleep(1)')).toEqual(['succeeded', false]);
  expect(await leftBy('INSERT INTO visits SELECT 99 FROM litter(), pg_sleep(1)')).toEqual(['failed', false]);
});
