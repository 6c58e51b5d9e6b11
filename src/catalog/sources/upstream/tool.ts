import { hash } from 'node:crypto';
import { type ContentBlock, textOf } from '../../../contract/content.ts';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { foreignSchema, withoutFormats } from '../../../schema/foreign.ts';
import { mapSchema } from '../../../schema/walk.ts';
import { child, objectOf } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { digest, parseJson } from '../../../base/text/json.ts';
import { approximate, changeLongNumbers } from '../../../base/text/numbers.ts';
import { suggest } from '../../../base/text/suggest.ts';
import type { RunContext, ToolContext } from '../../../sdk/context.ts';
import type { Tool } from '../../../sdk/define-tool.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import type { Answer } from './answer.ts';
import type { UpstreamSettings } from './settings.ts';

/** A tool as its server describes it. */
export interface Listed {
  /** Its name here. */
  name: string;
  definition: JsonObject & { name: string; inputSchema: JsonObject };
  digest: string;
  /** All that was listed, with its long numbers exact. In `definition` they are doubles. */
  exact: JsonObject;
}

/** What a tool needs of its server. */
export interface Host {
  readonly name: string;
  readonly instructions: string | undefined;
  /** Undefined while it can be called. */
  readonly fault: string | undefined;
  call(listed: Listed, args: JsonObject, ctx: RunContext, isSafe: boolean): Promise<Answer>;
  /** Asks the server anew. Undefined if it no longer has the tool. */
  digestOf(name: string): Promise<string | undefined>;
}

const [MAX_DEFINITION, MAX_DEPTH] = [256 * 1024, 64];

/** A legal name that depends on no other tool, so that a rule goes on meaning the same one. */
function nameHere(upstream: string, name: string): string {
  const whole = `${upstream}_${name}`;
  if (/^[\w-]{1,64}$/.test(whole)) return whole;
  return `${whole.replace(/[^\w-]/g, '_').slice(0, 55)}_${hash('sha256', JSON.stringify(name)).slice(0, 8)}`;
}

/** Throws if this is no tool. */
export function readListed(upstream: string, given: unknown): Listed {
  const json = JSON.stringify(approximate(given));
  if (json.length > MAX_DEFINITION) throw new Error(`its definition is longer than ${MAX_DEFINITION} characters`);
  const tool = parseJson(json, MAX_DEPTH);
  if (!isJsonObject(tool) || typeof tool.name !== 'string' || tool.name === '') throw new Error('it has no name');
  if (!isJsonObject(tool.inputSchema)) throw new Error('it has no inputSchema');
  if (child(tool.execution, 'taskSupport') === 'required') throw new Error('it runs only as an MCP task');
  const { name, title, description, inputSchema, outputSchema, annotations } = tool;
  const definition = { name, title, description, inputSchema, outputSchema, annotations };
  return { name: nameHere(upstream, name), definition, digest: digest(definition), exact: objectOf(given) };
}

/** The schema as it enters the tool's fingerprint. Held calls and grants are stored with that, so this must never change. */
export function fingerprinted(schema: JsonObject): JsonObject {
  return mapSchema(
    { type: 'object', ...schema },
    ({ secret: _secret, aliases: _aliases, pattern, patternProperties, ...node }) => ({
      ...node,
      ...(typeof pattern === 'string' && {
        description: [node.description, `(pattern: ${pattern})`].filter(Boolean).join(' '),
      }),
      ...(patternProperties !== undefined && { additionalProperties: true }),
    }),
  );
}

export function upstreamTool(host: Host, settings: UpstreamSettings, listed: Listed): Tool {
  const { risks, risk: usual, command, args, cwd, url, timeout_seconds: timeoutSeconds } = settings;
  const [{ name, title, description }, { inputSchema, outputSchema }] = [listed.definition, listed.exact];
  const risk = Object.entries(risks).find(([key]) => key === name || key === listed.name)?.[1] ?? usual;
  const schema = foreignSchema(objectOf(inputSchema));
  const shown = new WeakMap<ToolContext, ContentBlock[]>();
  return {
    name: listed.name,
    category: host.name,
    description:
      [description, title, name].find((text): text is string => typeof text === 'string' && text !== '') ?? name,
    inputSchema: schema,
    ...(isJsonObject(outputSchema) &&
      outputSchema.type === 'object' && { outputSchema: withoutFormats(foreignSchema(outputSchema)) }),
    risk,
    version: listed.digest,
    target: digest({ command, args, cwd: command && cwd, url }),
    timeoutSeconds,
    available: () => host.fault ?? true,
    // A server need not announce a change, so it is asked when a call is held, and again just before that runs.
    preview: async (given) => ({
      text: [`Calls ${JSON.stringify(name)} on the MCP server ${host.name}.`, ...doubtsAbout(given, schema)].join('\n'),
      fingerprint: (await host.digestOf(listed.name)) ?? 'gone',
    }),
    async run(given, ctx): Promise<unknown> {
      const { isError, data, blocks } = await host.call(listed, given, ctx, risk === 'safe');
      const doubts = doubtsAbout(given, schema).map((text): ContentBlock => ({ type: 'text', text }));
      // Servers give any exception in this way, including one that came after the effect.
      if (isError)
        throw new ToolError([...blocks, ...doubts].map(textOf).join('\n'), { mayHaveActed: risk !== 'safe' });
      shown.set(ctx, [...doubts, ...(blocks.length > 0 ? blocks : [{ type: 'text' as const, text: 'Done.' }])]);
      return data;
    },
    present: (_data, _given, ctx) => shown.get(ctx) ?? [],
  };
}

const MAX_DOUBTS = 5;

/** Arguments that are valid, and so are sent, but may not be what was meant. */
function doubtsAbout(given: JsonObject, { properties }: JsonObject): string[] {
  const names = Object.keys(objectOf(properties));
  const unlisted = Object.keys(given).filter((name) => child(properties, name) === undefined);
  const doubts = unlisted.slice(0, MAX_DOUBTS).flatMap((name) => {
    const hint = suggest(name.slice(0, 100), names);
    return hint ? `[The tool does not list the argument ${quote(name)}, and may ignore it${hint}]` : [];
  });
  changeLongNumbers(given, (number) => {
    // Few long numbers are, by chance, exactly what a program that had rounded one would write.
    if (/^-?\d+$/.test(number.digits) && String(Number(number.digits)) === number.digits && doubts.length < MAX_DOUBTS)
      doubts.push(`[${number.digits} may have been rounded on its way here. If so, give its digits as a string.]`);
    return number;
  });
  return doubts;
}
