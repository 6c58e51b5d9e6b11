import { hash } from 'node:crypto';
import { quote } from '../base/text/cut.ts';
import { refuseToStart, RequestError } from '../contract/errors.ts';
import { personName, type Principal, PrincipalSchema } from '../contract/principal.ts';
import { epoch } from '../db/page.ts';
import { emptyFaults } from '../schema/empty.ts';
import { invalid, orRefuse, validatorFor } from '../schema/validator.ts';
import { ANONYMOUS, type Caller, CREDENTIALS, isReservedName } from './caller.ts';
import { type Claims, rightsFrom } from './claims.ts';
import type { ReadToken } from './jwt.ts';
import type { StandardKey } from './key-files.ts';
import { ownedKeyFault, withinOwner } from './owned-keys.ts';
import type { AuthSettings, KeySettings } from './settings.ts';

/** Of the keys that `POST /keys` makes. */
export const CREATED_KEY_PREFIX = 'tb_key_';

export function credentialOf(key: string): string {
  return `key:${hash('sha256', key, 'base64url')}`;
}

/** Names a configured key in `key_uses`. Such a key may be short, so the name has too little of its hash to check a guess. */
export const useNameOf = ({ name, key }: Pick<KeySettings, 'name' | 'key'>): string =>
  `${credentialOf(key).slice(0, 6)} ${name}`;

const withPlainOwner = (principal: Principal): Principal =>
  principal.owner === undefined ? principal : { ...principal, owner: personName(principal.owner) };

export interface KeyHolder extends Caller {
  useName: string;
  /** In milliseconds, as `Date.now` gives them. */
  endsAt: number;
  isPersonal?: boolean;
}

/** What the database last said about keys and people. Every runtime's keyring shares this. */
export class Roster {
  /** The keys that `POST /keys` has made, by credential. */
  keys: ReadonlyMap<string, KeyHolder> = new Map();
  /** By their hashes. After a rotation a key has several. */
  secrets: ReadonlyMap<string, { credential: string; endsAt: number }> = new Map();
  /** Null for one whom an admin has removed. */
  people: ReadonlyMap<string, Claims | null> = new Map();
  /** The ids of those that were ended lately, for the streams that they had opened. */
  endedSignIns: ReadonlySet<string> = new Set();
  hasHadAgent = false;
}

/** Knows keys by their hashes alone, so a look-up's timing says nothing about them. */
export class Keyring {
  readonly #configured = new Map<string, KeyHolder>();
  /** For each retired key, the one that its held calls and grants go by. */
  readonly #successors = new Map<string, KeyHolder>();
  /** Personal keys with their owners' rights applied. The roster has new objects after any change. */
  readonly #limited = new WeakMap<KeyHolder, KeyHolder>();
  readonly #principals = validatorFor(PrincipalSchema);
  readonly #oidc: AuthSettings['oidc'];
  readonly #readToken: ReadToken | undefined;
  readonly #roster: Roster;
  /** False if an agent key is configured, or the server cannot be local. */
  readonly mayBeLocal: boolean;

  constructor(
    auth: Pick<AuthSettings, 'keys' | 'oidc'>,
    standard: readonly StandardKey[],
    roster: Roster,
    mayBeLocal: boolean,
    readToken?: ReadToken,
  ) {
    this.#oidc = auth.oidc;
    this.#readToken = readToken;
    this.#roster = roster;
    const keys: (KeySettings & { where: string })[] = [
      ...standard.map(({ role, key }) => ({ where: `the ${role} key`, key, name: role, roles: [role], groups: [] })),
      ...auth.keys.map((settings, at) => ({ where: `auth.keys[${at}]`, ...settings })),
    ];
    const faults: string[] = [];
    for (const { where, key, retired, expires_at: expiry, ...principal } of keys) {
      const first = keys.find((other) => other.key === key)?.where;
      if (first !== where) faults.push(`${where}: has the same secret as ${first}`);
      // Keys of one name share their calls and grants, which hold for one place.
      const twin = keys.find((other) => other.name === principal.name);
      if (twin && (twin.workspace !== principal.workspace || twin.drafts !== principal.drafts))
        faults.push(`${where}: has the name of ${twin.where}, so it needs the same workspace and drafts`);
      if (isReservedName(principal.name)) faults.push(`${where}.name: "anonymous" is kept for local mode`);
      const tooMuch = ownedKeyFault(principal);
      if (tooMuch !== undefined) faults.push(`${where}.roles: ${tooMuch}`);
      const [credential, useName] = [credentialOf(key), useNameOf({ name: principal.name, key })];
      const endsAt = 1000 * (epoch(expiry) ?? Number.POSITIVE_INFINITY);
      (retired ? this.#successors : this.#configured).set(credential, {
        principal: withPlainOwner(principal),
        credential,
        useName,
        endsAt,
      });
    }
    if (faults.length > 0) throw refuseToStart('The keys have faults', faults);
    for (const [credential, { principal }] of this.#successors) {
      const alike = [...this.#configured.values()]
        .filter((each) => each.principal.name === principal.name && each.endsAt > Date.now())
        .sort((a, b) => Number(b.endsAt > a.endsAt) - Number(b.endsAt < a.endsAt));
      const successor = alike.find((each) => each.principal.roles.join() === principal.roles.join()) ?? alike[0];
      if (successor !== undefined) this.#successors.set(credential, successor);
    }
    this.mayBeLocal = mayBeLocal && !keys.some(({ roles }) => roles.includes('agent'));
  }

  /** The caller of requests with no key. There is none once an agent key has existed. */
  get anonymous(): Caller | undefined {
    return this.mayBeLocal && !this.#roster.hasHadAgent ? ANONYMOUS : undefined;
  }

  /** It throws for a key that has expired or is retired, to say so. */
  byKey(key: string): KeyHolder | undefined {
    const digest = credentialOf(key);
    const secret = this.#roster.secrets.get(digest);
    const holder = secret ? this.#created(secret.credential) : this.#configured.get(digest);
    if (holder === undefined && !this.#successors.has(digest)) return undefined;
    const now = Date.now();
    if (holder && holder.endsAt <= now) throw new RequestError('unauthorized', 'This key has expired.');
    if (holder && (secret === undefined || secret.endsAt > now)) return holder;
    throw new RequestError('unauthorized', 'This key has been replaced. Use its new secret.');
  }

  /** Undefined if this is not a token, or the server takes none. */
  async byToken(token: string): Promise<Caller | undefined> {
    if (this.#readToken === undefined || token.split('.').length !== 3) return undefined;
    const principal = this.asTokenHolder(await this.#readToken(token));
    if (this.#isRemoved(principal)) throw new RequestError('unauthorized', "An admin has removed this token's person.");
    return { principal, credential: CREDENTIALS.token };
  }

  /** A token acts for its subject, who can only decide its calls where people can sign in. */
  asTokenHolder(principal: Principal): Principal {
    const name = personName(principal.name);
    return this.#oidc ? { ...principal, name, owner: name } : principal;
  }

  /** A person's rights by the identity provider's last word. Undefined for a name that has never signed in. */
  person(spelling: string): Principal | undefined {
    const name = personName(spelling);
    const claims = this.#roster.people.get(name);
    if (claims === undefined || this.#oidc === undefined) return undefined;
    return { name, ...(claims === null ? { roles: [], groups: [] } : rightsFrom(this.#oidc, claims)) };
  }

  /** The first key in force that has this name. */
  byName(name: string): Caller | undefined {
    const isIt = ({ principal, endsAt }: KeyHolder): boolean => principal.name === name && endsAt > Date.now();
    const found = [...this.#configured.values(), ...this.#roster.keys.values()].find(isIt);
    return found && this.#find(found.credential);
  }

  /** The names of the keys that act for a person. */
  agentsOf(person: string): string[] {
    const keys = [...this.#configured.values(), ...this.#roster.keys.values()];
    return keys.flatMap(({ principal }) => (principal.owner === person ? principal.name : []));
  }

  /** The names of the keys in force, of their owners, and of the people who have signed in. */
  get names(): Set<string> {
    const keys = [...this.#configured.values(), ...this.#roster.keys.values()];
    const named = keys.flatMap(({ principal: { name, owner } }) => (owner === undefined ? name : [name, owner]));
    return new Set([...named, ...this.#roster.people.keys(), ...(this.anonymous ? [ANONYMOUS.principal.name] : [])]);
  }

  /** A principal that the host application states, or names from among those that have keys. */
  vouchedFor(stated: unknown): Caller {
    if (typeof stated !== 'string') {
      // Taken as absent, `tools: null` from a failed look-up would give every tool.
      const empty = emptyFaults(stated, this.#principals.shapes);
      if (empty.length > 0) throw invalid('principal', empty);
      const principal = orRefuse(this.#principals.normalise(stated), 'principal');
      const tooMuch = ownedKeyFault(principal);
      if (tooMuch !== undefined) throw invalid('principal', [{ path: ['roles'], problem: tooMuch }]);
      return { principal: withPlainOwner(principal), credential: CREDENTIALS.host };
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
    if (credential === CREDENTIALS.host) return asStored;
    if (credential === CREDENTIALS.token && this.#readToken)
      return this.#isRemoved(asStored) ? { ...asStored, roles: [] } : asStored;
    // This replica may not have heard yet of a person who has just signed in for the first time.
    if (credential === CREDENTIALS.sign_in) return this.#oidc && (this.person(asStored.name) ?? asStored);
    const principal = (credential === CREDENTIALS.local ? this.anonymous : this.#find(credential))?.principal;
    return principal?.name === asStored.name ? principal : undefined;
  }

  /** The same for a request that is still being answered. A call outlasts the sign-in that made it, but a stream must not. */
  presentRightsOf({ credential, principal, signIn }: Caller): Principal | undefined {
    const isOver = signIn && (this.#roster.endedSignIns.has(signIn.id) || signIn.expiresAt.getTime() <= Date.now());
    return isOver ? undefined : this.rightsOf(credential, principal);
  }

  #isRemoved({ name }: Principal): boolean {
    return this.#roster.people.get(personName(name)) === null;
  }

  #find(credential: string): KeyHolder | undefined {
    const holder = this.#configured.get(credential) ?? this.#successors.get(credential) ?? this.#created(credential);
    return holder && holder.endsAt > Date.now() ? holder : undefined;
  }

  #created(credential: string): KeyHolder | undefined {
    const holder = this.#roster.keys.get(credential);
    if (!holder?.isPersonal) return holder;
    let limited = this.#limited.get(holder);
    if (limited === undefined) {
      // Without `auth.oidc` nobody vouches for its owner, so it has no role.
      const owner = this.person(holder.principal.owner ?? '') ?? { roles: [], groups: [] };
      this.#limited.set(holder, (limited = { ...holder, principal: withinOwner(holder.principal, owner) }));
    }
    return limited;
  }
}
