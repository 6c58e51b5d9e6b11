import { hash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { statExactly } from '../workspace/anchor.ts';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { isWithin, routeOf } from '../workspace/paths.ts';
import { outOfView, viewOf } from '../workspace/view.ts';
import { type CredentialSight, findCredentials, isShown, maskOf } from './credential-files.ts';
import type { Protection } from './protection.ts';
import { bytesOf, type Mask, type RawPath, Scanner, toRaw } from './scan.ts';

/** What a draft does for each command that runs in it. */
export interface DraftHooks {
  /** Brings the view up to date, around a scan of the real workspace. That gives a number which grows with each change to it. */
  catchUp: <Found>(scan: () => Promise<[Found, version: number]>) => Promise<Found>;
  /** How many more bytes it may store. */
  room: () => number;
  /** Records a command. What it gives records the end, and gives notes for the command's result. */
  noteCommand: (label: string, mayHideFailure: boolean) => (code: number | undefined, wasStopped: boolean) => string;
}

/** A mounted draft, as the sandbox needs it. The paths of its masks are those of the real workspace. */
export class DraftView implements DraftHooks {
  readonly workspace: WorkspaceGuard;
  readonly tmp: string;
  readonly catchUp: DraftHooks['catchUp'];
  readonly room: DraftHooks['room'];
  readonly noteCommand: DraftHooks['noteCommand'];
  readonly #folders: Record<'upper' | 'objects', string>;
  readonly #root: RawPath;
  readonly #secret: readonly RawPath[];
  readonly #scanner: Scanner;
  /** A cover keeps its name alive in the overlay, with the old content, even after the real file has been moved or deleted. */
  readonly #handedOut = new Map<RawPath, Mask>();

  constructor(workspace: WorkspaceGuard, folders: Record<'upper' | 'tmp' | 'objects', string>, hooks: DraftHooks) {
    this.workspace = workspace;
    this.tmp = folders.tmp;
    this.catchUp = hooks.catchUp;
    this.room = hooks.room;
    this.noteCommand = hooks.noteCommand;
    this.#folders = folders;
    this.#root = toRaw(outOfView(workspace.root));
    this.#secret = workspace.rules.secret.map((path) => toRaw(routeOf(path).end));
    this.#scanner = new Scanner(workspace, folders.upper);
  }

  /** Where the server finds what a command is to see at this path. The data directory may be in the workspace, and is real. */
  seen(path: RawPath): RawPath {
    const isOwn = isWithin(path, this.#root) && !this.#secret.some((folder) => path.startsWith(`${folder}/`));
    return isOwn ? toRaw(viewOf(this.workspace.root)) + path : path;
  }

  seenText(path: string): string {
    return bytesOf(this.seen(toRaw(path))).toString();
  }

  /** The covers of the real workspace that the draft still needs, and those of its own files. */
  async covers(real: readonly Mask[], sight: CredentialSight, signal: AbortSignal): Promise<Mask[]> {
    const { masks, suspects } = await this.#scanner.scan(signal);
    const [upper, view] = [toRaw(this.#folders.upper), toRaw(this.workspace.root)];
    const credentials = findCredentials(this.workspace, suspects).filter((file) => !isShown(file, sight));
    const own = [
      ...masks.map((mask) => ({ ...mask, path: this.#root + mask.path.slice(upper.length) })),
      ...credentials
        .map((file) => maskOf(this.workspace.root, file))
        .map((mask) => ({ ...mask, path: this.#root + mask.path.slice(view.length) })),
    ];
    const isHidden = ({ path }: Mask): boolean =>
      sight !== 'all' || this.workspace.hidesByName(bytesOf(path.slice(this.#root.length + 1)).toString());
    const earlier = [...this.#handedOut.values()].filter(isHidden);
    for (const mask of real) this.#handedOut.set(mask.path, mask);
    return this.#present([...new Map([...earlier, ...real, ...own].map((mask) => [mask.path, mask])).values()]);
  }

  /** For when no sandbox is left, and the overlay shows the real workspace as it is. */
  forgetCovers(): void {
    this.#handedOut.clear();
  }

  /**
   * Takes the masks that withhold objects, and lets git write all the same. It gets a folder of the draft's own for its
   * objects, which borrows from the view. A repository that has had such a folder keeps it, with the commits in it.
   */
  repositories(gitFolders: readonly string[], masks: readonly Mask[]): Mask[] {
    const stores = new Set(gitFolders.map((folder) => toRaw(join(folder, 'objects'))));
    const open = [...stores]
      .filter((path) => !masks.some((mask) => mask.path === path) && existsSync(this.#storeFor(path)))
      .map((path) => ({ path, isFolder: true, source: bytesOf(path).toString() }));
    return this.#present([...masks, ...open]).map((mask): Mask => {
      const { path } = mask;
      if (!stores.has(path)) return mask.isFolder || !isWithin(path, this.#root) ? mask : { ...mask, writable: true };
      const folder = this.#storeFor(path);
      if (!existsSync(folder)) {
        for (const name of ['info', 'pack', 'shown', 'earlier']) mkdirSync(join(folder, name), { recursive: true });
        writeFileSync(join(folder, 'info/alternates'), 'shown\nearlier\n');
      }
      // What the draft wrote before anything was withheld.
      const earlier = bytesOf(toRaw(this.#folders.upper) + path.slice(this.#root.length));
      const inner = [
        { ...mask, path: `${path}/shown` },
        statExactly(earlier)?.isDirectory()
          ? { path: `${path}/earlier`, isFolder: true, source: earlier.toString() }
          : { path: `${path}/earlier`, isFolder: true },
      ];
      return { path, isFolder: true, writable: { folder, inner } };
    });
  }

  /** As much of the real workspace's protection as the draft has the paths for. */
  protecting({ frozen, watch }: Protection): Protection {
    const has = (path: string): boolean => statExactly(bytesOf(this.seen(toRaw(path)))) !== undefined;
    return {
      frozen: frozen.filter(has),
      watch: { ...watch, links: watch.links.filter(({ path }) => has(dirname(path))) },
    };
  }

  #storeFor(path: RawPath): string {
    return join(this.#folders.objects, hash('sha256', path).slice(0, 16));
  }

  /** Covering a path that is absent would make it. */
  #present(masks: readonly Mask[]): Mask[] {
    return masks.flatMap((mask) => {
      if (!isWithin(mask.path, this.#root)) return mask;
      const stats = statExactly(bytesOf(this.seen(mask.path)));
      if (stats === undefined) return [];
      return stats.isDirectory() === mask.isFolder ? mask : { path: mask.path, isFolder: stats.isDirectory() };
    });
  }
}
