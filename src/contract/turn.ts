import { type Static, Type } from 'typebox';
import { EnvelopeSchema, WaitSchema } from './call.ts';
import { anyObject, CallId, closed, nullable, oneOf } from './fields.ts';

export const TURN_FORMATS = ['openai', 'openai-responses', 'anthropic', 'gemini', 'gemini-interactions'] as const;
export type TurnFormatName = (typeof TURN_FORMATS)[number];

export const TurnQuerySchema = closed({
  format: Type.Optional(oneOf(TURN_FORMATS, { description: "Found from the reply's shape if absent." })),
  ...WaitSchema.properties,
});

export const TurnSchema = Type.Object(
  {
    id: CallId,
    done: Type.Boolean({ description: 'False while any of its calls is open.' }),
    ends_turn: Type.Boolean(),
    messages: Type.Array(anyObject(), {
      description: 'To append after the reply. They answer every call, an open one as open.',
    }),
    calls: Type.Array(nullable(EnvelopeSchema), {
      description: "In the reply's order. Null for one that the server could not take.",
    }),
  },
  { title: 'Turn' },
);
export type Turn = Static<typeof TurnSchema>;
