import { type Static, Type } from 'typebox';
import { closed, label, nullable, oneOf } from './fields.ts';
import { PRESETS, type Preset } from './risk.ts';

export const ROLES = ['agent', 'approver', 'auditor', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export const PrincipalSchema = closed({
  name: label({ description: 'Owns the calls made under it. Several keys may share one name.' }),
  roles: Type.Array(oneOf(ROLES), { minItems: 1, default: ['agent'], description: 'What it may do.' }),
  groups: Type.Array(label(), {
    default: [],
    description: 'For the `approvers` of rules. Conditions and tools can read them too.',
  }),
  preset: Type.Optional(oneOf(PRESETS, { description: 'Replaces `policy.preset` for its calls.' })),
  tools: Type.Optional(Type.Array(label(), { description: 'Selectors for the tools it sees. All of them if absent.' })),
  owner: Type.Optional(label({ description: 'The person that this agent acts for, whom a rule calls `@owner`.' })),
});
/** Only a configured key has `workspace` or `drafts`, so that only the operator can set them. */
export type Principal = Static<typeof PrincipalSchema> & { workspace?: string; drafts?: boolean };

/** How a caller has shown who it is. `host` is the word of a host application. */
const WAYS_IN = ['key', 'token', 'sign_in', 'slack', 'host', 'local'] as const;
export type WayIn = (typeof WAYS_IN)[number];

export const IdentitySchema = Type.Object(
  {
    name: Type.String(),
    roles: Type.Array(oneOf(ROLES)),
    groups: Type.Array(Type.String()),
    owner: nullable(Type.String(), { description: 'The person that it acts for.' }),
    via: oneOf(WAYS_IN),
    allow_self: Type.Boolean({ description: 'Whether an approver may decide its own calls.' }),
  },
  { title: 'Identity' },
);
export type Identity = Static<typeof IdentitySchema>;

/** A principal as a host application states it. */
export interface PrincipalInput {
  name: string;
  /** `['agent']` if absent. */
  roles?: readonly Role[];
  groups?: readonly string[];
  preset?: Preset;
  tools?: readonly string[];
  owner?: string;
}

export function hasRole(principal: Pick<Principal, 'roles'>, ...roles: Role[]): boolean {
  return principal.roles.some((role) => role === 'admin' || roles.includes(role));
}

/**
 * The name that rules, budgets and rate limits go by. The keys that a person makes are named `PERSON/LABEL`, and they all
 * count as that person. So nobody escapes a rule or a limit by making another key, or by what they call it.
 */
export function nameInPolicy({ name, owner }: Pick<Principal, 'name' | 'owner'>): string {
  return owner !== undefined && name.startsWith(`${owner}/`) ? owner : name;
}

/**
 * A person's name as it is stored and compared. Providers and people spell one mail address in any letter case. Only ASCII is
 * folded, since the lower case of another letter, such as the Kelvin sign, could make one person's name another's.
 */
export const personName = (name: string): string =>
  name.includes('@') ? name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : name;
