import { randomBytes } from 'node:crypto';
import { StringDecoder } from 'node:string_decoder';
import { quote } from '../../base/text/cut.ts';
import { unlessAborted, within } from '../../base/timing/within.ts';
import { messageOf } from '../../contract/errors.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import { isWithin, statOf } from '../workspace/paths.ts';
import { Capture } from './capture.ts';
import type { Rights } from './covers.ts';
import type { ProcessGuard, RunOptions } from './guard.ts';
import { bytesOf, type RawPath } from './scan.ts';
import type { ShellSettings } from './settings.ts';
import type { Group } from './usage.ts';

/** A background command's state, with what it has printed since that was last read. */
export interface ProcessReport {
  process_id: string;
  command: string;
  status: 'running' | 'exited' | 'stopped';
  return_code: number | null;
  stdout: string;
  stderr: string;
  notes: string[];
}

/** The commands that are running in all sessions of one replica. */
export type Census = Set<BackgroundCommand>;

/** How many commands that have ended a session can still read. */
const MAX_ENDED = 20;
/** Output comes in bursts, so a read that has waited for the first bytes waits this much longer for the rest. */
const BURST_SECONDS = 0.05;

export class BackgroundCommand {
  readonly id = `proc_${randomBytes(6).toString('hex')}`;
  /** Settles once all its processes are gone, and never rejects. */
  readonly ended: Promise<void>;
  /** Rejects if it could not be started. */
  readonly started: Promise<void>;
  isRunning = true;
  group: (() => Group) | undefined;
  readonly rights: Rights;
  readonly command: string;
  readonly startedAt = new Date();
  readonly #maxBytes: number;
  readonly #stopping = new AbortController();
  readonly #unread: (Capture | undefined)[] = [];
  #notes: string[] = [];
  #code: number | null = null;
  #wasStopped = false;
  #news = withResolvers();

  constructor(processes: ProcessGuard, argv: readonly string[], options: RunOptions, settings: ShellSettings) {
    this.command = options.label ?? argv.join(' ');
    this.#maxBytes = settings.output_bytes;
    this.rights = options;
    const start = withResolvers();
    const onStart = (group: () => Group): void => {
      this.group = group;
      start.resolve();
    };
    const limit = `ran for ${settings.background_seconds} seconds (shell.background_seconds)`;
    const timer = setTimeout(() => void this.stop(`It ${limit}, and was stopped.`), 1000 * settings.background_seconds);
    const output: RunOptions['output'] = [this.#listener(0), this.#listener(1)];
    const running = processes.run(argv, { ...options, output, onStart }, this.#stopping.signal);
    this.started = Promise.race([start.promise, running.then(() => {})]);
    this.ended = running
      .then(
        ({ code, excess, stderr, notes = [] }) => {
          this.#code = code;
          this.#wasStopped ||= excess !== undefined;
          // The output has gone to the listeners, so `stderr` holds only the server's own notes, each in brackets.
          const own = stderr.split('\n').flatMap((line) => line.slice(1, -1) || []);
          this.#notes.push(...(excess ? [`It ${excess}, and was stopped.`] : []), ...notes, ...own);
        },
        (error: unknown) => {
          if (!this.#wasStopped) this.#notes.push(isToolError(error) ? messageOf(error) : 'It could not be run.');
        },
      )
      .finally(() => {
        clearTimeout(timer);
        this.isRunning = false;
        this.#news.resolve();
      });
  }

  /** Waits up to `seconds` for output or for the end, unless there is some already. */
  async read(seconds: number, signal: AbortSignal): Promise<ProcessReport & { truncated: boolean }> {
    if (seconds > 0 && this.isRunning) {
      await unlessAborted(within(seconds, this.#news.promise), signal);
      await within(BURST_SECONDS, this.ended);
    }
    const [stdout, stderr] = this.#unread.splice(0);
    const [out, errors, notes] = [stdout?.text() ?? '', stderr?.text() ?? '', [...this.#notes]];
    if ((out + errors).includes('\ufffd')) notes.push('\ufffd may stand for bytes that are not valid UTF-8.');
    this.#news = withResolvers();
    return {
      process_id: this.id,
      command: this.command,
      status: this.isRunning ? 'running' : this.#wasStopped ? 'stopped' : 'exited',
      return_code: this.#code,
      stdout: out,
      stderr: errors,
      truncated: Boolean(stdout?.truncated || stderr?.truncated),
      notes,
    };
  }

  /** `why` is a sentence for whoever reads it next. */
  stop(why?: string): Promise<void> {
    if (this.isRunning && !this.#wasStopped) {
      this.#wasStopped = true;
      if (why) this.#notes.push(why);
      this.#stopping.abort();
    }
    return this.ended;
  }

  /** Forgets what has not been read. */
  withhold(): void {
    this.#unread.length = 0;
  }

  /** A read must not end in the middle of a character. */
  #listener(stream: number): (bytes: Buffer) => void {
    const decoder = new StringDecoder();
    return (bytes) => {
      const text = decoder.write(bytes);
      if (text === '') return;
      (this.#unread[stream] ??= new Capture(this.#maxBytes)).add(Buffer.from(text));
      this.#news.resolve();
    };
  }
}

/** The background commands of one session. */
export class Background {
  readonly #processes: ProcessGuard;
  readonly #settings: ShellSettings;
  readonly #census: Census;
  readonly #all = new Map<string, BackgroundCommand>();

  constructor(processes: ProcessGuard, settings: ShellSettings, census: Census) {
    this.#processes = processes;
    this.#settings = settings;
    this.#census = census;
  }

  get running(): BackgroundCommand[] {
    return [...this.#all.values()].filter(({ isRunning }) => isRunning);
  }

  /** Settles once the command has started. */
  async start(argv: readonly string[], options: RunOptions): Promise<BackgroundCommand> {
    const { background_processes: own, total_background_processes: total } = this.#settings;
    const ids = this.running.map(({ id }) => id);
    if (ids.length >= own) {
      throw new ToolError(
        `This session has ${own} background commands running (shell.background_processes). End one with stop_process: ${ids.join(', ')}.`,
      );
    }
    if (this.#census.size >= total)
      throw new ToolError(`The server has ${total} background commands running (shell.total_background_processes).`);
    const command = new BackgroundCommand(this.#processes, argv, options, this.#settings);
    this.#census.add(command);
    this.#all.set(command.id, command);
    void command.ended.then(() => {
      this.#census.delete(command);
      const ended = [...this.#all.values()].filter(({ isRunning }) => !isRunning);
      for (const { id } of ended.slice(0, -MAX_ENDED)) this.#all.delete(id);
    });
    await command.started;
    return command;
  }

  find(id: string): BackgroundCommand | undefined {
    return this.#all.get(id);
  }

  /** Gives how many were running. */
  async stopAll(why: string): Promise<number> {
    return (await Promise.all(this.running.map((command) => command.stop(why)))).length;
  }

  /** A sandbox gets its covers when it starts. So a command is stopped once the workspace has a secret that it could read. */
  async stopExposed(root: RawPath, signal: AbortSignal): Promise<void> {
    if (this.#processes.whyUnconfined !== undefined) return;
    const found = new Map<Rights['seesCredentials'], RawPath[]>();
    for (const command of this.running) {
      const sight = command.rights.seesCredentials;
      const hidden = found.get(sight) ?? (await this.#processes.hidden(sight, signal));
      found.set(sight, hidden);
      const bare = hidden.find((path) => isWithin(path, root) && command.isRunning && reaches(command, path));
      if (bare === undefined) continue;
      const name = quote(bytesOf(bare.slice(root.length + 1)).toString());
      await command.stop(`It was stopped, because ${name} has appeared, which commands may not read. Start it again.`);
      command.withhold();
    }
  }
}

/** Replacing a file takes its cover away, so this looks in the sandbox itself. */
function reaches({ group }: BackgroundCommand, path: RawPath): boolean {
  const root = group?.().root;
  const [inside, outside] = [root && statOf(bytesOf(root + path)), statOf(bytesOf(path))];
  return Boolean(inside && inside.ctimeMs === outside?.ctimeMs && inside.mode === outside.mode);
}

function withResolvers(): { promise: Promise<void>; resolve: () => void } {
  let resolve = (): void => {};
  const promise = new Promise<void>((settle) => (resolve = settle));
  return { promise, resolve };
}
