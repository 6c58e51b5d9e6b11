import { type Static, Type } from 'typebox';
import { closed, label } from '../contract/fields.ts';

const texts = (description: string): Type.TOptional<Type.TArray<Type.TString>> =>
  Type.Optional(Type.Array(Type.String({ minLength: 1, maxLength: 1000 }), { minItems: 1, description }));

const MaskSchema = closed(
  {
    fields: texts('The names of values to hide, at any depth and in any letter case. `*` stands for any text.'),
    patterns: texts('Regular expressions, in the syntax of RE2, for text to hide.'),
    keeps_media: Type.Boolean({
      default: false,
      description: 'Lets images, audio and files through, though nothing in them can be hidden.',
    }),
  },
  { description: 'What to hide in their results.' },
);
export type MaskSettings = Static<typeof MaskSchema>;

const ToolOptionSchema = closed({
  tools: Type.Array(label(), { minItems: 1, description: 'Selectors for the tools that it applies to.' }),
  bind: Type.Optional(
    Type.Record(Type.String(), Type.String({ minLength: 1, maxLength: 4000 }), {
      description: 'Arguments that the model neither sees nor sets, each with the CEL expression that fills it.',
    }),
  ),
  only_if_bound: Type.Boolean({
    default: false,
    description: 'Withdraws each selected tool that lacks one of the arguments in `bind`.',
  }),
  mask: Type.Optional(MaskSchema),
});
export type ToolOption = Static<typeof ToolOptionSchema>;

export const ToolOptionsSchema = Type.Array(ToolOptionSchema, {
  default: [],
  description: 'Binds arguments and masks results, for tools of any kind.',
});
