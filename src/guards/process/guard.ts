import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, relative } from 'node:path';
import type { Logger } from 'pino';
import { codeOf, messageOf, StartupError } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import { withTimeout } from '../../base/timing/within.ts';
import type { Spawned, SpawnOptions } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { entryAt } from '../workspace/anchor.ts';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { isWithin } from '../workspace/paths.ts';
import { Capture } from './capture.ts';
import { type Channel, inheritedDescriptors, type Launch } from './child.ts';
import { type CredentialFile, type CredentialSight, findCredentials, isShown, maskOf } from './credential-files.ts';
import { type Arrangement, GitAccess } from './git/access.ts';
import type { Checkout } from './git/checkouts.ts';
import { suspectsOf } from './git/outer.ts';
import { GitScreen, masksOf, type Screened } from './git/screen.ts';
import type { GitJob } from './git/scripts.ts';
import { Brood, describeLeftovers, type ProcessExit } from './leftovers.ts';
import { SystemView } from './mounts.ts';
import { findProgram, nodeRuntime, pythonRuntime, touchesWorkspace, trustedPath } from './programs.ts';
import { Protector } from './protection.ts';
import { Bubblewrap } from './sandbox.ts';
import { type Findings, Scanner } from './scan.ts';
import type { ShellSettings } from './settings.ts';
import { type Group, groupInSandbox, groupUnder } from './usage.ts';
import { Watchdog } from './watchdog.ts';

export interface RunOptions extends SpawnOptions {
  /** The child's descriptor 3. */
  channel?: Channel;
  /** Takes stdout as it comes, in place of the result. */
  onStdout?: (bytes: Buffer) => void;
  /** Whether a person let it run, which lifts the limits on what runs unasked. */
  isApproved?: boolean;
  /** Shows it all that the repositories in the workspace hold, hidden files included. */
  seesObjects?: boolean;
  /** Shows it all that the workspace's repositories outside it hold, and may let it change them. */
  opensOuter?: 'read' | 'change' | undefined;
  /** Shows it the files that are hidden only for a credential in them, such as `.npmrc` and `.git/config`. */
  seesCredentials?: CredentialSight;
  /** Whether it is worth waiting for a repository that has not been checked yet. */
  mayUseGit?: boolean;
}

export interface Ran extends Spawned {
  /** The limit that it was killed for, as the rest of a sentence that starts with "It". */
  excess: string | undefined;
}

/** What is kept from a command, beyond the files that are hidden by their names. */
export interface Withheld {
  repositories: Screened[];
  credentials: CredentialFile[];
}

export interface ProcessParts {
  settings: ShellSettings;
  workspace: WorkspaceGuard;
  /** Where to note the commands in progress. Absent if the server leaves no files. */
  dataDir: string | undefined;
  log: Logger;
}

/** What commands see of the machine. Finding Python takes a process, so this waits for the first command. */
interface Setting {
  python: string | undefined;
  path: string[];
  view: SystemView | undefined;
}

const PROBE_MS = 20_000;
/** How long a command waits for the check of a repository, and how long each step of that check may take. */
const [GIT_WAIT_SECONDS, OTHER_WAIT_SECONDS, GIT_JOB_SECONDS] = [15, 1, 600];

const GIT_IN_SANDBOX = {
  GIT_CONFIG_COUNT: '2',
  // A mounted workspace often belongs to another user, and git would refuse it.
  GIT_CONFIG_KEY_0: 'safe.directory',
  GIT_CONFIG_VALUE_0: '*',
  // Housekeeping that went into the background would be killed halfway.
  GIT_CONFIG_KEY_1: 'gc.autoDetach',
  GIT_CONFIG_VALUE_1: 'false',
  // The workspace is a mount, and its repository may be above it.
  GIT_DISCOVERY_ACROSS_FILESYSTEM: '1',
};

/** A sparse checkout would apply its patterns again, and try to write the files that are outside the workspace. */
const NOT_SPARSE = { GIT_CONFIG_COUNT: '3', GIT_CONFIG_KEY_2: 'core.sparseCheckout', GIT_CONFIG_VALUE_2: 'false' };

/** The one way in which a tool starts a program. */
export class ProcessGuard {
  /** Why commands run with no sandbox, or undefined if they have one. */
  whyUnconfined: string | undefined;
  readonly #parts: ProcessParts;
  readonly #path: string[];
  readonly #scanner: Scanner;
  readonly #protector: Protector;
  readonly #git: GitScreen;
  readonly #access: GitAccess;
  readonly #watchdog: Watchdog;
  readonly #closing = new AbortController();
  readonly #helpers: Record<'prlimit' | 'mkfifo', string | undefined>;
  readonly #inherited = inheritedDescriptors();
  #sandbox: Bubblewrap | undefined;
  #setting: Promise<Setting> | undefined;

  /** Finds out whether the sandbox really works here, by running a command in it. */
  static async open(parts: ProcessParts): Promise<ProcessGuard> {
    const guard = new ProcessGuard(parts);
    const { sandbox } = parts.settings;
    guard.whyUnconfined = sandbox === 'off' ? 'shell.sandbox is off' : await guard.#probe().catch(messageOf);
    if (guard.whyUnconfined === undefined || sandbox !== 'required') return guard;
    throw new StartupError(`shell.sandbox is required, and the sandbox does not work here: ${guard.whyUnconfined}.`);
  }

  private constructor(parts: ProcessParts) {
    this.#parts = parts;
    this.#path = trustedPath(parts.workspace.root);
    this.#scanner = new Scanner(parts.workspace);
    this.#protector = new Protector(parts.workspace, parts.dataDir, parts.log);
    this.#git = new GitScreen(parts.workspace, parts.dataDir, (job) => this.#runGitJob(job));
    this.#access = new GitAccess({
      ...parts,
      run: (job) => this.#runGitJob(job),
      newFolder: () => this.#git.newFolder(),
    });
    this.#watchdog = new Watchdog(parts.settings);
    this.#helpers = {
      prlimit: this.find('prlimit'),
      mkfifo: process.platform === 'win32' ? undefined : this.find('mkfifo'),
    };
  }

  /** A program of the machine. The system's own comes first, since a sandbox sees that. */
  find(name: string): string | undefined {
    return findProgram(name, ['/usr/bin', '/bin'].filter((folder) => this.#path.includes(folder)).concat(this.#path));
  }

  /** The configured interpreter, as it is named. It may be a shim. */
  findPython(): string | undefined {
    return findProgram(this.#parts.settings.python, this.#path);
  }

  async python(): Promise<string | undefined> {
    return (await this.#prepare()).python;
  }

  /** An interpreter that may run outside the sandbox, because no tool could have changed it. */
  async trustedPython(): Promise<string | undefined> {
    const usual = await this.python();
    return usual && !touchesWorkspace(usual, this.#parts.workspace.root) ? usual : findProgram('python3', this.#path);
  }

  /** Whether commands have been shown a checkout of which the workspace is only one folder. */
  get isFolderOfCheckout(): boolean {
    return this.#access.isFolderOfCheckout;
  }

  /** What a sandbox would keep from a command now. Nothing, if there is no sandbox. */
  async withheld(signal: AbortSignal): Promise<Withheld> {
    if (!this.#sandbox) return { repositories: [], credentials: [] };
    const { suspects, gitFolders, outer } = await this.#look(true, signal);
    return {
      repositories: await this.#git.screen(gitFolders, outer, GIT_WAIT_SECONDS, signal),
      credentials: findCredentials(this.#parts.workspace, suspects),
    };
  }

  /** For a tool of the user's own, whose author chose the program. An abort throws, and so does passing a limit. */
  async spawn(program: string, args: readonly string[], options: SpawnOptions, signal: AbortSignal): Promise<Spawned> {
    const seesCredentials = options.network ? 'all' : options.write ? 'git' : undefined;
    const trust: RunOptions = {
      isApproved: true,
      mayUseGit: true,
      seesObjects: options.write === true,
      opensOuter: options.write && basename(program) === 'git' ? 'change' : undefined,
      seesCredentials,
    };
    const { excess, ...result } = await this.run([program, ...args], { ...options, ...trust }, signal);
    signal.throwIfAborted();
    if (excess !== undefined) throw new ToolError(`The program ${quote(program)} ${excess}, and was stopped.`);
    return result;
  }

  /** If `signal` aborts while the program runs, or it passes a limit, it is killed, and this gives what it had printed. */
  async run(argv: readonly string[], options: RunOptions, signal: AbortSignal): Promise<Ran> {
    const { workspace, settings } = this.#parts;
    const { isApproved = false, network = false } = options;
    const [setting, cwd] = [await this.#prepare(), await this.folder(options.cwd)];
    const [stdout, stderr] = [new Capture(settings.output_bytes), new Capture(settings.output_bytes)];
    // Space that is reserved for a file, and not written, would escape the watchdog.
    const largestFile = isApproved ? [] : [`--fsize=${settings.write_mb * 2 ** 20}`];
    const [brood, python] = [new Brood(), await this.trustedPython()];
    const { masks, grafts, frozen, end } = await this.#covers(options, signal);
    const changesPart = options.opensOuter === 'change' && this.isFolderOfCheckout;
    const launch: Launch = {
      argv: [...this.#limits(undefined, [...largestFile, ...(this.#sandbox ? [] : [brood.limit])]), ...argv],
      cwd,
      env: { ...this.#environment(setting.path), ...(changesPart && NOT_SPARSE), ...settings.env, ...options.env },
      output: [options.onStdout ?? ((bytes): void => stdout.add(bytes)), (bytes): void => stderr.add(bytes)],
      extra: options.channel ? [options.channel] : [],
      mkfifo: this.#helpers.mkfifo,
      withheld: this.#inherited,
    };
    let guarded: ReturnType<Protector['begin']> | undefined;
    let ending: ProcessExit;
    let excess: string | undefined;
    let undone: string;
    try {
      if (options.write || !this.#sandbox) {
        while (this.#protector.closed) await this.#protector.closed;
        guarded = this.#protector.begin(this.#sandbox !== undefined);
      }
      const { view } = setting;
      const protection = guarded && { ...guarded, frozen: [...guarded.frozen, ...frozen] };
      const confinement = view && { view, root: workspace.root, masks, grafts, protection, network, python };
      [ending, excess] = await this.#watched(isApproved, signal, (onStart, limited) =>
        confinement && this.#sandbox
          ? this.#sandbox.run({ ...launch, onStart }, confinement, limited)
          : brood.run({ ...launch, onStart }, limited),
      );
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      throw new ToolError(`The program ${quote(argv[0] ?? '')} is not installed on the server. Tell the user.`);
    } finally {
      undone = (guarded?.end() ?? '') + (await end());
    }
    const { code, left } = ending;
    if (code === undefined) throw new ToolError(`The sandbox could not start the command: ${stderr.text().trim()}`);
    const notes = [describeLeftovers(left), stdout.caveat('stdout'), stderr.caveat('stderr')].flatMap(
      (note) => note ?? [],
    );
    return {
      stdout: stdout.text(),
      stderr: stderr.text() + undone,
      code,
      truncated: stdout.truncated || stderr.truncated,
      ...(notes.length > 0 && { notes }),
      excess,
    };
  }

  /** Runs `work` at a moment when no command could be changing these paths. It throws if none comes within `seconds`. */
  whileNoneWrites<Result>(paths: readonly string[], seconds: number, work: () => Promise<Result>): Promise<Result> {
    return paths.some((path) => this.#protector.concerns(path)) ? this.#protector.exclusively(seconds, work) : work();
  }

  /** Stops the checks of repositories, and removes the files that they made. */
  close(): Promise<void> {
    this.#closing.abort(new Error('the server is stopping'));
    return this.#git.close();
  }

  /** Where a command that names this folder would start. */
  async folder(path = '.'): Promise<string> {
    const place = await this.#parts.workspace.find(path, 'read');
    if ((await entryAt(place))?.isDirectory()) return place.absolute;
    throw new ToolError(`${quote(path)} is not a folder in the workspace, so a command cannot start there.`);
  }

  /** What the workspace holds now. A command that has no use for git is given no checkout. */
  async #look(withGit: boolean, signal: AbortSignal): Promise<Findings & Record<'checkouts' | 'outer', Checkout[]>> {
    const found = await this.#scanner.scan(signal);
    const checkouts = withGit ? await this.#access.find(found.workTrees) : [];
    const outer = checkouts.filter(({ isOuter }) => isOuter);
    const suspects = [...found.suspects, ...outer.flatMap((each) => suspectsOf(each, this.#parts.workspace.root))];
    return { ...found, suspects: [...new Set(suspects)], checkouts, outer };
  }

  /** What a command's sandbox covers, and the repositories that it may not change because it sees only part of them. */
  async #covers(options: RunOptions, signal: AbortSignal): Promise<Arrangement & { frozen: string[] }> {
    if (!this.#sandbox) return { masks: [], grafts: [], frozen: [], end: async () => '' };
    const { write = false, seesObjects, opensOuter } = options;
    const withGit = options.mayUseGit || write;
    const { masks, suspects, gitFolders, checkouts, outer } = await this.#look(withGit, signal);
    const seconds = withGit ? GIT_WAIT_SECONDS : OTHER_WAIT_SECONDS;
    const screened = await this.#git.screen(seesObjects ? [] : gitFolders, opensOuter ? [] : outer, seconds, signal);
    const { workspace } = this.#parts;
    const credentials = findCredentials(workspace, suspects).filter((file) => !isShown(file, options.seesCredentials));
    const frozen = screened.filter(({ isOuter }) => !isOuter).map(({ gitFolder }) => gitFolder);
    const arranged = await this.#access.arrange(
      checkouts,
      [...masks, ...credentials.map((file) => maskOf(workspace.root, file))],
      ({ isOuter, gitFolder }) => {
        if (isOuter) return opensOuter;
        return write && !frozen.some((folder) => isWithin(gitFolder, folder)) ? 'change' : undefined;
      },
    );
    const objects = screened.flatMap((repository) => masksOf(repository, checkouts));
    return { ...arranged, masks: [...arranged.masks, ...objects], frozen };
  }

  /** Runs `work` under the watchdog. The signal that it gets also aborts when a limit is passed. */
  async #watched<Value>(
    isApproved: boolean,
    signal: AbortSignal,
    work: (onStart: (pid: number) => void, signal: AbortSignal) => Promise<Value>,
  ): Promise<[Value, excess: string | undefined]> {
    const passed = new AbortController();
    let pid: number | undefined;
    const group = (): Group | undefined => (pid ? (this.#sandbox ? groupInSandbox : groupUnder)(pid) : undefined);
    const end = this.#watchdog.watch({ group, isApproved, stop: (why) => passed.abort(why) });
    const value = await work((started) => void (pid = started), AbortSignal.any([signal, passed.signal])).finally(end);
    return [value, passed.signal.aborted ? String(passed.signal.reason) : undefined];
  }

  async #runGitJob({ script, args, folder, input, idLength, onStdout, output }: GitJob): Promise<void> {
    const [{ view, path }, sandbox] = [await this.#prepare(), this.#sandbox];
    if (view === undefined || sandbox === undefined) throw new Error('there is no sandbox');
    const said = new Capture(300);
    const launch: Launch = {
      argv: ['bash', '--norc', '-c', script, 'check', ...args],
      cwd: folder,
      env: { ...this.#environment(path), LC_ALL: 'C', GIT_DEFAULT_HASH: idLength === 64 ? 'sha256' : 'sha1' },
      output: [onStdout ?? ((): void => {}), (bytes): void => said.add(bytes)],
      extra: [{ input, consume(): void {} }],
      mkfifo: undefined,
      withheld: this.#inherited,
    };
    const confinement = { view, root: folder, masks: [], protection: undefined, network: false, output };
    const code = await withTimeout(GIT_JOB_SECONDS, this.#closing.signal, async (limited) => {
      const [ended] = await this.#watched(true, limited, (onStart, signal) =>
        sandbox.run({ ...launch, onStart }, confinement, signal),
      );
      return ended.code;
    });
    if (code === 0) return;
    // git's own words could quote a hidden file, so they go to the log alone.
    this.#parts.log.warn({ folder, code, stderr: said.text() }, 'A repository could not be checked for secrets');
    throw new Error("git failed, and the server's log says why");
  }

  async #probe(): Promise<undefined> {
    const { workspace, settings } = this.#parts;
    if (process.platform !== 'linux') throw new Error('it needs Linux');
    if (workspace.root === '/') throw new Error('the workspace is the whole machine');
    const program = this.find('bwrap');
    if (program === undefined) throw new Error('bubblewrap is not installed');
    const sandbox = await Bubblewrap.at(program, settings.memory_mb * 2 ** 20);
    const said = new Capture(1000);
    const hear = (bytes: Buffer): void => said.add(bytes);
    const argv = [...this.#limits(true), '/bin/sh', '-c', '! test -w .'];
    const { code } = await sandbox.run(
      { argv, cwd: workspace.root, env: {}, output: [hear, hear], extra: [], mkfifo: undefined },
      {
        view: new SystemView(workspace, settings.mounts),
        root: workspace.root,
        masks: [],
        protection: undefined,
        network: false,
      },
      AbortSignal.timeout(PROBE_MS),
    );
    if (code !== 0) throw new Error(said.text().trim().replace(/\.$/, '') || 'bubblewrap failed a trial');
    this.#sandbox = sandbox;
    return undefined;
  }

  #prepare(): Promise<Setting> {
    const { workspace, settings } = this.#parts;
    const prepare = async (): Promise<Setting> => {
      const named = this.findPython();
      const python = named === undefined ? undefined : await pythonRuntime(named, workspace.root);
      const runtimes = python ? [python, nodeRuntime()] : [nodeRuntime()];
      // Models reach for ripgrep, and the server has one.
      const ripgrep = await import('@vscode/ripgrep').then(
        ({ rgPath }) => [dirname(rgPath)],
        () => [],
      );
      const further = [...ripgrep, ...runtimes.flatMap(({ folders }) => folders)];
      const view = this.#sandbox && new SystemView(workspace, settings.mounts, further);
      const visible = this.#path.filter((folder) => view?.shows(folder) ?? true);
      const own = runtimes.map(({ executable }) => dirname(executable)).filter((folder) => !visible.includes(folder));
      const isOutside = (folder: string): boolean => relative(workspace.root, folder).startsWith('..');
      return { python: python?.executable, path: [...own.filter(isOutside), ...visible, ...ripgrep], view };
    };
    this.#setting ??= prepare();
    return this.#setting;
  }

  /** `--data`, since a limit on address space stops Node from starting. The second CPU limit is the one that kills. */
  #limits(isConfined = this.#sandbox !== undefined, further: readonly string[] = []): string[] {
    const { memory_mb: memory, cpu_seconds: cpu, processes } = this.#parts.settings;
    const { prlimit } = this.#helpers;
    // Outside a sandbox, the count would take in all the user's processes.
    const count = isConfined ? [`--nproc=${processes}`] : [];
    return prlimit
      ? [prlimit, `--data=${memory * 2 ** 20}`, `--cpu=${cpu}:${cpu + 1}`, '--core=0', ...count, ...further, '--']
      : [];
  }

  #environment(path: readonly string[]): Record<string, string> {
    return {
      PATH: path.join(delimiter),
      HOME: this.#sandbox ? '/tmp' : homedir(),
      TMPDIR: this.#sandbox ? '/tmp' : tmpdir(),
      LANG: 'C.UTF-8',
      TERM: 'dumb',
      ...(this.#sandbox && GIT_IN_SANDBOX),
      ...(process.env.SystemRoot && { SystemRoot: process.env.SystemRoot }),
    };
  }
}
