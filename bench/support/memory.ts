import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

/** A figure from Linux's `/proc/PID/status`, in MB. */
export function memoryOf(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  return (
    (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6
  );
}

/** How far the process's resident memory rose above where it stood, at the most, during `work`. */
export async function memoryAdded(pid: number, work: () => Promise<unknown>): Promise<number> {
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const before = memoryOf(pid);
  await work();
  return memoryOf(pid, 'VmHWM') - before;
}

/** A process's proportional set size in MB, which divides each shared page among the processes that share it. */
export function pssOf(pid: number): number {
  return (Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1]) * 1024) / 1e6;
}

/** The processes that this one has started, and those that they have. */
export function descendantsOf(pid: number): number[] {
  const parents = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      try {
        const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${name}/status`, 'utf8'))?.[1];
        return { child: Number(name), parent: Number(parent) };
      } catch {
        // It has ended since the listing.
        return [];
      }
    });
  const below = (top: number): number[] =>
    parents.filter(({ parent }) => parent === top).flatMap(({ child }) => [child, ...below(child)]);
  return below(pid);
}
