import { execFile } from 'node:child_process';
import { closeSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ToolError } from '../../tool/tool-error.ts';
import { openExactly } from '../workspace/anchor.ts';
import { type Channel, type Launch, runChild } from './child.ts';
import { OUTPUT } from './git/scripts.ts';
import { type Passing, type SystemView, workspaceMounts } from './mounts.ts';
import type { Protection } from './protection.ts';
import { bytesOf, type Mask, type RawPath, toRaw } from './scan.ts';
import { SCRATCH } from './usage.ts';

export interface Confinement {
  view: SystemView;
  root: string;
  masks: readonly Mask[];
  /** What stays read-only in a workspace that may be changed. Absent if none of it may. */
  protection: Protection | undefined;
  network: boolean;
  /** A folder of the server's own, for one of its own scripts to write to. */
  output?: string | undefined;
}

/** Each is a mount, and setting up takes time that grows with the square of their number. */
const MAX_MASKS = 1000;

export class Bubblewrap {
  readonly #program: string;
  readonly #scratch: string[];

  static async at(program: string, scratchBytes: number): Promise<Bubblewrap> {
    const { stdout } = await promisify(execFile)(program, ['--help'], { env: {} });
    if (!stdout.includes('--bind-fd')) throw new Error('this bubblewrap is too old, and lacks --bind-fd');
    return new Bubblewrap(program, stdout.includes('--size') ? ['--size', String(scratchBytes)] : []);
  }

  private constructor(program: string, scratch: string[]) {
    this.#program = program;
    this.#scratch = scratch;
  }

  /** Gives the exit code once every process in the sandbox is gone, or undefined if the command never started. `onStart` gets the id of the first. */
  async run(launch: Launch, confinement: Confinement, signal: AbortSignal): Promise<number | undefined> {
    if (confinement.masks.length > MAX_MASKS) {
      throw new ToolError(
        `No command can run here: the workspace has ${confinement.masks.length} entries that must be hidden from it, ` +
          `and the sandbox can hide ${MAX_MASKS}. Tell the user to narrow files.deny or the workspace.`,
      );
    }
    const first = 3 + launch.extra.length;
    const passed: (Channel | number)[] = [];
    const add = (each: Channel | number): string => String(first + 1 + passed.push(each));
    const pass: Passing = {
      path: (path) => add(openForMount(path)),
      data: (input) => add({ input, consume(): void {} }),
    };
    let status = '';
    let pid: string | undefined;
    const hear = (bytes: Buffer): void => {
      status += bytes;
      if (pid !== undefined) return;
      pid = /"child-pid": *(\d+)\D/.exec(status)?.[1];
      if (pid !== undefined) launch.onStart?.(Number(pid));
    };
    try {
      const options = this.#options(confinement, launch, pass);
      const channels = [
        { input: bytesOf(`${options.join('\0')}\0`), consume: (): void => {} },
        { input: '', consume: hear },
      ];
      const argv = [this.#program, '--args', `${first}`, '--json-status-fd', `${first + 1}`, '--', ...launch.argv];
      // Variables such as LD_PRELOAD are for the command, and must not reach bubblewrap itself.
      const outer = { ...launch, argv, cwd: '/', env: {}, extra: [...launch.extra, ...channels, ...passed] };
      const code = await runChild({ ...outer, onStart: makeExpendable }, signal);
      await untilGone(pid);
      return signal.aborted || status.includes('"exit-code"') ? code : undefined;
    } finally {
      for (const each of passed) if (typeof each === 'number') closeSync(each);
    }
  }

  #options(confinement: Confinement, { cwd, env }: Launch, pass: Passing): RawPath[] {
    const { view, root, masks, protection, network, output } = confinement;
    const variables = Object.entries(env).flatMap(([name, value]) => ['--setenv', name, value].map(toRaw));
    if (variables.some((text) => text.includes('\0'))) throw new TypeError('A variable cannot hold NUL');
    return [
      // Started by root, a command would otherwise keep the right to unmount a mask.
      ['--unshare-all', ...(network ? ['--share-net'] : []), '--cap-drop', 'ALL', '--die-with-parent'],
      ['--proc', '/proc', '--dev', '/dev'],
      SCRATCH.flatMap((path) => [...this.#scratch, '--tmpfs', path]),
      ...view.arguments(),
      ...workspaceMounts(toRaw(root), masks, protection, pass),
      output === undefined ? [] : ['--bind', toRaw(output), OUTPUT],
      ['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', toRaw(cwd), ...variables],
    ].flat();
  }
}

/** If the machine runs out of memory, the kernel then kills a command before the server. bubblewrap has not forked yet. */
function makeExpendable(pid: number): void {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, '1000');
  } catch {
    // The watchdog still bounds its memory.
  }
}

function openForMount(path: RawPath): number {
  try {
    const descriptor = openExactly(bytesOf(path));
    if (descriptor !== undefined) return descriptor;
  } catch {
    // It is gone.
  }
  throw new ToolError('The workspace changed while the sandbox was being set up, so nothing ran. Try again.');
}

/** The sandbox's first process is dead only when all the others are. Until then one of them could still write. */
async function untilGone(pid: string | undefined): Promise<void> {
  for (let pause = 1; pid !== undefined; pause = Math.min(2 * pause, 100)) {
    try {
      if (!/^\d+ \(bwrap\) [^ZX]/.test(readFileSync(`/proc/${pid}/stat`, 'latin1'))) return;
    } catch {
      return;
    }
    await sleep(pause);
  }
}
