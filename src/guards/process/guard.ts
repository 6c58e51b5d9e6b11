import { basename } from 'node:path';
import type { Logger } from 'pino';
import { codeOf, messageOf, StartupError } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import { withTimeout } from '../../base/timing/within.ts';
import type { Spawned, SpawnOptions } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { entryAt } from '../workspace/anchor.ts';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { outOfView, viewOf } from '../workspace/view.ts';
import { Capture } from './capture.ts';
import { type Channel, inheritedDescriptors, type Launch } from './child.ts';
import { Covers, type Rights, type Withheld } from './covers.ts';
import type { DraftView } from './draft-view.ts';
import { environmentOf, IN_DRAFT, NOT_SPARSE } from './environment.ts';
import type { GitJob } from './git/scripts.ts';
import { Brood, describeLeftovers, type ProcessExit } from './leftovers.ts';
import type { NamespacePrograms, Namespaces } from './namespaces.ts';
import { probeSandbox, probeSetting, type Setting } from './probe.ts';
import { findProgram, touchesWorkspace, trustedPath } from './programs.ts';
import { Protector } from './protection.ts';
import type { Bubblewrap } from './sandbox.ts';
import type { RawPath } from './scan.ts';
import type { ShellSettings } from './settings.ts';
import { type Group, groupInSandbox, groupUnder } from './usage.ts';
import type { Watchdog, Watched } from './watchdog.ts';

/** What a session's commands share. */
export interface Surroundings {
  namespaces: Namespaces;
  draft?: DraftView;
}

export interface RunOptions extends SpawnOptions, Rights {
  /** The child's descriptor 3. */
  channel?: Channel;
  /** Take stdout and stderr as they come, in place of the result. */
  output?: Launch['output'];
  /** Whether a person let it run, which lifts the limits on what runs unasked. */
  isApproved?: boolean;
  surroundings?: Surroundings | undefined;
  /** How a draft's review names it. Its words if absent. */
  label?: string;
  /** Tells that review that an exit code of 0 does not speak for all its parts. */
  mayHideFailure?: boolean;
  /** Gets a way to list its processes. */
  onStart?: (group: () => Group) => void;
}

export interface Ran extends Spawned {
  /** The limit that it was killed for, as the rest of a sentence that starts with "It". */
  excess: string | undefined;
}

export interface ProcessParts {
  settings: ShellSettings;
  workspace: WorkspaceGuard;
  /** Of all the server's workspaces. What a tool could change in any of them never runs outside the sandbox. */
  roots: readonly string[];
  watchdog: Watchdog;
  /** Where to note the commands in progress. Absent if the server leaves no files. */
  dataDir: string | undefined;
  log: Logger;
}

const NO_COVERS = { masks: [], grafts: [], frozen: [], end: async (): Promise<string> => '' };
/** How long each step of a repository's check may take. */
const GIT_JOB_SECONDS = 600;

/** The one way in which a tool starts a program. */
export class ProcessGuard {
  /** Why commands run with no sandbox, or undefined if they have one. */
  whyUnconfined: string | undefined;
  readonly #parts: ProcessParts;
  readonly #path: string[];
  readonly #protector: Protector;
  readonly #covers: Covers;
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
    this.#path = trustedPath(parts.roots);
    this.#protector = new Protector(parts.workspace, parts.dataDir, parts.log);
    this.#covers = new Covers(parts.workspace, parts.dataDir, (job) => this.#runGitJob(job));
    this.#helpers = {
      prlimit: this.find('prlimit'),
      mkfifo: process.platform === 'win32' ? undefined : this.find('mkfifo'),
    };
  }

  /** A program of the machine. The system's own comes first, since a sandbox sees that. */
  find(name: string): string | undefined {
    return findProgram(name, ['/usr/bin', '/bin'].filter((folder) => this.#path.includes(folder)).concat(this.#path));
  }

  /** Throws, with the reason, if a session cannot have namespaces of its own here. */
  namespacePrograms(): NamespacePrograms {
    if (this.whyUnconfined !== undefined) throw new Error(this.whyUnconfined);
    const [bwrap, nsenter, mount] = ['bwrap', 'nsenter', 'mount'].map((name) => this.find(name));
    if (bwrap && nsenter && mount) return { bwrap, nsenter, mount };
    throw new Error(`${nsenter ? 'mount' : 'nsenter'} is not installed`);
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
    const { roots } = this.#parts;
    return usual && !touchesWorkspace(usual, ...roots) ? usual : findProgram('python3', trustedPath(roots));
  }

  /** Whether commands have been shown a checkout of which the workspace is only one folder. */
  get isFolderOfCheckout(): boolean {
    return this.#covers.isFolderOfCheckout;
  }

  /** What a sandbox would keep from a command now. Nothing, if there is no sandbox. */
  async withheld(signal: AbortSignal): Promise<Withheld> {
    return this.#sandbox ? this.#covers.withheld(signal) : { repositories: [], credentials: [] };
  }

  workspaceVersion(): Promise<number> {
    return this.#covers.version(this.#closing.signal);
  }

  /** The real paths that a sandbox would cover now. */
  hidden(sight: Rights['seesCredentials'], signal: AbortSignal): Promise<RawPath[]> {
    return this.#covers.hidden(sight, signal);
  }

  /** For a tool of the user's own, whose author chose the program. An abort throws, and so does passing a limit. */
  async spawn(
    program: string,
    args: readonly string[],
    options: SpawnOptions,
    signal: AbortSignal,
    surroundings?: Surroundings,
  ): Promise<Spawned> {
    const seesCredentials = options.network ? 'all' : options.write ? 'git' : undefined;
    const trust: RunOptions = {
      isApproved: true,
      mayUseGit: true,
      seesObjects: options.write === true,
      opensOuter: options.write && basename(program) === 'git' ? 'change' : undefined,
      seesCredentials,
      changesGit: basename(program) === 'git',
      surroundings,
    };
    // The tool has its paths from `ctx.workspace`, and the program finds a draft where the real workspace is.
    const view = viewOf(surroundings?.draft?.workspace.root ?? '');
    const known = (word: string): string => word.replaceAll(view, '');
    const env = Object.fromEntries(Object.entries(options.env ?? {}).map(([name, value]) => [name, known(value)]));
    const { excess, ...result } = await this.run([program, ...args].map(known), { ...options, env, ...trust }, signal);
    signal.throwIfAborted();
    if (excess !== undefined) throw new ToolError(`The program ${quote(program)} ${excess}, and was stopped.`);
    return result;
  }

  /** If `signal` aborts while the program runs, or it passes a limit, it is killed, and this gives what it had printed. */
  async run(argv: readonly string[], options: RunOptions, signal: AbortSignal): Promise<Ran> {
    const { workspace, settings } = this.#parts;
    const { isApproved = false, network = false, surroundings } = options;
    const draft = surroundings?.draft;
    const [setting, brood, python] = [await this.#prepare(), new Brood(), await this.trustedPython()];
    const [stdout, stderr] = [new Capture(settings.output_bytes), new Capture(settings.output_bytes)];
    const room = draft?.room();
    const largest = Math.min(isApproved ? Infinity : settings.write_mb * 2 ** 20, room ?? Infinity);
    // Space that is reserved for a file, and not written, would escape the watchdog.
    const largestFile = largest === Infinity ? [] : [`--fsize=${largest}`];
    const { masks, grafts, frozen, end } = this.#sandbox
      ? await this.#covers.arrange(options, draft, signal)
      : NO_COVERS;
    const cwd = await this.folder(options.cwd, surroundings).catch((error: unknown) =>
      end().then(() => Promise.reject(error)),
    );
    const changesPart = !draft && options.opensOuter === 'change' && this.isFolderOfCheckout;
    const launch: Launch = {
      argv: [...this.#limits(undefined, [...largestFile, ...(this.#sandbox ? [] : [brood.limit])]), ...argv],
      cwd,
      env: {
        ...environmentOf(setting.path, this.#sandbox !== undefined),
        ...(changesPart && NOT_SPARSE),
        ...(draft && IN_DRAFT),
        ...settings.env,
        ...options.env,
      },
      output: options.output ?? [(bytes): void => stdout.add(bytes), (bytes): void => stderr.add(bytes)],
      extra: options.channel ? [options.channel] : [],
      mkfifo: this.#helpers.mkfifo,
      withheld: this.#inherited,
    };
    let guarded: ReturnType<Protector['begin']> | undefined;
    let ending: ProcessExit | undefined;
    let excess: string | undefined;
    let undone: string;
    const noteEnd = draft?.noteCommand(options.label ?? argv.join(' '), options.mayHideFailure ?? false);
    try {
      if (!draft && (options.write || !this.#sandbox)) {
        while (this.#protector.closed) await this.#protector.closed;
        guarded = this.#protector.begin(this.#sandbox !== undefined);
      }
      const { view } = setting;
      const protection = guarded
        ? { ...guarded, frozen: [...guarded.frozen, ...frozen] }
        : draft && options.write
          ? draft.protecting(this.#protector.forDraft())
          : undefined;
      const entering = draft || !network ? surroundings?.namespaces.entering(network) : undefined;
      const confinement = view && {
        view,
        root: workspace.root,
        masks,
        grafts,
        protection,
        network,
        python,
        entering,
        draft,
      };
      const watch = { isApproved, room, onStart: options.onStart };
      [ending, excess] = await this.#watched(watch, signal, (onStart, limited) =>
        confinement && this.#sandbox
          ? this.#sandbox.run({ ...launch, onStart }, confinement, limited)
          : brood.run({ ...launch, onStart }, limited),
      );
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      throw new ToolError(`The program ${quote(argv[0] ?? '')} is not installed on the server. Tell the user.`);
    } finally {
      undone = (guarded?.end() ?? '') + (await end()) + (noteEnd?.(ending?.code, signal.aborted) ?? '');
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
    return this.#covers.close();
  }

  /** Where a command that names this folder would start. */
  async folder(path = '.', surroundings?: Surroundings): Promise<string> {
    const place = await (surroundings?.draft ?? this.#parts).workspace.find(path, 'read');
    if ((await entryAt(place))?.isDirectory()) return outOfView(place.absolute);
    throw new ToolError(`${quote(path)} is not a folder in the workspace, so a command cannot start there.`);
  }

  /** Runs `work` under the watchdog. The signal that it gets also aborts when a limit is passed. */
  async #watched<Value>(
    { isApproved, room, onStart }: Pick<Watched, 'isApproved' | 'room'> & { onStart?: (group: () => Group) => void },
    signal: AbortSignal,
    work: (onStart: (pid: number) => void, signal: AbortSignal) => Promise<Value>,
  ): Promise<[Value, excess: string | undefined]> {
    const passed = new AbortController();
    let group: (() => Group) | undefined;
    const started = (pid: number): void => {
      group = (): Group => ({ ...(this.#sandbox ? groupInSandbox : groupUnder)(pid), keepsTmp: room !== undefined });
      onStart?.(group);
    };
    const stop = (why: string): void => passed.abort(why);
    const end = this.#parts.watchdog.watch({ group: () => group?.(), isApproved, room, stop });
    const value = await work(started, AbortSignal.any([signal, passed.signal])).finally(end);
    return [value, passed.signal.aborted ? String(passed.signal.reason) : undefined];
  }

  async #runGitJob({ script, args, folder, input, idLength, onStdout, output }: GitJob): Promise<void> {
    const [{ view, path }, sandbox] = [await this.#prepare(), this.#sandbox];
    if (view === undefined || sandbox === undefined) throw new Error('there is no sandbox');
    const said = new Capture(300);
    const launch: Launch = {
      argv: ['bash', '--norc', '-c', script, 'check', ...args],
      cwd: folder,
      env: { ...environmentOf(path, true), LC_ALL: 'C', GIT_DEFAULT_HASH: idLength === 64 ? 'sha256' : 'sha1' },
      output: [onStdout ?? ((): void => {}), (bytes): void => said.add(bytes)],
      extra: [{ input, consume(): void {} }],
      mkfifo: undefined,
      withheld: this.#inherited,
    };
    const confinement = { view, root: folder, masks: [], protection: undefined, network: false, output };
    const code = await withTimeout(GIT_JOB_SECONDS, this.#closing.signal, async (limited) => {
      const [ended] = await this.#watched({ isApproved: true }, limited, (onStart, signal) =>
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
    this.#sandbox = await probeSandbox(this.#parts, this.find('bwrap'), this.#limits(true));
    return undefined;
  }

  /** Finding Python takes a process, so this waits for the first command. */
  #prepare(): Promise<Setting> {
    this.#setting ??= probeSetting(this.#parts, this.#path, this.findPython(), this.#sandbox !== undefined);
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
}
