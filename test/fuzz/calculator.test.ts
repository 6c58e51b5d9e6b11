// test/tools/calculate.test.ts compares well-formed arithmetic with Python. These properties are about the syntax, and
// about the numbers at the ends of each range.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { FUNCTIONS } from '../../src/tools/calculate/functions.ts';
import { calculate } from '../../src/tools/calculate/tool.ts';
import { askPython, expectNone, mistyped, oneOf, runOf, seeded, template, UNHURRIED } from '../support/fuzz.ts';

/** Returns null if the calculator refuses the expression. */
function printed(expression: string) {
  try {
    return calculate.present(calculate.run({ expression }, {}), { expression }, {});
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    expect(error.message).toMatch(/^at character \d+: \S|^the expression is longer/);
    return null;
  }
}

// Python is held to the calculator's language: real numbers in range, with lists only as the arguments of functions.
const PYTHON = `
import ast, math
names = {name: getattr(math, name) for name in 'pi e sqrt sin cos tan log log10 log2 exp floor ceil radians degrees'.split()}
names.update(abs=abs, round=round, min=min, max=max, sum=sum, pow=pow)
operators = {ast.Add: '+', ast.Sub: '-', ast.Mult: '*', ast.Div: '/', ast.FloorDiv: '//', ast.Mod: '%'}

def power(base, exponent):
    if type(base) is type(exponent) is int and abs(base) > 1 and exponent * (base.bit_length() - 1) > 15000:
        raise OverflowError
    return base ** exponent

def compute(node):
    kind, operator = type(node), type(getattr(node, 'op', None))
    if kind is ast.Constant: return node.value
    if kind is ast.Name: return names[node.id]
    if kind is ast.UnaryOp: return {ast.UAdd: 1, ast.USub: -1}[operator] * number(node.operand)
    if kind is ast.BinOp:
        a, b = number(node.left), number(node.right)
        return power(a, b) if operator is ast.Pow else eval('a' + operators[operator] + 'b')
    if kind is not ast.Call or node.keywords or node.func.col_offset != node.col_offset: raise TypeError
    args = [[number(item) for item in arg.elts] if type(arg) in (ast.List, ast.Tuple) else number(arg) for arg in node.args]
    name = node.func.id
    if name == 'pow' and len(args) == 2: return power(*args)
    if name == 'round' and len(args) == 2 and type(args[0]) is int and args[1] < -4300: raise OverflowError
    return names[name](*args)

def number(node):
    value = compute(node)
    if not (type(value) is int and abs(value) < LIMIT or type(value) is float and math.isfinite(value)): raise ValueError
    return value

LIMIT = 10 ** 4300
def answer(expression):
    try:
        return repr(number(ast.parse(expression.replace('\\n', ' ').strip(), mode='eval').body))
    except (ArithmeticError, AttributeError, KeyError, SyntaxError, TypeError, ValueError):
        return None
`;

/** With `ulps`, two floats may differ by that many units in the last place. */
function compareWithPython(expressions: string[], ulps: (expression: string) => number) {
  const answers = askPython(PYTHON, expressions);
  const differences = expressions.flatMap((expression, at) => {
    const [ours, theirs] = [printed(expression), answers[at]];
    const [left, right] = new BigInt64Array(Float64Array.of(Number(ours), Number(theirs)).buffer);
    const areFloats = [ours, theirs].every((text) => /[.e]/.test(text ?? ''));
    const agree = ours === theirs || (areFloats && Math.abs(Number(left - right)) <= ulps(expression));
    return agree ? [] : [[expression, ours, theirs]];
  });
  expectNone(differences);
  const accepted = answers.filter((answer) => answer !== null).length / answers.length;
  expect(accepted).toBeGreaterThan(0.2);
  expect(accepted).toBeLessThan(0.9);
}

const gap = fc.constantFrom('', '', '', ' ', '\t', '\n', '\f');
const literal = oneOf('0 1 2 7 12 00 0_0 1_0 0x1F 0X_f 0o17 0B11 1. .5 2.5 1_0.2_5 01.5 1e2 1E+2 5.e0 0e0 0xe pi e');
const { formula } = fc.letrec((tie) => {
  const inner = template`${gap}${tie('formula')}${gap}`;
  const comma = oneOf(',', '');
  return {
    formula: fc.oneof(
      { maxDepth: 3 },
      literal,
      template`${inner}${oneOf('+ - * / // %')}${inner}`,
      template`${oneOf('- + -- -+')}${inner}`,
      template`${oneOf('2 -2 4 0.5')}${gap}**${oneOf('2 -1 +3 --2 -2**2')}`,
      template`(${inner})`,
      template`${oneOf('abs round floor ceil')}${gap}(${inner}${comma})`,
      template`${oneOf('min max')}(${inner},${inner}${comma})`,
      template`${oneOf('min max sum')}([${inner}${comma}])`,
      template`${oneOf('min max sum')}((${inner},)${comma})`,
    ),
  };
});

test('a mistyped expression means what it does in Python, or both refuse it', UNHURRIED, () => {
  const slip = oneOf('( ) [ ] , . _ e E x o b j 0 1 + - * / %', ' ', '');
  // The calculator refuses what looks like a thousands comma.
  const expressions = mistyped(formula, slip).filter((text) => !/\d,0\d\d(?!\d)/.test(text));
  compareWithPython(fc.sample(expressions, seeded(600)), (text) => (text.includes('**') ? 4 : 0));
});

const edge = template`(${oneOf('-', '')}${oneOf(
  '0 1 2 3 308 309 324 1074 4300 0.0 0.5 1.0 1.5 2.0 5e-324 2.2250738585072014e-308 1.7976931348623157e308 1e16 1e22 1e23 ' +
    '0.9999999999999999 1.0000000000000002 709.782712893384 745.2 2**53 (2**53+1) 2.0**53 2**63 2**1023 2**1024 ' +
    '(2**1024-2**970) (2**1024-2**970-1) 10**400 10**2150 (10**4299*9)',
)})`;

test('each operator and function treats the ends of its range as Python does', UNHURRIED, () => {
  const expressions = fc.oneof(
    template`${edge} ${oneOf('+ - * / // % **')} ${edge}`,
    template`${fc.constantFrom(...FUNCTIONS.keys())}(${edge})`,
    template`${oneOf('round log min max pow')}(${edge}, ${edge})`,
    template`sum([${edge}], ${edge})`,
    template`pow(${edge}, ${oneOf('-2 -1 0 1 2')}, ${oneOf('-7 -1 0 1 2 2**64 1.0')})`,
  );
  const isApproximate = (text: string) => /^(?:sin|cos|tan|exp|log|pow)|\) \*\* /.test(text);
  compareWithPython(fc.sample(expressions, seeded(600)), (text) => (isApproximate(text) ? 4 : 0));
});

test('any text gives a number, or an error that names the place', UNHURRIED, () => {
  const piece = fc.oneof(
    oneOf('( ) [ ] , ** - . math. __proto__ 9 9e9 0x 1_ ſ \u212a ٣ ² \0 \ud800 😀 \u00a0 \\ # "'),
    fc.constantFrom(...FUNCTIONS.keys()).map((name) => `${name}(`),
    edge,
  );
  const repeated = fc.tuple(runOf(piece, 3), fc.nat(700)).map(([text, times]) => text.repeat(times).slice(0, 1990));
  const texts = fc.oneof(
    fc.string({ unit: 'binary' }),
    runOf(piece, 12),
    template`${repeated}${piece}`,
    mistyped(formula, piece),
  );
  fc.assert(
    fc.property(texts, (text) => {
      expect(printed(text) ?? '0').toMatch(/^-?\d+(?:\.\d+)?(?:e[+-]\d+)?$/);
    }),
    seeded(200),
  );
});
