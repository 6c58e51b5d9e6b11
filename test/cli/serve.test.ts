import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { client } from '../support/api.ts';
import { later } from '../support/cleanup.ts';
import { launch, serving, startProcess, toolbooth } from '../support/process.ts';
import { needsPostgres, newSite, type Site, sql } from '../support/storage.ts';
import { needsSandbox } from '../support/workspace.ts';

const serve = ({ workspace, dataDir, url }: Site, args: string[] = [], env = {}) =>
  toolbooth(['serve', ...args], workspace, { PORT: '0', TOOLBOOTH_DATA_DIR: dataDir, DATABASE_URL: url, ...env });
const showKeys = ({ root, dataDir }: Site, ...args: string[]) =>
  toolbooth(['keys', 'show', ...args, '--data-dir', dataDir], root).exited;

async function expectRefusal(running: ReturnType<typeof toolbooth>, cause: RegExp) {
  const { code, stdout, stderr } = await running.exited;
  expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(cause) });
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

async function takenPort() {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close());
  return String(server.address().port);
}

/** Runs the command that start-up printed. */
async function tryIt(printed: string, cwd: string, env = {}) {
  return JSON.parse((await launch('bash', ['-c', printed.split('Try:\n')[1]], cwd, env).exited).stdout);
}

test('start-up prints the address, the storage, where the key is, and a command that works', async () => {
  const site = await newSite({ empty: true });
  expect(await showKeys(site)).toMatchObject({ code: 1, stderr: expect.stringContaining('first starts') });
  const server = await serving(serve(site));
  const file = join(site.dataDir, 'admin.key');
  const key = readFileSync(file, 'utf8').trim();
  expect(server.printed.stdout).toContain(site.url ? 'PostgreSQL at' : 'For trying and single-user work');
  expect(server.printed.stdout).toMatch(new RegExp(`Admin key +${file}\n +Local mode +on`));
  expect(server.printed.stdout + server.printed.stderr).not.toContain(key);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await tryIt(server.printed.stdout, site.root)).data.result).toBe(4);
  expect((await showKeys(site, 'admin')).stdout).toBe(`${key}\n`);

  await server.kill();
  const again = await serving(serve(site));
  expect((await client(again.url, key).get('/approvals')).status).toBe(200);
});

test('start-up says so if drafts are saved and were not turned on', async (context) => {
  needsSandbox(context);
  const site = await newSite();
  const first = await serving(serve(site, ['--drafts']));
  await client(first.url).call('write_file', { path: 'a.txt', content: 'A' });
  await first.kill('SIGTERM');
  expect(first.printed.stdout).not.toContain('some are saved');
  expect((await serving(serve(site))).printed.stdout).toMatch(/Drafts +off, but some are saved here.*--drafts/);
});

test('off loopback an agent key is made, and local mode stays off from then on', async () => {
  const site = await newSite();
  const open = await serving(serve(site, ['--host', '0.0.0.0']));
  expect((await open.nobody.get('/tools')).status).toBe(401);
  expect((await tryIt(open.printed.stdout, site.root)).success).toBe(true);
  expect((await showKeys(site)).stdout).toMatch(/^admin +tb_admin_\S+\nagent +tb_agent_\S+\n$/);
  await open.kill();
  expect((await (await serving(serve(site))).nobody.get('/tools')).status).toBe(401);
});

test('keys come from the environment, and the workspace and its policy from ./toolbooth.yaml', async () => {
  const site = await newSite();
  mkdirSync(join(site.workspace, 'docs'));
  writeFileSync(
    join(site.workspace, 'toolbooth.yaml'),
    'workspace: docs\nprofiles: { loose: { policy: { preset: trusting } } }',
  );
  const env = { TOOLBOOTH_ADMIN_KEY: 'the-admin-of-this-test', TOOLBOOTH_AGENT_KEY: 'the-agent-of-this-test' };
  const server = await serving(serve(site, ['--profile', 'loose'], env));
  expect((await tryIt(server.printed.stdout, site.root, env)).success).toBe(true);
  await client(server.url, env.TOOLBOOTH_AGENT_KEY).call('write_file', { path: 'a', content: 'text' });
  expect(readFileSync(join(site.workspace, 'docs/a'), 'utf8')).toBe('text');
  expect((await client(server.url, env.TOOLBOOTH_ADMIN_KEY).get('/calls')).body.calls[0].principal).toBe('agent');
  expect((await showKeys(site)).code).toBe(1);
});

test('a second process on the embedded directory is refused, and a killed one leaves nothing in the way', async () => {
  const site = await newSite({ embedded: true });
  const first = await serving(serve(site));
  const { id } = await first.nobody.call('calculate', { expression: '1' });
  await expectRefusal(serve(site), /Another Toolbooth is using the data directory/);
  await first.kill();
  expect(await (await serving(serve(site))).nobody.outcome(id)).toMatchObject({ success: true });
});

test('replicas that start together on an empty database migrate it once', async (context) => {
  needsPostgres(context);
  const site = await newSite({ empty: true });
  await Promise.all([startProcess(site), startProcess(site), startProcess(site)]);
  expect(await sql(site.url, `SELECT count(*) FROM audit_events WHERE event_type = 'policy_loaded'`)).toEqual([
    { count: '3' },
  ]);
});

test('a port that is in use is named', async () => {
  await expectRefusal(
    serve(await newSite(), ['--port', await takenPort()]),
    /127\.0\.0\.1:\d+: the port is already in use/,
  );
});

test('a database that is down is named, and its password is not', async () => {
  const url = `postgres://app:the-password@127.0.0.1:${await takenPort()}/app`;
  const said = await expectRefusal(
    serve({ ...(await newSite()), url }),
    /Cannot use PostgreSQL at 127\.0\.0\.1:\d+\/app: \w/,
  );
  expect(said).not.toContain('the-password');
});

test.each([
  [['--port', 'eighty'], {}, /--port: got "eighty"; expected an integer/],
  [['--workspace', 'absent'], {}, /Cannot use the workspace .*absent/],
  [['--config', 'absent.yaml'], {}, /absent\.yaml: there is no such file/],
  [['--data-dir', '/dev/null/data'], {}, /Cannot keep the admin key .* Choose another --data-dir/],
  [['--prot', '1'], {}, /unknown option '--prot'/],
  [[], { DATABASE_URL: 'mysql://app@localhost/app' }, /must look like postgres:\/\//],
  [[], { TOOLBOOTH_ADMIN_KEY: 'two words' }, /TOOLBOOTH_ADMIN_KEY must hold one key/],
  [
    [],
    { TOOLBOOTH_ADMIN_KEY: 'same', TOOLBOOTH_AGENT_KEY: 'same' },
    /the agent key: has the same secret as the admin key/,
  ],
])('serve %j with %j names the cause', async (args, env, cause) => {
  await expectRefusal(serve(await newSite(), args, env), cause);
});
