import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { newSite } from '../support/storage.ts';
import { git, plant } from '../support/workspace.ts';

const CODE = 'def needle(): pass\n';
const sources = (paths: string) => Object.fromEntries(paths.split(' ').map((path) => [path, CODE]));

/** The Python files that every tool finds, which must be the same for each. */
async function foundBy({ bot }: TestServer, args = {}) {
  const [listed, ...searches] = [
    await bot.call('list_directory', { pattern: '**/*.py', ...args }),
    await bot.call('search_files', { pattern: 'def needle', ...args }),
    await bot.call('grep_search', { pattern: 'needle\\(', ...args }),
    await bot.call('code_search', { query: 'needle', ...args }),
    await bot.call('find_references', { symbol: 'needle', include_definition: true, ...args }),
  ];
  const paths = listed.data.flatMap(({ path, is_file }) => (is_file ? path : [])).join(' ');
  expect(searches.map(({ data }) => data.map(({ file }) => file).join(' '))).toEqual(Array(4).fill(paths));
  return paths;
}

describe('with no repository', () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startServer();
    plant(server.site.workspace, {
      '.gitignore': '\ufeffnode_modules/\r\n*.gen.py\r\n!keep.gen.py\r\nbuild/\r\nlogs/*\r\n/top.py\r\n',
      '.venv/.gitignore': '*',
      'src/.gitignore': '!build/\nlocal.py',
      'src/.ignore': 'quiet.py',
      'node_modules/.pnpm/x@1/node_modules/x/.gitignore': 'dist',
      'node_modules/x': '-> .pnpm/x@1/node_modules/x',
      ...sources('top.py .venv/lib/pkg/a.py build/b.py logs/c.py node_modules/.pnpm/x@1/node_modules/x/dist/d.py'),
      ...sources('src/top.py src/a.gen.py src/keep.gen.py src/local.py src/quiet.py src/build/e.py src/build/f.gen.py'),
      ...sources('node_modules/.ssh/secret.py'),
    });
  });

  const SOURCES = 'src/build/e.py src/keep.gen.py src/top.py';
  const PACKAGE = 'node_modules/.pnpm/x@1/node_modules/x/dist/d.py';

  test.for([
    ['.', SOURCES],
    ['src', SOURCES],
    ['src/build', 'src/build/e.py'],
    ['.venv/lib/pkg', '.venv/lib/pkg/a.py'],
    ['.venv', '.venv/lib/pkg/a.py'],
    ['logs', 'logs/c.py'],
    ['node_modules', PACKAGE],
    ['node_modules/x', PACKAGE],
  ])('the path %s has %s', async ([path, expected]) => {
    expect(await foundBy(server, { path })).toBe(expected);
  });

  test.for([
    ['.venv/**/*.py', '.', '.venv/lib/pkg/a.py'],
    ['node_modules/x/dist/*.py', '.', PACKAGE],
    ['node_modules/x/**/*.py', 'node_modules/x', PACKAGE],
    ['src/local.py', '.', 'src/local.py'],
  ])('the glob %s in %s names what is ignored, and so finds it', async ([glob, path, expected]) => {
    const found = await server.bot.call('search_files', { pattern: 'needle', path, include_glob: glob });
    expect(found.data).toMatchObject([{ file: expected }]);
    expect((await server.bot.call('list_directory', { path, pattern: glob })).data).toMatchObject([{ path: expected }]);
  });

  test('include_ignored takes in everything but what is denied', async () => {
    const found = await foundBy(server, { include_ignored: true });
    expect(found.split(' ')).toHaveLength(12);
    expect(found).not.toContain('secret');
  });

  test.for([
    ['search_files', { pattern: 'absent' }],
    ['grep_search', { pattern: 'absent' }],
    ['code_search', { query: 'absent' }],
    ['find_references', { symbol: 'absent' }],
    ['list_directory', { pattern: '**/*.py' }],
  ])('%s names what it left out, and says how to get it', async ([name, args]) => {
    const { output } = await server.bot.call(name, args);
    expect(output).toMatch(/include_ignored.*: build\/, node_modules\/, .venv\/lib\/, .*src\/local.py/);
  });

  test('ignored files do not use up the limit of a listing', async () => {
    const many = Array.from({ length: 2100 }, (_, at) => [`many/cache/${at}.ts`, '']);
    plant(server.site.workspace, { ...Object.fromEntries(many), 'many/.gitignore': 'cache/*', 'many/z/z/a.ts': '' });
    expect(await server.bot.call('list_directory', { pattern: '**/*.ts' })).toMatchObject({
      data: [{ path: 'many/z/z/a.ts' }],
      metadata: { left_out: { ignored: { count: 2103 } } },
    });
  });
});

/** A server whose workspace is a folder somewhere under `top`, which `make` fills first. */
async function serving(folder: string, make: (top: string) => void) {
  const site = await newSite();
  const top = join(site.root, 'top');
  mkdirSync(top);
  make(top);
  return { top, server: await startServer({ site, config: { workspace: join(top, folder) } }) };
}

function commit(top: string, ...forced: string[]) {
  git(top, 'add', '.');
  if (forced.length > 0) git(top, 'add', '--force', ...forced);
  git(top, 'commit', '--message=first');
}

function monorepo(top: string, ...options: string[]) {
  git(top, 'init', ...options);
  plant(top, {
    '.gitignore': 'dist/\n/apps/web/src/made.py\n*.gen.py',
    '.git/info/exclude': 'mine.py',
    'apps/.gitignore': '!kept.gen.py',
    ...sources('apps/web/src/a.py apps/web/src/kept.gen.py apps/web/src/forced.gen.py apps/web/dist/lib/forced.py'),
  });
  commit(top, 'apps/web/src/forced.gen.py', 'apps/web/dist');
}

const UNTRACKED = sources('src/made.py src/b.gen.py src/mine.py dist/c.py dist/lib/d.py');
const KEPT = 'dist/lib/forced.py src/a.py src/forced.gen.py src/kept.gen.py';

test.for([
  ['2', 'sha1'],
  ['3', 'sha256'],
  ['4', 'sha1'],
])('a folder of a monorepo has what git would list, with an index of version %s and %s', async ([version, hash]) => {
  const { top, server } = await serving('apps/web', (top) => monorepo(top, `--object-format=${hash}`));
  const web = join(top, 'apps/web');
  plant(web, UNTRACKED);
  if (version === '3') git(web, 'update-index', '--skip-worktree', 'src/a.py');
  git(top, 'update-index', `--index-version=${version}`);
  expect(git(web, 'ls-files', '--cached', '--others', '--exclude-standard').trim().replaceAll('\n', ' ')).toBe(KEPT);
  expect(await foundBy(server)).toBe(KEPT);
  expect(await foundBy(server, { path: 'src' })).toBe(KEPT.replace('dist/lib/forced.py ', ''));
});

test('so does a folder of a linked work tree, and a change to the index or a rule is seen at once', async () => {
  const { top, server } = await serving('linked/apps/web', (top) => {
    mkdirSync(join(top, 'main'));
    monorepo(join(top, 'main'));
    git(join(top, 'main'), 'worktree', 'add', '../linked');
  });
  const web = join(top, 'linked/apps/web');
  plant(web, UNTRACKED);
  expect(await foundBy(server)).toBe(KEPT);
  git(web, 'rm', '--cached', 'src/forced.gen.py');
  expect(await foundBy(server)).toBe('dist/lib/forced.py src/a.py src/kept.gen.py');
  writeFileSync(join(web, 'src/.gitignore'), 'a.py\n!b.gen.py');
  expect(await foundBy(server)).toBe('dist/lib/forced.py src/a.py src/b.gen.py src/kept.gen.py');
});

test.for([
  ['.gitignore', '*'],
  ['.gitignore', '*\n!*/\n!.profile'],
  ['.gitignore', 'code/'],
  ['.git/info/exclude', '/*'],
  ['.ignore', '*'],
])("a parent's %s of %j does not blank the workspace, whose own rules still hold", async ([file, rules]) => {
  const { server } = await serving('code/app', (top) => {
    git(top, 'init');
    plant(top, { [file]: rules });
    plant(join(top, 'code/app'), {
      '.gitignore': '/src/made.py\nout',
      ...sources('src/a.py src/made.py src/out/b.py'),
    });
  });
  expect([await foundBy(server), await foundBy(server, { path: 'src' })]).toEqual(['src/a.py', 'src/a.py']);
});

test('each repository in a folder of several keeps its own tracked files, and so does a submodule', async () => {
  const { server } = await serving('.', (top) => {
    for (const folder of ['one/inner', 'one']) {
      plant(join(top, folder), { '.gitignore': '*.py', ...sources('forced.py other.py') });
      git(join(top, folder), 'init');
      commit(join(top, folder), 'forced.py');
    }
  });
  expect(await foundBy(server)).toBe('one/forced.py one/inner/forced.py');
});

test('a tracked file is not read through a link that has taken its place, nor if it is denied', async () => {
  const { top, server } = await serving('app', (top) => {
    plant(top, { 'app/.gitignore': '*.py', ...sources('app/a.py app/lib/b.py app/.ssh/c.py app/d.py outside/b.py') });
    git(join(top, 'app'), 'init');
    commit(join(top, 'app'), '.');
  });
  for (const [path, target] of Object.entries({ 'a.py': '../outside/b.py', lib: '../outside' })) {
    rmSync(join(top, 'app', path), { recursive: true });
    symlinkSync(target, join(top, 'app', path));
  }
  expect(await foundBy(server)).toBe('d.py');
});

test('a search that finds nothing names the files that only ripgrep takes for ignored', async () => {
  const { bot, site } = await startServer();
  plant(site.workspace, { '.gitignore': '*.{py,pyc}\nout\t\n', ...sources('a.py out/b.py') });
  const results = [
    await bot.call('grep_search', { pattern: 'needle' }),
    await bot.call('code_search', { query: 'needle' }),
  ];
  for (const { metadata } of results)
    expect(metadata.left_out).toEqual({ ignored: { count: 2, paths: ['a.py', 'out/b.py'] } });
});

test.for(['*.{py,pyc}\n', '{src,lib}/\n', 'b.py\t\n', 'src\r\r\n'])(
  'every tool finds the tracked files that only ripgrep would ignore under %j',
  async (rules) => {
    const server = await startServer();
    const { workspace } = server.site;
    plant(workspace, { '.gitignore': rules, ...sources('a.py src/b.py') });
    git(workspace, 'init');
    git(workspace, 'add', '.');
    expect(await foundBy(server)).toBe('a.py src/b.py');
  },
);
