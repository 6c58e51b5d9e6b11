import { totalmem } from 'node:os';
import type { ShellSettings } from './settings.ts';
import { exactMemoryOf, type Group, usageOf, writtenBy } from './usage.ts';

export interface Watched {
  /** Undefined until the command has started. */
  group: () => Group | undefined;
  /** A command that a person has approved is free of `shell.memory_mb` as a total, and of `shell.write_mb`. */
  isApproved: boolean;
  /** For a command in a draft: how many more bytes that may store. */
  room?: number | undefined;
  /** Kills it. `why` completes a sentence that starts with "It". */
  stop: (why: string) => void;
}

const MIB = 2 ** 20;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [40, 500];

/**
 * Bounds what the processes of a command use together. The kernel's own limits are for one process, and do not bind root,
 * while a control group needs rights that a server seldom has. So this measures, many times a second.
 */
export class Watchdog {
  readonly #settings: ShellSettings;
  readonly #totalBytes: number;
  readonly #watched = new Set<Watched>();
  #isScheduled = false;

  constructor(settings: ShellSettings) {
    const machine = Math.min(totalmem(), process.constrainedMemory() || Infinity);
    this.#settings = settings;
    this.#totalBytes = settings.total_memory_mb === undefined ? machine / 2 : settings.total_memory_mb * MIB;
  }

  /** Gives a way to end the watch. */
  watch(command: Watched): () => void {
    if (process.platform === 'linux') {
      this.#watched.add(command);
      if (!this.#isScheduled) this.#schedule(SHORTEST_PAUSE_MS);
    }
    return () => void this.#watched.delete(command);
  }

  #round(): void {
    const started = performance.now();
    const running = [...this.#watched].flatMap((command) => {
      const group = command.group();
      if (group === undefined) return [];
      const { tasks, memoryBytes } = usageOf(group);
      const why = this.#excessOf(command, group, tasks, memoryBytes);
      if (why === undefined) return [{ command, group, memoryBytes }];
      this.#stop(command, why);
      return [];
    });
    const isOver = (): boolean => running.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0) > this.#totalBytes;
    if (isOver()) for (const each of running) each.memoryBytes = exactMemoryOf(each.group);
    running.sort((one, other) => one.memoryBytes - other.memoryBytes);
    while (isOver()) {
      const limit = `${Math.round(this.#totalBytes / MIB)} MB of memory (shell.total_memory_mb)`;
      const largest = running.pop();
      if (largest) this.#stop(largest.command, `was the largest of the commands that together took over ${limit}`);
    }
    // Measuring many processes must not take the server's time from its requests.
    const pause = Math.min(Math.max(SHORTEST_PAUSE_MS, 10 * (performance.now() - started)), LONGEST_PAUSE_MS);
    this.#schedule(pause);
  }

  #schedule(pauseMs: number): void {
    this.#isScheduled = this.#watched.size > 0;
    if (this.#isScheduled) setTimeout(() => this.#round(), pauseMs).unref();
  }

  #excessOf({ isApproved, room }: Watched, group: Group, tasks: number, memoryBytes: number): string | undefined {
    const { processes, memory_mb: memory, write_mb: write } = this.#settings;
    if (tasks > processes) return `had over ${processes} processes and threads (shell.processes)`;
    // Deleting files writes a little too, and must work in a draft that is full.
    if (room !== undefined && writtenBy(group) > room + MIB)
      return 'wrote more than the draft has room for (drafts.size_mb)';
    if (isApproved) return undefined;
    if (memoryBytes > memory * MIB && exactMemoryOf(group) > memory * MIB) {
      return `took over ${memory} MB of memory, counting all its processes and its /tmp (shell.memory_mb)`;
    }
    return writtenBy(group) > write * MIB ? `wrote over ${write} MB (shell.write_mb)` : undefined;
  }

  #stop(command: Watched, why: string): void {
    this.#watched.delete(command);
    command.stop(why);
  }
}
