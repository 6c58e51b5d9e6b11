import { type Static, Type } from 'typebox';
import { count, seconds, section } from '../contract/settings.ts';

export const DatabaseSettingsSchema = section({
  url: Type.Optional(
    Type.String({
      minLength: 1,
      description:
        'A `postgres://` URL, or `memory` for tests. If absent, the embedded database in the data directory. ' +
        '`database: URL` is short for this.',
    }),
  ),
  migrate: Type.Boolean({
    default: true,
    description: 'False refuses to start on a PostgreSQL that needs `toolbooth migrate`.',
  }),
  pool_size: count(
    10,
    'The most connections for queries, of which one is kept for checking on the others. Four more write calls, and one listens to other replicas.',
    4,
  ),
  timeout_seconds: seconds(
    15,
    'How long to wait for a connection or an answer before the database counts as away. PostgreSQL cancels a statement after this long too.',
  ),
});
export type DatabaseSettings = Static<typeof DatabaseSettingsSchema>;
