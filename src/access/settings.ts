import { type Static, Type } from 'typebox';
import { closed, oneOf } from '../contract/fields.ts';
import { PrincipalSchema, ROLES } from '../contract/principal.ts';
import { section } from '../contract/settings.ts';

/** What an HTTP header can carry unchanged. */
export const KEY_PATTERN = '^[!-~]+$';

const { name, ...rights } = PrincipalSchema.properties;

const KeySchema = closed({
  name,
  key: Type.String({ pattern: KEY_PATTERN, description: 'The secret, best written as `${NAME}`.' }),
  ...rights,
  workspace: Type.Optional(
    Type.String({
      minLength: 1,
      description: "The folder that its calls work in, in the place of the server's `workspace`.",
    }),
  ),
  drafts: Type.Optional(Type.Boolean({ description: 'Replaces `drafts.enabled` for its calls.' })),
});
export type KeySettings = Static<typeof KeySchema>;

const claim = (name: string, description: string): Type.TString =>
  Type.String({ minLength: 1, default: name, description });
const Values = (role: string): Type.TOptional<Type.TArray<Type.TString>> =>
  Type.Optional(Type.Array(Type.String({ minLength: 1 }), { description: `The values that make an ${role}.` }));

const JwtSchema = closed(
  {
    jwks: Type.String({ minLength: 1, description: "The URL of the provider's key set, or a file that holds it." }),
    issuer: Type.String({ minLength: 1, description: 'What `iss` must be.' }),
    audience: Type.String({ minLength: 1, description: 'What `aud` must be or include.' }),
    name_claim: claim('sub', 'Names the principal. Choose one that users cannot set themselves.'),
    roles_claim: claim('roles', 'Lists its roles. Dots reach into objects, as in `realm_access.roles`.'),
    groups_claim: claim('groups', 'Lists its groups.'),
    roles: Type.Optional(
      closed(
        { agent: Values('agent'), approver: Values('approver'), auditor: Values('auditor'), admin: Values('admin') },
        {
          description: "Maps the values of the roles claim. If absent, they are taken as this server's own role names.",
        },
      ),
    ),
    default_roles: Type.Array(oneOf(ROLES), { default: [], description: 'Roles that every valid token has.' }),
    preset: rights.preset,
    tools: rights.tools,
  },
  { description: 'Accepts tokens from your own identity provider.' },
);
export type JwtSettings = Static<typeof JwtSchema>;

export const AuthSettingsSchema = section({
  keys: Type.Array(KeySchema, { default: [], description: 'Who may call, decide and read.' }),
  jwt: Type.Optional(JwtSchema),
});
