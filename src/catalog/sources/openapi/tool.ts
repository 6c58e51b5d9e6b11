import type { ContentBlock } from '../../../contract/content.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { foreignSchema } from '../../../schema/foreign.ts';
import { mapSchema } from '../../../schema/walk.ts';
import { child, namesOf } from '../../../base/values.ts';
import { digest } from '../../../base/text/json.ts';
import type { ToolContext } from '../../../sdk/context.ts';
import { plain } from '../../../sdk/declaration.ts';
import type { Tool } from '../../../sdk/define-tool.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import { type CatalogTool, upstreamEntry } from '../../entry.ts';
import type { UpstreamSettings } from '../upstream/settings.ts';
import type { ServiceClient } from './client.ts';
import type { Operation, Usage } from './operations.ts';
import type { Plan } from './plan.ts';
import type { DocumentRoutes } from './request.ts';
import { riskOf } from './risks.ts';

/** What the tools of one service share. */
export interface Shared {
  upstream: string;
  settings: UpstreamSettings;
  client: ServiceClient;
  routes: DocumentRoutes;
}

/** An operation that cannot be served is a tool that is unavailable, so that its reason is listed and rules may still name it. */
export function operationEntry(operation: Operation, { upstream, settings, client, routes }: Shared): CatalogTool {
  const { name, description, tags, method, usage } = operation;
  const risk = riskOf(operation, settings);
  const common = { name, category: upstream, description, tags, risk, timeoutSeconds: settings.timeout_seconds };
  const origin = `upstreams.${upstream}`;
  if (typeof usage === 'string') {
    const inputSchema = { type: 'object' };
    const tool = { ...common, inputSchema, available: usage, run: () => Promise.reject(new ToolError(usage)) };
    return upstreamEntry(tool, inputSchema, origin, { fingerprinted: () => inputSchema });
  }
  // Some services act on a GET, which is what rating one as dangerous says.
  const callable = { ...usage, routes, isWrite: !/^(?:GET|HEAD|OPTIONS)$/.test(method) || risk === 'dangerous' };
  const inputSchema = plain(foreignSchema(usage.schema));
  const paths = pathsOf(usage);
  const shown = new WeakMap<ToolContext, ContentBlock[]>();
  const tool: Tool = {
    ...common,
    inputSchema,
    ...(paths && { paths }),
    version: versionOf(usage.plan),
    // The configured query may name an account.
    target: usage.plan.server + (URL.parse(settings.url ?? '')?.search ?? ''),
    preview: (args, ctx) => client.preview(callable, args, ctx),
    async run(args, ctx): Promise<unknown> {
      const { data, blocks } = await client.call(callable, args, ctx);
      shown.set(ctx, blocks);
      return data;
    },
    present: (_data, _args, ctx) => shown.get(ctx) ?? [],
  };
  const fingerprinted = (): JsonObject => withoutNotes(usage.schema);
  return upstreamEntry(tool, inputSchema, origin, { fingerprinted, reach: paths && 'files' });
}

/** Neither the order of a document's lists nor its read-only properties change what a call does. */
function versionOf({ method, path, parameters, body }: Plan): string {
  const sorted = (list: readonly object[]): string[] => list.map((each) => JSON.stringify(each)).sort();
  const sent = body && [body.kind, body.type, body.isRequired, body.names, sorted(body.fields)];
  return digest([method, path, sorted(parameters), sent]);
}

/** The arguments that each hold one path. Undefined unless the operation sends files. */
function pathsOf({ plan: { body }, schema }: Usage): string[] | undefined {
  if (body?.kind === 'file') return ['body'];
  const files = body?.fields.filter(({ isFile }) => isFile).map(({ name }) => name) ?? [];
  if (files.length === 0) return undefined;
  return files.filter((name) => body?.names && child(child(schema.properties, name), 'type') === 'string');
}

/** The approver saw the request, and no note changes that. Held calls and grants are stored with this, so it must never change. */
function withoutNotes(schema: JsonObject): JsonObject {
  return mapSchema(schema, ({ title: _title, description: _text, examples: _examples, deprecated: _old, ...node }) => ({
    ...node,
    required: namesOf(node.required).sort(),
  }));
}
