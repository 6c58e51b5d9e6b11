import type { CatalogTool } from '../catalog/entry.ts';
import type { GeminiFunction, GeminiInteractionsTool } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import { mapSchema } from '../schema/walk.ts';
import { child, listOf, namesOf } from '../base/values.ts';
import { type Answered, type Form, type ToolFormat, type TurnFormat, unanswered, unlessWhole } from './format.ts';
import { FOR_ANY_PROVIDER, type ImageLimits } from './images.ts';
import { offerOf } from './offer.ts';
import { type Changes, keepOnly, withoutAllOf } from './portable.ts';

const KEYWORDS =
  /^(?:\$defs|type|format|title|description|enum|items|prefixItems|m..Items|m..imum|anyOf|properties|additionalProperties|required)$/;

function forGemini(node: JsonObject, changes: Changes): JsonObject {
  const { oneOf, const: only, patternProperties, ...rest } = withoutAllOf(node);
  if (typeof rest.$ref === 'string') return { $ref: rest.$ref };
  const [mapped, another] = Object.values(patternProperties ?? {});
  const plain = {
    ...rest,
    ...(oneOf !== undefined && { anyOf: oneOf }),
    ...(only !== undefined && { enum: [only] }),
    ...(mapped !== undefined && { additionalProperties: another === undefined ? mapped : true }),
    // It refuses a name that is required and not described.
    ...(rest.required !== undefined && {
      required: namesOf(rest.required).filter((name) => child(rest.properties, name) !== undefined),
    }),
  };
  if (['not', 'if', 'contains', 'propertyNames', 'dependentRequired'].some((keyword) => keyword in plain))
    changes.add('has conditions that are left out');
  return keepOnly(plain, (keyword) => KEYWORDS.test(keyword), changes);
}

function declarationOf(tool: CatalogTool, changes: Changes): { name: string; description: string; schema: JsonObject } {
  const { name, description, schema } = offerOf(tool, changes);
  return { name, description, schema: mapSchema(schema, (node) => forGemini(node, changes)) };
}

const LIMIT = { provider: 'Gemini', tools: 512 };
const IMAGE_LIMITS: ImageLimits = { ...FOR_ANY_PROVIDER, side: 8000, bytes: 7_000_000, count: 500 };

function formFor(model: unknown): Form | undefined {
  return typeof model === 'string' && /gemini-[12]\b/.test(model) ? { isOlderModel: true } : undefined;
}

export const geminiTools: ToolFormat<GeminiFunction, { tools: { functionDeclarations: GeminiFunction[] }[] }> = {
  definer: () => (tool, changes) => {
    const { schema, ...named } = declarationOf(tool, changes);
    return { ...named, parametersJsonSchema: schema };
  },
  body: (functionDeclarations) => ({ tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : [] }),
  limit: LIMIT,
};

export const geminiTurns: TurnFormat = {
  callsIn(reply) {
    const candidate = listOf(child(reply, 'candidates'))[0];
    const parts = child(child(candidate ?? reply, 'content') ?? reply, 'parts') ?? (candidate && []);
    if (!Array.isArray(parts)) return undefined;
    // Its Python SDK writes snake case.
    const calls = parts.flatMap((part) => child(part, 'functionCall') ?? child(part, 'function_call') ?? []);
    const form = formFor(child(reply, 'modelVersion') ?? child(reply, 'model_version'));
    return calls.map((call) => ({
      id: child(call, 'id'),
      name: child(call, 'name'),
      arguments: child(call, 'args'),
      form,
    }));
  },
  whyUnfinished(reply) {
    const candidate = listOf(child(reply, 'candidates'))[0] ?? reply;
    const whole = ['stop', 'finish_reason_unspecified', null];
    return unlessWhole(candidate, 'finishReason', whole) ?? unlessWhole(candidate, 'finish_reason', whole);
  },
  imageLimits: IMAGE_LIMITS,
  messages(answers) {
    const mediaOf = ({ images }: Answered): JsonObject[] => images.map((inlineData) => ({ inlineData }));
    const parts = answers.map((answer) => {
      const { id, name, output, isError, images, form } = answer;
      const response = isError ? { error: output } : { output };
      const inside = images.length > 0 && !form?.isOlderModel && { parts: mediaOf(answer) };
      return { functionResponse: { ...(id !== null && { id }), name, response, ...inside } };
    });
    const beside = answers.filter(({ form }) => form?.isOlderModel).flatMap(mediaOf);
    return parts.length > 0 ? [{ role: 'user', parts: [...parts, ...beside] }] : [];
  },
};

export const interactionsTools: ToolFormat<GeminiInteractionsTool, { tools: GeminiInteractionsTool[] }> = {
  definer: () => (tool, changes) => {
    const { schema, ...named } = declarationOf(tool, changes);
    return { type: 'function', ...named, parameters: schema };
  },
  body: (tools) => ({ tools }),
  limit: LIMIT,
};

const isCall = (step: unknown): boolean => child(step, 'type') === 'function_call';

/** OpenAI's item of the same type has a `call_id`. */
function isOwnStep(step: unknown): boolean {
  if (isCall(step)) return child(step, 'call_id') === undefined;
  return /^(?:model_output|thought|user_input|function_result)$/.test(String(child(step, 'type')));
}

export const interactionsTurns: TurnFormat = {
  callsIn(reply) {
    const stated = child(reply, 'steps');
    const steps = [stated ?? reply].flat();
    if (!Array.isArray(stated) && !steps.some(isOwnStep)) return undefined;
    const latest = steps.slice(steps.findLastIndex((step) => child(step, 'type') === 'user_input') + 1);
    const form = formFor(child(reply, 'model'));
    return unanswered(latest, isCall, 'id').map((step) => ({
      id: child(step, 'id'),
      name: child(step, 'name'),
      arguments: child(step, 'arguments'),
      form,
    }));
  },
  whyUnfinished: (reply) => unlessWhole(reply, 'status', ['requires_action', 'completed']),
  imageLimits: IMAGE_LIMITS,
  messages(answers) {
    const mediaOf = ({ images }: Answered): JsonObject[] =>
      images.map(({ mimeType, data }) => ({ type: 'image', mime_type: mimeType, data }));
    const results = answers.map((answer) => {
      const { id, name, output: text, isError, images, form } = answer;
      const result = images.length > 0 && !form?.isOlderModel ? [{ type: 'text', text }, ...mediaOf(answer)] : text;
      return { type: 'function_result', call_id: id ?? '', name, result, ...(isError && { is_error: true }) };
    });
    const content = answers.filter(({ form }) => form?.isOlderModel).flatMap(mediaOf);
    return content.length > 0 ? [...results, { type: 'user_input', content }] : results;
  },
};
