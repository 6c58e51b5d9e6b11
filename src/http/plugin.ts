import type { FastifyInstance, FastifyPluginAsync } from 'fastify';
import type { Logger } from 'pino';
import type { Pipeline } from '../calls/pipeline.ts';
import { identifyCallers, nameOfCaller } from './callers.ts';
import type { Door } from './door.ts';
import { readInputStrictly } from './input.ts';
import { boundMemory } from './memory.ts';
import { describeRoutes } from './openapi.ts';
import { refuseForeignOrigins } from './origin.ts';
import { asRequestError, sendProblem } from './problem.ts';
import { accessRoutes } from './routes/access.ts';
import { approvalRoutes } from './routes/approvals.ts';
import { auditRoutes } from './routes/audit.ts';
import { budgetRoutes } from './routes/budgets.ts';
import { callRoutes } from './routes/calls.ts';
import { configRoutes } from './routes/config.ts';
import { consoleRoutes } from './routes/console.ts';
import { docsRoutes } from './routes/docs.ts';
import { draftRoutes } from './routes/drafts.ts';
import { executeRoutes } from './routes/execute.ts';
import { mcpRoutes } from './routes/mcp.ts';
import { identityRoutes } from './routes/me.ts';
import { replayRoutes } from './routes/replay.ts';
import { schemaRoutes } from './routes/schemas.ts';
import { slackRoutes } from './routes/slack.ts';
import { statsRoutes } from './routes/stats.ts';
import { statusRoutes } from './routes/status.ts';
import { toolRoutes } from './routes/tools.ts';
import { turnRoutes } from './routes/turns.ts';
import { budgetStoredCalls } from './stored.ts';

const NEED_A_CALLER = [
  identityRoutes,
  toolRoutes,
  schemaRoutes,
  executeRoutes,
  turnRoutes,
  mcpRoutes,
  callRoutes,
  approvalRoutes,
  replayRoutes,
  budgetRoutes,
  draftRoutes,
  accessRoutes,
  auditRoutes,
  statsRoutes,
  configRoutes,
];

/** Every route, in a scope of its own: nothing here changes how a host application's routes behave. */
export function createPlugin(door: Door): FastifyPluginAsync {
  const { replica, pipeline, refusals, settings, authenticate, metrics } = door;
  const { runtimes, access, limits, log } = replica;
  return async function toolbooth(scope) {
    scope.setErrorHandler((error, request, reply) => {
      const refusal = asRequestError(error, (err) => log.error({ err, request_id: request.id }, 'A request failed'));
      void metrics().then((own) => own.refused(refusal.code));
      if (refusal.status === 401) refusals.count('logins_failed', request.ip);
      if (refusal.status === 429) refusals.count('requests_throttled', nameOfCaller(request) ?? request.ip);
      // Fastify closes the connection on a body that it did not get, and a client that was still sending would miss this.
      if (refusal.code === 'overloaded') reply.removeHeader('connection');
      sendProblem(reply, refusal);
    });
    letClientsGoOnClose(scope, pipeline);
    if (log.isLevelEnabled('debug')) logRequests(scope, log);
    boundMemory(scope, settings);
    budgetStoredCalls(scope, door);
    readInputStrictly(scope, limits);
    await refuseForeignOrigins(scope, settings.cors_origins);
    await describeRoutes(scope);
    docsRoutes(scope);
    statusRoutes(scope, door);
    consoleRoutes(scope, door);
    await scope.register((own) => slackRoutes(own, door));
    await scope.register(async (known) => {
      identifyCallers(known, { runtimes, access, authenticate, log });
      for (const addRoutes of NEED_A_CALLER) addRoutes(known, door);
    });
  };
}

/** Otherwise a server's `close` would wait for every `?wait=`, and then for its connection to time out. */
function letClientsGoOnClose(scope: FastifyInstance, pipeline: Pipeline): void {
  let isClosing = false;
  scope.addHook('preClose', async () => {
    isClosing = true;
    pipeline.releaseWaiting();
  });
  scope.addHook('onSend', ({ raw }, reply, payload, done) => {
    if ((isClosing || pipeline.draining) && raw.httpVersionMajor === 1) reply.header('connection', 'close');
    done(null, payload);
  });
}

function logRequests(scope: FastifyInstance, log: Logger): void {
  scope.addHook('onResponse', (request, { statusCode: status, elapsedTime }, done) => {
    const { id, method, routeOptions } = request;
    log.debug(
      {
        request_id: id,
        method,
        route: routeOptions.url,
        status,
        principal: nameOfCaller(request),
        ms: Math.round(elapsedTime),
      },
      'Answered a request',
    );
    done();
  });
}
