import { type Static, Type } from 'typebox';
import { closed, label, nullable, oneOf, PageLimit, Timestamp } from './fields.ts';
import { ReviewSchema } from './preview.ts';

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
    closed_by: nullable(Type.String(), { description: 'The admin who made it expire, if any.' }),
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

const ContentsSchema = Type.Object({
  files: Type.Array(
    Type.Object({
      path: Type.String(),
      change: oneOf(['new', 'changed', 'deleted']),
      stale: Type.Boolean({ description: 'Someone has changed the real file too.' }),
    }),
    { description: 'The first 500 that it would change, as they were when they were last counted.' },
  ),
  commands: ReviewSchema.properties.commands,
});
export type DraftContents = Static<typeof ContentsSchema>;

export const DraftDetailSchema = Type.Object({
  ...DraftSchema.properties,
  contents: nullable(ContentsSchema, { description: 'Null unless it is open, and its replica has answered.' }),
});
export type DraftDetail = Static<typeof DraftDetailSchema>;

export const ProcessSchema = Type.Object(
  {
    id: Type.String(),
    command: Type.String({ description: 'Its first 2,000 characters.' }),
    principal: Type.String(),
    session_id: nullable(Type.String()),
    draft_id: nullable(Type.String()),
    host: Type.String(),
    started_at: Timestamp,
  },
  { title: 'Process', description: 'A background command that is running.' },
);
export type ProcessEntry = Static<typeof ProcessSchema>;

export const ProcessPageSchema = Type.Object({ processes: Type.Array(ProcessSchema), next: nullable(Type.String()) });
export type ProcessPage = Static<typeof ProcessPageSchema>;
