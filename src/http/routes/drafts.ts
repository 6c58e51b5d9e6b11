import { listDrafts } from '../../calls/homes/rows.ts';
import { DraftFilterSchema, DraftPageSchema } from '../../contract/draft.ts';
import { onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

export function draftRoutes(routes: Routes, { replica: { db } }: Door): void {
  routes.get(
    '/drafts',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags: ['Approvals'],
        operationId: 'listDrafts',
        summary: 'List the drafts of every replica',
        description: 'Role: auditor. An agent sees its own with the tool `draft_status`.',
        querystring: DraftFilterSchema,
        response: { 200: DraftPageSchema },
      },
    },
    ({ query }) => listDrafts(db, query),
  );
}
