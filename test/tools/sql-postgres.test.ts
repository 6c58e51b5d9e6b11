import { beforeAll, beforeEach, expect, test } from 'vitest';
import { newRole, postgresPets } from '../support/databases.ts';
import { linkCutAtCommit, sqlServer } from '../support/sql.ts';
import { needsPostgres, newSite, postgresUrl, sql } from '../support/storage.ts';
import { refusal } from '../support/workspace.ts';

let pets: Awaited<ReturnType<typeof postgresPets>>;
let db: Awaited<ReturnType<typeof sqlServer>>;
beforeEach(needsPostgres);
beforeAll(async () => {
  if (postgresUrl === undefined) return;
  pets = await postgresPets(`
    CREATE TABLE notes (i integer);
    CREATE FUNCTION note(i integer) RETURNS integer LANGUAGE sql AS 'INSERT INTO notes VALUES (i) RETURNING i'`);
  db = await sqlServer(pets.url);
});

test.for([
  ['WITH gone AS (DELETE FROM pets RETURNING id) SELECT count(*) FROM gone', 'read-only transaction'],
  ['SELECT note(1)', 'read-only transaction'],
  ['EXPLAIN ANALYZE DELETE FROM pets', 'read-only transaction'],
  ["SELECT set_config('transaction_read_only', 'off', true), note(1)", 'before any query'],
  ['DO $$ BEGIN COMMIT; END $$', 'A read starts with'],
  ['COPY pets TO STDOUT', 'COPY is refused'],
  ['/* /* */ SELECT */ COPY pets FROM STDIN', 'COPY is refused'],
  ['--\rCOMMIT', 'COMMIT is refused'],
  ["PREPARE TRANSACTION 'x'", 'PREPARE is refused'],
])('a read of %j is refused', async ([text, cause]) => {
  expect(await db.query(text)).toMatchObject(refusal(cause));
  expect(await sql(pets.url, 'SELECT FROM pets UNION ALL SELECT FROM notes')).toHaveLength(3);
});

test('values lose nothing', async () => {
  const expected = {
    '1.10::numeric': '1.10',
    "'NaN'::float8": 'NaN',
    "'-Infinity'::float4": '-Infinity',
    '0.1::float8': 0.1,
    "'\\x00ff'::bytea": '\\x00ff',
    "'2024-02-29'::date": '2024-02-29',
    "'2024-02-29 01:02:03.456789'::timestamp": '2024-02-29 01:02:03.456789',
    "'1 day'::interval": '1 day',
    "'{{1,NULL},{9007199254740993,2}}'::int8[]": [
      [1, null],
      ['9007199254740993', 2],
    ],
    "ARRAY['a,b', 'NULL', NULL]": ['a,b', 'NULL', null],
    'ARRAY[1.10]': ['1.10'],
    'ARRAY[true, false]': [true, false],
    [`'{"a":[9007199254740993,0.12345678901234567891,1e400,1.50,0.0,"1e400"]}'::json`]: {
      a: ['9007199254740993', '0.12345678901234567891', '1e400', 1.5, 0, '1e400'],
    },
    "(repeat('[', 600) || repeat(']', 600))::jsonb": '['.repeat(600) + ']'.repeat(600),
  };
  const columns = Object.keys(expected).map((text, at) => `${text} AS c${at}`);
  expect(Object.values((await db.rows(`SELECT ${columns.join()}`))[0])).toEqual(Object.values(expected));
});

test(':name stands beside casts, slices, escapes and dollar quotes', async () => {
  const text = `SELECT :n::int AS n, $q$ :x; $$ $q$ AS q, E'\\':x;' AS e, (:list::int[])[1:n] AS a$b$, :doc::jsonb AS doc
    FROM (SELECT 2 AS n) AS t`;
  expect(await db.rows(text, { parameters: { n: 7, list: [4, 5, 6], doc: { a: null } } })).toEqual([
    { n: 7, q: ' :x; $$ ', e: "':x;", a$b$: [4, 5], doc: { a: null } },
  ]);
  expect(await db.query('SELECT $1, :n', { parameters: { n: 1 } })).toMatchObject(refusal('as an array'));
});

test('no lock, setting or temporary table outlasts its call', async () => {
  await db.rows('SELECT pg_advisory_lock(7)');
  expect(await sql(pets.url, 'SELECT pg_try_advisory_lock(7) AS free')).toEqual([{ free: true }]);
  expect(await db.write("SELECT set_config('search_path', 'elsewhere', false)")).toMatchObject({ success: true });
  expect(await db.write('CREATE TEMP TABLE pets (id integer)')).toMatchObject({ output: 'Committed.' });
  expect(await db.rows('SELECT * FROM pets')).toHaveLength(3);
});

test("a preview has the planner's estimate, and runs nothing", async () => {
  expect(await db.preview('UPDATE pets SET age = 0 WHERE age > $1', { parameters: [0] })).toContain(
    'UPDATE of about 3 rows in pets',
  );
  expect(await db.preview('WITH gone AS (DELETE FROM pets WHERE id = 1 RETURNING id) SELECT * FROM gone')).toContain(
    'DELETE of about 1 row in pets',
  );
  expect(await db.preview('(ANALYZE) DELETE FROM pets')).toContain('has no plan');
  expect(await db.rows('SELECT sum(age) FROM pets')).toEqual([{ sum: 16 }]);
});

test('a SELECT that writes runs for every row, not only those returned', async () => {
  const own = await postgresPets(`CREATE SEQUENCE s`);
  const answer = await (await sqlServer(own.url)).write("SELECT nextval('s') FROM generate_series(1, 25000)", {
    max_rows: 1,
  });
  expect(answer.data).toMatchObject({ row_count: 1, rows_affected: null });
  expect(await sql(own.url, 'SELECT last_value FROM s')).toEqual([{ last_value: '25000' }]);
});

test('a write that returns a row too large to receive is rolled back', async () => {
  expect(await db.write("INSERT INTO notes VALUES (1) RETURNING repeat('x', 40000000)")).toMatchObject({
    status: 'failed',
    ...refusal('over 32 MiB'),
  });
  expect(await sql(pets.url, 'SELECT FROM notes')).toEqual([]);
});

test('a cancelled call stops in the database too', async () => {
  const running = () => sql(pets.url, "SELECT FROM pg_stat_activity WHERE usename = user AND wait_event = 'PgSleep'");
  const answer = db.query('SELECT pg_sleep(600)');
  await expect.poll(running, { timeout: 20_000 }).toHaveLength(1);
  const [call] = (await db.root.get('/calls?status=running')).body.calls;
  await db.bot.post(`/calls/${call.id}/cancel`);
  expect(await answer).toMatchObject({ status: 'cancelled', ...refusal('Nothing changed') });
  await expect.poll(running, { timeout: 20_000 }).toHaveLength(0);
});

test('a connection lost at COMMIT is unknown, and one that is down is a failure', async () => {
  const own = await postgresPets();
  const far = await sqlServer(await linkCutAtCommit(own.url));
  expect(await far.write('DELETE FROM pets WHERE id = 1')).toMatchObject({ status: 'unknown' });
  expect(await sql(own.url, 'SELECT FROM pets')).toHaveLength(2);
  expect(await far.query('SELECT 1')).toMatchObject({ status: 'failed', ...refusal('Cannot connect') });
});

test('the URL means what it does to psql, and a fault in it comes with advice', async () => {
  const { port, hostname, username, password, pathname } = new URL(pets.url);
  const url = `postgres://${username}:${password}@name.invalid:${port}${pathname}?hostaddr=${hostname}&sslmode=prefer`;
  expect(await (await sqlServer(url)).rows('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  expect(await (await sqlServer(`${pets.url}_missing`)).query('SELECT 1')).toMatchObject(
    refusal('Create that database'),
  );
});

test('more calls than sessions wait their turn', async () => {
  const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => db.rows(`SELECT ${n} AS n`)));
  expect(answers.map(([{ n }]) => n)).toEqual([...answers.keys()]);
});

test.for([
  ['SUPERUSER', "is a superuser, who can read the host's files"],
  ['NOINHERIT IN ROLE {superuser}', 'can become the superuser'],
  ['IN ROLE pg_read_server_files', 'pg_read_server_files'],
  ['IN ROLE pg_execute_server_program', 'run programs'],
  ['IN ROLE pg_signal_backend', 'end other sessions'],
  ['REPLICATION', 'replication slots'],
])('every query of a role made with %s is dangerous', async ([options, reason]) => {
  const own = await postgresPets('', options.replace('{superuser}', await newRole('SUPERUSER')));
  expect(await (await sqlServer(own.url)).rate('SELECT 1')).toMatchObject({
    risk: 'dangerous',
    reason: expect.stringContaining(reason),
  });
});

test('a grant counts from the next call', async () => {
  const own = await postgresPets();
  const server = await sqlServer(own.url);
  expect(await server.rate('SELECT 1')).toMatchObject({ risk: 'safe' });
  await sql(own.adminUrl, `GRANT EXECUTE ON FUNCTION pg_read_file(text) TO ${own.role}`);
  expect(await server.rate('SELECT 1')).toMatchObject({
    risk: 'dangerous',
    reason: expect.stringContaining('pg_read_file'),
  });
});

test.for([
  'SELECT PG_TERMINATE_BACKEND(0)',
  'SELECT U&"\\0061bs"(1)',
  "SELECT query_to_xml('SELECT 1', true, true, '')",
])('%s is dangerous for any role', async (text) => {
  expect(await db.rate(text)).toMatchObject({ risk: 'dangerous' });
});

test("the server's own database is blocked, in any schema and for a role that cannot read it", async () => {
  const site = await newSite();
  const blocked = { error_code: 'blocked', ...refusal('own database') };
  const server = await sqlServer(site.url, { site });
  expect(await server.query('SELECT 1')).toMatchObject(blocked);
  expect(await server.query('DELETE FROM calls', { write: true })).toMatchObject(blocked);

  const shared = await postgresPets('CREATE TABLE calls (); CREATE TABLE audit_events ()');
  const neighbour = await sqlServer(shared.url);
  expect(await neighbour.rows('SELECT * FROM calls')).toEqual([]);
  await sql(shared.adminUrl, 'CREATE SCHEMA booth');
  const url = `${shared.adminUrl}?options=${encodeURIComponent('-c search_path=booth')}`;
  await sqlServer(shared.url, { site: { ...(await newSite()), url } });
  expect(await neighbour.query('SELECT 1')).toMatchObject(blocked);
});
