import { join, relative } from 'node:path';
import { messageOf } from '../../../contract/errors.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import type { WorkspaceGuard } from '../../workspace/guard.ts';
import { isWithin, routeOf } from '../../workspace/paths.ts';
import type { Graft } from '../mounts.ts';
import { journal, setAsidePlanted } from '../planted.ts';
import { type Mask, toRaw } from '../scan.ts';
import { type Checkout, checkoutAbove, checkoutAt } from './checkouts.ts';
import { graftsAbove, graftsOfOthers, graftsToChange, graftsToRead, pointerTo, watchOf } from './outer.ts';
import { IGNORES, type RunGitJob } from './scripts.ts';
import { Sparing, type Unreachable } from './sparing.ts';

/** What a sandbox needs for git to tell the truth in it. */
export interface Arrangement {
  masks: Mask[];
  grafts: Graft[];
  /** Must be called after the command. Gives notes for its result. */
  end: () => Promise<string>;
}

export interface AccessParts {
  workspace: WorkspaceGuard;
  dataDir: string | undefined;
  run: RunGitJob;
  newFolder: () => string;
  /** For a draft, which has an index of its own: where the server finds that of a repository. */
  seen?: (gitFolder: string) => string;
}

const RECHECK_MS = 60_000;

/** Finds the checkouts that the workspace has a part in, and sets a sandbox up for them. */
export class GitAccess {
  /** Whether the workspace has been found to be one folder of a larger checkout. */
  isFolderOfCheckout = false;
  readonly #parts: AccessParts;
  readonly #sparings = new Map<string, Sparing>();
  #ignoredUntil = 0;

  constructor(parts: AccessParts) {
    this.#parts = parts;
  }

  /** `workTrees` are the folders of the workspace that have a `.git`. */
  async find(workTrees: readonly string[]): Promise<Checkout[]> {
    const { root } = this.#parts.workspace;
    const above = checkoutAbove(root);
    this.isFolderOfCheckout = above !== undefined && (this.isFolderOfCheckout || (await this.#belongsTo(above)));
    const inside = workTrees.flatMap((folder) => checkoutAt(folder, root) ?? []);
    return above && this.isFolderOfCheckout ? [above, ...inside] : inside;
  }

  /**
   * `covers` are the files that the command cannot open, and come back among the masks. With no rights to a checkout, the
   * command sees only a view of its objects.
   */
  async arrange(
    checkouts: readonly Checkout[],
    covers: readonly Mask[],
    rightsTo: (checkout: Checkout) => 'read' | 'change' | undefined,
  ): Promise<Arrangement> {
    const { workspace } = this.#parts;
    const endings: (() => Promise<string>)[] = [];
    const end = async (): Promise<string> => (await Promise.all(endings.map((ending) => ending()))).join('');
    const [masks, grafts, changed]: [Mask[], Graft[][], string[][]] = [[], [], []];
    try {
      for (const checkout of checkouts) {
        const rights = rightsTo(checkout);
        const isChanging = rights === 'change' && !this.#isReadOnly(checkout);
        const found = await this.#spare(checkout, covers, isChanging, masks, endings);
        changed.push(found?.changed ?? []);
        if (!checkout.isOuter) continue;
        if (isChanging) endings.push(this.#watch(checkout));
        grafts.push(isChanging ? graftsToChange(checkout, workspace) : graftsToRead(checkout, rights !== undefined));
        grafts.push(graftsOfOthers(checkout, workspace.root));
        if (!isWithin(checkout.workTree, workspace.root)) {
          grafts.push(graftsAbove(checkout, workspace.root, isChanging ? (found?.beside ?? []) : []));
        } else if (checkout.isThroughLink) {
          const path = toRaw(join(checkout.workTree, '.git'));
          masks.push({ path, isFolder: false, standIn: pointerTo(checkout.gitFolder) });
        }
      }
    } catch (error) {
      await end();
      throw error;
    }
    // In a covered folder a changed file would look deleted, so it gets a cover of its own there.
    const withChanged = (mask: Mask): Mask => {
      const inner = mask.isFolder ? changed.flat().filter((path) => path.startsWith(`${mask.path}/`)) : [];
      return inner.length > 0 ? { ...mask, inner } : mask;
    };
    return { masks: [...covers.map(withChanged), ...masks], grafts: grafts.flat(), end };
  }

  /** Tells git to pass over what the command cannot reach, by adding to `masks` or to `endings`. */
  async #spare(
    checkout: Checkout,
    covers: readonly Mask[],
    isChanging: boolean,
    masks: Mask[],
    endings: (() => Promise<string>)[],
  ): Promise<Unreachable | undefined> {
    const sparing = this.#sparingOf(checkout);
    try {
      const found = sparing.survey(covers);
      if (found.spared.size + found.beside.length === 0) return found;
      const ending = isChanging ? await sparing.lease(found, this.#parts.dataDir) : undefined;
      if (ending) endings.push(ending);
      else masks.push(sparing.standIn(found, this.#parts.newFolder));
      return found;
    } catch (error) {
      // A damaged index is git's to report, and an approved command may be the one that mends it.
      if (!checkout.isOuter || !isChanging) return undefined;
      throw new ToolError(
        `Nothing ran: the repository's index could not be prepared (${messageOf(error)}). Tell the user.`,
      );
    }
  }

  #watch(checkout: Checkout): () => Promise<string> {
    const { workspace, dataDir } = this.#parts;
    const watch = watchOf(checkout);
    const forget = dataDir ? journal(dataDir, watch) : undefined;
    return async () => {
      const undone = setAsidePlanted(watch).map(({ path }) => relative(workspace.root, path));
      forget?.();
      return undone.map((path) => `\n[No command may create or change ${path}, so that was undone.]`).join('');
    };
  }

  #isReadOnly({ gitFolder }: Checkout): boolean {
    return this.#parts.workspace.rules.frozen.some((path) => isWithin(join(gitFolder, 'index'), routeOf(path).end));
  }

  #sparingOf(checkout: Checkout): Sparing {
    const key = `${checkout.workTree}\0${checkout.gitFolder}`;
    const gitFolder = this.#parts.seen?.(checkout.gitFolder) ?? checkout.gitFolder;
    const sparing = this.#sparings.get(key) ?? new Sparing({ ...checkout, gitFolder }, this.#parts.workspace.root);
    this.#sparings.set(key, sparing);
    return sparing;
  }

  /** A repository that ignores the workspace and tracks nothing in it, as one of a home folder may, is none of its business. */
  async #belongsTo(checkout: Checkout): Promise<boolean> {
    if (Date.now() < this.#ignoredUntil) return false;
    try {
      if (this.#sparingOf(checkout).survey([]).tracksWorkspace) return true;
      let answer = '';
      const args = [relative(checkout.workTree, this.#parts.workspace.root)];
      const onStdout = (bytes: Buffer): void => void (answer += bytes);
      await this.#parts.run({ script: IGNORES, args, folder: checkout.workTree, input: '', idLength: 40, onStdout });
      if (answer === '') return true;
    } catch {
      // What cannot be checked is not shown.
    }
    this.#ignoredUntil = Date.now() + RECHECK_MS;
    return false;
  }
}
