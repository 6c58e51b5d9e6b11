import { quote } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { presentResult, previewStatement, type QueryResult, runStatement, toolSeconds } from './call.ts';
import type { Connections, SqlConnection } from './connection.ts';
import type { Parameters, Statement } from './engine.ts';
import { Rows } from './rows.ts';
import { type QueryArguments, readStatement } from './statement.ts';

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

/**
 * The connections that `query_database` may use. With SQL of its own a model could read all that a fixed query keeps from
 * it, so by default a database that such a query uses is closed, under whatever name it is configured.
 */
export function adHocConnections({ connections, queries }: Pick<ToolParts, 'connections' | 'queries'>): Connections {
  const fixed = new Set(queries.map(({ database }) => connections.get(database)?.target));
  return new Map([...connections].filter(([, { settings, target }]) => settings.ad_hoc ?? !fixed.has(target)));
}

export function sqlTools(parts: ToolParts): Tool[] {
  const { limits } = parts;
  const connections = adHocConnections(parts);
  const whyNone =
    parts.connections.size === 0
      ? 'no connection is configured (databases)'
      : 'every connection is only for fixed queries (databases.NAME.ad_hoc)';
  const listed = [...connections]
    .map(([name, { dialect, settings }]) => `${name} (${dialect}, ${settings.writable ? 'writable' : 'read-only'})`)
    .join(', ');

  function read(args: QueryArguments & { connection: string }): [SqlConnection, Statement] {
    const [name, connection] = [quote(args.connection), connections.get(args.connection)];
    if (connection === undefined && parts.connections.has(args.connection)) {
      const setting = `databases.${args.connection}.ad_hoc`;
      throw new ToolError(`The connection ${name} is only for fixed queries (${setting}). Use one of: ${listed}.`);
    }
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
    available: connections.size > 0 || whyNone,
    target: digest([...connections].map(([name, { target }]) => `${name} ${target}`).sort()),
    targets: {
      argument: 'connection',
      byName: Object.fromEntries([...connections].map(([name, { target }]) => [name, digest(target)])),
    },
    timeoutSeconds: toolSeconds([...connections.values()], limits),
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
    preview: (args, ctx) =>
      previewStatement(...read(args), ctx, { database: args.connection, sql: args.sql, parameters: args.parameters }),
    run: (args, ctx) => runStatement(...read(args), ctx, new Rows(args.max_rows, limits.data_bytes)),
    present: (result, args, { metadata }) =>
      presentResult(result, metadata.truncated === true ? whyCut(result, args.max_rows) : undefined),
  });
  return [tool];
}

function whyCut({ row_count: count }: QueryResult, maxRows: number): [why: string, advice: string] {
  return count === maxRows
    ? [`there are more than max_rows (${maxRows})`, 'Narrow the query, or page with ORDER BY and OFFSET.']
    : [`row ${count + 1} is too large to fit (limits.data_bytes)`, 'Select fewer columns, or substr() of long ones.'];
}
