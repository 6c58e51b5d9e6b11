import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  fstatSync,
  futimesSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { lockFile } from '../../base/lock.ts';
import { pace } from '../../base/timing/pace.ts';
import { statOf } from '../workspace/paths.ts';
import { VIEW_FOLDER } from '../workspace/view.ts';
import { removeAll } from './layers.ts';

/** Whose a draft is. `workspace` is the real one's root. */
export interface DraftOwner {
  workspace: string;
  principal: string;
  session_id: string | null;
}

/** The names that a draft's home gives to git. Its commits never leave it. */
const GIT_NAME = '[user]\n\tname = Draft\n\temail = draft@localhost\n';
/** What holds a draft's content, and goes when that is discarded. */
const CONTENT = ['upper', 'work', 'tmp', 'objects'];
const LONGEST_TICK_MS = 20;

/** One draft's place in the data directory. The process that holds its lock is the only one to use it. */
export class DraftFolder {
  readonly path: string;
  readonly owner: DraftOwner;
  readonly #unlock: () => void;

  /** Undefined if another process has it. */
  static take(path: string, owner: DraftOwner): DraftFolder | undefined {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const unlock = lockFile(join(path, 'lock'));
    if (unlock === undefined) return undefined;
    try {
      if (!DraftFolder.ownerOf(path)) writeFileSync(join(path, 'owner.json'), JSON.stringify(owner));
    } catch (error) {
      unlock();
      throw error;
    }
    return new DraftFolder(path, owner, unlock);
  }

  static ownerOf(path: string): DraftOwner | undefined {
    try {
      return JSON.parse(readFileSync(join(path, 'owner.json'), 'utf8'));
    } catch {
      return undefined;
    }
  }

  private constructor(path: string, owner: DraftOwner, unlock: () => void) {
    this.path = path;
    this.owner = owner;
    this.#unlock = unlock;
  }

  /** Where the overlay goes, in the draft's own mount namespace. */
  get mountPoint(): string {
    return join(this.path, VIEW_FOLDER, this.owner.workspace);
  }

  /** When `tick` was last called, which every use of the draft does. */
  get usedAt(): number {
    return statOf(this.part('clock'))?.mtimeMs ?? Date.now();
  }

  part(name: string): string {
    return join(this.path, name);
  }

  /** Makes whatever is missing. */
  prepare(): void {
    for (const folder of [...CONTENT.map((name) => this.part(name)), this.mountPoint])
      mkdirSync(folder, { recursive: true });
    // The overlay's top takes its mode from the upper folder.
    chmodSync(this.part('upper'), (statSync(this.owner.workspace).mode & 0o7777) | 0o700);
    try {
      writeFileSync(this.part('tmp/.gitconfig'), GIT_NAME, { flag: 'wx' });
    } catch {
      // It is there, or the disk is full and git will say that it has no name.
    }
  }

  /**
   * A moment by the file system's clock, which is coarse. Every earlier change to a file has an earlier time, and every later
   * one has this time or a later one.
   */
  async tick(): Promise<number> {
    const clock = openSync(this.part('clock'), 'a');
    try {
      const now = (): number => {
        futimesSync(clock, new Date(), new Date());
        return fstatSync(clock).ctimeMs;
      };
      const [first, end] = [now(), performance.now() + LONGEST_TICK_MS];
      let moment = now();
      for (; moment === first && performance.now() < end; moment = now()) await sleep(1);
      return moment;
    } finally {
      closeSync(clock);
    }
  }

  /** The room that it takes on the disk, how many entries it has, and a stamp that changes with any of its files. */
  async measure(signal: AbortSignal): Promise<{ bytes: number; entries: number; stamp: string }> {
    const [giveWay, total, sum] = [pace(signal), { bytes: 0, entries: 0 }, createHash('sha256')];
    const unread = ['upper', 'tmp', 'objects'].map((name) => Buffer.from(this.part(name)));
    for (let folder = unread.pop(); folder !== undefined; folder = unread.pop()) {
      for (const name of await readdir(folder, 'buffer').catch(() => [])) {
        const path = Buffer.concat([folder, Buffer.from('/'), name]);
        const stats = statOf(path);
        total.entries++;
        total.bytes += stats ? (512 * stats.blocks) / (stats.isFile() ? stats.nlink : 1) : 0;
        if (stats?.isDirectory()) unread.push(path);
        else sum.update(path).update(`\0${stats?.ino} ${stats?.ctimeMs} ${stats?.size}\0`);
        await giveWay();
      }
    }
    return { ...total, bytes: Math.round(total.bytes), stamp: sum.digest('hex') };
  }

  /** Each part is first moved, so that a crash leaves no half of one in use. It must not be mounted. */
  async empty(): Promise<void> {
    const trash = this.part(`trash-${randomUUID()}`);
    for (const name of CONTENT.filter((each) => statOf(this.part(each)))) {
      try {
        renameSync(this.part(name), `${trash}-${name}`);
      } catch {
        // The disk is too full even for that.
        await removeTrees([this.part(name)]);
      }
    }
    await removeTrees(readdirSync(this.path).flatMap((name) => (name.startsWith('trash-') ? this.part(name) : [])));
  }

  /** A place for `setAside`, where a person can find the draft's own files. */
  asidePath(): string {
    return join(dirname(this.path), 'expired', `${basename(this.path)}-${Date.now()}`);
  }

  setAside(path: string): void {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    if (statOf(this.part('upper'))) renameSync(this.part('upper'), path);
    if (statOf(this.part('objects')) && readdirSync(this.part('objects')).length > 0)
      renameSync(this.part('objects'), `${path}-objects`);
  }

  async remove(): Promise<void> {
    await this.empty();
    await removeAll(Buffer.from(this.path)).finally(this.#unlock);
  }

  release(): void {
    this.#unlock();
  }
}

/** A command may have made a tree that is deeper than any path can name, which these programs can walk. */
async function removeTrees(paths: readonly string[]): Promise<void> {
  if (paths.length === 0) return;
  const script = 'find "$@" -type d ! -perm -700 -execdir chmod u+rwx {} \\; 2>/dev/null; rm -rf -- "$@"';
  await promisify(execFile)('/bin/sh', ['-c', script, 'remove', ...paths], {
    cwd: '/',
    env: { PATH: '/usr/bin:/bin' },
  });
}
