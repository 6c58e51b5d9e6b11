import { expect, test } from 'vitest';
import { postgresPets, sqlitePets } from '../support/databases.ts';
import { modelService } from '../support/model-service.ts';
import { startServer } from '../support/server.ts';
import { sqlServer } from '../support/sql.ts';
import { needsPostgres, sql } from '../support/storage.ts';
import { signal } from '../support/tools.ts';
import { refusal } from '../support/workspace.ts';

const times = <Value>(count: number, make: () => Value) => Array.from({ length: count }, make);

/** Gives the ids of a principal's running calls, once there are this many. */
async function running({ root }, count: number): Promise<string[]> {
  const ids = async () => (await root.get('/calls?status=running&principal=bot')).body.calls.map(({ id }) => id);
  await expect.poll(ids, { timeout: 30_000 }).toHaveLength(count);
  return ids();
}

test("one agent's slow reads leave another a PostgreSQL session for its check, its preview and its run", async (context) => {
  needsPostgres(context);
  const pets = await postgresPets();
  const db = await sqlServer(pets.url);
  const slow = Promise.all(times(10, () => db.query('SELECT pg_sleep(600)')));
  const asleep = () => sql(pets.url, "SELECT FROM pg_stat_activity WHERE usename = user AND wait_event = 'PgSleep'");
  await expect.poll(asleep).toHaveLength(6);

  expect((await db.rival.call('query_database', { sql: 'SELECT 1 AS n' })).data.rows).toEqual([{ n: 1 }]);
  expect((await db.rival.call('query_database', { sql: 'DELETE FROM pets', write: true })).status).toBe('pending');
  expect(await asleep()).toHaveLength(6);

  async function cancelAll() {
    for (const { id } of (await db.root.get('/calls?status=running')).body.calls)
      await db.bot.post(`/calls/${id}/cancel`);
    return (await db.root.get('/calls?status=cancelled')).body.calls;
  }
  await expect.poll(cancelAll).toHaveLength(10);
  expect(await slow).toMatchObject(times(10, () => refusal('Nothing changed')));
});

test("one agent's slow reads get six SQLite processes, and another's read gets its own", async () => {
  const db = await sqlServer(sqlitePets().url);
  const endless = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n';
  const slow = times(6, () => db.query(endless));
  const busy = await running(db, 6);
  // Its rating needs no process, so it gets as far as running.
  const waiting = db.query('SELECT 1');
  const last = (await running(db, 7)).find((id) => !busy.includes(id));
  expect((await db.rival.call('query_database', { sql: 'SELECT 1 AS n' })).data.rows).toEqual([{ n: 1 }]);
  await db.bot.post(`/calls/${last}/cancel`);
  expect(await waiting).toMatchObject({ status: 'cancelled', ...refusal('Nothing changed') });
  for (const id of busy) await db.bot.post(`/calls/${id}/cancel`);
  await Promise.all(slow);
});

test("a model service gets only a share of one agent's requests, so another's is answered", async () => {
  const gate = signal();
  const model = await modelService(({ raw }) => (raw.includes('slow') ? gate.fired : undefined));
  const server = await startServer({ config: { models: { ...model.config.models, concurrency: 4 } } });
  const slow = times(6, () => server.bot.call('summarize', { text: 'slow' }));
  await running(server, 6);
  expect((await server.rival.call('summarize', { text: 'quick' })).success).toBe(true);
  expect(model.requests).toHaveLength(4);
  gate.fire();
  expect(await Promise.all(slow)).toMatchObject(times(6, () => ({ success: true })));
});
