import { andThen, type Soon } from '../base/timing/soon.ts';
import type { Runtimes } from '../calls/replica.ts';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import type { AccessSnapshot } from '../access/snapshot.ts';
import { type Caller, CREATED_KEY_PREFIX, type Keyring, requireRole } from '../access/keyring.ts';
import { isLoopback, whyNotLocal } from '../base/loopback.ts';
import { RequestError } from '../contract/errors.ts';
import type { PrincipalInput, Role } from '../contract/principal.ts';

type Stated = PrincipalInput | string | null | undefined;

/** The host application's own login. With nothing from it, the request needs one of this server's keys. */
export type Authenticate = (request: FastifyRequest) => Stated | Promise<Stated>;

export interface Identities {
  runtimes: Runtimes;
  access: AccessSnapshot;
  authenticate: Authenticate | undefined;
  log: Logger;
}

const CALLER = 'toolboothCaller';
const SEND_A_KEY = 'Send "Authorization: Bearer KEY".';

/** Makes every route of the scope know its caller, before a byte of the body is read. */
export function identifyCallers(scope: FastifyInstance, identities: Identities): void {
  scope.decorateRequest(CALLER, null);
  scope.addHook('onRequest', (request, _reply, done) => {
    function known(caller: Caller): void {
      request.setDecorator(CALLER, caller);
      done();
    }
    const caller = identify(request, identities);
    if (caller instanceof Promise) caller.then(known, done);
    else known(caller);
  });
}

function identify(request: FastifyRequest, identities: Identities): Soon<Caller> {
  const { runtimes, authenticate, log } = identities;
  if (authenticate === undefined) return byAuthorization(request, identities);
  return askHost(request, authenticate, runtimes.current.keyring, log).then(
    (vouched) => vouched ?? byAuthorization(request, identities),
  );
}

function byAuthorization(request: FastifyRequest, { runtimes, access }: Identities): Soon<Caller> {
  const { keyring } = runtimes.current;
  const { authorization } = request.headers;
  if (authorization === undefined)
    return andThen(keyring.anonymous && access.isStale ? access.refresh() : undefined, () => asLocal(request, keyring));
  const key = /^bearer +(\S+)$/i.exec(authorization)?.[1];
  if (key === undefined) throw new RequestError('unauthorized', `The Authorization header has no key. ${SEND_A_KEY}`);
  const isCreated = key.startsWith(CREATED_KEY_PREFIX);
  const known = isCreated && access.isStale ? undefined : keyring.byKey(key);
  if (known !== undefined) return known;
  // Another replica may have made it a moment ago.
  return (isCreated ? access.refresh().then(() => keyring.byKey(key)) : keyring.byToken(key)).then(
    (caller) => caller ?? Promise.reject(new RequestError('unauthorized', 'This key is not known here.')),
  );
}

export function callerOf(request: Pick<FastifyRequest, 'getDecorator'>): Caller {
  return request.getDecorator<Caller>(CALLER);
}

/** Undefined on a route that needs no key, and for a request that was refused for want of one. */
export function nameOfCaller(request: FastifyRequest): string | undefined {
  return CALLER in request ? request.getDecorator<Caller | null>(CALLER)?.principal.name : undefined;
}

/** A route's hook, for a caller that has one of the roles. */
export function onlyFor(
  ...roles: Role[]
): (request: Pick<FastifyRequest, 'getDecorator'>, reply: unknown, done: () => void) => void {
  return (request, _reply, done) => {
    requireRole(callerOf(request), ...roles);
    done();
  };
}

async function askHost(
  request: FastifyRequest,
  authenticate: Authenticate,
  keyring: Keyring,
  log: Logger,
): Promise<Caller | undefined> {
  try {
    const stated = await authenticate(request);
    return stated ? keyring.vouchedFor(stated) : undefined;
  } catch (error) {
    log.warn({ err: error }, 'authenticate() threw, or gave something that is not a principal');
    throw new RequestError('unauthorized', 'The request could not be authenticated.');
  }
}

function asLocal(request: FastifyRequest, { anonymous }: Keyring): Caller {
  // A host application chooses its own address. With none, the request was made inside the process.
  const listening = request.server.server.address();
  const isLocalMode = listening === null || (typeof listening === 'object' && isLoopback(listening.address));
  if (anonymous === undefined || !isLocalMode)
    throw new RequestError('unauthorized', `This needs a key. ${SEND_A_KEY}`);
  const why = whyNotLocal(request.headers, request.socket.remoteAddress);
  if (why === undefined) return anonymous;
  throw new RequestError('unauthorized', `This request needs a key, because ${why}. ${SEND_A_KEY}`);
}
