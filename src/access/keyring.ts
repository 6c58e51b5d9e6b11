import { refuseToStart, RequestError } from '../contract/errors.ts';
import { hasRole, type Principal, PrincipalSchema, type Role } from '../contract/principal.ts';
import { hash } from 'node:crypto';
import { emptyFaults } from '../schema/empty.ts';
import { invalid, orRefuse, validatorFor } from '../schema/validator.ts';
import { quote } from '../base/text/cut.ts';
import type { ReadToken } from './jwt.ts';
import type { StandardKey } from './key-files.ts';
import type { KeySettings } from './settings.ts';

/** Who is asking, and on what evidence. A held call stores the credential, and runs only while that is still good. */
export interface Caller {
  principal: Principal;
  /** `local`, `host`, `jwt`, or `key:` and the key's SHA-256. */
  credential: string;
}

const ANONYMOUS: Caller = { principal: { name: 'anonymous', roles: ['agent'], groups: [] }, credential: 'local' };
const [VOUCHED_BY_HOST, BY_TOKEN] = ['host', 'jwt'];

/** Of the keys that `POST /keys` makes. */
export const CREATED_KEY_PREFIX = 'tb_key_';

export function credentialOf(key: string): string {
  return `key:${hash('sha256', key, 'base64url')}`;
}

export function isReservedName(name: string): boolean {
  return name === ANONYMOUS.principal.name;
}

export function isAnonymous(caller: Caller): boolean {
  return caller === ANONYMOUS;
}

/** The keys that `POST /keys` has made, as the database last gave them. Every runtime's keyring shares this. */
export class CreatedKeys {
  inForce: ReadonlyMap<string, Caller> = new Map();
  hasHadAgent = false;

  adopt(keys: readonly Caller[], hasHadAgent: boolean): void {
    this.inForce = new Map(keys.map(({ credential, principal }) => [credential, { credential, principal }]));
    this.hasHadAgent ||= hasHadAgent;
  }
}

/** Knows keys by their hashes alone, so a look-up's timing says nothing about them. */
export class Keyring {
  readonly #callers = new Map<string, Caller>();
  readonly #principals = validatorFor(PrincipalSchema);
  readonly #readToken: ReadToken | undefined;
  readonly #created: CreatedKeys;
  /** False if an agent key is configured, or the server cannot be local. */
  readonly mayBeLocal: boolean;

  constructor(
    configured: readonly KeySettings[],
    standard: readonly StandardKey[],
    created: CreatedKeys,
    mayBeLocal: boolean,
    readToken?: ReadToken,
  ) {
    this.#readToken = readToken;
    this.#created = created;
    const keys: (KeySettings & { where: string })[] = [
      ...standard.map(({ role, key }) => ({ where: `the ${role} key`, key, name: role, roles: [role], groups: [] })),
      ...configured.map((settings, at) => ({ where: `auth.keys[${at}]`, ...settings })),
    ];
    const faults: string[] = [];
    for (const { where, key, ...principal } of keys) {
      const first = keys.find((other) => other.key === key)?.where;
      if (first !== where) faults.push(`${where}: has the same secret as ${first}`);
      // Keys of one name share their calls and grants, which hold for one place.
      const twin = keys.find((other) => other.name === principal.name);
      if (twin && (twin.workspace !== principal.workspace || twin.drafts !== principal.drafts))
        faults.push(`${where}: has the name of ${twin.where}, so it needs the same workspace and drafts`);
      if (isReservedName(principal.name)) faults.push(`${where}.name: "anonymous" is kept for local mode`);
      this.#callers.set(credentialOf(key), { principal, credential: credentialOf(key) });
    }
    if (faults.length > 0) throw refuseToStart('The keys have faults', faults);
    this.mayBeLocal = mayBeLocal && !keys.some(({ roles }) => roles.includes('agent'));
  }

  /** The caller of requests with no key. There is none once an agent key has existed. */
  get anonymous(): Caller | undefined {
    return this.mayBeLocal && !this.#created.hasHadAgent ? ANONYMOUS : undefined;
  }

  byKey(key: string): Caller | undefined {
    return this.#find(credentialOf(key));
  }

  /** Undefined if this is not a token, or the server takes none. */
  async byToken(token: string): Promise<Caller | undefined> {
    if (this.#readToken === undefined || token.split('.').length !== 3) return undefined;
    const read = this.#principals.check(await this.#readToken(token));
    if (read.ok && !isReservedName(read.value.name)) return { principal: read.value, credential: BY_TOKEN };
    throw new RequestError('unauthorized', "This token's name or groups cannot be used here.");
  }

  /** The first key that has this name. */
  byName(name: string): Caller | undefined {
    return [...this.#callers.values(), ...this.#created.inForce.values()].find(
      (caller) => caller.principal.name === name,
    );
  }

  /** A principal that the host application states, or names from among those that have keys. */
  vouchedFor(stated: unknown): Caller {
    if (typeof stated !== 'string') {
      // Taken as absent, `tools: null` from a failed look-up would give every tool.
      const empty = emptyFaults(stated, this.#principals.shapes);
      if (empty.length > 0) throw invalid('principal', empty);
      return { principal: orRefuse(this.#principals.normalise(stated), 'principal'), credential: VOUCHED_BY_HOST };
    }
    const known = this.byName(stated);
    if (known !== undefined) return known;
    throw new RequestError(
      'unauthorized',
      `No key is named ${quote(stated)}. Add one to auth.keys, or pass the principal as { name, roles }.`,
    );
  }

  /** The rights that a stored credential has now, or undefined if it is no longer good here. */
  rightsOf(credential: string, asStored: Principal): Principal | undefined {
    // The host can only be asked about a request, and a token expires long before a person answers.
    if (credential === VOUCHED_BY_HOST || (credential === BY_TOKEN && this.#readToken)) return asStored;
    const principal = (credential === ANONYMOUS.credential ? this.anonymous : this.#find(credential))?.principal;
    return principal?.name === asStored.name ? principal : undefined;
  }

  #find(credential: string): Caller | undefined {
    return this.#callers.get(credential) ?? this.#created.inForce.get(credential);
  }
}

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
