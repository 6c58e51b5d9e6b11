import {
  type CelFunc,
  type CelInput,
  CelScalar,
  celEnv,
  celFunc,
  celUint,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  parse,
  plan,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { messageOf } from '../../contract/errors.ts';
import { LongNumber } from '../../contract/long-number.ts';
import { suggest } from '../../base/text/suggest.ts';
import { type Expr, literalOf, walk } from './syntax.ts';

// This module takes a tenth of a second to load, so it is imported only where there is an expression.

const { DOUBLE, INT } = CelScalar;
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '_+_': (a, b) => a + b,
  '_-_': (a, b) => a - b,
  '_*_': (a, b) => a * b,
  '_/_': (a, b) => a / b,
  '_%_': (a, b) => a % b,
};

/** A JSON number is a double and `2` is an int, which plain CEL refuses to multiply. */
const MIXED: CelFunc[] = Object.entries(ARITHMETIC).flatMap(([name, apply]) => [
  celFunc(name, [DOUBLE, INT], DOUBLE, (a, b) => apply(a, Number(b))),
  celFunc(name, [INT, DOUBLE], DOUBLE, (a, b) => apply(Number(a), b)),
  celFunc(name, [DOUBLE, DOUBLE], DOUBLE, apply),
]);

const ENVIRONMENT = celEnv({ funcs: [...strings, ...MIXED] });
const FUNCTIONS = new Set([...ENVIRONMENT.funcs].map(({ name }) => name));
const TYPES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];

export type Bindings = Record<string, CelInput>;

/** Throws an error whose message says what is wrong, if the text does not parse or has a name that is not known. */
export function parseExpression(source: string, variables: readonly string[]): Expr {
  let expr: Expr | undefined;
  try {
    expr = parse(source).expr;
  } catch (error) {
    throw new Error(`is not valid CEL (${messageOf(error).replace(/^<input>:/, 'at ')})`);
  }
  walk(expr, ({ exprKind: kind }, bound) => {
    if (kind.case === 'callExpr') checkConstant(kind.value.function, kind.value.args.map(literalOf).at(-1));
    if (kind.case === 'identExpr' && ![...variables, ...bound, ...TYPES].includes(kind.value.name)) {
      throw new Error(
        `unknown name "${kind.value.name}"${suggest(kind.value.name, variables) || `; use ${variables.join(', ')}`}`,
      );
    }
    if (kind.case === 'callExpr' && /^[a-z]/i.test(kind.value.function) && !FUNCTIONS.has(kind.value.function)) {
      throw new Error(`unknown function "${kind.value.function}"${suggest(kind.value.function, FUNCTIONS)}`);
    }
  });
  if (expr === undefined) throw new Error('is empty');
  return expr;
}

/** A pattern, a time or a zone that is malformed would fail on every call, so each is tried once. */
function checkConstant(name: string, argument: unknown): void {
  const trials: Record<string, string> = {
    matches: '"".matches(it)',
    timestamp: 'timestamp(it)',
    duration: 'duration(it)',
  };
  const trial = /^get[A-Z]/.test(name) ? 'timestamp(0).getHours(it)' : trials[name];
  if (typeof argument !== 'string' || typeof trial !== 'string') return;
  const result = plan(ENVIRONMENT, parse(trial))({ it: argument });
  if (isCelError(result)) throw new Error(`${name}() cannot take ${JSON.stringify(argument)} (${result.message})`);
}

/** The result is JSON, or an Error. */
export function evaluatorOf(expr: Expr): (bindings: Bindings) => unknown {
  const evaluate = plan(ENVIRONMENT, expr);
  return (bindings) => {
    const result = evaluate(bindings);
    return isCelError(result) ? new Error(result.message) : fromCel(result);
  };
}

/** Objects become maps. Left as they are, one with a key such as `$typeName` or `constructor` would be taken for something else. */
export function toCel(value: unknown): CelInput {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') return value;
  if (typeof value !== 'object' || value === null) return null;
  if (value instanceof LongNumber) return ofLongNumber(value);
  if (value instanceof Date) return timestampFromDate(value);
  return Array.isArray(value)
    ? value.map(toCel)
    : new Map(Object.entries(value).map(([key, item]) => [key, toCel(item)]));
}

/** An id of up to 64 bits is compared exactly, however it is written. CEL has only doubles for any other number. */
function ofLongNumber({ digits }: LongNumber): CelInput {
  const size = Math.abs(Number(digits));
  if (size <= Number.MAX_SAFE_INTEGER || size > 2 ** 64) return Number(digits);
  const [, sign, units = '', fraction = '', exponent = '0'] = /^(-?)(\d+)\.?(\d*)e?(.+)?$/i.exec(digits) ?? [];
  const length = units.length + Number(exponent);
  const whole = BigInt(sign + (units + fraction).padEnd(length, '0').slice(0, length));
  if (BigInt.asIntN(64, whole) === whole) return whole;
  return BigInt.asUintN(64, whole) === whole ? celUint(whole) : Number(digits);
}

function fromCel(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (isCelUint(value)) return Number(value.value);
  if (isCelList(value)) return [...value].map(fromCel);
  if (isCelMap(value))
    return Object.fromEntries([...value].map(([key, item]) => [String(fromCel(key)), fromCel(item)]));
  return typeof value === 'object' && value !== null ? new Error('gives a value that JSON cannot hold') : value;
}
