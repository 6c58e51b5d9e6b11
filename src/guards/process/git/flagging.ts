import { randomBytes } from 'node:crypto';
import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  futimesSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../../contract/errors.ts';
import { openExactly } from '../../workspace/anchor.ts';
import { statOf } from '../../workspace/paths.ts';
import type { RawPath } from '../scan.ts';
import { type Index, readIndex, writeIndex } from './index-file.ts';

/** The flags that the server has added to a real index, by the name of each entry. */
export interface Flagging {
  gitFolder: string;
  idBytes: number;
  added: [name: RawPath, flags: number][];
}

/** git trusts an entry only if it is older than the index, so a copy must keep the time of the original. */
export function writeLike(descriptor: number, index: Index, like: Stats): void {
  writeFileSync(descriptor, writeIndex(index));
  fchmodSync(descriptor, like.mode & 0o666);
  if (process.getuid?.() === 0) fchownSync(descriptor, like.uid, like.gid);
  futimesSync(descriptor, like.atime, Math.floor(like.mtimeMs) / 1000);
}

/**
 * Changes a real index as git does, under its lock. Gives false if git holds that lock, unless `isForced`. It works
 * through the open folder, so a link that a command has swapped in leads nowhere.
 */
export function changeIndex(
  { gitFolder, idBytes }: Omit<Flagging, 'added'>,
  isForced: boolean,
  change: (index: Index) => void,
): boolean {
  const folder = openExactly(Buffer.from(gitFolder), constants.O_RDONLY | constants.O_DIRECTORY);
  if (folder === undefined) throw new Error('the repository has moved');
  const inFolder = (name: string): string => `/proc/self/fd/${folder}/${name}`;
  const lock = inFolder(isForced ? `index.${randomBytes(4).toString('hex')}.lock` : 'index.lock');
  let descriptor: number | undefined;
  try {
    descriptor = openSync(lock, 'wx');
    const [like, index] = [statOf(join(gitFolder, 'index')), readIndex(gitFolder, idBytes)];
    change(index);
    if (like) writeLike(descriptor, index, like);
    renameSync(lock, inFolder('index'));
    return true;
  } catch (error) {
    if (descriptor !== undefined) rmSync(lock, { force: true });
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  } finally {
    for (const each of [descriptor, folder]) if (each !== undefined) closeSync(each);
  }
}

/** Takes the server's flags out again. */
export function unflag(flagging: Flagging, isForced: boolean): boolean {
  const added = new Map(flagging.added);
  return changeIndex(flagging, isForced, ({ entries }) => {
    for (const entry of entries) entry.flags &= ~(added.get(entry.name) ?? 0);
  });
}
