import type { Requirement } from '../contract/policy.ts';
import { counted } from '../base/text/counted.ts';

export interface Voter {
  name: string;
  /** As they were when the vote was cast. */
  groups: readonly string[];
}

/** The `tally` column: what a held call's present revision needs, and who has approved it. */
export interface Tally {
  requirements: Requirement[];
  voters: Voter[];
}

export function counts({ groups }: Pick<Voter, 'groups'>, { approvers }: Requirement): boolean {
  return approvers.length === 0 || approvers.some((group) => groups.includes(group));
}

export function missingFor(requirement: Requirement, voters: readonly Voter[]): number {
  const names = new Set(voters.filter((voter) => counts(voter, requirement)).map(({ name }) => name));
  return Math.max(0, requirement.quorum - names.size);
}

export function unmetOf({ requirements, voters }: Tally): Requirement[] {
  return requirements.filter((requirement) => missingFor(requirement, voters) > 0);
}

/** Only such an ask can be remembered, or be answered by a grant. */
export function takesAnyOne(requirements: readonly Requirement[]): boolean {
  return requirements.every(({ quorum, approvers }) => quorum === 1 && approvers.length === 0);
}

/** `2 approvals from finance (big-refunds)` */
export function describeRequirement({ rule, quorum, approvers }: Requirement): string {
  return `${counted(quorum, 'approval')}${approvers.length > 0 ? ` from ${approvers.join(' or ')}` : ''} (${rule})`;
}
