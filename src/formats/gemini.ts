import type { GeminiFunction } from '../contract/catalog.ts';
import type { JsonObject } from '../contract/fields.ts';
import { child, listOf, mapSchema, namesOf } from '../schema/walk.ts';
import { type ToolFormat, type TurnFormat, unlessWhole } from './format.ts';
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

export const geminiTools: ToolFormat<GeminiFunction, { tools: { functionDeclarations: GeminiFunction[] }[] }> = {
  definer: () => (tool, changes) => {
    const { name, description, schema } = offerOf(tool, changes);
    return { name, description, parametersJsonSchema: mapSchema(schema, (node) => forGemini(node, changes)) };
  },
  body: (functionDeclarations) => ({ tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : [] }),
  limit: { provider: 'Gemini', tools: 512 },
};

export const geminiTurns: TurnFormat = {
  callsIn(reply) {
    const candidate = listOf(child(reply, 'candidates'))[0];
    const parts = child(child(candidate ?? reply, 'content') ?? reply, 'parts') ?? (candidate && []);
    if (!Array.isArray(parts)) return undefined;
    // Its Python SDK writes snake case.
    const calls = parts.flatMap((part) => child(part, 'functionCall') ?? child(part, 'function_call') ?? []);
    return calls.map((call) => ({ id: child(call, 'id'), name: child(call, 'name'), arguments: child(call, 'args') }));
  },
  whyUnfinished(reply) {
    const candidate = listOf(child(reply, 'candidates'))[0] ?? reply;
    const whole = ['stop', 'finish_reason_unspecified', null];
    return unlessWhole(candidate, 'finishReason', whole) ?? unlessWhole(candidate, 'finish_reason', whole);
  },
  messages(answers) {
    const parts = answers.map(({ id, name, output, isError }) => ({
      functionResponse: { ...(id !== null && { id }), name, response: isError ? { error: output } : { output } },
    }));
    return parts.length > 0 ? [{ role: 'user', parts }] : [];
  },
};
