import type { FastifyRequest } from 'fastify';
import { type TSchema, Type } from 'typebox';
import { ViewSchema } from '../../contract/catalog.ts';
import type { McpHandler } from '../../mcp/handler.ts';
import { unmarkText } from '../../base/text/numbers.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';
import { untilGone } from '../envelope.ts';
import { exchangeOf } from '../exchange.ts';
import { FramingHeaders, framingOf } from '../framing.ts';
import { whenThereIsRoom } from '../stored.ts';
import { streamOf } from '../streams.ts';

const answers: Record<number, TSchema> = {
  200: Type.Unknown({ description: 'A JSON-RPC answer, or a stream of events that ends with one.' }),
};

const schema = {
  tags: ['Calls'],
  operationId: 'mcp',
  summary: 'The Model Context Protocol, over streamable HTTP',
  description: 'Role: agent. Revisions 2025-11-25 and 2026-07-28.',
  headers: FramingHeaders,
  querystring: ViewSchema,
  body: Type.Unknown({ description: 'A JSON-RPC message.' }),
  response: answers,
};

export function mcpRoutes(routes: Routes, { replica: { limits }, pipeline, openMcp }: Door): void {
  const onRequest = onlyFor('agent');
  let handler: Promise<McpHandler> | undefined;

  routes.post('/mcp', { onRequest, schema }, async (request, reply) => {
    const response = await (await (handler ??= openMcp()))({
      caller: callerOf(request),
      framing: framingOf(request, limits),
      headers: protocolHeadersOf(request),
      view: request.query.view,
      body: request.body,
      signal: untilGone(reply),
      whenThereIsRoom: (run) =>
        whenThereIsRoom(exchangeOf(request), run, ({ id }) => pipeline.get(callerOf(request), id)),
    });
    if (typeof response === 'string') return reply.type('application/json').send(unmarkText(response));
    // The SDK would keep a connection open that the client has asked to close.
    reply.code(response.status).headers(Object.fromEntries(response.headers)).removeHeader('connection');
    const isStream = response.headers.get('content-type') === 'text/event-stream';
    if (isStream && response.body) return reply.send(streamOf(exchangeOf(request), unmarked(response.body)));
    return reply.send(unmarkText(await response.text()) || undefined);
  });

  // With no sessions, there is no stream to listen to and nothing to end. Clients expect this status for that.
  routes.route({
    method: ['GET', 'DELETE'],
    url: '/mcp',
    onRequest,
    schema: { hide: true },
    handler: (_request, reply) =>
      reply
        .code(405)
        .header('allow', 'POST')
        .send({ jsonrpc: '2.0', id: null, error: { code: -32_000, message: 'Use POST.' } }),
  });
}

/** The SDK writes each event as one piece. */
async function* unmarked(events: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  for await (const event of events) yield unmarkText(Buffer.from(event).toString());
}

function protocolHeadersOf({ headers }: FastifyRequest): Record<string, string> {
  const own: Record<string, string> = {};
  for (const name in headers) if (/^(?:accept$|content-type$|mcp-)/.test(name)) own[name] = String(headers[name]);
  return own;
}
