import fs, { cpSync, mkdirSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { openEmbedded } from '../../src/db/embedded.ts';
import { later, scratchFolder } from '../support/cleanup.ts';
import { CLI, launch, serving } from '../support/process.ts';
import { settingsFor } from '../support/server.ts';
import { newSite } from '../support/storage.ts';

const INSERT = `INSERT INTO upstream_tools VALUES ($1, '', '')`;
const STORED = 'SELECT upstream FROM upstream_tools ORDER BY 1';

function replace(name: 'fsyncSync' | 'writeSync', by: (descriptor: number, path: string) => void) {
  const real = fs[name];
  const spy = vi.spyOn(fs, name).mockImplementation((descriptor, ...rest) => {
    by(descriptor, readlinkSync(`/proc/self/fd/${descriptor}`));
    return real(descriptor, ...rest);
  });
  syncBuiltinESMExports();
  const undo = () => {
    spy.mockRestore();
    syncBuiltinESMExports();
  };
  later(undo);
  return undo;
}

async function open(dataDir: string, logged: string[] = []) {
  const db = await openEmbedded(dataDir, pino({}, { write: (line) => logged.push(JSON.parse(line).msg) }));
  later(() => db.close());
  return db;
}

test('a commit survives a power cut, which loses every write that was not flushed', async (context) => {
  context.skip(process.platform !== 'linux', 'needs /proc');
  const [{ dataDir }, disk] = [await newSite({ embedded: true }), scratchFolder()];
  // The tests' template has settings that make it quicker, and this is about the defaults.
  writeFileSync(join(dataDir, 'postgres/postgresql.auto.conf'), `shared_buffers = '8MB'`);
  cpSync(dataDir, disk, { recursive: true });
  const undo = replace('fsyncSync', (_, path) => {
    if (statSync(path).isFile()) cpSync(path, path.replace(dataDir, disk));
  });
  const db = await open(dataDir);
  await db.query(INSERT, ['kept']);
  undo();
  expect(await (await open(disk)).query(STORED)).toEqual([{ upstream: 'kept' }]);
});

test('a write-ahead log that cannot be written gives 503, and the database starts again with its commits', async (context) => {
  context.skip(process.platform !== 'linux', 'needs /proc');
  const logged: string[] = [];
  const db = await open((await newSite({ embedded: true })).dataDir, logged);
  await db.query(INSERT, ['before']);
  const undo = replace('writeSync', (_, path) => {
    if (path.includes('/pg_wal/')) throw Object.assign(new Error('over quota'), { code: 'ENOSPC' });
  });
  const attempts = [db.transaction((own) => own.query(INSERT, ['lost'])), db.query(INSERT, ['queued'])];
  for (const { reason } of await Promise.allSettled(attempts)) expect(reason).toMatchObject({ status: 503 });
  expect(logged.join()).toMatch(/stopped.*No space left/);
  undo();
  await db.checkWritable();
  await db.query(INSERT, ['later']);
  expect(await db.query(STORED)).toEqual([{ upstream: 'before' }, { upstream: 'later' }]);
});

test('a full disk gives 503 and a log line, reads and SIGTERM still work, and room brings calls back', async (context) => {
  context.skip(process.platform !== 'linux', 'needs bubblewrap');
  const site = await newSite({ embedded: true });
  const [disk, file] = [join(site.root, 'disk'), join(site.root, 'toolbooth.yaml')];
  mkdirSync(disk);
  writeFileSync(file, JSON.stringify(settingsFor({ ...site, dataDir: disk }, { server: { log_level: 'info' } })));
  const mounts = ['--die-with-parent', '--dev-bind', '/', '/', '--size', String(100 * 2 ** 20), '--tmpfs', disk];
  const script = 'echo "pid $$" >&2; cp -r "$0/." "$1"; shift; exec "$@"';
  const command = ['sh', '-c', script, site.dataDir, disk, process.execPath, CLI, 'serve', '--config', file];
  const server = await serving(launch('bwrap', [...mounts, ...command], site.root));
  const pid = Number((await server.prints(/pid (\d+)/))[1]);
  const filler = `/proc/${pid}/root${disk}/filler`;
  const fill = () => expect(() => writeFileSync(filler, Buffer.alloc(100 * 2 ** 20))).toThrow('ENOSPC');
  const statuses = async () => [
    (await server.nobody.get('/ready')).status,
    (await server.bot.call('calculate', { expression: '1' })).status,
    (await server.nobody.get('/health')).status,
    (await server.auditor.get('/calls')).status,
  ];

  expect(await statuses()).toEqual([200, 'succeeded', 200, 200]);
  fill();
  expect(await statuses()).toEqual([503, 503, 200, 200]);
  await server.prints(/has less than 32 MB free/);
  rmSync(filler);
  expect(await statuses()).toEqual([200, 'succeeded', 200, 200]);
  expect((await server.auditor.get('/audit/verify')).body.ok).toBe(true);
  fill();
  process.kill(pid, 'SIGTERM');
  expect((await server.exited).code).toBe(0);
});
