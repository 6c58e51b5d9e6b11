import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { messageOf, StartupError } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import type { Access, Workspace, WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { ContentJudge, type CredentialTest, credentialTestFor, MAX_JUDGED_BYTES } from './credentials.ts';
import { compileDenyList, type DenyStatus } from './deny.ts';
import { explainFileError } from './errors.ts';
import { type GitPart, gitPartOf, MASKERS } from './git-folder.ts';
import { lookAlikesOf, requireNoLookAlike, requireNoTwin } from './look-alikes.ts';
import {
  DanglingLink,
  filesOfDatabase,
  folded,
  isWithin,
  lineage,
  type LinkRoute,
  realLocation,
  routeOf,
} from './paths.ts';
import { outOfView } from './view.ts';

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

/** What the rules close, as folded paths from the root. A workspace's drafts share this with it. */
interface Closed extends Record<'secret' | 'frozen' | 'databases', ReadonlySet<string>> {
  rules: WorkspaceRules;
  /** The folders and links on the way to the others. */
  onTheWay: ReadonlySet<string>;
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
  /** For a draft: what goes before a program, so that it finds the draft at the real workspace's path. */
  readonly entering: readonly string[];
  readonly #closed: Closed;
  readonly #standingOf: (relative: string) => DenyStatus;
  readonly #judge: ContentJudge;
  readonly #endings: readonly string[] | undefined;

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
    return new WorkspaceGuard(root, closedBy(rules, root), compileDenyList(rules.deny), new ContentJudge(), []);
  }

  private constructor(
    root: string,
    closed: Closed,
    standingOf: (relative: string) => DenyStatus,
    judge: ContentJudge,
    entering: readonly string[],
  ) {
    this.#judge = judge;
    this.root = root;
    this.entering = entering;
    this.#closed = closed;
    this.#standingOf = standingOf;
    this.#endings = closed.rules.extensions?.map((extension) => `.${extension.replace(/^\*?\./, '').toLowerCase()}`);
  }

  get rules(): WorkspaceRules {
    return this.#closed.rules;
  }

  get isDraft(): boolean {
    return this.entering.length > 0;
  }

  /** The guard of a draft of this workspace, which the server reaches at `root`. It has the same rules, now and later. */
  forDraft(root: string, entering: readonly string[]): WorkspaceGuard {
    return new WorkspaceGuard(root, this.#closed, this.#standingOf, this.#judge, entering);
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
    Object.assign(this.#closed, closedBy(rules, this.root));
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
    if (this.#closed.onTheWay.has(folded(path))) throw new ToolError(`${quote(path)} is on the way to ${FROZEN}`);
  }

  /** Whether this entry is closed to every tool. It does not look at the folders above it. */
  hides(path: string): boolean {
    return this.hidesByName(path) || this.holdsCredential(path);
  }

  /** Whether an entry at this path is closed whatever it holds. */
  hidesByName(path: string): boolean {
    return this.#closed.secret.has(folded(path)) || this.#standingOf(path) === 'denied';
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
    const part = this.#gitPartOf(path, folder);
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
    return this.#gitPartOf(path) === 'content';
  }

  /** A draft can take away the files by which a repository is known, so the real workspace is asked too. */
  #gitPartOf(path: string, folder = this.root): GitPart | undefined {
    return (this.isDraft ? gitPartOf(outOfView(folder), path) : undefined) ?? gitPartOf(folder, path);
  }

  /** The path as it is written, made absolute and checked. */
  #named(path: string, access: Access): string {
    if (path.includes('\0') || !path.isWellFormed() || path.length > MAX_PATH) {
      throw new ToolError(`${quote(path)} cannot be a path: it is too long, or has a character that no name can have.`);
    }
    const named = resolve(this.root, path);
    // The root as it was configured may be through a link, and a draft goes by the real workspace's path.
    const top = [this.root, outOfView(this.root), this.rules.root].find((each) => isWithin(named, each)) ?? this.root;
    const plain = resolve(this.root, relative(top, named));
    return this.#checked(path, plain, access).absolute;
  }

  async #follow(given: string, named: string): Promise<string> {
    try {
      return await realLocation(named);
    } catch (error) {
      if (!(error instanceof DanglingLink)) throw explainFileError(error, given);
      const { end } = routeOf(named);
      if (this.isDraft && !isWithin(end, this.root)) return end;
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
    if (steps.some((step) => this.#closed.secret.has(step))) {
      throw refuse("is the server's own data or configuration, which no tool may touch.");
    }
    if (steps.some((step) => this.#standingOf(step) === 'denied')) {
      throw refuse('may hold secrets, so no tool may touch it (files.deny).');
    }
    if (this.holdsCredential(inside)) throw refuse('holds a credential, so no tool may touch it (files.deny).');
    if (access === 'write' && steps.some((step) => this.#closed.databases.has(step))) {
      throw refuse('belongs to a configured database, which only query_database and fixed queries may change.');
    }
    if (access === 'write' && ['.', ...steps].some((step) => this.#closed.frozen.has(step)))
      throw refuse(`is ${FROZEN}`);
    return { absolute, relative: inside };
  }
}

function closedBy(rules: WorkspaceRules, root: string): Closed {
  const inside = (path: string): string[] => {
    if (isWithin(folded(root), folded(path))) return ['.'];
    return isWithin(folded(path), folded(root)) ? [relative(folded(root), folded(path)).replaceAll(sep, '/')] : [];
  };
  const endsOf = (routes: readonly LinkRoute[]): Set<string> => new Set(routes.flatMap(({ end }) => inside(end)));
  const [secret, frozen] = [rules.secret.map(routeOf), rules.frozen.map(routeOf)];
  const databases = (rules.databases ?? []).flatMap((path) => filesOfDatabase(routeOf(path).end)).map(routeOf);
  const stops = [...secret, ...frozen, ...databases].flatMap(({ links, end }) => [...links, end]);
  return {
    rules,
    secret: endsOf(secret),
    frozen: endsOf(frozen),
    databases: endsOf(databases),
    onTheWay: new Set(stops.flatMap(inside).flatMap(lineage)),
  };
}
