import type { Catalog } from '../../catalog/catalog.ts';
import { hasRole, type Principal } from '../../contract/principal.ts';
import type { Conditions } from '../../db/page.ts';
import { compileSelectors } from '../../sdk/selector.ts';

/** The names of the tools that an approver's `tools` list leaves it, or undefined if it has them all. */
export function toolsInSight(catalog: Catalog, approver: Principal): string[] | undefined {
  const { tools: selectors } = approver;
  if (selectors === undefined || hasRole(approver, 'admin')) return undefined;
  const selects = compileSelectors(selectors);
  // A tool that has left the catalog has no category any more, so only its own name selects it.
  return [...catalog.declared.filter(selects).map(({ name }) => name), ...selectors];
}

const DECIDES_OR_HAS_VOTED = `(
  EXISTS (
    SELECT FROM json_array_elements(tally->'requirements') AS need
    WHERE json_array_length(need->'approvers') = 0 OR jsonb_exists_any((need->'approvers')::jsonb, reader.groups)
  ) OR EXISTS (SELECT FROM votes WHERE call_id = calls.id AND votes.principal = reader.name)
)`;

/**
 * Narrows a query of `calls` to the held ones that this reader may see. An auditor sees them all, and an approver those
 * that it may decide or has voted on.
 */
export function inSightOf(catalog: Catalog, reader: Principal, where: Conditions): Conditions {
  if (hasRole(reader, 'auditor')) return where;
  const who = JSON.stringify({ name: reader.name, groups: reader.groups });
  return where
    .and('tool_name = ANY (?::text[])', hasRole(reader, 'approver') ? toolsInSight(catalog, reader) : [])
    .and(
      `EXISTS (SELECT FROM json_to_record(?::text::json) AS reader (name text, groups text[]) WHERE ${DECIDES_OR_HAS_VOTED})`,
      who,
    );
}
