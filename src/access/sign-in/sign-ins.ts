import { hash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CompactEncrypt, compactDecrypt } from 'jose';
import type { Logger } from 'pino';
import { recordServerEvent } from '../../audit/events.ts';
import type { SignIn } from '../../contract/access.ts';
import { RequestError } from '../../contract/errors.ts';
import { personName } from '../../contract/principal.ts';
import { storable } from '../../contract/visible.ts';
import type { Queryable } from '../../db/database.ts';
import { type Caller, CREDENTIALS } from '../caller.ts';
import { isUnverified, readClaims, rightsFrom } from '../claims.ts';
import { revokeRecord } from '../records.ts';
import type { AccessSnapshot } from '../snapshot.ts';
import { SignInFailure } from './failure.ts';
import { type Halves, halvesOf } from './halves.ts';
import type { IdentityProvider, Tokens } from './provider.ts';
import {
  claimCheck,
  createSignIn,
  endCheck,
  findLiveSignIn,
  type LiveSignIn,
  notePerson,
  type Person,
  SIGN_INS,
} from './store.ts';

export interface SignInParts {
  db: Queryable;
  log: Logger;
  access: AccessSnapshot;
  provider: IdentityProvider;
}

/** After the provider has failed to answer, a sign-in does not ask it again for this long. */
const RETRY_SECONDS = 30;
const WAIT_MS = 50;

export const digestOf = (secret: string): string => storedDigest(halvesOf(secret));
const storedDigest = ({ challenge, code }: Halves): string => hash('sha256', `find ${challenge}${code}`, 'base64url');
const keyOf = ({ challenge, code }: Halves): Buffer => hash('sha256', `seal ${challenge}${code}`, 'buffer');

/** A reader of the database, or of its backups, cannot use a refresh token. */
const seal = (token: string, halves: Halves): Promise<string> =>
  new CompactEncrypt(Buffer.from(token)).setProtectedHeader({ alg: 'dir', enc: 'A256GCM' }).encrypt(keyOf(halves));

const unseal = async (sealed: string, halves: Halves): Promise<string> =>
  Buffer.from((await compactDecrypt(sealed, keyOf(halves))).plaintext).toString();

/** It throws a `RequestError` for claims that cannot be relied on. */
async function personOf(tokens: Tokens, { settings }: IdentityProvider): Promise<Person> {
  const claims = await tokens.claims();
  const email = typeof claims.email === 'string' && !isUnverified(claims) ? storable(claims.email) : null;
  const { name, roles, groups } = readClaims(claims, settings);
  return { name: personName(name), roles, groups, email };
}

/** Stores a sign-in for the person that the provider has just vouched for. Gives the server's half of its secret. */
export async function beginSignIn(
  { db, access, provider }: SignInParts,
  tokens: Tokens,
  { id, client, challenge }: Pick<SignIn, 'id' | 'client'> & Pick<Halves, 'challenge'>,
): Promise<{ code: string; expiresAt: Date }> {
  const [{ settings }, subject] = [provider, storable(tokens.subject)];
  async function refuse(fault: 'claims' | 'no_role', why: string, name?: string): Promise<never> {
    await recordServerEvent(db, 'sign_in_refused', { subject, why }, name);
    throw new SignInFailure(fault, why);
  }
  const person = await personOf(tokens, provider).catch((error: unknown) =>
    error instanceof RequestError ? refuse('claims', error.message) : Promise.reject(error),
  );
  const { roles, groups } = rightsFrom(settings, person);
  if (await notePerson(db, person, roles.length > 0)) await access.changed();
  if (roles.length === 0) {
    const why = `The "${settings.roles_claim}" claim gives no role. Its values are ${JSON.stringify(person.roles)}.`;
    await refuse('no_role', why, person.name);
  }
  const halves = { challenge, code: randomBytes(32).toString('base64url') };
  const sealed = tokens.refreshToken === undefined ? null : await seal(tokens.refreshToken, halves);
  // With no refresh token the provider cannot be asked again, so its word lasts only as long as it said.
  const seconds = sealed === null ? Math.min(settings.expires_seconds, tokens.seconds ?? 0) : settings.expires_seconds;
  const made = { id, client, name: person.name, issuer: settings.issuer, subject, refresh_token: sealed, seconds };
  const row = await createSignIn(db, { ...made, secret: storedDigest(halves) }, { roles, groups });
  return { code: halves.code, expiresAt: row.expires_at };
}

/** The person who holds this secret. If the provider's word about them is old, it is asked again first. */
export async function resumeSignIn(parts: SignInParts, secret: string): Promise<Caller> {
  const [{ db, provider }, halves] = [parts, halvesOf(secret)];
  const { issuer, recheck_seconds: recheckSeconds, outage_seconds: outageSeconds } = provider.settings;
  for (let first: LiveSignIn | undefined, hasAsked = false; ; ) {
    const row = await findLiveSignIn(db, storedDigest(halves));
    if (row?.issuer !== issuer)
      throw new RequestError('unauthorized', 'This sign-in has ended or expired. Sign in again.');
    first ??= row;
    const isFresh = row.refresh_token === null || row.age < recheckSeconds || row.checked_at > first.checked_at;
    if (isFresh) return callerOf(row, provider);
    if (row.may_check && !hasAsked) hasAsked = await recheck(parts, row, halves);
    else if (row.is_checking && !row.may_check) await sleep(WAIT_MS);
    else if (row.age < recheckSeconds + outageSeconds) return callerOf(row, provider);
    else
      throw new RequestError(
        'identity_unavailable',
        "The identity provider has not confirmed your roles, and the server's log says why. Try again shortly, or use a key.",
      );
  }
}

function callerOf(
  { id, created_by: name, claims, expires_at: expiresAt }: LiveSignIn,
  provider: IdentityProvider,
): Caller {
  const principal = { name, ...rightsFrom(provider.settings, claims) };
  if (principal.roles.length === 0) throw new RequestError('unauthorized', 'Your account no longer has a role here.');
  return { principal, credential: CREDENTIALS.sign_in, signIn: { id, expiresAt } };
}

/** Asks the provider about the person, unless another request has just begun to. Says whether it asked. */
async function recheck({ db, log, access, provider }: SignInParts, row: LiveSignIn, halves: Halves): Promise<boolean> {
  let sealed = await claimCheck(db, row);
  if (sealed === undefined) return false;
  const end = (why: string): Promise<void> =>
    revokeRecord(db, SIGN_INS, row.id, { actor: null, why }).then(() => access.changed());
  try {
    const tokens = await provider.refresh(await unseal(sealed, halves), row.subject);
    // The old token may be spent now, so the new one is kept even if the rest fails.
    if (tokens.refreshToken !== undefined) sealed = await seal(tokens.refreshToken, halves);
    const person = await personOf(tokens, provider);
    if (person.name !== row.created_by) await end("The person's name has changed.");
    else if (await notePerson(db, person, false)) await access.changed();
    await endCheck(db, row.id, sealed);
  } catch (error) {
    if (error instanceof RequestError && error.status === 401) await end(error.message);
    else if (error instanceof SignInFailure && error.fault === 'declined') {
      log.info({ sign_in_id: row.id, answer: error.message }, 'The identity provider has ended a sign-in');
      await end('The identity provider has ended it.');
    } else log.warn({ err: error, sign_in_id: row.id }, 'The identity provider could not be asked about a sign-in');
    await endCheck(db, row.id, sealed, Math.min(RETRY_SECONDS, provider.settings.recheck_seconds));
  }
  return true;
}
