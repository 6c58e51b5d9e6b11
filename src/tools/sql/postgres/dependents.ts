import type pg from 'pg';
import { isName, unquoted, wordsOf } from './targets.ts';

// $1 is a kind of object, $2 the names that are dropped, and $3 the columns or constraints of those. What depends on a
// dropped object goes too, and so does whatever that is an internal part of, as a view's rule is of the view.
const DEPENDENTS = `
  WITH RECURSIVE names AS (SELECT unnest($2::text[]) AS name), named (class, id, part) AS (
    SELECT 'pg_catalog.pg_class'::regclass::oid, pg_catalog.to_regclass(name)::oid, 0 FROM names WHERE $1 = 'relation'
    UNION ALL SELECT 'pg_catalog.pg_type'::regclass, pg_catalog.to_regtype(name), 0 FROM names WHERE $1 = 'type'
    UNION ALL SELECT 'pg_catalog.pg_namespace'::regclass, pg_catalog.to_regnamespace(name), 0 FROM names WHERE $1 = 'schema'
    UNION ALL SELECT o.tableoid, oid, 0 FROM names JOIN pg_catalog.pg_extension AS o ON extname = (parse_ident(name))[1] WHERE $1 = 'extension'
    UNION ALL SELECT o.tableoid, oid, 0 FROM names JOIN pg_catalog.pg_proc AS o ON proname = ANY (parse_ident(name)) WHERE $1 = 'function'
    UNION ALL SELECT 'pg_catalog.pg_class'::regclass, attrelid, attnum FROM names JOIN pg_catalog.pg_attribute
      ON attrelid = pg_catalog.to_regclass(name) AND attname = ANY ($3::text[]) WHERE $1 = 'part'
    UNION ALL SELECT o.tableoid, oid, 0 FROM names JOIN pg_catalog.pg_constraint AS o
      ON conrelid = pg_catalog.to_regclass(name) AND conname = ANY ($3::text[]) WHERE $1 = 'part'
  ), dropped (class, id, part) AS (
    TABLE named
    UNION
    SELECT next.* FROM dropped, LATERAL (
      SELECT classid, objid, objsubid FROM pg_catalog.pg_depend
      WHERE refclassid = class AND refobjid = id AND part IN (0, refobjsubid)
      UNION ALL
      SELECT refclassid, refobjid, refobjsubid FROM pg_catalog.pg_depend
      WHERE classid = class AND objid = id AND objsubid = part AND deptype = 'i'
    ) AS next
  )
  SELECT pg_catalog.pg_describe_object(class, id, part) AS name, coalesce(relkind IN ('r', 'p'), false) AS holds_data
  FROM (TABLE dropped EXCEPT TABLE named) AS each
  LEFT JOIN pg_catalog.pg_class AS c ON c.tableoid = class AND c.oid = id
  WHERE (part = 0 OR (class, id, 0) NOT IN (TABLE dropped)) AND (relkind IN ('r', 'p') OR NOT EXISTS (
    SELECT FROM pg_catalog.pg_depend WHERE classid = class AND objid = id AND deptype IN ('a', 'i', 'e')
      AND ((refclassid, refobjid, 0) IN (TABLE dropped) OR (refclassid, refobjid, refobjsubid) IN (TABLE dropped))
  ))
  ORDER BY holds_data DESC, name`;

const KINDS: [words: RegExp, kind: string][] = [
  [/^(?:table|view|materialized|foreign|sequence|index)$/, 'relation'],
  [/^(?:type|domain)$/, 'type'],
  [/^(?:function|procedure|routine|aggregate)$/, 'function'],
  [/^schema$/, 'schema'],
  [/^extension$/, 'extension'],
];
const FILLER = /^(?:table|view|concurrently|if|exists|only|column|constraint)$/;

/**
 * What `DROP ... CASCADE` takes with it, apart from an object's own parts such as its indexes. Undefined if it
 * drops a kind of object that this cannot follow.
 */
export async function dependentsOf(client: pg.ClientBase, sql: string): Promise<string[] | undefined> {
  const [verb, object = '', ...rest] = wordsOf(sql);
  const words = rest.filter((word) => !FILLER.test(word));
  const cascades = words.some((word, at) => word === 'cascade' && !/^(?:delete|update)$/.test(words[at - 1] ?? ''));
  const isAlter = verb === 'alter' && words.includes('drop');
  if (!cascades || (verb !== 'drop' && !isAlter)) return [];
  const kind = isAlter ? object === 'table' && 'part' : KINDS.find(([pattern]) => pattern.test(object))?.[1];
  if (!kind) return undefined;
  let depth = 0;
  const names = words.filter((word, at) => {
    depth += Number(word === '(') - Number(word === ')');
    return isName(word) && (at === 0 || (!isAlter && depth === 0 && words[at - 1] === ','));
  });
  const parts = words.filter((_, at) => words[at - 1] === 'drop').map(unquoted);
  const { rows } = await client.query<{ name: string; holds_data: boolean }>(DEPENDENTS, [kind, names, parts]);
  return rows.map(({ name, holds_data: holdsData }) => (holdsData ? `${name}, with its data` : name));
}
