import { within } from '../../base/timing/within.ts';
import { StartupError } from '../../contract/errors.ts';
import { readlinkSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { Logger } from 'pino';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { filesOfDatabase, isWithin, routeOf, statOf } from '../workspace/paths.ts';
import { releaseDatabase, reserveDatabase } from './databases.ts';
import { journal, setAsidePlanted, type Watch } from './planted.ts';
import { touchesWorkspace } from './programs.ts';

/** How the paths that the server loads stood before a command that may write. */
export interface Protection {
  /** These exist, and can be mounted read-only. */
  frozen: string[];
  watch: Watch;
}

/** Keeps commands from changing what the server would load, and its databases. */
export class Protector {
  readonly #root: string;
  readonly #workspace: WorkspaceGuard;
  readonly #reserved = new Set<string>();
  readonly #dataDir: string | undefined;
  readonly #log: Logger;
  #shared: { protection: Protection; holders: number; forget: (() => void) | undefined } | undefined;
  #known: { rules: object; paths: string[]; databases: string[] } | undefined;
  #onIdle: (() => void) | undefined;
  /** Set while no command may begin. */
  closed: Promise<unknown> | undefined;

  /** With no `dataDir`, a server that dies during a command leaves that command unchecked. */
  constructor(workspace: WorkspaceGuard, dataDir: string | undefined, log: Logger) {
    this.#root = workspace.root;
    this.#workspace = workspace;
    this.#dataDir = dataDir;
    this.#log = log;
  }

  /** Whether a command in the workspace could affect this path. */
  concerns(path: string): boolean {
    return touchesWorkspace(path, this.#root) || isWithin(this.#root, routeOf(path).end);
  }

  /** Runs `work` while no command that may write is running. It throws if one goes on for longer than `seconds`. */
  exclusively<Result>(seconds: number, work: () => Promise<Result>): Promise<Result> {
    const idle = new Promise<true>((resolve) => {
      if (this.#shared === undefined) resolve(true);
      else this.#onIdle = (): void => resolve(true);
    });
    const done = within(seconds, idle).then((isIdle) => {
      if (isIdle) return work();
      throw new StartupError(
        'A command that may write to the workspace is running, and could change the code that would be loaded. Try again when it has ended.',
      );
    });
    this.closed = done.catch(() => {}).then(() => (this.closed = undefined));
    return done;
  }

  /** Of the workspace's rules as they are now, the paths that matter here. */
  get #protected(): { paths: string[]; databases: string[] } {
    const { rules } = this.#workspace;
    if (this.#known?.rules !== rules) {
      const paths = [...rules.secret, ...rules.frozen].filter((path) => this.concerns(path));
      const databases = (rules.databases ?? []).map((path) => routeOf(path).end);
      this.#known = { rules, paths, databases: databases.filter((path) => isWithin(path, this.#root)) };
    }
    return this.#known;
  }

  /**
   * `end` undoes what was planted, and gives a note about it. Commands that overlap share one view, or the second would
   * take what the first had planted for something that belongs there.
   */
  begin(isConfined: boolean): Protection & { end: () => string } {
    if (this.#shared === undefined) {
      const protection = this.#look();
      const { absent, links } = protection.watch;
      const forget =
        this.#dataDir && absent.length + links.length > 0 ? journal(this.#dataDir, protection.watch) : undefined;
      this.#shared = { protection, holders: 0, forget };
    }
    const shared = this.#shared;
    shared.holders++;
    const databases = isConfined ? this.#reserveDatabases() : [];
    const end = (): string => {
      if (--shared.holders === 0) this.#shared = undefined;
      const notes = setAsidePlanted(shared.protection.watch).map(({ path, movedTo }) => {
        this.#log.warn(
          { path, moved_to: movedTo },
          'A command changed what the server would load, and that was undone',
        );
        const moved = movedTo === undefined ? 'It is restored' : `It was set aside as ${relative(this.#root, movedTo)}`;
        return `\n[The server would load ${relative(this.#root, path)}, so no command may create or change it. ${moved}.]`;
      });
      if (shared.holders === 0) {
        shared.forget?.();
        for (const path of this.#protected.databases) releaseDatabase(path, this.#reserved);
        this.#reserved.clear();
        this.#onIdle?.();
      }
      return notes.join('');
    };
    return { frozen: [...shared.protection.frozen, ...databases], watch: shared.protection.watch, end };
  }

  /** For a command in a draft. What it plants never reaches the real workspace, so nothing has to be undone. */
  forDraft(): Protection {
    const { frozen, watch } = this.#look();
    return { frozen: [...frozen, ...this.#protected.databases.flatMap(filesOfDatabase)], watch };
  }

  /** Gives the files to mount read-only. They are never set aside, because SQLite makes and removes them as it works. */
  #reserveDatabases(): string[] {
    const reachable = this.#protected.databases.filter((path) => routeOf(path).end === path);
    for (const file of reachable.flatMap(reserveDatabase)) this.#reserved.add(file);
    return reachable.flatMap(filesOfDatabase).filter((file) => statOf(file)?.isFile());
  }

  #look(): Protection {
    const root = this.#root;
    // SQLite makes no folder, so a database that appears where its folder was missing is a command's work.
    const homeless = this.#protected.databases
      .filter((path) => statOf(dirname(path)) === undefined)
      .flatMap(filesOfDatabase);
    const routes = [...this.#protected.paths, ...homeless].map(routeOf);
    const inside = (stops: string[]): string[] => [...new Set(stops)].filter((stop) => isWithin(stop, root));
    const ends = inside(routes.map(({ end }) => (isWithin(root, end) ? root : end)));
    const present = ends.filter((end) => statOf(end) !== undefined);
    const isCovered = (path: string): boolean => present.some((other) => other !== path && isWithin(path, other));
    const links = inside(routes.flatMap((route) => route.links)).filter((path) => !isCovered(path));
    return {
      frozen: present.filter((path) => !isCovered(path)),
      watch: {
        root,
        absent: ends.filter((path) => !present.includes(path) && !isCovered(path)),
        links: links.map((path) => ({ path, target: readlinkSync(path) })),
      },
    };
  }
}
