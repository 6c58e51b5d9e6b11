import type { Readable } from 'node:stream';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { RequestError } from '../contract/errors.ts';
import { noRoom, REQUEST_BYTES, SMALL_BYTES, TINY_BYTES, weigh } from './budget.ts';
import { discard } from './discard.ts';
import { type Exchange, exchangeOf } from './exchange.ts';

const EMPTY = Buffer.alloc(0);

/** A body of unknown length gets room in steps, so that a short one does not need the room of the longest. */
const STEPS = [SMALL_BYTES - REQUEST_BYTES, 256 * 1024];

/** Makes `read` the scope's only parser. No byte of a body is taken from the client before the budget has room for it. */
export function receiveBodies(scope: FastifyInstance, read: (bytes: Buffer, request: FastifyRequest) => unknown): void {
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser('*', (request, payload, done) => {
    const exchange = exchangeOf(request);
    receive(exchange, payload, (error, bytes) => {
      if (bytes === undefined) return done(error);
      let body: unknown;
      try {
        body = read(bytes, request);
      } catch (fault) {
        return done(fault instanceof Error ? fault : new Error(String(fault)));
      }
      exchange.setWorking(true);
      if (bytes.length <= TINY_BYTES) return done(null, body);
      const weight = Math.max(bytes.length, body === bytes ? 0 : weigh(body));
      // It has arrived, so it goes ahead of the bodies that have not.
      if (exchange.budget.take(exchange.request, REQUEST_BYTES + weight, true)) done(null, body);
      else done(noRoom());
    });
  });
}

function receive(exchange: Exchange, payload: Readable, done: (error: Error | null, bytes?: Buffer) => void): void {
  const { budget, request: claim, gone } = exchange;
  const { headers, routeOptions } = exchange.reply.request;
  const limit = routeOptions.bodyLimit;
  const declared = Number(headers['content-length'] ?? 0);
  let [buffer, length, isOver] = [EMPTY, 0, false];

  function finish(error: Error | null): void {
    if (isOver) return;
    const bytes = length === buffer.length ? buffer : buffer.subarray(0, length);
    [isOver, buffer, exchange.giveUpOnBody] = [true, EMPTY, undefined];
    if (error === null) return done(null, bytes);
    discard(payload.off('data', onData).off('end', onEnd));
    done(error);
  }
  const onEnd = (): void => finish(null);
  const giveUp = (): void =>
    finish(new RequestError('bad_request', 'The rest of the body did not arrive in time (server.stall_seconds).'));

  /** Calls `next` once the buffer has this size. One buffer takes less memory than the pieces in which a body may come. */
  function grow(size: number, next: () => void): void {
    const go = (): void => {
      if (isOver) return;
      const larger = Buffer.allocUnsafe(size);
      buffer.copy(larger, 0, 0, length);
      [buffer, exchange.giveUpOnBody] = [larger, giveUp];
      next();
    };
    if (size <= TINY_BYTES || budget.take(claim, REQUEST_BYTES + size)) return go();
    exchange.giveUpOnBody = undefined;
    // A paused stream still ends if its last piece has been read, so the end must wait too.
    payload.pause().off('end', onEnd);
    budget.takeOrRefuse(claim, REQUEST_BYTES + size, gone).then(() => {
      go();
      if (payload.readableEnded) onEnd();
      else if (!isOver) payload.on('end', onEnd).resume();
    }, finish);
  }

  function onData(piece: Buffer | string): void {
    const bytes = typeof piece === 'string' ? Buffer.from(piece) : piece;
    const needed = length + bytes.length;
    exchange.idleLooks = 0;
    if (needed <= buffer.length) length += bytes.copy(buffer, length);
    else if (needed > limit) finish(tooLarge(limit));
    else grow(Math.min(limit, STEPS.find((step) => step >= needed) ?? limit), () => onData(bytes));
  }

  if (declared > limit) return done(tooLarge(limit));
  payload.on('data', onData).on('end', onEnd);
  payload.on('error', ({ message }) => finish(new RequestError('bad_request', `The body was cut off (${message}).`)));
  grow(declared, () => payload.resume());
}

function tooLarge(limit: number): RequestError {
  return new RequestError('body_too_large', `The body is larger than ${limit} bytes (limits.body_bytes).`);
}
