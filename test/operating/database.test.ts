import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { client, KEYS } from '../support/api.ts';
import { auditKey, exported } from '../support/audit.ts';
import { later } from '../support/cleanup.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { startServer } from '../support/server.ts';
import { needsPostgres, newSite, postgresUrl, sql } from '../support/storage.ts';

const DEPLOY = join(PACKAGE_ROOT, 'deploy');
const write = (path: string) => ({ path, content: 'a\0\ud83d\ude00"\\' });

test('db copy moves everything into PostgreSQL, where the log verifies and goes on, and a held call runs once', async (context) => {
  needsPostgres(context);
  const [old, target] = [await newSite({ embedded: true }), await newSite({ empty: true })];
  const first = await startServer({ site: old });
  const held = await first.bot.call('write_file', write('a'));
  await first.lead.approve((await first.bot.call('write_file', write('b'))).id);
  await Promise.all(Array.from({ length: 250 }, (_, n) => first.bot.call('calculate', { expression: `${n} / 7` })));
  const { key } = (await first.root.post('/keys', { name: 'made' })).body;
  const [log, calls] = [await exported(first.url), (await first.auditor.get('/calls?limit=1000')).body];
  const copy = (to: string) => toolbooth(['db', 'copy', '--to', to, '--data-dir', old.dataDir], old.root).exited;
  expect((await copy(target.url)).stderr).toContain('Another Toolbooth is using');
  await first.stop();
  expect((await copy((await startServer()).site.url)).stderr).toContain('has been used');

  const signing_key = join(old.dataDir, 'audit.pem');
  expect(await copy(target.url)).toMatchObject({ code: 0, stdout: expect.stringContaining(signing_key) });
  expect((await copy((await newSite({ empty: true })).url)).stderr).toContain('no embedded database');
  await expect(startServer({ site: old })).rejects.toThrow('moved to PostgreSQL');
  const env = { DATABASE_URL: target.url, TOOLBOOTH_DATA_DIR: old.dataDir, PORT: '0' };
  writeFileSync(join(old.root, 'toolbooth.yaml'), 'search: { wikipedia: { url: "http://127.0.0.1:9" } }');
  expect((await toolbooth(['doctor'], old.root, env).exited).stdout).toContain(signing_key);
  const second = await startServer({ site: { ...old, url: target.url }, config: { audit: { signing_key } } });
  expect((await exported(second.url)).includes(log.slice(log.indexOf('\n')))).toBe(true);
  expect((await second.auditor.get('/calls?limit=1000')).body).toEqual(calls);
  expect([(await second.lead.approve(held.id)).success, existsSync(join(old.workspace, 'a'))]).toEqual([true, true]);
  expect((await client(second.url, key).get('/me')).body.name).toBe('made');
  expect((await second.auditor.get('/audit/verify')).body).toMatchObject({ ok: true, signed: true });
  expect((await second.auditor.get('/stats')).body.calls).toBe(252);
});

test('the Kubernetes configuration runs on the least grants, after a separate migration, and cannot touch the log', async (context) => {
  needsPostgres(context);
  const role = `toolbooth_${randomBytes(6).toString('hex')}`;
  await sql(postgresUrl, `CREATE ROLE ${role} LOGIN PASSWORD 'for-this-test'`);
  later(() => sql(postgresUrl, `DROP ROLE ${role}`));
  const site = await newSite({ empty: true });
  const own = Object.assign(new URL(site.url), { username: role, password: 'for-this-test' }).href;
  const env = {
    DATABASE_URL: own,
    AUDIT_KEY: readFileSync(auditKey().pem, 'utf8'),
    METRICS_KEY: KEYS.auditor,
    TOOLBOOTH_ADMIN_KEY: KEYS.root,
    PORT: '0',
  };
  const serve = () => toolbooth(['serve', '--config', join(DEPLOY, 'kubernetes/toolbooth.yaml')], site.workspace, env);
  expect((await serve().exited).stderr).toContain('Run "toolbooth migrate"');

  const migrate = async () =>
    JSON.parse((await toolbooth(['migrate', '--json'], site.root, { DATABASE_URL: site.url }).exited).stdout);
  expect([(await migrate()).applied[0], (await migrate()).applied]).toEqual(['0001-calls.sql', []]);
  const psql = [
    site.url,
    '-v',
    'ON_ERROR_STOP=1',
    '-v',
    `role=${role}`,
    '-v',
    'schema=public',
    '-f',
    join(DEPLOY, 'grants.sql'),
  ];
  expect(await launch('psql', psql, site.root).exited).toMatchObject({ code: 0 });

  const { nobody, root, auditor, printed } = await serving(serve());
  const { id } = await nobody.call('fetch_json', { url: 'https://example.com/' });
  expect((await root.post(`/approvals/${id}/deny`)).body.status).toBe('denied');
  await root.delete(`/pauses/${(await root.post('/pauses', {})).body.id}`);
  expect((await nobody.call('calculate', { expression: '1' })).success).toBe(true);
  expect([
    (await auditor.get('/audit/verify')).body.signed,
    (await auditor.get('/stats')).body.calls,
    printed.stderr,
  ]).toEqual([true, 2, '']);
  for (const change of [
    `SET toolbooth.cutting = 'on'; DELETE FROM audit_events`,
    'ALTER TABLE audit_seals DISABLE TRIGGER append_only',
  ])
    await expect(sql(own, change)).rejects.toMatchObject({ code: '42501' });
});

test("a pod's grace period outlasts the server's shutdown", () => {
  const read = (name: string) => parse(readFileSync(join(DEPLOY, 'kubernetes', name), 'utf8'));
  const pod = read('deployment.yaml').spec.template.spec;
  const pause = Number(pod.containers[0].lifecycle.preStop.exec.command[1]);
  expect(pod.terminationGracePeriodSeconds).toBeGreaterThanOrEqual(
    pause + read('toolbooth.yaml').server.shutdown_seconds + 10,
  );
});

test('a dump that is restored verifies, and a later checkpoint shows what it lacks', async (context) => {
  needsPostgres(context);
  const config = { audit: { signing_key: auditKey().pem } };
  const [first, site] = [await startServer({ config }), await newSite({ empty: true })];
  await first.bot.call('write_file', write('a'));
  const file = join(site.root, 'dump');
  expect(await launch('pg_dump', ['--format=custom', '--file', file, first.site.url], site.root).exited).toMatchObject({
    code: 0,
  });
  await first.bot.call('calculate', { expression: '1' });
  const { last, hash } = (await first.auditor.get('/audit/checkpoint')).body;
  expect(
    await launch('pg_restore', ['--single-transaction', '--dbname', site.url, file], site.root).exited,
  ).toMatchObject({ code: 0 });
  await sql(
    site.url,
    `INSERT INTO pauses (id, created_by, reason) VALUES (gen_random_uuid(), 'restore', 'Restored from a backup')`,
  );

  const { auditor, bot } = await startServer({ site, config });
  expect((await bot.call('calculate', { expression: '1' })).error_code).toBe('paused');
  const isGood = async (query: string) => (await auditor.get(`/audit/verify${query}`)).body.ok;
  expect([await isGood(''), await isGood(`?checkpoint=${last}:${hash}`)]).toEqual([true, false]);
});
