import { type Caller, wayInOf } from '../../access/caller.ts';
import type { Catalog } from '../../catalog/catalog.ts';
import { hasRole, personName, type Principal } from '../../contract/principal.ts';
import { mayBeOwner, mayDecideAny, OWNER } from '../../contract/voters.ts';
import type { Queryable } from '../../db/database.ts';
import { Conditions } from '../../db/page.ts';
import { compileSelectors } from '../../sdk/selector.ts';
import type { CallRow } from './row.ts';

// Which held calls a reader may see, and may decide. This is `counts`, `voterOf` and `barTo` of contract/voters.ts, in SQL for
// a query of `calls` joined to `approvals`.

/** The names of the tools that an approver's `tools` list leaves it, or undefined if it has them all. */
export function toolsInSight(catalog: Catalog, approver: Principal): string[] | undefined {
  const { tools: selectors } = approver;
  if (selectors === undefined || hasRole(approver, 'admin')) return undefined;
  const selects = compileSelectors(selectors);
  // A tool that has left the catalog has no category any more, so only its own name selects it.
  return [...catalog.declared.filter(selects).map(({ name }) => name), ...selectors];
}

/** SQL that is true if `condition` is. Its one parameter is `readerOf`. */
const forReader = (condition: string): string => `EXISTS (
  SELECT FROM json_to_record(?::text::json) AS reader (
    name text, person text, groups text[], tools text[], is_approver boolean, may_be_owner boolean, via text, allow_self boolean
  ) WHERE (reader.tools IS NULL OR calls.tool_name = ANY (reader.tools)) AND (${condition})
)`;

const IS_OWNER = `reader.may_be_owner AND coalesce(tally->>'owner' = reader.person, false)
  AND (lower(calls.principal) <> lower(reader.person) OR reader.via = 'sign_in')`;

const IS_ASKED = `EXISTS (
  SELECT FROM json_array_elements(tally->'requirements') AS need
  WHERE reader.is_approver AND (json_array_length(need->'approvers') = 0 OR jsonb_exists_any((need->'approvers')::jsonb, reader.groups))
    OR ${IS_OWNER} AND jsonb_exists((need->'approvers')::jsonb, '${OWNER}')
)`;

/** The condition that a reader who is no auditor sees a held call. */
export const SEES = forReader(
  `${IS_ASKED} OR EXISTS (SELECT FROM votes WHERE call_id = calls.id AND votes.principal = reader.name)`,
);

/** The condition that the reader's approval of a pending call would count now. */
export const MAY_APPROVE = forReader(`${IS_ASKED}
  AND (reader.allow_self OR ${IS_OWNER} OR NOT (
    calls.principal = reader.name OR strpos(reader.name, '@') > 0 AND lower(calls.principal) = reader.person
      OR reader.via = 'token' AND coalesce(tally->>'owner' = reader.person, false)
  ))
  AND NOT EXISTS (SELECT FROM json_array_elements(tally->'voters') AS voter WHERE voter->>'name' = reader.name)`);

/** The parameter of `SEES` and `MAY_APPROVE`. Only the second needs `allowSelf`. */
export function readerOf(catalog: Catalog, caller: Caller, allowSelf = false): string {
  const { principal } = caller;
  const me = { roles: principal.roles, via: wayInOf(caller) };
  return JSON.stringify({
    name: principal.name,
    person: personName(principal.name),
    groups: principal.groups.filter((group) => group !== OWNER),
    tools: mayDecideAny(me) ? toolsInSight(catalog, principal) : [],
    is_approver: hasRole(me, 'approver'),
    may_be_owner: mayBeOwner(me),
    via: me.via,
    allow_self: allowSelf,
  });
}

/** An auditor sees every held call, and an approver or an owner those that it may decide or has voted on. */
export function inSightOf(catalog: Catalog, caller: Caller, where = new Conditions()): Conditions {
  return hasRole(caller.principal, 'auditor') ? where : where.and(SEES, readerOf(catalog, caller));
}

export async function maySee(db: Queryable, catalog: Catalog, reader: Caller, row: CallRow): Promise<boolean> {
  if (row.principal === reader.principal.name || hasRole(reader.principal, 'auditor')) return true;
  if (row.tally === null) return false;
  const where = inSightOf(catalog, reader).and('id = ?', row.id);
  return (
    (await db.query(`SELECT FROM calls JOIN approvals USING (id) WHERE ${where.sql}`, where.parameters)).length > 0
  );
}
