import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { WorkerPool } from '../../src/base/workers.ts';
import { later, scratchFolder } from '../support/cleanup.ts';

const TASKS = `
  import { renameSync, writeFileSync } from 'node:fs';
  const tasks = {
    pid: () => process.pid,
    echo: (value) => value,
    fail: () => Promise.reject(new RangeError('Too deep.')),
    die: () => new Promise(() => process.kill(process.pid, 'SIGKILL')),
    wait: () => new Promise(() => {}),
    spin(file) {
      writeFileSync(file + '.new', String(process.pid));
      renameSync(file + '.new', file);
      for (;;);
    },
  };
  export default ([name, given]) => tasks[name](given);`;

function open() {
  const [folder, pool] = [scratchFolder(), new WorkerPool()];
  const [file, mark] = [join(folder, 'tasks.mjs'), join(folder, 'pid')];
  writeFileSync(file, TASKS);
  later(() => pool.close());
  const module = relative(join(PACKAGE_ROOT, 'dist'), file);
  return {
    pool,
    module,
    mark,
    run: (task: unknown[], signal = new AbortController().signal, principal = 'bot') =>
      pool.run(module, task, signal, principal),
    /** The id of the process that runs `spin`, once it does. */
    spinner: async () => {
      await expect.poll(() => existsSync(mark)).toBe(true);
      return Number(readFileSync(mark, 'utf8'));
    },
  };
}

/** An orphan stays a zombie where nothing reaps it. */
function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

test('a worker is used again, also after a task has failed, until the pool closes', async () => {
  const { pool, run } = open();
  const pid = await run(['pid']);
  const value = { bytes: Buffer.from([0, 255]), absent: undefined, text: '\ud800' };
  expect(await run(['echo', value])).toStrictEqual(value);
  await expect(run(['fail'])).rejects.toEqual(new RangeError('Too deep.'));
  expect([await run(['pid']), isRunning(pid)]).toEqual([pid, true]);
  pool.close();
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test('a task that kills its process fails alone', async () => {
  const { run } = open();
  const [dead, other] = await Promise.allSettled([run(['die']), run(['echo', 7])]);
  expect([dead.reason.message, other.value]).toEqual([expect.stringContaining('ended with SIGKILL'), 7]);
  expect(await run(['echo', 8])).toBe(8);
});

test('an abort ends a task that never yields', async () => {
  const [{ run, mark, spinner }, stop] = [open(), new AbortController()];
  const task = run(['spin', mark], stop.signal);
  const pid = await spinner();
  stop.abort();
  await expect(task).rejects.toMatchObject({ name: 'AbortError' });
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(await run(['echo', 7])).toBe(7);
});

test("a worker outlasts the signals that are sent to the server's whole group", async () => {
  const { run } = open();
  const pid = await run(['pid']);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.kill(pid, signal);
  expect(await run(['pid'])).toBe(pid);
});

test('a busy worker ends when its server is killed, and an idle one keeps no server running', async () => {
  const { module, mark, spinner } = open();
  const serve = (task: unknown[]) => {
    const program = `
      const { WorkerPool } = await (await import('jiti')).createJiti(process.cwd() + '/').import('./src/base/workers.ts');
      await new WorkerPool().run(...JSON.parse(process.argv[1]), new AbortController().signal, 'bot');
      // This fires only if something else keeps the process running.
      setTimeout(() => process.exit(1), 20_000).unref();`;
    const server = spawn(process.execPath, ['--input-type=module', '-e', program, JSON.stringify([module, task])], {
      cwd: PACKAGE_ROOT,
      stdio: 'inherit',
    });
    later(() => void server.kill('SIGKILL'));
    return server;
  };
  const [busy, idle] = [serve(['spin', mark]), serve(['pid'])];
  const pid = await spinner();
  later(() => isRunning(pid) && process.kill(pid, 'SIGKILL'));
  busy.kill('SIGKILL');
  await expect.poll(() => isRunning(pid)).toBe(false);
  await expect.poll(() => idle.exitCode).toBe(0);
});

test("one principal's endless tasks leave another a worker", async () => {
  const [{ pool, run }, stop] = [open(), new AbortController()];
  const endless = Promise.allSettled(Array.from({ length: pool.size + 3 }, () => run(['wait'], stop.signal)));
  expect(await run(['echo', 7], undefined, 'rival')).toBe(7);
  stop.abort();
  expect(new Set((await endless).map(({ status }) => status))).toEqual(new Set(['rejected']));
});
