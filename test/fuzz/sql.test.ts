// The databases say how many statements a text holds, what it changes and what it returns.
import fc from 'fast-check';
import pg from 'pg';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import type { Dialect } from '../../src/tools/sql/engine.ts';
import { compileQuery } from '../../src/tools/sql/queries/compile.ts';
import { readStatement, splitStatement } from '../../src/tools/sql/statement.ts';
import { later } from '../support/cleanup.ts';
import { postgresPets } from '../support/databases.ts';
import { askPython, expectNone, mistyped, oneOf, runOf, seeded, template, UNHURRIED } from '../support/fuzz.ts';
import { needsPostgres, postgresUrl } from '../support/storage.ts';

const PIECES = oneOf(`; ; ' " \\ -- /* */ $$ $q$ $1 :a ? \` [ ] ( ) e é 😀 INTO`, ' ', '\n', '\r', '; END');
const noise = runOf(PIECES, 4);
const enclosed = (mark: string) => noise.map((text) => `${mark}${text.replaceAll(mark, mark + mark)}${mark}`);
const without = (unwanted: RegExp) => noise.map((text) => text.replace(unwanted, '_'));
const escapedText = noise.map((text) => text.replace(/['\\]/g, '\\$&'));
const blank = fc.constantFrom(' ', ' ', '\n', '\t', '\r\n', '\f');

/** The ways in which each dialect writes a space, a string and a name. */
const LEXICON = {
  PostgreSQL: {
    gap: fc.oneof(
      { arbitrary: blank, weight: 4 },
      template`--${without(/[\r\n]/g)}${oneOf('\n \r')}`,
      template`/*${without(/[*/]/g)}${oneOf('/**/ /*/*;*/*/', '')} ${without(/[*/]/g)}*/`,
    ),
    string: fc.oneof(
      enclosed("'"),
      template`${oneOf('e E')}'${escapedText}'`,
      // A string goes on after a line break, and keeps its kind.
      template`E'${escapedText}'${fc.constantFrom('\n', ' \r ', " -- it's\n", '\n--\n')}'${escapedText}'`,
      template`$$${without(/\$/g)}$$`,
      template`$é1$${noise} $é1$`,
    ),
    name: fc.oneof(oneOf('a$$ a$q$ é \u00a0 ınto ſet rule atomic trigger'), template`"a${without(/"/g)}"`),
  },
  SQLite: {
    gap: fc.oneof(
      { arbitrary: blank, weight: 4 },
      fc.constant(' \ufeff'),
      template`--${without(/\n/g)}${fc.constant('\n')}`,
      template`/*${without(/\*\//g)} */`.filter((text) => text.indexOf('*/', 2) === text.length - 2),
    ),
    string: enclosed("'"),
    name: fc.oneof(
      oneOf('a$$ é \u00a0 ınto ſet rule atomic trigger'),
      enclosed('"'),
      enclosed('`'),
      template`[${without(/]/g)}]`,
    ),
  },
};

// In these, `S` is a string, `N` a name, and each space any kind of space.
const READS = [
  'SELECT S AS N',
  'SELECT S , 1. AS N FROM pets WHERE name <> S',
  'WITH N AS ( SELECT S ) SELECT replace( name , S , S ) FROM pets',
  'VALUES ( S )',
  'EXPLAIN DELETE FROM pets WHERE name = S',
];
const CHANGES = [
  'UPDATE pets SET name = S',
  'WITH N AS ( SELECT 1 ) DELETE FROM pets WHERE name <> S',
  'WITH N AS ( SELECT 1 ) INSERT INTO pets VALUES ( 9 , S , 1 )',
  'WITH N AS ( SELECT 1 ) UPDATE pets AS N SET name = S',
  'CREATE TABLE N ( N text )',
];
const RECURSIVE = 'WITH RECURSIVE r ( n ) AS ( SELECT 1 UNION SELECT n FROM r WHERE false )';
const SHAPES = {
  PostgreSQL: [
    ...READS,
    ...CHANGES,
    '( SELECT S )',
    'SELECT 1 AS into , p . update FROM ( SELECT S AS update ) p',
    'SELECT count(*) delete FROM pets',
    'SELECT ( update ) , 1 AS set FROM ( SELECT S AS update ) p',
    'SELECT 1. INTO N',
    'SELECT 1 AS as INTO N',
    'SELECT S FROM pets WHERE id > 0. FOR NO KEY UPDATE',
    'SELECT * FROM ( SELECT S FROM pets FOR SHARE ) N',
    'WITH N AS MATERIALIZED ( DELETE FROM pets RETURNING S ) SELECT 1',
    'WITH N AS ( UPDATE ONLY ( public . pets ) AS N SET name = S ) SELECT 1',
    `${RECURSIVE} SEARCH DEPTH FIRST BY n SET N DELETE FROM pets`,
    `${RECURSIVE} CYCLE n SET seen USING N UPDATE pets SET name = S`,
    'EXPLAIN ANALYZE SELECT S',
    'EXPLAIN ANALYSE VERBOSE DELETE FROM pets',
    'EXPLAIN ( COSTS , ANALYZE ) UPDATE pets SET name = S',
    'EXPLAIN ( ANALYZE off ) UPDATE pets SET name = S',
    'CREATE OR REPLACE RULE N AS ON UPDATE TO pets DO ALSO ( SELECT S ; SELECT S )',
    'CREATE OR REPLACE FUNCTION N () RETURNS text BEGIN ATOMIC SELECT 1 AS end ; SELECT CASE WHEN true THEN S END ; END',
    'CREATE OR REPLACE PROCEDURE nothing () BEGIN ATOMIC END',
  ],
  SQLite: [
    ...READS,
    ...CHANGES,
    'WITH N AS ( SELECT 1 ) UPDATE OR REPLACE main . pets AS N NOT INDEXED SET name = S',
    'WITH N AS ( SELECT 1 ) REPLACE INTO pets VALUES ( 1 , S , 1 )',
    'CREATE TEMP TRIGGER N AFTER DELETE ON pets BEGIN SELECT CASE WHEN 1 THEN S END ; SELECT S ; END',
    'EXPLAIN CREATE TRIGGER N AFTER DELETE ON pets BEGIN SELECT S ; END',
  ],
};

function spelt(shape: string, dialect: Dialect) {
  const { gap, string, name } = LEXICON[dialect];
  const wordOf = (word: string) => ({ S: string, N: name })[word] ?? fc.constantFrom(word, word.toLowerCase());
  return fc.tuple(...shape.split(' ').flatMap((word) => [wordOf(word), gap])).map((parts) => parts.join(''));
}

function scriptsOf(dialect: Dialect) {
  const statement = fc.oneof(...SHAPES[dialect].map((shape) => spelt(shape, dialect)));
  const edge = runOf(fc.oneof(LEXICON[dialect].gap, fc.constant(';')), 2);
  const one = template`${edge}${statement}${edge}`;
  const two = template`${one};${one}`;
  return fc.sample(fc.oneof(one, one, two, mistyped(fc.oneof(one, two), PIECES, 1)), seeded(250));
}

/** What a database makes of valid SQL. Whether it changes anything is known only for a single statement. */
interface Truth {
  isSeveral: boolean;
  changes?: boolean;
}

function disagreements(sql: string, dialect: Dialect, { isSeveral, changes }: Truth) {
  if (splitStatement(sql, dialect).isSeveral !== isSeveral) return [[sql, isSeveral ? 'is several' : 'is one']];
  const compiles = (write: boolean) => compileQuery({ sql, write, parameters: [] }, dialect).ok;
  if (isSeveral) return [];
  readStatement({ sql, write: changes }, dialect);
  if (!compiles(true)) return [[sql, 'is valid']];
  return compiles(false) === changes ? [[sql, changes ? 'writes' : 'only reads']] : [];
}

function compare(scripts: string[], dialect: Dialect, truths: (Truth | null)[]) {
  expectNone(scripts.flatMap((sql, at) => (truths[at] ? disagreements(sql, dialect, truths[at]) : [])));
  for (const kind of [(truth) => truth?.isSeveral, (truth) => truth?.changes, (truth) => truth?.changes === false])
    expect(truths.filter(kind).length / scripts.length).toBeGreaterThan(0.05);
}

/**
 * A statement with the parameters `a` and `b` among strings, names and comments that look like parameters. `inlined` is
 * the same statement with the values written in.
 */
function queriesOf(dialect: Dialect, uses: string[]) {
  const column = fc.oneof(...['S AS N', ...uses].map((shape) => spelt(shape, dialect)));
  const columns = fc.array(column, { maxLength: 3 }).map((all) => ['<a> || <b>', ...all].join(','));
  return fc.sample(template`SELECT ${columns} FROM (SELECT 1 AS n, 1 AS é) p`, seeded(40)).map((text) => ({
    named: text.replace(/<([ab])>/g, ':$1'),
    numbered: text.replace(/<([ab])>/g, (_, name) => (name === 'a' ? '$1' : '$2')),
    inlined: text.replace(/<([ab])>/g, " 'value of $1' "),
  }));
}
const VALUES = { a: 'value of a', b: 'value of b' };

/** The query as `query_database` sends it, and as a fixed query does in either style. */
function sentForms({ named, numbered }, dialect: Dialect) {
  const parameters = Object.keys(VALUES).map((name) => ({ name, type: 'string' }));
  const fixed = [named, numbered].map((sql) => {
    const compiled = compileQuery({ sql, write: false, parameters }, dialect);
    expect(compiled, sql).toMatchObject({ ok: true });
    return { text: compiled.text, parameters: dialect === 'SQLite' ? VALUES : Object.values(VALUES) };
  });
  return [readStatement({ sql: named, parameters: VALUES, write: false }, dialect), ...fixed];
}

describe('PostgreSQL', () => {
  let client: pg.Client;
  beforeEach(needsPostgres);
  beforeAll(async () => {
    if (postgresUrl === undefined) return;
    client = new pg.Client((await postgresPets()).url);
    await client.connect();
    later(() => client.end());
  });

  async function truthOf(sql: string): Promise<Truth | null> {
    await client.query('BEGIN');
    try {
      const results = await client.query(sql);
      if (Array.isArray(results)) return { isSeveral: true };
      // A transaction gets an id when it first changes or locks a row.
      const { rows } = await client.query('SELECT txid_current_if_assigned() IS NOT NULL AS changes');
      return results.command === null ? null : { isSeveral: false, changes: rows[0].changes };
    } catch (error) {
      if (error instanceof pg.DatabaseError) return null;
      throw error;
    } finally {
      await client.query('ROLLBACK');
    }
  }

  test('statements are counted, and reads told from writes, as the database does', UNHURRIED, async () => {
    const scripts = scriptsOf('PostgreSQL');
    const truths = [];
    for (const sql of scripts) truths.push(await truthOf(sql));
    compare(scripts, 'PostgreSQL', truths);
  });

  test('parameters give what their values would give in their place', UNHURRIED, async () => {
    const slices = ['1:n', 'n:n', 'é:n', '"n":n', "'1':n", '(1):n', '1 : n'].map(
      (slice) => `(ARRAY[<b>,<a>])[${slice}]`,
    );
    const uses = [
      '<a> ::text',
      '<b>::text||<a>',
      'CASE WHEN true THEN <a> END',
      'make_interval(days:=n)',
      "'{}'::jsonb ? <a>",
    ];
    const rowsOf = async (text: string, values = []) => (await client.query({ text, values, rowMode: 'array' })).rows;
    for (const query of queriesOf('PostgreSQL', [...uses, ...slices])) {
      const expected = await rowsOf(query.inlined);
      for (const { text, parameters } of sentForms(query, 'PostgreSQL'))
        expect(await rowsOf(text, parameters), text).toEqual(expected);
    }
  });
});

describe('SQLite', () => {
  const OPEN = `
import sqlite3
def opened():
    db = sqlite3.connect(':memory:', isolation_level=None)
    db.executescript("CREATE TABLE pets (id integer PRIMARY KEY, name, age); INSERT INTO pets VALUES (1, 'Rex', 5)")
    return db
`;

  test('statements are counted, and reads told from writes, as the database does', UNHURRIED, () => {
    // The trace leaves out a statement that is only explained, so this asks SQLite at each semicolon if one has ended.
    const script = `${OPEN}
def answer(sql):
    db, pieces, count = opened(), [''], 0
    for character in sql:
        pieces[-1] += character
        if character == ';' and sqlite3.complete_statement(pieces[-1].replace(' \\ufeff', ' ')): pieces.append('')
    try:
        opened().executescript(sql)
        for piece in pieces:
            ran = []
            db.set_trace_callback(ran.append)
            if db.execute(piece).description or ran: count += 1
    except (sqlite3.Error, sqlite3.Warning):
        return None
    objects = db.execute('SELECT 1 FROM sqlite_master UNION ALL SELECT 1 FROM sqlite_temp_master').fetchall()
    if count > 1: return {'isSeveral': True}
    return {'isSeveral': False, 'changes': db.total_changes > 1 or len(objects) > 1} if count else None`;
    const scripts = scriptsOf('SQLite');
    compare(scripts, 'SQLite', askPython(script, scripts));
  });

  test('parameters give what their values would give in their place', UNHURRIED, () => {
    const script = `${OPEN}
db = opened()
def answer(forms):
    return [db.execute(form['text'], form['parameters']).fetchall() for form in forms]`;
    const queries = queriesOf('SQLite', ['<a>', '<b>||<a>', 'CASE WHEN 1 THEN <a> END', '<a> IN ( <b> , S )']);
    const forms = queries.map((query) => [{ text: query.inlined, parameters: [] }, ...sentForms(query, 'SQLite')]);
    for (const [at, [expected, ...results]] of askPython(script, forms).entries())
      expect(results, queries[at].named).toEqual([expected, expected, expected]);
  });
});

test('any text is a statement, or is refused with a reason', UNHURRIED, () => {
  const word = oneOf('SELECT CREATE EXPLAIN WITH TRIGGER BEGIN ATOMIC IN :__proto__ $0 ?9 \0 \ud800').map(
    (text) => `${text} `,
  );
  const dialects = fc.constantFrom('PostgreSQL', 'SQLite');
  const property = fc.property(runOf(fc.oneof(PIECES, word), 12), dialects, fc.boolean(), (sql, dialect, write) => {
    const compiled = compileQuery({ sql, write, parameters: [{ name: 'a', type: 'array' }] }, dialect);
    expect(compiled.ok || compiled.faults.length > 0).toBe(true);
    try {
      readStatement({ sql, write, parameters: { a: [1] } }, dialect);
    } catch (error) {
      expect(error).toBeInstanceOf(ToolError);
    }
  });
  fc.assert(property, seeded(500));
});
