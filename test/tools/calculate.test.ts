import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ToolError } from '../../src/sdk/index.ts';
import { MAX_EXPRESSION_LENGTH, MAX_NESTING_DEPTH } from '../../src/tools/calculate/limits.ts';
import { calculate } from '../../src/tools/calculate/tool.ts';

const ctx = {};
const run = (expression) => calculate.run({ expression }, ctx);
const printed = (expression) => calculate.present(run(expression), { expression }, ctx);
const nested = (depth) => `${'('.repeat(depth)}1${')'.repeat(depth)}`;

describe('results', () => {
  test.each([
    ['2 + 2', 4, 'int'],
    ['4 / 2', 2, 'float'],
    ['2**53 - 1', Number.MAX_SAFE_INTEGER, 'int'],
    ['2**53', '9007199254740992', 'int'],
    ['-2**53', '-9007199254740992', 'int'],
    ['2.0**53', 9007199254740992, 'float'],
  ])('%s has the data %j of type %s', (expression, result, type) => {
    expect(run(expression)).toEqual({ expression, result, type });
  });

  test.each([
    ['1e100', '1e+100'],
    ['1e16', '1e+16'],
    ['1e15', '1000000000000000.0'],
    ['0.0001', '0.0001'],
    ['0 / -5', '-0.0'],
    ['1_000 + 0x1f + 0b1 + 0o7 + 00', '1039'],
    ['.5 + 5. + 1e3 + 01.5', '1007.0'],
    ['-2**2', '-4'],
    ['2**-1', '0.5'],
    ['2**3**2', '512'],
    ['-7 // 2', '-4'],
    ['7 % -2', '-1'],
    ['1 // 0.1', '9.0'],
    ['-7.5 % 2', '0.5'],
    ['10**400 / (3 * 10**399)', '3.3333333333333335'],
    ['3 / 2**1075', '1e-323'],
    ['10.0**308', '1e+308'],
    ['10**-5', '1e-05'],
    ['2.0**-1074', '5e-324'],
    ['0.5**1e300', '0.0'],
    ['(1 + 1e-9)**10**9', '2.7182820520115603'],
    ['(-1)**(10**100 + 1)', '-1'],
    ['10**4299 * 9 // 10**4299', '9'],
    ['round(2.5)', '2'],
    ['round(-3.5)', '-4'],
    ['round(2.675, 2)', '2.67'],
    ['round(0.125, 2)', '0.12'],
    ['round(1250, -2)', '1200'],
    ['round(1350.0, -2)', '1400.0'],
    ['round(1.5, 10**9)', '1.5'],
    ['max(1, 1.0)', '1'],
    ['max(2.0**53, 2**53 + 1)', '9007199254740993'],
    ['min((3, 2,))', '2'],
    ['sum([])', '0'],
    ['sum((1, 2), 0.5)', '3.5'],
    [`sum([${'0.1,'.repeat(10)}])`, '1.0'],
    ['log(8, 2)', '3.0'],
    ['log(9, 3)', '2.0'],
    ['log(1)', '0.0'],
    ['log(1 - 2**-53)', '-1.1102230246251565e-16'],
    ['log10(10**1000)', '1000.0'],
    ['pow(3, -1, 7)', '5'],
    ['pow(2, 10, -7)', '-5'],
    ['pow(3, 2**1279 - 2, 2**1279 - 1)', '1'],
    ['floor(-0.5) + ceil(1e20)', '99999999999999999999'],
    ['math.degrees(math.pi)', '180.0'],
  ])('%s prints as %s', (expression, text) => {
    expect(printed(expression)).toBe(text);
  });

  test('the longest chain and the deepest nesting fit on the stack', () => {
    expect(run(`${'1+'.repeat(MAX_EXPRESSION_LENGTH / 2 - 1)}1`).result).toBe(MAX_EXPRESSION_LENGTH / 2);
    expect(run(nested(MAX_NESTING_DEPTH)).result).toBe(1);
  });

  test('the examples run', () => {
    const answers = calculate.examples.map((example) => printed(example.arguments.expression));
    expect(answers).toEqual(['3052.49', '1267650600228229401496703205375']);
  });
});

describe('errors', () => {
  test.each([
    ['1 + 2 / (3 - 3)', 'at character 5: "2 / (3 - 3)": division by zero'],
    ['1 % 0.0', 'division by zero'],
    ['0**-1', 'division by zero'],
    ['pow(2, 3, 0)', 'division by zero'],
    ['pow(2, -1, 4)', 'no inverse'],
    ['log(0)', 'use a number above 0'],
    ['log(2, 1)', 'base 1'],
    ['sqrt(-1)', 'complex'],
    ['(-8)**(1/3)', 'complex'],
    ['1e999', 'overflows a float'],
    ['1e308 * 10', 'overflows a float'],
    ['2.0**1024', 'overflows a float'],
    ['10**400 + 0.5', 'overflows a float'],
    ['sum([1e308, 1e308, 1])', 'the result overflows a float'],
    ['inf', 'unknown name "inf"; the known names are pi, e, abs, round'],
    ['constructor(1)', 'unknown name "constructor"'],
    ['__proto__', 'unknown name "__proto__"'],
    ['sqrt', 'use sqrt(x)'],
    ['pi(2)', 'not a function'],
    ['sqrt(1, 2)', 'wrong arguments; use sqrt(x)'],
    ['sum(1, 2)', 'use sum([a, b, ...])'],
    ['max([])', 'wrong arguments'],
    ['max(1)', 'wrong arguments'],
    ['round(1.5, 1.0)', 'an integer for places'],
    ['pow(2.0, 3, 5)', 'three integers'],
    ['[1, 2] * 2', 'a list is not a number'],
    ['2 ^ 3', 'at character 3: unexpected "^"; use **'],
    ['1,500 + 1', 'thousands commas'],
    ['(1,500) * 2', 'thousands commas'],
    ['sqrt(2,500)', 'thousands commas'],
    ['max(1,000, 5)', 'thousands commas'],
    ['2pi', 'use * to multiply'],
    ['2(3)', 'use * to multiply'],
    ['1__0', 'not a real number'],
    ['1j', 'not a real number'],
    ['012', 'leading zero'],
    ['round(1.5, ndigits=1)', 'keyword arguments'],
    ['(1 + 2', 'brackets match'],
    ['1 + 2)', 'brackets match'],
    [' ', 'found the end of the expression'],
    ['9**9**9', 'more than 4300 digits'],
    ['2**10**400', 'more than 4300 digits'],
    ['10**4300', 'more than 4300 digits'],
    ['round(1, -10**9)', 'too many places'],
    ['pow(3, 10**4000, 10**4000 + 1)', 'too much work'],
    ['pow(3**8000, -1, 10**4000)', 'too much work'],
  ])('%s is refused with %s', (expression, message) => {
    expect(() => run(expression)).toThrow(ToolError);
    expect(() => run(expression)).toThrow(message);
  });

  test.each([
    ['a chain of huge products', `${'9**4000*'.repeat(200)}1`, 'more than 4300 digits'],
    ['a chain of modular powers', `${'pow(3,9**300,7**300)+'.repeat(90)}1`, 'too much work'],
    ['a deep bracket', nested(MAX_NESTING_DEPTH + 1), 'nested more than'],
    ['a run of signs', `${'-'.repeat(1000)}1`, 'nested more than'],
    ['a tower of powers', `${'1**'.repeat(500)}1`, 'nested more than'],
    ['a long expression', '1'.repeat(MAX_EXPRESSION_LENGTH + 1), 'longer than'],
  ])('%s is refused', (_name, expression, message) => {
    expect(() => run(expression)).toThrow(message);
  });
});

// Python goes on with infinities, complex numbers and integers of any size, so every subexpression is checked for them.
const PYTHON = `
import ast, json, math, sys
from fractions import Fraction

names = {**vars(math), 'pow': pow, 'Fraction': Fraction}

def checked(node):
    parts = [checked(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if isinstance(getattr(node, 'op', None), ast.Pow) and all(type(part) is int for part in parts):
        if abs(parts[0]) > 1 and parts[1] > 15000:
            raise OverflowError
    value = eval(compile(ast.Expression(node), '', 'eval'), names)
    if type(value) is complex or type(value) is float and not math.isfinite(value):
        raise ValueError
    if type(value) is int and abs(value) >= 10**4300:
        raise OverflowError
    return value

def answer(expression):
    try:
        return repr(checked(ast.parse(expression, mode='eval').body))
    except (ArithmeticError, AttributeError, NameError, SyntaxError, TypeError, ValueError):
        return None

json.dump([answer(expression) for expression in json.load(sys.stdin)], sys.stdout)
`;

const template = (strings, ...parts) => fc.tuple(...parts).map((values) => String.raw(strings, ...values));
const between = (min, max) => fc.integer({ min, max });
const oneOf = (words) => fc.constantFrom(...words.split(' '));
const listOf = (item) => fc.array(item, { maxLength: 4 }).map((items) => items.join(', '));

const integer = fc.oneof(
  between(-12, 12),
  fc.bigInt({ min: -(2n ** 70n), max: 2n ** 70n }),
  template`(${between(2, 99)}**${between(20, 250)} + ${between(-9, 9)})`,
);
const decimal = template`${between(-999, 999)}.${between(0, 999)}`;
const float = fc.oneof(
  decimal,
  template`${between(-9, 9)}.5`,
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value.toExponential()),
  oneOf('0.0 -0.0 pi e'),
);
const number = fc.oneof(integer, float);
// These add without rounding, so the sum is the same whether or not Python compensates.
const summand = fc.oneof(between(-99, 99), template`${between(-999, 999)}/8`);

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 4 },
    number.map(String),
    template`${tie('tree')} ${oneOf('+ - * / // %')} ${tie('tree')}`,
    template`(${tie('tree')}) ${oneOf('+ - * / // %')} (${tie('tree')})`,
    template`${oneOf('- + abs round floor ceil sqrt radians degrees')}(${tie('tree')})`,
    template`round(${tie('tree')}, ${between(-5, 17)})`,
    template`${oneOf('min max')}(${tie('tree')}, ${tie('tree')})`,
  ),
}));

const exact = fc.oneof(
  { arbitrary: tree, weight: 6 },
  template`${number} ${oneOf('/ // %')} ${number}`,
  template`round(${number}, ${between(-330, 330)})`,
  template`pow(${integer}, ${between(-3, 500)}, ${integer})`,
  template`${oneOf('2 -2 (-2) 4 0.5 1 0')}**${oneOf('0 1 2 -1 -2 3')}**${oneOf('0 1 2 3')} ${oneOf('* // -')} 3`,
  template`${oneOf('sum min max')}([${listOf(summand)}])`,
  template`sum((${listOf(summand)}), ${summand})`,
  fc.string({ unit: oneOf('0 1 7 9 _ . e x b o + -'), minLength: 1, maxLength: 5 }).filter((text) => text !== '...'),
);

// These stay at the root of an expression, because arithmetic on them could magnify a last-digit difference.
const approximate = fc.oneof(
  template`${oneOf('sin cos tan exp log log10 log2')}(${tree})`,
  template`log(abs(${number}), ${number})`,
  template`pow(${float}, ${between(-9, 9)}.${between(1, 99)})`,
);

// The C library's pow is not always correctly rounded, so whole powers are held to Python's exact fractions.
const wholePower = fc.tuple(fc.oneof(decimal, between(-20, 20)), between(-330, 330)).map(([base, exponent]) => ({
  expression: `(${base} * 1.0)**${exponent}`,
  reference: `float(Fraction(${base})**${exponent})`,
}));

const comparison = fc.oneof(
  { arbitrary: exact.map((expression) => ({ expression })), weight: 6 },
  { arbitrary: approximate.map((expression) => ({ expression, ulps: 4 })), weight: 2 },
  wholePower,
);

function printedOrRefused(expression) {
  try {
    return printed(expression);
  } catch (error) {
    if (error instanceof ToolError) return null;
    throw error;
  }
}

function agree({ actual, expected, ulps }) {
  if (actual === expected) return true;
  if (!ulps || ![actual, expected].every((text) => text !== null && /[.e]/.test(text))) return false;
  const [left, right] = new BigInt64Array(Float64Array.of(Number(actual), Number(expected)).buffer);
  return Math.abs(Number(left - right)) <= ulps;
}

test('generated expressions give what Python gives', { timeout: 60_000 }, (context) => {
  const cases = fc.sample(comparison, { seed: 314159, numRuns: 6000 });
  const python = spawnSync('python3', ['-I', '-W', 'ignore', '-c', PYTHON], {
    input: JSON.stringify(cases.map(({ expression, reference }) => reference ?? expression)),
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  });
  if (python.error?.code === 'ENOENT') context.skip('python3 is not installed');
  expect(python.status, python.stderr).toBe(0);

  const answers = JSON.parse(python.stdout);
  const results = cases.map((item, index) => ({
    ...item,
    actual: printedOrRefused(item.expression),
    expected: answers[index],
  }));
  expect(results.filter((result) => !agree(result)).slice(0, 20)).toEqual([]);

  const share = (matches) => answers.filter(matches).length / cases.length;
  expect(share((answer) => answer !== null)).toBeGreaterThan(0.7);
  expect(share((answer) => /^-?\d+$/.test(answer))).toBeGreaterThan(0.15);
  expect(share((answer) => answer === null)).toBeGreaterThan(0.05);
});
