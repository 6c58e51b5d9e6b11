import { type Static, Type } from 'typebox';
import { closed, nullable, oneOf, Timestamp } from './fields.ts';

const status = {
  version: Type.String({
    description: 'A digest of the settings that reload, the modules and, after a dot, the tools of upstream servers.',
  }),
  loaded_at: Timestamp,
  needs_restart: Type.Array(Type.String(), {
    description: 'The settings that have changed since the start, and that a reload does not apply.',
  }),
  fault: nullable(Type.String(), { description: 'Why the last reload failed. Null if it worked.' }),
};

export type ConfigStatus = Static<Type.TObject<typeof status>>;

const UpstreamStateSchema = Type.Object({
  name: Type.String(),
  kind: oneOf(['mcp', 'openapi']),
  tools: Type.Integer({ description: 'How many it last listed.' }),
  fault: nullable(Type.String(), {
    description: 'Why its tools cannot be used. An OpenAPI service has one only while its document cannot be had.',
  }),
});
export type UpstreamState = Static<typeof UpstreamStateSchema>;

export const ConfigReportSchema = Type.Object(
  {
    id: Type.String({ description: 'The replica that answered. The next four fields are its own.' }),
    ...status,
    agreed: Type.Boolean({ description: 'Whether every replica runs that version.' }),
    replicas: Type.Array(
      Type.Object({
        id: Type.String(),
        name: Type.String({ description: 'Its host and process id.' }),
        started_at: Timestamp,
        seen_at: Timestamp,
        is_reloading: Type.Boolean({ description: 'It has been asked to reload, and has not answered yet.' }),
        ...status,
        upstreams: Type.Array(UpstreamStateSchema, { description: 'As that replica finds them.' }),
      }),
      { description: 'Those that were heard from within `calls.lease_seconds`, oldest first.' },
    ),
  },
  { title: 'ConfigReport' },
);
export type ConfigReport = Static<typeof ConfigReportSchema>;

export const ReloadQuerySchema = closed({
  all: Type.Optional(
    Type.Boolean({ description: 'If this replica reloads, every other one then reads its own files.' }),
  ),
});
