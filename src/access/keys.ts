import { randomBytes } from 'node:crypto';
import { CREATED_KEY_PREFIX, credentialOf } from './keyring.ts';
import type { Key } from '../contract/access.ts';
import type { Principal } from '../contract/principal.ts';
import { type Queryable, theRow } from '../db/database.ts';
import { type Kind, type RecordRow, recording, showRecord } from './records.ts';

export interface KeyRow extends RecordRow {
  credential: string;
  principal: Principal;
}

export const KEYS: Kind<KeyRow, Key> = {
  noun: 'key',
  table: 'keys',
  active: 'revoked_at IS NULL',
  revoked: 'key_revoked',
  subject: `NULL, principal->>'name', NULL`,
  show(row): Key {
    const { name, roles, groups, preset = null, tools = null } = row.principal;
    return { ...showRecord(row), name, roles, groups, preset, tools };
  },
};

/** Only the secret's hash is stored. */
export async function createKey(db: Queryable, id: string, principal: Principal, actor: string): Promise<Key> {
  const key = CREATED_KEY_PREFIX + randomBytes(32).toString('base64url');
  const rows = await db.query<KeyRow>(
    recording(KEYS, 'INSERT INTO keys (created_by, id, credential, principal) VALUES ($2, $4, $5, $6::text::json)'),
    [
      'key_created',
      actor,
      JSON.stringify({ key_id: id, ...principal }),
      id,
      credentialOf(key),
      JSON.stringify(principal),
    ],
  );
  return { ...KEYS.show(theRow(rows)), key };
}
