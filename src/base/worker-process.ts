// The program that each process of a `WorkerPool` runs. Its one argument is the server's process id.
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';

export interface Job {
  file: string;
  input: unknown;
}

export type Reply<Value> = { value: Value } | { error: unknown };

async function replyTo({ file, input }: Job): Promise<Reply<unknown>> {
  try {
    const { default: task } = await import(pathToFileURL(file).href);
    return { value: await task(input) };
  } catch (error) {
    return { error };
  }
}

process.on('message', (job: Job) => void replyTo(job).then((reply) => process.send?.(reply)));

// A terminal or a service manager signals the whole group, and the server then lets its running calls finish.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

// A task may never yield, so a thread of its own ends this process once the server is gone.
const WATCH = `setInterval(() => process.ppid === ${Number(process.argv[2])} || process.kill(process.pid, 'SIGKILL'), 500)`;
new Worker(WATCH, { eval: true }).unref();
