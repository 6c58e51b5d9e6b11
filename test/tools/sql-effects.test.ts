import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { postgresPets, sqlitePets } from '../support/databases.ts';
import { sqlServer } from '../support/sql.ts';
import { needsPostgres, postgresUrl } from '../support/storage.ts';

const SHOP = `
  CREATE TABLE customers (id integer PRIMARY KEY, name text);
  CREATE TABLE orders (id integer PRIMARY KEY, customer integer REFERENCES Customers ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE "Order Lines" (o integer REFERENCES "orders" ON DELETE CASCADE);
  CREATE TABLE notes (customer integer REFERENCES customers ON DELETE SET NULL);
  CREATE TABLE leads (customer integer DEFAULT 0 REFERENCES customers ON DELETE SET DEFAULT);
  CREATE TABLE invoices (customer integer REFERENCES customers);
  CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff ON DELETE CASCADE);
  CREATE TABLE carts (id integer PRIMARY KEY);
  CREATE TABLE history (id integer);
  INSERT INTO customers VALUES (1, 'Ada');
  INSERT INTO orders VALUES (1, 1);`;
const TRIGGERED = 'DELETE FROM orders WHERE id = old.id; INSERT INTO history VALUES (old.id);';
const ONLY = {
  SQLite: `CREATE TRIGGER tidy AFTER DELETE ON carts BEGIN ${TRIGGERED} END;`,
  PostgreSQL: `
    CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${TRIGGERED} RETURN old; END $$;
    CREATE TRIGGER tidy AFTER DELETE ON carts FOR EACH ROW EXECUTE FUNCTION tidy();
    CREATE VIEW named AS SELECT id, name FROM customers;
    CREATE VIEW initials AS SELECT left(name, 1) FROM named;
    CREATE SCHEMA old;
    CREATE TYPE old.mood AS ENUM ('calm');
    CREATE TABLE old.events (id serial PRIMARY KEY CHECK (id > 0)) PARTITION BY RANGE (id);
    CREATE TABLE old.early PARTITION OF old.events FOR VALUES FROM (0) TO (10);
    CREATE TABLE tags (event integer REFERENCES old.events ON DELETE CASCADE, mood old.mood);
    CREATE TABLE more_tags () INHERITS (tags);`,
};

const LINES = '"Order Lines" can lose rows (ON DELETE CASCADE)';
const OF_CUSTOMERS = [
  LINES,
  'leads can have rows changed (ON DELETE SET DEFAULT)',
  'notes can have rows changed (ON DELETE SET NULL)',
  'orders can lose rows (ON DELETE CASCADE)',
];
const RENUMBERED = ['orders can have rows changed (ON UPDATE CASCADE)'];
const BOTH = [
  ['DELETE FROM customers WHERE id = 1', OF_CUSTOMERS],
  ['with gone as (select 1) delete /* all */ from CUSTOMERS', OF_CUSTOMERS],
  ['UPDATE "customers" SET name = lower(name), id = 2', RENUMBERED],
  ["INSERT INTO customers VALUES (1, 'Bo') ON CONFLICT (id) DO UPDATE SET id = 2", RENUMBERED],
  ['DELETE FROM staff WHERE id = 1', ['staff can lose rows (ON DELETE CASCADE)']],
  ['DELETE FROM carts', [LINES, 'history can gain rows (trigger tidy)', 'orders can lose rows (trigger tidy)']],
  ["UPDATE customers SET name = 'DELETE FROM orders' WHERE id = 1", []],
  ["INSERT INTO customers VALUES (2, 'Bo')", []],
  ['DELETE FROM notes', []],
  ['DROP TABLE notes', []],
];
const CASES = {
  SQLite: [
    ['DROP TABLE customers', OF_CUSTOMERS],
    ['drop table if exists main.[ORDERS];', [LINES]],
    ['DROP TABLE staff', []],
    ['DROP TABLE carts', []],
    ["REPLACE INTO customers VALUES (1, 'Bo')", OF_CUSTOMERS],
    ['INSERT OR REPLACE INTO orders VALUES (1, 1)', [LINES]],
    ['UPDATE OR REPLACE orders SET id = 1', [LINES]],
  ],
  PostgreSQL: [
    [
      'TRUNCATE TABLE carts, ONLY public.orders RESTART IDENTITY CASCADE',
      ['"Order Lines" loses all its rows (TRUNCATE CASCADE)'],
    ],
    [
      'TRUNCATE customers CASCADE',
      ['"Order Lines"', 'invoices', 'leads', 'notes', 'orders'].map(
        (name) => `${name} loses all its rows (TRUNCATE CASCADE)`,
      ),
    ],
    ['TRUNCATE orders', []],
    ['MERGE INTO orders USING carts ON true WHEN MATCHED THEN DELETE', [LINES]],
    ['DO $$ BEGIN DELETE FROM orders; END $$', [LINES]],
    ['DELETE FROM named', [LINES, 'customers can lose rows (behind the view named)', ...OF_CUSTOMERS.slice(1)]],
    ['DELETE FROM old.events', ['tags can lose rows (ON DELETE CASCADE)']],
    ['DELETE FROM tags', ['more_tags can lose rows (it inherits from tags)']],
    ['DROP TABLE IF EXISTS nowhere, Orders CASCADE', ['constraint Order Lines_o_fkey on table "Order Lines"']],
    ['ALTER TABLE customers DROP COLUMN name CASCADE', ['view initials', 'view named']],
    ['DROP FUNCTION tidy() CASCADE', ['trigger tidy on table carts']],
    [
      'DROP TYPE old.mood CASCADE',
      ['column mood of table more_tags, with its data', 'column mood of table tags, with its data'],
    ],
    [
      'DROP SCHEMA old CASCADE',
      [
        'column mood of table more_tags, with its data',
        'column mood of table tags, with its data',
        'constraint tags_event_fkey on table tags',
        'table old.early, with its data',
        'table old.events, with its data',
        'type old.mood',
      ],
    ],
  ],
};

describe.for([
  { engine: 'PostgreSQL', make: postgresPets },
  { engine: 'SQLite', make: sqlitePets },
])('on $engine', ({ engine, make }) => {
  let db: Awaited<ReturnType<typeof sqlServer>>;
  if (engine === 'PostgreSQL') beforeEach(needsPostgres);
  beforeAll(async () => {
    if (engine === 'PostgreSQL' && postgresUrl === undefined) return;
    db = await sqlServer((await make(SHOP + ONLY[engine])).url);
  });

  test.for([...BOTH, ...CASES[engine]])('the preview of %j names what else changes', async ([sql, lines]) => {
    const text = await db.preview(sql);
    expect(text.match(/(?<=^- ).*/gm)?.sort() ?? [], text).toEqual(lines);
    expect(text).not.toContain('could not be');
    expect(await db.rows('SELECT id FROM orders')).toEqual([{ id: 1 }]);
  });

  if (engine === 'SQLite') return;
  test('a preview says what it cannot follow', async () => {
    expect(await db.preview('DROP OWNED BY CURRENT_USER CASCADE')).toContain('could not be worked out');
    expect(await db.preview('DELETE FROM a.b.c.d')).toMatch(/could not be worked out[^]*planning failed/);
  });
});
