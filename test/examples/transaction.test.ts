import pg from 'pg';
import { expect, test } from 'vitest';
import transfer from '../../examples/transaction/transfer.mjs';
import { later } from '../support/cleanup.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';

test('a transfer commits on success, and rolls back on failure, timeout and cancellation', async (context) => {
  needsPostgres(context);
  const { url } = await newSite({ empty: true });
  await sql(
    url,
    `CREATE TABLE accounts (name text PRIMARY KEY, cents int); INSERT INTO accounts VALUES ('a', 100), ('b', 0)`,
  );
  const pool = new pg.Pool({ connectionString: url });
  later(() => pool.end());
  const tools = [transfer, { ...transfer, name: 'hasty', timeoutSeconds: 0.5 }];
  const { bot } = await startServer({
    tools,
    app: { dependencies: { pool } },
    config: { policy: { preset: 'unrestricted' } },
  });
  const args = { from: 'a', to: 'b', cents: 30 };
  const balances = async () =>
    (await sql(url, 'SELECT cents FROM accounts ORDER BY name FOR UPDATE')).map(({ cents }) => cents);
  expect([(await bot.call('transfer', args)).success, await balances()]).toEqual([true, [70, 30]]);
  expect([(await bot.call('transfer', { ...args, to: 'c' })).error_code, await balances()]).toEqual([
    'tool_error',
    [70, 30],
  ]);

  // With the second account locked, a transfer sticks after it has taken from the first.
  async function stuck(name: string, stop: (id: string) => unknown) {
    const rival = await pool.connect();
    await rival.query(`BEGIN; SELECT FROM accounts WHERE name = 'b' FOR UPDATE`);
    const { id } = (await bot.post('/execute?wait=0', { name, arguments: args })).body;
    await stop(id);
    const { error_code } = await bot.outcome(id);
    await rival.query('ROLLBACK').finally(() => rival.release());
    return [error_code, await balances()];
  }
  const blocked = () =>
    sql(url, `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`);
  const cancel = async (id: string) => {
    await expect.poll(blocked).toHaveLength(1);
    await bot.post(`/calls/${id}/cancel`);
  };
  expect(await stuck('transfer', cancel)).toEqual(['cancelled', [70, 30]]);
  expect(await stuck('hasty', () => {})).toEqual(['timeout', [70, 30]]);
  expect(pool.totalCount - pool.idleCount).toBe(0);
});
