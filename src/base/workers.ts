import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { PACKAGE_ROOT } from './package.ts';
import { Shares } from './timing/shares.ts';
import type { Job, Reply } from './worker-process.ts';

const IDLE_MS = 30_000;
const HEAP_MB = 1024;
const LARGE_INPUTS = 8;

const built = (module: string): string => join(PACKAGE_ROOT, 'dist', module);

/**
 * Processes for work that can hold the CPU. They start on first use, and an aborted task's process is killed.
 *
 * Threads would be lighter, but Node can abort the whole server when a thread is ended at the wrong moment, such as while
 * it loads a module or opens a zlib stream.
 */
export class WorkerPool {
  /** How many workers one principal can have. There is one more, for a principal that has none. */
  readonly size: number = Math.min(4, Math.max(2, availableParallelism() - 1));
  /** A task with a large input takes a place here before it loads that, so that tasks which wait hold no memory. */
  readonly largeInputs: Shares = new Shares(LARGE_INPUTS);
  readonly #places = new Shares(this.size + 1);
  readonly #all = new Set<ChildProcess>();
  /** Each has the timer that ends it. */
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>();

  /** Runs the default export of a built module, named by its path under `dist/`, in the principal's share of the workers. */
  run<Task extends (input: never) => unknown>(
    module: string,
    input: Parameters<Task>[0],
    signal: AbortSignal,
    principal: string,
  ): Promise<Awaited<ReturnType<Task>>> {
    type Value = Awaited<ReturnType<Task>>;
    return this.#places.use<Value>(principal, signal, async (): Promise<Value> => {
      const worker = this.#take();
      const reply = await ask<Value>(worker, { file: built(module), input }, signal).catch((error: unknown) => {
        this.#end(worker);
        throw error;
      });
      this.#rest(worker);
      if ('error' in reply) throw reply.error;
      return reply.value;
    });
  }

  close(): void {
    for (const worker of this.#all) this.#end(worker);
  }

  /** Takes the worker that was used last, so that the others can time out. */
  #take(): ChildProcess {
    const worker = [...this.#idle.keys()].at(-1) ?? this.#start();
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    worker.ref();
    return worker;
  }

  #start(): ChildProcess {
    const worker = fork(built('base/worker-process.js'), [String(process.pid)], {
      // The host's own flags, such as a loader or `--input-type`, are not for workers.
      execArgv: [`--max-old-space-size=${HEAP_MB}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    worker.channel?.unref();
    this.#all.add(worker);
    return worker.on('error', () => this.#end(worker)).on('exit', () => this.#end(worker));
  }

  /** An idle worker does not keep the host running. */
  #rest(worker: ChildProcess): void {
    if (!this.#all.has(worker)) return;
    worker.unref();
    this.#idle.set(worker, setTimeout(() => this.#end(worker), IDLE_MS).unref());
  }

  #end(worker: ChildProcess): void {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    if (this.#all.delete(worker) && worker.pid !== undefined) worker.kill('SIGKILL');
  }
}

async function ask<Value>(worker: ChildProcess, job: Job, signal: AbortSignal): Promise<Reply<Value>> {
  const answered = new AbortController();
  const until = { signal: AbortSignal.any([signal, answered.signal]) };
  try {
    // A process that could not be started has no pid, and is about to emit the reason.
    if (worker.pid !== undefined) worker.send(job);
    const [reply] = await Promise.race([
      once(worker, 'message', until),
      once(worker, 'exit', until).then(([code, killer]): never => {
        throw new Error(`The worker process ended with ${killer ?? `code ${code}`}. It may have run out of memory.`);
      }),
    ]);
    return reply;
  } finally {
    answered.abort();
  }
}
