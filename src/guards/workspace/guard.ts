import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { messageOf, StartupError } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import type { Access, Workspace, WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { ContentJudge, type CredentialTest, credentialTestFor, MAX_JUDGED_BYTES } from './credentials.ts';
import { compileDenyList, type DenyStatus } from './deny.ts';
import { explainFileError } from './errors.ts';
import { gitPartOf, MASKERS } from './git-folder.ts';
import { lookAlikesOf, requireNoLookAlike, requireNoTwin } from './look-alikes.ts';
import { DanglingLink, filesOfDatabase, folded, isWithin, lineage, realLocation, routeOf } from './paths.ts';

export interface WorkspaceRules {
  root: string;
  /** Added to the usual places of secrets. */
  deny: readonly string[];
  /** If given, only files that end so may be read. */
  extensions?: readonly string[] | undefined;
  /** Absolute paths that no tool may read or change. They need not exist. */
  secret: readonly string[];
  /** Absolute paths that no tool may change or create. */
  frozen: readonly string[];
  /** Absolute paths of SQLite files, which only their connections may change. */
  databases?: readonly string[];
}

const MAX_PATH = 4096;
/** A reflog grows with every commit. */
export const MAX_GIT_FILE_BYTES = 32 * 1024 * 1024;
// Windows takes these for other names: a stream, a short name, or the name without its last dots and spaces.
const WINDOWS_ALIAS = /:|~\d|[. ](?:\/|$)/;
const IN_GIT = 'is where git keeps copies of files, hidden ones too. Use a git command, such as git show.';
const FROZEN = 'something that the server loads, or is marked read-only, so no tool may change it.';

/** The one place that decides where tools may go. */
export class WorkspaceGuard implements Workspace {
  readonly root: string;
  rules: WorkspaceRules;
  readonly #standingOf: (relative: string) => DenyStatus;
  readonly #judge = new ContentJudge();
  readonly #endings: readonly string[] | undefined;
  /** These four hold folded paths from the root. The last has the folders and links on the way to the others. */
  #secret: ReadonlySet<string> = new Set();
  #frozen: ReadonlySet<string> = new Set();
  #databases: ReadonlySet<string> = new Set();
  #onTheWay: ReadonlySet<string> = new Set();

  static async open(rules: WorkspaceRules): Promise<WorkspaceGuard> {
    let root: string;
    try {
      root = await realpath(rules.root);
      if (!(await stat(root)).isDirectory()) throw new Error('it is not a folder');
    } catch (error) {
      throw new StartupError(`Cannot use the workspace ${rules.root}: ${messageOf(error)}.`);
    }
    if (rules.secret.some((path) => isWithin(folded(root), folded(routeOf(path).end)))) {
      throw new StartupError(`The workspace ${root} is inside the data directory, which tools may not read. Move one.`);
    }
    return new WorkspaceGuard(root, rules);
  }

  private constructor(root: string, rules: WorkspaceRules) {
    this.root = root;
    this.rules = rules;
    this.#standingOf = compileDenyList(rules.deny);
    this.#endings = rules.extensions?.map((extension) => `.${extension.replace(/^\*?\./, '').toLowerCase()}`);
    this.protect([], []);
  }

  protects(paths: readonly string[], databaseFiles: readonly string[]): boolean {
    const [frozen, databases] = [new Set(this.rules.frozen), new Set(this.rules.databases)];
    return paths.every((path) => frozen.has(path)) && databaseFiles.every((path) => databases.has(path));
  }

  /** Adds to `rules.frozen` and `rules.databases`. Nothing is taken away before a restart, since a running call may still use it. */
  protect(paths: readonly string[], databaseFiles: readonly string[]): void {
    const rules = {
      ...this.rules,
      frozen: [...new Set([...this.rules.frozen, ...paths])],
      databases: [...new Set([...(this.rules.databases ?? []), ...databaseFiles])],
    };
    const { root } = this;
    this.rules = rules;
    const inside = (path: string): string[] => {
      if (isWithin(folded(root), folded(path))) return ['.'];
      return isWithin(folded(path), folded(root)) ? [relative(folded(root), folded(path)).replaceAll(sep, '/')] : [];
    };
    const [secret, frozen] = [rules.secret.map(routeOf), rules.frozen.map(routeOf)];
    this.#secret = new Set(secret.flatMap(({ end }) => inside(end)));
    this.#frozen = new Set(frozen.flatMap(({ end }) => inside(end)));
    const databases = rules.databases.flatMap((path) => filesOfDatabase(routeOf(path).end)).map(routeOf);
    this.#databases = new Set(databases.flatMap(({ end }) => inside(end)));
    const stops = [...secret, ...frozen, ...databases].flatMap(({ links, end }) => [...links, end]);
    this.#onTheWay = new Set(stops.flatMap(inside).flatMap(lineage));
  }

  async resolve(path: string, access: Access): Promise<WorkspacePath> {
    const place = this.#checked(path, await this.#follow(path, this.#named(path, access)), access);
    if (access === 'read' && this.#isKeptByGit(place.relative)) throw new ToolError(`${quote(path)} ${IN_GIT}`);
    return place;
  }

  /**
   * As `resolve`, for something that should exist. If only a look-alike does, the error gives its real name. A tool's
   * `risk` must not use this or `findRoom`, because it runs before policy has said whether that name may be told.
   */
  async find(path: string, access: Access): Promise<WorkspacePath> {
    const place = await this.resolve(path, access);
    await requireNoLookAlike(this, path);
    return place;
  }

  /** As `resolve`, for something that may be made. It must not become the twin of a look-alike. */
  async findRoom(path: string): Promise<WorkspacePath> {
    const place = await this.resolve(path, 'write');
    await requireNoTwin(this, path);
    return place;
  }

  /** The real paths that an error about this one could give. */
  async pathsLike(path: string): Promise<string[]> {
    const isOpen = await this.resolveEntry(path, 'read').catch(() => false);
    return isOpen ? (await lookAlikesOf(this, path, 'loosely')).map((alike) => alike.path) : [];
  }

  /** As `resolve`, but if the path's last part is a link, this is the link itself. */
  async resolveEntry(path: string, access: Access): Promise<WorkspacePath> {
    const named = this.#named(path, access);
    if (named === this.root) return this.#checked(path, named, access);
    return this.#checked(path, join(await this.#follow(path, dirname(named)), basename(named)), access);
  }

  /** A place under a resolved folder. `path` has no link in it. */
  under(folder: WorkspacePath, path: string, access: Access): WorkspacePath {
    const absolute = join(folder.absolute, path);
    return this.#checked(this.#relative(absolute), absolute, access);
  }

  /** Refuses a file or link that a change would take away from, or put in, the way to something protected. */
  requireOutOfTheWay({ relative: path }: WorkspacePath): void {
    if (this.#onTheWay.has(folded(path))) throw new ToolError(`${quote(path)} is on the way to ${FROZEN}`);
  }

  /** Whether this entry is closed to every tool. It does not look at the folders above it. */
  hides(path: string): boolean {
    return this.hidesByName(path) || this.holdsCredential(path);
  }

  /** Whether an entry at this path is closed whatever it holds. */
  hidesByName(path: string): boolean {
    return this.#secret.has(folded(path)) || this.#standingOf(path) === 'denied';
  }

  /** As `conceals`, for a file that need not exist now. */
  concealsByName(path: string): boolean {
    return lineage(path).some((step) => this.hidesByName(step));
  }

  /** Whether an absolute path outside the workspace is a usual place for secrets, or is denied by its name. */
  hidesOutside(path: string): boolean {
    return this.#standingOf(path.slice(1)) === 'denied' || this.holdsCredential(path.slice(1), sep);
  }

  /** How a file at this path is judged, if it is a usual place for a credential and has no exception. */
  credentialTestFor(path: string): CredentialTest | undefined {
    const test = credentialTestFor(path);
    return test && this.#standingOf(path) !== 'exempt' ? test : undefined;
  }

  /** Whether the file at this path from `folder` is a usual place for a credential, and has one now. */
  holdsCredential(path: string, folder = this.root): boolean {
    const test = this.credentialTestFor(path);
    if (test !== undefined) return this.#judge.holdsCredential(join(folder, path), test, MAX_JUDGED_BYTES);
    const part = gitPartOf(folder, path);
    if (part === undefined || part === 'content' || this.#standingOf(path) === 'exempt') return false;
    return this.#judge.holdsCredential(join(folder, path), (text) => MASKERS[part](text) !== text, MAX_GIT_FILE_BYTES);
  }

  /** Whether a path from the root is hidden, or lies in a hidden folder. */
  conceals(path: string): boolean {
    return lineage(path).some((step) => this.hides(step));
  }

  /** Whether a file's content may be read. `files.extensions` can forbid that, and git's copies of files never may. */
  showsContentOf(path: string): boolean {
    return (this.#endings?.some((ending) => path.toLowerCase().endsWith(ending)) ?? true) && !this.#isKeptByGit(path);
  }

  requireContentShown({ relative: path }: WorkspacePath): void {
    if (this.showsContentOf(path)) return;
    if (this.#isKeptByGit(path)) throw new ToolError(`${quote(path)} ${IN_GIT}`);
    throw new ToolError(`${quote(path)} may not be read: files.extensions allows only ${this.#endings?.join(', ')}.`);
  }

  #isKeptByGit(path: string): boolean {
    return gitPartOf(this.root, path) === 'content';
  }

  /** The path as it is written, made absolute and checked. */
  #named(path: string, access: Access): string {
    if (path.includes('\0') || !path.isWellFormed() || path.length > MAX_PATH) {
      throw new ToolError(`${quote(path)} cannot be a path: it is too long, or has a character that no name can have.`);
    }
    const named = resolve(this.root, path);
    // The root as it was configured may be through a link.
    const isThroughLink = !isWithin(named, this.root) && isWithin(named, this.rules.root);
    const plain = isThroughLink ? resolve(this.root, relative(this.rules.root, named)) : named;
    return this.#checked(path, plain, access).absolute;
  }

  async #follow(given: string, named: string): Promise<string> {
    try {
      return await realLocation(named);
    } catch (error) {
      if (!(error instanceof DanglingLink)) throw explainFileError(error, given);
      throw new ToolError(
        `${quote(given)} goes through a link whose target does not exist, so it is refused.${this.#describe(error.link)}`,
      );
    }
  }

  /** Where a dangling link leads, if tools may know of both ends. */
  #describe(link: string): string {
    const ends = [link, routeOf(link).end];
    if (!ends.every((end) => isWithin(end, this.root) && !this.conceals(this.#relative(end)))) return '';
    const [from, to] = ends.map((end) => JSON.stringify(this.#relative(end)));
    return ` The link ${from} leads to ${to}. Make that, or remove the link with delete_path.`;
  }

  #relative(absolute: string): string {
    return relative(this.root, absolute).split(sep).join('/') || '.';
  }

  #checked(given: string, absolute: string, access: Access): WorkspacePath {
    const refuse = (why: string): ToolError => new ToolError(`${quote(given)} ${why}`);
    if (!isWithin(absolute, this.root)) throw refuse('leads outside the workspace. Use a path inside it.');
    const inside = this.#relative(absolute);
    if (process.platform === 'win32' && inside !== '.' && WINDOWS_ALIAS.test(inside)) {
      throw refuse('may be another name for a different file. Use the plain name.');
    }
    const steps = inside === '.' ? [] : lineage(folded(inside));
    if (steps.some((step) => this.#secret.has(step))) {
      throw refuse("is the server's own data or configuration, which no tool may touch.");
    }
    if (steps.some((step) => this.#standingOf(step) === 'denied')) {
      throw refuse('may hold secrets, so no tool may touch it (files.deny).');
    }
    if (this.holdsCredential(inside)) throw refuse('holds a credential, so no tool may touch it (files.deny).');
    if (access === 'write' && steps.some((step) => this.#databases.has(step))) {
      throw refuse('belongs to a configured database, which only query_database and fixed queries may change.');
    }
    if (access === 'write' && ['.', ...steps].some((step) => this.#frozen.has(step))) throw refuse(`is ${FROZEN}`);
    return { absolute, relative: inside };
  }
}
