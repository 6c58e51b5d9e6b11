import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { type CatalogTool, describeTool, examplesOf, whyUnavailable } from '../../catalog/entry.ts';
import type { Selection } from '../../catalog/selection.ts';
import { ToolDetailSchema, ToolEntrySchema, ToolListSchema, ToolSearchSchema } from '../../contract/catalog.ts';
import { RequestError } from '../../contract/errors.ts';
import { anyObject, closed, oneOf } from '../../contract/fields.ts';
import { TOOL_FORMATS } from '../../providers/export.ts';
import { quote } from '../../base/text/cut.ts';
import { suggest } from '../../base/text/suggest.ts';
import { callerOf } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const tags = ['Tools'];
const NameParams = closed({ name: Type.String() });
const listing = { tools: Type.Array(ToolEntrySchema), count: Type.Integer() };

export function toolRoutes(routes: Routes, { replica: { runtimes } }: Door): void {
  const toolsOf = (request: Pick<FastifyRequest, 'getDecorator'>): Selection =>
    runtimes.current.catalog.selectionOf(callerOf(request).principal);

  function named(selection: Selection, name: string): CatalogTool {
    const tool = selection.find(name);
    if (tool === undefined)
      throw new RequestError(
        'not_found',
        runtimes.current.scrubber.text(selection.explainAbsent(name) ?? selection.explainUnknown(name)),
      );
    const why = whyUnavailable(tool);
    if (why === undefined) return tool;
    throw new RequestError('not_found', runtimes.current.scrubber.text(`The tool ${tool.name} is unavailable: ${why}`));
  }

  routes.get(
    '/tools',
    {
      schema: {
        tags,
        operationId: 'listTools',
        summary: "The caller's tools",
        querystring: ToolSearchSchema,
        response: { 200: ToolListSchema },
      },
    },
    async (request) => {
      const [selection, { q, ...filter }] = [toolsOf(request), request.query];
      const tools = (q?.trim() ? await selection.search(q, filter) : selection.list(filter)).map(describeTool);
      const unavailable = selection
        .unavailable()
        .map((each) => ({ ...each, reason: runtimes.current.scrubber.text(each.reason) }));
      return { tools, count: tools.length, unavailable };
    },
  );

  routes.get(
    '/tools/:name',
    {
      schema: {
        tags,
        operationId: 'getTool',
        summary: 'One tool, with its JSON Schema',
        params: NameParams,
        response: { 200: ToolDetailSchema },
      },
    },
    (request) => {
      const tool = named(toolsOf(request), request.params.name);
      return {
        ...describeTool(tool),
        json_schema: tool.arguments.exported,
        form_schema: tool.arguments.forForms,
        examples: examplesOf(tool),
      };
    },
  );

  routes.get(
    '/tools/:name/schema',
    {
      schema: {
        tags,
        operationId: 'getToolSchema',
        summary: "One tool's schema in a given format",
        params: NameParams,
        querystring: closed({
          format: oneOf(['openai', 'openai-responses', 'anthropic', 'gemini', 'gemini-interactions', 'mcp', 'json'], {
            default: 'openai',
          }),
        }),
        response: { 200: anyObject({ description: "A provider's definition of the tool, or its JSON Schema." }) },
      },
    },
    (request) => {
      const [tool, { format }] = [named(toolsOf(request), request.params.name), request.query];
      const definition =
        format === 'json' ? tool.arguments.exported : TOOL_FORMATS[format].definer(false)(tool, new Set());
      if (definition === undefined)
        throw new RequestError('not_found', `The tool ${tool.name} is not offered as ${format}.`);
      return { ...definition };
    },
  );

  routes.get(
    '/categories',
    {
      schema: {
        tags,
        operationId: 'listCategories',
        summary: "The categories of the caller's tools",
        response: { 200: Type.Object({ categories: Type.Array(Type.String()) }) },
      },
    },
    (request) => ({ categories: toolsOf(request).categories() }),
  );

  routes.get(
    '/categories/:category',
    {
      schema: {
        tags,
        operationId: 'getCategory',
        summary: 'The tools of a category and its descendants',
        params: closed({ category: Type.String() }),
        response: { 200: Type.Object({ category: Type.String(), ...listing }) },
      },
    },
    (request) => {
      const { category } = request.params;
      const tools = toolsOf(request).list({ category }).map(describeTool);
      if (tools.length > 0) return { category, tools, count: tools.length };
      const hint = suggest(category, toolsOf(request).categories()) || '. GET /categories lists them.';
      throw new RequestError('not_found', `There is no category named ${quote(category)}${hint}`);
    },
  );
}
