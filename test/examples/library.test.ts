import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import transfer from '../../examples/library/transfer.mjs';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { launch } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';

test("each user's credits are allowed, approved or denied by the shop's own rules, and reach its journal", async () => {
  const folder = scratchFolder();
  const shop = launch(process.execPath, [join(PACKAGE_ROOT, 'examples/library/server.mjs')], folder, { PORT: '0' });
  const [, url] = await shop.prints(/listening on (\S+)\n/);
  async function as(user: string, path: string, body?: object) {
    const headers = { 'x-user': user, 'content-type': 'application/json' };
    const response = await fetch(url + path, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
    return { http: response.status, ...(await response.json()) };
  }
  const credit = (user: string, customer: string, amount: number) => as(user, '/credits', { customer, amount });
  const outcome = ({ id }) => as('trainee', `/booth/calls/${id}?wait=60`);

  expect(await credit('clerk', 'allowed', 600)).toMatchObject({ status: 'succeeded' });
  expect(await credit('trainee', 'small', 20).then(outcome)).toMatchObject({ status: 'succeeded' });
  expect((await credit('trainee', 'large', 600).then(outcome)).output).toContain('No credit may be over 500.');
  expect([(await credit('stranger', 'x', 1)).http, (await credit('manager', 'x', 1)).http]).toEqual([401, 403]);

  const held = await credit('trainee', 'middling', 50);
  const approve = (user: string) => as(user, `/booth/approvals/${held.id}/approve?wait=60`, {});
  expect([held.status, (await approve('clerk')).http]).toEqual(['pending', 403]);
  expect(await as('clerk', '/balances')).toEqual({ http: 200, allowed: 600, small: 20 });
  await approve('manager');
  expect(await as('clerk', '/balances')).toEqual({ http: 200, allowed: 600, small: 20, middling: 50 });

  const journal = () => readFileSync(join(folder, 'journal.jsonl'), 'utf8').split('\n');
  await expect.poll(() => journal().find((line) => line.includes(held.id) && line.includes('"manager"'))).toBeDefined();
  expect((await shop.kill('SIGTERM')).code).toBe(0);
});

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
