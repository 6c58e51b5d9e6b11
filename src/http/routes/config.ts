import { ConfigReportSchema, ReloadQuerySchema } from '../../contract/config.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const about = { tags: ['Server'], response: { 200: ConfigReportSchema } };

export function configRoutes(routes: Routes, { fleet }: Door): void {
  routes.get(
    '/config',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        ...about,
        operationId: 'getConfig',
        summary: "The version of each replica's configuration",
        description: 'Role: auditor.',
      },
    },
    () => fleet.report(),
  );

  routes.post(
    '/config/reload',
    {
      onRequest: onlyFor('admin'),
      schema: {
        ...about,
        operationId: 'reloadConfig',
        summary: 'Read the configuration and the modules again',
        description: 'Role: admin. If they have a fault, the answer is 422 and nothing changes.',
        querystring: ReloadQuerySchema,
      },
    },
    (request) => fleet.reload(callerOf(request).principal.name, request.query.all ?? false),
  );
}
