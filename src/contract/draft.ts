import { type Static, Type } from 'typebox';
import { closed, label, nullable, oneOf, PageLimit, Timestamp } from './fields.ts';

export const DraftSchema = Type.Object(
  {
    id: Type.String(),
    principal: Type.String(),
    session_id: nullable(Type.String()),
    workspace: Type.String(),
    host: Type.String({ description: 'Of the replica that has it, or had it last.' }),
    status: oneOf(['open', 'away', 'expired'], {
      description: '`away` means that no replica with its files is running.',
    }),
    changes: nullable(Type.Integer(), {
      description: 'How many files it would change, a few seconds ago. Null until they have been counted.',
    }),
    bytes: Type.Integer({ description: 'What it stores, with its `/tmp` and its home.' }),
    processes: Type.Integer({ description: 'How many background commands are running in it.' }),
    set_aside_in: nullable(Type.String(), { description: 'The folder that has its files, if it has expired.' }),
    created_at: Timestamp,
    used_at: Timestamp,
  },
  { title: 'Draft' },
);
export type DraftEntry = Static<typeof DraftSchema>;

export const DraftPageSchema = Type.Object({ drafts: Type.Array(DraftSchema), next: nullable(Type.String()) });
export type DraftPage = Static<typeof DraftPageSchema>;

export const DraftFilterSchema = closed({
  principal: Type.Optional(label()),
  session_id: Type.Optional(label()),
  limit: PageLimit,
  after: Type.Optional(label()),
});
export type DraftFilter = Static<typeof DraftFilterSchema>;
