import { type Static, Type } from 'typebox';
import { CALL_STATUSES } from './call.ts';
import { anyObject, CallId, closed, nullable, oneOf, Timestamp } from './fields.ts';

export const StatsFilterSchema = closed({
  since: Type.Optional(Type.String({ format: 'date-time', description: 'A day ago if absent.' })),
  until: Type.Optional(Timestamp),
  hourly: Type.Optional(
    Type.Boolean({
      description: "Steps of an hour, from which any zone's days can be added up. They go back 35 days.",
    }),
  ),
});
export type StatsFilter = Static<typeof StatsFilterSchema>;

const Milliseconds = nullable(Type.Number());
const TimesSchema = Type.Object(
  { mean: Milliseconds, p50: Milliseconds, p95: Milliseconds, p99: Milliseconds },
  { title: 'Times', description: 'The mean is exact, and a percentile is within a fifth.' },
);
export type Times = Static<typeof TimesSchema>;

const statuses = Type.Unsafe<Record<string, number>>(
  Type.Object({}, { additionalProperties: Type.Integer(), description: 'How many calls have each status.' }),
);

const FiguresSchema = Type.Object({
  calls: Type.Integer(),
  statuses,
  success_rate: nullable(Type.Number(), { description: 'Of the calls that succeeded, failed or are unknown.' }),
  latency_ms: TimesSchema,
  decisions: Type.Integer({ description: 'How many of the calls that have ended were approved or denied by vote.' }),
  decision_ms: TimesSchema,
});
export type Figures = Static<typeof FiguresSchema>;

export const StatsSchema = Type.Object(
  {
    since: Type.String({ format: 'date-time', description: 'Rounded down to a whole step.' }),
    step_seconds: Type.Integer({ description: 'A minute, an hour or a day, by the length and age of the period.' }),
    ...FiguresSchema.properties,
    tools: Type.Array(Type.Object({ tool_name: Type.String(), ...FiguresSchema.properties }), {
      description: 'Busiest first. Calls to unknown tools are only in the totals.',
    }),
    series: Type.Array(Type.Object({ at: Timestamp, statuses, decisions: Type.Integer(), decision_ms: Milliseconds }), {
      description: 'The calls made in each step that had any, oldest first, and their mean time to a decision.',
    }),
    audit: Type.Object({
      position: Type.Integer(),
      sealed: Type.Integer({ description: 'The last position that is sealed.' }),
    }),
    sinks: Type.Array(
      Type.Object({
        name: Type.String(),
        position: Type.Integer(),
        lag: Type.Integer({ description: 'How many events it is behind.' }),
        lag_seconds: Type.Number({ description: 'The age of the oldest of those.' }),
        retrying: Type.Integer({ description: 'Notices that wait to be tried again.' }),
        last_error: nullable(Type.String()),
      }),
      { description: 'Every reader of the log: sinks, webhooks, mail, Slack and providers.' },
    ),
  },
  { title: 'Stats' },
);
export type Stats = Static<typeof StatsSchema>;

const span = {
  name: Type.String(),
  started_at: Timestamp,
  duration_ms: nullable(Type.Number(), { description: 'Null if it has not ended.' }),
};

const StepSchema = Type.Object({ ...span, failed: Type.Boolean(), detail: Type.Optional(Type.Unknown()) });
export type Step = Static<typeof StepSchema>;

export const TraceSchema = Type.Object(
  {
    id: CallId,
    tool_name: Type.String(),
    status: oneOf(CALL_STATUSES),
    started_at: Timestamp,
    duration_ms: span.duration_ms,
    phases: Type.Array(Type.Object(span), { description: 'Its time as pending, queued, running and unknown.' }),
    steps: Type.Array(StepSchema, { description: "The tool's own, once the call has ended." }),
    children: Type.Array(Type.Unsafe<object>(anyObject()), { description: 'The traces of the calls that it made.' }),
  },
  { title: 'Trace' },
);
export interface Trace extends Omit<Static<typeof TraceSchema>, 'children'> {
  children: Trace[];
}
