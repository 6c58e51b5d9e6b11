import { closeDraft, listProcesses, readDraft, stopProcess } from '../../calls/homes/oversight.ts';
import { listDrafts } from '../../calls/homes/rows.ts';
import {
  DraftDetailSchema,
  DraftFilterSchema,
  DraftPageSchema,
  DraftSchema,
  ProcessPageSchema,
  ProcessSchema,
} from '../../contract/draft.ts';
import { closed, label } from '../../contract/fields.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const tags = ['Approvals'];
const params = closed({ id: label() });

export function draftRoutes(routes: Routes, { replica }: Door): void {
  routes.get(
    '/drafts',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags,
        operationId: 'listDrafts',
        summary: 'List the drafts of every replica',
        description: 'Role: auditor. An agent sees its own with the tool `draft_status`.',
        querystring: DraftFilterSchema,
        response: { 200: DraftPageSchema },
      },
    },
    ({ query }) => listDrafts(replica.db, query),
  );

  routes.get(
    '/drafts/:id',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags,
        operationId: 'getDraft',
        summary: 'Read a draft, with the files that it would change and the commands that ran in it',
        description: 'Role: auditor.',
        params,
        response: { 200: DraftDetailSchema },
      },
    },
    (request) => readDraft(replica, request.params.id),
  );

  routes.delete(
    '/drafts/:id',
    {
      onRequest: onlyFor('admin'),
      schema: {
        tags,
        operationId: 'closeDraft',
        summary: "Stop a draft's commands, and set its files aside",
        description: 'Role: admin. While a call is running in the draft, the answer is 409.',
        params,
        response: { 200: DraftSchema },
      },
    },
    (request) => closeDraft(replica, request.params.id, callerOf(request).principal.name),
  );

  routes.get(
    '/processes',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags,
        operationId: 'listProcesses',
        summary: 'List the background commands that are running, on every replica',
        description: 'Role: auditor. The list is up to a second or two behind.',
        querystring: DraftFilterSchema,
        response: { 200: ProcessPageSchema },
      },
    },
    ({ query }) => listProcesses(replica, query),
  );

  routes.delete(
    '/processes/:id',
    {
      onRequest: onlyFor('admin'),
      schema: {
        tags,
        operationId: 'stopProcess',
        summary: 'Stop a background command',
        description: 'Role: admin.',
        params,
        response: { 200: ProcessSchema },
      },
    },
    (request) => stopProcess(replica, request.params.id, callerOf(request).principal.name),
  );
}
