import type { WorkspaceGuard } from '../workspace/guard.ts';
import { isWithin } from '../workspace/paths.ts';
import { type CredentialFile, type CredentialSight, findCredentials, isShown, maskOf } from './credential-files.ts';
import type { DraftView } from './draft-view.ts';
import { type AccessParts, type Arrangement, GitAccess } from './git/access.ts';
import type { Checkout } from './git/checkouts.ts';
import { suspectsOf } from './git/outer.ts';
import { GitScreen, masksOf, type Screened } from './git/screen.ts';
import type { RunGitJob } from './git/scripts.ts';
import { type Findings, type Mask, type RawPath, Scanner } from './scan.ts';

/** What a command may do and see, beyond reading the files that are not hidden. */
export interface Rights {
  write?: boolean;
  /** Shows it all that the repositories in the workspace hold, hidden files included. This has no effect in a draft. */
  seesObjects?: boolean;
  /** Shows it all that the workspace's repositories outside it hold, and may let it change them. Nor has this. */
  opensOuter?: 'read' | 'change' | undefined;
  /** Shows it the files that are hidden only for a credential in them, such as `.npmrc` and `.git/config`. */
  seesCredentials?: CredentialSight;
  /** Whether it is worth waiting for a repository that has not been checked yet. */
  mayUseGit?: boolean;
  /** In a draft, whether it calls git to change a repository. Only then does it get an index that it can write. */
  changesGit?: boolean;
}

/** What is kept from a command, beyond the files that are hidden by their names. */
export interface Withheld {
  repositories: Screened[];
  credentials: CredentialFile[];
}

/** `frozen` are the repositories that the command may not change, because it sees only part of them. */
export type Covering = Arrangement & { frozen: string[] };

type Look = Findings & Record<'checkouts' | 'outer', Checkout[]>;

/** How long a command waits for the check of a repository. */
const [GIT_WAIT_SECONDS, OTHER_WAIT_SECONDS] = [15, 1];

/** Works out what a command's sandbox must cover in one workspace. Its drafts share what is known of the real files. */
export class Covers {
  readonly #workspace: WorkspaceGuard;
  readonly #scanner: Scanner;
  readonly #git: GitScreen;
  readonly #accessParts: AccessParts;
  readonly #access: GitAccess;
  readonly #accessInDrafts = new WeakMap<DraftView, GitAccess>();

  constructor(workspace: WorkspaceGuard, dataDir: string | undefined, run: RunGitJob) {
    this.#workspace = workspace;
    this.#scanner = new Scanner(workspace);
    this.#git = new GitScreen(workspace, dataDir, run);
    this.#accessParts = { workspace, dataDir, run, newFolder: (): string => this.#git.newFolder() };
    this.#access = new GitAccess(this.#accessParts);
  }

  get isFolderOfCheckout(): boolean {
    return this.#access.isFolderOfCheckout;
  }

  async withheld(signal: AbortSignal): Promise<Withheld> {
    const { suspects, gitFolders, outer } = await this.#look(await this.#scanner.scan(signal), true);
    return {
      repositories: await this.#git.screen(gitFolders, outer, GIT_WAIT_SECONDS, signal),
      credentials: findCredentials(this.#workspace, suspects),
    };
  }

  async hidden(sight: CredentialSight, signal: AbortSignal): Promise<RawPath[]> {
    const { masks, suspects } = await this.#scanner.scan(signal);
    return [...masks, ...this.#credentialMasks(suspects, sight)].map(({ path }) => path);
  }

  /** A number that grows whenever an entry of the workspace has been made, removed or replaced. */
  async version(signal: AbortSignal): Promise<number> {
    await this.#scanner.scan(signal);
    return this.#scanner.version;
  }

  async arrange(rights: Rights, draft: DraftView | undefined, signal: AbortSignal): Promise<Covering> {
    if (draft) return this.#arrangeInDraft(rights, draft, signal);
    const { write = false, seesObjects, opensOuter } = rights;
    const withGit = rights.mayUseGit || write;
    const { masks, suspects, gitFolders, checkouts, outer } = await this.#look(
      await this.#scanner.scan(signal),
      withGit,
    );
    const seconds = withGit ? GIT_WAIT_SECONDS : OTHER_WAIT_SECONDS;
    const screened = await this.#git.screen(seesObjects ? [] : gitFolders, opensOuter ? [] : outer, seconds, signal);
    const frozen = screened.filter(({ isOuter }) => !isOuter).map(({ gitFolder }) => gitFolder);
    const arranged = await this.#access.arrange(
      checkouts,
      [...masks, ...this.#credentialMasks(suspects, rights.seesCredentials)],
      ({ isOuter, gitFolder }) => {
        if (isOuter) return opensOuter;
        return write && !frozen.some((folder) => isWithin(gitFolder, folder)) ? 'change' : undefined;
      },
    );
    const objects = screened.flatMap((repository) => masksOf(repository, checkouts));
    return { ...arranged, masks: [...arranged.masks, ...objects], frozen };
  }

  close(): Promise<void> {
    return this.#git.close();
  }

  /** No command in a draft sees what a repository withholds, or can change one that is outside the workspace. */
  async #arrangeInDraft(rights: Rights, draft: DraftView, signal: AbortSignal): Promise<Covering> {
    const found = await draft.catchUp(async () => [await this.#scanner.scan(signal), this.#scanner.version]);
    const { masks, suspects, gitFolders, checkouts, outer } = await this.#look(found, true);
    const seconds = rights.mayUseGit ? GIT_WAIT_SECONDS : OTHER_WAIT_SECONDS;
    const screened = await this.#git.screen(gitFolders, outer, seconds, signal);
    const real = [...masks, ...this.#credentialMasks(suspects, rights.seesCredentials)];
    const access =
      this.#accessInDrafts.get(draft) ??
      new GitAccess({ ...this.#accessParts, dataDir: undefined, seen: (gitFolder) => draft.seenText(gitFolder) });
    this.#accessInDrafts.set(draft, access);
    const arranged = await access.arrange(
      checkouts,
      await draft.covers(real, rights.seesCredentials, signal),
      ({ isOuter }) => (rights.changesGit && !isOuter ? 'change' : undefined),
    );
    const objects = screened.flatMap((repository) => masksOf(repository, checkouts));
    return { ...arranged, masks: [...arranged.masks, ...draft.repositories(gitFolders, objects)], frozen: [] };
  }

  /** A command that has no use for git is given no checkout. */
  async #look(found: Findings, withGit: boolean): Promise<Look> {
    const checkouts = withGit ? await this.#access.find(found.workTrees) : [];
    const outer = checkouts.filter(({ isOuter }) => isOuter);
    const suspects = [...found.suspects, ...outer.flatMap((each) => suspectsOf(each, this.#workspace.root))];
    return { ...found, suspects: [...new Set(suspects)], checkouts, outer };
  }

  #credentialMasks(suspects: readonly string[], sight: CredentialSight): Mask[] {
    return findCredentials(this.#workspace, suspects)
      .filter((file) => !isShown(file, sight))
      .map((file) => maskOf(this.#workspace.root, file));
  }
}
