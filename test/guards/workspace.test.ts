import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { withFile } from '../../src/guards/workspace/anchor.ts';
import { replaceFile } from '../../src/tools/files/replace.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { newSite, type Site } from '../support/storage.ts';
import { plant, refusal } from '../support/workspace.ts';

const FILES = {
  'other/note.txt': 'outside',
  'ws-old/a.txt': 'outside',
  'ws/plain.txt': 'inside',
  'ws/.env': 'A=1',
  'ws/.env.example': 'A=',
  'ws/deep/.ssh/config': 'Host',
  'ws/state/notes': 'private',
  'ws/tools/main.ts': `import { name } from './shared/name.js';
    export default { name, description: 'A tool.', inputSchema: { type: 'object' }, run: () => 1 };`,
  'ws/tools/shared/name.ts': `export const name: string = 'imported';`,
};
const LINKS = {
  link: '../other/note.txt',
  folder: '../other',
  dangling: '../other/new.txt',
  loop: 'loop',
  innocent: '.env',
  shortcut: 'plain.txt',
  alias: 'tools',
};

let site: Site;
let server: TestServer;
beforeAll(async () => {
  site = await newSite();
  plant(site.root, FILES);
  for (const [name, target] of Object.entries(LINKS)) symlinkSync(target, join(site.workspace, name));
  const config = {
    data_dir: 'state',
    modules: ['tools/main.ts'],
    policy: { preset: 'unrestricted' },
    files: { read_only: ['vendor'] },
  };
  server = await startServer({ site: { ...site, root: site.workspace }, config });
});

const read = (path: string) => server.bot.call('read_file', { path });
const write = (path: string) => server.bot.call('write_file', { path, content: 'changed' });

test.each([
  ['../ws-old/a.txt', 'outside the workspace'],
  ['../other/absent.txt', 'outside the workspace'],
  ['link', 'outside the workspace'],
  ['folder/note.txt', 'outside the workspace'],
  ['folder/new/a.txt', 'outside the workspace'],
  ['dangling', 'target does not exist'],
  ['dangling/a.txt', 'target does not exist'],
  ['loop', 'loops'],
  ['a\0.txt', 'cannot be a path'],
  ['.env', 'files.deny'],
  ['.ENV.local', 'files.deny'],
  ['innocent', 'files.deny'],
  ['deep/.ssh/config', 'files.deny'],
  ['line\nbreak/server.pem', 'files.deny'],
  ['state/notes', "server's own"],
  ['toolbooth.yaml', "server's own"],
])('%j can be neither read nor written', async (path, cause) => {
  expect(await read(path)).toMatchObject(refusal(cause));
  expect(await write(path)).toMatchObject(refusal(cause));
  expect(readdirSync(join(site.root, 'other'))).toEqual(['note.txt']);
  expect(readFileSync(join(site.root, 'other/note.txt'), 'utf8')).toBe('outside');
});

test('an absolute path works inside the workspace only', async () => {
  expect((await read(join(site.workspace, 'plain.txt'))).data).toBe('inside');
  expect(await read(join(site.root, 'ws-old/a.txt'))).toMatchObject(refusal('outside the workspace'));
});

test.each([
  'tools/main.ts',
  'alias/main.ts',
  'tools/shared/name.ts',
  'tools/shared/name.js',
  'tools/node_modules/toolbooth/index.js',
  'package.json',
  'vendor/lib.js',
])('%s would change what the next start runs, so it cannot be written', async (path) => {
  expect(await write(path)).toMatchObject(refusal('no tool may change it'));
});

test('what is harmless stays open', async () => {
  for (const path of ['.env.example', 'shortcut', 'deep/../plain.txt', 'tools/main.ts']) {
    expect(await read(path)).toMatchObject({ success: true });
  }
  for (const path of ['tools/notes.md', '..dots', 'state-of-the-art.md'])
    expect((await write(path)).data.path).toBe(path);
});

test('a folder that becomes a link after the check leads nowhere', async (context) => {
  context.skip(process.platform !== 'linux', 'needs Linux');
  mkdirSync(join(site.workspace, 'swapped'));
  const place = await server.app.replica.runtimes.current.sites.main.workspace.resolve('swapped/note.txt', 'write');
  renameSync(join(site.workspace, 'swapped'), join(site.workspace, 'moved'));
  symlinkSync('../other', join(site.workspace, 'swapped'));
  await expect(withFile(place, (file) => file.readFile())).rejects.toThrow('moved or replaced');
  await expect(replaceFile(place, Buffer.from('changed'))).rejects.toThrow('moved or replaced');
  expect(readFileSync(join(site.root, 'other/note.txt'), 'utf8')).toBe('outside');
});

test('files.extensions limits what may be read', async () => {
  const { bot, site: own } = await startServer({ config: { files: { extensions: ['md'] } } });
  for (const name of ['a.MD', 'a.txt']) writeFileSync(join(own.workspace, name), 'text');
  expect((await bot.call('read_file', { path: 'a.MD' })).data).toBe('text');
  expect(await bot.call('read_file', { path: 'a.txt' })).toMatchObject(refusal('files.extensions'));
});
