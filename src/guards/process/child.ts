import { type ChildProcess, type IOType, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants, devNull } from 'node:os';
import { within } from '../../base/timing/within.ts';
import { openPipes } from './pipes.ts';

/** A socket that the child gets as a further descriptor. It can read `input` there, and answer. */
export interface Channel {
  input: string | Buffer;
  consume(bytes: Buffer): void;
}

/** A socket that the child gets as a further descriptor, and that stays open both ways. */
export interface Dialogue {
  talk(socket: Socket): void;
}

export interface Launch {
  argv: readonly string[];
  cwd: string;
  env: Record<string, string>;
  output: [stdout: (bytes: Buffer) => void, stderr: (bytes: Buffer) => void];
  /** The child's descriptors from 3 on. */
  extra: readonly (Channel | Dialogue | number)[];
  /** The program that makes real pipes, where there is one. */
  mkfifo: string | undefined;
  /** Descriptors that the child would inherit, and gets as `/dev/null` instead. */
  withheld?: readonly number[];
  onStart?: (pid: number) => void;
  /** Runs when the program has exited, before the rest of its group is killed. */
  onExit?: (pid: number) => Promise<void>;
}

/** For the last output to arrive. Only a process that left its group, with no sandbox, keeps a pipe open longer. */
const DRAIN_SECONDS = 1;

/** Runs a program with no stdin, in a process group that ends when it does or `signal` aborts. Gives its exit code. */
export async function runChild(launch: Launch, signal: AbortSignal): Promise<number> {
  const { argv, cwd, env, output, extra, mkfifo, withheld = [] } = launch;
  const pipes = mkfifo === undefined ? undefined : await openPipes(mkfifo, output);
  const streams = pipes?.map(({ reader }) => reader) ?? [];
  let kill = (): void => {};
  try {
    let child: ChildProcess;
    const nothing = withheld.length > 0 ? openSync(devNull, 'r') : undefined;
    try {
      signal.throwIfAborted();
      const outputs = pipes?.map(({ writeEnd }) => writeEnd) ?? (['pipe', 'pipe'] as const);
      const others = extra.map((each) => (typeof each === 'number' ? each : 'pipe'));
      const options = { cwd, env, detached: process.platform !== 'win32', windowsHide: true };
      const stdio: (IOType | number | undefined)[] = ['ignore', ...outputs, ...others];
      for (const descriptor of withheld) stdio[descriptor] ??= nothing;
      child = spawn(argv[0] ?? '', argv.slice(1), { ...options, stdio: Array.from(stdio, (each) => each ?? 'ignore') });
    } finally {
      for (const { writeEnd } of pipes ?? []) closeSync(writeEnd);
      if (nothing !== undefined) closeSync(nothing);
    }
    if (child.pid !== undefined) launch.onStart?.(child.pid);
    for (const [at, use] of [...output, ...extra].entries()) {
      const stream = child.stdio?.[at + 1];
      if (!(stream instanceof Socket) || typeof use === 'number') continue;
      streams.push(stream.on('error', () => {}));
      if ('input' in use) stream.on('data', (bytes) => use.consume(bytes)).end(use.input);
      else if ('talk' in use) use.talk(stream);
      else stream.on('data', use);
    }
    const drained = Promise.all(streams.map((stream) => new Promise((closed) => stream.once('close', closed))));
    kill = (): void => killGroup(child);
    signal.addEventListener('abort', kill);
    const [code, cause]: unknown[] = await once(child, 'exit');
    if (child.pid !== undefined) await launch.onExit?.(child.pid);
    kill();
    await within(DRAIN_SECONDS, drained);
    return typeof code === 'number' ? code : 128 + Number(Reflect.get(constants.signals, String(cause)));
  } finally {
    signal.removeEventListener('abort', kill);
    for (const stream of streams) stream.destroy();
  }
}

function killGroup(child: ChildProcess): void {
  try {
    if (process.platform === 'win32' || child.pid === undefined) child.kill('SIGKILL');
    else process.kill(-child.pid, 'SIGKILL');
  } catch {
    // The group is already empty.
  }
}

const O_CLOEXEC = 0o2000000;

/** What the server's own parent left open, and every child would get too. One could be a way out of the sandbox. */
export function inheritedDescriptors(): number[] {
  const folder = '/proc/self/fdinfo';
  return (existsSync(folder) ? readdirSync(folder) : []).map(Number).filter((descriptor) => {
    try {
      const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`${folder}/${descriptor}`, 'latin1'))?.[1];
      return descriptor > 2 && (Number.parseInt(flags ?? '0', 8) & O_CLOEXEC) === 0;
    } catch {
      return false;
    }
  });
}
