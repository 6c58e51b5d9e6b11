import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { validate as isUuid } from 'uuid';
import type { Call } from '../contract/call.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { batchedReads } from '../db/group-commit.ts';
import { MAX_PAGE_BYTES } from '../db/page.ts';
import { persist } from '../db/persistence.ts';
import { withFittedImages } from '../providers/images.ts';
import { child } from '../base/values.ts';
import { REQUEST_BYTES, SMALL_BYTES, weigh } from './budget.ts';
import { callerOf } from './callers.ts';
import type { Door } from './door.ts';
import { prefixOf } from './envelope.ts';
import { type Exchange, exchangeOf } from './exchange.ts';

type Stored = 'call' | 'turn';

/** What a route reads from the database before it answers, and what it answers with. */
const ROUTES: Record<string, { reads?: Stored | 'page'; gives?: Stored }> = {
  '/calls': { reads: 'page' },
  '/activity': { reads: 'page' },
  '/approvals': { reads: 'page' },
  '/audit': { reads: 'page' },
  '/audit/verify': { reads: 'page' },
  '/policy/replay': { reads: 'page' },
  '/execute': { gives: 'call' },
  '/function_call': { gives: 'call' },
  '/tools/:name/execute': { gives: 'call' },
  '/calls/:id': { reads: 'call', gives: 'call' },
  '/calls/:id/trace': { reads: 'call' },
  '/calls/:id/cancel': { reads: 'call', gives: 'call' },
  '/calls/:id/resolve': { reads: 'call' },
  '/approvals/:id': { reads: 'call' },
  '/approvals/:id/approve': { reads: 'call', gives: 'call' },
  '/approvals/:id/deny': { reads: 'call' },
  '/turns': { gives: 'turn' },
  '/turns/:id': { reads: 'turn', gives: 'turn' },
};

const CALL_SIZES = 'SELECT id, size FROM calls WHERE id = ANY ($1::uuid[])';

// The slots are searched as text, because Postgres cannot take apart JSON that holds a null character.
const TURN_SIZES = `
  SELECT turns.id, sum(size) AS size
  FROM turns, regexp_matches(slots::text, '"call_id":"([0-9a-f-]{36})"', 'g') found, calls
  WHERE turns.id = ANY ($1::uuid[]) AND calls.id = found[1]::uuid GROUP BY turns.id`;

/** Makes the routes that read stored calls find room first, and those that give a call's result wait for room. */
export function budgetStoredCalls(scope: FastifyInstance, { replica: { db, limits }, pipeline, turns }: Door): void {
  const sizes = {
    call: batchedReads((ids) => db.batches.query<{ id: string; size: number }>(CALL_SIZES, [ids])),
    turn: batchedReads((ids) => db.batches.query<{ id: string; size: number }>(TURN_SIZES, [ids])),
  };
  // A page has at least one call, however large that is.
  const pageBytes = Math.max(MAX_PAGE_BYTES, limits.body_bytes + limits.data_bytes);

  async function sizeOf(reads: Stored | 'page', { params }: FastifyRequest): Promise<number> {
    if (reads === 'page') return pageBytes;
    const id = String(child(params, 'id')).toLowerCase();
    return (isUuid(id) && (await sizes[reads](id))?.size) || 0;
  }

  async function readAgain(gives: Stored, { id, names }: Stub, reply: FastifyReply): Promise<object> {
    const caller = callerOf(reply.request);
    const fits = (call: Call): Call | Promise<Call> =>
      child(reply.request.query, 'fit_images') ? withFittedImages(call) : call;
    const fresh = await (gives === 'turn' ? turns.get(caller, id) : pipeline.get(caller, id).then(fits));
    if (fresh.done) reply.code(200).removeHeader('location');
    // An envelope has only some of a call's fields.
    return Object.fromEntries(Object.entries(fresh).filter(([name]) => name === 'content' || names.includes(name)));
  }

  scope.addHook('onRoute', (route) => {
    const { reads, gives } = ROUTES[route.url.slice(prefixOf(scope).length)] ?? {};
    if (reads !== undefined) {
      const reserve = async (request: FastifyRequest): Promise<void> =>
        exchangeOf(request).reserve(await sizeOf(reads, request));
      route.preHandler = [route.preHandler ?? [], reserve].flat();
    }
    if (gives === undefined) return;
    const { handler } = route;
    route.handler = function (request, reply): Promise<unknown> {
      return whenThereIsRoom(
        exchangeOf(request),
        () => Promise.resolve(handler.call(this, request, reply)),
        (stub) => readAgain(gives, stub, reply),
      );
    };
  });
}

/** What is remembered of an answer while it waits. */
interface Stub {
  id: string;
  names: string[];
  bytes: number;
}

/**
 * Gives what `run` gives: a call or a turn, which cannot be refused any more. If there is no room for it, it is let go
 * of, and read from the database again when there is. So answers that wait take no memory.
 */
export function whenThereIsRoom<Answer>(
  exchange: Exchange,
  run: () => Promise<Answer>,
  readAgain: (stub: Stub) => Promise<Answer>,
): Promise<Answer> {
  return run().then((answer) => {
    const stub = isJsonObject(answer) ? keepOrLeave(exchange, answer) : undefined;
    return stub === undefined ? answer : readInTurn(exchange, stub, readAgain);
  });
}

/** This is a function of its own, so that nothing in it keeps the answer alive during the wait. */
async function readInTurn<Answer>(
  exchange: Exchange,
  stub: Stub,
  readAgain: (stub: Stub) => Promise<Answer>,
): Promise<Answer> {
  const { budget, request, answer, gone, reply } = exchange;
  // Answers that waited with their bodies could fill the budget, and then wait for each other.
  reply.request.body = undefined;
  budget.set(request, REQUEST_BYTES);
  budget.set(answer, 0);
  try {
    await budget.takeInTurn(answer, stub.bytes, true, gone);
    return await persist(() => readAgain(stub), gone());
  } catch (error) {
    // A problem document would say that nothing ran. With no answer, the client knows that something may have.
    reply.raw.destroy();
    throw error;
  }
}

function keepOrLeave({ budget, answer: claim }: Exchange, answer: JsonObject): Stub | undefined {
  const bytes = weigh(answer);
  if (bytes <= SMALL_BYTES) return undefined;
  if (!budget.take(claim, bytes, true)) return { id: String(answer.id), names: Object.keys(answer), bytes };
  // Escapes can make the text six times as large, and that must be known before the next answer is let in.
  budget.set(claim, Math.max(bytes, Buffer.byteLength(JSON.stringify(answer))));
  return undefined;
}
