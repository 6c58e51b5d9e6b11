import { type Static, Type } from 'typebox';
import { closed } from '../../contract/fields.ts';
import { seconds } from '../../contract/settings.ts';

const DatabaseSchema = closed({
  url: Type.String({
    pattern: '^(?:postgres(?:ql)?://|sqlite:).',
    examples: ['sqlite:app.db'],
    description: 'A `postgres://` URL, or `sqlite:PATH`.',
  }),
  writable: Type.Boolean({ default: false, description: 'Whether a call or a query may set `write`.' }),
  ad_hoc: Type.Optional(
    Type.Boolean({
      description:
        'Whether `query_database` may use it. If absent, it may unless one of `queries` uses the same database.',
    }),
  ),
  timeout_seconds: seconds(30, 'How long a statement may take, waiting for a connection or a lock included.'),
});
export type ConnectionSettings = Static<typeof DatabaseSchema>;

export const DatabasesSchema = Type.Record(Type.String(), DatabaseSchema, {
  default: {},
  description: 'The connections of `query_database` and of `queries`, by name.',
});
