import type { ToolDetail } from '../../contract/catalog.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { hanging, linesOf } from '../terminal/layout.ts';
import { bold, dim, type StyledLine } from '../terminal/text.ts';
import { coloured } from '../terminal/words.ts';
import { flagOf, type Parameter } from './arguments.ts';

function inShell(value: unknown): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** The flags that would give these arguments. What no flag can hold goes into --args. */
export function flagsFor(args: JsonObject, taken: readonly string[]): string[] {
  const entries = Object.entries(args);
  const isAwkward = ([name, value]: [string, unknown]): boolean =>
    taken.includes(flagOf(name)) || value === null || (typeof value === 'string' && /^--|\p{Cc}/u.test(value));
  const flags = entries
    .filter((entry) => !isAwkward(entry))
    .map(([name, value]) => (value === true ? flagOf(name) : `${flagOf(name)} ${inShell(value)}`));
  const awkward = entries.filter(isAwkward);
  return [...flags, ...(awkward.length > 0 ? [`--args ${inShell(Object.fromEntries(awkward))}`] : [])];
}

function termOf({ name, type }: Parameter, taken: readonly string[]): string {
  if (taken.includes(flagOf(name))) return `"${name}" in --args`;
  if (type === 'boolean') return flagOf(name).replace('--', '--[no-]');
  return `${flagOf(name)} <${type === 'object' ? 'json' : type === 'array' ? 'item' : type === 'any' ? 'value' : type}>`;
}

function notesOf(parameter: Parameter): string {
  const notes = [
    parameter.required && 'required',
    parameter.enum && `one of ${parameter.enum.map(inShell).join(', ')}`,
    parameter.default !== null && `default: ${JSON.stringify(parameter.default)}`,
    parameter.type === 'array' && 'repeat it, or give a JSON array',
  ].filter(Boolean);
  return notes.length > 0 ? `(${notes.join('; ')})` : '';
}

/** Broken where a shell would join it again, so that it can be copied. */
function commandLines(parts: readonly string[], columns: number): StyledLine[] {
  const whole = parts.join(' ');
  return whole.length <= columns ? [[whole]] : linesOf(parts.join(' \\\n    '));
}

/** `taken` are the flags of `run` itself. */
export function helpOf(tool: ToolDetail, taken: readonly string[], columns: number): StyledLine[] {
  const terms = tool.parameters.map((parameter) => termOf(parameter, taken));
  const width = Math.max(0, ...terms.map((term) => term.length)) + 4;
  const required = tool.parameters.filter((each) => each.required);
  const sample = Object.fromEntries(required.map((each) => [each.name, each.enum?.[0] ?? each.type.toUpperCase()]));
  const examples = tool.examples.length > 0 ? tool.examples.map((each) => each.arguments) : [sample];
  return [
    [`Usage: toolbooth run ${tool.name} [flags]`],
    [],
    ...linesOf(tool.description).flatMap((line) => hanging('  ', '  ', line, columns)),
    [dim('  Usual risk: '), coloured(tool.risk)],
    [],
    [bold(terms.length > 0 ? 'Flags:' : 'It takes no arguments.')],
    ...tool.parameters.flatMap((each, at) => {
      const about = each.description === '' ? [] : [each.description.replace(/\s+/g, ' '), ' '];
      return hanging(`  ${terms[at]}`.padEnd(width), ' '.repeat(width), [...about, dim(notesOf(each))], columns);
    }),
    [],
    [bold(examples.length > 1 ? 'Examples:' : 'Example:')],
    ...examples.flatMap((each) => commandLines([`  toolbooth run ${tool.name}`, ...flagsFor(each, taken)], columns)),
    [],
    [dim('"toolbooth run --help" has the flags that every tool takes.')],
  ];
}
