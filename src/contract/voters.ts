import type { Approval } from './approval.ts';
import type { Requirement } from './policy.ts';
import { hasRole, type Identity, personName } from './principal.ts';

// Who may decide a held call. The server enforces this, and the console and the command line use it to explain a refusal in advance.

/** Among a rule's `approvers`, the person that the caller acts for. No group of this name ever counts. */
export const OWNER = '@owner';

export interface Voter {
  name: string;
  /** As they were when the vote was cast. */
  groups: readonly string[];
  /** Present for the caller's owner. One who is not an approver counts `only` where a rule names `@owner`. */
  as_owner?: 'also' | 'only' | undefined;
}

export type Decider = Omit<Identity, 'owner'>;

/** The two names on a held call. */
export interface Asker {
  principal: string;
  owner: string | null;
}

/** These ways in prove that a person is there. A key or a token with a person's name may be in an agent's hands. */
const isInPerson = ({ via }: Pick<Identity, 'via'>): boolean => via === 'sign_in' || via === 'slack';

/** Whether a caller would count as `@owner` for the agents of its name. */
export function mayBeOwner(me: Pick<Identity, 'via' | 'roles'>): boolean {
  return isInPerson(me) ? me.roles.length > 0 : me.via !== 'token' && hasRole(me, 'approver');
}

/** Whether there are requests that a caller could decide. */
export const mayDecideAny = (me: Pick<Identity, 'via' | 'roles'>): boolean => hasRole(me, 'approver') || mayBeOwner(me);

export function voterOf(me: Decider, { principal, owner }: Asker): Voter {
  // If the agent has its owner's name, as a token does, only a sign-in tells the two apart.
  const name = personName(me.name);
  const isOwner = owner === name && mayBeOwner(me) && (personName(principal) !== name || me.via === 'sign_in');
  const standing = hasRole(me, 'approver') ? 'also' : 'only';
  return { name: me.name, groups: me.groups, as_owner: isOwner ? standing : undefined };
}

export function counts({ groups, as_owner: asOwner }: Omit<Voter, 'name'>, { approvers }: Requirement): boolean {
  if (asOwner !== undefined && approvers.includes(OWNER)) return true;
  if (asOwner === 'only') return false;
  return approvers.length === 0 || approvers.some((group) => group !== OWNER && groups.includes(group));
}

/** Why someone may not decide a call, or undefined if their vote would count. */
export function barTo(
  me: Decider,
  call: Asker & { requirements: readonly Requirement[] },
): 'role' | 'self' | 'group' | undefined {
  const [voter, name] = [voterOf(me, call), personName(me.name)];
  const isNeeded = call.requirements.some((each) => counts(voter, each));
  if (!hasRole(me, 'approver') && !(voter.as_owner && isNeeded)) return 'role';
  // An agent may hold its owner's token beside its own key.
  const isOwn = personName(call.principal) === name || (me.via === 'token' && call.owner === name);
  if (isOwn && voter.as_owner === undefined && !me.allow_self) return 'self';
  return isNeeded ? undefined : 'group';
}

/** Only such an ask can be remembered, or be answered by a grant. */
export function takesAnyOne(requirements: readonly Requirement[]): boolean {
  return requirements.every(({ quorum, approvers }) => quorum === 1 && approvers.length === 0);
}

/** `from finance or the owner`, after a space, or nothing if any approver counts. */
export function fromWhom({ approvers }: Pick<Requirement, 'approvers'>): string {
  const names = approvers.map((each) => (each === OWNER ? "the agent's owner" : each));
  return names.length > 0 ? ` from ${names.join(' or ')}` : '';
}

/** A provider's name for a person may be an id that tells an approver nothing, so their address goes with it. */
export function ownerInWords({ owner, owner_email: email }: Pick<Approval, 'owner' | 'owner_email'>): string | null {
  return email === null || personName(email) === owner ? owner : `${email} (${owner})`;
}
