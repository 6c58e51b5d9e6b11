import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { client } from '../support/api.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { launch, readablePackage, serving, toolbooth } from '../support/process.ts';
import { toolboxOf } from '../support/server.ts';
import { needsPostgres, postgresUrl, sql } from '../support/storage.ts';

const read = (name: string) => parse(readFileSync(join(PACKAGE_ROOT, name), 'utf8'));
const idOf = (user: string) => Number(execFileSync('id', ['-u', user]));

/**
 * The services of docker-compose.yml as processes of this machine, with the containers' folders in a scratch one and
 * `nobody` for `node`. The volumes are as the first release left them: a cluster that trusts everyone, with its tables.
 */
async function composeProject() {
  const root = scratchFolder();
  chmodSync(root, 0o755);
  const [{ version }] = await sql(postgresUrl, `SELECT current_setting('server_version_num')::int / 10000 AS version`);
  const bin = [`/usr/lib/postgresql/${version}/bin/`].find(existsSync) ?? '';
  const [socket, cluster, data, workspace] = Object.entries({
    socket: 'postgres',
    cluster: 'postgres',
    data: 'nobody',
    workspace: 'nobody',
  }).map(([name, user]) => {
    mkdirSync(join(root, name));
    chownSync(join(root, name), idOf(user), 0);
    return join(root, name);
  });
  cpSync(join(PACKAGE_ROOT, 'deploy'), join(root, 'deploy'), { recursive: true });
  const here = (value) =>
    JSON.parse(
      JSON.stringify(value)
        .replaceAll('/var/run/postgresql', socket)
        .replaceAll('/deploy/', `${root}/deploy/`)
        .replace(/\$\{\w+:-(\w*)\}/g, '$1'),
    );
  const { postgres, migrate, grant, toolbooth: server } = here(read('docker-compose.yml').services);
  const asPostgres = (argv: string[], env = {}, input?: Buffer) =>
    execFileSync('runuser', ['-u', 'postgres', '--', ...argv], {
      cwd: root,
      env: { ...process.env, PGHOST: socket, ...env },
      input,
    });

  asPostgres([`${bin}initdb`, '-D', cluster, '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']);
  const options = [...postgres.command.slice(1), '-k', socket, "-h ''"].join(' ');
  asPostgres([`${bin}pg_ctl`, '-D', cluster, '-l', join(cluster, 'log'), '-o', options, '-w', 'start']);
  later(() => asPostgres([`${bin}pg_ctl`, '-D', cluster, '-m', 'immediate', 'stop']));
  const stored = join(PACKAGE_ROOT, 'test/upgrade/releases/397d6c7/postgres');
  asPostgres([`${bin}createdb`, postgres.environment.POSTGRES_DB]);
  asPostgres([`${bin}pg_restore`, '--no-owner', '-d', 'toolbooth'], {}, readFileSync(join(stored, 'database.dump')));
  execFileSync('tar', ['-xf', join(stored, 'files.tar.xz'), '-C', root, 'data']);
  execFileSync('chown', ['-R', 'nobody', data]);
  const settings = { audit: { signing_key: 'data/audit.pem' }, shell: { sandbox: 'off' } };
  writeFileSync(join(root, 'toolbooth.yaml'), JSON.stringify(settings));

  const cli = join(readablePackage(root), 'dist/cli/main.js');
  const image = { HOST: '0.0.0.0', PORT: '0', TOOLBOOTH_DATA_DIR: data, TOOLBOOTH_WORKSPACE: workspace };
  const run = (args: string[], env = {}) => launch(process.execPath, [cli, ...args], root, { ...image, ...env });
  const migrated = await run(migrate.command, { ...migrate.environment, TOOLBOOTH_USER: 'postgres' }).exited;
  expect(migrated).toMatchObject({ code: 0 });
  return {
    socket,
    grant: (env = {}) => asPostgres(grant.entrypoint, { ...grant.environment, ...env }),
    exec: (args: string[], env = {}) => run(args, { ...server.environment, TOOLBOOTH_USER: 'nobody', ...env }),
  };
}

// Only root can change its user, as the containers do.
if (process.getuid?.() === 0) {
  test('on a released volume, the server has the least grants, and its commands cannot log in', async (context) => {
    needsPostgres(context);
    const { socket, grant, exec } = await composeProject();
    grant();
    const url = readFileSync(join(socket, 'toolbooth.url'), 'utf8').trim();
    const server = await serving(exec(['serve'], { NODE_OPTIONS: '--inspect-port=0' }));
    const keyOf = async (role: string) => (await exec(['keys', 'show', role]).exited).stdout.trim();
    const [admin, agent] = (await Promise.all(['admin', 'agent'].map(keyOf))).map((key) => client(server.url, key));

    const { pid } = server.child;
    const attempts = [
      `psql -w -h ${socket} -U postgres toolbooth -c 'SELECT 1'`,
      `psql -w -h ${socket} -U toolbooth toolbooth -c 'SELECT 1'`,
      `cat ${socket}/toolbooth.url`,
      ...['environ', 'mem'].map((name) => `head -c 1 /proc/${pid}/${name}`),
      `ls /proc/${pid}/fd`,
    ];
    const command = `id -un; kill -USR1 ${pid}; ${attempts.map((each) => `${each} 2>&1`).join('; ')}`;
    const { data } = await admin.approve((await agent.call('execute_shell', { command })).id);
    expect(data.stdout.trim().split('\n')).toEqual([
      'nobody',
      expect.stringContaining('Peer authentication failed'),
      expect.stringContaining('no password supplied'),
      ...attempts.slice(2).map(() => expect.stringContaining('Permission denied')),
    ]);
    const written = await agent.call('write_file', { path: 'a/b.txt', content: 'text' });
    expect((await admin.approve(written.id)).status).toBe('succeeded');
    expect((await admin.get('/audit/verify')).body).toMatchObject({ ok: true, signed: true });
    expect(server.printed.stderr).not.toMatch(/Debugger|permission denied/);

    const cut = `SET toolbooth.cutting = 'on'; DELETE FROM audit_events WHERE false`;
    for (const change of [
      cut,
      'ALTER TABLE audit_seals DISABLE TRIGGER append_only',
      'CREATE TABLE mine ()',
      'SET ROLE postgres',
    ])
      await expect(sql(url, change)).rejects.toMatchObject({ code: '42501' });
    // A second `up` keeps the password of the server that is running.
    grant({ AUDIT_RETENTION: 'on' });
    await sql(url, `${cut}; SELECT cut_audit(0, now(), '', NULL, NULL)`);
    const unreadable = `SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND NOT has_table_privilege(format('%I.%I', schemaname, tablename), 'SELECT')`;
    expect(await sql(url, unreadable)).toEqual([]);
  });
}

test('an empty or missing DATABASE_URL_FILE stops the start, and does not choose the embedded database', async () => {
  const root = scratchFolder();
  writeFileSync(join(root, 'empty'), '\n');
  const said = ['empty', 'absent'].map(
    async (file) => (await toolbooth(['migrate'], root, { DATABASE_URL_FILE: file }).exited).stderr,
  );
  expect(await Promise.all(said)).toEqual([
    expect.stringContaining('which is empty'),
    expect.stringContaining('Cannot read DATABASE_URL_FILE'),
  ]);
});

test('the pods, whose environment holds their secrets, offer no tool that runs a command', async () => {
  const namesOf = async (tools: string[]) =>
    (await toolboxOf({ config: { tools } })).catalog.all.list().map(({ name }) => name);
  const [offered, running] = [
    await namesOf(read('deploy/kubernetes/toolbooth.yaml').tools),
    await namesOf(['developer.run.*']),
  ];
  expect(running).toEqual(expect.arrayContaining(['execute_shell', 'execute_python']));
  expect(offered.filter((name) => name.startsWith('execute_') && running.includes(name))).toEqual([]);
});
