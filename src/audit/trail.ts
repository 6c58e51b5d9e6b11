import { createPublicKey } from 'node:crypto';
import type { Logger } from 'pino';
import type { Database } from '../db/database.ts';
import { embeddedKey, readKey, SealKeys } from './proof/keys.ts';
import { Sealer } from './sealer.ts';
import type { AuditSettings } from './settings.ts';

/** `dataDir` is absent if the server leaves no files. */
export async function startSealing(
  db: Database,
  settings: AuditSettings,
  dataDir: string | undefined,
  log: Logger,
): Promise<Sealer> {
  const own = db.shared ? undefined : embeddedKey(dataDir);
  const signing =
    settings.signing_key === undefined ? own : readKey('private', settings.signing_key, 'audit.signing_key');
  const trusted = settings.trusted_keys.map((source, at) => readKey('public', source, `audit.trusted_keys[${at}]`));
  return Sealer.start(
    db,
    new SealKeys(signing, own ? [createPublicKey(own), ...trusted] : trusted, settings.unsigned_until),
    log,
  );
}
