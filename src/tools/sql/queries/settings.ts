import { type Static, Type } from 'typebox';
import { closed, oneOf } from '../../../contract/fields.ts';
import { RISKS } from '../../../contract/risk.ts';
import { count } from '../../../contract/settings.ts';

const SCALARS = ['string', 'integer', 'number', 'boolean'] as const;

const text = (description: string): Type.TString => Type.String({ minLength: 1, description });
const bound = (description: string): Type.TOptional<Type.TNumber> => Type.Optional(Type.Number({ description }));
const size = (description: string): Type.TOptional<Type.TInteger> =>
  Type.Optional(Type.Integer({ minimum: 0, description }));

const ParameterSchema = closed({
  name: Type.String({ pattern: '^[a-zA-Z][a-zA-Z0-9_]{0,63}$', description: "The argument's name." }),
  type: oneOf([...SCALARS, 'array'], { description: 'Its type.' }),
  items: Type.Optional(oneOf(SCALARS, { description: "The type of an array's items." })),
  description: Type.Optional(text('For the model.')),
  optional: Type.Boolean({ default: false, description: 'Whether it may be left out. It is then NULL.' }),
  default: Type.Optional(Type.Unknown({ description: 'Its value if it is left out.' })),
  enum: Type.Optional(
    Type.Array(Type.Unknown(), { minItems: 1, description: 'The values that it, or each item, may have.' }),
  ),
  minimum: bound('The least number.'),
  maximum: bound('The greatest number.'),
  min_length: size('The fewest characters of a string.'),
  max_length: size('The most characters of a string.'),
  pattern: Type.Optional(text('A regular expression that a string must match.')),
  min_items: size('The fewest items of an array.'),
  max_items: size('The most items of an array.'),
});
export type ParameterSettings = Static<typeof ParameterSchema>;

const QuerySchema = closed({
  name: text('Its name as a tool.'),
  description: text('For the model.'),
  database: text('An entry of `databases`.'),
  sql: text('One statement, with `$1`, `:name` or, on SQLite, `?` for each parameter.'),
  parameters: Type.Array(ParameterSchema, { default: [], description: 'Its arguments, in the order of `$1`, `$2`.' }),
  write: Type.Boolean({ default: false, description: 'Needed to change anything.' }),
  risk: Type.Optional(oneOf(RISKS, { description: 'If absent, `safe` for a read and `dangerous` for a write.' })),
  max_rows: count(1000, 'The most rows to return.', 1, 100_000),
  category: Type.String({ minLength: 1, default: 'queries', description: 'Its category, for selectors and lists.' }),
});
export type QuerySettings = Static<typeof QuerySchema>;

export const QueriesSchema = Type.Array(QuerySchema, { default: [], description: 'Tools with fixed SQL.' });
