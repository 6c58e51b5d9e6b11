import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Queues } from '../../../base/timing/queue.ts';
import { unlessAborted, within } from '../../../base/timing/within.ts';
import { COPIES } from '../../workspace/git-folder.ts';
import type { WorkspaceGuard } from '../../workspace/guard.ts';
import { routeOf, statOf } from '../../workspace/paths.ts';
import { isAnotherLiveProcess } from '../planted.ts';
import { type Mask, toRaw } from '../scan.ts';
import type { Checkout } from './checkouts.ts';
import { GuardedRepository, type RepositoryParts, type Screening } from './repository.ts';
import type { RunGitJob } from './scripts.ts';

/** A repository of which a command may not see everything. */
export interface Screened extends Screening {
  gitFolder: string;
  why: string;
  /** Whether it lies outside the workspace. */
  isOuter: boolean;
}

/** How many repositories are checked at once. */
const LANES = 4;
const VIEWS = 'git-views';

/** At start: removes the views that a server which was killed has left behind. */
export function removeOldViews(dataDir: string): void {
  const home = join(dataDir, VIEWS);
  for (const name of statOf(home) ? readdirSync(home) : [])
    if (!isAnotherLiveProcess(Number(name.split('-')[1]))) rmSync(join(home, name), { recursive: true, force: true });
}

/** Keeps what tools may not read from reaching a command through the workspace's repositories. */
export class GitScreen {
  readonly #parts: RepositoryParts;
  readonly #home: string | undefined;
  readonly #lanes = new Queues<number>();
  readonly #known = new Map<string, { repository: GuardedRepository; lane: number }>();
  #own: string | undefined;
  #count = 0;

  constructor(workspace: WorkspaceGuard, dataDir: string | undefined, run: RunGitJob) {
    this.#parts = { workspace, run, newFolder: (): string => this.newFolder() };
    this.#home = dataDir && join(dataDir, VIEWS);
  }

  /**
   * Checks the repositories in `gitFolders`, and those of the `outer` checkouts. A check that takes longer than `seconds`
   * goes on in the background, and until it ends that repository shows nothing.
   */
  async screen(
    gitFolders: readonly string[],
    outer: readonly Checkout[],
    seconds: number,
    signal: AbortSignal,
  ): Promise<Screened[]> {
    const stores = new Set(gitFolders.filter((folder) => statOf(join(folder, 'objects'))?.isDirectory()));
    for (const [folder, { repository, lane }] of this.#known) {
      if (statOf(join(folder, 'objects'))) continue;
      this.#known.delete(folder);
      void this.#lanes.add(lane, async () => repository.discard()).catch(() => {});
    }
    const all = [...new Set([...outer.map(({ common }) => common), ...stores])].map(
      async (gitFolder): Promise<Screened[]> => {
        const checkout = outer.find(({ common }) => common === gitFolder);
        const known = this.#known.get(gitFolder) ?? {
          repository: new GuardedRepository(gitFolder, checkout, this.#parts),
          lane: this.#count++ % LANES,
        };
        this.#known.set(gitFolder, known);
        const { repository, lane } = known;
        const refresh = (): Promise<Screening> => this.#lanes.add(lane, () => repository.refresh());
        const { why, ...rest } = repository.current() ??
          (await within(seconds, refresh())) ?? { why: `${repository.name} is still being checked for secrets` };
        return why === undefined ? [] : [{ ...rest, gitFolder, why, isOuter: checkout !== undefined }];
      },
    );
    return (await unlessAborted(Promise.all(all), signal)).flat();
  }

  /** Waits for the checks, which the caller has told to stop, and removes the views. */
  async close(): Promise<void> {
    await this.#lanes.idle();
    if (this.#own !== undefined) rmSync(this.#own, { recursive: true, force: true });
  }

  /** Makes a folder that no tool can reach, and that goes when the server stops. */
  newFolder(): string {
    if (this.#own === undefined || !statOf(this.#own)) {
      if (this.#home !== undefined) mkdirSync(this.#home, { recursive: true, mode: 0o700 });
      this.#own = realpathSync(mkdtempSync(join(this.#home ?? tmpdir(), `toolbooth-${process.pid}-`)));
    }
    return mkdtempSync(`${this.#own}/`);
  }
}

/** The view in place of the objects, and covers for the other copies of files that git keeps, also for each checkout. */
export function masksOf({ gitFolder, view }: Screened, checkouts: readonly Checkout[]): Mask[] {
  const own = checkouts.filter(({ common }) => common === gitFolder).map((checkout) => checkout.gitFolder);
  const copies = [...new Set([gitFolder, ...own])]
    .flatMap((folder) => COPIES.map((name) => join(folder, name)))
    .flatMap((path) => {
      const stats = routeOf(path).end === path ? statOf(path) : undefined;
      return stats ? [{ path: toRaw(path), isFolder: stats.isDirectory() }] : [];
    });
  return [{ path: toRaw(join(gitFolder, 'objects')), isFolder: true, view }, ...copies];
}
