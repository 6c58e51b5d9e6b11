import { join, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { readExactly } from './anchor.ts';
import { routeOf, settledBefore, statOf } from './paths.ts';

/** A git work tree. Its files are read directly, because running git in it would run what its settings name. */
export interface WorkTree {
  top: string;
  /** Holds its index. */
  gitFolder: string;
  /** Holds `info/exclude` and the settings, which linked work trees share. */
  commonFolder: string;
}

/** For each folder from the top, written as `` or `a/b/`, the names that git tracks in it. A folder's name ends in `/`. */
export type Tracked = ReadonlyMap<string, ReadonlySet<string>>;

const MIB = 1024 * 1024;
const [MAX_TEXT_BYTES, MAX_INDEX_BYTES] = [MIB, 128 * MIB];

/** One of git's small text files, or nothing if there is none. */
export function textAt(path: string): string {
  return (statOf(path) && readExactly(path, MAX_TEXT_BYTES)?.toString()) ?? '';
}

/** The repository whose top is this folder. In a linked work tree or a submodule, `.git` is a file that points elsewhere. */
export function repositoryAt(top: string): WorkTree | undefined {
  const stats = statOf(join(top, '.git'));
  if (stats === undefined) return undefined;
  const pointer = stats.isFile() ? /^gitdir: (.+)/.exec(textAt(join(top, '.git')))?.[1] : undefined;
  const gitFolder = routeOf(resolve(top, pointer ?? '.git')).end;
  return { top, gitFolder, commonFolder: resolve(gitFolder, textAt(join(gitFolder, 'commondir')).trim()) };
}

/** What the file system says of a file, if any later change must alter that. */
export function stampOf(path: string): string | undefined {
  const stats = statOf(path);
  if (stats === undefined) return '';
  return settledBefore(stats, Date.now()) ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
}

const indexes = new LRUCache<string, { stamp: string; tracked: Tracked }>({
  maxSize: MAX_INDEX_BYTES,
  max: 200,
});

export async function trackedIn(repository: WorkTree, giveWay: () => Promise<void>): Promise<Tracked> {
  const path = join(repository.gitFolder, 'index');
  const [stamp, known] = [stampOf(path), indexes.get(path)];
  if (known !== undefined && known.stamp === stamp) return known.tracked;
  const index = readExactly(path, MAX_INDEX_BYTES) ?? Buffer.alloc(0);
  const isSha256 = /^\s*objectformat\s*=\s*sha256/im.test(textAt(join(repository.commonFolder, 'config')));
  const tracked = new Map<string, Set<string>>();
  const add = (entry: string): void => {
    const nameAt = entry.lastIndexOf('/', entry.length - 2) + 1;
    const [folder, name] = [entry.slice(0, nameAt), entry.slice(nameAt)];
    if (tracked.get(folder)?.add(name) !== undefined) return;
    tracked.set(folder, new Set([name]));
    if (folder !== '') add(folder);
  };
  let count = 0;
  for (const entry of entriesOf(index, isSha256 ? 32 : 20)) {
    if (!/(?:^|\/)\.{0,2}\/|(?:^|\/)\.{1,2}$|^$/.test(entry)) add(entry);
    if (++count % 1000 === 0) await giveWay();
  }
  if (stamp !== undefined) indexes.set(path, { stamp, tracked }, { size: index.length + 1 });
  return tracked;
}

const [STAT_BYTES, MODE_AT, SUBMODULE, HAS_MORE_FLAGS, MAX_PATH] = [40, 24, 0o160000, 0x4000, 4096];

/** The paths in an index of version 2, 3 or 4, as `gitformat-index` describes it. A submodule's ends in `/`. */
function* entriesOf(index: Buffer, hashBytes: number): Generator<string> {
  if (index.length < 12 || index.toString('latin1', 0, 4) !== 'DIRC') return;
  const isCompressed = index.readUInt32BE(4) === 4;
  const path = Buffer.alloc(MAX_PATH);
  let [start, length] = [12, 0];
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    let at = start + STAT_BYTES + hashBytes + 2;
    if (at >= index.length) return;
    if (index.readUInt16BE(at - 2) & HAS_MORE_FLAGS) at += 2;
    // Version 4 says how much to drop from the end of the path before, and gives only what follows.
    let dropped = isCompressed ? -1 : length;
    for (let byte = isCompressed ? 0x80 : 0; byte >= 0x80; dropped = (dropped + 1) * 0x80 + (byte & 0x7f)) {
      byte = index[at++] ?? 0;
    }
    const end = index.indexOf(0, at);
    if (end === -1 || dropped > length) return;
    length += index.copy(path, length - dropped, at, end) - dropped;
    yield path.toString('utf8', 0, length) + (index.readUInt32BE(start + MODE_AT) === SUBMODULE ? '/' : '');
    start = isCompressed ? end + 1 : start + ((end - start + 8) & ~7);
  }
}
