import { randomBytes } from 'node:crypto';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { revokeRecord } from '../../access/records.ts';
import { SignInFailure } from '../../access/sign-in/failure.ts';
import { challengeOf } from '../../access/sign-in/halves.ts';
import type { IdentityProvider } from '../../access/sign-in/provider.ts';
import { findLiveSignIn, SIGN_INS } from '../../access/sign-in/store.ts';
import { SignInOfferSchema, type SignInStart, SignInStartSchema } from '../../contract/access.ts';
import { RequestError } from '../../contract/errors.ts';
import { SIGN_IN_PREFIX, type SignInFault } from '../../contract/sign-in.ts';
import { validatorFor } from '../../schema/validator.ts';
import { bearerIn } from '../callers.ts';
import { type Cookies, SIGN_IN_COOKIE } from '../cookies.ts';
import type { Door, Routes } from '../door.ts';
import { statedUrlOf } from '../settings.ts';

const ATTEMPT_SECONDS = 600;
const starts = validatorFor(SignInStartSchema);
const open = { tags: ['Sign-in'], security: [] };

const random = (): string => randomBytes(32).toString('base64url');
const loadSignIns = (): Promise<typeof import('../../access/sign-in/sign-ins.ts')> =>
  import('../../access/sign-in/sign-ins.ts');

/** Each attempt has a cookie of its own, so that two tabs can sign in at once. The server stores nothing until one succeeds. */
const attemptCookie = (state: string): string => `toolbooth_attempt_${state.replace(/[^\w-]/g, '').slice(0, 12)}`;

function readAttempt(cookie: string | undefined): (SignInStart & { seed: string }) | undefined {
  const [, seed, json = ''] = /^([\w-]{43})(.*)$/.exec(cookie ?? '') ?? [];
  try {
    const start = starts.check(JSON.parse(json));
    return seed && start.ok ? { ...start.value, seed } : undefined;
  } catch {
    return undefined;
  }
}

/** The routes by which a browser gets a sign-in and gives it up. They need no caller. */
export function signInRoutes(
  routes: Routes,
  { replica, refusals, settings }: Door,
  cookies: Cookies | undefined,
): void {
  const { db, log, access, runtimes, newId } = replica;
  const consoleUrl = `${statedUrlOf(settings)}/console/`;

  function setUp(): { provider: IdentityProvider; jar: Cookies } {
    const { provider } = runtimes.current;
    if (provider && cookies) return { provider, jar: cookies };
    throw new RequestError('not_found', 'Nobody can sign in here, because auth.oidc is not set. Use a key.');
  }

  routes.get(
    '/auth',
    {
      schema: {
        ...open,
        operationId: 'getSignInOffer',
        summary: 'Whether people can sign in',
        response: { 200: SignInOfferSchema },
      },
    },
    (request, reply) => {
      const { provider } = runtimes.current;
      reply.header('cache-control', 'no-store');
      if (provider === undefined) return { provider: null, console: null, has_cookie: false };
      const hasCookie = cookies?.read(request, SIGN_IN_COOKIE) !== undefined;
      return { provider: new URL(provider.settings.issuer).host, console: consoleUrl, has_cookie: hasCookie };
    },
  );

  // A link cannot start this. Otherwise any program on a person's computer could open one, and be handed their sign-in.
  routes.post(
    '/auth/sign-in',
    {
      bodyLimit: 2048,
      schema: {
        ...open,
        operationId: 'startSignIn',
        summary: "Get the address of the provider's login page",
        description: "Only the console's own page can ask.",
        body: SignInStartSchema,
        response: { 200: Type.Object({ url: Type.String() }) },
      },
    },
    async (request, reply) => {
      const [{ provider, jar }, seed] = [setUp(), random()];
      jar.requireOwnPage(request);
      const url = await provider.loginPage(seed).catch((error: unknown) => {
        log.warn({ err: error }, 'Nobody can sign in, because the identity provider does not answer');
        throw new RequestError(
          'identity_unavailable',
          'The identity provider cannot be reached. Try again shortly, or sign in with a key.',
        );
      });
      jar.set(reply, attemptCookie(provider.stateOf(seed)), seed + JSON.stringify(request.body), ATTEMPT_SECONDS);
      reply.header('cache-control', 'no-store');
      return { url };
    },
  );

  /** Gives the address that the browser goes on to. */
  async function finish(request: FastifyRequest, reply: FastifyReply): Promise<string> {
    const { provider, jar } = setUp();
    const query = request.url.replace(/^[^?]*\??/, '');
    const state = new URLSearchParams(query).get('state') ?? '';
    const found = readAttempt(jar.read(request, attemptCookie(state)));
    const attempt = found && provider.stateOf(found.seed) === state ? found : undefined;
    const { terminal, next = '#/' } = attempt ?? {};
    const toTerminal = (answer: string): string => `http://127.0.0.1:${terminal?.port}/?${answer}`;
    try {
      if (attempt === undefined) throw new SignInFailure('state', 'the browser has no attempt with this state');
      jar.clear(reply, attemptCookie(state));
      const [{ beginSignIn }, half] = [await loadSignIns(), random()];
      const tokens = await provider.redeem(query, attempt.seed);
      const holder = {
        id: newId(),
        client: terminal ? 'cli' : 'console',
        challenge: terminal?.challenge ?? challengeOf(half),
      } as const;
      const { code, expiresAt } = await beginSignIn({ db, log, access, provider }, tokens, holder);
      if (terminal) return toTerminal(`code=${code}&challenge=${terminal.challenge}`);
      jar.set(reply, SIGN_IN_COOKIE, SIGN_IN_PREFIX + half + code, (expiresAt.getTime() - Date.now()) / 1000);
      return consoleUrl + next;
    } catch (error) {
      const fault: SignInFault = error instanceof SignInFailure ? error.fault : 'unavailable';
      refusals.count('logins_failed', request.ip);
      log[fault === 'state' ? 'debug' : 'warn']({ err: error, request_id: request.id }, 'A sign-in failed');
      return terminal
        ? toTerminal(`fault=${fault}&challenge=${terminal.challenge}`)
        : `${consoleUrl}#fault=${fault}${next}`;
    }
  }

  routes.get('/auth/callback', { exposeHeadRoute: false, schema: { hide: true } }, async (request, reply) =>
    reply
      .headers({ 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' })
      .redirect(await finish(request, reply), 303),
  );

  // It asks nothing of the provider or of the person's roles, so that signing out always works.
  routes.post(
    '/auth/sign-out',
    {
      schema: {
        ...open,
        operationId: 'signOut',
        summary: 'End the sign-in that this request carries, on every replica',
        response: { 200: Type.Object({ ended: Type.Boolean() }) },
      },
    },
    async (request, reply) => {
      const { jar } = setUp();
      const bearer = bearerIn(request.headers.authorization);
      if (bearer === undefined) jar.requireOwnPage(request);
      const secret = bearer ?? jar.read(request, SIGN_IN_COOKIE) ?? '';
      const row = await findLiveSignIn(db, (await loadSignIns()).digestOf(secret));
      if (row) await revokeRecord(db, SIGN_INS, row.id, { actor: row.created_by }).finally(() => access.changed());
      if (bearer === undefined) jar.clear(reply, SIGN_IN_COOKIE);
      return { ended: row !== undefined };
    },
  );
}
