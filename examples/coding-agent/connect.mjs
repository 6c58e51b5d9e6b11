// Two ways to reach Toolbooth, with one shape. `call` waits for any approval, and gives the text that a model would read.
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { createClient } from 'toolbooth/client';

/** Uses a server that is running. The session id is what ties the calls to one draft. */
export async function overHttp() {
  const booth = createClient({ url: process.env.TOOLBOOTH_URL, key: process.env.TOOLBOOTH_AGENT_KEY });
  const { tools, instructions } = await booth.schemas('anthropic');
  const sessionId = crypto.randomUUID();
  return {
    instructions,
    tools: tools.map(({ name }) => name),
    async call(name, args) {
      const { status, output } = await booth.execute({ name, arguments: args }, { sessionId, wait: Infinity });
      return { status, text: output };
    },
    close: async () => {},
  };
}

/** Starts `toolbooth mcp` with these flags, as an editor would. That starts a server too, if none is running. */
export async function overMcp(flags) {
  const cli = fileURLToPath(new URL('cli/main.js', import.meta.resolve('toolbooth')));
  const client = new Client({ name: 'coding-agent', version: '1' });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [cli, 'mcp', ...flags], env: process.env }),
  );
  return {
    instructions: client.getInstructions(),
    tools: (await client.listTools()).tools.map(({ name }) => name),
    async call(name, args) {
      const first = await client.callTool({ name, arguments: args });
      const { id, status = 'failed' } = first._meta?.['toolbooth/call'] ?? {};
      let answer = { status, text: textOf(first) };
      // MCP clients give up on a slow request, so the server answers early for a call that is still open.
      while (['pending', 'queued', 'running'].includes(answer.status)) {
        const text = textOf(await client.callTool({ name: 'wait_for_call', arguments: { id } }));
        // The wait itself succeeds. The status of the call is in its first line, as in "[apply_draft: pending]".
        answer = { status: /^\[\w+: (\w+)\]/.exec(text)?.[1] ?? 'failed', text };
      }
      return answer;
    },
    close: () => client.close(),
  };
}

const textOf = ({ content }) => content.map(({ text }) => text).join('\n');
