import { defineMetaTool, type MetaTool } from '../../catalog/entry.ts';
import { documentationOf } from '../../catalog/documentation.ts';
import { pathOf, topOf } from '../../catalog/hierarchy.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import { type ToolContext, Type } from '../../sdk/index.ts';

const RESERVE = 200;

export function searchTools(limits: LimitSettings): MetaTool {
  const outputs = new WeakMap<ToolContext, string>();
  return defineMetaTool({
    name: 'search_tools',
    category: 'toolbooth',
    description:
      'Find tools by what they do, best first, with their schemas. You can call a tool that you have found at once.',
    risk: 'safe',
    inputSchema: Type.Object({
      query: Type.String({ minLength: 1, maxLength: 1000, description: 'A few words for the job.' }),
      limit: Type.Integer({ minimum: 1, maximum: 50, default: 5, description: 'The most tools to give.' }),
    }),
    examples: [{ arguments: { query: 'read a file' } }],
    async run({ query, limit }, ctx, own) {
      const found = (await own.selection.search(query)).slice(0, limit);
      const entries = found.map(
        (tool) =>
          `${documentationOf(tool).text}\n\nCall it by name, or as ${topOf(tool)} with command_path ${pathOf(tool)}.`,
      );
      // Only documentation that reaches the model whole counts as read.
      let room = limits.output_characters - RESERVE;
      const whole = entries.filter((entry) => (room -= entry.length + 2) >= 0);
      const rest = found.slice(whole.length).map(({ name }) => name);
      if (rest.length > 0) ctx.metadata.truncated = true;
      const note = rest.length > 0 ? [`[Truncated. These match too: ${rest.join(', ')}.]`] : [];
      outputs.set(ctx, [...whole, ...note].join('\n\n') || 'No tool matches. Try other words.');
      await own.noteShown(found.slice(0, whole.length));
      return found.map((tool) => ({
        name: tool.name,
        description: tool.definition.description,
        category: tool.category,
        command_path: pathOf(tool),
        input_schema: tool.arguments.exported,
      }));
    },
    present: (_found, _args, ctx) => outputs.get(ctx) ?? '',
  });
}
