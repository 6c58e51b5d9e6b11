import { readFileSync } from 'node:fs';
import { createLocalJWKSet, createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { messageOf, RequestError, StartupError } from '../contract/errors.ts';
import { ROLES } from '../contract/principal.ts';
import { claimOf, valuesOf } from './claims.ts';
import { isLoopback } from '../base/loopback.ts';
import type { JwtSettings } from './settings.ts';

/** Gives the principal that a token stands for. It has not been checked yet. */
export type ReadToken = (token: string) => Promise<object>;

const ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];
const [CLOCK_TOLERANCE_SECONDS, REMEMBERED_MS] = [30, 60_000];

export function createTokenReader(settings: JwtSettings, log: Logger): ReadToken {
  const keys = keysOf(settings, log);
  const { issuer, audience } = settings;
  const options = {
    issuer,
    audience,
    algorithms: ALGORITHMS,
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };
  // Checking a signature costs as much as the rest of a call.
  const checked = new LRUCache<string, { principal: object; until: number }>({ max: 2000 });
  return async (token) => {
    const known = checked.get(token);
    if (known !== undefined && known.until > Date.now()) return known.principal;
    const { payload } = await jwtVerify(token, keys, options).catch((error: unknown) => {
      throw error instanceof RequestError
        ? error
        : new RequestError('unauthorized', `This token is refused: ${messageOf(error)}.`);
    });
    const principal = principalOf(payload, settings);
    checked.set(token, { principal, until: Math.min(Date.now() + REMEMBERED_MS, (payload.exp ?? 0) * 1000) });
    return principal;
  };
}

function keysOf({ jwks }: JwtSettings, log: Logger): JWTVerifyGetKey {
  try {
    if (!/^https?:/i.test(jwks)) return createLocalJWKSet(JSON.parse(new TextDecoder().decode(readFileSync(jwks))));
    const url = new URL(jwks);
    if (url.protocol !== 'https:' && !isLoopback(url.hostname))
      throw new Error('it must be https, or anyone on the way could add a key');
    const remote = createRemoteJWKSet(url);
    return (header, token) =>
      remote(header, token).catch((error: unknown) => {
        if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
        log.warn({ err: error }, 'The keys of auth.jwt.jwks could not be fetched');
        throw new RequestError(
          'identity_unavailable',
          "The identity provider's keys could not be fetched. Try again shortly.",
        );
      });
  } catch (error) {
    throw new StartupError(`Cannot use auth.jwt.jwks: ${messageOf(error)}.`);
  }
}

function principalOf(payload: JWTPayload, settings: JwtSettings): object {
  const values = (name: string): string[] => valuesOf(payload, name, name === settings.groups_claim);
  const stated = values(settings.roles_claim);
  const grants = (role: (typeof ROLES)[number]): string[] =>
    settings.roles === undefined ? [role] : (settings.roles[role] ?? []);
  const roles = ROLES.filter(
    (role) => settings.default_roles.includes(role) || grants(role).some((value) => stated.includes(value)),
  );
  const name = claimOf(payload, settings.name_claim);
  if (typeof name !== 'string' || name.trim() === '')
    throw new RequestError('unauthorized', `This token has no "${settings.name_claim}" claim to name its principal.`);
  if (roles.length === 0)
    throw new RequestError('forbidden', `The "${settings.roles_claim}" claim of this token gives no role here.`);
  return { name, roles, groups: values(settings.groups_claim), preset: settings.preset, tools: settings.tools };
}
