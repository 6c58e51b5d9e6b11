import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, inject, test, vi } from 'vitest';
import { freePort } from '../../bench/support/port.ts';
import { attachDataDir, claimDataDir } from '../../src/config/claim.ts';
import { loadConfig } from '../../src/config/load.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { client } from '../support/api.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { service } from '../support/services.ts';
import { newSite } from '../support/storage.ts';

/** A user with two projects, whose state directory lies in their home folder. */
function user() {
  const home = scratchFolder();
  const [a, b] = ['a', 'b'].map((name) => join(home, name));
  for (const folder of [a, b]) mkdirSync(folder);
  const env = { HOME: home, XDG_STATE_HOME: join(home, 'state'), PORT: '0' };
  vi.stubEnv('XDG_STATE_HOME', env.XDG_STATE_HOME);
  later(() => vi.unstubAllEnvs());
  const notices: string[] = [];
  const load = (workspace: string, more = {}) => loadConfig({ cwd: home, env: {}, inCode: { workspace, ...more } });
  const claim = async (config) => (await claimDataDir(config, (notice) => notices.push(notice))).data_dir;
  const run = (cwd: string, args: string[], more = {}) => toolbooth(args, cwd, { ...env, ...more });
  return { home, a, b, env, state: join(home, 'state/toolbooth'), notices, load, claim, run };
}

function leaveReleased(state: string) {
  mkdirSync(state, { recursive: true });
  writeFileSync(join(state, 'admin.key'), 'the-released-admin-key\n');
}

test('each workspace has its own directory, however it is spelt, and reading the settings makes none', async () => {
  const { home, a, b, state, load, claim, notices } = user();
  symlinkSync(a, join(home, 'link'));
  const spellings = [a, `${a}/`, 'b/../a', 'link'];
  const own = load(a).data_dir;
  expect([spellings.map((each) => load(each).data_dir), existsSync(state)]).toEqual([spellings.map(() => own), false]);
  expect(await claim(load('link'))).toBe(own);
  expect([await claim(load(a)), await claim(load(b)), notices]).toEqual([own, expect.not.stringContaining(own), []]);
});

test('of two workspaces that start together, one takes over the released directory', async () => {
  const { a, b, state, load, claim, notices } = user();
  leaveReleased(state);
  writeFileSync(join(state, 'workspace.json.0a1b2c'), '{"workspace": "/left/by/a/cra');
  await claim(load('mistyped'));
  const got = await Promise.all([load(a), load(b)].map(claim));
  expect(got).toEqual([state, expect.stringContaining('workspaces/b-')]);
  expect([load(a).data_dir, load(b).data_dir]).toEqual(got);
  expect(notices.toSorted()).toEqual([
    expect.stringContaining(`toolbooth db attach ${state} --workspace ${b}`),
    expect.stringContaining(`${a} has taken over ${state}`),
  ]);
});

test('the released directory is not taken over while a server on PostgreSQL runs on it', async () => {
  const { a, b, state, load, claim } = user();
  leaveReleased(state);
  const announce = (url: string) =>
    writeFileSync(join(state, 'server.json'), JSON.stringify({ url, workspace: a, pid: process.pid }));
  announce((await service()).url);
  await expect(claim(load(a))).rejects.toThrow(`Another Toolbooth is using the data directory ${state}`);
  expect(await claim(load(b))).not.toBe(state);
  // The server was killed, and another process has its id.
  announce(`http://127.0.0.1:${await freePort()}`);
  expect(await claim(load(a))).toBe(state);
});

test('a moved workspace starts empty and says how to attach its data, which a newcomer at the old path then lacks', async () => {
  const { home, a, load, claim, notices, run } = user();
  const [first, moved] = [await claim(load(a)), join(home, 'moved')];
  renameSync(a, moved);
  const empty = await claim(load(moved));
  expect(notices).toEqual([expect.stringContaining(`toolbooth db attach ${first} --workspace ${moved}`)]);
  const { stdout } = await run(moved, ['db', 'attach', first, '--json']).exited;
  expect(JSON.parse(stdout)).toEqual({ data_dir: first, workspace: moved, detached: [empty] });
  mkdirSync(a);
  expect([await claim(load(moved)), await claim(load(a))]).toEqual([first, `${first}-2`]);
  await expect(attachDataDir(home, a)).rejects.toThrow('is not a data directory');
});

test('a stated directory serves one workspace, unless the two move together or it only holds keys', async () => {
  const { home, a, b, load, claim } = user();
  await claim(load(a, { data_dir: 'a/data' }));
  await expect(claim(load(b, { data_dir: 'a/data' }))).rejects.toThrow(`belongs to the workspace ${a},`);
  const replica = load(b, { data_dir: 'a/data', database: { url: 'postgres://db/toolbooth' } });
  expect(await claim(replica)).toBe(join(a, 'data'));
  renameSync(a, join(home, 'moved'));
  expect(await claim(load('moved', { data_dir: 'moved/data' }))).toBe(join(home, 'moved/data'));
  await attachDataDir(join(home, 'moved/data'), b);
  expect(await claim(load(b, { data_dir: 'moved/data' }))).toBe(join(home, 'moved/data'));
});

test("what the release stored goes whole to the first workspace, and another's tools and commands get none of it", async () => {
  const { a, b, env, state, run } = user();
  const release = join(PACKAGE_ROOT, 'test/upgrade/releases/397d6c7');
  const { work } = JSON.parse(readFileSync(join(release, 'embedded/record.json'), 'utf8'));
  cpSync(join(release, 'project'), a, { recursive: true });
  execFileSync('tar', ['-xf', join(release, 'embedded/files.tar.xz'), '-C', a]);
  mkdirSync(env.XDG_STATE_HOME);
  renameSync(join(a, 'data'), state);
  const file = join(a, 'toolbooth.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace('data_dir: ./data\n', ''));
  const sink = { SINK_URL: (await service()).url };

  // A released server in a program of its own announces nothing, and holds only this lock.
  const hold = `require('fs-native-extensions').tryLock(fs.openSync(process.argv[1], 'a')); console.log('locked'); process.stdin.resume()`;
  const released = launch(process.execPath, ['-e', hold, join(state, 'lock')], PACKAGE_ROOT);
  await released.prints(/locked/);
  expect(await run(b, ['serve']).exited).toMatchObject({ code: 1, stderr: expect.stringContaining('Stop it first') });
  await released.kill();

  const first = await serving(run(a, ['serve'], sink));
  expect(first.printed.stderr).toContain(`${join(a, 'ws')} has taken over ${state}`);
  expect((await client(first.url, work.keys.admin).get('/audit/verify')).body).toMatchObject({
    ok: true,
    signed: true,
  });
  // The file cannot be read without the server's variables, and the command finds the server all the same.
  expect((await run(a, ['approvals', 'list']).exited).stdout).toContain(work.secret.id);
  expect(await run(b, ['approvals', 'list'], { PORT: new URL(first.url).port }).exited).toMatchObject({
    code: 6,
    stderr: expect.stringContaining(`works in ${join(a, 'ws')}`),
  });
  expect((await first.lead.approve(work.secret.id)).status).toBe('succeeded');
});

test('commands find a server that was started with --workspace, and no other workspace reaches it', async () => {
  const { a, b, load, run } = user();
  // Each server needs a database of its own. Making an embedded one anew would take seconds.
  const databaseFor = async (workspace: string) => {
    const { url } = await newSite();
    if (!url) cpSync(inject('embeddedTemplate'), load(workspace).data_dir, { recursive: true });
    return { DATABASE_URL: url, PORT: port };
  };
  const [port, elsewhere] = [String(await freePort()), scratchFolder()];
  mkdirSync(join(a, 'inner'));
  const server = await serving(run(elsewhere, ['serve', '--workspace', a], await databaseFor(a)));
  const { id } = await server.nobody.call('write_file', { path: 'held.txt', content: 'text' });
  const listed = [
    run(elsewhere, ['approvals']),
    run(join(a, 'inner'), ['approvals']),
    run(b, ['approvals', '--workspace', a]),
  ];
  for (const { exited } of listed) expect((await exited).stdout).toContain(id);

  expect((await run(b, ['mcp'], { PORT: port }).exited).stderr).toContain(`works in ${a}, not in ${b}`);
  const second = await serving(run(b, ['mcp', '--workspace', b], await databaseFor(b)));
  expect((await second.nobody.get(`/calls/${id}`)).status).toBe(404);

  await server.kill();
  const key = readFileSync(join(load(a).data_dir, 'admin.key'), 'utf8');
  expect((await run(elsewhere, ['keys', 'show', 'admin']).exited).stdout).toBe(key);
  expect((await run(b, ['keys', 'show', 'admin']).exited).stdout).not.toBe(key);
});

test('tools whose workspace is the home folder read no data directory, default or stated', async () => {
  const { home, a, b, env, load, claim } = user();
  const folders = [await claim(load(a)), await claim(load(b, { data_dir: 'b/data' }))];
  for (const folder of [...folders, a]) writeFileSync(join(folder, 'notes.txt'), 'private');
  const program = `
    import { createToolbooth } from ${JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, 'dist/index.js')))};
    const booth = await createToolbooth({ config: { database: process.env.URL || 'memory' } });
    for (const folder of process.argv.slice(1))
      console.log((await booth.execute({ name: 'read_file', arguments: { path: folder + '/notes.txt' } })).output);
    await booth.close();`;
  const args = ['--input-type=module', '-e', program, ...folders, a];
  const { stdout } = await launch(process.execPath, args, home, { ...env, URL: (await newSite()).url }).exited;
  const closed = expect.stringContaining('no tool may touch');
  expect(stdout.trim().split('\n')).toEqual([closed, closed, expect.stringContaining('private')]);
});
