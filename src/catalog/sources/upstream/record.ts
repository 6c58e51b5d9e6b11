import type { Redactor } from '../../../audit/redact.ts';
import type { Queryable } from '../../../db/database.ts';
import type { Listed } from './tool.ts';

// A replica that comes second waits for the first one's rows, finds them the same, and records nothing.
const RECORD = `
  WITH given AS (
    SELECT * FROM json_to_recordset($2::text::json) AS given (tool_name text, digest text, metadata text)
  ), removed AS (
    DELETE FROM upstream_tools WHERE upstream = $1 AND tool_name NOT IN (SELECT tool_name FROM given) RETURNING tool_name
  ), written AS (
    INSERT INTO upstream_tools AS old (upstream, tool_name, digest) SELECT $1, tool_name, digest FROM given ORDER BY tool_name
    ON CONFLICT (upstream, tool_name) DO UPDATE SET digest = excluded.digest WHERE old.digest <> excluded.digest
    RETURNING tool_name
  )
  INSERT INTO audit_events (event_type, tool_name, metadata)
  SELECT CASE WHEN known.digest IS NULL THEN 'tool_added' ELSE 'tool_changed' END, written.tool_name, metadata::json
  FROM written JOIN given USING (tool_name)
  LEFT JOIN upstream_tools known ON known.upstream = $1 AND known.tool_name = written.tool_name
  UNION ALL SELECT 'tool_removed', tool_name, json_build_object('upstream', $1::text) FROM removed`;

/** Writes an event for each tool that differs from the last list that any replica recorded. */
export async function recordListing(
  db: Queryable,
  redactor: Redactor,
  upstream: string,
  tools: readonly Listed[],
): Promise<void> {
  const rows = tools.map(({ name, digest, definition }) => ({
    tool_name: name,
    digest,
    metadata: redactor.fields({ upstream, digest, definition }),
  }));
  await db.query(RECORD, [upstream, JSON.stringify(rows)]);
}
