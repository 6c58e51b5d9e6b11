import { fastify } from 'fastify';
import { later } from './cleanup.ts';

/** A reply: some text, or calls. */
export type Line = string | { id: string; name: string; arguments: unknown }[];

const textOf = (content) => (typeof content === 'string' ? content : content.map((part) => part.text ?? '').join(''));
const usage = { input_tokens: 1, output_tokens: 1 };

/** For each route: a request's tools, its history as calls, results and anything else, and a reply's shape. */
const PROTOCOLS = {
  '/v1/chat/completions': {
    tools: ({ tools = [] }) => tools.map((tool) => tool.type === 'function' && tool.function),
    history: ({ messages }) =>
      messages.flatMap(({ role, tool_calls = [], tool_call_id, content }) =>
        role === 'tool' ? { answers: tool_call_id, content } : [{}, ...tool_calls.map(({ id }) => ({ asks: id }))],
      ),
    reply(line: Line) {
      const message =
        typeof line === 'string'
          ? { content: line }
          : {
              content: null,
              tool_calls: line.map(({ id, name, arguments: args }) => ({
                id,
                type: 'function',
                function: { name, arguments: JSON.stringify(args) },
              })),
            };
      const finish_reason = message.tool_calls ? 'tool_calls' : 'stop';
      return {
        object: 'chat.completion',
        created: 0,
        choices: [{ index: 0, finish_reason, message: { role: 'assistant', ...message } }],
      };
    },
  },
  '/v1/responses': {
    tools: ({ tools = [] }) => tools.map((tool) => tool.type === 'function' && tool),
    history: ({ input }) =>
      input.map(({ type, call_id, id, output }) => {
        if (type === 'function_call_output') return { answers: call_id, content: output };
        // A client may name a stored call instead of repeating it.
        if (type === 'item_reference' && id.startsWith('fc_')) return { asks: id.slice(3) };
        return type === 'function_call' ? { asks: call_id } : {};
      }),
    reply: (line: Line) => ({
      object: 'response',
      created_at: 0,
      status: 'completed',
      usage,
      output:
        typeof line === 'string'
          ? [
              {
                type: 'message',
                id: 'msg_1',
                role: 'assistant',
                content: [{ type: 'output_text', text: line, annotations: [] }],
              },
            ]
          : line.map(({ id, name, arguments: args }) => ({
              type: 'function_call',
              id: `fc_${id}`,
              call_id: id,
              name,
              arguments: JSON.stringify(args),
              status: 'completed',
            })),
    }),
  },
  '/v1/messages': {
    tools: ({ tools = [] }) => tools.map(({ name, input_schema }) => ({ name, parameters: input_schema })),
    history: ({ messages }) =>
      messages.flatMap(({ content }) => {
        const blocks = typeof content === 'string' ? [{}] : content;
        const entries = blocks.map((block) => {
          if (block.type === 'tool_use') return { asks: block.id };
          if (block.type !== 'tool_result') return {};
          return { answers: block.tool_use_id, content: block.content, isError: block.is_error };
        });
        // All the results must be in the one message that follows.
        return entries.some((entry) => 'asks' in entry) ? entries : [...entries, {}];
      }),
    reply: (line: Line) => ({
      type: 'message',
      role: 'assistant',
      usage,
      stop_reason: typeof line === 'string' ? 'end_turn' : 'tool_use',
      content:
        typeof line === 'string'
          ? [{ type: 'text', text: line }]
          : line.map(({ id, name, arguments: input }) => ({ type: 'tool_use', id, name, input })),
    }),
  },
};

function faultOfTools(tools) {
  const at = tools.findIndex(
    (tool, index) =>
      !/^[\w-]{1,64}$/.test(tool?.name ?? '') ||
      tools.findIndex((other) => other?.name === tool.name) < index ||
      tool.parameters?.type !== 'object' ||
      ['oneOf', 'anyOf', 'allOf'].some((keyword) => keyword in tool.parameters),
  );
  return at === -1 ? undefined : `tools[${at}] needs a name of its own and the schema of a plain object.`;
}

function faultOfHistory(history) {
  const open = new Set();
  for (const entry of [...history, {}]) {
    if ('asks' in entry) open.add(entry.asks);
    else if ('answers' in entry) {
      if (!open.delete(entry.answers)) return `The result for ${entry.answers} follows no such call.`;
    } else if (open.size > 0) return `No result follows the call ${[...open].join(', ')}.`;
  }
  return undefined;
}

/** Answers as OpenAI and Anthropic do, with one line of `script` for each request that they would accept. */
export async function scriptedModel(script: Line[]) {
  const requests = [];
  const server = fastify({ forceCloseConnections: true });
  for (const [path, protocol] of Object.entries(PROTOCOLS)) {
    server.post(path, async ({ body }, reply) => {
      const [tools, history, line] = [protocol.tools(body), protocol.history(body), script[requests.length]];
      const message =
        (body.model ? undefined : 'model is required.') ??
        faultOfTools(tools) ??
        faultOfHistory(history) ??
        (line === undefined ? 'The script has no more lines.' : undefined);
      if (message) return reply.code(400).send({ type: 'error', error: { type: 'invalid_request_error', message } });
      const results = history.filter((entry) => 'answers' in entry);
      requests.push({ path, body, tools, results: results.map((each) => ({ ...each, text: textOf(each.content) })) });
      return { id: `reply_${requests.length}`, model: body.model, ...protocol.reply(line) };
    });
  }
  const url = await server.listen({ host: '127.0.0.1', port: 0 });
  later(() => server.close());
  const env = {
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: 'unused',
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: 'unused',
    MODEL: 'scripted',
  };
  return { url, env, requests };
}
