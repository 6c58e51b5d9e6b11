import { isUtf8 } from 'node:buffer';
import { readdirSync } from 'node:fs';
import { pace } from '../../base/timing/pace.ts';
import { gitPartOf, isGitFolder } from '../workspace/git-folder.ts';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { settledBefore, statOf } from '../workspace/paths.ts';

/** A path with one character for each byte, so that a name which is not UTF-8 can still be masked. */
export type RawPath = string;

export const toRaw = (path: string): RawPath => Buffer.from(path).toString('latin1');
export const bytesOf = (path: RawPath): Buffer => Buffer.from(path, 'latin1');

export interface Mask {
  path: RawPath;
  isFolder: boolean;
  /** What a command reads in the place of a file. */
  standIn?: Buffer;
  /** The same, as a file of the server's own. */
  source?: string;
  /** The files that a covered folder is seen to have. They are covered too. */
  inner?: RawPath[];
  /** What a command sees in the place of a repository's objects. */
  view?: ObjectView | undefined;
  /** For a draft: what takes its place can be written. A folder is one of the server's own, with more masks in it. */
  writable?: true | { folder: string; inner: Mask[] };
}

export interface ObjectView {
  /** Has the loose objects, and the empty folders `pack` and `info`. */
  folder: string;
  /** The files to show in `pack`. */
  packs: string[];
}

export interface Findings {
  masks: Mask[];
  /** The files that may hold a credential, from the root. Each must be judged again, since it can change in place. */
  suspects: string[];
  /** The repositories' own folders, such as `.git`. */
  gitFolders: string[];
  /** The folders that have a `.git`. */
  workTrees: string[];
}

interface Listing extends Findings {
  /** The folder's identity and change time when it was read, if a later change must alter them. */
  stamp: string | undefined;
  folders: RawPath[];
}

/**
 * Finds what a sandbox must cover in the workspace: whatever the guard hides, and sockets and pipes, which a read-only
 * mount leaves open. It reads a folder again only if that has changed.
 */
export class Scanner {
  /** Grows whenever a scan finds that a folder's entries may have changed. */
  version = 0;
  readonly #workspace: WorkspaceGuard;
  readonly #root: RawPath;
  readonly #isUpper: boolean;
  #listings = new Map<RawPath, Listing>();

  /** With `upper`, it scans a draft's own files. Their sockets and pipes lead nowhere outside the draft, and stay open. */
  constructor(workspace: WorkspaceGuard, upper?: string) {
    this.#workspace = workspace;
    this.#root = toRaw(upper ?? workspace.root);
    this.#isUpper = upper !== undefined;
  }

  async scan(signal: AbortSignal): Promise<Findings> {
    const giveWay = pace(signal);
    const listings = new Map<RawPath, Listing>();
    const unread = [this.#root];
    for (let folder = unread.pop(); folder !== undefined; folder = unread.pop()) {
      const listing = this.#list(folder);
      listings.set(folder, listing);
      for (const inner of listing.folders) unread.push(inner);
      await giveWay();
    }
    this.#listings = listings;
    const all = [...listings.values()];
    return {
      masks: all.flatMap(({ masks }) => masks),
      suspects: all.flatMap(({ suspects }) => suspects),
      gitFolders: all.flatMap(({ gitFolders }) => gitFolders),
      workTrees: all.flatMap(({ workTrees }) => workTrees),
    };
  }

  #list(folder: RawPath): Listing {
    const stats = statOf(bytesOf(folder));
    const stamp = stats && settledBefore(stats, Date.now()) ? `${stats.ino} ${stats.ctimeMs}` : undefined;
    const known = this.#listings.get(folder);
    if (stamp !== undefined && known?.stamp === stamp) return known;
    this.version++;
    const listing: Listing = { stamp, folders: [], masks: [], suspects: [], gitFolders: [], workTrees: [] };
    if (!stats?.isDirectory()) return listing;
    try {
      // Through ".", so that a folder which can be listed but not entered fails here too.
      for (const entry of readdirSync(bytesOf(`${folder}/.`), { withFileTypes: true, encoding: 'latin1' })) {
        // What a link leads to is seen, or not, under its own name.
        if (entry.isSymbolicLink() || (this.#isUpper && !entry.isDirectory() && !entry.isFile())) continue;
        const [path, isFolder] = [`${folder}/${entry.name}`, entry.isDirectory()];
        const relative = bytesOf(path.slice(this.#root.length + 1)).toString();
        if (entry.name === '.git' && !this.#workspace.hidesByName(relative))
          listing.workTrees.push(bytesOf(folder).toString());
        const isSuspect = !isFolder && this.#isSuspect(relative);
        // What is looked into further goes by its name as text, which only UTF-8 gives back exactly.
        const isOpaque = (isSuspect || entry.name === 'objects') && !isUtf8(bytesOf(path));
        if (!(isFolder || entry.isFile()) || isOpaque || this.#workspace.hidesByName(relative)) {
          listing.masks.push({ path, isFolder });
        } else if (isSuspect) listing.suspects.push(relative);
        else if (isFolder) {
          listing.folders.push(path);
          const above = entry.name === 'objects' ? bytesOf(folder).toString() : undefined;
          if (above !== undefined && isGitFolder(above)) listing.gitFolders.push(above);
        }
      }
    } catch {
      // A command could give itself the right to enter, and find what this could not.
      listing.masks.push({ path: folder, isFolder: true });
    }
    return listing;
  }

  #isSuspect(path: string): boolean {
    if (this.#workspace.credentialTestFor(path) !== undefined) return true;
    return (gitPartOf(this.#workspace.root, path) ?? 'content') !== 'content';
  }
}
