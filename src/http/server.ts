import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { type FastifyInstance, type FastifyPluginAsync, type FastifyRequest, fastify } from 'fastify';
import { codeOf, messageOf, RequestError, StartupError } from '../contract/errors.ts';
import { quote } from '../base/text/cut.ts';
import { within } from '../base/timing/within.ts';
import { PROBLEM_TYPE, problemOf, sendProblem } from './problem.ts';
import type { ServerSettings } from './settings.ts';

/** For a whole request to arrive. The plugin drops a client that stalls, and this one that trickles for good. */
const REQUEST_MS = 3_600_000;
/** For the last answers to leave at shutdown. */
const FAREWELL_SECONDS = 2;

const REQUEST_ID = /^[\w.:=-]{1,128}$/;

export interface Server {
  /** With the port that was really taken. */
  url: string;
  close(): Promise<void>;
}

/** Serves the plugin by itself. Even a request that reaches no route gets a problem document. */
export async function listen(plugin: FastifyPluginAsync, { host, port }: ServerSettings): Promise<Server> {
  const server = fastify({
    requestTimeout: REQUEST_MS,
    genReqId: ({ headers: { 'x-request-id': given } }) =>
      typeof given === 'string' && REQUEST_ID.test(given) ? given : randomUUID(),
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 16_384 },
    frameworkErrors: (error, _request, reply) => sendProblem(reply, new RequestError('bad_request', error.message)),
    clientErrorHandler: answerUnreadable,
  });
  // A body that is sent to no route is not read.
  server.removeAllContentTypeParsers();
  server.setNotFoundHandler((request, reply) => sendProblem(reply, noRoute(server, request)));
  await server.register(plugin);
  try {
    await server.listen({ host, port });
  } catch (error) {
    await server.close();
    throw new StartupError(
      `Cannot listen on ${host}:${port}: ${LISTEN_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}`,
    );
  }
  const [address] = server.addresses();
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${typeof address === 'object' ? address.port : port}`,
    async close(): Promise<void> {
      const closing = server.close().then(() => true);
      if ((await within(FAREWELL_SECONDS, closing)) === undefined) server.server.closeAllConnections();
      await closing;
    },
  };
}

const NOT_HERE = 'this machine has no such address. Check --host and HOST.';
const LISTEN_FAULTS: Record<string, string> = {
  EADDRINUSE: 'the port is already in use. Stop what is using it, or choose another with --port or PORT.',
  EACCES: 'this user may not open that port. Choose one above 1023 with --port or PORT.',
  EADDRNOTAVAIL: NOT_HERE,
  ENOTFOUND: NOT_HERE,
  EAI_AGAIN: NOT_HERE,
};

function noRoute(server: FastifyInstance, { method, url }: FastifyRequest): RequestError {
  const [path = ''] = url.split('?');
  const other = ['GET', 'POST', 'DELETE'].find(
    (each) => each !== method && server.findRoute({ method: each, url: path }),
  );
  const hint = other === undefined ? 'The routes are listed at /docs.' : `Use ${other}.`;
  return new RequestError('not_found', `There is no route for ${method} ${quote(path)}. ${hint}`);
}

const UNREADABLE: Record<string, string> = {
  HPE_HEADER_OVERFLOW: "The request's address and headers are larger than 16 KiB together.",
  ERR_HTTP_REQUEST_TIMEOUT: 'The request did not arrive in time.',
};

function answerUnreadable(error: Error, socket: Socket): void {
  const detail = UNREADABLE[codeOf(error) ?? ''] ?? `The request is not valid HTTP (${error.message}).`;
  const body = JSON.stringify(problemOf(new RequestError('bad_request', detail)));
  const head = `HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: ${PROBLEM_TYPE}`;
  if (socket.writable) socket.write(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  socket.destroySoon();
}
