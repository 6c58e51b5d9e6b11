import { createHash } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  constants,
  fsync,
  linkSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  unlinkSync,
} from 'node:fs';
import { readdir, rename, rmdir, unlink } from 'node:fs/promises';
import { promisify } from 'node:util';
import { codeOf } from '../../contract/errors.ts';
import { bytesOf, type RawPath } from '../process/scan.ts';
import { openExactly, statExactly, unless } from '../workspace/anchor.ts';
import { statOf } from '../workspace/paths.ts';
import { Layer, parentOf, textOf } from './layers.ts';

/** What undoing needs to know of one path. The modes are present where it is a folder. */
export interface Step {
  path: RawPath;
  oldMode?: number | undefined;
  newMode?: number | undefined;
  /** Of the new file or link. */
  digest: string;
  fileMode?: number | undefined;
}

/** One apply. `name` is that of its folder at the top of the workspace. */
export interface ApplyRecord {
  root: string;
  name: string;
  steps: readonly Step[];
}

/** The folder in which an apply keeps the new files before they are placed, and the old ones after. It can undo the apply. */
export class Staging {
  readonly record: ApplyRecord;
  readonly #real: Layer;
  /** The folder is reached through this, so that a link put in its place leads nothing elsewhere. */
  #descriptor: number | undefined;

  constructor(record: ApplyRecord) {
    this.record = record;
    this.#real = new Layer(record.root);
  }

  make(): void {
    mkdirSync(this.#real.locate(this.record.name), 0o700);
    this.#open();
  }

  fresh(index: number): Buffer {
    return this.#part(`new-${index}`);
  }

  old(index: number): Buffer {
    return this.#part(`old-${index}`);
  }

  /** Runs `work` with a path through the open parent folder, so that no link on the way can lead it elsewhere. */
  inWorkspace(path: RawPath, work: (target: Buffer) => void): void {
    this.#withFolder(parentOf(path), (folder) => work(bytesOf(`${folder}/${path.slice(path.lastIndexOf('/') + 1)}`)));
  }

  /** Whether this is a file or a link with that digest. */
  holds(path: Buffer, digest: string): boolean {
    const [stats, sum] = [statOf(path), createHash('sha256')];
    if (stats?.isSymbolicLink()) return sum.update(readlinkSync(path, 'buffer')).digest('hex') === digest;
    if (!stats?.isFile()) return false;
    const [file, chunk] = [openSync(path, constants.O_NOFOLLOW), Buffer.allocUnsafe(Math.min(stats.size + 1, 2 ** 20))];
    try {
      for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk))
        sum.update(chunk.subarray(0, length));
    } finally {
      closeSync(file);
    }
    return sum.digest('hex') === digest;
  }

  /** Lets the server write in the folders that are read-only. */
  openFolders(): void {
    for (const step of this.record.steps) {
      const { oldMode = 0o700, newMode = 0o700 } = step;
      if ((oldMode & newMode & 0o700) !== 0o700) this.#chmod(step, (mode) => mode | 0o700);
    }
  }

  setModes(which: 'oldMode' | 'newMode'): void {
    for (const step of this.record.steps.toSorted((a, b) => b.path.length - a.path.length)) {
      const mode = step[which];
      if (mode !== undefined) this.#chmod(step, () => mode);
    }
  }

  /** Waits until these folders, and this one, are on the disk. */
  async flush(folders: readonly RawPath[]): Promise<void> {
    for (const folder of new Set(['', this.record.name, ...folders])) {
      const descriptor = unlessFailing(/^(?:ENOENT|ENOTDIR|EACCES|ELOOP)$/, () =>
        openSync(this.#real.locate(folder), constants.O_DIRECTORY | constants.O_NOFOLLOW),
      );
      if (descriptor !== undefined) await promisify(fsync)(descriptor).finally(() => closeSync(descriptor));
    }
  }

  /**
   * Puts back all that was moved, from whatever point the apply or an earlier undoing reached. A file that someone has edited
   * meanwhile stays, and the old version goes beside it. Gives a sentence for each of those.
   */
  undo(): string[] {
    const { steps } = this.record;
    if (!this.#open()) return [];
    const kept: string[] = [];
    this.openFolders();
    for (const [index, step] of [...steps.entries()].reverse()) {
      this.#takeBack(step, index);
      kept.push(...this.#putBack(this.#part(`back-${index}`), step.path, index, 'edited'));
    }
    for (const [index, { path }] of steps.entries())
      kept.push(...this.#putBack(this.old(index), path, index, 'before'));
    this.setModes('oldMode');
    return kept;
  }

  async remove(): Promise<void> {
    if (!this.#open()) return;
    const { name } = this.record;
    for (const part of await readdir(this.#part(''))) {
      const [path, keptAt] = [this.#part(part), this.#real.locate(`${part}.before-${name.slice(-8)}`)];
      if (!statOf(path)?.isDirectory()) await unlink(path);
      else
        await rmdir(path).catch((error: unknown) => {
          // A program that was working in a deleted folder may have made a file there since it was moved.
          if (codeOf(error) !== 'ENOTEMPTY') throw error;
          return rename(path, keptAt);
        });
    }
    await rmdir(this.#real.locate(name)).catch(unless('ENOENT', 'ENOTDIR'));
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  /** False if there is no such folder. */
  #open(): boolean {
    const path = this.#real.locate(this.record.name);
    this.#descriptor ??= unlessFailing(/^(?:ENOENT|ENOTDIR|ELOOP)$/, () => openExactly(path, constants.O_DIRECTORY));
    return this.#descriptor !== undefined;
  }

  #part(name: string): Buffer {
    if (this.#descriptor === undefined) throw new Error('the staging folder was moved');
    return Buffer.from(`/proc/self/fd/${this.#descriptor}/${name}`);
  }

  /** Removes what the apply has placed. A file is moved before the check that counts, and stays at `back` if it fails that. */
  #takeBack({ path, oldMode, newMode, digest, fileMode }: Step, index: number): void {
    const [staged, back] = [statOf(this.fresh(index)), this.#part(`back-${index}`)];
    const isAsPlaced = (file: Buffer): boolean => {
      const stats = statOf(file);
      return !!stats && stats.ino === staged?.ino && (stats.mode & 0o7777) === fileMode && this.holds(file, digest);
    };
    unlessFailing(/^(?:ENOENT|ENOTDIR|ENOTEMPTY|ELOOP)$/, () =>
      this.inWorkspace(path, (target) => {
        if (newMode !== undefined && oldMode === undefined && !staged) rmdirSync(target);
        else if (isAsPlaced(target)) renameSync(target, back);
      }),
    );
    if (isAsPlaced(back)) unlinkSync(back);
  }

  /** Moves what is at `aside`, if anything, to `path`. If that is taken, it goes as near as it can, and a sentence says where. */
  #putBack(aside: Buffer, path: RawPath, index: number, label: 'before' | 'edited'): string[] {
    const old = statOf(aside);
    if (old === undefined) return [];
    const putAt = (place: RawPath): boolean | undefined =>
      unlessFailing(/^(?:EEXIST|ENOENT|ENOTDIR|ENOTEMPTY|ELOOP|ENAMETOOLONG)$/, () => {
        this.inWorkspace(place, (target) => {
          if (statOf(target)?.ino !== old.ino) (old.isDirectory() ? renameSync : linkSync)(aside, target);
        });
        if (!old.isDirectory()) unlinkSync(aside);
        return true;
      });
    if (putAt(path)) return [];
    const ending = `.${label}-${this.record.name.slice(-8)}`;
    // A file follows a folder above it that has been put beside its own place.
    const inFolders = [...path.matchAll(/\//g)].map(({ index: at }) => path.slice(0, at) + ending + path.slice(at));
    const beside = [...inFolders, `${path}${ending}`, `${index}${ending}`].find(putAt);
    if (beside === undefined) throw new Error(`${JSON.stringify(textOf(path))} could not be put back`);
    const [edited, earlier] = [path, beside].map((each) => JSON.stringify(textOf(each)));
    return [`Someone changed ${edited} meanwhile, so it was left, and its earlier version is now ${earlier}.`];
  }

  /** Leaves the folder alone if someone has moved it, or has given it a mode that does not come from this apply. */
  #chmod({ path, oldMode, newMode }: Step, change: (mode: number) => number): void {
    const stats = statExactly(this.#real.locate(path));
    if (!stats?.isDirectory()) return;
    const mode = stats.mode & 0o7777;
    const isJustMade = oldMode === undefined && (mode & 0o777) === 0o700;
    const isKnown = [oldMode, newMode].some((each) => each !== undefined && [each, each | 0o700].includes(mode));
    if ((isJustMade || isKnown) && change(mode) !== mode)
      this.#withFolder(path, (folder) => chmodSync(folder, change(mode)));
  }

  #withFolder(path: RawPath, work: (folder: string) => void): void {
    const descriptor = this.#real.open(path);
    try {
      work(`/proc/self/fd/${descriptor}`);
    } finally {
      closeSync(descriptor);
    }
  }
}

function unlessFailing<Value>(codes: RegExp, work: () => Value): Value | undefined {
  try {
    return work();
  } catch (error) {
    if (codes.test(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}
