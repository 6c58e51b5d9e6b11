import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { readExactly } from '../../workspace/anchor.ts';
import { statOf } from '../../workspace/paths.ts';

const [MAX_INDEX_BYTES, MAX_FILE_BYTES] = [32 * 1024 * 1024, 1024 * 1024];
/** An entry is ten numbers from `stat`, an id, two bytes of flags that end in the path's length, and the path. */
const [STAT_BYTES, MTIME_AT, SIZE_AT, FLAG_BYTES] = [40, 8, 36, 2];
const [ASSUME_UNCHANGED, LENGTH_BITS] = [0x8000, 0xfff];

/** The hidden files that a repository may track. */
export interface Tracked {
  workTree: string;
  /** From the work tree. */
  paths: string[];
  /** The length of an id, in hexadecimal digits. */
  idLength: number;
}

/**
 * git takes a covered file for one that has changed, and `git diff` stops at it. This gives a copy of the index that
 * tells git not to look at those which really are unchanged, or undefined if it tracks none.
 */
export function indexSparing(gitFolder: string, { workTree, paths, idLength }: Tracked): Buffer | undefined {
  const index = paths.length > 0 ? readExactly(join(gitFolder, 'index'), MAX_INDEX_BYTES) : undefined;
  if (index === undefined) return undefined;
  const [algorithm, idBytes] = [idLength === 64 ? 'sha256' : 'sha1', idLength / 2];
  const isUnchanged = (file: string, entry: Buffer): boolean => {
    const stats = statOf(file);
    if (stats?.size !== entry.readUInt32BE(SIZE_AT)) return false;
    const mtimeMs = entry.readUInt32BE(MTIME_AT) * 1000 + entry.readUInt32BE(MTIME_AT + 4) / 1e6;
    if (Math.abs(stats.mtimeMs - mtimeMs) < 0.001) return true;
    const bytes = readExactly(file, MAX_FILE_BYTES);
    const id = bytes && createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest();
    return id?.equals(entry.subarray(STAT_BYTES, STAT_BYTES + idBytes)) === true;
  };
  let isSpared = false;
  for (const path of paths) {
    const name = Buffer.from(`${path}\0`);
    const first = STAT_BYTES + idBytes + FLAG_BYTES;
    for (let at = index.indexOf(name, first); at !== -1; at = index.indexOf(name, at + 1)) {
      const flags = index.readUInt16BE(at - FLAG_BYTES);
      if ((flags & LENGTH_BITS) !== name.length - 1) continue;
      if (!isUnchanged(join(workTree, path), index.subarray(at - first))) continue;
      index.writeUInt16BE(flags | ASSUME_UNCHANGED, at - FLAG_BYTES);
      isSpared = true;
    }
  }
  if (!isSpared) return undefined;
  const body = index.subarray(0, -idBytes);
  return Buffer.concat([body, createHash(algorithm).update(body).digest()]);
}
