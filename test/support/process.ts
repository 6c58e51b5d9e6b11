import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { lineage } from '../../src/guards/workspace/paths.ts';
import { clients } from './api.ts';
import { later } from './cleanup.ts';
import { settingsFor } from './server.ts';
import type { Site } from './storage.ts';

export const CLI = join(PACKAGE_ROOT, 'dist/cli/main.js');

/** The package, in a place where a user other than root can read it. */
export function readablePackage(root: string) {
  if (lineage(PACKAGE_ROOT).every((folder) => (statSync(folder).mode & 0o005) === 0o005)) return PACKAGE_ROOT;
  const parts = ['dist', 'migrations', 'node_modules', 'package.json'].map((name) => join(PACKAGE_ROOT, name));
  const copy = join(root, 'app');
  mkdirSync(copy);
  try {
    execFileSync('cp', ['-al', ...parts, copy], { stdio: 'ignore' });
  } catch {
    execFileSync('cp', ['-a', ...parts, copy]);
  }
  return copy;
}

/** Starts a real process. `exited` gives its code and all that it printed. */
export function launch(command: string, args: string[], cwd: string, env = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, XDG_STATE_HOME: join(cwd, 'state'), ...env } });
  const printed = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (printed.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (printed.stderr += text));
  const exited = once(child, 'close').then(([code]) => ({ code, ...printed }));
  const kill = (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  later(() => kill());

  /** Gives the first match in stdout or stderr. */
  const prints = (pattern: RegExp) =>
    new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(printed.stdout + printed.stderr);
        if (match) resolve(match);
      };
      child.stdout.on('data', look);
      child.stderr.on('data', look);
      look();
      void exited.then(({ stderr }) => reject(new Error(`It ended before it printed ${pattern}: ${stderr}`)));
    });
  return { child, printed, exited, kill, prints };
}

/** The processes on this machine that have `mark` in their command line. */
export function processesWith(mark: string) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(mark);
    } catch {
      return false;
    }
  });
}

export function toolbooth(args: string[], cwd: string, env = {}) {
  return launch(process.execPath, [CLI, ...args], cwd, env);
}

export async function serving(running: ReturnType<typeof launch>) {
  const [, url] = await running.prints(/listening on (\S+)[^]*Try:\n.*\n/);
  return { ...running, ...clients(url.replace('0.0.0.0', '127.0.0.1')) };
}

let started = 0;

/** `toolbooth serve` as a process of its own, with the ledger's tools. */
export function startProcess(site: Site, config = {}) {
  const file = join(site.root, `replica-${started++}.yaml`);
  const modules = [join(import.meta.dirname, '../fixtures/ledger.mjs')];
  // A process is cut off when its time for a shutdown is up, so it needs some.
  const server = { shutdown_seconds: 10, ...(config.server ?? { log_level: 'info' }) };
  writeFileSync(file, JSON.stringify(settingsFor(site, { modules, ...config, server })));
  return serving(toolbooth(['serve', '--config', file], site.root));
}
