import { counted } from '../../../base/text/counted.ts';
import { quote } from '../../../base/text/cut.ts';
import { digest } from '../../../base/text/json.ts';
import { suggest } from '../../../base/text/suggest.ts';
import { child } from '../../../base/values.ts';
import type { Declaration } from '../../../catalog/declare.ts';
import { refuseToStart } from '../../../contract/errors.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import type { LimitSettings } from '../../../contract/settings.ts';
import { type Fault, formatFault } from '../../../schema/faults.ts';
import type { Tool } from '../../../sdk/define-tool.ts';
import { isToolError, ToolError } from '../../../sdk/tool-error.ts';
import { presentResult, previewStatement, type QueryResult, runStatement, toolSeconds } from '../call.ts';
import type { Connections, SqlConnection } from '../connection.ts';
import { READ_ONLY, type Statement } from '../engine.ts';
import { Rows } from '../rows.ts';
import { compileQuery } from './compile.ts';
import { inputSchemaOf, parameterFaults } from './parameters.ts';
import type { QuerySettings } from './settings.ts';

const NOT_A_READ = 'Nothing changed. Tell the user that this query needs `write: true` in the configuration.';

/** A tool for each entry of `queries`. Throws with the faults of all of them, if there are any. */
export function declareQueries(
  queries: readonly QuerySettings[],
  connections: Connections,
  limits: LimitSettings,
): Declaration[] {
  const lines: string[] = [];
  const declarations = queries.flatMap((query, at): Declaration | [] => {
    const connection = connections.get(query.database);
    const compiled = connection && compileQuery(query, connection.dialect);
    const faults = [
      ...repeatedName(queries, at, 'queries'),
      ...databaseFaults(query, connections),
      ...query.parameters.flatMap((parameter, index) =>
        [...repeatedName(query.parameters, index, 'parameters'), ...parameterFaults(parameter)].map((fault) => ({
          ...fault,
          path: ['parameters', index, ...fault.path],
        })),
      ),
      ...(compiled?.ok === false ? compiled.faults : []),
    ];
    lines.push(...faults.map((fault) => formatFault({ ...fault, path: ['queries', at, ...fault.path] })));
    if (connection === undefined || !compiled?.ok || faults.length > 0) return [];
    const tool = queryTool(query, connection, compiled, limits);
    return { origin: `queries[${at}]`, tool, usesDisk: connection.dialect === 'SQLite' };
  });
  if (lines.length > 0) throw refuseToStart('The queries have faults', lines);
  return declarations;
}

function repeatedName(list: readonly { name: string }[], at: number, listName: string): Fault[] {
  const name = list[at]?.name ?? '';
  const first = list.findIndex((each) => each.name === name);
  return first < at ? [{ path: ['name'], problem: `${quote(name)} is already the name of ${listName}[${first}]` }] : [];
}

function databaseFaults({ database, write }: QuerySettings, connections: Connections): Fault[] {
  const connection = connections.get(database);
  if (connection === undefined) {
    const problem = `databases has no entry ${quote(database)}${suggest(database, connections.keys())}`;
    return [{ path: ['database'], problem }];
  }
  if (!write || connection.settings.writable) return [];
  return [{ path: ['write'], problem: `needs a writable connection; set databases.${database}.writable` }];
}

type FixedResult = QueryResult & { truncated?: true };

function queryTool(
  query: QuerySettings,
  connection: SqlConnection,
  { text, verb }: Pick<Statement, 'text' | 'verb'>,
  limits: LimitSettings,
): Tool<JsonObject, FixedResult> {
  const { name, description, category, database, sql, write, max_rows: maxRows } = query;
  const names = query.parameters.map((parameter) => parameter.name);
  const valuesOf = (args: JsonObject): JsonObject =>
    Object.fromEntries(names.map((each) => [each, child(args, each) ?? null]));

  function statementOf(args: JsonObject): Statement {
    const values = valuesOf(args);
    return { text, verb, write, parameters: connection.dialect === 'SQLite' ? values : Object.values(values) };
  }

  return {
    name,
    description,
    category,
    inputSchema: inputSchemaOf(query.parameters),
    // The operator wrote the SQL, so it is not rated by what the connection's role could do with other SQL.
    risk: query.risk ?? (write ? 'dangerous' : 'safe'),
    // The order of the names says what `$1` means.
    version: digest([sql, write, names]),
    target: digest(connection.target),
    timeoutSeconds: toolSeconds([connection], limits),
    preview: (args, ctx) =>
      previewStatement(connection, statementOf(args), ctx, {
        database,
        sql,
        parameters: names.length > 0 ? valuesOf(args) : undefined,
      }),
    async run(args, ctx): Promise<FixedResult> {
      const rows = new Rows(maxRows, limits.data_bytes);
      const result = await runStatement(connection, statementOf(args), ctx, rows).catch(withoutAdviceToWrite);
      return rows.cut === undefined ? result : { ...result, truncated: true };
    },
    present: (result) => presentResult(result, result.truncated && whyCut(result, maxRows)),
  };
}

/** The engines advise the model to set `write`, which here only the operator can do. */
function withoutAdviceToWrite(error: unknown): never {
  if (!isToolError(error) || !error.message.includes(READ_ONLY)) throw error;
  throw new ToolError(error.message.replace(READ_ONLY, NOT_A_READ));
}

function whyCut({ row_count: count }: QueryResult, maxRows: number): [why: string, advice: string] {
  const why =
    count === maxRows
      ? `this query returns at most ${counted(maxRows, 'row')}, and there are more`
      : `row ${count + 1} is too large to fit (limits.data_bytes)`;
  return [why, 'Do not take these rows for all. Narrow the arguments if you can.'];
}
