import type { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { exportCsv, exportLines } from '../../audit/export.ts';
import { countEvents, readEvents } from '../../audit/read.ts';
import { BATCH_BYTES } from '../../audit/search.ts';
import { eventStream } from '../../audit/stream.ts';
import { verifyLog } from '../../audit/verify.ts';
import { AuditFilterSchema, AuditPageSchema, EventCountSchema, EventFilterSchema } from '../../contract/audit.ts';
import { hasRole } from '../../contract/principal.ts';
import { RequestError } from '../../contract/errors.ts';
import { closed, oneOf } from '../../contract/fields.ts';
import { CheckpointSchema, PublicKeysSchema, VerificationSchema, VerifyQuerySchema } from '../../contract/proof.ts';
import { callerOf, onlyFor } from '../callers.ts';
import { endOfStream } from '../closing.ts';
import type { Door, Routes } from '../door.ts';
import { untilGone } from '../envelope.ts';
import { exchangeOf } from '../exchange.ts';
import { streamOf } from '../streams.ts';

const onRequest = onlyFor('auditor');
const about = (operationId: string, summary: string, more = ''): object => ({
  tags: ['Audit'],
  operationId,
  summary,
  description: `Role: auditor. ${more}`.trim(),
});
const textIn = (...types: string[]): object => ({
  200: { content: Object.fromEntries(types.map((type) => [type, { schema: { type: 'string' } }])) },
});

/** A token is checked only when the stream opens, so the client must come back with one now and then. */
const LONGEST_STREAM_MS = 15 * 60_000;

/** An export holds its batch as rows, as text and as bytes, and reads the next one meanwhile. */
const [STREAM_BYTES, EXPORT_BYTES] = [BATCH_BYTES, 4 * BATCH_BYTES];

export function auditRoutes(routes: Routes, { replica, pipeline, sealer }: Door): void {
  const { db, runtimes } = replica;

  routes.get(
    '/audit',
    {
      onRequest,
      schema: {
        ...about(
          'listEvents',
          'Read the audit log',
          '`after` is a position, so a reader that pages on never skips an event.',
        ),
        querystring: AuditFilterSchema,
        response: { 200: AuditPageSchema },
      },
    },
    (request) => readEvents(db, request.query),
  );

  routes.get(
    '/audit/count',
    {
      onRequest,
      schema: {
        ...about('countEvents', 'Count the events that fit a filter'),
        querystring: EventFilterSchema,
        response: { 200: EventCountSchema },
      },
    },
    (request) => countEvents(db, request.query),
  );

  routes.get(
    '/audit/public-keys',
    {
      onRequest,
      schema: { ...about('getPublicKeys', 'The keys whose seals count'), response: { 200: PublicKeysSchema } },
    },
    () => sealer.keys.published,
  );

  routes.get(
    '/audit/stream',
    {
      onRequest,
      schema: {
        ...about(
          'streamEvents',
          'Follow the audit log',
          'Server-sent events, from now unless `after` or `since` is given.',
        ),
        headers: Type.Object({ 'last-event-id': Type.Optional(Type.String({ description: 'In place of `after`.' })) }),
        querystring: EventFilterSchema,
        response: textIn('text/event-stream'),
      },
    },
    async (request, reply) => {
      const resumed = request.headers['last-event-id'] || undefined;
      if (resumed !== undefined && !/^\d{1,15}$/.test(resumed))
        throw new RequestError('invalid_request', 'Last-Event-ID must be a position.');
      const [caller, signal, endsAt] = [callerOf(request), endOfStream(request), performance.now() + LONGEST_STREAM_MS];
      const mayGoOn = (): boolean =>
        !pipeline.draining &&
        performance.now() < endsAt &&
        hasRole(runtimes.current.keyring.presentRightsOf(caller) ?? { roles: [] }, 'auditor');
      const filter = { ...request.query, after: resumed === undefined ? request.query.after : Number(resumed) };
      reply.header('x-accel-buffering', 'no').header('connection', 'close');
      const { budget, answer } = exchangeOf(request);
      async function makeRoom(): Promise<() => void> {
        await budget.takeInTurn(answer, STREAM_BYTES, false, () => signal);
        return () => budget.set(answer, 0);
      }
      const listener = { mayGoOn, makeRoom, signal };
      return sendStream(reply, 'text/event-stream', eventStream(db, sealer, filter, listener));
    },
  );

  routes.get(
    '/audit/export',
    {
      onRequest,
      schema: {
        ...about(
          'exportEvents',
          'Export the audit log',
          'JSONL with no filter but times has its seals, and can be verified offline.',
        ),
        querystring: closed({
          format: oneOf(['jsonl', 'csv'], { default: 'jsonl' }),
          exact: Type.Optional(
            Type.Boolean({ description: 'Only the events that fit, with no seals. A seal may cover others too.' }),
          ),
          ...EventFilterSchema.properties,
        }),
        response: textIn('application/x-ndjson', 'text/csv'),
      },
    },
    async (request, reply) => {
      const { query } = request;
      await exchangeOf(request).reserve(EXPORT_BYTES);
      await sealer.catchUp();
      async function* jsonl(): AsyncGenerator<string> {
        for await (const lines of exportLines(db, query)) yield `${lines.join('\n')}\n`;
      }
      reply.header('content-disposition', `attachment; filename="audit.${query.format}"`);
      return query.format === 'csv'
        ? sendStream(reply, 'text/csv', exportCsv(db, query))
        : sendStream(reply, 'application/x-ndjson', jsonl());
    },
  );

  routes.get(
    '/audit/checkpoint',
    { onRequest, schema: { ...about('getCheckpoint', 'The newest seal'), response: { 200: CheckpointSchema } } },
    async () => {
      await sealer.catchUp();
      return sealer.known ?? Promise.reject(new RequestError('not_found', 'Nothing is sealed yet.'));
    },
  );

  routes.get(
    '/audit/verify',
    {
      onRequest,
      schema: {
        ...about('verifyLog', 'Check the whole log', 'It trusts only the keys in the configuration.'),
        querystring: VerifyQuerySchema,
        response: { 200: VerificationSchema },
      },
    },
    (request, reply) => {
      const [last, hash] = request.query.checkpoint?.split(':') ?? [];
      return verifyLog(db, sealer, hash === undefined ? undefined : { last: Number(last), hash }, untilGone(reply));
    },
  );
}

function sendStream(
  reply: Pick<FastifyReply, 'request'> & { header(name: string, value: string): unknown },
  type: string,
  pieces: AsyncIterable<string>,
): Readable {
  reply.header('content-type', `${type}; charset=utf-8`);
  reply.header('cache-control', 'no-store');
  return streamOf(exchangeOf(reply.request), pieces);
}
