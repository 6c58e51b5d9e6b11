import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  sign,
  verify,
} from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { codeOf, messageOf, StartupError } from '../../contract/errors.ts';
import type { PublicKeys } from '../../contract/proof.ts';

export interface Signed {
  key_id: string | null;
  signature: string | null;
}

export function isPem(source: string): boolean {
  return source.includes('-----BEGIN ');
}

/** `source` is a file, or the PEM text itself. `where` names the setting or the flag. */
export function readKey(kind: 'private' | 'public', source: string, where: string): KeyObject {
  try {
    const pem = isPem(source) ? source.replaceAll('\\n', '\n') : legacyHookDecode(readFileSync(source), 'utf-8');
    const key = (kind === 'private' ? createPrivateKey : createPublicKey)(
      pem
        .split(/[\r\n]+/)
        .map((line) => line.trim())
        .filter(Boolean)
        .join('\n'),
    );
    if (key.asymmetricKeyType === 'ed25519') return key;
    throw new Error(`it is ${key.asymmetricKeyType}, not Ed25519`);
  } catch (error) {
    const why = codeOf(error)?.startsWith('ERR_OSSL') ? `it is not a ${kind} key in PEM form` : messageOf(error);
    throw new StartupError(`Cannot use ${where}: ${why}. "toolbooth audit keygen" makes a pair.`);
  }
}

/** Writes `STEM.pem` and `STEM.pub`. The private one comes last and whole, so it is never there alone or in part. */
export function writeKeyPair(stem: string): void {
  const { privateKey, publicKey } = generateKeyPairSync('ed25519');
  writeFileSync(`${stem}.pub`, publicKey.export({ type: 'spki', format: 'pem' }), { flush: true });
  writeFileSync(`${stem}.new.pem`, privateKey.export({ type: 'pkcs8', format: 'pem' }), { mode: 0o600, flush: true });
  renameSync(`${stem}.new.pem`, `${stem}.pem`);
}

function idOf(publicKey: KeyObject): string {
  return hash('sha256', publicKey.export({ type: 'spki', format: 'der' })).slice(0, 16);
}

/** The key that signs, if any, and those whose signatures count. None of them comes from the database. */
export class SealKeys {
  readonly #signing: { key: KeyObject; id: string } | undefined;
  readonly #trusted: ReadonlyMap<string, KeyObject>;
  /** Seals up to here may lack a signature. With no key at all, any may. */
  readonly unsignedUntil: number;

  constructor(signing: KeyObject | undefined, trusted: readonly KeyObject[], unsignedUntil: number) {
    const all = signing ? [createPublicKey(signing), ...trusted] : trusted;
    this.#signing = signing && { key: signing, id: idOf(createPublicKey(signing)) };
    this.#trusted = new Map(all.map((key) => [idOf(key), key]));
    this.unsignedUntil = all.length > 0 ? unsignedUntil : Number.POSITIVE_INFINITY;
  }

  get signingKeyId(): string | undefined {
    return this.#signing?.id;
  }

  get published(): PublicKeys {
    const keys = [...this.#trusted].map(([id, key]) => ({
      key_id: id,
      public_key: key.export({ type: 'spki', format: 'pem' }).toString(),
      signs: id === this.#signing?.id,
    }));
    return { keys };
  }

  sign(statement: string): Signed {
    const signature = this.#signing && sign(null, Buffer.from(statement), this.#signing.key).toString('base64');
    return { key_id: this.#signing?.id ?? null, signature: signature ?? null };
  }

  /** What is wrong with the signature of something that ends at `last`, to follow its name in a sentence. */
  faultOf(statement: string, { key_id: id, signature, last }: Signed & { last: number }): string | undefined {
    if (id === null && signature === null) return last <= this.unsignedUntil ? undefined : 'is not signed';
    const key = this.#trusted.get(id ?? '');
    if (key === undefined) return `is signed with a key that is not trusted (${id})`;
    const bytes = Buffer.from(signature ?? '', 'base64');
    return bytes.toString('base64') === signature && verify(null, Buffer.from(statement), key, bytes)
      ? undefined
      : 'has a wrong signature';
  }
}

/** The embedded database makes a key of its own, which stays trusted if another takes its place. */
export function embeddedKey(dataDir: string | undefined): KeyObject {
  if (dataDir === undefined) return generateKeyPairSync('ed25519').privateKey;
  const stem = join(dataDir, 'audit');
  if (!existsSync(`${stem}.pem`)) writeKeyPair(stem);
  return readKey('private', `${stem}.pem`, `${stem}.pem`);
}
