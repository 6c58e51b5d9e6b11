import { type TSchema, Type } from 'typebox';
import { type Caller, requireRole } from '../../access/caller.ts';
import { GRANTS } from '../../access/grants.ts';
import { createPause, PAUSES } from '../../access/pauses.ts';
import { type Kind, listRecords, type Reach, type RecordRow, revokeRecord } from '../../access/records.ts';
import { removePerson, SIGN_INS } from '../../access/sign-in/store.ts';
import { quote } from '../../base/text/cut.ts';
import { callerNamed } from '../../calls/known-callers.ts';
import { toolsInSight } from '../../calls/store/sight.ts';
import type { Catalog } from '../../catalog/catalog.ts';
import {
  GrantSchema,
  PauseRequestSchema,
  PauseSchema,
  RecordFilterSchema,
  RemovalSchema,
  SignInSchema,
} from '../../contract/access.ts';
import { RequestError } from '../../contract/errors.ts';
import { CallId, closed, label, nullable } from '../../contract/fields.ts';
import { hasRole } from '../../contract/principal.ts';
import { emptyFaults } from '../../schema/empty.ts';
import { MAX_FAULTS } from '../../schema/faults.ts';
import { invalid, validatorFor } from '../../schema/validator.ts';
import { isPlainSelector, selectorFaults } from '../../sdk/selector.ts';
import { callerOf, checking, type Hook, onlyFor } from '../callers.ts';
import type { Door, Routes } from '../door.ts';

const tags = ['Access'];

/** A blank name would make a pause that stops nobody, or a key outside the group that a rule denies. */
export function refusingEmpty(schema: TSchema): (request: { body: unknown }) => Promise<void> {
  const { shapes } = validatorFor(schema);
  return async ({ body }) => {
    const faults = emptyFaults(body ?? {}, shapes);
    if (faults.length > 0) throw invalid('body', faults.slice(0, MAX_FAULTS));
  };
}

export function requireMatches(catalog: Catalog, path: string, selectors: readonly string[]): void {
  // Any other selector becomes a regular expression, which could take hours to miss a name.
  const odd = selectors.findIndex((selector) => !isPlainSelector(selector));
  const faults =
    odd === -1
      ? selectorFaults(path, selectors, catalog.selectable)
      : [`${path}[${odd}]: a selector may have only a name's characters, *, ?, [a-z], {a,b} and a leading !`];
  if (faults.length > 0) throw new RequestError('invalid_request', `Invalid body: ${faults.join('\n')}`);
}

export const adminOrPerson: Hook = checking((caller) => {
  if (caller.signIn === undefined) requireRole(caller, 'admin');
});

/** The name of a person who reaches only their own keys and sign-ins. Undefined for an admin. */
export const onlyOwn = ({ principal }: Caller): string | undefined =>
  hasRole(principal, 'admin') ? undefined : principal.name;

/** Who may list and revoke records of one kind, and which of them. */
interface Audience {
  description: string;
  onRequest?: Hook | undefined;
  reachOf?: (caller: Caller) => Reach;
}

export function accessRoutes(routes: Routes, { replica, pipeline }: Door): void {
  const { db, access, runtimes, newId } = replica;

  function listAndRevoke<Row extends RecordRow>(
    kind: Kind<Row, unknown>,
    shape: TSchema,
    revoking: string,
    { description, onRequest, reachOf = (): Reach => ['', undefined] }: Audience,
    listing: Audience = { description, onRequest, reachOf },
  ): void {
    const { noun, table } = kind;
    const [path, title] = [
      table.replace('_', '-'),
      noun.replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase()),
    ];
    const page: TSchema = Type.Object({ [table]: Type.Array(shape), next: nullable(CallId) });
    routes.get(
      `/${path}`,
      {
        onRequest: listing.onRequest,
        schema: {
          tags,
          description: listing.description,
          operationId: `list${title}s`,
          summary: `List ${path}`,
          querystring: RecordFilterSchema,
          response: { 200: page },
        },
      },
      async (request) => {
        const reach = (listing.reachOf ?? reachOf)(callerOf(request));
        const { shown, next } = await listRecords(db, kind, request.query, reach);
        return { [table]: shown, next };
      },
    );
    routes.delete(
      `/${path}/:id`,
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
      (request) => {
        const caller = callerOf(request);
        const by = { actor: caller.principal.name, reach: reachOf(caller) };
        return revokeRecord(db, kind, request.params.id, by).finally(() => access.changed());
      },
    );
  }

  /** The ids of the pauses that a caller is told of. Undefined if it is told of all. */
  function concerning({ principal, signIn }: Caller): string[] | undefined {
    if (hasRole(principal, 'approver', 'auditor')) return undefined;
    const { catalog, keyring } = runtimes.current;
    const agents = signIn ? keyring.agentsOf(principal.name) : [];
    const owned = agents.map((name) => ({ name, owner: principal.name }));
    return access.pausesOn([principal, ...owned], catalog.selectionOf(principal).list());
  }

  const [onRequest, description] = [onlyFor('admin'), 'Role: admin.'];
  listAndRevoke(GRANTS, GrantSchema, 'Revoke a remembered approval', {
    description: 'Role: approver.',
    onRequest: onlyFor('approver'),
    // A `tools` list narrows grants as it does held calls.
    reachOf: ({ principal }) => ['tool_name = ANY (?::text[])', toolsInSight(runtimes.current.catalog, principal)],
  });
  listAndRevoke(
    PAUSES,
    PauseSchema,
    'Lift a pause',
    { description, onRequest },
    {
      description:
        'An approver or an auditor gets them all, and any other caller those in force on itself or its agents.',
      reachOf: (caller) => ['revoked_at IS NULL AND id = ANY (?::uuid[])', concerning(caller)],
    },
  );
  listAndRevoke(SIGN_INS, SignInSchema, 'End a sign-in', {
    description: 'Role: admin, or a person who has signed in, for their own.',
    onRequest: adminOrPerson,
    reachOf: (caller) => ['created_by = ?', onlyOwn(caller)],
  });

  routes.delete(
    '/people/:name',
    {
      onRequest,
      schema: {
        tags,
        description,
        operationId: 'removePerson',
        summary: 'Take away the roles, sign-ins and personal keys of someone who has left',
        params: closed({ name: label() }),
        response: { 200: RemovalSchema },
      },
    },
    async (request) => {
      const { name } = request.params;
      const removal = await removePerson(db, name, callerOf(request).principal.name).finally(() => access.changed());
      if (removal === undefined)
        throw new RequestError('not_found', `No one person with the name or the address ${quote(name)} has signed in.`);
      await pipeline.afterRevoking();
      return removal;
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
      requireMatches(runtimes.current.catalog, 'tool_name', tool_name === null ? [] : [tool_name]);
      if (principal !== null && !request.body.allow_unknown)
        await callerNamed(
          replica,
          principal,
          ' Nothing was paused. To pause that name all the same, set allow_unknown.',
        );
      const scope = { tool_name, principal, reason: reason ? runtimes.current.redactor.text(reason) : null };
      return reply
        .code(201)
        .send(await createPause(db, newId(), scope, callerOf(request).principal.name).finally(() => access.changed()));
    },
  );
}
