// The usual way to audit a call: one insert, and so one commit, for each of its four events.
// It is as fast as that design allows: the statement is prepared, and the primary key is the only index.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { add, serve } from './addition.ts';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 });
await pool.query(`
  CREATE TABLE audit_events (
    id bigserial PRIMARY KEY, timestamp timestamptz NOT NULL DEFAULT now(),
    call_id uuid NOT NULL, event_type text NOT NULL, tool_name text NOT NULL, detail jsonb
  )`);

await serve(async (call) => {
  const id = randomUUID();
  const record = (type: string, detail: object | null): Promise<unknown> =>
    pool.query({
      name: 'record',
      text: 'INSERT INTO audit_events (call_id, event_type, tool_name, detail) VALUES ($1, $2, $3, $4)',
      values: [id, type, call.name, detail],
    });
  await record('request', call.parameters);
  await record('approval', { outcome: 'allow' });
  await record('execution', null);
  const data = add(call);
  await record('result', data);
  return data;
});
