import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import type { Piscina } from 'piscina';
import { PACKAGE_ROOT } from './package.ts';
import { Shares } from './timing/shares.ts';

const IDLE_MS = 30_000;
const HEAP_MB = 1024;
const LARGE_INPUTS = 8;

/** Threads for work that can hold the CPU. They start on first use, and an aborted task's thread is ended. */
export class WorkerPool {
  /** How many threads one principal can have. There is one more, for a principal that has none. */
  readonly size: number = Math.min(4, Math.max(2, availableParallelism() - 1));
  /** A task with a large input takes a place here before it loads that, so that tasks which wait hold no memory. */
  readonly largeInputs: Shares = new Shares(LARGE_INPUTS);
  readonly #threads = new Shares(this.size + 1);
  #pool: Promise<Piscina> | undefined;

  /** Runs the default export of a built module, named by its path under `dist/`, in the principal's share of the threads. */
  async run<Task extends (input: never) => unknown>(
    module: string,
    input: Parameters<Task>[0],
    signal: AbortSignal,
    principal: string,
  ): Promise<Awaited<ReturnType<Task>>> {
    this.#pool ??= import('piscina').then(
      ({ Piscina }) =>
        new Piscina({
          minThreads: 0,
          maxThreads: this.size + 1,
          idleTimeout: IDLE_MS,
          resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
          // The host's own flags, such as a loader or `--input-type`, are not for these threads.
          execArgv: [],
        }),
    );
    const [pool, filename] = [await this.#pool, join(PACKAGE_ROOT, 'dist', module)];
    return this.#threads.use(principal, signal, () => pool.run(input, { filename, signal }));
  }

  async close(): Promise<void> {
    await (await this.#pool)?.destroy();
  }
}
