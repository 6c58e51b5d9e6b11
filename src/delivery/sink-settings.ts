import { type Static, Type } from 'typebox';
import { EVENT_TYPES } from '../contract/event-types.ts';
import { closed, label, oneOf } from '../contract/fields.ts';
import { count, httpUrl } from '../contract/settings.ts';
import { SignedEndpoint } from './settings.ts';

const SinkSchema = closed({
  type: oneOf(['file', 'stdout', 'webhook'], { description: 'Where the events go.' }),
  name: Type.Optional(
    label({ description: 'Names its cursor, so a new name starts again from the oldest event. The type if absent.' }),
  ),
  events: Type.Optional(Type.Array(oneOf(EVENT_TYPES), { minItems: 1, description: 'Only these types.' })),
  path: Type.Optional(
    Type.String({ minLength: 1, description: 'For `file`. Full files move to the folder `PATH.old`.' }),
  ),
  max_bytes: count(64 * 1024 * 1024, 'For `file`: the size at which it is full.'),
  keep: Type.Optional(
    Type.Integer({ minimum: 1, description: 'For `file`: how many full files are kept. All if absent.' }),
  ),
  url: Type.Optional(httpUrl('For `webhook`.')),
  secret: Type.Optional(SignedEndpoint.secret),
});
export type SinkSettings = Static<typeof SinkSchema>;

export const SinksSchema = Type.Array(SinkSchema, { default: [], description: 'Where copies of the audit log go.' });
