import type { Logger } from 'pino';
import { ProcessGuard, type Surroundings } from './process/guard.ts';
import type { ShellSettings } from './process/settings.ts';
import { Watchdog } from './process/watchdog.ts';
import { WorkspaceGuard, type WorkspaceRules } from './workspace/guard.ts';
import { routeOf } from './workspace/paths.ts';

/** Where a call works: a workspace or a draft of one, and the way to start programs there. */
export interface Site {
  workspace: WorkspaceGuard;
  processes: ProcessGuard;
  /** Present if its commands share a session's namespaces. */
  surroundings?: Surroundings | undefined;
}

export interface SiteParts {
  /** Of the server's own workspace. Those of keys differ only in their root. */
  rules: WorkspaceRules;
  shell: ShellSettings;
  dataDir: string | undefined;
  log: Logger;
}

/** The server's own workspace, and those of its keys. What the server loads is closed to tools in all of them. */
export class Sites {
  readonly main: Site;
  readonly #parts: SiteParts;
  readonly #watchdog: Watchdog;
  readonly #roots: string[];
  /** By the path as it was configured. None is closed before the server is, since a call may still use it. */
  readonly #byPath = new Map<string, Site>();

  /** `others` are the keys' workspaces, which `add` will open. */
  static async open(parts: SiteParts, others: readonly string[]): Promise<Sites> {
    const [watchdog, roots] = [new Watchdog(parts.shell), others.map((path) => routeOf(path).end)];
    const main = await openSite(await WorkspaceGuard.open(parts.rules), parts, roots, watchdog);
    return new Sites(parts, main, roots, watchdog);
  }

  private constructor(parts: SiteParts, main: Site, roots: string[], watchdog: Watchdog) {
    this.main = main;
    this.#parts = parts;
    this.#roots = roots;
    this.#watchdog = watchdog;
    this.#byPath.set(parts.rules.root, main);
  }

  get all(): Site[] {
    return [...new Set(this.#byPath.values())];
  }

  get roots(): string[] {
    return this.all.map(({ workspace }) => workspace.root);
  }

  /** The workspace that a key names, which has been added, or else the server's own. */
  of(path: string | undefined): Site {
    const site = path === undefined ? this.main : this.#byPath.get(path);
    if (site === undefined) throw new Error(`the workspace ${path} has not been opened`);
    return site;
  }

  has(path: string): boolean {
    return this.#byPath.has(path);
  }

  withRoot(root: string): Site | undefined {
    return this.all.find(({ workspace }) => workspace.root === root);
  }

  async add(path: string): Promise<void> {
    if (this.has(path)) return;
    const workspace = await WorkspaceGuard.open({ ...this.main.workspace.rules, root: path });
    const site = this.withRoot(workspace.root) ?? (await openSite(workspace, this.#parts, this.#roots, this.#watchdog));
    this.#byPath.set(path, site);
  }

  protects(paths: readonly string[], databaseFiles: readonly string[]): boolean {
    return this.main.workspace.protects(paths, databaseFiles);
  }

  protect(paths: readonly string[], databaseFiles: readonly string[]): void {
    for (const { workspace } of this.all) workspace.protect(paths, databaseFiles);
  }

  /** Runs `work` at a moment when no command could be changing these paths. It throws if none comes within `seconds`. */
  whileNoneWrites<Result>(paths: readonly string[], seconds: number, work: () => Promise<Result>): Promise<Result> {
    return this.all.reduce(
      (inner, { processes }) =>
        () =>
          processes.whileNoneWrites(paths, seconds, inner),
      work,
    )();
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map(({ processes }) => processes.close()));
  }
}

async function openSite(
  workspace: WorkspaceGuard,
  { shell: settings, dataDir, log }: SiteParts,
  roots: string[],
  watchdog: Watchdog,
): Promise<Site> {
  roots.push(workspace.root);
  return { workspace, processes: await ProcessGuard.open({ settings, workspace, roots, watchdog, dataDir, log }) };
}
