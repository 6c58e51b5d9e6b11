import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { postgresPets, sqlitePets } from '../support/databases.ts';
import { startServer } from '../support/server.ts';
import { sqlServer } from '../support/sql.ts';
import { needsPostgres, postgresUrl } from '../support/storage.ts';
import { refusal } from '../support/workspace.ts';

const series = (last: number) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${last})`;
const ENDLESS = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n';
const MORE = `
  CREATE TABLE counted (i integer);
  CREATE TABLE visits (pet integer REFERENCES pets DEFERRABLE INITIALLY DEFERRED);`;

describe.for([
  { engine: 'PostgreSQL', make: postgresPets, first: '$1', long: (size: string) => `repeat('x', ${size})` },
  { engine: 'SQLite', make: sqlitePets, first: '?', long: (size: string) => `hex(zeroblob((${size}) / 2))` },
])('on $engine', ({ engine, make, first, long }) => {
  let db: Awaited<ReturnType<typeof sqlServer>>;
  if (engine === 'PostgreSQL') beforeEach(needsPostgres);
  beforeAll(async () => {
    if (engine === 'PostgreSQL' && postgresUrl === undefined) return;
    db = await sqlServer((await make(MORE)).url, { config: { limits: { data_bytes: 100_000 } } });
  });
  const ages = async () => (await db.rows('SELECT age FROM pets ORDER BY id')).map(({ age }) => age);

  test('a read runs at once, and gives names and objects', async () => {
    const answer = await db.query(`SELECT id, name FROM pets WHERE age > ${first} ORDER BY id;`, { parameters: [3] });
    const rows = [
      { id: 1, name: 'Rex' },
      { id: 3, name: 'Bo' },
    ];
    expect(answer.data).toEqual({ success: true, columns: ['id', 'name'], rows, row_count: 2 });
    expect(answer.output).toBe('2 rows of ["id","name"]\n[1,"Rex"]\n[3,"Bo"]');
    expect((await db.query('SELECT id FROM pets WHERE id = 0')).data).toMatchObject({ columns: ['id'], rows: [] });
  });

  test('a common slip gets advice that leads to the fix, and never a wrong answer', async () => {
    const isSqlite = engine === 'SQLite';
    const slip = await db.query(`SELECT id FROM pets WHERE ${isSqlite ? 'id NOT IN (?)' : 'id = ?'}`, {
      parameters: [[1]],
    });
    expect(slip.error).toContain(isSqlite ? 'json_each' : 'takes $1');
    expect((await db.query('DESCRIBE pets')).error).toMatch(/described in \S+$/);
  });

  test('the description lists the connections', async () => {
    expect(JSON.stringify((await db.bot.get('/tools/query_database')).body)).toContain(
      `default (${engine}, writable), locked (${engine}, read-only)`,
    );
    expect(await db.query('SELECT 1', { connection: 'constructor' })).toMatchObject(refusal('Use one of: default'));
  });

  test('an integer beyond 2^53 is a string', async () => {
    expect(await db.rows('SELECT 9007199254740993 AS id, 9007199254740991 AS near')).toEqual([
      { id: '9007199254740993', near: 9007199254740991 },
    ]);
  });

  test('no column is lost to its name', async () => {
    const { data } = await db.query('SELECT 1 AS a, 2 AS a, 3 AS a_2, 4 AS "__proto__", 5 AS a');
    expect(data.columns).toEqual(['a', 'a_3', 'a_2', '__proto__', 'a_4']);
    expect(data.columns.map((name) => new Map(Object.entries(data.rows[0])).get(name))).toEqual([1, 2, 3, 4, 5]);
  });

  test('a name is a parameter only outside strings, quoted names and comments', async () => {
    const sql = `SELECT :a AS ":b", ':c; it''s' AS text, /* :d; */ :a AS again, CAST(:none AS text) AS n -- :e; x`;
    expect(await db.rows(sql, { parameters: { a: "'; é", none: null } })).toEqual([
      { ':b': "'; é", text: ":c; it's", again: "'; é", n: null },
    ]);
    expect(await db.query('SELECT :a, :missing', { parameters: { a: 1 } })).toMatchObject(refusal(':missing'));
  });

  test.for([
    ['DELETE FROM pets', 'set write to true'],
    ['WITH old AS (SELECT 1) DELETE FROM pets', 'set write to true'],
    ['SELECT 1; DELETE FROM pets', 'one statement'],
    ['/* SELECT */ ; commit', 'a transaction of its own'],
    ['SET TRANSACTION READ WRITE', 'new session'],
    ['-- SELECT 1', 'no statement'],
    ['SELECT 1\0', 'NUL'],
    ['SELECT nothing_here FROM pets', 'nothing_here'],
  ])('a read of %j is refused', async ([sql, cause]) => {
    expect(await db.query(sql)).toMatchObject(refusal(cause));
    expect(await ages()).toEqual([5, 2, 9]);
  });

  test('words in a string are only words', async () => {
    expect(await db.rows("SELECT 'delete; me' AS note")).toEqual([{ note: 'delete; me' }]);
  });

  test('a write needs a writable connection and an approval', async () => {
    const insert = 'INSERT INTO visits VALUES (:pet), (:pet)';
    expect(await db.query(insert, { write: true, connection: 'locked' })).toMatchObject(
      refusal('databases.locked.writable'),
    );
    expect(await db.rate('DELETE FROM visits', { write: true })).toMatchObject({ risk: 'dangerous' });
    expect(await db.preview(insert, { parameters: { pet: 1 } })).toContain(`${insert}\n\nParameters: {"pet":1}`);
    expect(await db.rows('SELECT * FROM visits')).toEqual([]);
    expect((await db.write(insert, { parameters: { pet: 1 } })).data).toEqual({
      success: true,
      columns: [],
      rows: [],
      row_count: 0,
      rows_affected: 2,
    });
    expect(await db.rows('SELECT * FROM visits')).toHaveLength(2);
  });

  test('a statement with no plan, or a broken one, still has a preview', async () => {
    expect(await db.preview('DROP TABLE pets')).toContain('has no plan');
    expect(await db.preview('ANALYZE DELETE FROM pets')).toContain('has no plan');
    expect(await db.preview('DELETE FROM nowhere')).toMatch(/planning failed.*nowhere/);
    expect(await ages()).toEqual([5, 2, 9]);
  });

  test('a semicolon before a write does not spoil its preview', async () => {
    expect(await db.preview('; DELETE FROM pets')).not.toContain('planning failed');
  });

  test('a name such as rule does not hide a second statement', async () => {
    expect(await db.query('CREATE TABLE extra (rule text); UPDATE pets SET age = 0', { write: true })).toMatchObject(
      refusal('one statement'),
    );
    expect(await db.query('SELECT * FROM extra')).toMatchObject(refusal('extra'));
  });

  test('a write completes though max_rows cuts what it returns', async () => {
    const answer = await db.write(`${series(20_000)} INSERT INTO counted SELECT i FROM n RETURNING i`, { max_rows: 2 });
    expect(answer).toMatchObject({ data: { row_count: 2, rows_affected: 20_000 }, metadata: { truncated: true } });
    expect(answer.output).toContain('still ran in full');
    expect(await db.rows('SELECT count(*) AS n FROM counted')).toEqual([{ n: 20_000 }]);
  });

  test('a commit that the database refuses is a failure, not unknown', async () => {
    expect(await db.write('INSERT INTO visits VALUES (99)')).toMatchObject({
      status: 'failed',
      ...refusal(/foreign key/i),
    });
    expect(await db.rows('SELECT * FROM visits WHERE pet = 99')).toEqual([]);
  });

  test('a read takes only max_rows from an endless result, and says so only if there are more', async () => {
    expect(await db.query(`${series(2e9)} SELECT i FROM n`)).toMatchObject({
      data: { row_count: 1000 },
      output: expect.stringContaining('more than max_rows (1000)'),
      metadata: { truncated: true },
    });
    expect((await db.query('SELECT * FROM pets', { max_rows: 3 })).metadata).toEqual({});
  });

  test.for([
    ['30000', 3],
    ['CASE WHEN i = 1 THEN 2 ELSE 40000000 END', 1],
    ['40000000', 0],
  ])('rows of %s bytes end where data is full', async ([size, count]) => {
    expect(await db.query(`${series(5)} SELECT ${long(size)} AS text FROM n`)).toMatchObject({
      data: { columns: ['text'], row_count: count },
      output: expect.stringContaining(`row ${count + 1} is too large`),
      metadata: { truncated: true },
    });
  });

  test('a timeout rolls back, and leaves the database free', async () => {
    const slow = `UPDATE pets SET age = CASE WHEN id < 3 THEN 0 ELSE (${ENDLESS}) END`;
    const timedOut = { status: 'failed', error_code: 'timeout' };
    expect(await db.query(ENDLESS, { connection: 'brief' })).toMatchObject(timedOut);
    expect(await db.write(slow, { connection: 'brief' })).toMatchObject(timedOut);
    expect((await db.write('UPDATE pets SET age = age')).data.rows_affected).toBe(3);
    expect(await ages()).toEqual([5, 2, 9]);
  });
});

test('with no connection the tool names the setting', async () => {
  const { bot } = await startServer();
  expect(await bot.call('query_database', { sql: 'SELECT 1' })).toMatchObject({
    error_code: 'tool_unavailable',
    ...refusal('databases'),
  });
});

test('a held write is stale once its connection leads elsewhere', async () => {
  const before = await sqlServer(sqlitePets().url);
  const id = await before.hold('DELETE FROM pets');
  await before.stop();
  const after = await sqlServer(sqlitePets().url, { site: before.site, config: { calls: { orphan_seconds: 0.1 } } });
  await after.lead.approve(id);
  expect(await after.bot.outcome(id)).toMatchObject({ error_code: 'stale_approval' });
  expect(await after.rows('SELECT * FROM pets')).toHaveLength(3);
});
