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
  readonly #paths: readonly string[];
  readonly #databases: readonly string[];
  readonly #reserved = new Set<string>();
  readonly #dataDir: string | undefined;
  readonly #log: Logger;
  #shared: { protection: Protection; holders: number; forget: (() => void) | undefined } | undefined;

  /** With no `dataDir`, a server that dies during a command leaves that command unchecked. */
  constructor({ root, rules }: WorkspaceGuard, dataDir: string | undefined, log: Logger) {
    const concerns = (path: string): boolean => touchesWorkspace(path, root) || isWithin(root, routeOf(path).end);
    this.#root = root;
    this.#paths = [...rules.secret, ...rules.frozen].filter(concerns);
    this.#databases = (rules.databases ?? []).map((path) => routeOf(path).end).filter((path) => isWithin(path, root));
    this.#dataDir = dataDir;
    this.#log = log;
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
        for (const path of this.#databases) releaseDatabase(path, this.#reserved);
        this.#reserved.clear();
      }
      return notes.join('');
    };
    return { frozen: [...shared.protection.frozen, ...databases], watch: shared.protection.watch, end };
  }

  /** Gives the files to mount read-only. They are never set aside, because SQLite makes and removes them as it works. */
  #reserveDatabases(): string[] {
    const reachable = this.#databases.filter((path) => routeOf(path).end === path);
    for (const file of reachable.flatMap(reserveDatabase)) this.#reserved.add(file);
    return reachable.flatMap(filesOfDatabase).filter((file) => statOf(file)?.isFile());
  }

  #look(): Protection {
    const root = this.#root;
    // SQLite makes no folder, so a database that appears where its folder was missing is a command's work.
    const homeless = this.#databases.filter((path) => statOf(dirname(path)) === undefined).flatMap(filesOfDatabase);
    const routes = [...this.#paths, ...homeless].map(routeOf);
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
