import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { freePort } from '../../bench/support/port.ts';
import { launch } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { needsShop, shopEnvironment } from '../support/shop.ts';
import { exampleOf, MARK, patternOf } from './page.ts';

const read = (page: string) => readFileSync(join(PACKAGE_ROOT, page), 'utf8');
const manual = readdirSync(join(PACKAGE_ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const pages = [
  'README.md',
  'CHANGELOG.md',
  ...manual,
  ...readdirSync(join(PACKAGE_ROOT, 'examples')).map((name) => `examples/${name}/README.md`),
];
const TSC = '--noEmit --strict --skipLibCheck --module nodenext --allowImportingTsExtensions --types node'.split(' ');

test.for(pages.filter((page) => exampleOf(read(page)).expected.length > 0))(
  'the examples of %s work',
  async (page, context) => {
    const { workspace, port, env } = await userProject();
    let text = read(page).replaceAll(':8082', `:${port}`);
    if (page === 'examples/shop/README.md') {
      needsShop(context);
      Object.assign(env, await shopEnvironment(env.PATH));
      for (const usual of ['8000', '8001']) text = text.replaceAll(usual, String(await freePort()));
    }
    const { script, expected, files } = exampleOf(text);
    // The README's reader stands in a clone.
    for (const name of page === 'README.md' ? ['package.json', 'dist'] : []) {
      symlinkSync(join(PACKAGE_ROOT, name), join(workspace, name));
    }
    if (page.startsWith('examples/')) cpSync(join(PACKAGE_ROOT, dirname(page)), workspace, { recursive: true });

    const { code, stdout } = await launch('bash', ['-c', script], workspace, env).exited;
    expect(code, stdout).toBe(0);
    const printed = stdout.split(MARK);
    for (const [at, lines] of expected.entries())
      for (const line of lines) expect(printed[at]).toMatch(patternOf(line));

    const typed = files.filter((file) => file.endsWith('.ts'));
    if (typed.length === 0) return;
    const checked = await launch(join(PACKAGE_ROOT, 'node_modules/.bin/tsc'), [...TSC, ...typed], workspace).exited;
    expect(checked).toMatchObject({ code: 0, stdout: '' });
  },
);

test('a page that shows a file also runs it', () => {
  const idle = pages.map((page) => ({ page, ...exampleOf(read(page)) })).filter(({ expected }) => !expected.length);
  expect(idle.filter(({ files }) => files.length > 0).map(({ page }) => page)).toEqual([]);
});

test('every link leads to a file and a heading, and the README lists every page', () => {
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const works = existsSync(join(PACKAGE_ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return works ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
  expect(manual.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});
