import type { JWTPayload } from 'jose';
import { RequestError } from '../contract/errors.ts';
import { isJsonObject } from '../contract/fields.ts';
import { child } from '../base/values.ts';

/** A claim's own name may have dots in it, as a URL does. Otherwise dots reach into objects. */
export function claimOf(payload: JWTPayload, name: string): unknown {
  return child(payload, name) ?? name.split('.').reduce<unknown>(child, payload);
}

/** The names that a claim lists. It refuses a token whose list it cannot be sure of, since a rule may deny by one. */
export function valuesOf(payload: JWTPayload, name: string, holdsGroups: boolean): string[] {
  const refusal = (why: string): RequestError =>
    new RequestError('unauthorized', `This token is refused: its "${name}" claim ${why}`);
  const value = claimOf(payload, name);
  if (isLeftOut(payload, name, holdsGroups)) {
    throw refusal(
      'was left out of it, as identity providers do when a list is too long. ' +
        'Have the provider put the list in the token, for example by sending only the groups that are assigned to this application.',
    );
  }
  if (value == null && !meetsNonObject(payload, name)) return [];
  if (Array.isArray(value) && value.every((item): item is string => typeof item === 'string')) return value;
  if (typeof value === 'string' && /^(?:scope|scp)$/.test(name)) return value.split(' ').filter(Boolean);
  // Only a distinguished name, such as `CN=Staff,DC=example`, is plainly one name with commas in it.
  if (typeof value === 'string' && !value.startsWith('[') && (!value.includes(',') || /^[a-z]+=[^;]*$/i.test(value)))
    return value === '' ? [] : [value];
  throw refusal('is not one name or a list of names. Have the provider send it as an array of strings.');
}

/**
 * OpenID Connect lists distributed and aggregated claims in `_claim_names`. Entra lists `groups` there, or sends
 * `hasgroups`, and does so too when it was told to send the groups as `roles`.
 */
function isLeftOut(payload: JWTPayload, name: string, holdsGroups: boolean): boolean {
  const isElsewhere = (claim: string): boolean => child(child(payload, '_claim_names'), claim) !== undefined;
  if (isElsewhere(name) || isElsewhere(name.replace(/\..*/s, ''))) return true;
  const hasTooMany = isElsewhere('groups') || payload.hasgroups === true || payload.hasgroups === 'true';
  return hasTooMany && (name === 'groups' || (holdsGroups && name === 'roles'));
}

/** Whether a dotted name leads through something that is not an object, such as JSON that was sent as text. */
function meetsNonObject(payload: JWTPayload, name: string): boolean {
  let owner: unknown = payload;
  for (const step of name.split('.')) {
    if (owner != null && !isJsonObject(owner)) return true;
    owner = child(owner, step);
  }
  return false;
}
