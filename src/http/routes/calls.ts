import { listActivity } from '../../approvals/activity.ts';
import { listCalls } from '../../calls/store/read.ts';
import { traceOf } from '../../calls/trace.ts';
import { ActivityFilterSchema, ActivityPageSchema } from '../../contract/activity.ts';
import {
  CallFilterSchema,
  CallPageSchema,
  CallQuerySchema,
  CallSchema,
  ResolutionSchema,
} from '../../contract/call.ts';
import { TraceSchema } from '../../contract/stats.ts';
import { withFittedImages } from '../../providers/images.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';
import { answer, doneOrOpen, IdParams, waitOf } from '../envelope.ts';

const tags = ['Calls'];

export function callRoutes(routes: Routes, { replica, pipeline }: Door): void {
  const { db } = replica;
  routes.get(
    '/calls',
    {
      schema: {
        tags,
        operationId: 'listCalls',
        summary: 'List calls',
        description: "An auditor gets everyone's calls, and any other caller its own.",
        querystring: CallFilterSchema,
        response: { 200: CallPageSchema },
      },
    },
    (request) => listCalls(db, callerOf(request).principal, request.query),
  );

  routes.get(
    '/activity',
    {
      schema: {
        tags,
        operationId: 'listActivity',
        summary: 'List calls in brief, with who decided each',
        description:
          "An auditor gets everyone's calls, and any other caller its own. With `principal`, `session_id` or `attributes`, an approver also gets the held calls that it may see. With either of the last two, it gets an outline of each conversation that has a request waiting for it.",
        querystring: ActivityFilterSchema,
        response: { 200: ActivityPageSchema },
      },
    },
    (request) => listActivity(replica, callerOf(request), request.query),
  );

  routes.get(
    '/calls/:id',
    {
      schema: {
        tags,
        operationId: 'getCall',
        summary: 'Read a call, or wait for it',
        description:
          'For its owner, an auditor, or an approver who may decide it or has voted on it. Anyone else gets 404.',
        params: IdParams,
        querystring: CallQuerySchema,
        response: doneOrOpen(CallSchema),
      },
    },
    async (request, reply) => {
      const call = await pipeline.get(callerOf(request), request.params.id, waitOf(request.query.wait, reply));
      return answer(reply, request.query.fit_images ? await withFittedImages(call) : call);
    },
  );

  routes.get(
    '/calls/:id/trace',
    {
      schema: {
        tags,
        operationId: 'getTrace',
        summary: "Where a call's time went",
        description: 'For whoever may read the call.',
        params: IdParams,
        response: { 200: TraceSchema },
      },
    },
    async (request) => {
      const caller = callerOf(request);
      return traceOf(replica, caller, await pipeline.read(caller, request.params.id));
    },
  );

  routes.post(
    '/calls/:id/cancel',
    {
      schema: {
        tags,
        operationId: 'cancelCall',
        summary: 'Cancel a call',
        description: 'For its caller or an admin. A call that has ended stays as it is.',
        params: IdParams,
        response: doneOrOpen(CallSchema),
      },
    },
    async (request, reply) => answer(reply, await pipeline.cancel(callerOf(request), request.params.id)),
  );

  routes.post(
    '/calls/:id/resolve',
    {
      onRequest: onlyFor('admin'),
      schema: {
        tags,
        operationId: 'resolveCall',
        summary: 'Settle a call whose outcome is unknown',
        description: 'Role: admin. A call in any other state gives 409.',
        params: IdParams,
        body: ResolutionSchema,
        response: { 200: CallSchema },
      },
    },
    (request) => pipeline.resolve(callerOf(request), request.params.id, request.body),
  );
}
