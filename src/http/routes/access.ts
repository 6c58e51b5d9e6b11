import type { FastifyRequest } from 'fastify';
import { type TSchema, Type } from 'typebox';
import { GRANTS } from '../../access/grants.ts';
import { createKey, KEYS } from '../../access/keys.ts';
import { createPause, PAUSES } from '../../access/pauses.ts';
import { type Kind, listRecords, type RecordRow, revokeRecord } from '../../access/records.ts';
import { isReservedName } from '../../access/keyring.ts';
import { toolsInSight } from '../../calls/store/read.ts';
import {
  GrantSchema,
  KeyRequestSchema,
  KeySchema,
  PauseRequestSchema,
  PauseSchema,
  RecordFilterSchema,
} from '../../contract/access.ts';
import { RequestError } from '../../contract/errors.ts';
import { CallId, closed, nullable } from '../../contract/fields.ts';
import type { Role } from '../../contract/principal.ts';
import { emptyFaults } from '../../schema/empty.ts';
import { MAX_FAULTS } from '../../schema/faults.ts';
import { invalid, validatorFor } from '../../schema/validator.ts';
import { selectorFaults } from '../../sdk/selector.ts';
import { callerOf, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const tags = ['Access'];

/** A blank name would make a pause that stops nobody, or a key outside the group that a rule denies. */
function refusingEmpty(schema: TSchema): (request: { body: unknown }) => Promise<void> {
  const { shapes } = validatorFor(schema);
  return async ({ body }) => {
    const faults = emptyFaults(body ?? {}, shapes);
    if (faults.length > 0) throw invalid('body', faults.slice(0, MAX_FAULTS));
  };
}

export function accessRoutes(routes: Routes, { replica, pipeline }: Door): void {
  const { db, access, runtimes, newId } = replica;

  function listAndRevoke<Row extends RecordRow>(
    kind: Kind<Row, unknown>,
    shape: TSchema,
    role: Role,
    revoking: string,
  ): void {
    const { noun, table } = kind;
    const title = noun.replace(/^./, (first) => first.toUpperCase());
    const [onRequest, description] = [onlyFor(role), `Role: ${role}.`];
    // Only grants are open to approvers, and a `tools` list narrows those as it does held calls.
    const toolsOf = (request: FastifyRequest): string[] | undefined =>
      toolsInSight(runtimes.current.catalog, callerOf(request).principal);
    const page: TSchema = Type.Object({ [table]: Type.Array(shape), next: nullable(CallId) });
    routes.get(
      `/${table}`,
      {
        onRequest,
        schema: {
          tags,
          description,
          operationId: `list${title}s`,
          summary: `List ${table}`,
          querystring: RecordFilterSchema,
          response: { 200: page },
        },
      },
      async (request) => {
        const { shown, next } = await listRecords(db, kind, request.query, toolsOf(request));
        return { [table]: shown, next };
      },
    );
    routes.delete(
      `/${table}/:id`,
      {
        onRequest,
        schema: {
          tags,
          description,
          operationId: `revoke${title}`,
          summary: revoking,
          params: closed({ id: Type.String() }),
          response: { 200: shape },
        },
      },
      async (request) => {
        const { name } = callerOf(request).principal;
        const revoked = await revokeRecord(db, kind, request.params.id, name, toolsOf(request)).finally(() =>
          access.changed(),
        );
        if (table === 'keys') await pipeline.afterRevoking();
        return revoked;
      },
    );
  }
  listAndRevoke(KEYS, KeySchema, 'admin', 'Revoke a key');
  listAndRevoke(GRANTS, GrantSchema, 'approver', 'Revoke a remembered approval');
  listAndRevoke(PAUSES, PauseSchema, 'admin', 'Lift a pause');

  function requireMatches(path: string, selectors: readonly string[]): void {
    const faults = selectorFaults(path, selectors, runtimes.current.catalog.selectable);
    if (faults.length > 0) throw new RequestError('invalid_request', `Invalid body: ${faults.join('\n')}`);
  }
  const [onRequest, description] = [onlyFor('admin'), 'Role: admin.'];

  routes.post(
    '/keys',
    {
      onRequest,
      preValidation: refusingEmpty(KeyRequestSchema),
      schema: {
        tags,
        description,
        operationId: 'createKey',
        summary: 'Make a key',
        body: KeyRequestSchema,
        response: { 201: KeySchema },
      },
    },
    async (request, reply) => {
      const { principal } = runtimes.current.keyring.vouchedFor(request.body);
      if (isReservedName(principal.name))
        throw new RequestError('invalid_request', `The name "${principal.name}" is kept for local mode.`);
      requireMatches('tools', principal.tools ?? []);
      const key = await createKey(db, newId(), principal, callerOf(request).principal.name).finally(() =>
        access.changed(),
      );
      return reply.code(201).header('cache-control', 'no-store').send(key);
    },
  );

  routes.post(
    '/pauses',
    {
      onRequest,
      preValidation: refusingEmpty(PauseRequestSchema),
      schema: {
        tags,
        description,
        operationId: 'createPause',
        summary: "Stop all calls, or a tool's, or a principal's",
        body: PauseRequestSchema,
        response: { 201: PauseSchema },
      },
    },
    async (request, reply) => {
      const { tool_name = null, principal = null, reason } = request.body;
      requireMatches('tool_name', tool_name === null ? [] : [tool_name]);
      const scope = { tool_name, principal, reason: reason ? runtimes.current.redactor.text(reason) : null };
      return reply
        .code(201)
        .send(await createPause(db, newId(), scope, callerOf(request).principal.name).finally(() => access.changed()));
    },
  );
}
