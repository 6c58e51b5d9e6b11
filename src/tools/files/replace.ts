import { randomBytes } from 'node:crypto';
import { constants } from 'node:fs';
import { access, lstat, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { atPlace, unless } from '../../guards/workspace/anchor.ts';
import { notRegular } from '../../guards/workspace/errors.ts';
import type { WorkspacePath } from '../../sdk/context.ts';

/**
 * Replaces or creates a file in one step, with its mode and owner kept. write-file-atomic would follow a link that
 * appeared after the guard's check.
 */
export function replaceFile(
  place: WorkspacePath,
  bytes: Uint8Array | AsyncIterable<Uint8Array>,
  newMode = 0o666,
): Promise<void> {
  const replace = async (path: string): Promise<void> => {
    const old = await lstat(path).catch(unless('ENOENT'));
    if (old !== undefined && !old.isFile()) throw notRegular(place.relative, old.isDirectory());
    // Renaming would get around a file's being read-only.
    if (old !== undefined) await access(path, constants.W_OK);
    const draft = draftBeside(path);
    const file = await open(draft, 'wx', old === undefined ? newMode : 0o600);
    try {
      await writeFile(file, bytes);
      if (old !== undefined) {
        await file.chown(old.uid, old.gid).catch(unless('EPERM', 'EINVAL'));
        await file.chmod(old.mode & 0o777);
      }
      await file.sync();
      await file.close();
      await rename(draft, path);
    } catch (error) {
      await file.close();
      await rm(draft, { force: true });
      throw error;
    }
  };
  return atPlace(place, replace, { makeParents: true });
}

export function draftBeside(path: string): string {
  return `${dirname(path)}/.toolbooth-${randomBytes(8).toString('hex')}.tmp`;
}
