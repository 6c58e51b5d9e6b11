import { beforeAll, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';
import { plant, refusal } from '../support/workspace.ts';

// In each, `total` is a method of `Cart` and calls the function `helper`, which a comment and a string also name.
const SCRIPT = `class Cart {\n  total() { return helper('helper'); } // helper\n}\nconst helper = (x) => x;`;
const SAMPLES = {
  py: `class Cart:\n    def total(self): return helper("é helper")  # helper\n\nasync def helper(x): pass`,
  js: SCRIPT,
  ts: SCRIPT.replace('(x)', '<T>(x: T): T'),
  jsx: SCRIPT.replace(`helper('helper')`, '<p>helper {helper()}</p>'),
  tsx: SCRIPT.replace(`helper('helper')`, '<p>helper {helper<string>("")}</p>'),
  go: `package a; type Cart[T any] struct{}\nfunc (c *Cart[T]) total() { helper("helper") } // helper\n\nfunc helper(x string) {}\n`,
  kt: `class Cart {\n  fun total() = helper("helper") // helper\n}\nfun helper(x: String) = x\n`,
  rs: `struct Cart<T>(T);\nimpl<T> Cart<T> { fn total(&self) { println!("helper {}", helper()); } } // helper\n\nfn helper() {}`,
  cpp: `class Cart { int total(); };\nint Cart::total() { return helper("helper"); } // helper\n\ntemplate <class T> T &helper(T x) {}`,
};

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ config: { files: { index_file_bytes: 2000 } } });
  plant(
    server.site.workspace,
    Object.fromEntries(Object.entries(SAMPLES).map(([ending, code]) => [`all/a.${ending}`, code])),
  );
});

const search = (args: object) => server.bot.call('code_search', args);
const references = (args: object) => server.bot.call('find_references', args);
const symbols = async (args: object) =>
  (await search(args)).data.map(
    ({ type, parent, name, line }) => `${type} ${parent ? `${parent}.` : ''}${name}:${line}`,
  );
const uses = async (symbol: string, path: string, rest = {}) =>
  (await references({ symbol, path, scope: 'file', include_definition: true, ...rest })).data.map(
    ({ type, line }) => `${type}:${line}`,
  );

test.for(Object.keys(SAMPLES))(
  'definitions and uses are found in .%s, and never in comments or strings',
  async (ending) => {
    const path = `all/a.${ending}`;
    expect(await symbols({ path })).toEqual(['class Cart:1', 'method Cart.total:2', 'function helper:4']);
    expect(await uses('helper', path)).toEqual(['call:2', 'function:4']);
  },
);

test.for([
  [
    'A.java',
    'import b.Log;\nclass A {\n A() {}\n void go() { Log.w("go"); go(); } // go\n interface B { int f(); } }',
    ['class A:2', 'method A.A:3', 'method A.go:4', 'class A.B:5', 'method B.f:5'],
    'Log',
    ['import:1', 'reference:4'],
  ],
  [
    'a.c',
    'typedef struct p { int a; } p;\nchar **f(void);\n#define CALL f() + "f" /* f */\nchar **f(void) { return 0; }',
    ['variable p.a:1', 'class p:1', 'variable CALL:3', 'function f:4'],
    'f',
    ['declaration:2', 'call:3', 'function:4'],
  ],
  [
    'nested.py',
    'from m import x\n@x\ndef outer():\n    def inner(): return f"{x}"',
    ['function outer:3', 'function outer.inner:4'],
    'x',
    ['import:1', 'reference:2', 'reference:4'],
  ],
  [
    'b.kt',
    'object O {\n  fun f() = "name $name"\n}\nfun String.g() = "name"\n',
    ['class O:1', 'method O.f:2', 'function g:4'],
    'name',
    ['reference:2'],
  ],
  [
    'b.ts',
    'interface I { f(): void }\nexport function g(): void;\nexport function g() {}\nexport default { g };',
    ['class I:1', 'method I.f:1', 'function g:3'],
    'g',
    ['declaration:2', 'function:3', 'reference:4'],
  ],
  [
    'b.hpp',
    'struct V {\n ~V() {}\n bool operator<(V o) { return 1; }\n};',
    ['class V:1', 'method V.~V:2', 'method V.operator<:3'],
    'o',
    ['reference:3'],
  ],
  [
    'BROKEN.PY',
    '\ufeffdef good():\r\n    pass\r\n\r\ndef bad(:\r\n',
    ['function good:1', 'function bad:4'],
    'good',
    ['function:1'],
  ],
  [
    'flow.js',
    '/** @flow */\ntype Props = { size: ?number };\nconst Knob: View<Props> = memo<Props>((p: Props) => <a />);\n' +
      'class Dial extends Base<Props> {\n  turn(by: number): void {}\n}',
    ['class Props:2', 'variable Props.size:2', 'function Knob:3', 'class Dial:4', 'method Dial.turn:5'],
    'Knob',
    ['function:3'],
  ],
  ['wide.py', Buffer.from('\ufeffdef größe(): pass', 'utf16le'), ['function größe:1'], 'größe', ['function:1']],
])('%s is read as its language means it', async ([name, code, defined, symbol, used]) => {
  plant(server.site.workspace, { [`more/${name}`]: code });
  expect(await symbols({ path: `more/${name}` })).toEqual(defined);
  expect(await uses(symbol, `more/${name}`)).toEqual(used);
});

test('results are filtered, sorted, capped, and carry their line', async () => {
  const found = await search({ path: 'all', query: '^TOT', symbol_type: 'method', max_results: 2 });
  expect(found.data.map(({ file }) => file)).toEqual(['all/a.cpp', 'all/a.go']);
  expect(found.data[0].text).toBe('int Cart::total() { return helper("helper"); } // helper');
  expect(found).toMatchObject({ metadata: { truncated: true }, output: expect.stringContaining('raise max_results') });
  expect(await symbols({ path: 'all/a.py', query: 'Cart.total' })).toEqual(['method Cart.total:2']);
  expect(await symbols({ path: 'all', query: 'TOT', case_sensitive: true })).toEqual([]);
});

test('the scope widens from a file to its folder and to the workspace', async () => {
  plant(server.site.workspace, { 's/a.py': 'def wide(): wide()', 's/b.py': 'wide()', 'c.py': 'wide(); wider()' });
  const files = async (scope: string) =>
    (await references({ symbol: 'wide', path: 's/a.py', scope })).data.map(({ file }) => file);
  expect([await files('file'), await files('directory'), await files('project')]).toEqual([
    ['s/a.py'],
    ['s/a.py', 's/b.py'],
    ['c.py', 's/a.py', 's/b.py'],
  ]);
});

test('the cache reports its hits, and an edit of the same size is seen at once', async () => {
  plant(server.site.workspace, { 'cache/a.py': 'def one(): pass', 'cache/b.py': 'def two(): pass' });
  await expect
    .poll(async () => (await search({ path: 'cache' })).metadata.cache)
    .toEqual({ hits: 2, misses: 0, hit_rate: 1 });
  for (const name of ['six', 'ten']) {
    plant(server.site.workspace, { 'cache/b.py': `def ${name}(): pass` });
    expect(await search({ path: 'cache' })).toMatchObject({
      data: [{ name: 'one' }, { name }],
      metadata: { cache: { hit_rate: 0.5 } },
    });
  }
});

test('ignored and denied files are left out, and large ones are named', async () => {
  const code = 'def f(): pass\n';
  plant(server.site.workspace, {
    'skip/.gitignore': 'gen.py',
    'skip/gen.py': code,
    'skip/.ssh/a.py': code,
    'skip/big.py': code.repeat(200),
  });
  expect(await search({ path: 'skip' })).toMatchObject({
    data: [],
    metadata: { truncated: true },
    output: expect.stringContaining('skip/big.py'),
  });
});

test('a query or a symbol that cannot work says what would', async () => {
  plant(server.site.workspace, { 'notes.txt': '' });
  expect(await search({ query: '*get' })).toMatchObject(refusal('such as ^get_'));
  expect(await search({ path: 'notes.txt' })).toMatchObject(refusal('Use grep_search'));
  expect(await references({ symbol: 'Cart.total' })).toMatchObject(refusal('one plain name'));
  expect(await references({ symbol: 'a', scope: 'file' })).toMatchObject(refusal('must name a file'));
});

test('code in a language with no grammar is named, even beside results', async () => {
  plant(server.site.workspace, {
    'web/a.js': 'shared()',
    'web/App.vue': '<script>shared()</script>',
    'web/.ssh/b.rb': '',
  });
  expect((await references({ symbol: 'shared', path: 'web' })).output).toMatch(
    /^\[.*use grep_search there: web\/App.vue]\nweb\/a.js:1: call/,
  );
});
