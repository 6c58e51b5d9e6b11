import { expect, test } from 'vitest';
import { wordsOf } from '../../src/tools/sql/postgres/targets.ts';
import { changesData, readStatement, splitStatement } from '../../src/tools/sql/statement.ts';

test.for([
  ['PostgreSQL', "SELECT E'a'\n'\\';'", false],
  ['PostgreSQL', "SELECT E'a'\n'\\''; SELECT 1", true],
  ['PostgreSQL', 'CREATE TABLE rule (); SELECT 1', true],
  ['PostgreSQL', 'CREATE RULE r AS ON UPDATE TO t DO (SELECT 1; SELECT 2)', false],
  ['PostgreSQL', 'CREATE RULE r AS ON UPDATE TO t DO (SELECT 1; SELECT 2); SELECT 3', true],
  ['PostgreSQL', 'CREATE PROCEDURE p () BEGIN ATOMIC SELECT 1; END; SELECT 2', true],
  ['SQLite', 'EXPLAIN CREATE TRIGGER g DELETE ON t BEGIN SELECT 1; END', false],
  ['SQLite', 'CREATE TRIGGER g DELETE ON t BEGIN SELECT 1; END; SELECT 2', true],
])('on %s, whether %j is several statements is %s', ([dialect, sql, expected]) => {
  expect(splitStatement(sql, dialect).isSeveral).toBe(expected);
});

test.for([
  ['SELECT * FROM t WHERE a > 1. FOR UPDATE', true],
  ['SELECT 1 AS as INTO t', true],
  ['WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n FROM r) CYCLE n SET c USING p DELETE FROM t', true],
  ['WITH r AS (SELECT 1) UPDATE OR REPLACE main.t AS u NOT INDEXED SET a = 1', true],
  ['EXPLAIN ANALYZE DELETE FROM t', true],
  ['EXPLAIN (ANALYZE off) DELETE FROM t', false],
  ['SELECT count(*) delete FROM t', false],
  ['WITH update AS (SELECT 1) TABLE update', false],
  ['SELECT ınto FROM t', false],
])('whether %j changes data is %s', ([sql, expected]) => {
  const { verb, words } = splitStatement(sql, 'PostgreSQL');
  expect(changesData(verb, words)).toBe(expected);
});

test('SQLite skips a byte order mark', () => {
  expect(readStatement({ sql: '\ufeffSELECT 1', write: false }, 'SQLite').verb).toBe('SELECT');
});

test.for(['é', '"a"', "'1'"])('the end of a slice that starts at %s is no parameter', (start) => {
  const sql = `SELECT list[${start}:n] FROM t`;
  expect(readStatement({ sql, parameters: {}, write: false }, 'PostgreSQL').text).toBe(sql);
});

test('a number that ends in a dot is not the start of a dotted name', () => {
  expect(wordsOf('SET a = 1. WHERE t.b')).toEqual(['set', 'a', '=', '1.', 'where', 't.b']);
});
