import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { readSubmission } from '../../calls/submission.ts';
import {
  type CallRequest,
  CallRequestSchema,
  type Envelope,
  EnvelopeSchema,
  PolicyCheckSchema,
  UnnamedCallRequestSchema,
  WaitSchema,
} from '../../contract/call.ts';
import { RequestError } from '../../contract/errors.ts';
import { closed } from '../../contract/fields.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';
import { answer, doneOrOpen, waitOf } from '../envelope.ts';
import { FramingHeaders, framingOf } from '../framing.ts';

const schema = {
  tags: ['Calls'],
  summary: 'Call a tool',
  description: 'Role: agent. An allowed call answers when it has finished, and a held call at once.',
  headers: FramingHeaders,
  querystring: WaitSchema,
  response: doneOrOpen(EnvelopeSchema),
};

export function executeRoutes(routes: Routes, { replica: { limits }, pipeline }: Door): void {
  const onRequest = onlyFor('agent');

  function execute(body: CallRequest, wait: number | undefined, reply: FastifyReply): Promise<Envelope> {
    const submission = readSubmission(body, framingOf(reply.request, limits), limits);
    return pipeline
      .execute(callerOf(reply.request), submission, waitOf(wait, reply))
      .then((envelope) => answer(reply, envelope));
  }

  for (const [url, operationId] of Object.entries({ '/execute': 'execute', '/function_call': 'functionCall' })) {
    routes.post(url, { onRequest, schema: { ...schema, operationId, body: CallRequestSchema } }, (request, reply) =>
      execute(request.body, request.query.wait, reply),
    );
  }

  const params = closed({ name: CallRequestSchema.properties.name });
  routes.post(
    '/tools/:name/execute',
    { onRequest, schema: { ...schema, operationId: 'executeTool', params, body: UnnamedCallRequestSchema } },
    ({ body, params: { name }, query }, reply) => {
      if ((body.name ?? name) === name) return execute({ ...body, name }, query.wait, reply);
      throw new RequestError('invalid_request', 'The path names one tool and the body another. Leave `name` out.');
    },
  );

  routes.post(
    '/policy/check',
    {
      schema: {
        tags: ['Calls'],
        operationId: 'checkPolicy',
        summary: 'Ask what would happen to a call, and run nothing',
        headers: Type.Omit(FramingHeaders, ['idempotency-key']),
        body: CallRequestSchema,
        response: { 200: PolicyCheckSchema },
      },
    },
    (request) => pipeline.check(callerOf(request), readSubmission(request.body, framingOf(request, limits), limits)),
  );
}
