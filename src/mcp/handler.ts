import { createMcpHandler } from '@modelcontextprotocol/server';
import { type McpTools, mcpServers } from './server.ts';
import { answerPlain, plainCallOf } from './shortcut.ts';
import { type McpParts, type McpVisit, toolsOf } from './tools.ts';

export interface McpRequest extends McpVisit {
  /** Those that the protocol reads. */
  headers: Record<string, string>;
  body: unknown;
  signal: AbortSignal;
}

/** A string is JSON, to be sent with status 200. */
export type McpHandler = (request: McpRequest) => Promise<Response | string>;

/** Serves both revisions of the protocol with no sessions, so any replica can take any request. */
export function createHandler(parts: McpParts): McpHandler {
  const serverFor = mcpServers();
  const toolsFor = new WeakMap<Request, McpTools>();
  const { fetch } = createMcpHandler(
    ({ requestInfo }) => {
      const tools = requestInfo && toolsFor.get(requestInfo);
      if (tools === undefined) throw new Error('A request reached the MCP server with no caller');
      return serverFor(tools);
    },
    { onerror: (error) => parts.replica.log.debug({ err: error }, 'An MCP request was refused') },
  );
  return (given) => {
    const { headers, body, signal } = given;
    const tools = toolsOf(parts, given);
    const plain = plainCallOf(headers, body);
    if (plain)
      return answerPlain(
        plain,
        tools.call({ name: plain.name, arguments: plain.arguments, signal, onProgress: undefined }),
      );
    const request = new Request('http://localhost/mcp', { method: 'POST', headers, signal });
    toolsFor.set(request, tools);
    return fetch(request, { parsedBody: body });
  };
}
