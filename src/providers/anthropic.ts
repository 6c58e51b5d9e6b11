import type { AnthropicTool } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import { nodesOf } from '../schema/walk.ts';
import { child, namesOf, objectOf } from '../base/values.ts';
import { type ToolFormat, type TurnFormat, unlessWhole } from './format.ts';
import { FOR_ANY_PROVIDER } from './images.ts';
import { offerOf } from './offer.ts';
import type { Changes } from './portable.ts';
import type { StrictRules } from './strict.ts';

const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'uri', 'ipv4', 'ipv6', 'uuid'];
const STRICT: StrictRules = {
  requiresAll: false,
  takes: (keyword, value) => keyword === 'format' && FORMATS.includes(String(value)),
};

/** For the strict tools of one request together. */
const BUDGET = { tools: 20, optional: 24, unions: 16 };

function costOf(schema: JsonObject): typeof BUDGET {
  const nodes = nodesOf(schema);
  const optional = nodes.reduce(
    (sum, node) => sum + Object.keys(objectOf(node.properties)).length - namesOf(node.required).length,
    0,
  );
  return { tools: 1, optional, unions: nodes.filter((node) => 'anyOf' in node).length };
}

export const anthropicTools: ToolFormat<AnthropicTool, { tools: AnthropicTool[] }> = {
  definer(wantsStrict) {
    let left = BUDGET;
    return (tool, changes) => {
      const ifStrict: Changes = new Set();
      let offer = offerOf(tool, ifStrict, wantsStrict ? STRICT : undefined);
      const cost = costOf(offer.schema);
      const after = {
        tools: left.tools - cost.tools,
        optional: left.optional - cost.optional,
        unions: left.unions - cost.unions,
      };
      if (offer.isStrict && Math.min(...Object.values(after)) < 0) {
        offer = offerOf(tool, changes);
        changes.add(
          `is not strict, because one request takes only ${BUDGET.tools} strict tools, ${BUDGET.optional} optional arguments and ${BUDGET.unions} unions`,
        );
      } else for (const change of ifStrict) changes.add(change);
      if (offer.isStrict) left = after;
      const { name, description, schema, isStrict } = offer;
      return { name, description, input_schema: { ...schema, type: 'object' }, ...(isStrict && { strict: true }) };
    };
  },
  body: (tools) => ({ tools }),
};

export const anthropicTurns: TurnFormat = {
  callsIn(reply) {
    const blocks = child(reply, 'content') ?? reply;
    if (typeof blocks === 'string' && child(reply, 'tool_calls') === undefined) return [];
    if (
      !Array.isArray(blocks) ||
      blocks.some((block) =>
        [undefined, 'function_call', 'custom_tool_call'].some((type) => type === child(block, 'type')),
      )
    )
      return undefined;
    const calls = blocks.filter((block) => child(block, 'type') === 'tool_use');
    return calls.map((block) => ({
      id: child(block, 'id'),
      name: child(block, 'name'),
      arguments: child(block, 'input'),
    }));
  },
  // It is null in a message that was taken from a stream before its end, whose last input may be only partly parsed.
  whyUnfinished: (reply) => unlessWhole(reply, 'stop_reason', ['tool_use', 'end_turn']),
  imageLimits: { ...FOR_ANY_PROVIDER, types: [...FOR_ANY_PROVIDER.types, 'image/gif'] },
  messages(answers) {
    const content = answers.map((answer) => {
      const images = answer.images.map(({ mimeType, data }) => ({
        type: 'image',
        source: { type: 'base64', media_type: mimeType, data },
      }));
      const result = images.length > 0 ? [{ type: 'text', text: answer.output }, ...images] : answer.output;
      return {
        type: 'tool_result',
        tool_use_id: answer.id ?? '',
        content: result,
        ...(answer.isError && { is_error: true }),
      };
    });
    return content.length > 0 ? [{ role: 'user', content }] : [];
  },
};
