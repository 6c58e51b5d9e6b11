import { Type } from 'typebox';
import { RequestError } from '../../contract/errors.ts';
import { VERSION } from '../../base/package.ts';
import { within } from '../../base/timing/within.ts';
import type { Door, Routes } from '../door.ts';
import { prefixOf } from '../envelope.ts';

const PROBE_SECONDS = 2;
const LINKS = {
  console: '/console/',
  docs: '/docs',
  openapi: '/openapi.json',
  tools: '/tools',
  schemas: '/schemas/openai',
};
const open = { tags: ['Server'], security: [] };

const About = Type.Object({
  name: Type.String(),
  version: Type.String(),
  tools_count: Type.Integer(),
  links: Type.Object({}, { additionalProperties: Type.String() }),
});

export function statusRoutes(routes: Routes, { replica: { runtimes, db, log }, pipeline }: Door): void {
  const links = Object.fromEntries(Object.entries(LINKS).map(([name, path]) => [name, prefixOf(routes) + path]));
  routes.get(
    '/',
    { schema: { ...open, operationId: 'about', summary: 'Name, version and links', response: { 200: About } } },
    () => ({ name: 'toolbooth', version: VERSION, tools_count: runtimes.current.catalog.all.list().length, links }),
  );

  const response = { 200: Type.Object({ status: Type.Literal('healthy') }) };
  routes.get(
    '/health',
    { schema: { ...open, operationId: 'health', summary: 'Whether the process answers', response } },
    () => ({ status: 'healthy' as const }),
  );

  // This route needs no key, so all its requests share one probe, and only the log is told why that failed.
  let probe: Promise<boolean> | undefined;
  let wasWritable = true;
  async function isWritable(): Promise<boolean> {
    try {
      await db.checkWritable();
      if (!wasWritable) log.info('The database takes calls again');
      wasWritable = true;
    } catch (error) {
      if (wasWritable) log.error({ err: error }, 'The database cannot take calls, so /ready is 503');
      wasWritable = false;
    }
    probe = undefined;
    return wasWritable;
  }
  routes.get(
    '/ready',
    { schema: { ...open, operationId: 'ready', summary: 'Whether the server can take calls', response } },
    async () => {
      if (pipeline.draining) throw new RequestError('shutting_down', 'The server is shutting down.');
      const answer = await within(PROBE_SECONDS, (probe ??= isWritable()));
      if (answer) return { status: 'healthy' as const };
      throw new RequestError(
        'database_unavailable',
        answer === undefined
          ? `The database did not answer within ${PROBE_SECONDS} seconds.`
          : "The database cannot take calls. The server's log has the cause.",
      );
    },
  );
}
