import { type CatalogTool, isAlwaysSafe } from '../catalog/entry.ts';
import type { McpTool } from '../contract/catalog.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { standardise } from '../schema/dialects.ts';
import { Validator } from '../schema/validator.ts';
import { plain } from '../sdk/declaration.ts';
import type { ToolFormat } from './format.ts';
import { portable } from './portable.ts';

interface OfferedOutput {
  schema: JsonObject;
  validator: Validator;
}

const outputs = new WeakMap<CatalogTool, OfferedOutput>();

/**
 * Undefined unless the result is an object, since older clients refuse the whole list over any other output schema. It is
 * also undefined for a tool whose `present` chooses what the model sees: a schema would oblige every answer to carry the
 * raw result, which clients hand to the model. An upstream tool's `present` only passes on what its server sent.
 * A masked result may have text where its schema has a number, so a tool with a mask offers none either.
 */
export function offeredOutputOf(tool: CatalogTool): OfferedOutput | undefined {
  const { outputSchema } = tool.definition;
  if (tool.definition.present !== undefined && tool.executor.kind !== 'upstream') return undefined;
  if (tool.mask || !isJsonObject(outputSchema) || outputSchema.type !== 'object') return undefined;
  let output = outputs.get(tool);
  if (output === undefined) {
    const schema = portable(standardise(plain(outputSchema)).schema, new Set());
    output = { schema, validator: new Validator(schema) };
    outputs.set(tool, output);
  }
  return output;
}

export const mcpTools: ToolFormat<McpTool, { tools: McpTool[] }> = {
  definer: () => (tool, changes) => {
    const { description, mcp } = tool.definition;
    if (mcp === false) return void changes.add('is left out: it is declared with mcp: false');
    const output = offeredOutputOf(tool);
    return {
      name: tool.name,
      description,
      inputSchema: portable(tool.arguments.exported, changes),
      ...(output && { outputSchema: output.schema }),
      annotations: { readOnlyHint: isAlwaysSafe(tool), destructiveHint: !isAlwaysSafe(tool) },
    };
  },
  body: (tools) => ({ tools }),
};
