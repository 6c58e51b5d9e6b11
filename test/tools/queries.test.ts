import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { postgresPets, sqlitePets } from '../support/databases.ts';
import { reloading } from '../support/reloading.ts';
import { startServer, type TestServer, toolboxOf } from '../support/server.ts';
import { needsPostgres, newSite, postgresUrl, sql } from '../support/storage.ts';
import { refusal } from '../support/workspace.ts';

const query = (name: string, text: string, parameters: object[] = [], more = {}) => ({
  name,
  description: 'A query.',
  database: 'shop',
  sql: text,
  parameters,
  ...more,
});
const [ID, NAME, AGE] = [
  { name: 'id', type: 'integer' },
  { name: 'name', type: 'string' },
  { name: 'age', type: 'integer', minimum: 0, maximum: 30 },
];
const IDS = { name: 'ids', type: 'array', items: 'integer', minimum: 1, max_items: 3 };
const BIRTHDAY = query('birthday', 'UPDATE pets SET age = age + 1 WHERE id = $1 RETURNING age', [ID], { write: true });
const names = async ({ bot }) => (await bot.get('/tools')).body.tools.map(({ name }) => name);

describe.each(['PostgreSQL', 'SQLite'])('on %s', (dialect) => {
  const isPostgres = dialect === 'PostgreSQL';
  let server: TestServer;
  const rows = async (name: string, args = {}) => {
    const answer = await server.bot.call(name, args);
    expect(answer.success, answer.output).toBe(true);
    return answer.data.rows;
  };
  if (isPostgres) beforeEach(needsPostgres);
  beforeAll(async () => {
    if (isPostgres && postgresUrl === undefined) return;
    const more =
      'CREATE TABLE accounts (id bigint); INSERT INTO accounts VALUES (9007199254740992), (9007199254740993);';
    const { url } = isPostgres ? await postgresPets(more) : sqlitePets(more);
    const among = isPostgres ? '= ANY (:ids)' : 'IN (SELECT value FROM json_each(:ids))';
    const queries = [
      query('by_position', 'SELECT name FROM pets WHERE age > $2 AND id <> $1 AND id <> $1 ORDER BY id;', [ID, AGE]),
      query('by_name', "SELECT id, ':x $3 ?' AS text FROM pets WHERE name = :name -- :y", [NAME]),
      query('among', `SELECT name FROM pets WHERE id ${among} ORDER BY id`, [IDS]),
      query(
        'search',
        'SELECT id FROM pets WHERE (CAST(:name AS text) IS NULL OR name = :name) AND age > :age ORDER BY id',
        [
          { ...NAME, optional: true, enum: ['Rex', 'Tom'], description: 'Which pet.' },
          { ...AGE, default: 3 },
        ],
      ),
      query('scalars', 'SELECT id FROM pets WHERE (age > 3) = :old AND age * 1.0 > :least', [
        { name: 'old', type: 'boolean' },
        { name: 'least', type: 'number' },
      ]),
      query('account', 'SELECT id FROM accounts WHERE id = $1', [{ name: 'id', type: 'string', pattern: '^\\d+$' }]),
      query('first_two', 'SELECT id FROM pets ORDER BY id', [], { max_rows: 2 }),
      query('first_three', 'SELECT id FROM pets ORDER BY id', [], { max_rows: 3 }),
      query('guarded', 'SELECT 1 AS one', [], { risk: 'dangerous', category: 'reports' }),
      query('touch', 'UPDATE pets SET name = name', [], { write: true, risk: 'safe' }),
      BIRTHDAY,
    ];
    server = await startServer({ config: { databases: { shop: { url, writable: true } }, queries } });
  });

  test('a read runs at once, and gives its rows as objects', async () => {
    expect(await server.bot.call('by_position', { id: 3, age: 1 })).toMatchObject({
      status: 'succeeded',
      data: { columns: ['name'], rows: [{ name: 'Rex' }, { name: 'Tom' }], row_count: 2 },
      output: '2 rows of ["name"]\n["Rex"]\n["Tom"]',
    });
  });

  test('a value is only ever bound, and a placeholder in a string or a comment is none', async () => {
    expect(await rows('by_name', { name: 'Bo' })).toEqual([{ id: 3, text: ':x $3 ?' }]);
    expect(await rows('by_name', { name: "Bo' OR 'a' = 'a" })).toEqual([]);
  });

  test('arrays, booleans and numbers are bound as such', async () => {
    expect(await rows('among', { ids: [3, 1] })).toEqual([{ name: 'Rex' }, { name: 'Bo' }]);
    expect(await rows('among', { ids: [] })).toEqual([]);
    expect(await rows('scalars', { old: true, least: 5.5 })).toEqual([{ id: 3 }]);
  });

  test('an argument that is left out is its default, or else NULL', async () => {
    expect(await rows('search')).toEqual([{ id: 1 }, { id: 3 }]);
    expect(await rows('search', { name: 'Tom', age: 0 })).toEqual([{ id: 2 }]);
  });

  test.for([
    ['by_name', {}, 'name'],
    ['by_name', { name: 'Bo', sql: 'SELECT 1' }, 'sql'],
    ['search', { name: 'Bo' }, 'name'],
    ['search', { age: 31 }, 'age'],
    ['among', { ids: [0] }, 'ids[0]'],
    ['among', { ids: [1, 2, 3, 4] }, 'ids'],
    ['account', { id: '1 OR true' }, 'id'],
  ] as const)('%s refuses %j', async ([name, args, place]) => {
    const answer = await server.bot.call(name, args);
    expect(answer).toMatchObject({ error_code: 'invalid_arguments', output: expect.stringContaining(`${place}: `) });
  });

  test('a big integer keeps every digit, both ways', async () => {
    expect(await rows('account', { id: '9007199254740993' })).toEqual([{ id: '9007199254740993' }]);
  });

  test('a big integer that comes as a JSON number is refused, and not rounded', async () => {
    const send = async (name: string, args: string) => {
      const body = `{"name":"${name}","arguments":${args}}`;
      return (await server.bot.send('POST', '/execute', body, { 'content-type': 'application/json' })).body;
    };
    expect((await send('account', '{"id":9007199254740993}')).output).toContain('send it as a string');
    expect((await send('by_position', '{"id":9007199254740993,"age":1}')).error_code).toBe('invalid_arguments');
  });

  test('rows that are left out are said to be, in the data too', async () => {
    expect(await server.bot.call('first_two')).toMatchObject({
      data: { rows: [{ id: 1 }, { id: 2 }], truncated: true },
      metadata: { truncated: true },
      output: expect.stringMatching(/^\[Truncated: this query returns at most 2 rows, and there are more\./),
    });
    expect(JSON.stringify(await server.bot.call('first_three'))).not.toMatch(/truncated/i);
  });

  test('a write is held with its SQL, its values and an estimate, and runs once when it is approved', async () => {
    const { id, status } = await server.bot.call('birthday', { id: 2 });
    expect(status).toBe('pending');
    const { text } = (await server.lead.get(`/approvals/${id}`)).body.preview;
    expect(text).toContain(`Write to shop (${dialect}):\n\n${BIRTHDAY.sql}\n\nParameters: {"id":2}`);
    expect(text).toContain(isPostgres ? 'UPDATE of about 1 row in pets' : 'SEARCH pets');
    await server.lead.approve(id);
    expect((await server.bot.outcome(id)).data).toMatchObject({ rows: [{ age: 3 }], rows_affected: 1 });
  });

  test('risk replaces the default, for a read and for a write', async () => {
    expect((await server.bot.call('guarded')).status).toBe('pending');
    expect((await server.bot.call('touch')).output).toBe('Committed: 3 rows affected.');
  });

  test('the catalog describes a query by its settings', async () => {
    const { tools } = (await server.bot.get('/tools')).body;
    expect(tools.find(({ name }) => name === 'guarded')).toMatchObject({ category: 'reports', risk: 'dangerous' });
    expect(tools.find(({ name }) => name === 'search')).toMatchObject({
      category: 'queries',
      risk: 'safe',
      parameters: [
        { name: 'name', type: 'string', description: 'Which pet.', required: false, enum: ['Rex', 'Tom'] },
        { name: 'age', type: 'integer', required: false, default: 3 },
      ],
    });
  });
});

test.for(['id = ? AND age = ?', 'age = ?2 AND id = ?1', 'id = @id AND age = $age', 'id=?AND age=?'])(
  'SQLite takes %s',
  async (condition) => {
    const queries = [query('pet', `SELECT name FROM pets WHERE ${condition}`, [ID, AGE])];
    const { bot } = await startServer({ config: { databases: { shop: { url: sqlitePets().url } }, queries } });
    expect((await bot.call('pet', { id: 1, age: 5 })).data.rows).toEqual([{ name: 'Rex' }]);
  },
);

describe('PostgreSQL', () => {
  beforeEach(needsPostgres);
  const serve = (url: string, queries: object[], more = {}) =>
    startServer({ config: { databases: { shop: { url, writable: true, ...more } }, queries } });

  test('keeps decimals exact, and its casts, slices and ? operator', async () => {
    const text = `SELECT :amount::numeric * 2 AS twice, (:ids::int[])[1:n] AS some, '{"a":1}'::jsonb ? 'a' AS has FROM (SELECT 2 AS n) AS t`;
    const { bot } = await serve((await postgresPets()).url, [
      query('q', text, [{ name: 'amount', type: 'string' }, IDS]),
    ]);
    expect((await bot.call('q', { amount: '12345678901234567890.10', ids: [4, 5, 6] })).data.rows).toEqual([
      { twice: '24691357802469135780.20', some: [4, 5], has: true },
    ]);
  });

  test("runs a superuser's read at once, and still keeps it from writing", async () => {
    const { adminUrl } = await postgresPets(
      "CREATE FUNCTION purge() RETURNS integer LANGUAGE sql AS 'DELETE FROM pets RETURNING id'",
    );
    const { bot } = await serve(adminUrl, [query('purge', 'SELECT purge()'), query('pets', 'TABLE pets')]);
    expect(await bot.call('purge')).toMatchObject(refusal('Tell the user that this query needs `write: true`'));
    expect((await bot.call('pets')).data.row_count).toBe(3);
  });

  test("refuses a Toolbooth server's own database", async () => {
    const site = await newSite();
    const queries = [
      query('peek', 'SELECT count(*) FROM calls'),
      query('wipe', 'DELETE FROM votes', [], { write: true }),
    ];
    const config = { databases: { shop: { url: site.url, writable: true } }, queries };
    const { bot } = await startServer({ site, config });
    for (const name of ['peek', 'wipe']) expect(await bot.call(name)).toMatchObject(refusal("server's own database"));
  });

  test('shares its sessions between the queries and query_database', async () => {
    const { url } = await postgresPets();
    const queries = [query('nap', 'SELECT pg_sleep(600)')];
    const { bot, rival, root } = await serve(url, queries, { ad_hoc: true });
    const asleep = () => sql(url, "SELECT FROM pg_stat_activity WHERE usename = user AND wait_event = 'PgSleep'");
    const running = async () => (await root.get('/calls?status=running')).body.calls;
    const calls = [1, 2, 3, 4].map(() =>
      bot.call('query_database', { connection: 'shop', sql: 'SELECT pg_sleep(600)' }),
    );
    await expect.poll(asleep).toHaveLength(4);
    calls.push(...[1, 2, 3, 4].map(() => bot.call('nap')));
    await expect.poll(running).toHaveLength(8);
    await expect.poll(asleep).toHaveLength(6);
    expect((await rival.call('query_database', { connection: 'shop', sql: 'SELECT 1' })).success).toBe(true);
    expect(await asleep()).toHaveLength(6);
    for (const { id } of await running()) await root.post(`/calls/${id}/cancel`);
    await Promise.all(calls);
  });
});

describe('the start', () => {
  const databases = { shop: { url: 'postgres://127.0.0.1:9/shop' }, lite: { url: 'sqlite:lite.db', writable: true } };
  const start = (...queries: object[]) => toolboxOf({ config: { databases, queries } });
  const lite = { database: 'lite' };
  const having = (parameter: object) => query('q', 'SELECT $1', [{ name: 'a', ...parameter }]);
  const NEEDS_WRITE = 'sql: changes or locks data, so the query needs `write: true`';

  test.for([
    [query('q', 'SELECT 1', [], { database: 'shops' }), 'database: databases has no entry "shops"'],
    [query('q', '-- nothing'), 'sql: holds no statement'],
    [query('q', 'SELECT 1; SELECT 2'), 'sql: holds several statements'],
    [query('q', 'COMMIT'), 'sql: COMMIT is refused'],
    [query('q', 'SELEC 1'), 'sql: a read starts with one of SELECT'],
    [query('q', 'DELETE FROM pets'), NEEDS_WRITE],
    [query('q', 'WITH gone AS (DELETE FROM pets RETURNING id) TABLE gone'), NEEDS_WRITE],
    [query('q', 'WITH one AS (SELECT 1) UPDATE main.pets AS p SET age = 1', [], lite), NEEDS_WRITE],
    [query('q', 'SELECT * INTO copy FROM pets'), NEEDS_WRITE],
    [query('q', 'SELECT * FROM pets FOR NO KEY UPDATE'), NEEDS_WRITE],
    [query('q', 'DELETE FROM pets', [], { write: true }), 'write: needs a writable connection'],
    [query('q', 'SELECT $1, $2', [ID]), 'sql: uses $2, but the query has 1 parameter'],
    [query('q', 'SELECT $0'), 'sql: uses $0, but the query has 0 parameters'],
    [query('q', 'SELECT $2', [ID, AGE]), 'sql: does not use the parameter "id"'],
    [query('q', 'SELECT ?, ?', [ID], lite), 'sql: has 2 placeholders, but the query has 1 parameter'],
    [query('q', 'SELECT :nam', [NAME]), 'sql: uses :nam, but no parameter has that name'],
    [query('q', 'SELECT $1, :age', [ID, AGE]), 'sql: mixes kinds of placeholders'],
    [query('q', 'SELECT ?', [ID]), 'sql: PostgreSQL takes $1 or :name, not ?'],
    [query('q', 'SELECT 1 NOT IN ($1)', [IDS]), 'sql: IN ($1) does not spread an array; write = ANY ($1)'],
    [query('q', 'SELECT 1 in (:ids)', [IDS], lite), 'sql: IN (:ids) does not spread an array; write IN (SELECT value'],
    [query('first', 'SELECT 1'), 'name: "first" is already the name of queries[0]'],
    [query('q', 'SELECT $1, $2', [ID, ID]), 'parameters[1].name: "id" is already the name of parameters[0]'],
    [having({ type: 'date' }), 'parameters[0].type: '],
    [having({ type: 'array' }), 'parameters[0].items: is required for an array'],
    [having({ type: 'string', maximum: 3 }), 'parameters[0].maximum: applies only to an integer or a number'],
    [having({ type: 'integer', minimum: 4, maximum: 3 }), 'parameters[0].minimum: is above maximum'],
    [having({ type: 'string', pattern: '(' }), 'parameters[0].pattern: Invalid regular expression'],
    [having({ type: 'integer', enum: [1, 'two'] }), 'parameters[0].enum[1]: '],
    [having({ type: 'integer', maximum: 3, default: 4 }), 'parameters[0].default: '],
  ] as const)('refuses %j', async ([faulty, fault]) => {
    await expect(start(query('first', 'SELECT 1'), faulty)).rejects.toThrow(`queries[1].${fault}`);
  });

  test('refuses a name that no provider takes, or that another tool has', async () => {
    await expect(start(query('my orders', 'SELECT 1'))).rejects.toThrow('queries[0], tool "my orders": name');
    await expect(start(query('calculate', 'SELECT 1'))).rejects.toThrow(
      /calculate.*queries\[0\]|queries\[0\].*calculate/,
    );
  });

  test('takes a read in which the words of a write are only names or text', async () => {
    const text = `SELECT t.into, 1 AS delete, 'DELETE FROM x', "update", replace(a, 'b', 'c'), substring(a FOR 2) FROM t`;
    expect((await start(query('q', text))).catalog.all.find('q')).toMatchObject({ origin: 'queries[0]' });
  });
});

describe('query_database', () => {
  const queries = [query('pet', 'SELECT name FROM pets WHERE id = $1', [ID])];
  const read = ({ bot }, connection: string) => bot.call('query_database', { connection, sql: 'SELECT * FROM pets' });

  test('is not offered when the only database has a fixed query', async () => {
    const server = await startServer({ config: { databases: { shop: { url: sqlitePets().url } }, queries } });
    expect(await names(server)).toContain('pet');
    expect(await names(server)).not.toContain('query_database');
    expect((await read(server, 'shop')).error_code).toBe('tool_unavailable');
  });

  test('cannot use such a database under any name, unless ad_hoc says so', async () => {
    const [{ url }, other] = [sqlitePets(), sqlitePets()];
    const databases = {
      shop: { url },
      twin: { url, writable: true },
      opened: { url, ad_hoc: true },
      other: { url: other.url },
      shut: { url: other.url, ad_hoc: false },
    };
    const server = await startServer({ config: { databases, queries } });
    for (const name of ['shop', 'twin', 'shut'])
      expect(await read(server, name)).toMatchObject(refusal(`only for fixed queries (databases.${name}.ad_hoc)`));
    for (const name of ['opened', 'other']) expect((await read(server, name)).data.row_count).toBe(3);
  });
});

test('files.deny hides a SQLite file in the workspace from other tools, and not from its queries', async () => {
  const site = await newSite();
  const { url } = sqlitePets('', join(site.workspace, 'shop.db'));
  const config = { databases: { shop: { url } }, queries: [query('pets', 'SELECT id FROM pets')] };
  const { bot } = await startServer({ site, config: { ...config, files: { deny: ['shop.db*'] } } });
  expect(await bot.call('read_file', { path: 'shop.db' })).toMatchObject(refusal('files.deny'));
  expect((await bot.call('pets')).data.row_count).toBe(3);
});

test('a reload changes the queries, and a held one goes stale only with its own SQL or database', async () => {
  const [pets, other] = [sqlitePets(), sqlitePets()];
  const shop = { url: pets.url, writable: true };
  const first = { databases: { shop }, queries: [BIRTHDAY], calls: { orphan_seconds: 1 } };
  const server = await reloading(first);
  async function heldOver(change: object) {
    await server.reload(first);
    const { id } = await server.bot.call('birthday', { id: 1 });
    expect((await server.reload({ ...first, ...change })).body).toMatchObject({ fault: null, needs_restart: [] });
    await server.lead.approve(id);
    return (await server.bot.outcome(id)).error_code;
  }
  const added = {
    databases: { other: { url: other.url }, shop },
    queries: [query('ages', 'SELECT age FROM pets WHERE id = 1'), { ...BIRTHDAY, description: 'Reworded.' }],
  };
  expect(await heldOver({ queries: [{ ...BIRTHDAY, sql: 'DELETE FROM pets WHERE id = $1' }] })).toBe('stale_approval');
  expect(await heldOver({ databases: { shop: { ...shop, url: other.url } } })).toBe('stale_approval');
  expect(await heldOver(added)).toBeNull();
  expect((await server.bot.call('ages')).data.rows).toEqual([{ age: 6 }]);

  const { status, body } = await server.reload({ ...first, queries: [query('ages', 'SELECT $1')] });
  expect([status, body.detail]).toEqual([422, expect.stringContaining('queries[0].sql: uses $1')]);
  expect((await server.bot.call('ages')).success).toBe(true);
});
