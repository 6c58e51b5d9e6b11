import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { contents, plant, refusal } from '../support/workspace.ts';

let server: TestServer;
let root: string;
beforeAll(async () => {
  server = await startServer({ config: { files: { list_entries: 6, tree_entries: 8 } } });
  root = server.site.workspace;
});
beforeEach(() => {
  for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
});

const call = (name: string, args: object) => server.bot.call(name, args);
const approved = async (name: string, args: object) => server.lead.approve((await call(name, args)).id);
const approvalOf = async ({ id }) => (await server.lead.get(`/approvals/${id}`)).body;
const edit = (old_text: string, new_text: string) => ({ old_text, new_text });
const STALE = { error_code: 'stale_approval' };

describe('edit_file', () => {
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
  test.for([
    ['a byte-order mark and mixed endings', '\ufeffa\r\nb\nc\r\n', [edit('b', 'B')], '\ufeffa\r\nB\nc\r\n'],
    [
      'CRLF, for edits written with LF',
      'a\r\nb\r\nc\r\n',
      [edit('a\nb', 'x\ny'), edit('c', 'c\nd')],
      'x\r\ny\r\nc\r\nd\r\n',
    ],
    ['UTF-16', utf16('één\r\n'), [edit('één', 'twee')], utf16('twee\r\n')],
    ['no final newline, and $& as plain text', 'a b', [edit('b', '$& $1'), edit('$1', '')], 'a $& '],
  ])('changes no other byte of a file with %s', async ([, before, edits, after]) => {
    plant(root, { f: before });
    const done = await approved('edit_file', { path: 'f', edits });
    expect(done.data).toMatchObject({ path: 'f', total_edits: edits.length, successful_edits: edits.length });
    expect(readFileSync(join(root, 'f'))).toEqual(Buffer.from(after));
  });

  test('asks for the encoding of a file that is not UTF-8, and then keeps it', async () => {
    plant(root, { f: Buffer.from('caf\xe9 1', 'latin1') });
    expect(await call('edit_file', { path: 'f', edits: [edit('1', 'è')] })).toMatchObject(refusal('its encoding'));
    await approved('edit_file', { path: 'f', edits: [edit('é 1', 'è 2')], encoding: 'latin-1' });
    expect(readFileSync(join(root, 'f'), 'latin1')).toBe('caf\xe8 2');
  });

  test.for([
    [edit('aa', 'x'), 'matches more than once, first at lines 2 and 2'],
    [edit('aaa\n  end', 'x'), 'Line 3 has a tab as indentation, where old_text has 2 spaces'],
    [edit('     2\taaa', 'x'), 'line numbers'],
    [edit('nothing', 'x'), 'edits[1].old_text was not found'],
  ])('makes no edit, and asks nobody, if one of them is %j', async ([bad, cause]) => {
    plant(root, { f: 'one\naaa\n\tend\n' });
    expect(await call('edit_file', { path: 'f', edits: [edit('one', '1'), bad] })).toMatchObject(refusal(cause));
    expect(contents(root)).toEqual({ f: 'one\naaa\n\tend\n' });
  });

  test('goes stale only when an old_text no longer matches once', async () => {
    plant(root, { f: 'a\nb\nc\n' });
    const held = await Promise.all(
      ['a', 'b', 'c'].map((old) => call('edit_file', { path: 'f', edits: [edit(old, old.toUpperCase())] })),
    );
    expect((await approvalOf(held[0])).preview.text).toBe('--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-a\n+A\n b\n c\n');
    plant(root, { f: 'a\nb\nc\nc\n' });
    const done = await Promise.all(held.map(({ id }) => server.lead.approve(id)));
    expect(done.map((each) => each.error_code)).toEqual([null, null, 'stale_approval']);
    expect(contents(root)).toEqual({ f: 'A\nB\nc\nc\n' });
  });
});

test("an append is written in the file's own encoding, or asks for it", async () => {
  plant(root, { wide: Buffer.from('\ufeffa', 'utf16le'), old: Buffer.from('caf\xe9', 'latin1') });
  await approved('write_file', { path: 'wide', content: 'é', append: true });
  expect(readFileSync(join(root, 'wide'), 'utf16le')).toBe('\ufeffaé');
  expect(await call('write_file', { path: 'old', content: 'é', append: true })).toMatchObject(refusal('is not UTF-8'));
});

describe('looking', () => {
  const paths = async (args: object) => (await call('list_directory', args)).data.map(({ path }) => path);

  test('list_directory sorts, filters, follows no link and leaves out what is denied', async () => {
    plant(root, {
      'b.py': '12',
      'a/x.py': '',
      'a/.env': '',
      'a/deep/y.txt': '',
      '.git/z.py': '',
      out: '-> ..',
      near: '-> a',
    });
    expect((await call('list_directory', {})).data).toMatchObject([
      { name: '.git' },
      { name: 'a', path: 'a', is_dir: true, is_file: false },
      { name: 'b.py', is_file: true, size: 2, modified: expect.closeTo(Date.now() / 1000, -3) },
      { name: 'near', is_dir: true },
      { name: 'out', is_dir: false, is_file: false },
    ]);
    expect(await paths({ pattern: '*.py', recursive: true })).toEqual(['a/x.py', 'b.py']);
    expect(await paths({ pattern: '**/*.{txt,md}' })).toEqual(['a/deep/y.txt']);
    expect(await paths({ path: 'a', recursive: true })).toEqual(['a/deep', 'a/deep/y.txt', 'a/x.py']);
    expect(await paths({ path: 'a', pattern: 'a/**/*.txt' })).toEqual(['a/deep/y.txt']);
    const cut = await call('list_directory', { recursive: true });
    expect(cut).toMatchObject({ metadata: { truncated: true }, output: expect.stringContaining('Truncated at 6') });
    expect(await call('list_directory', { path: 'b.py' })).toMatchObject(refusal('is not a folder'));
    expect(await call('list_directory', { pattern: '*.{py' })).toMatchObject(refusal('malformed'));
  });

  test('file_exists and get_file_info describe an entry', async () => {
    plant(root, { 'd/a.txt': 'abc', 'd/.env': '', link: '-> d/a.txt' });
    chmodSync(join(root, 'd/a.txt'), 0o640);
    expect((await call('file_exists', { path: 'd' })).data).toEqual({
      path: 'd',
      exists: true,
      is_file: false,
      is_dir: true,
    });
    for (const path of ['no/such', 'd/a.txt/x']) expect((await call('file_exists', { path })).data.exists).toBe(false);
    const info = async (path: string) => (await call('get_file_info', { path })).data;
    expect(await info('d/a.txt')).toMatchObject({
      name: 'a.txt',
      size_bytes: 3,
      permissions: '640',
      extension: '.txt',
      is_symlink: false,
    });
    expect(await info('link')).toMatchObject({ path: 'link', is_symlink: true, is_file: true });
    expect(await info('d')).toMatchObject({ is_dir: true, children_count: 1 });
    expect(await info('.')).toMatchObject({ is_dir: true, children_count: 2 });
    expect(await call('get_file_info', { path: 'no' })).toMatchObject(refusal('does not exist'));
  });
});

test('create_directory makes every missing folder, once', async () => {
  expect((await approved('create_directory', { path: 'a/b/' })).data).toEqual({ path: 'a/b', created: true });
  expect((await approved('create_directory', { path: 'a/b' })).data).toEqual({ path: 'a/b', created: false });
  plant(root, { f: '' });
  expect(await call('create_directory', { path: 'f' })).toMatchObject(refusal('is not a folder'));
});

describe('move_path and copy_path', () => {
  test.for([
    ['move_path', 'f', 'new/g', 'caution', { f: undefined, 'new/g': '1' }],
    ['move_path', 'f', 'd', 'caution', { f: undefined, 'd/f': '1' }],
    ['move_path', 'f', 'd/x', 'dangerous', { f: undefined, 'd/x': '1' }],
    ['move_path', 'd/l', 'l', 'caution', { 'd/l': undefined, l: '-> x' }],
    ['move_path', 'd', 'n', 'caution', { 'd/x': undefined, 'd/l': undefined, 'n/x': '2', 'n/l': '-> x' }],
    ['copy_path', 'd/l', 'g', 'caution', { g: '2' }],
    ['copy_path', 'd', 'n/m', 'caution', { 'n/m/x': '2', 'n/m/l': '-> x' }],
    ['copy_path', 'd', 'e', 'dangerous', { 'e/x': '2', 'e/l': '-> x' }],
    ['copy_path', 'f', '.git/hooks/pre-commit', 'dangerous', { '.git/hooks/pre-commit': '1' }],
  ])('%s from %s to %s is %s', async ([name, source, destination, risk, changes]) => {
    const before = { f: '1', 'd/x': '2', 'd/l': '-> x', 'e/x': '3', 'e/y': '4' };
    plant(root, before);
    const held = await call(name, { source, destination });
    expect((await approvalOf(held)).risk).toBe(risk);
    expect(contents(root)).toEqual(before);
    expect((await server.lead.approve(held.id)).data.success).toBe(true);
    expect(contents(root)).toEqual({ ...before, ...changes });
  });

  test.for([
    ['move_path', { source: 'd', destination: 'd/in' }, 'into itself'],
    ['move_path', { source: 'd', destination: 'e' }, 'such as "e/d"'],
    ['move_path', { source: 'absent', destination: 'n' }, 'does not exist'],
    ['move_path', { source: 'e', destination: 'n' }, 'files.deny'],
    ['copy_path', { source: 'e', destination: 'n' }, 'files.deny'],
    ['copy_path', { source: 'd/x', destination: 'id.pem' }, 'files.deny'],
    ['copy_path', { source: 'd', destination: 'n', recursive: false }, 'set recursive'],
    ['copy_path', { source: 'd', destination: 'trap' }, 'is a symlink'],
  ])('%s refuses %j', async ([name, args, cause]) => {
    const before = { 'd/x': '1', 'e/.env': '2', 'trap/x': '-> ../../outside' };
    plant(root, before);
    expect(await call(name, args)).toMatchObject(refusal(cause));
    expect(contents(root)).toEqual(before);
  });

  test('a copy keeps the mode, and the preview says what is overwritten', async () => {
    plant(root, { 'run.sh': 'new', old: 'old!' });
    chmodSync(join(root, 'run.sh'), 0o700);
    await approved('copy_path', { source: 'run.sh', destination: 'again.sh' });
    expect(statSync(join(root, 'again.sh')).mode & 0o777).toBe(0o700);
    const { preview } = await approvalOf(await call('copy_path', { source: 'run.sh', destination: 'old' }));
    expect(preview.text).toBe('Copy to old:\n  run.sh (3 bytes)\nThis overwrites:\n  old (4 bytes)');
  });

  test.for([{ to: 'appeared' }, { from: 'changed' }])('a move goes stale after %j', async (change) => {
    plant(root, { from: '1' });
    const { id } = await call('move_path', { source: 'from', destination: 'to' });
    plant(root, change);
    expect(await server.lead.approve(id)).toMatchObject(STALE);
    expect(contents(root)).toEqual({ from: '1', ...change });
  });
});

describe('delete_path', () => {
  test('lists what goes, and removes a link but not its target', async () => {
    plant(root, { 'd/a': '12', 'd/link': '-> ../kept', 'kept/b': '3', dangling: '-> nowhere' });
    const held = await call('delete_path', { path: 'd', recursive: true });
    expect(await approvalOf(held)).toMatchObject({
      risk: 'dangerous',
      preview: {
        text: 'Delete:\n  d/\n  d/a (2 bytes)\n  d/link (a link, not its target)\nIn all 3 entries and 2 bytes.',
      },
    });
    expect((await server.lead.approve(held.id)).data).toEqual({ path: 'd', deleted: true, type: 'directory' });
    expect((await approved('delete_path', { path: 'dangling' })).data.type).toBe('symlink');
    mkdirSync(join(root, 'empty'));
    await approved('delete_path', { path: 'empty' });
    expect([contents(root), existsSync(join(root, 'empty'))]).toEqual([{ 'kept/b': '3' }, false]);
  });

  test.for([{ 'd/new': '' }, { 'd/a': '22' }])('goes stale after %j', async (change) => {
    plant(root, { 'd/a': '1' });
    const { id } = await call('delete_path', { path: 'd', recursive: true });
    plant(root, change);
    expect(await server.lead.approve(id)).toMatchObject(STALE);
    expect(contents(root)).toEqual({ 'd/a': '1', ...change });
  });

  test.for([
    [{ path: '.', recursive: true }, 'workspace itself'],
    [{ path: 'd' }, 'set recursive'],
    [{ path: 'keys', recursive: true }, 'files.deny'],
    [{ path: 'many', recursive: true }, 'files.tree_entries'],
  ])('refuses %j', async ([args, cause]) => {
    plant(root, {
      'd/a': '',
      'keys/a.pem': '',
      ...Object.fromEntries('abcdefgh'.split('').map((name) => [`many/${name}`, ''])),
    });
    expect(await call('delete_path', args)).toMatchObject(refusal(cause));
  });
});
