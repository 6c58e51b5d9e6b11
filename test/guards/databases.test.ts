import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { needsSandbox, plant, refusal } from '../support/workspace.ts';

let server: TestServer;
let folder: string;
const sql = (text: string, write = false) => server.bot.call('query_database', { connection: 'app', sql: text, write });
const run = (command: string) => server.bot.call('execute_shell', { command });

beforeEach(needsSandbox);
beforeAll(async () => {
  const site = await newSite();
  folder = join(site.workspace, 'data');
  plant(site.workspace, { 'data/notes': '', other: 'other' });
  const databases = { app: { url: `sqlite:${folder}/app.db`, writable: true } };
  server = await startServer({ site, config: { databases, policy: { preset: 'unrestricted' } } });
  expect(await sql('CREATE TABLE t (n)', true)).toMatchObject({ success: true });
});

test.for(['', '-journal', '-wal', '-shm'])('no file or shell tool changes app.db%s', async (ending) => {
  const [path, before] = [`data/app.db${ending}`, readFileSync(join(folder, 'app.db'))];
  for (const [name, args] of Object.entries({
    write_file: { path, content: 'x' },
    move_path: { source: 'other', destination: path },
    create_directory: { path: `${path}/a` },
    delete_path: { path },
  })) {
    expect(await server.bot.call(name, args), name).toMatchObject(refusal('configured database'));
  }
  const { data } = await run(`echo x > ${path} || mv other ${path} || rm ${path} || ln ${path} hard || mv data old`);
  expect(data.success).toBe(false);
  expect(readdirSync(folder)).toEqual(['app.db', 'notes']);
  expect(readFileSync(join(folder, 'app.db'))).toEqual(before);
});

test('its folder cannot be moved, and the other files there can be changed', async () => {
  expect(await server.bot.call('move_path', { source: 'data', destination: 'old' })).toMatchObject({ success: false });
  expect((await run('echo x > data/notes')).data.success).toBe(true);
});

test.for(['delete', 'wal'])(
  'in %s mode the connection writes while a command runs, which still cannot',
  async (mode) => {
    const { workspace } = server.site;
    const setMode = `import sqlite3; sqlite3.connect("app.db").execute("PRAGMA journal_mode = ${mode}")`;
    execFileSync('python3', ['-c', setMode], { cwd: folder });
    const command = run(
      `touch begun-${mode}; until [ -e over-${mode} ]; do sleep 0.02; done; tee data/app.db-{journal,wal,shm} < other`,
    );
    await expect.poll(() => readdirSync(workspace)).toContain(`begun-${mode}`);
    expect(await sql(`INSERT INTO t VALUES ('${mode}')`, true)).toMatchObject({ success: true });
    plant(workspace, { [`over-${mode}`]: '' });
    expect((await command).data.stderr.match(/Read-only file system/g)).toHaveLength(3);
    expect((await sql('SELECT n FROM t')).output).toContain(mode);
  },
);
