import { counted } from '../../base/text/counted.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import type { ToolContext } from '../../sdk/context.ts';
import type { Preview } from '../../sdk/define-tool.ts';
import type { SqlConnection } from './connection.ts';
import type { Parameters, Statement } from './engine.ts';
import type { Rows } from './rows.ts';

// These are the steps of a call that `query_database` and the fixed queries share.

/** A tool gets this much time beyond a connection's own timeout, so that a write can roll back. */
const SPARE_SECONDS = 15;

export interface QueryResult {
  success: true;
  columns: string[];
  rows: JsonObject[];
  row_count: number;
  rows_affected?: number | null;
}

export function toolSeconds(connections: readonly SqlConnection[], limits: LimitSettings): number {
  const longest = Math.max(0, ...connections.map(({ settings }) => settings.timeout_seconds));
  return Math.min(longest + SPARE_SECONDS, limits.max_tool_seconds);
}

/** The last argument is the statement as its author wrote it. */
export async function previewStatement(
  connection: SqlConnection,
  statement: Statement,
  ctx: ToolContext,
  { database, sql, parameters }: { database: string; sql: string; parameters: Parameters | undefined },
): Promise<Preview> {
  const lines = [`${statement.write ? 'Write to' : 'Read from'} ${database} (${connection.dialect}):`, sql];
  if (parameters !== undefined) lines.push(`Parameters: ${JSON.stringify(parameters)}`);
  if (statement.write) lines.push(await connection.use(ctx, (engine, signal) => engine.estimate(statement, signal)));
  // The fingerprint is the SQL alone, because the estimate changes with the data and an approval applies to the
  // statement.
  return { text: lines.join('\n\n'), kind: 'sql', fingerprint: sql };
}

export async function runStatement(
  connection: SqlConnection,
  statement: Statement,
  ctx: ToolContext,
  rows: Rows,
): Promise<QueryResult> {
  const affected = await connection.use(ctx, (engine, signal) => engine.run(statement, rows, signal));
  if (rows.cut !== undefined) ctx.metadata.truncated = true;
  const { columns, kept } = rows;
  return {
    success: true,
    columns,
    rows: kept,
    row_count: kept.length,
    ...(statement.write && { rows_affected: affected }),
  };
}

/**
 * Formats a result for the model. Notes come first, since a long output is cut at its end. Rows are arrays, so that
 * more of them fit. `cut` is present if rows are left out.
 */
export function presentResult(result: QueryResult, cut: [why: string, advice: string] | undefined): string {
  const { columns, rows, row_count: count, rows_affected: affected } = result;
  const lines: string[] = [];
  if (affected !== undefined)
    lines.push(affected === null ? 'Committed.' : `Committed: ${counted(affected, 'row')} affected.`);
  if (cut !== undefined) {
    const [why, advice] = cut;
    lines.push(`[Truncated: ${why}. ${affected === undefined ? advice : 'The statement still ran in full.'}]`);
  }
  if (columns.length > 0 || affected === undefined)
    lines.push(`${counted(count, 'row')} of ${JSON.stringify(columns)}`);
  return [...lines, ...rows.map((row) => JSON.stringify(columns.map((name) => row[name])))].join('\n');
}
