import { isUtf8 } from 'node:buffer';
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { CallRequest } from '../../contract/call.ts';
import type { ToolDetail } from '../../contract/catalog.ts';
import { messageOf } from '../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { child } from '../../base/values.ts';
import { quote } from '../../base/text/cut.ts';
import { readExactly } from '../../base/text/numbers.ts';
import { suggest } from '../../base/text/suggest.ts';
import type { ConnectFlags } from '../connect.ts';
import { CommandError } from '../exit.ts';

export type Parameter = ToolDetail['parameters'][number];

export interface CallFlags extends ConnectFlags {
  args?: string;
  session?: string;
  attributes?: string;
}

export function flagOf(name: string): string {
  return `--${name
    .replace(/(?<=[a-z\d])[A-Z]/g, '-$&')
    .replaceAll('_', '-')
    .toLowerCase()}`;
}

const mistake = (message: string): CommandError => new CommandError('usage', message);

/** The server has the limit on depth. */
function parsed(json: string): unknown {
  try {
    return readExactly(json, Number.POSITIVE_INFINITY);
  } catch {
    return undefined;
  }
}

/** `given` is JSON, `@FILE`, or `-` for stdin. */
export async function objectFrom(flag: string, given: string): Promise<JsonObject> {
  const reading = given === '-' ? buffer(process.stdin) : given.startsWith('@') ? readFile(given.slice(1)) : given;
  const json = await Promise.resolve(reading).catch((error: unknown) => {
    throw mistake(`Cannot read ${flag} ${given}: ${messageOf(error)}.`);
  });
  // Decoding would put U+FFFD in the place of each byte that it does not know, and the tool would run with that.
  if (typeof json !== 'string' && !isUtf8(json)) throw mistake(`${flag} ${given} is not UTF-8 text. Save it as UTF-8.`);
  const value = parsed(json.toString().trim());
  if (isJsonObject(value)) return value;
  const example = flag === '--attributes' ? '{"customer": "c-1"}' : '{"path": "a.txt"}';
  throw mistake(`${flag} takes a JSON object, such as '${example}'. Mind the shell's quotes.`);
}

/** Numbers stay text, which the server converts by the schema only where nothing is lost. */
export function valueOf(
  { name, type }: Parameter,
  given: string,
  tools: readonly ToolDetail[],
  earlier?: unknown,
): unknown {
  const json = /^\s*[[{]/.test(given) ? parsed(given) : undefined;
  if (type === 'array') {
    const schemas = tools.map((tool) => child(child(tool.json_schema.properties, name), 'items'));
    const holdsText = schemas.some((items) => child(items, 'type') === 'string');
    const items = Array.isArray(json) ? json : [holdsText ? given : (json ?? given)];
    return [...(Array.isArray(earlier) ? earlier : []), ...items];
  }
  if (type === 'object' && !isJsonObject(json)) throw mistake(`${flagOf(name)} takes a JSON object.`);
  if (type === 'boolean' && /^(?:true|false)$/.test(given)) return given === 'true';
  return type === 'object' || type === 'any' ? (json ?? given) : given;
}

/** Reads flags by the schemas of `tools`, of which the first to know a name decides its type. */
function argumentsFrom(words: readonly string[], tools: readonly ToolDetail[]): JsonObject {
  const parameters = tools.flatMap((tool) => tool.parameters);
  const named = (flag: string): Parameter | undefined =>
    parameters.find(({ name }) => `--${name}` === flag) ??
    parameters.find(({ name }) => flagOf(name) === flagOf(flag.slice(2)));
  const isOpen = tools.some((tool) => tool.json_schema.additionalProperties);
  const values = new Map<string, unknown>();
  const rest = words.filter((word) => word !== '--');
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, flag, attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (flag === undefined)
      throw mistake(`${quote(word)} follows no flag. Write --NAME VALUE, and quote a value with spaces.`);
    const negated = named(flag) || attached !== undefined ? undefined : named(flag.replace(/^--no-/, '--'));
    const extra = { name: flag.slice(2), type: 'any', description: '', required: false, default: null, enum: null };
    const parameter = named(flag) ?? (negated?.type === 'boolean' ? negated : isOpen ? extra : undefined);
    if (parameter === undefined) {
      const hint = suggest(
        flag,
        parameters.map(({ name }) => flagOf(name)),
      );
      throw mistake(
        `${flag} is no flag of ${tools.map(({ name }) => name).join(' or ')}${hint || `. See "toolbooth run ${tools[0]?.name} --help".`}`,
      );
    }
    const { name, type } = parameter;
    if (values.has(name) && type !== 'array') throw mistake(`${flag} is given twice.`);
    const isBare = type === 'boolean' && (negated !== undefined || !/^(?:true|false)$/.test(rest[0] ?? ''));
    const isFlagNext = rest[0]?.startsWith('--') && named(rest[0].replace(/=.*/s, '')) !== undefined;
    const given = attached ?? (isBare ? String(negated === undefined) : isFlagNext ? undefined : rest.shift());
    if (given === undefined) throw mistake(`${flag} needs a value. Write ${flag}=VALUE if that looks like a flag.`);
    values.set(name, valueOf(parameter, given, tools, values.get(name)));
  }
  return Object.fromEntries(values);
}

/** A flag beats the same name in --args. */
export async function allArguments(
  tools: readonly ToolDetail[],
  words: readonly string[],
  { args }: CallFlags,
): Promise<JsonObject> {
  const flagged = argumentsFrom(words, tools);
  return args === undefined ? flagged : { ...(await objectFrom('--args', args)), ...flagged };
}

export async function requestOf(tool: ToolDetail, words: readonly string[], flags: CallFlags): Promise<CallRequest> {
  return {
    name: tool.name,
    arguments: await allArguments([tool], words, flags),
    session_id: flags.session,
    attributes: flags.attributes === undefined ? undefined : await objectFrom('--attributes', flags.attributes),
  };
}
