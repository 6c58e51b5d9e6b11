import { availableParallelism } from 'node:os';
import { join, relative, sep } from 'node:path';
import { Capture } from '../../guards/process/capture.ts';
import { runChild } from '../../guards/process/child.ts';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import { routeOf, statOf } from '../../guards/workspace/paths.ts';
import { pace } from '../../base/timing/pace.ts';
import { ToolError, Type } from '../../sdk/index.ts';
import { ruleMatcher } from '../../guards/workspace/ignores.ts';
import type { LeftOut } from './left-out.ts';
import type { SearchScope } from './scope.ts';
import { trackedButIgnored } from './tracked.ts';

export const SEARCH = { category: 'developer.search', risk: 'safe' } as const;

export const SearchPath = Type.String({
  minLength: 1,
  default: '.',
  description: "A folder or a file, from the workspace's root.",
});

export const MaxResults = Type.Integer({ minimum: 1, maximum: 10_000, default: 100 });

/** Takes the output of one run of ripgrep after another. */
export interface Sink {
  add(bytes: Buffer): void;
  end(): void;
}

const USUAL = [
  ['--no-config', '--no-ignore-messages', '--no-ignore-global', '--hidden', '--glob=!.git'],
  ['--null', '--path-separator=/'],
  // With one thread, `--crlf` would change what ripgrep prints between files.
  `--threads=${Math.min(Math.max(availableParallelism(), 2), 12)}`,
].flat();
/** How much of a command line the paths may take. Windows allows the least. */
const PATH_CHARACTERS = process.platform === 'win32' ? 8000 : 100_000;
const FILE_FAULT = /^rg: \.\/(.*?): (?:.*\(os error (\d+)\)|PCRE2: .*)$/gm;

/**
 * Runs ripgrep for one call, from the workspace's root, where it follows no link. It knows nothing of `files.deny`, so
 * whatever it prints must pass `admits`. Every path that it prints starts with `./`.
 */
export class Ripgrep {
  /** The files that `overScope` took in because git tracks them, although a rule matches them. */
  readonly #tracked = new Set<string>();
  readonly #workspace: WorkspaceGuard;
  readonly #scope: SearchScope;
  readonly #leftOut: LeftOut;
  readonly #signal: AbortSignal;
  /** Stands in for ripgrep where that cannot be told to read only some of the ignore files above the start. */
  readonly #isIgnored: ((absolute: string) => boolean) | undefined;

  constructor(workspace: WorkspaceGuard, scope: SearchScope, leftOut: LeftOut, signal: AbortSignal) {
    this.#workspace = workspace;
    this.#scope = scope;
    this.#leftOut = leftOut;
    this.#signal = signal;
    this.#isIgnored = scope.ignores?.isCutOff && scope.start.relative !== '.' ? ruleMatcher(scope.ignores) : undefined;
  }

  /** Whether a file that ripgrep printed is in the scope. */
  covers(file: string): boolean {
    return this.#scope.fits(file) && (this.#tracked.has(file) || !this.#isIgnored?.(join(this.#workspace.root, file)));
  }

  /** Whether it is in the scope, and may be shown. */
  admits(file: string): boolean {
    return this.covers(file) && mayShow(this.#workspace, file);
  }

  async overScope(options: readonly string[], sink: Sink): Promise<void> {
    const { start, ignores, fits } = this.#scope;
    if (!start.isFolder) this.#workspace.requireContentShown(start);
    if (ignores === undefined) return this.overFiles([start.relative], options, sink);
    const rules = [
      ...(ignores.repository === undefined ? ['--no-require-git'] : []),
      ...(ignores.isCutOff ? ['--no-ignore-parent'] : []),
      ...(ignores.userFile === undefined ? [] : [`--ignore-file=${ignores.userFile}`]),
    ];
    const giveWay = pace(this.#signal);
    const [, kept] = await Promise.all([
      this.#run([start.relative], [...rules, ...options], sink),
      // ripgrep starts first, and works meanwhile.
      new Promise(setImmediate).then(() => trackedButIgnored(ignores, giveWay)),
    ]);
    for (const absolute of kept) {
      const file = relative(this.#workspace.root, absolute).replaceAll(sep, '/');
      // ripgrep would follow a link in a path that it is given.
      if (fits(file) && statOf(absolute)?.isFile() && routeOf(absolute).links.length === 0) this.#tracked.add(file);
      await giveWay();
    }
    await this.overFiles([...this.#tracked], options, sink);
  }

  async overFiles(files: readonly string[], options: readonly string[], sink: Sink): Promise<void> {
    for (let [from, to] = [0, 0]; from < files.length; from = to) {
      for (let size = 0; to < files.length && size < PATH_CHARACTERS; ) size += (files[to++]?.length ?? 0) + 3;
      await this.#run(files.slice(from, to), ['--no-ignore', ...options], sink);
    }
  }

  /** The paths that `--files` or `--files-with-matches` prints, for these files or else for the scope. */
  async paths(options: readonly string[], files?: readonly string[]): Promise<Set<string>> {
    const chunks: Buffer[] = [];
    const sink = { add: (bytes: Buffer): void => void chunks.push(bytes), end(): void {} };
    await (files ? this.overFiles(files, options, sink) : this.overScope(options, sink));
    const printed = Buffer.concat(chunks).toString().split('\0').slice(0, -1);
    return new Set(printed.map((path) => path.slice('./'.length)));
  }

  async #run(paths: readonly string[], options: readonly string[], sink: Sink): Promise<void> {
    const { rgPath } = await import('@vscode/ripgrep');
    const said = new Capture(100_000);
    const argv = [
      ...this.#workspace.entering,
      rgPath,
      ...USUAL,
      ...options,
      '--',
      ...paths.map((path) => (path === '.' ? './' : `./${path}`)),
    ];
    const output: [Sink['add'], Sink['add']] = [(bytes): void => sink.add(bytes), (bytes): void => said.add(bytes)];
    const launch = { argv, cwd: this.#workspace.root, env: {}, output, extra: [], mkfifo: undefined };
    const code = await runChild(launch, this.#signal);
    this.#signal.throwIfAborted();
    sink.end();
    if (code > 2) throw new Error(`ripgrep ended with ${code}.`);
    if (code < 2) return;
    // Its messages about files could quote one that is hidden, so only a path that may be shown is taken from them.
    const text = said.text();
    for (const [, path = '', errno] of text.matchAll(FILE_FAULT)) {
      const stats = this.#workspace.conceals(path) ? undefined : statOf(join(this.#workspace.root, path));
      if (stats?.isDirectory() || (stats && this.admits(path)))
        this.#leftOut.add(errno ? 'unreadable' : 'unsearchable', path);
    }
    if (text === '' || /^rg: (?:\.\/|No files were searched)/.test(text)) return;
    const why = /^error: .*/m.exec(text)?.[0] ?? text.replace(/^rg: |\n[^]*/g, '');
    throw new ToolError(
      `The pattern cannot be used (${why}). A match lies within one line. Put a backslash before ( ) [ ] { } * + ? | . to ` +
        'mean the character itself, or use search_files, which takes plain text.',
    );
  }
}

export function mayShow(workspace: WorkspaceGuard, path: string): boolean {
  return !workspace.conceals(path) && workspace.showsContentOf(path);
}
