import { createHash, hash } from 'node:crypto';
import { chmodSync, constants, createReadStream, readdirSync, readlinkSync, type ReadStream } from 'node:fs';
import { readdir, rmdir, unlink } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import { openExactly } from '../workspace/anchor.ts';
import { settledBefore, statOf } from '../workspace/paths.ts';
import { bytesOf, type RawPath, toRaw } from '../process/scan.ts';

/** What is at a path. A `whiteout` is how the overlay records a deletion, and `special` is a socket, a pipe or a device. */
export interface Entry {
  type: 'file' | 'link' | 'folder' | 'whiteout' | 'special';
  mode: number;
  size: number;
  /** Any change to the entry gives it another, unless `isRecent`. */
  stamp: string;
  /** It changed within the present tick of the file system's clock. */
  isRecent: boolean;
  /** The latest moment at which it may last have changed. */
  changedAt: number;
  links: number;
}

/** With `max`, every start would allocate all of it. */
const digests = new LRUCache<string, string>({ maxSize: 20_000, sizeCalculation: () => 1 });

/** A tree of files. Its paths are from its top, with one character for each byte, and the top itself is ''. */
export class Layer {
  readonly root: string;
  readonly #raw: RawPath;

  constructor(root: string) {
    this.root = root;
    this.#raw = toRaw(root);
  }

  locate(path: RawPath): Buffer {
    return bytesOf(path === '' ? this.#raw : `${this.#raw}/${path}`);
  }

  /** The caller must know that the path's parent is a folder, since a link there would be followed. */
  entry(path: RawPath): Entry | undefined {
    const stats = statOf(this.locate(path));
    if (stats === undefined) return undefined;
    const odd = stats.isCharacterDevice() && stats.rdev === 0 ? 'whiteout' : 'special';
    return {
      type: stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : odd,
      mode: stats.mode & 0o7777,
      size: stats.size,
      stamp: `${stats.dev} ${stats.ino} ${stats.size} ${stats.ctimeMs}`,
      isRecent: !settledBefore(stats, Date.now()),
      // Some file systems keep only whole seconds, or every second one.
      changedAt: stats.ctimeMs + (stats.ctimeMs % 1000 === 0 ? 2000 : 0),
      links: stats.nlink,
    };
  }

  /** The paths of a folder's entries, in order. This throws if the folder cannot be entered. */
  children(folder: RawPath): RawPath[] {
    const names = readdirSync(Buffer.concat([this.locate(folder), Buffer.from('/.')]), 'latin1');
    return names.sort().map((name) => (folder === '' ? name : `${folder}/${name}`));
  }

  /** A descriptor for the entry. This throws if a link is on the way to it. With no flags it only names the entry. */
  open(path: RawPath, flags?: number): number {
    const descriptor = openExactly(this.locate(path), flags);
    if (descriptor === undefined) throw Object.assign(new Error('a link is in the way'), { code: 'ELOOP' });
    return descriptor;
  }

  /** A file's content, up to the byte at `end`. */
  read(path: RawPath, end?: number): ReadStream {
    return createReadStream('', { fd: this.open(path, constants.O_RDONLY), end });
  }

  target(path: RawPath): Buffer {
    return readlinkSync(this.locate(path), 'buffer');
  }

  /** The SHA-256 of a file's content or a link's target. Empty for anything else. */
  async digest(path: RawPath, entry: Entry): Promise<string> {
    if (entry.type === 'link') return hash('sha256', this.target(path));
    if (entry.type !== 'file') return '';
    const known = digests.get(entry.stamp);
    if (known !== undefined) return known;
    const sum = createHash('sha256');
    for await (const bytes of this.read(path)) sum.update(bytes);
    const digest = sum.digest('hex');
    if (!entry.isRecent && this.entry(path)?.stamp === entry.stamp) digests.set(entry.stamp, digest);
    return digest;
  }
}

/** The workspace, the draft's own files, and the overlay's view of the two together. */
export type Layers = Record<'real' | 'upper' | 'view', Layer>;

/** How the name of an apply's staging folder starts. That folder is at the top of the workspace. */
export const STAGING = '.toolbooth-apply-';

/** Whether any server has begun an apply in this workspace that may yet be undone. */
export function isBeingApplied(real: Layer): boolean {
  return real.children('').some((name) => name.startsWith(STAGING));
}

export const parentOf = (path: RawPath): RawPath => path.slice(0, Math.max(0, path.lastIndexOf('/')));
export const textOf = (path: RawPath): string => bytesOf(path).toString();

/** Whether `path` is `folder` or lies under it. */
export function isUnder(path: RawPath, folder: RawPath): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}

/** A folder that cannot be entered is reported when the changes are listed. */
export function childrenIfAny(layer: Layer, folder: RawPath): RawPath[] {
  try {
    return layer.children(folder);
  } catch {
    return [];
  }
}

/**
 * Whether the real folder is known to show through the draft's. One that the draft removed and made again hides it. Only an
 * extended attribute records that, which Node cannot read. But the overlay gives a merged folder one link, and most file
 * systems give a folder two or more. On the others, a real entry that shows through settles it.
 */
export function isMerged({ real, upper, view }: Layers, folder: RawPath): boolean {
  if (folder === '') return true;
  if (view.entry(folder)?.links !== 1) return false;
  if (upper.entry(folder)?.links !== 1) return true;
  return real.entry(folder)?.type === 'folder' && childrenIfAny(view, folder).some((path) => !upper.entry(path));
}

/** Removes a tree that nothing is using. A command may have taken the rights to a folder away, as the overlay does itself. */
export async function removeAll(path: Buffer): Promise<void> {
  const stats = statOf(path);
  if (!stats?.isDirectory()) return stats && unlink(path);
  if ((stats.mode & 0o700) !== 0o700) chmodSync(path, 0o700);
  for (const name of await readdir(path, 'buffer')) await removeAll(Buffer.concat([path, Buffer.from('/'), name]));
  await rmdir(path);
}

/** Runs `work` with the right to write in one of the draft's folders, which may be read-only. Nothing may be using it. */
export async function withRightTo(layer: Layer, folder: RawPath, work: () => Promise<void>): Promise<void> {
  const entry = layer.entry(folder);
  if (entry?.type !== 'folder' || (entry.mode & 0o700) === 0o700) return work();
  chmodSync(layer.locate(folder), entry.mode | 0o700);
  await work().finally(() => chmodSync(layer.locate(folder), entry.mode));
}
