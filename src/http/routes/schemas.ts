import type { TSchema } from 'typebox';
import { SCHEMA_BODIES, SchemaFilterSchema, type Schemas } from '../../contract/catalog.ts';
import { callerOf } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const FORMATS: readonly { format: keyof Schemas; operationId: string; reader: string }[] = [
  { format: 'openai', operationId: 'getOpenAiSchemas', reader: 'OpenAI Chat Completions' },
  { format: 'openai-responses', operationId: 'getOpenAiResponsesSchemas', reader: 'OpenAI Responses' },
  { format: 'anthropic', operationId: 'getAnthropicSchemas', reader: 'Anthropic' },
  { format: 'gemini', operationId: 'getGeminiSchemas', reader: "Gemini's generateContent" },
  { format: 'gemini-interactions', operationId: 'getGeminiInteractionsSchemas', reader: "Gemini's Interactions API" },
  { format: 'mcp', operationId: 'getMcpSchemas', reader: 'MCP' },
];

const description =
  '`tools` goes into a request as it is. Send the ETag as If-None-Match to get 304 if nothing has changed.';

export function schemaRoutes(routes: Routes, { replica: { runtimes }, exporter }: Door): void {
  for (const { format, operationId, reader } of FORMATS) {
    const response: Record<number, TSchema> = { 200: SCHEMA_BODIES[format] };
    const schema = {
      tags: ['Tools'],
      operationId,
      summary: `The caller's tools for ${reader}`,
      description,
      querystring: SchemaFilterSchema,
      response,
    };
    routes.get(`/schemas/${format}`, { schema }, (request, reply) => {
      const tools = request.query.tools?.split(/[\s,]+/).filter(Boolean);
      const { json, etag } = exporter.export(
        format,
        runtimes.current.catalog.selectionOf(callerOf(request).principal),
        {
          ...request.query,
          tools,
        },
      );
      reply.header('etag', etag).header('cache-control', 'private, no-cache');
      return request.headers['if-none-match']?.includes(etag)
        ? reply.code(304).send(undefined)
        : reply.type('application/json').send(json);
    });
  }
}
