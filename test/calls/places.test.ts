import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { keySettings } from '../support/api.ts';
import { CLI, launch, serving } from '../support/process.ts';
import { settingsFor } from '../support/server.ts';
import { needsPostgres, newSite, type Site, sql } from '../support/storage.ts';

beforeEach(needsPostgres);

/** A replica that sees a folder of its own at the site's workspace path, as it would on another machine. */
async function onDisk(site: Site, name: string, config = {}) {
  const [disk, file] = [join(site.root, name), join(site.root, `${name}.yaml`)];
  mkdirSync(disk, { recursive: true });
  const settings = {
    server: { shutdown_seconds: 10, log_level: 'warn' },
    shell: { sandbox: 'off' },
    policy: { preset: 'trusting' },
  };
  writeFileSync(file, JSON.stringify(settingsFor(site, { ...settings, ...config })));
  const mounts = ['--die-with-parent', '--dev-bind', '/', '/', '--bind', disk, site.workspace];
  const server = await serving(
    launch('bwrap', [...mounts, process.execPath, CLI, 'serve', '--config', file], site.root),
  );
  return { ...server, disk, files: () => readdirSync(disk).sort() };
}

test('replicas with one workspace path on two disks rate, preview and run its calls on one of them', async () => {
  const site = await newSite();
  const rules = [
    { name: 'secret', tools: ['read_file'], when: 'args.path == "hr/"', decision: 'deny' },
    { name: 'new', tools: ['write_file'], when: 'args.content == "new\\n"', decision: 'ask' },
  ];
  const policy = { preset: 'trusting', rules };
  const [home, guest] = [await onDisk(site, 'home', { policy }), await onDisk(site, 'guest', { policy })];
  await guest.prints(/Another replica has this workspace on another disk/);
  const written = await Promise.all(
    ['a', 'b', 'c', 'd'].map((path, at) =>
      [home, guest][at % 2].bot.call('write_file', { path, content: `${path}\n` }),
    ),
  );
  expect(written.map(({ status }) => status)).toEqual(Array(4).fill('succeeded'));
  expect([home.files(), guest.files()]).toEqual([['a', 'b', 'c', 'd'], []]);
  expect(await guest.trail(written[1].id)).toBe('request approval execution result');
  expect((await guest.bot.call('read_file', { path: 'a' })).data).toBe('a\n');

  // Only the other disk shows that `hr` is a folder, and that `a` would be replaced.
  mkdirSync(join(home.disk, 'hr'));
  expect((await guest.bot.call('read_file', { path: 'hr' })).error_code).toBe('policy_denied');
  const held = await guest.bot.call('write_file', { path: 'a', content: 'new\n' });
  expect((await guest.lead.get(`/approvals/${held.id}`)).body.preview.text).toMatch(/-a\n\+new/);
  const edited = await guest.lead.approve(held.id, { arguments: { path: 'a', content: 'edited\n' } });
  expect([edited.status, readFileSync(join(home.disk, 'a'), 'utf8'), guest.files()]).toEqual([
    'succeeded',
    'edited\n',
    [],
  ]);
  expect(await sql(site.url, 'SELECT id FROM errands UNION ALL SELECT id FROM parked_calls')).toEqual([]);
});

test('a call waits for the replica with its disk, and the workspace moves only on the record', async () => {
  const site = await newSite();
  const first = await onDisk(site, 'home');
  const guest = await onDisk(site, 'guest', { calls: { lease_seconds: 1 } });
  await first.kill();
  const waiting = guest.bot.call('write_file', { path: 'a', content: 'a' });
  await expect.poll(() => sql(site.url, 'SELECT FROM errands')).toHaveLength(1);
  expect((await guest.bot.call('calculate', { expression: '1' })).status).toBe('succeeded');
  const home = await onDisk(site, 'home', { calls: { lease_seconds: 1 } });
  expect([(await waiting).status, home.files(), guest.files()]).toEqual(['succeeded', ['a'], []]);

  await home.kill();
  expect((await guest.bot.call('write_file', { path: 'b', content: 'b' })).status).toBe('succeeded');
  expect(guest.files()).toEqual(['b']);
  expect((await guest.auditor.get('/audit?event_type=workspace_moved')).body.events).toHaveLength(1);
});

test('a replica that starts after an outage leaves the workspace to its holder, and takes it after an orderly stop', async () => {
  const site = await newSite();
  const home = await onDisk(site, 'home', { calls: { lease_seconds: 600 } });
  await sql(site.url, `UPDATE workspaces SET held_until = now() - interval '1 minute'`);
  const early = await onDisk(site, 'guest');
  await early.bot.call('write_file', { path: 'a', content: 'a' });
  expect([home.files(), early.files()]).toEqual([['a'], []]);

  // The signal has to reach the server itself, and not the sandbox around it.
  const [first, second] = (await home.auditor.get('/config')).body.replicas.map(({ name }) => +name.split(':').at(-1));
  process.kill(second);
  await early.exited;
  process.kill(first);
  await home.exited;
  const late = await onDisk(site, 'guest');
  expect((await late.auditor.get('/audit?event_type=workspace_moved')).body.events).toHaveLength(1);
});

test('a call that the holder of its workspace cannot run ends, though another replica has its key', async () => {
  const site = await newSite();
  const calls = { lease_seconds: 1, queue_seconds: 1, orphan_seconds: 0.5, poll_seconds: 0.1 };
  const home = await onDisk(site, 'home', { calls, auth: { keys: keySettings.filter(({ name }) => name !== 'bot') } });
  const guest = await onDisk(site, 'guest', { calls });
  const { id } = await guest.bot.call('write_file', { path: 'a', content: 'a' });
  expect([(await guest.bot.outcome(id)).error_code, home.files(), guest.files()]).toEqual(['policy_denied', [], []]);
});

test('with files.shared, each replica runs the calls that it gets', async () => {
  const site = await newSite();
  const replicas = await Promise.all(['one', 'other'].map((name) => onDisk(site, name, { files: { shared: true } })));
  for (const { bot } of replicas) await bot.call('write_file', { path: 'a', content: 'a' });
  expect(replicas.map(({ files }) => files())).toEqual([['a'], ['a']]);
});
