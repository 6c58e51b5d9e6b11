import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** From the top. A part of `src/` imports values only from the rows below its own. */
const ROWS = [
  'index.ts cli console',
  'library',
  'app.ts',
  'runtime retention.ts',
  'config',
  'http mcp',
  'approvals options tools workflows',
  'providers',
  'calls',
  'access delivery stats',
  'catalog policy client',
  'guards',
  'audit sdk',
  'schema db',
  'base',
  'contract',
].map((row) => row.split(' '));

const SRC = join(import.meta.dirname, '../src');
const partOf = (file: string) => file.split(/[\\/]/)[0];
const rowOf = (file: string) => ROWS.findIndex((row) => row.includes(partOf(file)));
const files = readdirSync(SRC, { recursive: true, encoding: 'utf8' }).filter((file) => /\.tsx?$/.test(file));
const read = (file: string) => readFileSync(join(SRC, file), 'utf8');
const importsOf = (file: string, source: string) =>
  [...source.matchAll(/(?:from |^import |import\()'([^']+)'/gm)].map(([, specifier]) => ({ file, specifier }));
const imports = files.flatMap((file) => importsOf(file, read(file).replace(/^(?:import|export) type [^;]*;/gm, '')));
const importsWithTypes = files.flatMap((file) => importsOf(file, read(file)));

/** Returns at least one circle, written as `a -> b -> a`, for each group of files that import one another. */
function circlesIn(edges: typeof imports): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  function visit(file: string, path: string[]): void {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' -> '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const { specifier } of edges.filter((each) => each.file === file && each.specifier.startsWith('.')))
      visit(join(dirname(file), specifier), [...path, file]);
  }
  for (const { file } of edges) visit(file, []);
  return circles;
}

test('imports point down the layers', () => {
  expect(files.filter((file) => rowOf(file) === -1)).toEqual([]);
  const across = imports
    .filter(({ specifier }) => specifier.startsWith('.'))
    .map(({ file, specifier }) => ({ file, target: join(dirname(file), specifier) }))
    .filter(({ file, target }) => partOf(file) !== partOf(target));
  expect(across.length).toBeGreaterThan(100);
  expect(across.filter(({ file, target }) => rowOf(target) <= rowOf(file))).toEqual([]);
});

test('a circle of imports is reported with its files', () => {
  const edges = [
    ...importsOf('a.ts', "import { b } from './b.ts'; import { c } from './c.ts';"),
    ...importsOf('b.ts', "import './c.ts';"),
  ];
  expect(circlesIn(edges)).toEqual([]);
  expect(circlesIn([...edges, ...importsOf('c.ts', "await import('./b.ts');")])).toEqual(['b.ts -> c.ts -> b.ts']);
});

test('no value imports form a circle', () => {
  expect(circlesIn(imports)).toEqual([]);
});

test('no imports within the tools form a circle, even imports of types', () => {
  const own = importsWithTypes.filter(({ file }) => partOf(file) === 'tools');
  expect(own.length).toBeGreaterThan(100);
  expect(circlesIn(own)).toEqual([]);
});

test('the contract needs nothing but TypeBox, so that a browser can load it', () => {
  const outside = imports.filter(({ file, specifier }) => partOf(file) === 'contract' && !specifier.startsWith('.'));
  expect(new Set(outside.map(({ specifier }) => specifier))).toEqual(new Set(['typebox']));
});

test('the console knows the server only through the client and the contract', () => {
  const own = imports.filter(({ file, specifier }) => partOf(file) === 'console' && specifier.startsWith('.'));
  const parts = own.map(({ file, specifier }) => partOf(join(dirname(file), specifier)));
  expect(new Set(parts)).toEqual(new Set(['console', 'client', 'contract']));
});

test('the client loads no package and nothing of Node, so that it stays small', () => {
  const reached = new Set(['client/index.ts']);
  for (const file of reached) {
    for (const { specifier } of imports.filter((each) => each.file === file)) {
      expect(specifier).toMatch(/^\./);
      reached.add(join(dirname(file), specifier));
    }
  }
  expect(reached.size).toBeGreaterThan(2);
});
