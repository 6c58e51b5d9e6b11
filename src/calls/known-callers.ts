import { type Caller, CREDENTIALS, wayInOf } from '../access/caller.ts';
import { quote } from '../base/text/cut.ts';
import { suggest } from '../base/text/suggest.ts';
import { child, listOf, namesOf } from '../base/values.ts';
import { RequestError } from '../contract/errors.ts';
import { isJsonObject } from '../contract/fields.ts';
import { hasRole, personName, type Principal, ROLES } from '../contract/principal.ts';
import { PRESETS } from '../contract/risk.ts';
import { type Queryable, theRow } from '../db/database.ts';
import type { Replica } from './replica.ts';

// A token or a host application brings its caller's rights with each request, and a key may be revoked. So a `request` event
// keeps the rights that policy saw, and they can be found again from a name.

/** For the metadata of a `request` event. Undefined for an agent with nothing more to its name, as most are. */
export function rightsToRecord(caller: Caller): object | undefined {
  const { roles, groups, preset, owner } = caller.principal;
  // A key's own list can be looked up for as long as the key can call.
  const tools = wayInOf(caller) === 'key' ? undefined : caller.principal.tools;
  const isAgent = roles.length === 1 && roles[0] === 'agent';
  const isPlain = isAgent && groups.length === 0 && (preset ?? owner ?? tools) === undefined;
  return isPlain ? undefined : { roles, groups, preset, owner, tools };
}

export const plainAgent = (name: string): Principal => ({ name, roles: ['agent'], groups: [] });

export function recordedRights(name: string, metadata: unknown): Principal | undefined {
  const rights = child(metadata, 'caller');
  if (!isJsonObject(rights)) return undefined;
  return {
    name,
    roles: ROLES.filter((role) => listOf(rights.roles).includes(role)),
    groups: namesOf(rights.groups),
    preset: PRESETS.find((preset) => preset === rights.preset),
    owner: typeof rights.owner === 'string' ? rights.owner : undefined,
    tools: Array.isArray(rights.tools) ? namesOf(rights.tools) : undefined,
  };
}

/** Since then, a request with no record of its caller's rights was a plain agent's. */
export async function recordingSince(db: Queryable): Promise<Date> {
  const sql = "SELECT applied_at FROM toolbooth_migrations WHERE name = '0016-console.sql'";
  return theRow(await db.query<{ applied_at: Date }>(sql)).applied_at;
}

const LAST_REQUEST = `
  SELECT (SELECT metadata FROM audit_events WHERE call_id = calls.id AND event_type = 'request' LIMIT 1)
  FROM calls WHERE principal = $1 ORDER BY id DESC LIMIT 1`;

/** The caller of this name: a key, a person, or else whoever last made a call under it. It throws if there is none. */
export async function callerNamed(
  { db, runtimes, access }: Pick<Replica, 'db' | 'runtimes' | 'access'>,
  name: string,
  advice = '',
): Promise<Caller> {
  // The key may have been made on another replica a moment ago.
  await access.refresh();
  const { keyring } = runtimes.current;
  const keyed = keyring.byName(name) ?? (keyring.anonymous?.principal.name === name ? keyring.anonymous : undefined);
  if (keyed !== undefined) return keyed;
  const person = keyring.person(name);
  if (person !== undefined) return { principal: person, credential: CREDENTIALS.sign_in };
  const [last] = await db.query<{ metadata: unknown }>(LAST_REQUEST, [name]);
  const { names } = keyring;
  const isOwner = names.has(personName(name)) && keyring.byName(personName(name)) === undefined;
  if (last === undefined && !isOwner) {
    const hint = suggest(name, names) || '.';
    throw new RequestError('unknown_principal', `No key, person or call has the name ${quote(name)}${hint}${advice}`);
  }
  const principal = recordedRights(name, last?.metadata) ?? plainAgent(name);
  return { principal, credential: CREDENTIALS.host };
}

/** The same, but it also throws if that caller could make no call now, since no verdict would be true of it. */
export async function agentNamed(replica: Pick<Replica, 'db' | 'runtimes' | 'access'>, name: string): Promise<Caller> {
  const caller = await callerNamed(replica, name);
  const unable = (why: string): RequestError =>
    new RequestError('invalid_request', `${quote(name)} can make no call, because ${why}.`);
  if (!hasRole(caller.principal, 'agent')) throw unable('it lacks the agent role');
  if (caller.credential !== CREDENTIALS.host) return caller;
  const keys = await replica.db.query("SELECT FROM keys WHERE principal->>'name' = $1 LIMIT 1", [name]);
  if (keys.length > 0) throw unable('its key has been revoked or has expired');
  return caller;
}
