import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { MemoryBudget, noRoom, REQUEST_BYTES, SMALL_BYTES, TINY_BYTES } from './budget.ts';
import { nameOfCaller } from './callers.ts';
import { prefixOf } from './envelope.ts';
import { EXCHANGE, Exchange } from './exchange.ts';
import type { ServerSettings } from './settings.ts';
import { dropStalledClients } from './stalls.ts';

/** An answer leaves in pieces of this size, so that each one that is taken shows that its client is still reading. */
const PIECE_BYTES = 64 * 1024;

/** These describe the answer that a refusal replaces. */
const OF_THE_ANSWER = ['etag', 'cache-control', 'last-modified'];

/** Counts every request of the scope, and every answer, against one budget. It keeps those that are under way in `open`. */
export function boundMemory(
  scope: FastifyInstance,
  { memory_bytes, stall_seconds }: ServerSettings,
  open: Exchange[],
): void {
  const budget = new MemoryBudget(memory_bytes);
  const probes = new Set(['/health', '/ready'].map((path) => prefixOf(scope) + path));
  const stop = dropStalledClients(open, stall_seconds);
  scope.addHook('onClose', async () => stop());
  scope.decorateRequest(EXCHANGE, null);

  function begin(request: FastifyRequest, reply: FastifyReply): Exchange {
    const exchange = new Exchange(budget, nameOfCaller(request), reply, open);
    request.setDecorator(EXCHANGE, exchange);
    return exchange;
  }

  // This is the first hook that comes after the caller is known.
  scope.addHook('preParsing', (request, reply, payload, done) => {
    const exchange = begin(request, reply);
    const isLetIn = budget.take(exchange.request, REQUEST_BYTES) || probes.has(request.routeOptions.url ?? '');
    done(isLetIn ? null : noRoom(), payload);
  });

  scope.addHook('onSend', (request, reply, payload, done) => {
    const exchange = request.getDecorator<Exchange | null>(EXCHANGE) ?? begin(request, reply);
    const isWhole = typeof payload === 'string' || Buffer.isBuffer(payload);
    const bytes = isWhole ? Buffer.byteLength(payload) : 0;
    if (bytes > SMALL_BYTES && mayRefuse(exchange) && !budget.take(exchange.answer, bytes)) {
      for (const name of OF_THE_ANSWER) reply.removeHeader(name);
      return done(noRoom());
    }
    if (isWhole) budget.set(exchange.answer, bytes > TINY_BYTES ? bytes : 0);
    exchange.setWorking(false);
    if (request.raw.complete === false) reply.raw.once('close', () => limitDraining(request, stall_seconds * 1000));
    if (isWhole && bytes <= PIECE_BYTES) return done(null, payload);
    reply.raw.on('drain', () => {
      exchange.idleLooks = 0;
    });
    if (!isWhole || request.method === 'HEAD') return done(null, payload);
    reply.header('content-length', bytes);
    done(null, Readable.from(piecesOf(payload), { objectMode: false }));
  });
}

/** A GET runs nothing. One that has made room for its answer keeps it, whatever the answer turns out to need. */
function mayRefuse({ reply, answer }: Exchange): boolean {
  return reply.request.method === 'GET' && reply.statusCode === 200 && answer.bytes === 0;
}

/** Node reads the rest of a refused body after the answer, and a client could stall in that too. */
function limitDraining({ raw }: FastifyRequest, ms: number): void {
  if (raw.complete || raw.httpVersionMajor !== 1) return;
  const { socket } = raw;
  const usual = socket.timeout ?? 0;
  socket.setTimeout(ms);
  raw.once('end', () => socket.timeout === ms && socket.setTimeout(usual));
}

export function piecesOf(whole: string | Uint8Array): Uint8Array[] {
  const bytes = typeof whole === 'string' ? Buffer.from(whole) : whole;
  return Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, at) =>
    bytes.subarray(at * PIECE_BYTES, (at + 1) * PIECE_BYTES),
  );
}
