import { type Static, Type } from 'typebox';
import { Position } from './audit.ts';
import { closed, nullable, Timestamp } from './fields.ts';

const Hash = Type.String({ pattern: '^[0-9a-f]{64}$' });
const signed = {
  key_id: nullable(Type.String()),
  signature: nullable(Type.String({ description: 'Ed25519, in base64.' })),
};

export const CheckpointSchema = Type.Object(
  { first: Position, last: Position, sealed_at: Timestamp, previous: Hash, hash: Hash, ...signed },
  {
    title: 'Checkpoint',
    description: 'A seal. Kept elsewhere, it proves later that the log up to `last` is still the same.',
  },
);
export type Checkpoint = Static<typeof CheckpointSchema>;

export const CutSchema = closed({ last: Position, cut_at: Timestamp, hash: Hash, ...signed });
export type Cut = Static<typeof CutSchema>;

export const VerifyQuerySchema = closed({
  checkpoint: Type.Optional(
    Type.String({
      pattern: '^[1-9]\\d{0,14}:[0-9a-f]{64}$',
      description: "An earlier checkpoint's `last` and `hash`, as LAST:HASH.",
    }),
  ),
});

export const VerificationSchema = Type.Object(
  {
    ok: Type.Boolean(),
    signed: Type.Boolean({
      description: 'Whether every seal has a trusted signature. If not, the database itself could have forged them.',
    }),
    events: Type.Integer({ description: 'How many were found good.' }),
    first_bad_position: nullable(Type.Integer()),
    problem: nullable(Type.String({ description: 'What is wrong there.' })),
    first_position: Type.Integer({ description: 'Above 1 after retention.' }),
    last_position: Type.Integer(),
    longest_delay_seconds: Type.Number({
      description: 'From an event to its seal. Only downtime explains a long one.',
    }),
  },
  { title: 'Verification' },
);
export type Verification = Static<typeof VerificationSchema>;

export const PublicKeysSchema = Type.Object({
  keys: Type.Array(
    Type.Object({
      key_id: Type.String(),
      public_key: Type.String({ description: 'Ed25519, as PEM.' }),
      signs: Type.Boolean({ description: 'Whether this replica signs new seals with it.' }),
    }),
  ),
});
export type PublicKeys = Static<typeof PublicKeysSchema>;
