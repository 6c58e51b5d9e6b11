import { cpSync, existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { freePort } from '../../bench/support/port.ts';
import { launch } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { needsShop, shopEnvironment } from '../support/shop.ts';
import { needsPostgres } from '../support/storage.ts';
import { needsSandbox } from '../support/workspace.ts';
import { exampleOf, MARK, patternOf } from './page.ts';

/** scripts/check-package names a project that has installed the package, whose own pages and program are then tested. */
const { TEST_INSTALLED_IN: installedIn } = process.env;
const ROOT = installedIn ? join(installedIn, 'node_modules/toolbooth') : PACKAGE_ROOT;

const read = (page: string) => readFileSync(join(ROOT, page), 'utf8');
const manual = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const pages = [
  'README.md',
  'CHANGELOG.md',
  ...manual,
  ...readdirSync(join(ROOT, 'examples')).map((name) => `examples/${name}/README.md`),
];
const AROUND = ['node_modules', 'package.json'];
const TSC = '--noEmit --strict --skipLibCheck --module nodenext --allowImportingTsExtensions --types node'.split(' ');

test.for(pages.filter((page) => exampleOf(read(page)).expected.length > 0))(
  'the examples of %s work',
  async (page, context) => {
    const { root, workspace, port, env } = await userProject();
    const ports = { 8082: port, 8083: await freePort(), 8000: await freePort(), 8001: await freePort() };
    const text = read(page).replace(/(?<=:|--port |listen\()(?:808[23]|800[01])\b/g, (usual) => ports[usual]);
    if (page === 'examples/shop/README.md') {
      needsShop(context);
      Object.assign(env, await shopEnvironment(env.PATH));
    }
    const isTutorial = page.startsWith('docs/tutorial-');
    if (isTutorial) {
      if (page.includes('team')) needsPostgres(context);
      if (page.includes('coding')) needsSandbox(context);
      // The reader of a tutorial has an empty folder, with no packages around it, and has named no server.
      for (const name of AROUND) renameSync(join(root, name), join(root, `${name}.away`));
      env.TOOLBOOTH_URL = '';
      if (installedIn) env.PATH = join(installedIn, 'node_modules/.bin') + delimiter + process.env.PATH;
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

    const typed = Object.keys(files).filter((file) => file.endsWith('.ts'));
    if (typed.length === 0) return;
    if (isTutorial) for (const name of AROUND) renameSync(join(root, `${name}.away`), join(root, name));
    const checked = await launch(join(PACKAGE_ROOT, 'node_modules/.bin/tsc'), [...TSC, ...typed], workspace).exited;
    expect(checked).toMatchObject({ code: 0, stdout: '' });
  },
);

test('a page that shows a file also runs it', () => {
  const idle = pages.map((page) => ({ page, ...exampleOf(read(page)) })).filter(({ expected }) => !expected.length);
  expect(idle.filter(({ files }) => Object.keys(files).length > 0).map(({ page }) => page)).toEqual([]);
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
      const works = existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return works ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
  expect(manual.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});
