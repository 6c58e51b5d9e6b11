import { dirname, relative } from 'node:path';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { Capture } from './capture.ts';
import { SystemView } from './mounts.ts';
import { nodeRuntime, pythonRuntime } from './programs.ts';
import { Bubblewrap } from './sandbox.ts';
import type { ShellSettings } from './settings.ts';

interface ProbeParts {
  settings: ShellSettings;
  workspace: WorkspaceGuard;
  roots: readonly string[];
}

/** What commands see of the machine. */
export interface Setting {
  python: string | undefined;
  path: string[];
  view: SystemView | undefined;
}

const PROBE_MS = 20_000;

/**
 * Runs a trial command in bubblewrap, and throws the reason if the sandbox does not work here. `limits` are the words that
 * go before every confined command.
 */
export async function probeSandbox(
  { workspace, settings }: Omit<ProbeParts, 'roots'>,
  program: string | undefined,
  limits: readonly string[],
): Promise<Bubblewrap> {
  if (process.platform !== 'linux') throw new Error('it needs Linux');
  if (workspace.root === '/') throw new Error('the workspace is the whole machine');
  if (program === undefined) throw new Error('bubblewrap is not installed');
  const sandbox = await Bubblewrap.at(program, settings.memory_mb * 2 ** 20);
  const said = new Capture(1000);
  const hear = (bytes: Buffer): void => said.add(bytes);
  const argv = [...limits, '/bin/sh', '-c', '! test -w .'];
  const { code } = await sandbox.run(
    { argv, cwd: workspace.root, env: {}, output: [hear, hear], extra: [], mkfifo: undefined },
    {
      view: new SystemView(workspace, settings.mounts),
      root: workspace.root,
      masks: [],
      protection: undefined,
      network: false,
    },
    AbortSignal.timeout(PROBE_MS),
  );
  if (code !== 0) throw new Error(said.text().trim().replace(/\.$/, '') || 'bubblewrap failed a trial');
  return sandbox;
}

/** Finds where Python, Node and ripgrep really are, and which folders of the server's `path` a command can use. */
export async function probeSetting(
  { workspace, settings, roots }: ProbeParts,
  path: readonly string[],
  namedPython: string | undefined,
  isConfined: boolean,
): Promise<Setting> {
  const python = namedPython === undefined ? undefined : await pythonRuntime(namedPython, roots);
  const runtimes = python ? [python, nodeRuntime()] : [nodeRuntime()];
  // Models reach for ripgrep, and the server has one.
  const ripgrep = await import('@vscode/ripgrep').then(
    ({ rgPath }) => [dirname(rgPath)],
    () => [],
  );
  const further = [...ripgrep, ...runtimes.flatMap(({ folders }) => folders)];
  const view = isConfined ? new SystemView(workspace, settings.mounts, further) : undefined;
  const visible = path.filter((folder) => view?.shows(folder) ?? true);
  const own = runtimes.map(({ executable }) => dirname(executable)).filter((folder) => !visible.includes(folder));
  const isOutside = (folder: string): boolean => relative(workspace.root, folder).startsWith('..');
  return { python: python?.executable, path: [...own.filter(isOutside), ...visible, ...ripgrep], view };
}
