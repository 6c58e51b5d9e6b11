import { LABEL_PATTERN } from '../contract/fields.ts';
import { quote } from '../base/text/cut.ts';
import { type Shape, typeOf } from './shapes.ts';
import { listOf } from '../base/values.ts';

export type Path = readonly (string | number)[];

export interface Fault {
  path: Path;
  /** The value that came, if the message should begin with it. */
  got?: { value: unknown };
  problem: string;
}

/** More than this helps nobody, and hostile input could otherwise make millions. */
export const MAX_FAULTS = 20;

const TYPE_NAMES = {
  null: 'null',
  boolean: 'a boolean',
  integer: 'an integer',
  number: 'a number',
  string: 'a string',
  array: 'an array',
  object: 'an object',
};

const BOUNDS: Record<string, (bound: string) => string> = {
  minimum: (bound) => `at least ${bound}`,
  exclusiveMinimum: (bound) => `above ${bound}`,
  maximum: (bound) => `at most ${bound}`,
  exclusiveMaximum: (bound) => `below ${bound}`,
  multipleOf: (bound) => `a multiple of ${bound}`,
  minLength: (bound) => (bound === '1' ? 'not empty' : `at least ${bound} characters`),
  maxLength: (bound) => `at most ${bound} characters`,
  minItems: (bound) => (bound === '1' ? 'not empty' : `at least ${bound} items`),
  maxItems: (bound) => `at most ${bound} items`,
  format: (format) => (format === 'date-time' ? 'a time such as 2030-01-31T12:00:00Z' : `in ${format} format`),
  pattern: (pattern) => (pattern === LABEL_PATTERN ? 'with no control characters' : `matching ${pattern}`),
};

/** What the shapes accept, in words: `an integer (at least 1) or null`. */
export function describeShapes(shapes: readonly Shape[]): string {
  return [...new Set(shapes.map(describeShape))].join(' or ') || 'nothing';
}

function describeShape(shape: Shape): string {
  if (shape.values !== undefined) {
    const shown = shape.values.slice(0, 30).map((value) => JSON.stringify(value));
    const more = shape.values.length > shown.length ? ', ...' : '';
    return `${shown.length > 1 ? 'one of ' : ''}${shown.join(', ')}${more}`;
  }
  const types = [...shape.types].filter((type) => type !== 'integer' || !shape.types.has('number'));
  const bounds = Object.entries(BOUNDS).flatMap(([keyword, words]) => {
    const bound = shape.keyword(keyword);
    const isStated =
      typeof bound === 'string' || (typeof bound === 'number' && (bound !== 0 || keyword !== 'minLength'));
    return isStated ? [words(String(bound))] : [];
  });
  const [example] = listOf(shape.keyword('pattern') && shape.keyword('examples'));
  if (example !== undefined) bounds.push(`such as ${JSON.stringify(example)}`);
  const kinds = types.length === 6 ? 'any value' : types.map((type) => TYPE_NAMES[type]).join(' or ');
  return bounds.length > 0 ? `${kinds} (${bounds.join(', ')})` : kinds;
}

/** `edits[2].old_text` */
export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\w$-]{1,80}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

/** `limit: got "5 apples"; expected an integer`. Where `mayQuote` says no, only the value's type is named. */
export function formatFault({ path, got, problem }: Fault, mayQuote: (path: Path) => boolean = () => true): string {
  const where = path.length > 0 ? `${formatPath(path)}: ` : '';
  if (got === undefined) return where + problem;
  const { value } = got;
  let came: string = TYPE_NAMES[typeOf(value)];
  if (typeof value !== 'object' && mayQuote(path))
    came = typeof value === 'string' ? quote(value) : JSON.stringify(value);
  return `${where}got ${came}; ${problem}`;
}
