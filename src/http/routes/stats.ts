import { StatsFilterSchema, StatsSchema } from '../../contract/stats.ts';
import { readFigures, readLag } from '../../stats/read.ts';
import { within } from '../../base/timing/within.ts';
import { onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

/** Less than Prometheus waits by default. */
const SCRAPE_SECONDS = 5;

export function statsRoutes(
  routes: Routes,
  { replica: { db }, pipeline, sealer, counter, metrics, readers }: Door,
): void {
  const catchUp = (): Promise<void> => sealer.catchUp().then(() => counter.catchUp());
  routes.get(
    '/stats',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags: ['Audit'],
        operationId: 'getStats',
        summary: 'Counts, success rates and times, by tool and over time, and the lag of sinks',
        description: 'Role: auditor.',
        querystring: StatsFilterSchema,
        response: { 200: StatsSchema },
      },
    },
    async (request) => {
      await catchUp();
      return { ...(await readFigures(db, request.query)), ...(await readLag(db, readers())) };
    },
  );

  routes.get(
    '/metrics',
    {
      onRequest: onlyFor('auditor'),
      schema: {
        tags: ['Audit'],
        operationId: 'getMetrics',
        summary: 'Metrics for Prometheus',
        description: 'Role: auditor. It answers without the database too.',
        response: { 200: { content: { 'text/plain': { schema: { type: 'string' } } } } },
      },
    },
    async (_request, reply) => {
      const own = await metrics();
      const refreshed = own
        .refresh(db, readers())
        .then(catchUp)
        .then(
          () => true,
          () => false,
        );
      const text = await own.text(pipeline.load, (await within(SCRAPE_SECONDS, refreshed)) === true);
      return reply.type('text/plain; version=0.0.4; charset=utf-8').send(text);
    },
  );
}
