import { randomInt } from 'node:crypto';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from '../../base/text/cut.ts';
import { type Launch, runChild } from './child.ts';
import { groupUnder, pidsIn, read } from './usage.ts';

export interface ProcessExit {
  /** The exit code, or undefined if the command never started. */
  code: number | undefined;
  /** The command lines of the processes that outlasted the command, and were killed. */
  left: string[];
}

/** A process that is about to end by itself gets this long, as after `kill $!` or behind `> >(tee log)`. */
const [GRACE_ROUNDS, ROUND_MS] = [10, 20];
const MAX_NAMED = 3;

/** The command lines of the processes that go on running. `list` gives the folder of each under a `/proc`. */
export async function stillRunning(list: () => string[]): Promise<string[]> {
  for (let round = 0; ; round++) {
    const alive = list().filter((member) => /^State:\s+[^ZX\s]/m.test(read(`${member}/status`)));
    if (alive.length === 0 || round === GRACE_ROUNDS) return alive.map(commandLineOf);
    await sleep(ROUND_MS);
  }
}

function commandLineOf(member: string): string {
  const [program = '', ...args] = Buffer.from(read(`${member}/cmdline`), 'latin1')
    .toString()
    .split('\0');
  return [basename(program), ...args].join(' ').trim();
}

export function describeLeftovers(commandLines: readonly string[]): string | undefined {
  if (commandLines.length === 0) return undefined;
  const names = [...new Set(commandLines)];
  const listed = [...names.slice(0, MAX_NAMED).map(quote), ...(names.length > MAX_NAMED ? ['and more'] : [])];
  const what =
    commandLines.length === 1
      ? 'A process was still running, and was'
      : `${commandLines.length} processes were still running, and were`;
  return `${what} ended with the command: ${listed.join(', ')}. Nothing outlives its command, so start a server in a call of its own with background set to true, or wait for the work to finish.`;
}

/**
 * The processes of a command that has no sandbox. A daemon leaves its session and may overwrite its environment, but it
 * keeps its limits. So the command is marked with a random limit on file locks, which Linux does not enforce.
 */
export class Brood {
  readonly #mark = randomInt(2 ** 40, 2 ** 47);
  /** The option of `prlimit` that sets the mark. */
  readonly limit: string = `--locks=${this.#mark}:`;

  async run(launch: Launch, signal: AbortSignal): Promise<ProcessExit> {
    let left: string[] = [];
    const onExit = async (first: number): Promise<void> => {
      if (!signal.aborted) left = await stillRunning(() => this.#members(first));
      if (signal.aborted || left.length > 0) this.#end(first);
    };
    return { code: await runChild({ ...launch, onExit }, signal), left };
  }

  #members(first: number): string[] {
    const marked = new RegExp(`^Max file locks +${this.#mark} `, 'm');
    const all = pidsIn('/proc').map((pid) => `/proc/${pid}`);
    return [...new Set([...groupUnder(first).members, ...all.filter((each) => marked.test(read(`${each}/limits`)))])];
  }

  #end(first: number): void {
    const ended = new Set([`/proc/${first}`]);
    // A process may fork between the listing and the signal.
    for (let size = 0; size < ended.size; ) {
      size = ended.size;
      for (const member of this.#members(first).filter((each) => !ended.has(each))) {
        ended.add(member);
        try {
          process.kill(Number(basename(member)), 'SIGKILL');
        } catch {
          // The process has just ended.
        }
      }
    }
  }
}
