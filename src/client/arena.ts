import type { Envelope } from '../contract/call.ts';
import type { ToolDetail } from '../contract/catalog.ts';
import { codeOf, messageOf, NoAnswerError } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import type { Client } from './client.ts';
import type { Abortable } from './transport.ts';

export interface Contestant {
  tool_name: string;
  /** Those of the arguments that it takes. */
  arguments: JsonObject;
  ignored: string[];
  /** The first that did not succeed, or else the last. Null if the server refused the request. */
  call: Envelope | null;
  runs: number;
  median_ms: number | null;
  /** Why it ran fewer times than was asked. */
  note: string | null;
}

export interface ArenaOptions extends Abortable {
  /** Names this comparison. If an answer is lost it throws, and a repeat under the same name runs no call twice. */
  attempt?: string;
}

function namesIn({ parameters, form_schema: schema }: ToolDetail): unknown[] {
  const declared = isJsonObject(schema.properties) ? Object.values(schema.properties) : [];
  return [
    ...parameters.map(({ name }) => name),
    ...declared.flatMap((each) => (isJsonObject(each) ? each.aliases : [])),
  ];
}

/** Gives each tool the arguments that it takes, one tool after another. Only a call that is safe and allowed is repeated. */
export async function runArena(
  client: Client,
  names: readonly string[],
  given: JsonObject,
  rounds: number,
  { signal, attempt }: ArenaOptions = {},
): Promise<Contestant[]> {
  const tools = await Promise.all([...new Set(names)].map((name) => client.getTool(name, { signal })));
  const contestants: Contestant[] = [];
  for (const [at, tool] of tools.entries()) {
    const { name } = tool;
    const takes = (key: string): boolean =>
      Boolean(tool.json_schema.additionalProperties) || namesIn(tool).includes(key);
    const request = { name, arguments: Object.fromEntries(Object.entries(given).filter(([key]) => takes(key))) };
    const calls: Envelope[] = [];
    let note: string | null = null;
    try {
      const { decision, risk } = await client.check(request, { signal });
      const isSafe = decision === 'allow' && risk === 'safe';
      do
        calls.push(
          await client.execute(request, { signal, idempotencyKey: attempt && `${attempt}.${at}.${calls.length}` }),
        );
      while (isSafe && calls.length < rounds && calls.at(-1)?.success);
      if (calls.length < rounds && risk !== null && risk !== 'safe')
        note = `It is rated ${risk}, so it was not repeated.`;
    } catch (error) {
      signal?.throwIfAborted();
      const isInDoubt = error instanceof NoAnswerError || codeOf(error) === 'idempotency_key_reused';
      if (attempt !== undefined && isInDoubt) throw error;
      note = messageOf(error);
    }
    const times = calls.flatMap((call) => call.execution_time_ms ?? []).sort((a, b) => a - b);
    contestants.push({
      tool_name: name,
      arguments: request.arguments,
      ignored: Object.keys(given).filter((key) => !takes(key)),
      call: calls.at(-1) ?? null,
      runs: calls.length,
      median_ms: times[Math.floor((times.length - 1) / 2)] ?? null,
      note,
    });
  }
  return contestants;
}
