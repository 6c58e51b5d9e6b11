import { beforeAll, expect, test } from 'vitest';
import { compileGlob } from '../../src/tools/files/glob.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { plant } from '../support/workspace.ts';

const FILES = [
  'app/[...slug]/page.tsx app/[[...all]]/page.tsx app/[id]/page.tsx app/i/page.tsx app/s/page.tsx app/[user-id]/page.tsx',
  'app/(shop)/@cart/(.)item/view.tsx app/app/inner.py app/outer.py',
  'routes/($lang).$id.jsx routes/{Product.name}.js routes/[id=integer]/+page.svelte {{project.name}}/setup.cfg',
  'photos/IMG.JPG photos/cafe\u0301.md lib/a1.go lib/b2.go lib/tests/c3.go',
].flatMap((line) => line.split(' '));

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
  plant(server.site.workspace, Object.fromEntries(FILES.map((file) => [file, 'needle'])));
});

test.for([
  ['app/[...slug]/*.tsx', '.', 'app/[...slug]/page.tsx'],
  ['**/[...slug]/*.tsx', '.', 'app/[...slug]/page.tsx'],
  ['*/{[...slug],[[...all]]}/*', '.', 'app/[...slug]/page.tsx app/[[...all]]/page.tsx'],
  ['app/[id]/*', '.', 'app/[id]/page.tsx'],
  ['*/[id]/*', '.', 'app/[id]/page.tsx app/i/page.tsx'],
  ['*/\\[id\\]/*', '.', 'app/[id]/page.tsx'],
  ['*/[[]id[]]/*', '.', 'app/[id]/page.tsx'],
  ['**/[user-id]/*', '.', 'app/[user-id]/page.tsx'],
  ['**/(shop)/@cart/(.)item/*', '.', 'app/(shop)/@cart/(.)item/view.tsx'],
  ['($lang).$id.*', '.', 'routes/($lang).$id.jsx'],
  ['{Product.name}.js', '.', 'routes/{Product.name}.js'],
  ['*/[id=integer]/+page.*', '.', 'routes/[id=integer]/+page.svelte'],
  ['**/{{project.name}}/*', '.', '{{project.name}}/setup.cfg'],
  ['./lib/*.go', '.', 'lib/a1.go lib/b2.go'],
  ['./lib/*.go', 'lib', 'lib/a1.go lib/b2.go'],
  ['lib/**/*.go', 'lib/tests', 'lib/tests/c3.go'],
  ['lib\\**\\c*.go', '.', 'lib/tests/c3.go'],
  ['app\\[id]\\page.tsx', '.', 'app/[id]/page.tsx'],
  ['app/*.py', 'app', 'app/app/inner.py app/outer.py'],
  ['lib/**.go', '.', 'lib/a1.go lib/b2.go lib/tests/c3.go'],
  ['[!a]?.go', '.', 'lib/b2.go lib/tests/c3.go'],
  ['*.{cfg}', '.', '{{project.name}}/setup.cfg'],
  ['*.{cfg, jsx}', '.', 'routes/($lang).$id.jsx {{project.name}}/setup.cfg'],
  ['*.@(cfg|jsx)', '.', 'routes/($lang).$id.jsx {{project.name}}/setup.cfg'],
  ['*.jpg', '.', 'photos/IMG.JPG'],
  ['[a-z]*', 'photos', 'photos/cafe\u0301.md'],
  ['[a-z0-9]*', 'photos', 'photos/cafe\u0301.md'],
  ['caf\u00e9.*', '.', 'photos/cafe\u0301.md'],
  ['!tests', 'lib', 'lib/a1.go lib/b2.go'],
  ['tests/', 'lib', 'lib/tests/c3.go'],
])('the glob %s in %s takes %s, in a search and in a listing', async ([glob, path, expected]) => {
  const found = await server.bot.call('grep_search', { pattern: 'needle', path, glob_pattern: glob });
  expect(found.data.map(({ file }) => file).join(' ')).toBe(expected);
  const listed = await server.bot.call('list_directory', { path, pattern: glob, recursive: true });
  expect(listed.data.flatMap((entry) => (entry.is_file ? entry.path : [])).join(' ')).toBe(expected);
});

test.for([
  ['say "hi".txt', 'say "hi".txt', true],
  ['a$$.js', 'a$$.js', true],
  ['{a,b}.txt', '{a,b}.txt', true],
  ['{{{a}}}', '{{{a}}}', true],
  ['?.md', '😀.md', true],
  ['??.md', '😀.md', false],
  ['[[:digit:]]{c..a}', '1b', true],
  ['[]a]', ']', true],
  ['lib/**', 'lib', true],
  ['lib/**', 'library', false],
  ['lib/*/**', 'lib/a', false],
  ['{lib/**,app/*}', 'lib/a/b', true],
  ['a**b', 'a/b', false],
  ['*a*a*/*a*a*b', `${'a'.repeat(250)}/${'a'.repeat(250)}`, false],
])('whether the glob %s takes %s is %s', ([glob, path, expected]) => {
  expect(compileGlob(glob)(path)).toBe(expected);
});

test("a glob may start with the workspace's own path", async () => {
  const { data } = await server.bot.call('list_directory', { pattern: `${server.site.workspace}/lib/a*` });
  expect(data).toMatchObject([{ path: 'lib/a1.go' }]);
});

test('a glob that takes no file says so, and names those that differ only in letter case', async () => {
  const { output } = await server.bot.call('search_files', { pattern: 'needle', include_glob: 'Img.*' });
  expect(output).toMatch(/no file to search[^]*another letter case.*photos\/IMG.JPG/);
  const listed = await server.bot.call('list_directory', { path: 'photos', pattern: 'Img.*' });
  expect(listed.output).toMatch(/another letter case.*photos\/IMG.JPG/);
});

test('a last slash lists only folders, and a search takes all of a folder that its glob spells out', async () => {
  expect((await server.bot.call('list_directory', { pattern: 'lib/*/' })).data).toMatchObject([{ path: 'lib/tests' }]);
  const found = await server.bot.call('search_files', { pattern: 'needle', include_glob: 'lib/tests' });
  expect(found.data).toMatchObject([{ file: 'lib/tests/c3.go' }]);
});
