import { type Static, Type } from 'typebox';
import { anyObject, closed, type JsonObject, nullable, oneOf } from './fields.ts';
import { RISKS } from './risk.ts';

export const ToolEntrySchema = Type.Object(
  {
    name: Type.String(),
    description: Type.String(),
    category: Type.String(),
    tags: Type.Array(Type.String()),
    risk: oneOf(RISKS, { description: 'The usual risk. A tool may rate one call otherwise.' }),
    mcp_enabled: Type.Boolean(),
    parameters: Type.Array(
      Type.Object({
        name: Type.String(),
        type: Type.String(),
        description: Type.String(),
        required: Type.Boolean(),
        default: Type.Unknown(),
        enum: nullable(Type.Array(Type.Unknown())),
      }),
    ),
  },
  { title: 'Tool' },
);
export type ToolEntry = Static<typeof ToolEntrySchema>;

export const ToolListSchema = Type.Object({
  tools: Type.Array(ToolEntrySchema),
  count: Type.Integer(),
  unavailable: Type.Array(Type.Object({ name: Type.String(), category: Type.String(), reason: Type.String() }), {
    description: "The caller's tools that lack something, whatever the filter.",
  }),
});
export type ToolList = Static<typeof ToolListSchema>;

export const ToolDetailSchema = Type.Object({
  ...ToolEntrySchema.properties,
  json_schema: anyObject(),
  form_schema: anyObject({ description: 'The same, with `secret` and `aliases`, which models are not shown.' }),
  examples: Type.Array(Type.Object({ description: Type.Optional(Type.String()), arguments: anyObject() })),
});
export type ToolDetail = Static<typeof ToolDetailSchema>;

const ToolFilterSchema = closed({
  category: Type.Optional(Type.String({ description: 'This category and its descendants.' })),
  tag: Type.Optional(Type.String()),
});
export type ToolFilter = Static<typeof ToolFilterSchema>;

export const ToolSearchSchema = closed({
  ...ToolFilterSchema.properties,
  q: Type.Optional(Type.String({ maxLength: 1000, description: 'Only the tools that match these words, best first.' })),
});

export const VIEWS = ['flat', 'hierarchical'] as const;
export type View = (typeof VIEWS)[number];
export const ViewSchema = closed({
  view: Type.Optional(oneOf(VIEWS, { description: '`hierarchical` offers one tool for each top category.' })),
});

export const SchemaFilterSchema = closed({
  ...ViewSchema.properties,
  ...ToolFilterSchema.properties,
  tools: Type.Optional(Type.String({ description: 'Names, separated by commas.' })),
  strict: Type.Optional(Type.Boolean({ description: 'For OpenAI and Anthropic: schemas that the model must obey.' })),
});

const besideTools = {
  warnings: Type.Array(Type.String(), {
    description: 'Each tool that was changed or left out, and each limit that is passed.',
  }),
  instructions: Type.Optional(
    Type.String({ description: 'What upstream servers say about using these tools. It belongs in the system prompt.' }),
  ),
};

const OpenAiFunctionSchema = Type.Object(
  { name: Type.String(), description: Type.String(), parameters: anyObject(), strict: Type.Optional(Type.Boolean()) },
  { title: 'OpenAiFunction' },
);
export type OpenAiFunction = Static<typeof OpenAiFunctionSchema>;

const OpenAiSchemasSchema = Type.Object(
  {
    tools: Type.Array(Type.Object({ type: Type.Literal('function'), function: OpenAiFunctionSchema })),
    functions: Type.Array(OpenAiFunctionSchema),
    ...besideTools,
  },
  { description: '`tools` goes into a Chat Completions request as it is.' },
);
export type OpenAiSchemas = Static<typeof OpenAiSchemasSchema>;

const McpToolSchema = Type.Object(
  {
    name: Type.String(),
    description: Type.String(),
    inputSchema: anyObject(),
    outputSchema: Type.Optional(anyObject()),
    annotations: Type.Object({ readOnlyHint: Type.Boolean(), destructiveHint: Type.Boolean() }),
  },
  { title: 'McpTool' },
);
export type McpTool = Static<typeof McpToolSchema>;

const named = { name: Type.String(), description: Type.String() };

const OpenAiResponsesToolSchema = Type.Object(
  { type: Type.Literal('function'), ...named, parameters: anyObject(), strict: Type.Boolean() },
  { title: 'OpenAiResponsesTool' },
);
export type OpenAiResponsesTool = Static<typeof OpenAiResponsesToolSchema>;

const AnthropicToolSchema = Type.Object(
  {
    ...named,
    input_schema: Type.Unsafe<JsonObject & { type: 'object' }>(anyObject()),
    strict: Type.Optional(Type.Boolean()),
  },
  { title: 'AnthropicTool' },
);
export type AnthropicTool = Static<typeof AnthropicToolSchema>;

const GeminiFunctionSchema = Type.Object({ ...named, parametersJsonSchema: anyObject() }, { title: 'GeminiFunction' });
export type GeminiFunction = Static<typeof GeminiFunctionSchema>;

const GeminiInteractionsToolSchema = Type.Object(
  { type: Type.Literal('function'), ...named, parameters: anyObject() },
  { title: 'GeminiInteractionsTool' },
);
export type GeminiInteractionsTool = Static<typeof GeminiInteractionsToolSchema>;

export const SCHEMA_BODIES = {
  openai: OpenAiSchemasSchema,
  'openai-responses': Type.Object({ tools: Type.Array(OpenAiResponsesToolSchema), ...besideTools }),
  anthropic: Type.Object({ tools: Type.Array(AnthropicToolSchema), ...besideTools }),
  gemini: Type.Object({
    tools: Type.Array(Type.Object({ functionDeclarations: Type.Array(GeminiFunctionSchema) })),
    ...besideTools,
  }),
  'gemini-interactions': Type.Object({ tools: Type.Array(GeminiInteractionsToolSchema), ...besideTools }),
  mcp: Type.Object({ tools: Type.Array(McpToolSchema), ...besideTools }),
};
export type Schemas = { [Format in keyof typeof SCHEMA_BODIES]: Static<(typeof SCHEMA_BODIES)[Format]> };
