import { type Static, Type } from 'typebox';
import { count, seconds, section } from '../../contract/settings.ts';

export const DraftSettingsSchema = section({
  enabled: Type.Boolean({
    default: false,
    description:
      "Gives each session [a private copy](drafts.md) of the workspace, and asks a person only to apply it. A key's own `drafts` replaces this.",
  }),
  size_mb: count(4096, 'The most that one draft stores, with its `/tmp` and its home.'),
  max: count(
    100,
    'The most drafts on one replica. One with no changes, or one that is long unused, makes room for a new one.',
  ),
  idle_seconds: seconds(
    7 * 86_400,
    'How long a draft that nobody uses is kept. Its changes are then set aside.',
    0.01,
    365 * 86_400,
  ),
  files: count(2000, 'The most changes that one `apply_draft` call takes.'),
  review_mb: count(32, 'The most text that one review compares, counting both versions of each file.'),
});
export type DraftSettings = Static<typeof DraftSettingsSchema>;
