import type { FastifyReply } from 'fastify';
import { type TSchema, Type } from 'typebox';
import type { Wait } from '../calls/waiters.ts';
import type { Envelope } from '../contract/call.ts';
import { closed } from '../contract/fields.ts';
import { clientGone } from './exchange.ts';

/** Any text, so that a malformed id gets a 404 which says what an id looks like. */
export const IdParams = closed({ id: Type.String({ description: "The call's id." }) });

export function doneOrOpen<Schema extends TSchema>(schema: Schema): { 200: Schema; 202: Schema } {
  return { 200: schema, 202: schema };
}

/** Marks the answer for a call that is still open as 202, with the place to look for its outcome. */
export function answer<Body extends Pick<Envelope, 'id' | 'done'>>(
  reply: FastifyReply,
  envelope: Body,
  resource = 'calls',
): Body {
  if (!envelope.done) reply.code(202).header('location', `${prefixOf(reply.server)}/${resource}/${envelope.id}`);
  return envelope;
}

/** Where a host application has mounted the routes. */
export function prefixOf({ prefix }: { prefix: string }): string {
  return prefix.replace(/\/$/, '');
}

/** `?wait=`, which ends early if the client goes away. The call itself goes on. */
export function waitOf(seconds: number | undefined, reply: Pick<FastifyReply, 'raw'>): Wait | undefined {
  return seconds === undefined ? undefined : { seconds, signal: untilGone(reply) };
}

/** Aborts if the client goes away before its answer. Unlike `Exchange.gone`, it does not abort once the answer has left. */
export function untilGone({ raw }: Pick<FastifyReply, 'raw'>): AbortSignal {
  const gone = new AbortController();
  const leave = (): unknown => raw.writableEnded || gone.abort(clientGone());
  // The client may have left while its key was being checked.
  if (raw.destroyed) leave();
  else raw.once('close', leave);
  return gone.signal;
}
