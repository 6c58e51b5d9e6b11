import { type Static, Type } from 'typebox';
import { nullable, oneOf } from './fields.ts';

export const PREVIEW_KINDS = ['diff', 'shell', 'python', 'sql', 'http', 'message'] as const;
export type PreviewKind = (typeof PREVIEW_KINDS)[number];

const FileChangeSchema = Type.Object({
  path: Type.String({ description: 'As `paths` and `except` take it. An odd name is quoted as git quotes it.' }),
  change: oneOf(['new', 'changed', 'deleted', 'mode'], { description: '`mode` means that nothing else changes.' }),
  type: oneOf(['text', 'binary', 'link', 'folder'], { description: 'What it becomes, or what is deleted.' }),
  moved_from: Type.Optional(
    Type.String({ description: 'For a new file that is a deleted one: the path that its diff is against.' }),
  ),
  added: Type.Integer({ description: 'Lines.' }),
  removed: Type.Integer({ description: 'Lines.' }),
  notes: Type.Array(Type.String(), { description: 'What a diff cannot show, such as a mode or the target of a link.' }),
  diff: nullable(Type.String(), {
    description: 'The hunks of a unified diff, which may be none. Null if the preview had no room for them.',
  }),
  digest: Type.String({ description: 'Identifies both sides of the change.' }),
});
export type FileChange = Static<typeof FileChangeSchema>;

const RanCommandSchema = Type.Object({
  command: Type.String(),
  exit_code: nullable(Type.Integer(), { description: 'Null if it is still running, or its end was not seen.' }),
  stopped: Type.Boolean({ description: 'It did not end by itself, but by a request or a timeout.' }),
  may_hide_failure: Type.Boolean({
    description: 'Its exit code can be 0 although a part of it failed, as in `npm test | tail`.',
  }),
});
export type RanCommand = Static<typeof RanCommandSchema>;

export const ReviewSchema = Type.Object(
  {
    message: Type.Optional(Type.String({ description: "The agent's summary. Present if the call applies the draft." })),
    files: Type.Array(FileChangeSchema),
    commands: Type.Array(RanCommandSchema, { description: 'What ran in the draft, oldest first.' }),
    notes: Type.Array(Type.String(), { description: 'What is left out, and why.' }),
  },
  { description: "A draft's changes, for a call that applies them or that gives them the network." },
);
export type Review = Static<typeof ReviewSchema>;

export const PreviewSchema = Type.Object({
  text: Type.String(),
  kind: Type.Optional(oneOf(PREVIEW_KINDS, { description: 'How to colour it. More kinds may be added.' })),
  marks: Type.Optional(
    Type.Array(Type.Object({ start: Type.Integer(), end: Type.Integer() }), {
      description: 'The risky parts of `text`, in order and apart, counted in UTF-16 code units.',
    }),
  ),
  sandboxed: Type.Optional(Type.Boolean({ description: 'Present if the call runs a program.' })),
  draft: Type.Optional(ReviewSchema),
  whole: Type.Optional(
    Type.Object(
      { lines: Type.Integer(), added: Type.Integer(), removed: Type.Integer() },
      { description: 'If `text` was cut: how many lines all of it has and, for a diff, how many it adds and removes.' },
    ),
  ),
  truncated: Type.Optional(
    Type.Boolean({ description: 'Present if anything was cut. `GET /approvals/{id}/preview` gives it whole.' }),
  ),
});
export type ShownPreview = Static<typeof PreviewSchema>;
