import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { overlay } from '../../src/config/overlay.ts';
import { seeded } from './fuzz.ts';
import { CLI, launch, serving } from './process.ts';
import { settingsFor } from './server.ts';
import type { Site } from './storage.ts';

/** Shrinking would take longer than a test may, and hide the failure behind a timeout. */
export const fuzzing = (numRuns: number) => ({ ...seeded(numRuns), endOnFailure: true });

/** A property makes hundreds of calls, which takes minutes on a busy machine. A longer run than usual has no limit. */
export const FUZZ_TIMEOUT = { timeout: process.env.FUZZ_RUNS ? 0 : 600_000 };

/** Runs a script as a person would, in a folder of the test's own. */
export function bash(cwd: string, script: string) {
  return execFileSync('bash', ['-ec', script], { cwd, encoding: 'utf8', stdio: 'pipe' });
}

export function emptyFolder(folder: string) {
  bash(folder, 'chmod -R u+rwX .; find . -mindepth 1 -delete');
}

/** The journals of the applies that have not been settled. */
export const journalsOf = (site: Site) => readdirSync(join(site.dataDir, 'drafts/applying'));

/** One change to the disk that an apply, or its undoing, is about to make or has just made. */
export interface Step {
  when: 'before' | 'after';
  call: string;
  paths: string[];
}

interface Options {
  config?: object;
  /** Arguments for bubblewrap, which give the server mounts of its own. */
  mounts?: string[];
  /** The server stands still while this runs, and is killed there with SIGKILL if this says so. */
  atStep?: (step: Step) => unknown;
}

/** A server with drafts, as a process of its own. `ready` gives its clients, and fails if it dies before it listens. */
export function launchWithDrafts(site: Site, { config = {}, mounts, atStep }: Options = {}) {
  const file = join(site.root, `${randomUUID()}.yaml`);
  const usual = { drafts: { enabled: true }, server: { shutdown_seconds: 10, log_level: 'warn' } };
  writeFileSync(file, JSON.stringify(settingsFor(site, overlay(usual, config))));
  const preload = atStep ? ['--require', join(import.meta.dirname, '../fixtures/apply-steps.cjs')] : [];
  const [command, ...args] = [
    ...(mounts ? ['bwrap', '--die-with-parent', '--dev-bind', '/', '/', ...mounts] : []),
    process.execPath,
    ...preload,
    CLI,
    'serve',
    '--config',
    file,
  ];
  const running = launch(command, args, site.root);
  running.child.stdin.on('error', () => {});
  createInterface({ input: running.child.stdout }).on('line', async (line) => {
    if (!line.startsWith('step ')) return;
    if ((await atStep(JSON.parse(line.slice(5)))) === 'kill') running.child.kill('SIGKILL');
    else running.child.stdin.write('.');
  });
  return { ...running, ready: serving(running) };
}

/** Fills a workspace for `CHANGE`. */
export const SCENE =
  'echo old > changed; mkdir gone locked; echo old > gone/x; echo old > locked/x; echo old > turns; chmod 555 locked';
/** Makes each kind of change, and gives `NEW_TREE` in place of `OLD_TREE`. */
export const CHANGE =
  'echo new > changed; rm -r gone turns; mkdir turns; ln -s ../changed turns/link; echo new > locked/x; chmod 500 locked';

export const OLD_TREE = {
  changed: 'file 644 old\n',
  gone: 'folder 755',
  'gone/x': 'file 644 old\n',
  locked: 'folder 555',
  'locked/x': 'file 644 old\n',
  turns: 'file 644 old\n',
};
export const NEW_TREE = {
  changed: 'file 644 new\n',
  locked: 'folder 500',
  'locked/x': 'file 644 new\n',
  turns: 'folder 755',
  'turns/link': 'link ../changed',
};

/** The step at which every file is in place, and the apply is about to be recorded as done. */
export const isLastStep = ({ when, paths }: Step) => when === 'before' && paths[1]?.endsWith('.done');
