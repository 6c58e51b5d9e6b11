import { replayPolicy } from '../../approvals/replay.ts';
import { RequestError } from '../../contract/errors.ts';
import { PolicySchema, ReplayRequestSchema, ReplaySchema } from '../../contract/policy.ts';
import { mayBeEmpty } from '../../contract/settings.ts';
import { emptyFaults } from '../../schema/empty.ts';
import { MAX_FAULTS } from '../../schema/faults.ts';
import { invalid, validatorFor } from '../../schema/validator.ts';
import { onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';
import { untilGone } from '../envelope.ts';

const { shapes } = validatorFor(PolicySchema);

export function replayRoutes(routes: Routes, { replica: { db, runtimes } }: Door): void {
  routes.post(
    '/policy/replay',
    {
      onRequest: onlyFor('admin'),
      schema: {
        tags: ['Approvals'],
        operationId: 'replayPolicy',
        summary: 'Find the past calls that a draft policy would decide differently',
        description: 'Role: admin. It changes nothing.',
        body: ReplayRequestSchema,
        response: { 200: ReplaySchema },
      },
    },
    async ({ body }, reply) => {
      const { text } = body;
      const policy = text === undefined ? body.policy : runtimes.current.config.readPolicy(text);
      if (policy === undefined || (text !== undefined && body.policy !== undefined))
        throw new RequestError('invalid_request', 'Invalid body: give either `policy` or `text`.');
      // A draft that would stop the start must not be tried as something wider.
      const faults = emptyFaults(policy, shapes, { path: ['policy'], mayBeEmpty });
      if (faults.length > 0) throw invalid('policy', faults.slice(0, MAX_FAULTS));
      return replayPolicy(db, runtimes.current, { ...body, policy }, untilGone(reply));
    },
  );
}
