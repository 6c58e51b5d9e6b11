import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, fromJsonSchema, McpServer } from '@modelcontextprotocol/server';
import { portOf } from '../bench/support/port.ts';
import { objectOf } from '../src/base/values.ts';

export interface Effect {
  memo: string;
  callId: string;
  customer: string;
  cents: number;
  at: number;
}

export interface Witness {
  url: string;
  effects: Effect[];
  /** Breaks every connection, including those whose effect has happened and is not answered yet. */
  hangUp(): void;
}

/** Long enough for a fault to find tools in mid-run. */
const ANSWER_MS = 25;

const PAYMENT = {
  type: 'object',
  required: ['memo', 'amount', 'customer'],
  properties: { memo: { type: 'string' }, amount: { type: 'number' }, customer: { type: 'string' } },
} as const;

const DOCUMENT = JSON.stringify({
  openapi: '3.1.0',
  info: { title: 'Bank', version: '1' },
  paths: {
    '/payments': {
      post: {
        operationId: 'send',
        requestBody: { required: true, content: { 'application/json': { schema: PAYMENT } } },
      },
    },
  },
});

function mcpServer(): ReturnType<typeof toNodeHandler> {
  const inputSchema = fromJsonSchema(PAYMENT);
  return toNodeHandler(
    createMcpHandler(() => {
      const server = new McpServer({ name: 'till', version: '1' });
      server.registerTool('ring', { inputSchema }, () => ({ content: [{ type: 'text', text: 'done' }] }));
      return server;
    }),
  );
}

/**
 * Stands for the outside world: a service with an OpenAPI document, and an MCP server. It notes every payment, and shares nothing
 * with the replicas or their database.
 */
export async function startWitness(): Promise<Witness> {
  const effects: Effect[] = [];
  const serveMcp = mcpServer();

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (request.url === '/openapi.json') return response.end(DOCUMENT);
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = objectOf(await json(request));
    const isMcp = request.url === '/mcp';
    const { memo, amount, customer } = isMcp ? objectOf(objectOf(body.params).arguments) : body;
    if (typeof memo === 'string') {
      // The service declines one payment in ten, which gives its charge back.
      if (!isMcp && memo.endsWith('4')) return response.writeHead(402).end('It was declined.');
      const [callId, cents] = [String(request.headers['idempotency-key']), Math.round(100 * Number(amount))];
      effects.push({ memo, callId, customer: String(customer), cents, at: Date.now() });
      await sleep(ANSWER_MS);
    }
    return isMcp ? serveMcp(request, response, body) : response.end('done');
  }

  // A replica that is killed can leave a request half sent.
  const server = createServer((request, response) => void answer(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${portOf(server)}`, effects, hangUp: () => server.closeAllConnections() };
}
