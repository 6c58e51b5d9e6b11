import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { CLOSE, Excerpt, GAP, OPEN } from '../../src/tools/grep/excerpt.ts';
import { FirstMatches } from '../../src/tools/grep/matches.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { plant, refusal } from '../support/workspace.ts';

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
  plant(server.site.root, { outside: 'needle' });
  plant(server.site.workspace, {
    '.gitignore': 'build/\n*.log\n',
    'a.py': 'one\nneedle(1)\nNeedle\nfour\nneedle end\n',
    'src/b.ts': '\ufeffneedle end\r\nlast\r\n',
    'src/odd\nname: 1.txt': 'needle',
    'wide.txt': Buffer.from('\ufeffneedle é\n', 'utf16le'),
    'old.txt': Buffer.from('caf\xe9 needle\n', 'latin1'),
    '.github/ci.yml': 'needle',
    'long.txt': `haystack${'x'.repeat(100_000)}\n`,
    '-flag.txt': '--files',
    'build/c.py': 'needle',
    'run.log': 'needle',
    '.git/config': 'needle',
    '.env': 'needle',
    'keys/.ssh/id': 'needle',
    'image.bin': '\0needle',
    'late.bin': `binary\n${'.\n'.repeat(100_000)}\0binary`,
    link: '-> ../outside',
  });
});

let folders = 0;
/** Plants files in a new folder, which a search of the whole workspace leaves out. */
function folderOf(files: Record<string, string | Buffer>) {
  const path = `build/${folders++}`;
  plant(join(server.site.workspace, path), files);
  return path;
}

const grep = (args: object) => server.bot.call('grep_search', args);
const places = async (args: object) => (await grep(args)).data.map(({ file, line }) => `${file}:${line}`);

test('a search finds text in any encoding, in order, and skips what is ignored, denied, binary or linked', async () => {
  expect((await server.bot.call('search_files', { pattern: 'needle' })).data).toEqual([
    { file: '.github/ci.yml', line: 1, content: 'needle' },
    { file: 'a.py', line: 2, content: 'needle(1)' },
    { file: 'a.py', line: 5, content: 'needle end' },
    { file: 'old.txt', line: 1, content: 'caf\ufffd needle' },
    { file: 'src/b.ts', line: 1, content: 'needle end' },
    { file: 'src/odd\nname: 1.txt', line: 1, content: 'needle' },
    { file: 'wide.txt', line: 1, content: 'needle é' },
  ]);
});

test('search_files takes plain text unless told otherwise, and never a flag', async () => {
  const count = async (args: object) => (await server.bot.call('search_files', args)).data.length;
  expect(await count({ pattern: 'needle(' })).toBe(1);
  expect(await count({ pattern: 'ne+dle', regex: true, include_glob: '*.py' })).toBe(2);
  expect(await count({ pattern: '--files', path: '-flag.txt' })).toBe(1);
});

test.for([
  [{ pattern: 'end$' }, ['a.py:5', 'src/b.ts:1']],
  [{ pattern: '^needle$', case_sensitive: false, path: 'a.py' }, ['a.py:3']],
  [{ pattern: 'needle(?=\\()' }, ['a.py:2']],
  [{ pattern: 'needle', glob_pattern: '*.{ts,log}' }, ['src/b.ts:1']],
  [{ pattern: 'needle', glob_pattern: 'src/**/*.ts' }, ['src/b.ts:1']],
  [{ pattern: 'needle', glob_pattern: '!*.txt', path: 'src' }, ['src/b.ts:1']],
  [{ pattern: 'needle', glob_pattern: '.env' }, []],
  [{ pattern: 'needle', path: 'keys' }, []],
  [{ pattern: 'needle', path: 'run.log' }, ['run.log:1']],
  [{ pattern: 'needle', path: 'image.bin' }, []],
  [{ pattern: '^(?:binary|last)' }, ['late.bin:1', 'src/b.ts:2']],
])('grep_search with %j finds %j', async ([args, expected]) => {
  expect(await places(args)).toEqual(expected);
});

test('each match has its own context, and the output has each line once', async () => {
  const { data, output } = await grep({ pattern: 'needle', path: 'a.py', context_lines: 2 });
  expect(data).toEqual([
    { file: 'a.py', line: 2, text: 'needle(1)', context_before: ['one'], context_after: ['Needle', 'four'] },
    { file: 'a.py', line: 5, text: 'needle end', context_before: ['Needle', 'four'], context_after: [] },
  ]);
  expect(output).toBe('a.py-1-one\na.py:2:needle(1)\na.py-3-Needle\na.py-4-four\na.py:5:needle end');
});

test('what is cut short says so, and a denied file does not count towards that', async () => {
  expect(await grep({ pattern: 'needle', max_results: 2 })).toMatchObject({
    data: { length: 2 },
    metadata: { truncated: true },
    output: expect.stringContaining('raise max_results'),
  });
  expect((await grep({ pattern: 'needle', max_results: 7 })).metadata).toEqual({
    left_out: { binary_matches: { count: 1, paths: ['image.bin'] } },
  });
  const long = await grep({ pattern: 'haystack' });
  expect([long.data[0].text.length < 600, long.metadata.truncated]).toEqual([true, true]);
});

test('a file in a folder that has just changed is checked, and still found', async () => {
  writeFileSync(join(server.site.workspace, 'src/fresh.txt'), 'é just written');
  expect(await places({ pattern: 'just written' })).toEqual(['src/fresh.txt:1']);
});

test.for([
  [{ pattern: 'total(' }, /unclosed group.*backslash/],
  [{ pattern: 'a\0' }, /NUL/],
  [{ pattern: 'one\\nneedle' }, /within one line/],
  [{ pattern: 'a', glob_pattern: '*.py,*.ts' }, /malformed/],
  [{ pattern: 'a', glob_pattern: '*.{ts' }, /malformed/],
  [{ pattern: 'a', path: 'nowhere' }, /does not exist/],
  [{ pattern: 'a', path: 'link' }, /outside the workspace/],
  [{ pattern: 'a', path: '.env' }, /files.deny/],
])('grep_search explains %j', async ([args, cause]) => {
  expect(await grep(args)).toMatchObject(refusal(cause));
});

test('the first matches are the same however the output is ordered and split', () => {
  const files = fc.uniqueArray(fc.tuple(fc.stringMatching(/^[a-c\n:1]{1,4}$/), fc.integer({ min: 1, max: 4 })), {
    selector: ([name]) => name,
  });
  fc.assert(
    fc.property(files, fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 8 }), (given, chunk, limit) => {
      const linesOf = (count: number) => Array.from({ length: count }, (_, at) => `${at + 1}:text\n`).join('');
      const bytes = Buffer.from(given.map(([name, count]) => `./${name}\0${linesOf(count)}`).join('\n'));
      const found = new FirstMatches(limit, (file) => file !== 'a');
      for (let at = 0; at < bytes.length; at += chunk) found.add(bytes.subarray(at, at + chunk));
      const expected = given.filter(([name]) => name !== 'a').flatMap(([name, count]) => Array(count).fill(name));
      const names = found.files.flatMap(({ file, lines }) => lines.map(() => file));
      expect(names.slice(0, limit + 1)).toEqual(expected.sort((a, b) => (a < b ? -1 : 1)).slice(0, limit + 1));
    }),
    { seed: 5, numRuns: 500 },
  );
});

test.for(['utf8', 'utf16le'] as const)('matches far into a line of %s are shown in their context', async (encoding) => {
  const line = `${'é'.repeat(2999)}<pin>${'😀'.repeat(2000)}(pin)${'中'.repeat(100_000)}`;
  const path = folderOf({ 'a.txt': Buffer.from(`\ufeff${'b'.repeat(900)}\r\n${line}\r\npin\r\n`, encoding) });
  const { data, metadata } = await grep({ pattern: 'pin', path, context_lines: 1 });
  expect(data[0].text).toBe(
    `[... 2800 characters ...] ${'é'.repeat(199)}<pin>${'😀'.repeat(99)} [... 3604 characters ...] ` +
      `${'😀'.repeat(99)}(pin)${'中'.repeat(199)} [... 99801 characters ...]`,
  );
  expect(data).toMatchObject([
    { line: 2, context_before: [`${'b'.repeat(500)} [... the line goes on ...]`], context_after: ['pin'] },
    { line: 3, text: 'pin' },
  ]);
  expect(metadata.truncated).toBe(true);
});

test('a line counts the matches that it has no room for, and is measured in characters', async () => {
  const path = folderOf({ 'a.txt': `${`${'x'.repeat(997)}pin`.repeat(50)}\n${'中'.repeat(490)}pin` });
  const [many, wide] = (await grep({ pattern: '(?<=x|中)pin', path })).data.map(({ text }) => text);
  expect([many.match(/pin/g).length, many]).toEqual([3, expect.stringMatching(/with 47 more matches ...]$/)]);
  expect(wide).toBe(`${'中'.repeat(490)}pin`);
});

test('an excerpt accounts for every character of its line, however that arrives', () => {
  const parts = fc.array(fc.tuple(fc.nat(900), fc.nat(700)), { minLength: 1, maxLength: 8 });
  fc.assert(
    fc.property(parts, fc.integer({ min: 1, max: 999 }), (lengths, step) => {
      const marked = lengths.map(([gap, match]) => `${'x'.repeat(gap)}${OPEN}${'M'.repeat(match)}${CLOSE}`).join('');
      const [whole, pieces] = [new Excerpt(), new Excerpt()];
      whole.add(marked);
      for (let at = 0; at < marked.length; at += step) pieces.add(marked.slice(at, at + step));
      const text = whole.toString();
      const leftOut = [...text.matchAll(/(\d+) character/g)].reduce((sum, [, count]) => sum + Number(count), 0);
      expect(pieces.toString()).toBe(text);
      expect(text.split(GAP).join('').length + leftOut).toBe(marked.length - 2 * lengths.length);
      expect(text.length).toBeLessThan(2300);
    }),
    { seed: 5, numRuns: 300 },
  );
});

test.for([
  ['^one$', [1]],
  ['\\s+$', [2]],
  ['^$', [3]],
  ['^.{3}$', [1, 4]],
  ['(?<=on)e$', [1]],
  ['[^\\r]\\r$', [1, 2]],
])('in a file with a byte-order mark and CRLF, %s matches lines %j', async ([pattern, lines]) => {
  const path = folderOf({ 'a.txt': '\ufeffone\r\ntwo \r\n\r\nend' });
  expect((await grep({ pattern, path })).data.map(({ line }) => line)).toEqual(lines);
});

test('a log is searched past its NULs, and a binary file that matches is named', async () => {
  const path = folderOf({
    'crash.log': 'started the server\n\0\0\0\0pin 1\npin 2\n',
    'late.log': `pin 3\n${'.\n'.repeat(100_000)}\0\npin 4\n`,
    'rotated.log': `${'\0'.repeat(100_000)}pin 5 after the rotation\n`,
    program: '\x7fELF\x02\x01\x01\0\0\x03\0pin\0\x01\n',
    'secret.key': '\x02\x01\0pin',
  });
  expect((await grep({ pattern: 'pin', path })).output.replaceAll(`${path}/`, '').split('\n')).toEqual([
    '[These binary files match, and their lines are not shown: program]',
    'crash.log:2:␀pin 1',
    'crash.log:3:pin 2',
    'late.log:1:pin 3',
    'late.log:100003:pin 4',
    'rotated.log:1:␀pin 5 after the rotation',
  ]);
});

test.for(['ERROR.*timeout', 'user=\\S+ timeout', 'user=[^ ]+ timeout', 'Jos\\W timeout', '(?<=ERROR).+timeout'])(
  'the pattern %s matches across a byte that is not UTF-8, beside other matches',
  async (pattern) => {
    const path = folderOf({
      'a.txt': Buffer.from('ERROR user=Jos? timeout\nERROR user=Jos\xe9 timeout\n', 'latin1'),
      'b.txt': Buffer.from('ERROR user=Jos\xe9 timeout\n', 'latin1'),
      'c.txt': Buffer.from('\ufeffERROR user=Jos? timeout\n', 'utf16le'),
    });
    expect((await grep({ pattern, path })).data).toMatchObject([
      { file: `${path}/a.txt`, line: 1 },
      { file: `${path}/a.txt`, line: 2, text: 'ERROR user=Jos\ufffd timeout' },
      { file: `${path}/b.txt`, line: 1 },
      { file: `${path}/c.txt`, line: 1 },
    ]);
  },
);

test('an empty search names a file in another encoding only if the pattern could take its accents', async () => {
  const path = folderOf({ 'a.txt': Buffer.from('user=Jos\xe9 timeout\n', 'latin1') });
  expect((await grep({ pattern: 'user=\\w+ timeout', path })).metadata.left_out).toEqual({
    encodings: { count: 1, paths: [`${path}/a.txt`] },
  });
  expect((await grep({ pattern: 'absent.*txt', path })).metadata.left_out).toBeUndefined();
});

test('an accent is found however it is composed, and a file in another encoding is named until that is given', async () => {
  const mac = folderOf({ 'a.txt': 'cafe\u0301 noir', 'b.txt': 'caf\u00e9 noir' });
  expect((await grep({ pattern: 'caf\u00e9.*', path: mac })).data).toHaveLength(2);
  const path = folderOf({
    'old.txt': Buffer.from('café\n', 'latin1'),
    'wide.txt': Buffer.from('le café\n', 'utf16le'),
    'new.txt': 'é中😀',
  });
  expect((await grep({ pattern: 'café', path })).metadata.left_out).toEqual({
    encodings: { count: 2, paths: [`${path}/old.txt`, `${path}/wide.txt`] },
  });
  expect((await grep({ pattern: 'café', path, encoding: 'latin-1' })).data).toMatchObject([{ text: 'café' }]);
  expect((await grep({ pattern: 'café', path, encoding: 'utf-16le' })).data).toMatchObject([{ text: 'le café' }]);
  expect(await grep({ pattern: 'café', path, encoding: 'ebcdic' })).toMatchObject(refusal('not a known encoding'));
});

test('a search that finds nothing names what it passed over, but nothing that is denied', async () => {
  const path = folderOf({
    'a.txt': '',
    'report.pdf': '%PDF',
    'linked.txt': '-> ../../a.py',
    shared: '-> ../../src',
    '.env': Buffer.from('TOKEN=needle\n', 'utf16le'),
    'server.pem': '-> a.txt',
    '.ssh/key.png': '',
  });
  const { output } = await grep({ pattern: 'needle', path });
  expect(output.replaceAll(`${path}/`, '').split('\n')).toEqual([
    'Nothing matches. A match lies within one line.',
    expect.stringMatching(/^\[Links are not followed.*name it in path: linked.txt, shared]$/),
    expect.stringMatching(/^\[Binary files are not searched.*: report.pdf]$/),
  ]);
  expect(await places({ pattern: 'needle', path: `${path}/shared`, glob_pattern: '*.ts' })).toEqual(['src/b.ts:1']);
});

test('a file on which the pattern gives up is named', async () => {
  const path = folderOf({ 'a.txt': `${'a'.repeat(100)}!b`, '.env': `${'a'.repeat(100)}!b` });
  expect((await grep({ pattern: '^(?=a)(a|aa)+b', path })).metadata.left_out).toEqual({
    unsearchable: { count: 1, paths: [`${path}/a.txt`] },
  });
});
