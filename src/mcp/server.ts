import { type CallToolResult, type ListToolsResult, Server, type ServerOptions } from '@modelcontextprotocol/server';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/server/validators/ajv';
import type { JsonObject } from '../contract/fields.ts';
import { VERSION } from '../base/package.ts';
import type { Progress } from '../sdk/context.ts';

export interface McpCall {
  name: string;
  arguments: JsonObject | undefined;
  /** Aborts when the client gives up. That ends the wait, not the call. */
  signal: AbortSignal;
  /** Present if the client asked for progress. */
  onProgress: ((progress: Progress) => void) | undefined;
}

/** One caller's tools. */
export interface McpTools {
  list(): Promise<ListToolsResult['tools']> | ListToolsResult['tools'];
  /** What upstream servers say about using them. */
  instructions(): string | undefined;
  call(call: McpCall): Promise<CallToolResult>;
}

export const IDENTITY = { name: 'toolbooth', version: VERSION };

/** Makes the SDK's servers, of which each serves one request or one connection. */
export function mcpServers(): (tools: McpTools) => Server {
  const options: ServerOptions = {
    capabilities: { tools: { listChanged: true } },
    // The list depends on the key, and on which upstream servers are there.
    cacheHints: { 'tools/list': { ttlMs: 0, cacheScope: 'private' } },
    jsonSchemaValidator: new AjvJsonSchemaValidator(),
  };
  return (tools) => {
    const server = new Server(IDENTITY, { ...options, instructions: tools.instructions() });
    server.setRequestHandler('tools/list', async () => ({ tools: await tools.list() }));
    server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
      const progressToken = params._meta?.progressToken;
      let isOpen = true;
      const onProgress = (progress: Progress): void => {
        if (!isOpen || progressToken === undefined) return;
        // The client may have gone.
        mcpReq.notify({ method: 'notifications/progress', params: { progressToken, ...progress } }).catch(() => {});
      };
      try {
        return await tools.call({
          name: params.name,
          arguments: params.arguments,
          signal: mcpReq.signal,
          onProgress: progressToken === undefined ? undefined : onProgress,
        });
      } finally {
        isOpen = false;
      }
    });
    return server;
  };
}
