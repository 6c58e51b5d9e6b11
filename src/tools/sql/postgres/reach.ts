import type pg from 'pg';

/** A function, view, row policy or domain that the database's users or extensions made. */
interface Definition {
  id: string;
  kind: 'function' | 'view' | 'policy' | 'domain';
  name: string;
  /** The SQL that runs when it is used. */
  code: string;
  /** What is wrong with a function, whatever its code says. */
  fault: string | null;
  is_definer: boolean;
  /** An operator or a cast calls it, which can happen without its name or sign in the statement. */
  is_implicit: boolean;
  /** `row.name` calls a function of one argument. */
  takes_one: boolean;
}

// These are matched in strings and comments too, because some functions run a string as SQL.
const OUTLASTING =
  /\b(?:pg_(?:terminate_backend|cancel_backend|logical_emit_message|reload_conf|rotate_logfile\w*|promote|switch_wal|create_restore_point|(?:start|stop)_backup|backup_(?:start|stop)|wal_replay_(?:pause|resume)|stat_reset\w*|replication_origin_(?:advance|create|drop))|dblink\w*)\b/i;
const CONCEALING =
  /\b(?:(?:query|table|cursor|schema|database)_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?|connectby|xpath_table)\b|\bU&"/i;

const NAME_CHARACTERS = 63;

// $1 is the words of some SQL, and $2 is all of it, in lower case. $3 adds the functions of operators and casts.
// A name counts in any schema and in any case. Objects
// with an oid under 16384 came with PostgreSQL. A compiled function is taken at its word if it says that it is not
// volatile, and a few volatile ones are known only to make random values or to read statistics.
const DEFINITIONS = `
  WITH implicit AS (
    SELECT oprcode::oid AS oid FROM pg_catalog.pg_operator WHERE oid >= 16384
    UNION SELECT castfunc FROM pg_catalog.pg_cast WHERE oid >= 16384
  ), made (kind, oid, name) AS (
    SELECT 'function', oid, proname FROM pg_catalog.pg_proc WHERE oid >= 16384
    UNION ALL SELECT 'relation', oid, relname FROM pg_catalog.pg_class WHERE oid >= 16384 AND (relkind = 'v' OR relrowsecurity)
    UNION ALL SELECT 'domain', oid, typname FROM pg_catalog.pg_type WHERE oid >= 16384 AND typtype = 'd'
  ), named AS (
    SELECT * FROM made WHERE lower(name) IN (SELECT unnest($1::text[])) OR (name !~ '^[A-Za-z0-9_]+$' AND strpos($2, lower(replace(name, '"', '""'))) > 0)
  )
  SELECT * FROM (
    SELECT 'function' || p.oid AS id, 'function' AS kind, proname::text AS name,
      CASE
        WHEN prokind = 'a' THEN (
          SELECT concat_ws('() ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn, '')
          FROM pg_catalog.pg_aggregate WHERE aggfnoid = p.oid)
        WHEN lanname IN ('sql', 'plpgsql') THEN substring(pg_catalog.pg_get_functiondef(p.oid) FROM '\\(.*')
        ELSE prosrc || ' ' || pg_catalog.pg_get_function_arguments(p.oid)
      END AS code,
      CASE
        WHEN prokind = 'a' OR lanname = 'sql' THEN NULL
        WHEN lanname = 'plpgsql' THEN CASE WHEN prosrc ~* '\\mexecute\\M' THEN 'runs SQL that it builds' END
        WHEN lanname NOT IN ('c', 'internal') THEN 'is written in ' || lanname || ', so it could act outside the transaction'
        WHEN provolatile = 'v' AND coalesce(probin, '') !~ '(^|/)(pgcrypto|uuid-ossp)$'
          AND proname NOT IN ('pg_stat_statements', 'pg_stat_statements_info')
          THEN 'is compiled and volatile, so it could act outside the transaction'
      END AS fault,
      prosecdef AS is_definer, p.oid IN (TABLE implicit) AS is_implicit,
      pronargs > 0 AND pronargs - pronargdefaults <= 1 AS takes_one
    FROM pg_catalog.pg_proc AS p JOIN pg_catalog.pg_language AS l ON l.oid = prolang
    WHERE p.oid IN (SELECT oid FROM named WHERE kind = 'function' UNION SELECT oid FROM implicit WHERE $3 AND oid >= 16384)
    UNION ALL
    SELECT 'view' || c.oid, 'view', name, pg_catalog.pg_get_viewdef(c.oid), NULL, false, false, false
    FROM named JOIN pg_catalog.pg_class AS c USING (oid) WHERE kind = 'relation' AND relkind = 'v'
    UNION ALL
    SELECT 'policy' || p.oid, 'policy', name, pg_catalog.pg_get_expr(polqual, polrelid), NULL, false, false, false
    FROM named JOIN pg_catalog.pg_policy AS p ON polrelid = named.oid WHERE kind = 'relation' AND polcmd IN ('r', '*')
    UNION ALL
    SELECT 'domain' || t.oid, 'domain', name, concat_ws(' ', typbasetype::regtype, (
        SELECT string_agg(pg_catalog.pg_get_constraintdef(oid), ' ') FROM pg_catalog.pg_constraint WHERE contypid = t.oid
      )), NULL, false, false, false
    FROM named JOIN pg_catalog.pg_type AS t USING (oid) WHERE kind = 'domain'
  ) AS found WHERE code IS NOT NULL ORDER BY name, id`;

/**
 * Says what a statement could do in spite of a read-only transaction, if anything. It follows names from the statement
 * into the definitions that it may use, and from those into others. Planning the statement would be more exact, but
 * that runs functions, and it does not look inside them.
 */
export async function whyRisky(client: pg.ClientBase, sql: string): Promise<string | undefined> {
  const direct = faultIn(sql);
  if (direct !== undefined) return `The statement ${direct}.`;
  const seen = new Set<string>();
  const policies: string[] = [];

  async function follow(start: string, isInPolicy: boolean): Promise<string | undefined> {
    for (let code = start; code !== ''; ) {
      const used = (await definitionsIn(client, code, code === sql)).filter(({ id }) => !seen.has(id));
      const next: string[] = [];
      for (const each of used) {
        seen.add(each.id);
        // The function of a row policy only picks rows, and borrowing its owner's rights for that is the usual practice.
        const borrows = each.is_definer && !isInPolicy ? "runs with its owner's rights (SECURITY DEFINER)" : undefined;
        const fault = each.fault ?? faultIn(each.code) ?? borrows;
        const what = each.kind === 'policy' ? 'a row policy of' : `the ${each.kind}`;
        if (fault !== undefined) return `The statement may use ${what} ${each.name}, which ${fault}.`;
        (each.kind === 'policy' && !isInPolicy ? policies : next).push(each.code);
      }
      code = next.join('\n;');
    }
    return undefined;
  }
  return (await follow(sql, false)) ?? follow(policies.join('\n;'), true);
}

function faultIn(code: string): string | undefined {
  const [outlasting, concealing] = [OUTLASTING.exec(code)?.[0], CONCEALING.exec(code)?.[0]];
  if (outlasting !== undefined) return `names ${outlasting}, whose effects a rollback does not undo`;
  return concealing && `has ${concealing}, and that can hide which functions it calls`;
}

async function definitionsIn(client: pg.ClientBase, code: string, withImplicit: boolean): Promise<Definition[]> {
  // PostgreSQL folds only these letters in a name.
  const text = code.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const namesOf = (pattern: RegExp): Set<string> =>
    new Set(Array.from(text.matchAll(pattern), ([, word = '']) => word.slice(0, NAME_CHARACTERS)));
  // The text is not split into strings and comments, so that no disagreement with PostgreSQL about them can hide a name.
  const called = namesOf(/\b(\w+)"?\s*(?=\(|\/\*|--)/g);
  const selected = namesOf(/\.\s*(?:--|\/\*)/.test(text) ? /(\w+)/g : /\.\s*"?(\w+)/g);
  const { rows } = await client.query<Definition>(DEFINITIONS, [[...namesOf(/(\w+)/g)], text, withImplicit]);
  return rows.filter(({ kind, name, is_implicit: isImplicit, takes_one: takesOne }) => {
    const word = name.toLowerCase();
    return kind !== 'function' || isImplicit || /\W/.test(name) || called.has(word) || (takesOne && selected.has(word));
  });
}
