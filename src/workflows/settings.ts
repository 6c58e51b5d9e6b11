import { type Static, Type } from 'typebox';
import { anyObject, closed, oneOf } from '../contract/fields.ts';
import { RISKS } from '../contract/risk.ts';

const text = (description: string): Type.TString => Type.String({ minLength: 1, description });
const texts = (description: string): Type.TOptional<Type.TArray<Type.TString>> =>
  Type.Optional(Type.Array(Type.String(), { description }));

export const MODES = ['sequential', 'pipeline', 'parallel'] as const;
export const MAX_STEPS = 100;

const StepSchema = closed({
  tool: text('A tool, or another workflow.'),
  arguments: Type.Optional(anyObject({ description: 'Fixed values.' })),
  input_mapping: Type.Optional(
    Type.Record(Type.String(), Type.String(), { description: 'A CEL expression for each further argument.' }),
  ),
  output_key: Type.Optional(text("The name of this step's `data` in later expressions.")),
  when: Type.Optional(text('A CEL condition. The step is skipped if it is false.')),
  accepts_truncated: Type.Optional(
    Type.Boolean({
      description:
        'Lets a tool that is not always safe be given data that an earlier step cut short, or with a secret masked.',
    }),
  ),
});

const WorkflowSchema = closed({
  name: text('Its name as a tool.'),
  description: text('For the model.'),
  mode: oneOf(MODES, { default: 'sequential', description: 'How its steps run.' }),
  input_schema: Type.Optional(anyObject({ description: 'A JSON Schema for its arguments.' })),
  steps: Type.Array(StepSchema, { minItems: 1, maxItems: MAX_STEPS, description: `Up to ${MAX_STEPS}.` }),
  category: Type.Optional(text('`workflows` if absent.')),
  tags: texts('For filters.'),
  documents: texts('What a model must read before its first call.'),
  risk: oneOf(RISKS, { default: 'safe', description: 'Its own risk, beside that of its steps.' }),
  mcp: Type.Optional(Type.Boolean({ description: 'False leaves it out of MCP.' })),
  ends_turn: Type.Optional(Type.Boolean({ description: "Whether its success ends the agent's turn." })),
});
export type WorkflowSettings = Static<typeof WorkflowSchema>;

export const WorkflowsSchema = Type.Array(WorkflowSchema, { default: [], description: 'Tools made of tools.' });
