import type pg from 'pg';
import type { Effect } from '../effects.ts';
import { type WriteTarget, targetsIn } from './targets.ts';

/** One way in which a write to a table leads further. */
interface Link {
  kind: 'key' | 'heir' | 'partition' | 'view' | 'code';
  /** The table that it leads to, or for `code` the trigger or rule. */
  name: string;
  /** What a foreign key does, as `pg_constraint` spells it, or the SQL that runs. */
  detail: string;
  /** The columns that it watches. With none, any change sets it off. */
  watched: string[];
  /** The columns of a foreign key. */
  columns: string[];
}

// $1 is a table's name and $2 an action. A foreign key of a partitioned table has a copy for each partition.
const LINKS = `
  WITH target AS (SELECT pg_catalog.to_regclass($1)::oid AS id)
  SELECT 'key' AS kind, conrelid::regclass::text AS name,
    (CASE $2 WHEN 'UPDATE' THEN confupdtype ELSE confdeltype END)::text AS detail,
    ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)) AS watched,
    ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
  FROM target JOIN pg_catalog.pg_constraint AS own ON confrelid = id
  WHERE contype = 'f' AND $2 <> 'INSERT'
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE oid = own.conparentid AND confrelid = id)
  UNION ALL
  SELECT CASE WHEN relispartition THEN 'partition' ELSE 'heir' END, inhrelid::regclass::text, '', '{}', '{}'
  FROM target JOIN pg_catalog.pg_inherits ON inhparent = id JOIN pg_catalog.pg_class AS c ON c.oid = inhrelid
  WHERE relispartition OR $2 <> 'INSERT'
  UNION ALL
  SELECT DISTINCT 'view', refobjid::regclass::text, '', '{}'::text[], '{}'::text[]
  FROM target JOIN pg_catalog.pg_rewrite AS r ON ev_class = id AND ev_type = '1'
  JOIN pg_catalog.pg_depend ON classid = r.tableoid AND objid = r.oid AND refclassid = 'pg_catalog.pg_class'::regclass
  WHERE refobjid <> id AND pg_catalog.pg_relation_is_updatable(id, false) <> 0
  UNION ALL
  SELECT 'code', 'trigger ' || quote_ident(tgname), prosrc,
    ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = id AND attnum = ANY (tgattr)), '{}'
  FROM target JOIN pg_catalog.pg_trigger ON tgrelid = id JOIN pg_catalog.pg_proc AS p ON p.oid = tgfoid
  WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
    AND tgtype & CASE $2 WHEN 'INSERT' THEN 4 WHEN 'DELETE' THEN 8 WHEN 'UPDATE' THEN 16 ELSE 32 END <> 0
  UNION ALL
  SELECT 'code', 'rule ' || quote_ident(rulename), pg_catalog.pg_get_ruledef(r.oid), '{}', '{}'
  FROM target JOIN pg_catalog.pg_rewrite AS r ON ev_class = id
  WHERE ev_type::text = CASE $2 WHEN 'UPDATE' THEN '2' WHEN 'INSERT' THEN '3' WHEN 'DELETE' THEN '4' END
  ORDER BY name`;

const KEY_ACTIONS: Record<string, string> = { c: 'CASCADE', n: 'SET NULL', d: 'SET DEFAULT' };

/** A further write. A partition has no cause, because it is only a part of its table. */
type Step = WriteTarget & { cause?: string };

/** Follows a statement's writes through foreign keys, inheritance, views, triggers and rules, by the catalog alone. */
export async function effectsOf(client: pg.ClientBase, sql: string): Promise<{ effects: Effect[]; code: string[] }> {
  const keyOf = ({ name, action, columns, isOnly, cascades }: WriteTarget): string =>
    JSON.stringify([name, action, columns, isOnly, cascades]);
  const queue = new Map(targetsIn(sql).map((target): [string, Step] => [keyOf(target), target]));
  const [effects, code]: [Effect[], string[]] = [[], []];
  for (const target of queue.values()) {
    const { rows } = await client.query<Link>(LINKS, [target.name, target.action]);
    const isSetOff = ({ watched }: Link): boolean =>
      target.action !== 'UPDATE' || watched.length === 0 || watched.some((column) => target.columns.includes(column));
    for (const link of rows.filter(isSetOff)) {
      if (link.kind === 'code') code.push(link.name);
      for (const step of stepsOf(link, target)) {
        if (step.cause !== undefined) effects.push({ table: step.name, action: step.action, cause: step.cause });
        if (!queue.has(keyOf(step))) queue.set(keyOf(step), step);
      }
    }
  }
  return { effects, code };
}

function stepsOf({ kind, name, detail, columns }: Link, from: Step): Step[] {
  const same: Step = { ...from, name, isOnly: false, cause: undefined };
  if (kind === 'code') return targetsIn(detail).map((target) => ({ ...target, cause: name }));
  if (kind === 'view') return [{ ...same, cause: `behind the view ${from.name}` }];
  if (kind === 'partition') return [same];
  if (kind === 'heir') return from.isOnly ? [] : [{ ...same, cause: `it inherits from ${from.name}` }];
  if (from.action === 'TRUNCATE') return from.cascades ? [{ ...same, isOnly: true, cause: 'TRUNCATE CASCADE' }] : [];
  if (KEY_ACTIONS[detail] === undefined) return [];
  const cause = `ON ${from.action} ${KEY_ACTIONS[detail]}`;
  const deletes = from.action === 'DELETE' && detail === 'c';
  return [{ ...same, isOnly: true, action: deletes ? 'DELETE' : 'UPDATE', columns: deletes ? [] : columns, cause }];
}
