import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { requireRole } from '../../access/caller.ts';
import { agentNamed } from '../../calls/known-callers.ts';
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
import { closed, label } from '../../contract/fields.ts';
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

export function executeRoutes(routes: Routes, { replica, pipeline }: Door): void {
  const { limits } = replica;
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
        querystring: closed({
          as: Type.Optional(label({ description: 'For an admin: the caller whose call it would be.' })),
        }),
        body: CallRequestSchema,
        response: { 200: PolicyCheckSchema },
      },
    },
    async (request) => {
      const { as: name } = request.query;
      if (name !== undefined) requireRole(callerOf(request), 'admin');
      const caller = name === undefined ? callerOf(request) : await agentNamed(replica, name);
      return pipeline.check(caller, readSubmission(request.body, framingOf(request, limits), limits));
    },
  );
}
