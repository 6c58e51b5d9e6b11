import { type Static, Type } from 'typebox';
import { closed, label, oneOf } from './fields.ts';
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
});
/** Only a configured key has `workspace` or `drafts`, so that only the operator can set them. */
export type Principal = Static<typeof PrincipalSchema> & { workspace?: string; drafts?: boolean };

export const IdentitySchema = Type.Object(
  {
    name: Type.String(),
    roles: Type.Array(oneOf(ROLES)),
    groups: Type.Array(Type.String()),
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
}

export function hasRole(principal: Pick<Principal, 'roles'>, ...roles: Role[]): boolean {
  return principal.roles.some((role) => role === 'admin' || roles.includes(role));
}
