import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { WorkspaceGuard } from '../../src/guards/workspace/guard.ts';
import { lookAlikesOf } from '../../src/guards/workspace/look-alikes.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { contents, plant, refusal } from '../support/workspace.ts';

let server: TestServer;
let root: string;
beforeAll(async () => {
  const rules = [
    { name: 'pay', tools: ['*'], when: "has(args.path) && args.path.startsWith('hr/')", decision: 'deny' },
  ];
  server = await startServer({
    config: { policy: { preset: 'unrestricted', rules }, files: { deny: ['top secret*'] } },
  });
  root = server.site.workspace;
});
beforeEach((context) => {
  context.skip(process.platform !== 'linux', 'needs a file system that tells all names apart');
  for (const name of readdirSync(root, 'buffer'))
    rmSync(Buffer.concat([Buffer.from(`${root}/`), name]), { recursive: true });
});

const call = (name: string, args: object) => server.bot.call(name, args);
const edits = [{ old_text: 'old', new_text: 'new' }];

/** Every call that needs the path to exist. */
const uses = (path: string): [string, object][] => [
  ['read_file', { path }],
  ['edit_file', { path, edits }],
  ['get_file_info', { path }],
  ['read_pdf', { path }],
  ['grep_search', { path, pattern: 'old' }],
  ['list_directory', { path }],
  ['copy_path', { source: path, destination: 'copy' }],
  ['move_path', { source: path, destination: 'moved' }],
  ['delete_path', { path }],
];

/** Every call that would make it. */
const makers = (path: string): [string, object][] => [
  ['write_file', { path, content: 'new' }],
  ['write_file', { path, content: 'new', append: true }],
  ['create_directory', { path }],
  ['copy_path', { source: 'other', destination: path }],
  ['move_path', { source: 'other', destination: path }],
];

test.for([
  ['Screenshot at 9.41.00\u202fAM.png', 'Screenshot at 9.41.00 AM.png', '"Screenshot at 9.41.00\\u202fAM.png"'],
  ['a b.txt', 'a\u00a0b.txt', 'has a space where you typed U+00A0'],
  ['Re\u0301sume\u0301s/Zoe\u0308.txt', 'Résumés/Zoë.txt', 'another Unicode form'],
  ['한글.txt'.normalize('NFD'), '한글.txt', 'another Unicode form'],
  [`${'글'.normalize('NFD')} 한.txt`, '글 한.txt', 'in JSON is "\\u1100\\u1173\\u11af 한.txt"'],
  ['Kim’s files/a–b.txt', "Kim's files/a-b.txt", 'a curly quote'],
  ['docs/README.md', 'Docs/readme.md', 'The letter case differs'],
  ['notes /a.txt ', 'notes/a.txt', 'has a space where you typed nothing'],
  ['\u200ereport.txt', 'report.txt', 'U+200E'],
  ['src/app/page.tsx', '.\\src\\app\\page.tsx', 'with / between its parts'],
  ['app/[id]/my page.tsx', 'app/\\[id\\]/my\\ page.tsx', 'no escapes'],
  [`${'long '.repeat(30)}\u202fname`, `${'long '.repeat(30)} name`, 'U+202F'],
])('every tool gives the real name %j for %j, and makes no twin', async ([real, typed, why]) => {
  const before = { [real]: 'old', other: 'other' };
  plant(root, before);
  for (const [name, args] of [...uses(typed), ...makers(typed)]) {
    const result = await call(name, args);
    expect(result, name).toMatchObject(refusal(`Use "${real}"`));
    expect(result.output).toContain(why);
  }
  expect((await call('file_exists', { path: typed })).data).toMatchObject({
    exists: false,
    note: expect.stringContaining(real),
  });
  expect(contents(root)).toEqual(before);
  expect((await call('read_file', { path: real })).data).toBe('old');
});

test('nothing new is made in the twin of a folder, or under a name with backslashes', async () => {
  const before = { 'Cafe\u0301/a': '', other: '', 'pkg/Lib/a': '', link: '-> pkg' };
  plant(root, before);
  const causes = {
    'Café/new/b': 'Use "Cafe\u0301/new/b"',
    'link/lib/b': 'Use "link/Lib/b"',
    [join(root, 'PKG/b')]: 'Use "pkg/b"',
    'new\\b': 'Use "new/b"',
    'C:\\Users\\b': 'with / between its parts',
  };
  for (const [path, cause] of Object.entries(causes))
    for (const [name, args] of makers(path)) expect(await call(name, args), name).toMatchObject(refusal(cause));
  expect(contents(root)).toEqual(before);
});

test('a copy or a move into a folder makes no twin there', async () => {
  const before = { 'from/café': 'new', 'to/cafe\u0301': 'old' };
  plant(root, before);
  for (const [name, source] of [
    ['copy_path', 'from'],
    ['copy_path', 'from/café'],
    ['move_path', 'from/café'],
  ])
    expect(await call(name, { source, destination: 'to' })).toMatchObject(refusal('"to/cafe\u0301"'));
  expect(contents(root)).toEqual(before);
});

test('a move can mend a name', async () => {
  plant(root, { 'readme.md': '1', 'a\u202fb/c': '2' });
  await call('move_path', { source: 'readme.md', destination: 'README.md' });
  await call('move_path', { source: 'a\u202fb', destination: 'a b' });
  expect(contents(root)).toEqual({ 'README.md': '1', 'a b/c': '2' });
});

test.for([
  'app/[...slug]/(group)/page.tsx',
  'app/[[...all]]/@modal/(.)photo/+page.svelte',
  'routes/$id.{-$x}.tsx',
  'a%20b/c%2Fd#e?.txt',
  '~/-rf *',
])('%s is taken as it is typed', async (path) => {
  await call('write_file', { path, content: 'old' });
  await call('edit_file', { path, edits });
  await call('copy_path', { source: path, destination: `${path}2` });
  await call('move_path', { source: `${path}2`, destination: `${path}3` });
  expect((await call('read_file', { path })).data).toBe('new');
  await call('delete_path', { path });
  expect(contents(root)).toEqual({ [`${path}3`]: 'new' });
});

test('a name that a reader can tell apart is a hint for a read, and no twin', async () => {
  plant(root, { 'a b': '', résumé: '', 'unit\\x2d/a': 'kept' });
  for (const [typed, real] of [
    ['a%20b', 'a b'],
    ['resume', 'résumé'],
    ['"a b"', 'a b'],
  ]) {
    expect(await call('read_file', { path: typed })).toMatchObject(refusal(`Use "${real}"`));
    expect(await call('write_file', { path: typed, content: '' })).toMatchObject({ success: true });
  }
  expect(await call('write_file', { path: 'unit\\x2d/b', content: '' })).toMatchObject({ success: true });
});

test('twins that already exist are each reached by their own name', async () => {
  plant(root, { Makefile: '1', makefile: '2' });
  await call('write_file', { path: 'makefile', content: '3' });
  expect(contents(root)).toEqual({ Makefile: '1', makefile: '3' });
  expect(await call('read_file', { path: 'MAKEFILE' })).toMatchObject(refusal(/"Makefile".* Or: .*"makefile"/));
});

test('a name that another call makes during the check is not taken for its own twin', async () => {
  const workspace = await WorkspaceGuard.open({ root, deny: [], secret: [], frozen: [] });
  // This is asked after the name was found missing, and before its folder is read.
  class Meanwhile extends Map {
    get() {
      plant(root, { 'plan.txt': '1', 'notes/a.txt': '1' });
    }
  }
  for (const path of ['plan.txt', 'notes/b.txt']) {
    for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
    expect(await lookAlikesOf(workspace, path, 'closely', new Meanwhile())).toEqual([]);
    expect(readdirSync(root)).toEqual(['notes', 'plan.txt']);
  }
});

test('a name that is not UTF-8 is explained, and gets no twin', async () => {
  writeFileSync(Buffer.from(`${root}/caf\xe9.txt`, 'latin1'), 'old');
  for (const path of ['café.txt', 'caf\ufffd.txt']) {
    expect(await call('read_file', { path })).toMatchObject(refusal("as $'caf\\xe9.txt' in bash"));
    expect(await call('write_file', { path, content: '' })).toMatchObject(refusal('is not UTF-8'));
  }
  expect(readdirSync(root)).toHaveLength(1);
});

test('a look-alike of a hidden name is answered as if nothing were there', async () => {
  const typed = ['.env ', '.ss\u200bh/config', '.ssh\\config', 'top\u200b secret.txt', '.NPMRC', 'out/ANYTHING'];
  const answers = () => Promise.all(typed.map(async (path) => (await call('read_file', { path })).output));
  plant(root, { out: '-> ..' });
  const without = await answers();
  plant(root, { '.env': '', '.ssh/config': '', 'top secret.txt': '', '.npmrc': '_authToken=abcdef' });
  expect(await answers()).toEqual(without);
});

test('a rule on the real name holds for its look-alikes, and the name is not told', async () => {
  plant(root, { 'hr/Pay\u00a0Rise.txt': 'old' });
  for (const path of ['HR/pay rise.txt', 'hr\\pay rise.txt']) {
    for (const [name, args] of [...uses(path), ...makers(path), ['file_exists', { path }] as const]) {
      if (!('path' in args)) continue;
      const { status, output } = await call(name, args);
      expect([name, status, output.includes('Rise')]).toEqual([name, 'denied', false]);
    }
  }
});
