import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { applyPatch } from 'diff';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { unifiedDiff } from '../../src/tools/files/diff.ts';
import { takeLines } from '../../src/tools/files/window.ts';
import { startServer, type TestServer } from '../support/server.ts';

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
});

const at = (path: string) => join(server.site.workspace, path);
const read = (path: string, rest = {}) => server.bot.call('read_file', { path, ...rest });
const hold = (path: string, content: string, rest = {}) => server.bot.call('write_file', { path, content, ...rest });
const write = async (path: string, content: string, rest = {}) =>
  server.lead.approve((await hold(path, content, rest)).id);
const approvalOf = async ({ id }) => (await server.lead.get(`/approvals/${id}`)).body;

test('one byte is not "1 bytes"', async () => {
  expect((await write('single.txt', 'x')).output).toBe('Wrote 1 byte to single.txt.');
  expect((await server.bot.call('list_directory', { path: '.' })).output).toContain('single.txt (1 byte)');
});

describe('read_file', () => {
  test('gives the text as data, and numbered lines as output', async () => {
    writeFileSync(at('crlf.txt'), 'one\r\ntwo\r\nthree');
    expect(await read('crlf.txt')).toMatchObject({
      data: 'one\r\ntwo\r\nthree',
      output: '     1\tone\n     2\ttwo\n     3\tthree',
    });
    const window = await server.bot.call('read_file', { file_path: at('crlf.txt'), offset: 2, limit: 1 });
    expect(window).toMatchObject({ data: 'two\r\n', metadata: { truncated: true, next_offset: 3 } });
    expect(window.output).toBe('     2\ttwo\n[Truncated. To read on, call again with offset 3.]');
    expect((await read('crlf.txt', { offset: 4 })).output).toContain('ends at line 3');
  });

  test.each([
    ['UTF-16LE with a mark', 'fffe6f006b00', {}, 'ok'],
    ['UTF-16BE with a mark', 'feff006f006b', {}, 'ok'],
    ['UTF-8 with a mark', 'efbbbf6f6b', {}, 'ok'],
    ['a mark that contradicts the label', 'efbbbfc3a9', { encoding: 'latin-1' }, 'é'],
    ['windows-1252', '80e9', { encoding: 'CP1252' }, '€é'],
    ['shift_jis', '82a0', { encoding: 'shift_jis' }, 'あ'],
    ['nothing', '', {}, ''],
  ])('reads %s', async (_, hex, rest, text) => {
    writeFileSync(at('encoded'), Buffer.from(hex, 'hex'));
    expect(await read('encoded', rest)).toMatchObject({ success: true, data: text });
  });

  test.each([
    ['UTF-16 with no mark', '6f006b00', 'utf-16le'],
    ['a picture', '89504e470d0a1a0a0000000d4948445200000001000000010806000000000000000000000049444154', 'image/png'],
  ])('refuses %s rather than garble it', async (_, hex, said) => {
    writeFileSync(at('opaque'), Buffer.from(hex, 'hex'));
    expect(await read('opaque')).toMatchObject({ error_code: 'tool_error', output: expect.stringContaining(said) });
  });

  test('names what is wrong with a path, and none of the paths of the host', async () => {
    mkdirSync(at('folder'));
    execFileSync('mkfifo', [at('pipe')]);
    const causes = {
      absent: 'does not exist',
      folder: 'is a folder',
      '.': 'is a folder',
      pipe: 'not a regular file',
      'pipe/a': 'through a file',
    };
    for (const [path, cause] of Object.entries(causes)) {
      const { output } = await read(path);
      expect(output).toContain(cause);
      expect(output).not.toContain(server.site.root);
    }
  });

  test('reads only the start of a file of 64 GiB', async () => {
    writeFileSync(at('huge'), 'line\n'.repeat(20_000));
    truncateSync(at('huge'), 64 * 2 ** 30);
    expect(await read('huge')).toMatchObject({ data: 'line\n'.repeat(2000), metadata: { next_offset: 2001 } });
  });

  test('a long line is cut in the output, and says so', async () => {
    writeFileSync(at('minified'), `${'é'.repeat(70_000)}\nnext`);
    const { data, output, metadata } = await read('minified');
    expect([data.length, metadata.truncated]).toEqual([70_005, true]);
    expect(output).toBe(
      `     1\t${'é'.repeat(2000)} [line cut: 70000 characters]\n     2\tnext\n[To read the rest of line 1, call again with offset 1 and column 2001.]`,
    );
  });

  test('a window is the same however the text arrives in pieces', async () => {
    const pieces = fc.array(fc.string({ unit: fc.constantFrom('a', '\n', '\r\n'), maxLength: 6 }));
    const number = fc.integer({ min: 1, max: 6 });
    const property = fc.asyncProperty(pieces, number, number, async (parts, offset, limit) => {
      const lines = parts.join('').match(/[^\n]*\n|[^\n]+/g) ?? [];
      const window = await takeLines(parts, { offset, limit, maxCharacters: 1000 }, new AbortController().signal);
      expect(window.text).toBe(lines.slice(offset - 1, offset - 1 + limit).join(''));
      expect(window.nextLine).toBe(lines.length >= offset + limit ? offset + limit : undefined);
    });
    await fc.assert(property, { seed: 3, numRuns: 500 });
  });
});

describe('write_file', () => {
  test('makes folders, and leaves nothing else behind', async () => {
    expect((await write('new/deep/a.txt', 'é')).data).toEqual({
      path: 'new/deep/a.txt',
      bytes_written: 2,
      success: true,
    });
    expect(readdirSync(at('new/deep'))).toEqual(['a.txt']);
  });

  test("shows a diff, changes nothing until it is approved, and keeps the file's mode", async () => {
    writeFileSync(at('run.sh'), 'a\nb\n');
    chmodSync(at('run.sh'), 0o751);
    const held = await hold('run.sh', 'a\nc\n');
    expect((await approvalOf(held)).preview.text).toBe('--- a/run.sh\n+++ b/run.sh\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n');
    expect(readFileSync(at('run.sh'), 'utf8')).toBe('a\nb\n');
    await server.lead.approve(held.id);
    expect([readFileSync(at('run.sh'), 'utf8'), statSync(at('run.sh')).mode & 0o777]).toEqual(['a\nc\n', 0o751]);
  });

  test('a diff, applied to the old text, gives the new', () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'b', '\n', '-', '+'), maxLength: 30 });
    const property = fc.property(text, text, (before, after) => {
      if (before !== after) expect(applyPatch(before, unifiedDiff('f', before, after))).toBe(after);
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  test.each([
    ['changed', 'old'],
    ['appeared', undefined],
  ])('an overwrite is stale if its file has %s since', async (path, before) => {
    if (before !== undefined) writeFileSync(at(path), before);
    const held = await hold(path, 'from the agent');
    writeFileSync(at(path), 'from a person');
    expect(await server.lead.approve(held.id)).toMatchObject({ status: 'failed', error_code: 'stale_approval' });
    expect(readFileSync(at(path), 'utf8')).toBe('from a person');
  });

  test('of several overwrites of one file that are approved together, one runs', async () => {
    const held = await Promise.all(['1', '2', '3', '4'].map((content) => hold('contended', content)));
    const codes = (await Promise.all(held.map(({ id }) => server.lead.approve(id)))).map((call) => call.error_code);
    expect(codes.filter((code) => code === 'stale_approval')).toHaveLength(3);
    expect(readFileSync(at('contended'), 'utf8')).toBe(String(codes.indexOf(null) + 1));
  });

  test('an append is never stale', async () => {
    const held = await hold('log', 'second\n', { append: true });
    writeFileSync(at('log'), 'first\n');
    await server.lead.approve(held.id);
    expect(readFileSync(at('log'), 'utf8')).toBe('first\nsecond\n');
  });

  test('writes other encodings, and refuses text that one cannot hold', async () => {
    await write('wide', 'o', { encoding: 'utf-16' });
    await write('wide', 'k', { encoding: 'utf-16', append: true });
    expect(readFileSync(at('wide'), 'hex')).toBe('fffe6f006b00');
    expect((await hold('narrow', '日本', { encoding: 'windows-1252' })).output).toContain('cannot hold');
    expect((await hold('narrow', 'a', { encoding: 'klingon' })).output).toContain('not a known encoding');
    expect(existsSync(at('narrow'))).toBe(false);
  });

  test('a write under .git is dangerous', async () => {
    expect(await approvalOf(await hold('sub/../.GIT/hooks/pre-commit', 'x'))).toMatchObject({ risk: 'dangerous' });
  });
});
