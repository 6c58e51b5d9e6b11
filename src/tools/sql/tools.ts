import { counted } from '../../base/text/counted.ts';
import { quote } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { SqlConnection } from './connection.ts';
import type { Parameters, Statement } from './engine.ts';
import { Rows } from './rows.ts';
import { type QueryArguments, readStatement } from './statement.ts';

/** The tool gets this much time beyond a connection's own timeout, so that a write can roll back. */
const SPARE_SECONDS = 15;

const inputSchema = Type.Object({
  sql: Type.String({ minLength: 1, maxLength: 1_000_000, description: 'One statement.' }),
  connection: Type.String({ default: 'default', description: "A connection's name." }),
  parameters: Type.Optional(
    Type.Unsafe<Parameters>({
      anyOf: [
        { type: 'array', items: {} },
        { type: 'object', additionalProperties: true },
      ],
      description: 'An array for $1 (PostgreSQL) or ? (SQLite), or an object for :name.',
    }),
  ),
  write: Type.Boolean({ default: false, description: 'Needed to change anything.' }),
  max_rows: Type.Integer({ minimum: 1, maximum: 100_000, default: 1000, description: 'The most rows to return.' }),
});

export function sqlTools(parts: ToolParts): Tool[] {
  const { databases, limits } = parts;
  const connections = new Map(Object.entries(databases).map(([name, each]) => [name, new SqlConnection(each, parts)]));
  const listed = [...connections]
    .map(([name, { dialect, settings }]) => `${name} (${dialect}, ${settings.writable ? 'writable' : 'read-only'})`)
    .join(', ');
  const longest = Math.max(0, ...Object.values(databases).map((each) => each.timeout_seconds));

  function read(args: QueryArguments & { connection: string }): [SqlConnection, Statement] {
    const [name, connection] = [quote(args.connection), connections.get(args.connection)];
    if (connection === undefined) throw new ToolError(`There is no connection named ${name}. Use one of: ${listed}.`);
    if (args.write && !connection.settings.writable) {
      throw new ToolError(`The connection ${name} is read-only (databases.${args.connection}.writable). Nothing ran.`);
    }
    return [connection, readStatement(args, connection.dialect)];
  }

  const tool = defineTool({
    name: 'query_database',
    category: 'data',
    description:
      'Run one SQL statement, in a transaction of its own. It is read-only unless write is true. ' +
      `Big integers and decimals come back as strings.${listed && ` Connections: ${listed}.`}`,
    inputSchema,
    tags: ['sql', 'postgres', 'sqlite', 'table'],
    examples: [{ arguments: { sql: 'SELECT name FROM pets WHERE age > :age', parameters: { age: 3 } } }],
    available: connections.size > 0 || 'no connection is configured (databases)',
    target: digest([...connections].map(([name, { target }]) => `${name} ${target}`).sort()),
    timeoutSeconds: Math.min(longest + SPARE_SECONDS, limits.max_tool_seconds),
    usualRisk: 'safe',
    async risk(args, ctx) {
      const [connection, statement] = read(args);
      const rating = await connection.rate(ctx, statement);
      if (!args.write || rating?.risk === 'blocked') return rating ?? 'safe';
      return {
        risk: 'dangerous',
        reason: `It can change the database ${args.connection}. ${rating?.reason ?? ''}`.trim(),
      };
    },
    async preview(args, ctx) {
      const [connection, statement] = read(args);
      const lines = [`${args.write ? 'Write to' : 'Read from'} ${args.connection} (${connection.dialect}):`, args.sql];
      if (args.parameters !== undefined) lines.push(`Parameters: ${JSON.stringify(args.parameters)}`);
      if (args.write) lines.push(await connection.use(ctx, (engine, signal) => engine.estimate(statement, signal)));
      // The fingerprint is the SQL alone, because the estimate changes with the data and an approval applies to the
      // statement.
      return { text: lines.join('\n\n'), kind: 'sql', fingerprint: args.sql };
    },
    async run(args, ctx): Promise<QueryResult> {
      const [connection, statement] = read(args);
      const rows = new Rows(args.max_rows, limits.data_bytes);
      const affected = await connection.use(ctx, (engine, signal) => engine.run(statement, rows, signal));
      if (rows.cut !== undefined) ctx.metadata.truncated = true;
      const { columns, kept } = rows;
      return {
        success: true,
        columns,
        rows: kept,
        row_count: kept.length,
        ...(args.write && { rows_affected: affected }),
      };
    },
    present: (result, args, { metadata }) => presentResult(result, args.max_rows, metadata.truncated === true),
  });
  return [tool];
}

export interface QueryResult {
  success: true;
  columns: string[];
  rows: JsonObject[];
  row_count: number;
  rows_affected?: number | null;
}

/**
 * Formats a result for the model. Notes come first, since a long output is cut at its end. Rows are arrays, so that
 * more of them fit.
 */
function presentResult(result: QueryResult, maxRows: number, isCut: boolean): string {
  const { columns, rows, row_count: count, rows_affected: affected } = result;
  const lines: string[] = [];
  if (affected !== undefined)
    lines.push(affected === null ? 'Committed.' : `Committed: ${counted(affected, 'row')} affected.`);
  if (isCut) {
    const [why, advice] =
      count === maxRows
        ? [`there are more than max_rows (${maxRows})`, 'Narrow the query, or page with ORDER BY and OFFSET.']
        : [
            `row ${count + 1} is too large to fit (limits.data_bytes)`,
            'Select fewer columns, or substr() of long ones.',
          ];
    lines.push(`[Truncated: ${why}. ${affected === undefined ? advice : 'The statement still ran in full.'}]`);
  }
  if (columns.length > 0 || affected === undefined)
    lines.push(`${counted(count, 'row')} of ${JSON.stringify(columns)}`);
  return [...lines, ...rows.map((row) => JSON.stringify(columns.map((name) => row[name])))].join('\n');
}
