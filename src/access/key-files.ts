import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, messageOf, StartupError } from '../contract/errors.ts';
import { KEY_PATTERN } from './settings.ts';

export const KEY_VARIABLES = { admin: 'TOOLBOOTH_ADMIN_KEY', agent: 'TOOLBOOTH_AGENT_KEY' } as const;
export type KeyRole = keyof typeof KEY_VARIABLES;

/** The admin key or the agent key, and where it is kept. */
export interface StandardKey {
  role: KeyRole;
  key: string;
  /** Absent if the key came from the environment. */
  file?: string;
}

/** The key from the environment, or else from its file in the data directory. With no directory there is no file. */
function findKey(role: KeyRole, env: NodeJS.ProcessEnv, dataDir: string | undefined): StandardKey | undefined {
  const variable = KEY_VARIABLES[role];
  if (env[variable]) return { role, key: checked(env[variable], variable) };
  if (dataDir === undefined) return undefined;
  const file = join(dataDir, `${role}.key`);
  if (!existsSync(file)) return undefined;
  const text = onDisk(role, file, () => readFileSync(file, 'utf8'));
  return { role, key: checked(text, file), file };
}

/** The two keys as far as they exist, after making those that are `needed`. */
export function standardKeys(
  env: NodeJS.ProcessEnv,
  dataDir: string | undefined,
  needed: Partial<Record<KeyRole, boolean>> = {},
): StandardKey[] {
  return (['admin', 'agent'] as const).flatMap(
    (role) => findKey(role, env, dataDir) ?? (needed[role] && dataDir ? generateKey(role, dataDir) : undefined) ?? [],
  );
}

function generateKey(role: KeyRole, dataDir: string): StandardKey | undefined {
  const file = join(dataDir, `${role}.key`);
  onDisk(role, file, () => {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const draft = `${file}.${randomBytes(6).toString('hex')}`;
    writeFileSync(draft, `tb_${role}_${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
    try {
      // A link appears whole or not at all, and never replaces the key of a replica that got here first.
      linkSync(draft, file);
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    } finally {
      rmSync(draft);
    }
  });
  return findKey(role, {}, dataDir);
}

function checked(text: string, source: string): string {
  // This also drops a byte-order mark and a final CRLF.
  const key = text.trim();
  if (new RegExp(KEY_PATTERN).test(key)) return key;
  throw new StartupError(`${source} must hold one key, made of visible ASCII characters with no spaces.`);
}

function onDisk<Result>(role: KeyRole, file: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new StartupError(
      `Cannot keep the ${role} key in ${file}: ${messageOf(error)}. Choose another --data-dir, or set ${KEY_VARIABLES[role]}.`,
    );
  }
}
