import { type Static, Type } from 'typebox';
import { VoteSchema } from './approval.ts';
import { CALL_STATUSES, CallFilterSchema, ErrorCodeSchema } from './call.ts';
import { anyObject, CallId, closed, nullable, oneOf, Order, Timestamp } from './fields.ts';

export const ActivityFilterSchema = closed({ ...CallFilterSchema.properties, order: Type.Optional(Order('newest')) });
export type ActivityFilter = Static<typeof ActivityFilterSchema>;

const DetailSchema = Type.Object({
  arguments: Type.Unknown({ description: 'Each long text and list is cut, and ends in `…`.' }),
  output: nullable(Type.String(), { description: 'How the text for the model starts, once the call has ended.' }),
  execution_time_ms: nullable(Type.Number()),
  revision: nullable(Type.Integer(), { description: 'Null unless it was held.' }),
  votes: Type.Array(VoteSchema),
  remembered_by: nullable(Type.String(), { description: 'Whose remembered approval let it run.' }),
});

const ActivitySchema = Type.Object(
  {
    id: CallId,
    tool_name: Type.String(),
    status: oneOf(CALL_STATUSES),
    error_code: nullable(ErrorCodeSchema),
    paused: Type.Boolean({ description: 'It is queued, and a pause keeps it waiting.' }),
    principal: Type.String(),
    session_id: nullable(Type.String()),
    attributes: anyObject(),
    parent_id: nullable(CallId),
    created_at: Timestamp,
    detail: nullable(DetailSchema, { description: 'Null if the reader may not read the call.' }),
  },
  { title: 'Activity', description: 'A call in brief, with who decided it.' },
);
export type Activity = Static<typeof ActivitySchema>;

export const ActivityPageSchema = Type.Object({ calls: Type.Array(ActivitySchema), next: nullable(CallId) });
export type ActivityPage = Static<typeof ActivityPageSchema>;
