import { RequestError } from '../contract/errors.ts';
import { hasRole, type Role } from '../contract/principal.ts';
import { type Caller, isAnonymous } from './keyring.ts';

/** Refuses a caller that has none of the roles. An admin has them all. */
export function requireRole(caller: Caller, ...roles: Role[]): void {
  if (hasRole(caller.principal, ...roles)) return;
  const needed = roles.join(' or ');
  if (!isAnonymous(caller)) {
    throw new RequestError(
      'forbidden',
      `This needs the role ${needed}, which "${caller.principal.name}" does not have.`,
    );
  }
  throw new RequestError(
    'unauthorized',
    `This needs a key with the role ${needed}. Send "Authorization: Bearer KEY". "toolbooth keys show" prints the admin key.`,
  );
}
