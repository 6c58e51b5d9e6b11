import pg from 'pg';
import type { Statement } from '../engine.ts';

const JSON_TYPES: readonly number[] = [pg.types.builtins.JSON, pg.types.builtins.JSONB];

/**
 * pg writes every list as an array literal, and for an empty one that is `{}`, which a JSON column would store as an
 * object. So a list becomes JSON text wherever the statement takes JSON.
 */
export async function withJsonLists(client: pg.Client, statement: Statement): Promise<Statement> {
  const values = Object.values(statement.parameters);
  if (!values.some(Array.isArray)) return statement;
  const types = await parameterTypes(client, statement.text);
  const parameters = values.map((value, at) =>
    Array.isArray(value) && JSON_TYPES.includes(types[at] ?? 0) ? JSON.stringify(value) : value,
  );
  return { ...statement, parameters };
}

/** Has the server parse the statement, and neither plan nor run it. */
function parameterTypes(client: pg.Client, text: string): Promise<number[]> {
  return new Promise((resolve, reject) => {
    let types: number[] = [];
    const description = {
      submit(connection: pg.Connection): void {
        connection.once('parameterDescription', ({ dataTypeIDs }: { dataTypeIDs: number[] }) => (types = dataTypeIDs));
        connection.parse({ name: '', text, types: [] }, true);
        connection.describe({ type: 'S', name: '' }, true);
        connection.sync();
      },
      handleRowDescription(): void {},
      handleError: reject,
      handleReadyForQuery: () => resolve(types),
    };
    client.query(description);
  });
}
