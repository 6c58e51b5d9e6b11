import { type Static, Type } from 'typebox';
import { anyObject, CallId, closed, label, nullable, oneOf, PageLimit, Reason, Timestamp } from './fields.ts';
import { type PrincipalInput, PrincipalSchema, ROLES } from './principal.ts';
import { PRESETS, RISKS } from './risk.ts';
import { YEAR } from './settings.ts';

const record = { id: CallId, created_at: Timestamp, created_by: Type.String(), revoked_at: nullable(Timestamp) };

export const RecordFilterSchema = closed({
  active: Type.Boolean({ default: true, description: 'False lists those that are revoked or have expired.' }),
  limit: PageLimit,
  after: Type.Optional(CallId),
});
export type RecordFilter = Static<typeof RecordFilterSchema>;

export const KeyFilterSchema = closed({
  ...RecordFilterSchema.properties,
  owner: Type.Optional(label({ description: "Only the keys of this person's agents." })),
});
export type KeyFilter = Static<typeof KeyFilterSchema>;

const lifetime = (description: string): Type.TOptional<Type.TNumber> =>
  Type.Optional(Type.Number({ minimum: 0.01, maximum: 10 * YEAR, description }));

export const KeyRequestSchema = closed({
  ...Type.Partial(PrincipalSchema).properties,
  name: PrincipalSchema.properties.name,
  expires_seconds: lifetime("How long it works. If absent, for good, or `auth.oidc.key_seconds` for a person's own."),
});
export type KeyRequest = PrincipalInput & { expires_seconds?: number };

export const RotationSchema = closed({
  grace_seconds: Type.Optional(
    Type.Number({ minimum: 0, maximum: YEAR, description: 'How long earlier secrets go on working. 0 if absent.' }),
  ),
  expires_seconds: lifetime('How long the key works from now. If absent, its expiry stays.'),
});
export type Rotation = Static<typeof RotationSchema>;

const holder = {
  name: Type.String(),
  roles: Type.Array(oneOf(ROLES)),
  groups: Type.Array(Type.String()),
  owner: nullable(Type.String()),
  expires_at: nullable(Timestamp),
  last_used_at: nullable(Timestamp, { description: 'It is right to within a minute.' }),
};

export const KeySchema = Type.Object(
  {
    ...record,
    ...holder,
    preset: nullable(oneOf(PRESETS)),
    tools: nullable(Type.Array(Type.String())),
    personal: Type.Boolean({ description: 'Its owner made it, so it never has more rights than its owner.' }),
    prefix: nullable(Type.String(), { description: 'How its secret starts.' }),
    rotated_at: nullable(Timestamp),
    grace_until: nullable(Timestamp, { description: 'An earlier secret works until then.' }),
    key: Type.Optional(Type.String({ description: 'The secret. It is given once, when the key is made or rotated.' })),
  },
  { title: 'Key' },
);
export type Key = Static<typeof KeySchema>;

export const KeyPageSchema = Type.Object({
  keys: Type.Array(KeySchema),
  configured: Type.Array(Type.Object({ ...holder, retired: Type.Boolean() }, { title: 'ConfiguredKey' }), {
    description: 'The keys of `auth.keys`, in its order. They come with the first page of active keys.',
  }),
  next: nullable(CallId),
});
export type KeyPage = Static<typeof KeyPageSchema>;

export const SignInSchema = Type.Object(
  {
    id: CallId,
    name: Type.String(),
    email: nullable(Type.String()),
    client: oneOf(['console', 'cli']),
    created_at: Timestamp,
    checked_at: Type.String({ ...Timestamp, description: 'When the identity provider last vouched for the person.' }),
    expires_at: Timestamp,
    revoked_at: nullable(Timestamp),
  },
  { title: 'SignIn' },
);
export type SignIn = Static<typeof SignInSchema>;

export const RemovalSchema = Type.Object({
  name: Type.String(),
  sign_ins: Type.Integer({ description: 'How many were ended.' }),
  keys: Type.Integer({ description: 'How many of the keys that the person had made were revoked.' }),
});
export type Removal = Static<typeof RemovalSchema>;

export const SignInStartSchema = closed({
  next: Type.Optional(
    Type.String({ pattern: '^#/[!-~]*$', maxLength: 1000, description: "The console's page to come back to." }),
  ),
  terminal: Type.Optional(
    closed(
      { port: Type.Integer({ minimum: 1024, maximum: 65_535 }), challenge: Type.String({ pattern: '^[\\w-]{43}$' }) },
      { description: 'Where `toolbooth login` listens on loopback, and the SHA-256 of its half of the secret.' },
    ),
  ),
});
export type SignInStart = Static<typeof SignInStartSchema>;

export const SignInOfferSchema = Type.Object({
  provider: nullable(Type.String(), { description: "The identity provider's host, if people can sign in." }),
  console: nullable(Type.String(), { description: 'The address at which they do.' }),
  has_cookie: Type.Boolean({ description: "Whether this request carried a sign-in's cookie." }),
});
export type SignInOffer = Static<typeof SignInOfferSchema>;

export const RememberSchema = closed({
  scope: oneOf(['arguments', 'tool'], { description: 'Whether later calls must have these very arguments.' }),
  when: Type.Optional(
    Type.String({
      minLength: 1,
      maxLength: 4000,
      pattern: '^[^\\u0000]*$',
      description: 'A CEL condition that they must meet.',
    }),
  ),
  expires_seconds: Type.Number({ minimum: 0.01, maximum: YEAR }),
});
export type Remember = Static<typeof RememberSchema>;

export const GrantSchema = Type.Object(
  {
    ...record,
    expires_at: Timestamp,
    call_id: CallId,
    principal: Type.String(),
    session_id: nullable(Type.String()),
    tool_name: Type.String(),
    risk: oneOf(RISKS, { description: 'It covers no riskier call.' }),
    scope: oneOf(['arguments', 'tool']),
    when: nullable(Type.String()),
    arguments: nullable(anyObject(), {
      description:
        'With the scope `arguments`, those that it covers, for as long as its call is kept. Null too if that call is larger than 16 KiB.',
    }),
    attributes: anyObject({ description: 'A call must have just these.' }),
  },
  { title: 'Grant' },
);
export type Grant = Static<typeof GrantSchema>;

export const PauseRequestSchema = closed({
  tool_name: Type.Optional(nullable(label({ description: 'A name or a selector. Every tool if absent.' }))),
  principal: Type.Optional(nullable(label({ description: 'Every principal if absent.' }))),
  reason: Type.Optional(nullable(Reason)),
  allow_unknown: Type.Optional(
    Type.Boolean({ description: 'Takes a `principal` that no key, person or earlier call has.' }),
  ),
});
export type PauseRequest = Static<typeof PauseRequestSchema>;

export const PauseSchema = Type.Object(
  {
    ...record,
    tool_name: nullable(Type.String()),
    principal: nullable(Type.String()),
    reason: nullable(Type.String()),
  },
  { title: 'Pause' },
);
export type Pause = Static<typeof PauseSchema>;
