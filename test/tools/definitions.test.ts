import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { startServer, type TestServer } from '../support/server.ts';

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
});

let count = 0;
function written(ending: string, code: string) {
  const path = `sample${count++}.${ending}`;
  writeFileSync(join(server.site.workspace, path), `${code}\n`);
  return path;
}

// Each row has a file's ending, its code, and all that it defines.
const FORMS = [
  ['jsx', 'export const Knob = forwardRef((props, ref) => { const size = 1; });', 'function Knob'],
  ['jsx', 'const Knob = React.memo(function Knob() {});', 'function Knob'],
  ['tsx', 'const Knob = memo(React.forwardRef<A, B>(Base)) as Dial;', 'function Knob'],
  ['tsx', 'const Box = styled.div<Props>`top: 0`, Row = styled(Box).attrs({})`top: 1`;', 'function Box, function Row'],
  ['tsx', 'const Page = connect(select)(View), Card = framed(() => <p />);', 'function Page, function Card'],
  [
    'tsx',
    'function App() { const save = useCallback(() => {}, []), [a, setA] = useState(); }',
    'function App, function App.save',
  ],
  ['tsx', 'export default memo(function Knob() {});', 'function Knob'],
  [
    'ts',
    'const Theme = createContext(null), user = z.object({ id: z.string() }).partial();',
    'variable Theme, variable user',
  ],
  ['ts', 'const db = pool.connect(), ids = rows.map((row) => row.id);', 'variable db, variable ids'],
  ['mts', 'export const LIMIT = 5; let later: number; for (let i = 0; ; ) {}', 'variable LIMIT, variable later'],
  [
    'ts',
    'export const { GET, auth: check, a = b, ...rest } = make(), [x] = y;',
    'variable GET, variable check, variable a, variable rest, variable x',
  ],
  ['ts', 'const run = (async () => {}) satisfies Handler;', 'function run'],
  ['ts', 'const Size = { Small: 1 } as const;', 'variable Size, variable Size.Small'],
  [
    'ts',
    'const api = { get() {}, put: () => {}, "a-b": function () {}, port: 1 };',
    'variable api, method api.get, method api.put, method api.a-b',
  ],
  [
    'ts',
    'abstract class A { n = 1; #f = () => {}; g = debounce(h); constructor(private db: Db, x: X) { this.n = 2; } abstract m(): void; get v() {} }',
    'class A, variable A.n, method A.#f, method A.g, method A.constructor, variable A.db, method A.m, method A.v',
  ],
  [
    'ts',
    'interface P { id: string; on: () => void } type Q = P & { n?: 1 };',
    'class P, variable P.id, method P.on, class Q, variable Q.n',
  ],
  [
    'cts',
    'const enum E { A, B = 2 } namespace N { export function f() {} }',
    'class E, variable E.A, variable E.B, class N, function N.f',
  ],
  [
    'd.ts',
    'declare function f(a: 1): 1;\ndeclare function f(): 2;\ndeclare const V: string;\ndeclare class C { m(): void }',
    'function f, variable V, class C, method C.m',
  ],
  ['js', 'async function* a() {} const b = function* () {}, C = class {};', 'function a, function b, class C'],
  ['js', 'export default () => {};', 'function default'],
  [
    'js',
    'export default class extends Base { *[Symbol.iterator]() {} }',
    'class default, method default.[Symbol.iterator]',
  ],
  ['cjs', 'const fs = require("fs"), { a } = require("./a"), b = require("b").b;', ''],
  [
    'cjs',
    'exports.a = exports.b = void 0; exports.a = 1; module.exports.b = wrap(f); exports.c = () => {};',
    'variable a, variable b, function c',
  ],
  [
    'cjs',
    'function a() {} module.exports = { a: a, b() {}, LIMIT: 5 }; exports.a = a;',
    'function a, method b, variable LIMIT',
  ],
  ['cjs', 'module.exports = class Cart {};', 'class Cart'],
  [
    'js',
    'function Cart() {} Cart.prototype.total = function () {}; Cart.of = () => {};',
    'function Cart, method Cart.total, function Cart.of',
  ],
  [
    'js',
    'class A { constructor() { this.n = 1; this.f = this.f.bind(this); } f() { this.m = 1; } }',
    'class A, method A.constructor, variable A.n, method A.f',
  ],
  ['js', '(function () { var VERSION = 1; })(); test("a", () => { const local = 1; });', 'variable VERSION'],
  [
    'py',
    'LIMIT: int = 5\na, (b, *c) = d = f()\ntry:\n  e = 1\nexcept E: pass',
    'variable LIMIT, variable a, variable b, variable c, variable d, variable e',
  ],
  ['py', 'double = lambda x: x\nhalf = functools.partial(div, 2)', 'function double, function half'],
  [
    'py',
    'A: TypeAlias = int\ntype B[T] = list[T]\ntype C = int\nD = NewType("D", int)',
    'class A, class B, class C, class D',
  ],
  [
    'py',
    '@dataclass\nclass A:\n  x: int\n  y: int = 0\n  def __init__(self):\n    self.x = self.z = local = 1\n  @cached\n  async def f(self): self.w = 1',
    'class A, variable A.x, variable A.y, method A.__init__, variable A.z, method A.f',
  ],
  [
    'go',
    'package a\nconst (\n A = iota\n B\n)\nvar c, d int\nvar _ I = x\nvar e = func() { var local int }\ntype F = G\ntype S struct { x, y int }',
    'variable A, variable B, variable c, variable d, function e, class F, class S, variable S.x, variable S.y',
  ],
  [
    'rs',
    'const A: u8 = 1; static B: u8 = 1; type C = u8; macro_rules! d { () => {} } mod e { fn f() {} } enum G { H { i: u8 } }',
    'variable A, variable B, class C, function d, class e, function e.f, class G, variable G.H, variable H.i',
  ],
  [
    'rs',
    "lazy_static! { static ref A: &'static str = b; } cfg_rt! { pub struct C; pub fn d(e: *const F) {} }",
    'variable A, class C, function d',
  ],
  [
    'java',
    'class A { static final int B = 1, C = 2; enum D { E } record F(int g) {} @interface H { int i(); } void j() { int local; } }',
    'class A, variable A.B, variable A.C, class A.D, variable D.E, class A.F, variable F.g, class A.H, method H.i, method A.j',
  ],
  [
    'kt',
    'const val A = 1\ntypealias B = Int\ndata class C(val d: Int = e, f: Int) {\n  var g = run { val local = 1 }\n}\nenum class H { I }\nval String.j get() = 1',
    'variable A, class B, class C, variable C.d, variable C.g, class H, variable H.I, variable j',
  ],
  [
    'c',
    '#define A 1\n#define B(x) x\ntypedef int (*c)(int);\ntypedef struct d *e;\nenum { F };\nstatic int g = 1, *h[2], (*i)(void);\nextern int j;\nint k(void);',
    'variable A, function B, class c, class e, variable F, variable g, variable h, variable i',
  ],
  [
    'c',
    'LIB_API int LIB_CALL a(void) { int local; }\nDWORD WINAPI b(HANDLE h) {}\nstatic UINT c;',
    'function a, function b, variable c',
  ],
  [
    'h',
    'namespace ui {\nclass UI_EXPORT A : public B {\n  Q_OBJECT\n public:\n  virtual int c() = 0;\n  int d() const UI_NOEXCEPT { return 1; }\n  int operator[](int) {}\n  operator bool() {}\n  int &e;\n};\nusing F = A;\n}',
    'class ui, class ui.A, method A.c, method A.d, method A.operator[], method A.operator bool, variable A.e, class ui.F',
  ],
];

test.for(FORMS)('in .%s, %j defines what it seems to', async ([ending, code, expected]) => {
  const { data } = await server.bot.call('code_search', { path: written(ending, code) });
  expect(data.map(({ type, parent, name }) => `${type} ${parent ? `${parent}.` : ''}${name}`).join(', ')).toBe(
    expected,
  );
});

test.for([
  [
    'tsx',
    'const Knob = forwardRef(f);\nKnob.displayName = "Knob";\n<Knob />;',
    'Knob',
    'function:1 reference:2 reference:3',
  ],
  ['js', 'const { total } = require("./cart");\ntotal();', 'total', 'import:1 call:2'],
  ['py', 'class A:\n  def __init__(self): self.n = 1\n  def f(self): self.n = 2', 'n', 'variable:2 reference:3'],
  ['h', '#define UI_API\n// UI_API int a();\nUI_API int b();', 'UI_API', 'variable:1 reference:3'],
])('in .%s, %j has these uses of %s: %s', async ([ending, code, symbol, expected]) => {
  const args = { symbol, path: written(ending, code), scope: 'file', include_definition: true };
  const { data } = await server.bot.call('find_references', args);
  expect(data.map(({ type, line }) => `${type}:${line}`).join(' ')).toBe(expected);
});

test('a name of another type than the one asked for is not passed over in silence', async () => {
  const args = { path: written('ts', 'const save = wrap(f);'), query: 'save', symbol_type: 'function' };
  expect((await server.bot.call('code_search', args)).output).toContain('another symbol_type: variable');
});

test('a result far into a long line is shown in its context', async () => {
  const path = written('js', `${'é();'.repeat(1000)}function far(){}${'é();'.repeat(1000)}far(1);`);
  expect((await server.bot.call('code_search', { path })).data[0].text).toContain('é();function far(){}é();');
  expect((await server.bot.call('find_references', { symbol: 'far', path, scope: 'file' })).data[0].text).toMatch(
    /é\(\);far\(1\);$/,
  );
});
