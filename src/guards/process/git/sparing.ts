import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../contract/errors.ts';
import { counted } from '../../../base/text/counted.ts';
import { quote } from '../../../base/text/cut.ts';
import { readExactly } from '../../workspace/anchor.ts';
import { isWithin, statOf } from '../../workspace/paths.ts';
import { outOfView } from '../../workspace/view.ts';
import { journal } from '../planted.ts';
import { bytesOf, type Mask, type RawPath, toRaw } from '../scan.ts';
import { type Checkout, idLengthOf } from './checkouts.ts';
import { changeIndex, type Flagging, unflag, writeLike } from './flagging.ts';
import {
  ASSUME_UNCHANGED,
  algorithmOf,
  type IndexEntry,
  type Index,
  MODE_AT,
  MTIME_AT,
  readIndex,
  SIZE_AT,
  SKIP_WORKTREE,
  STAGE_BITS,
  STAT_BYTES,
} from './index-file.ts';

/** What git tracks and a command cannot reach. */
export interface Unreachable {
  /** The names of the covered files that are unchanged. */
  spared: Set<RawPath>;
  /** The paths of the files in covered folders that have changed. */
  changed: RawPath[];
  /** What the folders above the workspace hold beside it. A folder's path ends in a slash. */
  beside: RawPath[];
  tracksWorkspace: boolean;
}

/** The flags in the real index, and how many running commands need them. */
interface Lease {
  added: Map<RawPath, number>;
  holders: number;
  /** Each removes a note from the journal. */
  forget: (() => void)[];
}

/** `git reset --hard` goes by the second flag alone, and a sparse checkout takes that one off a file that is present. */
const SPARED = ASSUME_UNCHANGED | SKIP_WORKTREE;
const MAX_FILE_BYTES = 32 * 1024 * 1024;
/** Each changed file in a covered folder takes a mount. git passes over any beyond these. */
const MAX_CHANGED = 500;
const [LOCK_ROUNDS, ROUND_MS] = [20, 50];
const [TYPE_BITS, GITLINK] = [0o170000, 0o160000];

/**
 * git takes a tracked file that is covered, or is outside the workspace, for one that was changed or deleted, and would
 * record that. So the index that a command sees tells git to pass over those files.
 */
export class Sparing {
  readonly #checkout: Checkout;
  readonly #top: RawPath;
  /** What the names of the workspace's files start with. */
  readonly #prefix: RawPath;
  readonly #idBytes: number;
  #read: { key: string; covered: IndexEntry[]; beside: RawPath[]; tracksWorkspace: boolean } | undefined;
  #copy: { key: string; path: string } | undefined;
  readonly #lease: Lease = { added: new Map(), holders: 0, forget: [] };

  constructor(checkout: Checkout, root: string) {
    this.#checkout = checkout;
    this.#top = toRaw(checkout.workTree);
    this.#prefix = isWithin(checkout.workTree, root) ? '' : toRaw(`${relative(checkout.workTree, root)}/`);
    this.#idBytes = idLengthOf(checkout) / 2;
  }

  /** This throws if the index cannot be read. */
  survey(masks: readonly Mask[]): Unreachable {
    const names = masks
      .filter(({ path }) => path.startsWith(`${this.#top}/`))
      .map(({ path }) => path.slice(this.#top.length + 1));
    const hidden = new Set(names);
    const key = [this.#stamp(), ...names].join('\0');
    if (this.#read?.key !== key) {
      const isNeeded = (names.length > 0 || this.#prefix !== '') && this.#stamp() !== undefined;
      const entries = isNeeded ? readIndex(this.#checkout.gitFolder, this.#idBytes).entries : [];
      const isCovered = (name: RawPath): boolean =>
        hidden.has(name) || (name.includes('/') && isCovered(name.slice(0, name.lastIndexOf('/'))));
      const outside = entries.filter(({ name }) => this.#isOutside(name));
      this.#read = {
        key,
        covered: entries
          .filter(({ name }) => isCovered(name))
          .map((entry) => ({ ...entry, head: Buffer.from(entry.head) })),
        beside: [...new Set(outside.map(({ name }) => this.#firstStepAside(name)))].map(
          (name) => `${this.#top}/${name}`,
        ),
        tracksWorkspace: outside.length < entries.length,
      };
    }
    const { covered, beside, tracksWorkspace } = this.#read;
    const pathOf = (name: RawPath): RawPath => `${this.#top}/${name}`;
    const spared = new Set(covered.filter((entry) => isUnchanged(pathOf(entry.name), entry)).map(({ name }) => name));
    const changed = [...new Set(covered.map(({ name }) => name))].filter(
      (name) => !spared.has(name) && !hidden.has(name) && statOf(bytesOf(pathOf(name))),
    );
    for (const name of changed.splice(MAX_CHANGED)) spared.add(name);
    return { spared, changed: changed.map(pathOf), beside, tracksWorkspace };
  }

  /** For a command that cannot change the index: a cover that puts a flagged copy in its place. */
  standIn({ spared }: Unreachable, newFolder: () => string): Mask {
    const index = join(this.#checkout.gitFolder, 'index');
    const key = [this.#stamp(), ...spared].join('\0');
    let copy = this.#copy;
    if (copy?.key !== key || !existsSync(copy.path)) {
      const [like, content] = [statOf(index), readIndex(this.#checkout.gitFolder, this.#idBytes)];
      for (const entry of this.#unreachableIn(content, spared)) entry.flags |= SPARED;
      this.discard();
      copy = this.#copy = { key, path: join(newFolder(), 'index') };
      const descriptor = openSync(copy.path, 'wx');
      try {
        if (like) writeLike(descriptor, content, like);
      } finally {
        closeSync(descriptor);
      }
    }
    return { path: toRaw(outOfView(index)), isFolder: false, source: copy.path };
  }

  /**
   * git replaces an index by renaming, which a mount would stop. So for a command that may change it, the real index is
   * flagged until the last such command has ended. Gives a way to end that, or undefined if git keeps the index locked.
   */
  async lease({ spared }: Unreachable, dataDir: string | undefined): Promise<(() => Promise<string>) | undefined> {
    const place = { gitFolder: this.#checkout.gitFolder, idBytes: this.#idBytes };
    const idsIn = (index: Index): Map<RawPath, string> =>
      new Map(this.#unreachableIn(index, spared).map(({ name, head }) => [name, head.toString('latin1', STAT_BYTES)]));
    let before = new Map<RawPath, string>();
    const flag = (index: Index): void => {
      const lease = this.#lease;
      const added: Flagging['added'] = [];
      for (const entry of this.#unreachableIn(index, spared)) {
        if ((entry.flags & SPARED) !== SPARED) added.push([entry.name, SPARED & ~entry.flags]);
        entry.flags |= SPARED;
      }
      if (dataDir) lease.forget.push(journal(dataDir, { ...place, added }));
      for (const [name, flags] of added) lease.added.set(name, flags | (lease.added.get(name) ?? 0));
      before = idsIn(index);
    };
    const take = (): boolean => {
      const isTaken = changeIndex(place, false, flag);
      if (isTaken) this.#lease.holders++;
      return isTaken;
    };
    const release = (isForced: boolean): boolean => {
      const { holders, added, forget } = this.#lease;
      // Another command holds the lease, or took it over while this one waited for the lock.
      if (holders > 0) return true;
      if (statOf(join(place.gitFolder, 'index')) && !unflag({ ...place, added: [...added] }, isForced)) return false;
      added.clear();
      for (const each of forget.splice(0)) each();
      return true;
    };
    if (!(await patiently(take))) return undefined;
    return async () => {
      this.#lease.holders--;
      try {
        // A git that was killed leaves its lock behind.
        if (!(await patiently(() => release(false)))) release(true);
        return this.#stamp() ? describeDrift(before, idsIn(readIndex(place.gitFolder, place.idBytes))) : '';
      } catch (error) {
        return `\n[git's index may still flag hidden and outside files as unchanged (${messageOf(error)}). Tell the user.]`;
      }
    };
  }

  /** Removes the copy. A mount keeps its file, so the wait is only for a sandbox that is being set up at this moment. */
  discard(): void {
    const path = this.#copy?.path;
    if (path) setTimeout(() => void rm(dirname(path), { recursive: true }).catch(() => {}), 5000).unref();
  }

  /** This leaves out what the user's own sparse checkout does, which git passes over already. */
  #unreachableIn({ entries }: Index, spared: ReadonlySet<RawPath>): IndexEntry[] {
    return entries
      .filter(({ flags }) => (flags & STAGE_BITS) === 0 && (flags & SPARED) !== SKIP_WORKTREE)
      .filter(({ name }) => spared.has(name) || this.#isOutside(name));
  }

  #isOutside(name: RawPath): boolean {
    return !name.startsWith(this.#prefix);
  }

  /** The start of a name, up to the first step that does not lead to the workspace. */
  #firstStepAside(name: RawPath): RawPath {
    let end = name.indexOf('/') + 1;
    while (end > 0 && this.#prefix.startsWith(name.slice(0, end))) end = name.indexOf('/', end) + 1;
    return end > 0 ? name.slice(0, end) : name;
  }

  #stamp(): string | undefined {
    const stats = statOf(join(this.#checkout.gitFolder, 'index'));
    return stats && `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
  }
}

async function patiently(attempt: () => boolean): Promise<boolean> {
  for (let round = 0; round < LOCK_ROUNDS; round++) {
    if (attempt()) return true;
    await sleep(ROUND_MS);
  }
  return false;
}

function isUnchanged(path: RawPath, { head, flags }: IndexEntry): boolean {
  const stats = statOf(bytesOf(path));
  if (stats === undefined || flags & STAGE_BITS) return false;
  if ((head.readUInt32BE(MODE_AT) & TYPE_BITS) === GITLINK) return true;
  const size = head.readUInt32BE(SIZE_AT);
  // git records a size of 0 for a file that it has yet to compare.
  if (size !== 0 && size !== stats.size) return false;
  const mtimeMs = head.readUInt32BE(MTIME_AT) * 1000 + head.readUInt32BE(MTIME_AT + 4) / 1e6;
  if (size === stats.size && Math.abs(stats.mtimeMs - mtimeMs) < 0.001) return true;
  const bytes = stats.isSymbolicLink()
    ? readlinkSync(bytesOf(path), 'buffer')
    : readExactly(bytesOf(path).toString(), MAX_FILE_BYTES);
  const id = head.subarray(STAT_BYTES);
  const isStored = (content: Buffer): boolean =>
    createHash(algorithmOf(id.length)).update(`blob ${content.length}\0`).update(content).digest().equals(id);
  // git may have checked the file out with other line ends than it stores.
  return (
    bytes !== undefined &&
    (isStored(bytes) || (size === stats.size && isStored(bytesOf(bytes.toString('latin1').replaceAll('\r\n', '\n')))))
  );
}

function describeDrift(before: ReadonlyMap<RawPath, string>, after: ReadonlyMap<RawPath, string>): string {
  const names = [...new Set([...before.keys(), ...after.keys()])].filter(
    (name) => before.get(name) !== after.get(name),
  );
  if (names[0] === undefined) return '';
  return (
    `\n[git's index changed for ${counted(names.length, 'file')} that commands cannot reach, such as ` +
    `${quote(bytesOf(names[0]).toString())}. The files themselves stayed as they were. Tell the user, whose git status may now list them.]`
  );
}
