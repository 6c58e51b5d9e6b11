import { expect, test } from 'vitest';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';

test('a database that is newer than the code is refused', async () => {
  const first = await startServer();
  await first.db.query(`INSERT INTO toolbooth_migrations (name) VALUES ('9999-later.sql')`);
  await first.stop();
  await expect(startServer({ site: first.site })).rejects.toThrow(/newer than Toolbooth .* 9999-later\.sql\. Upgrade/);
});

test("a database that has someone else's table of the same name is refused, and left as it was", async (context) => {
  needsPostgres(context);
  const site = await newSite({ empty: true });
  await sql(site.url, 'CREATE TABLE audit_events (note text)');
  await expect(startServer({ site })).rejects.toThrow(/"audit_events" already exists/);
  expect(await sql(site.url, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)).toEqual([
    { tablename: 'audit_events' },
  ]);
});

test('the tables can live in a schema of their own', async (context) => {
  needsPostgres(context);
  const site = await newSite({ empty: true });
  await sql(site.url, 'CREATE TABLE calls (note text); CREATE SCHEMA toolbooth');
  const { bot, trail } = await startServer({ site: { ...site, url: `${site.url}?options=-csearch_path%3Dtoolbooth` } });
  expect(await trail((await bot.call('calculate', { expression: '1' })).id)).toBe('request approval execution result');
});
