import { requireInbox } from '../../access/caller.ts';
import { listApprovals, readApprovalAs, readInbox } from '../../approvals/read.ts';
import {
  ApprovalFilterSchema,
  ApprovalPageSchema,
  ApprovalSchema,
  BallotSchema,
  DenialSchema,
  InboxFilterSchema,
  InboxSchema,
} from '../../contract/approval.ts';
import { EnvelopeSchema, WaitSchema } from '../../contract/call.ts';
import { callerOf, checking } from '../callers.ts';
import type { Door, Routes } from '../door.ts';
import { answer, doneOrOpen, IdParams, waitOf } from '../envelope.ts';
import { readWholePreview } from '../../approvals/whole-preview.ts';
import { PreviewSchema } from '../../contract/preview.ts';

const reading = {
  tags: ['Approvals'],
  description: 'Role: auditor, or an approver or an owner for the calls that it may decide or has voted on.',
};
const deciding = {
  tags: ['Approvals'],
  description:
    "Role: approver, and not the caller, or the caller's owner where a rule names `@owner`. A call that is already decided gives 409, with its envelope.",
  params: IdParams,
};

export function approvalRoutes(routes: Routes, { replica, decisions }: Door): void {
  const onRequest = checking(requireInbox);
  routes.get(
    '/approvals',
    {
      onRequest,
      schema: {
        ...reading,
        operationId: 'listApprovals',
        summary: 'List held calls',
        querystring: ApprovalFilterSchema,
        response: { 200: ApprovalPageSchema },
      },
    },
    (request) => listApprovals(replica, callerOf(request), request.query),
  );

  routes.get(
    '/approvals/:id',
    {
      onRequest,
      schema: {
        ...reading,
        operationId: 'getApproval',
        summary: 'Read a held call, with its preview',
        params: IdParams,
        response: { 200: ApprovalSchema },
      },
    },
    (request) => readApprovalAs(replica, callerOf(request), request.params.id),
  );

  routes.get(
    '/approvals/:id/preview',
    {
      onRequest,
      schema: {
        ...reading,
        operationId: 'getWholePreview',
        summary: 'Read the preview of a pending call, with nothing cut',
        params: IdParams,
        response: { 200: PreviewSchema },
      },
    },
    (request) => readWholePreview(replica, callerOf(request), request.params.id),
  );

  routes.get(
    '/inbox',
    {
      onRequest,
      schema: {
        ...reading,
        operationId: 'getInbox',
        summary: 'How much is waiting, for a client that polls',
        querystring: InboxFilterSchema,
        response: { 200: InboxSchema },
      },
    },
    (request) => readInbox(replica, callerOf(request), request.query),
  );

  // These two leave the role to `decisions`, which records a refused attempt.
  routes.post(
    '/approvals/:id/approve',
    {
      schema: {
        ...deciding,
        operationId: 'approve',
        summary: 'Approve a held call',
        querystring: WaitSchema,
        body: BallotSchema,
        response: doneOrOpen(EnvelopeSchema),
      },
    },
    async (request, reply) => {
      const wait = waitOf(request.query.wait, reply);
      return answer(reply, await decisions.approve(callerOf(request), request.params.id, request.body, wait));
    },
  );

  routes.post(
    '/approvals/:id/deny',
    {
      schema: {
        ...deciding,
        operationId: 'deny',
        summary: 'Deny a held call',
        body: DenialSchema,
        response: { 200: EnvelopeSchema },
      },
    },
    (request) => decisions.deny(callerOf(request), request.params.id, request.body),
  );
}
