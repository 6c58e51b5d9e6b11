import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { memoryOf } from './support/memory.ts';
import { table, target } from './support/report.ts';
import { KEYS, type Running, type Stage } from './support/stage.ts';

const modules = [join(import.meta.dirname, 'support/large-tools.ts')];
const CAP = { NODE_OPTIONS: '--max-old-space-size=512' };
const [TURN_CALLS, RESULT] = [72, 8_000_000];

async function post<Answer>({ url }: Running, path: string, body: object): Promise<Answer> {
  const headers = { authorization: `Bearer ${KEYS.agent}`, 'content-type': 'application/json' };
  const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
  if (response.status !== 200) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  return JSON.parse(await response.text());
}

/** From Linux's `/proc/PID/stat`, which counts in hundredths of a second. */
function cpuSecondsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return (Number(user) + Number(system)) / 100;
}

async function workflows(stage: Stage): Promise<void> {
  const chain = (steps: number): object => ({
    name: `chain_${steps}`,
    description: 'Each step reads the one before.',
    mode: 'pipeline',
    input_schema: { type: 'object', properties: { size: { type: 'integer' } } },
    steps: Array.from({ length: steps }, (_, at) => ({
      tool: 'large',
      input_mapping: { size: 'size', ...(at > 0 && { after: 'size(previous)' }) },
    })),
  });
  const lengths = [10, 30, 100];
  const rows: number[][] = [];
  for (const size of [200_000, 2_000_000]) {
    const server = await stage.toolbooth(await stage.database(), { modules, workflows: lengths.map(chain) }, CAP);
    const seconds: number[] = [];
    // The first only warms the server up.
    for (const steps of [10, ...lengths]) {
      const before = cpuSecondsOf(server.pid);
      const { data } = await post<{ data: string }>(server, '/execute', {
        name: `chain_${steps}`,
        arguments: { size },
      });
      if (data.length !== size) throw new Error('A workflow gave the wrong result.');
      seconds.push(cpuSecondsOf(server.pid) - before);
    }
    const [, , some = 0, most = 0] = seconds;
    rows.push([size / 1000, ...seconds.slice(1), memoryOf(server.pid, 'VmHWM')]);
    target(`CPU for each step of 100, against 30 (${size / 1000} kB)`, most / 100 / (some / 30), 'at most', 1.5);
    await server.stop();
  }
  table(
    "The server's CPU seconds for a workflow",
    ['Each result, kB', ...lengths.map((n) => `${n} steps`), 'Peak, MB'],
    rows,
  );
}

async function turns(stage: Stage): Promise<void> {
  const content = Array.from({ length: TURN_CALLS }, (_, at) => ({
    type: 'tool_use',
    id: `call_${at}`,
    name: 'large',
    input: { size: RESULT },
  }));
  const rows: number[][] = [];
  for (const count of [1, 10]) {
    const server = await stage.toolbooth(await stage.database(), { modules }, CAP);
    const began = performance.now();
    const answers = await Promise.all(
      Array.from({ length: count }, () =>
        post<{ calls: ({ success: boolean } | null)[] }>(server, '/turns', { role: 'assistant', content }).catch(
          (error: unknown) => {
            // A turn none of whose calls got a slot in time is refused whole, and has run nothing.
            if (!String(error).includes('answered 429')) throw error;
            return { calls: [] };
          },
        ),
      ),
    );
    const calls = answers.flatMap((answer) => answer.calls);
    const succeeded = calls.filter((call) => call?.success).length;
    target(
      `Calls of ${count} turns that were taken and failed`,
      calls.filter(Boolean).length - succeeded,
      'at most',
      0,
    );
    rows.push([count * TURN_CALLS, succeeded, (performance.now() - began) / 1000, memoryOf(server.pid, 'VmHWM')]);
    await server.stop();
  }
  table(`Turns of ${TURN_CALLS} results of 8 MB, all at once`, ['Calls', 'Succeeded', 'Seconds', 'Peak, MB'], rows);
}

export async function run(stage: Stage): Promise<void> {
  await workflows(stage);
  await turns(stage);
}
