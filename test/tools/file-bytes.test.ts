import { chmodSync, linkSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { applyEdit, matchesOf } from '../../src/tools/files/edits.ts';
import { whyMissing } from '../../src/tools/files/near-miss.ts';
import { bytesOf, parseText } from '../../src/tools/files/text-file.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { contents, plant, refusal } from '../support/workspace.ts';

const SECRET = 'kq7Zp2Lw9Xv4Rt6Yb1Nm8Cd3Hs5Jf0Ga';
let server: TestServer;
let root: string;
beforeAll(async () => {
  const network = { credentials: { 'api.example.com': { 'X-Key': SECRET } } };
  const files = { edit_bytes: 300_000, diff_bytes: 300_000, read_characters: 200_000 };
  server = await startServer({ config: { network, files } });
  root = server.site.workspace;
});
beforeEach(() => {
  for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
});

/** One byte for each character. */
const raw = (text: string) => Buffer.from(text, 'latin1');
const utf8 = (text: string) => Buffer.from(text);
const le = (text: string) => Buffer.from(text, 'utf16le');
const be = (text: string) => le(text).swap16();
const stored = () => readFileSync(join(root, 'f'));
const call = (name: string, args: object) => server.bot.call(name, { path: 'f', ...args });
const read = (args = {}) => call('read_file', args);
const previewOf = async ({ id }) => (await server.lead.get(`/approvals/${id}`)).body.preview.text;
const edit = (old_text: string, new_text: string, rest = {}) => ({ edits: [{ old_text, new_text, ...rest }] });

async function approved(name: string, args: object) {
  const held = await call(name, args);
  expect(held, held.output).toMatchObject({ status: 'pending' });
  const preview = await previewOf(held);
  return { ...(await server.lead.approve(held.id)), preview };
}

/** The file as a model would type it again from the numbered lines. */
const retyped = (output: string) =>
  output
    .split('\n')
    .flatMap((line) => /^ *\d+\t(.*)$/s.exec(line)?.[1] ?? [])
    .map((line) => `${line}\n`)
    .join('');

describe('write_file over a file', () => {
  test.for<[string, string | Buffer, string, string | Buffer, string, object?]>([
    ['CRLF and a mark', '\ufeffa\r\nb\r\n', 'a\nB\nc\n', '\ufeffa\r\nB\r\nc\r\n', 'byte-order mark) and its CRLF'],
    ['a mark, if the call says utf-8', '\ufeffa\n', 'b\n', '\ufeffb\n', 'byte-order mark', { encoding: 'utf-8' }],
    ['one mark, if the content has it too', '\ufeffa\n', '\ufeffb\n', '\ufeffb\n', 'byte-order mark'],
    ['CRLF, if only some of the content has it', 'a\r\n', 'a\r\nb\n', 'a\r\nb\r\n', 'CRLF'],
    ['lone CRs', 'a\rb\r', 'a\nx\nb\n', 'a\rx\rb\r', 'its CR line ends'],
    ['doubled CRs', 'a\r\r\nb\r\r\n', 'a\nB\n', 'a\r\r\nB\r\r\n', 'CR CR LF'],
    ['mixed ends', 'a\nb\r\nc\nd\r\n', 'a\nB\nnew\nc\nd\n', 'a\nB\r\nnew\r\nc\nd\r\n', 'mixed CRLF and LF'],
    ['the end of a line that moves', 'a\r\nb\nc\nd\n', 'b\nc\nd\na\n', 'b\nc\nd\na\r\n', 'mixed'],
    ['UTF-16LE', le('\ufeffé\r\n'), 'è😀\n', le('\ufeffè😀\r\n'), 'UTF-16LE'],
    ['UTF-16BE', be('\ufeffa\r\n'), 'b\n', be('\ufeffb\r\n'), 'UTF-16BE', { encoding: 'utf-16' }],
    ['UTF-16 with no mark', le('a\r\n'), 'b\n', le('b\r\n'), 'UTF-16LE', { encoding: 'utf-16-le' }],
    ['windows-1252', raw('\xe9\x81\r\n'), 'é\x81\n€\n', raw('\xe9\x81\r\n\x80\r\n'), '1252', { encoding: 'cp1252' }],
    ['the rarer of two codes', raw('\xed\x40\na\n'), '纊\nb\n', raw('\xed\x40\nb\n'), 'shift', { encoding: 'sjis' }],
    ['bad bytes', raw('a\xff\nb\xe2\x82 1\n'), 'a\ufffd\nb\ufffd 2\n', raw('a\xff\nb\xe2\x82 2\n'), 'in 2 places'],
    ['no final newline', 'a\nb', 'A\nb\n', 'A\nb', 'still has no newline'],
    ['a final newline', 'a\r\nb\r\n', 'A\nb', 'A\r\nb\r\n', 'keeps its newline'],
    ['CRLF, though it is too large to compare', 'é a\r\n'.repeat(60_000), 'è\n', 'è\r\n', 'CRLF'],
  ])('keeps %s, and says so', async ([, before, content, after, said, rest]) => {
    plant(root, { f: before });
    const { output, preview } = await approved('write_file', { content, ...rest });
    expect(stored()).toEqual(Buffer.from(after));
    expect([output, preview]).toEqual([expect.stringContaining(said), expect.stringContaining(said)]);
  });

  test('the approver sees only the lines that change', async () => {
    plant(root, { f: 'a\r\nb\r\n' });
    expect((await approved('write_file', { content: 'a\nB\n' })).preview).toBe(
      'The file keeps its CRLF line ends.\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+B\n',
    );
  });

  test.for<[string | Buffer, object, string | Buffer, string]>([
    ['a\n', { content: 'a\r\n' }, 'a\r\n', 'line ends change from LF to CRLF'],
    ['é\r\n', { content: 'é\n', encoding: 'latin1' }, raw('\xe9\r\n'), 'from UTF-8 to windows-1252'],
    ['a\n', { content: 'a\n', encoding: 'utf-16' }, le('\ufeffa\n'), 'to UTF-16LE with a byte-order mark'],
    [le('\ufeffa\n'), { content: 'a\n', encoding: 'utf-8' }, 'a\n', 'mark to UTF-8.'],
    [raw('\xe9\n'), { content: 'é\n', encoding: 'utf-8' }, 'é\n', 'loses bytes that are not valid text'],
    ['old\n', { content: 'new' }, 'new', 'Wrote 3 bytes to f.'],
    [gzipSync('a\r\n'), { content: 'a\n' }, 'a\n', 'Wrote 2 bytes to f.'],
  ])('changes what the call asks it to (%#)', async ([before, args, after, said]) => {
    plant(root, { f: before });
    expect((await approved('write_file', args)).output).toContain(said);
    expect(stored()).toEqual(Buffer.from(after));
  });

  test('refuses content that would lose what was not shown', async () => {
    const long = `${'x'.repeat(3000)}\nb\n`;
    const cases: [string | Buffer, string, string][] = [
      [raw('caf\xe9\n'), 'café!\n', 'Call again with its encoding'],
      [le('one\r\n'), 'two\n', 'encoding "utf-16le" to keep that'],
      [raw('\xe9 \xe8\n'), 'e \ufffd\n', 'not clear which bytes'],
      [long, `${'x'.repeat(2000)} [line cut: 3000 characters]\nB\n`, "read_file's note"],
      [long, `${'x'.repeat(2000)}\nB\n`, 'only the part of line 1'],
      ['a\nb\n', 'a\n[Truncated. To read on, call again with offset 2.]', "read_file's note"],
      ['a\nb\n', '     1\ta\n     2\tB\n', 'line numbers'],
      [le(`\ufeffkey=${SECRET}\r\n`), 'key=[redacted]\nmore\n', 'holds a secret'],
    ];
    for (const [before, content, cause] of cases) {
      plant(root, { f: before });
      expect(await call('write_file', { content })).toMatchObject(refusal(cause));
      expect(stored()).toEqual(Buffer.from(before));
    }
  });

  test.for([5, 50])('refuses the first window in the place of a file with lines of %i characters', async (width) => {
    plant(root, { f: Array.from({ length: 2500 }, (_, at) => `${String(at).padEnd(width, '.')}\n`).join('') });
    const { data, output } = await read();
    for (const content of [data, `new\n${retyped(output)}`])
      expect(await call('write_file', { content })).toMatchObject(
        refusal("of the file's 2500, where read_file stopped"),
      );
    expect(await call('write_file', { content: data.slice(0, 10 * (width + 1)) })).toMatchObject({ status: 'pending' });
  });

  test('what was read, written back with or without a new first line, leaves every other byte', async () => {
    const forms = [
      { mark: '', bytes: utf8, odd: ['\xff', '\xe2\x82', '\xef\xbf\xbd'] },
      { mark: '\ufeff', bytes: utf8, odd: ['\xc3'] },
      { mark: '\ufeff', bytes: le, odd: ['\x00\xd8'] },
      { mark: '\ufeff', bytes: be, odd: ['\xdc\x00'] },
    ];
    const line = fc.record({
      text: fc.constantFrom('a', 'b', 'é 😀', '  x\t', ''),
      odd: fc.nat(8),
      end: fc.constantFrom('\n', '\r\n'),
    });
    const file = fc.tuple(fc.constantFrom(...forms), fc.array(line, { minLength: 1, maxLength: 6 }), fc.boolean());
    const property = fc.asyncProperty(file, async ([{ mark, bytes, odd }, lines, isOpen]) => {
      const body = lines.flatMap((each) => [bytes(each.text), raw(odd[each.odd] ?? ''), bytes(each.end)]);
      const rest = Buffer.concat([...body, bytes(isOpen ? 'last' : '')]);
      const before = Buffer.concat([bytes(mark), rest]);
      plant(root, { f: before });
      const { data, output } = await read();
      for (const content of [data, retyped(output)]) {
        await approved('write_file', { content });
        expect(stored()).toEqual(before);
      }
      await approved('write_file', { content: `new\n${retyped(output)}`, ...(mark === '' && { encoding: 'utf-8' }) });
      expect(stored()).toEqual(Buffer.concat([bytes(`${mark}new${lines[0].end}`), rest]));
    });
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });
});

describe('an append', () => {
  test.for<[string | Buffer, string, string | Buffer, string, object?]>([
    ['\ufeffa\r\n', 'b\nc\n', '\ufeffa\r\nb\r\nc\r\n', "the file's CRLF line ends"],
    ['a\rb\r', 'c\n', 'a\rb\rc\r', "the file's CR line ends"],
    [be('\ufeffa\r\n'), 'é\n', be('\ufeffa\r\né\r\n'), 'UTF-16BE'],
    [raw('\xe9\r\n'), '€\n', raw('\xe9\r\n\x80\r\n'), 'windows-1252', { encoding: 'windows-1252' }],
    [raw('\xc3\xa9 \xff\n'), 'é\n', raw('\xc3\xa9 \xff\n\xc3\xa9\n'), 'Add'],
    ['a\r\nb', 'c\n', 'a\r\nbc\r\n', 'continues its last line'],
    [`${'a\n'.repeat(40_000)}b\r\n`, 'c\n', `${'a\n'.repeat(40_000)}b\r\nc\r\n`, 'CRLF'],
  ])('fits the file (%#)', async ([before, content, after, said, rest]) => {
    plant(root, { f: before });
    const { output, preview } = await approved('write_file', { content, append: true, ...rest });
    expect(stored().equals(Buffer.from(after))).toBe(true);
    expect([output, preview]).toEqual([expect.stringContaining(said), expect.stringContaining(said)]);
  });

  test('does not put UTF-8 after UTF-16 that has no mark', async () => {
    plant(root, { f: le('one\r\n') });
    expect(await call('write_file', { content: 'two\n', append: true })).toMatchObject(refusal('"utf-16le"'));
  });
});

describe('edit_file', () => {
  test.for<[string | Buffer, object, string | Buffer]>([
    ['red\ngreen\r\nblue\n', edit('red\ngreen\nblue', 'RED\nGREEN\nBLUE'), 'RED\nGREEN\r\nBLUE\n'],
    ['red\ngreen\r\nblue\n', edit('red\ngreen\nblue\n', 'green\nnew\nblue\n'), 'green\r\nnew\r\nblue\n'],
    ['a\nb\r\nc\n', edit('b', 'b\nx'), 'a\nb\r\nx\r\nc\n'],
    ['a\r\nb\r\n', edit('\nb', ''), 'a\r\n'],
    ['a\r\nb', edit('b', 'b\n'), 'a\r\nb\r\n'],
    ['a\rb\rc', edit('a\nb', 'a\nx\nb'), 'a\rx\rb\rc'],
    ['a\nb\n', edit('a\r\nb', 'x\ny'), 'x\ny\n'],
    ['a\r\nb\r\n', edit('a\r\n', 'a\n'), 'a\nb\r\n'],
    [raw('\xff\xc3\xa9 a\xe2\x82\r\n'), edit('é a', 'è\nb'), raw('\xff\xc3\xa8\r\nb\xe2\x82\r\n')],
    [raw('caf\xe9 1\n'), edit('caf\ufffd 1', 'caf\ufffd 2'), raw('caf\xe9 2\n')],
    ['a long enough line\0\0\0\nb\n', edit('b', 'c'), 'a long enough line\0\0\0\nc\n'],
    ['aaaaa', edit('aa', '$&', { replace_all: true }), '$&$&a'],
    ['x\ny\nx\r\ny\r\n', edit('x\ny', 'y\nz', { replace_all: true }), 'y\nz\ny\r\nz\r\n'],
    ['\ufeffa\r\nb\n', { to_line_ends: 'lf' }, '\ufeffa\nb\n'],
    [raw('a\xff\nb'), { to_line_ends: 'crlf' }, raw('a\xff\r\nb')],
    ['\ufeffé\r\n', { to_encoding: 'utf-8' }, 'é\r\n'],
    [raw('\xe9\n'), { encoding: 'latin1', to_encoding: 'utf-8-sig', ...edit('é', '日') }, '\ufeff日\n'],
  ])('changes no other byte (%#)', async ([before, args, after]) => {
    plant(root, { f: before });
    expect(await approved('edit_file', { encoding: 'utf-8', ...args })).toMatchObject({ success: true });
    expect(stored()).toEqual(Buffer.from(after));
  });

  test('an edit between any two characters leaves the bytes on both sides', async () => {
    const units = {
      'utf-8': ['a', '\r\n', '\n', '\xc3\xa9', '\xf0\x9f\x98\x80', '\xff', '\xe2\x82', '\xf0\x9f\x98', '\xef\xbf\xbd'],
      shift_jis: ['a', '\r\n', '\x82\xa0', '\xed\x40', '\xfa\x5c', '\x87\x90', '\xff', '\xb1'],
      gb18030: ['a', '\n', '\xd6\xd0', '\x94\x39\xfc\x36', '\xff', '\x80'],
    };
    for (const [encoding, each] of Object.entries(units)) {
      const side = fc.array(fc.constantFrom(...each), { maxLength: 40 }).map((parts) => parts.join(''));
      const property = fc.asyncProperty(side, side, async (left, right) => {
        const file = parseText(raw(`${left}OLD${right}`), encoding);
        const change = { old_text: 'OLD', new_text: 'newer' };
        const edited = await applyEdit(file, change, matchesOf(file.text, change), 1000, async () => {});
        expect(bytesOf(edited)).toEqual(raw(`${left}newer${right}`));
      });
      await fc.assert(property, { seed: 11, numRuns: 300 });
    }
  });

  test.for<[string | Buffer, object, string]>([
    [
      'a\nb\na\r\nb\n',
      edit('a\nb', 'x'),
      'lines 1 and 3. Add the text around it until it is unique, or set replace_all',
    ],
    ['a', edit('b', 'x', { replace_all: true }), 'was not found'],
    ['a'.repeat(1000), edit('a', 'x'.repeat(1000), { replace_all: true }), 'files.edit_bytes'],
    ['a', {}, 'nothing to do'],
    [raw('\xe9'), { to_encoding: 'utf-16' }, 'would lose'],
    ['日本', { to_encoding: 'latin1' }, 'such as "日"'],
    [raw('\xc3x\xa9'), edit('x', ''), 'would join'],
    [gzipSync('a'), edit('a', 'b'), 'application/gzip'],
    [`key=${SECRET}\n`, edit('key=[redacted]', ''), 'stands for a secret'],
  ])('refuses what it cannot do exactly (%#)', async ([before, args, cause]) => {
    plant(root, { f: before });
    expect(await call('edit_file', args)).toMatchObject(refusal(cause));
  });

  test('replace_all goes stale if it would change other places than were shown', async () => {
    const outcomes = [];
    for (const now of ['new\nx 1\nx 2\n', 'x 1\nx 2\nx 3\n', 'x 1\nx 3\n']) {
      plant(root, { f: 'x 1\nx 2\n' });
      const held = await call('edit_file', edit('x', 'y', { replace_all: true }));
      plant(root, { f: now });
      const { error_code, data } = await server.lead.approve(held.id);
      outcomes.push(error_code ?? data.replacements);
    }
    expect(outcomes).toEqual([2, 'stale_approval', 'stale_approval']);
  });

  test.for([
    ['x\n\tgo()\n', '    go()', 'Line 2 has a tab as indentation, where old_text has 4 spaces'],
    ['if a:\r\n    b\r\n', 'if a:\n  b', 'Line 2 has 4 spaces as indentation, where old_text has 2 spaces'],
    ['x\ngo()\n', '  go()', 'Line 2 has nothing as indentation, where old_text has 2 spaces'],
    ['one  \ntwo\n', 'one\ntwo', 'Line 1 has 2 spaces at its end, where old_text has nothing'],
    ['one\ntwo\n', 'one \ntwo', 'Line 1 has nothing at its end, where old_text has a space'],
    ['one\n\ntwo\n', 'one\ntwo', 'Line 2 has a line break, where old_text has nothing'],
    ['x\r10\u00a0kg\r', '10 kg', 'Line 2 has U+00A0 (a no-break space), where old_text has a space'],
    ['9:41\u202fAM', '9:41 AM', 'the file reads "9:41\\u202fAM"'],
    ['to\u200btal', 'total', 'U+200B (an invisible zero-width character), where old_text has nothing'],
    ['total', 'to\ufefftal', 'has nothing, where old_text has U+FEFF'],
    ['it’s', "it's", 'U+2019 (a curly quote), where old_text has "\'"'],
    ['1–2', '1-2', 'U+2013 (an en dash)'],
    ['cafe\u0301 noir', 'café noir', 'another Unicode form'],
    ['café noir', 'cafe\u0301 noir', 'another Unicode form'],
    ['😀 a\u00a0😀', '😀 a 😀', 'U+00A0'],
    ['x\nconst Total = 1', 'const total = 1', 'Line 2 has "T", where old_text has "t". The letter case differs'],
    ['a\nb\n', 'a\n     2\tb', 'line numbers'],
    ['a\nb\n', '1→a\n2→b', 'line numbers'],
    ['1\ta\u00a0b\n', '1\ta b', 'U+00A0'],
    ['function f() {\n  return 1;\n}', 'function f() {\n  return 2;\n}', 'Line 2 has "1", where old_text has "2"'],
    ['a\nend', 'end\n', 'The file ends in line 2, where old_text goes on with a line break'],
    ['caf\ufffd au lait', 'café au lait', 'give the encoding'],
    ['\tab\u00a0c\n  ab c \nd', '  ab c\nd', 'Line 2 has a space at its end'],
    [`${'é\n'.repeat(5000)}a\u00a0b`, 'a b', 'Line 5001 has U+00A0'],
    ['something', 'quite another thing', 'Read the file again'],
  ])('a miss names the difference (%#)', async ([text, old, said]) => {
    expect(await whyMissing(text, old, async () => {})).toContain(said);
  });

  test('a miss shows no part of a secret', async () => {
    plant(root, { f: `the\u00a0key ${'-'.repeat(80)} ${SECRET}\n` });
    for (const old of ['the key', `${'-'.repeat(20)} ${SECRET.slice(0, 4)}!`]) {
      const { output } = await call('edit_file', edit(old, ''));
      expect(output).toContain('Line 1 has');
      expect(output).not.toContain(SECRET.slice(0, 6));
    }
  });
});

describe('read_file', () => {
  test.for<[string | Buffer, string, string]>([
    [raw('ok\nbad \xff\n\xc3\xa9\n'), 'ok\nbad \ufffd\né\n', 'not valid utf-8 are shown as \ufffd, in line 2. If'],
    [raw('BMW;caf\xe9\r\n\x80\r\n'), 'BMW;caf\ufffd\r\n\ufffd\r\n', 'in lines 1, 2. If the file has another encoding'],
    [raw('cut \xe2\x82'), 'cut \ufffd', 'in line 1'],
    [
      `started\n${'\0'.repeat(500)}again\n`,
      `started\n${'\0'.repeat(500)}again\n`,
      'NUL bytes, which are not text, in line 2',
    ],
    ['a\rb\r', 'a\rb\r', '     1\ta\n     2\tb'],
    ['1%\r2%\nb\n', '1%\r2%\nb\n', '     2\tb'],
  ])('reads an untidy file, and says where it is so (%#)', async ([bytes, data, said]) => {
    plant(root, { f: bytes });
    expect(await read()).toMatchObject({ data, output: expect.stringContaining(said) });
  });

  test('has no note for a character across two chunks, a real U+FFFD, or a bad byte outside the window', async () => {
    plant(root, { f: `${'a\n'.repeat(32_767)}a€\ufffd\n`, g: raw('a\n\xff\n') });
    expect((await read({ offset: 32_768 })).output).toBe(' 32768\ta€\ufffd');
    expect((await read({ path: 'g', limit: 1 })).output).not.toContain('not valid');
  });

  test.for<[Buffer, string]>([
    [gzipSync('text'), 'application/gzip'],
    [Buffer.from(Array.from({ length: 4000 }, (_, at) => (at * 167 + 13) % 256)), 'binary file of no known kind'],
    [Buffer.alloc(100), 'binary'],
    [raw(`\xde\x12\x04\x95\0\0\x02\0\x1c\0${'A message. '.repeat(100)}`), 'binary'],
    [be('no mark'), '"utf-16be"'],
    [raw('\xff\xfe\0\0a\0\0\0'), 'UTF-32'],
  ])('refuses a binary file (%#)', async ([bytes, cause]) => {
    plant(root, { f: bytes });
    expect(await read()).toMatchObject(refusal(cause));
  });

  test('its notes lead through all of a line that is longer than one call reads', async () => {
    const line = JSON.stringify(Array.from({ length: 25_000 }, (_, at) => `😀${at}`));
    plant(root, { f: `first\r\n${line}\r\nlast\r\n` });
    let { output } = await read({ offset: 2 });
    let seen = '';
    for (;;) {
      seen += /^ +2\t(.*?)(?: \[line cut: .*)?$/m.exec(output)?.[1];
      const [, column] = /offset 2 and column (\d+)/.exec(output) ?? [];
      if (column === undefined) break;
      ({ output } = await read({ offset: 2, column: Number(column) }));
    }
    expect(seen === line).toBe(true);
    expect(output).toContain('call again with offset 3.');
    for (const column of [6, 100_000]) expect(await read({ column })).toMatchObject(refusal('ends before column'));
  });

  test('no cut of a line shows a part of a secret', async () => {
    plant(root, { f: `${'.'.repeat(1990)}${SECRET}${'.'.repeat(50_000)}${SECRET}${'.'.repeat(100)}` });
    const reach = (await read({ column: 3000 })).data.length;
    for (const column of [undefined, 1992, 2015, 52_032 - reach, 52_050 - reach]) {
      const { data, output } = await read({ column });
      expect(`${data}${retyped(output)}`.replace(/\[redacted\]| \[line cut.*|[.\n]/g, '')).toBe('');
    }
  });
});

describe('links', () => {
  test('a write or an edit goes through a symbolic link, and keeps the mode of its target', async () => {
    plant(root, { 'store/pkg/a.js': '1\r\n', 'modules/pkg': '-> ../store/pkg', f: '-> modules/pkg/a.js' });
    chmodSync(join(root, 'f'), 0o755);
    expect((await approved('write_file', { content: '2\n' })).data.path).toBe('store/pkg/a.js');
    await approved('edit_file', edit('2', '3'));
    expect(contents(root)).toEqual({
      'store/pkg/a.js': '3\r\n',
      'modules/pkg': '-> ../store/pkg',
      f: '-> modules/pkg/a.js',
    });
    expect(statSync(join(root, 'f')).mode & 0o777).toBe(0o755);
    expect((await call('get_file_info', {})).data.link_target).toBe('store/pkg/a.js');
  });

  test.for<[string, object, string, string]>([
    ['write_file', { content: 'b\n' }, 'a\n', 'ends the link'],
    ['edit_file', edit('a', 'b'), 'a\n', 'ends the link'],
    ['write_file', { content: 'b\n', append: true }, 'a\nb\n', 'under every name'],
    ['copy_path', { path: undefined, source: 'new', destination: 'f' }, 'a\n', 'keep the old content'],
  ])('%s says what becomes of a hard link', async ([name, args, other, said]) => {
    plant(root, { other: 'a\n', new: 'b\n' });
    linkSync(join(root, 'other'), join(root, 'f'));
    const { output, preview } = await approved(name, args);
    expect([output, preview]).toEqual([expect.stringContaining(said), expect.stringContaining(said)]);
    expect(contents(root).other).toBe(other);
  });

  test('a write that changes nothing keeps a hard link, and a move onto one removes the old name', async () => {
    writeFileSync(join(root, 'other'), 'a\r\n');
    linkSync(join(root, 'other'), join(root, 'f'));
    await approved('write_file', { content: 'a\n' });
    expect(statSync(join(root, 'f')).nlink).toBe(2);
    await approved('move_path', { path: undefined, source: 'other', destination: 'f' });
    expect(contents(root)).toEqual({ f: 'a\r\n' });
  });

  test('a copy names the relative links that no longer lead where they did', async () => {
    plant(root, { 'app/a': '', 'app/near': '-> a', 'app/far': '-> ../lib', 'lib/b': '' });
    const copy = (destination: string) => approved('copy_path', { path: undefined, source: 'app', destination });
    expect((await copy('beside')).output).toBe('Copied app to beside.');
    expect((await copy('deep/app')).output).toContain('no longer lead where they did: "deep/app/far".');
  });

  test('a dangling link is named with its target, unless that is hidden or outside', async () => {
    plant(root, { pkg: '-> store/gone', hidden: '-> .env', out: '-> ../elsewhere' });
    expect(await read({ path: 'pkg/a.js' })).toMatchObject(refusal('The link "pkg" leads to "store/gone"'));
    for (const path of ['hidden', 'out']) expect(await read({ path })).toMatchObject(refusal(/so it is refused\.$/m));
  });
});
