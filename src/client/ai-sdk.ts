import { jsonSchema, type Tool } from 'ai';
import type { Envelope } from '../contract/call.ts';
import { endsTurn, type RemoteTool, remoteTools, type ToolsOptions } from './adapter.ts';
import type { Client } from './client.ts';

export type { ToolsOptions };

/** The caller's catalog as the AI SDK's `tools`. The `output` of each tool result is the call's envelope. */
export async function loadTools(
  client: Client,
  options: ToolsOptions = {},
): Promise<Record<string, Tool<unknown, Envelope>>> {
  return Object.fromEntries((await remoteTools(client, options)).map((remote) => [remote.name, toolOf(remote)]));
}

/** For `stopWhen`: whether a call of the last step has `ends_turn`. */
export function hasEndedTurn({
  steps,
}: {
  steps: readonly { toolResults: readonly { output: unknown }[] }[];
}): boolean {
  return steps.at(-1)?.toolResults.some(({ output }) => endsTurn(output)) ?? false;
}

function toolOf({ description, parameters, strict, call, present }: RemoteTool): Tool<unknown, Envelope> {
  return {
    description,
    strict,
    // With no `validate`, the SDK hands on whatever the model wrote.
    inputSchema: jsonSchema(parameters),
    execute: async (input, { toolCallId, abortSignal }) => concealed(await call(input, toolCallId, abortSignal)),
    toModelOutput({ output }) {
      const { text, images } = present(output);
      if (!output.success) return { type: 'error-text', value: text };
      if (images.length === 0) return { type: 'text', value: text };
      const parts = images.map(({ data, mimeType }) => ({ type: 'image-data' as const, data, mediaType: mimeType }));
      return { type: 'content', value: [{ type: 'text', text }, ...parts] };
    },
  };
}

/**
 * The SDK streams a tool's result to the browser, and `convertToModelMessages` gives all of it to the model in the next
 * turn unless it is handed the tools. So what `output` does not show can be read by name, but is left out of JSON and copies.
 */
function concealed(envelope: Envelope): Envelope {
  const { data, output } = envelope;
  const isShown = data === null || data === output || JSON.stringify(data) === output;
  return Object.defineProperties(envelope, { data: { enumerable: isShown }, metadata: { enumerable: false } });
}
