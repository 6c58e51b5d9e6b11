import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { isWithin, routeOf } from '../workspace/paths.ts';

const USUAL_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];

/** Whether a tool could have changed what a path leads to. */
export function touchesWorkspace(path: string, ...roots: string[]): boolean {
  const { links, end } = routeOf(path);
  return [...links, end].some((stop) => roots.some((root) => isWithin(stop, root)));
}

/** The server's PATH, less the folders where a tool could plant a program. */
export function trustedPath(roots: readonly string[]): string[] {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return [
    ...new Set([
      ...folders.filter((folder) => isAbsolute(folder) && !touchesWorkspace(folder, ...roots)),
      ...USUAL_PATH,
    ]),
  ];
}

export function findProgram(name: string, folders: readonly string[]): string | undefined {
  const file = process.platform === 'win32' && !/\.exe$/i.test(name) ? `${name}.exe` : name;
  return (isAbsolute(file) ? [file] : folders.map((folder) => join(folder, file))).find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return statSync(path).isFile();
    } catch {
      return false;
    }
  });
}

/** A runtime that may live outside the system's folders, as under nvm, pyenv or a virtual environment. */
export interface Interpreter {
  executable: string;
  /** What it needs to see. Never a whole prefix, which may be a home directory. */
  folders: string[];
}

export function nodeRuntime(): Interpreter {
  const prefix = dirname(dirname(process.execPath));
  const isInstalled = existsSync(join(prefix, 'lib/node_modules'));
  return { executable: process.execPath, folders: isInstalled ? partsOf(prefix) : [process.execPath] };
}

const WHERE = 'import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep="\\n")';

/** Asks the interpreter where it really is, since the name may be a shim. One in the workspace never runs unconfined. */
export async function pythonRuntime(named: string, roots: readonly string[]): Promise<Interpreter> {
  if (touchesWorkspace(named, ...roots)) return { executable: named, folders: [] };
  const answer = await promisify(execFile)(named, ['-I', '-c', WHERE], { cwd: '/', timeout: 10_000 }).catch(() => {});
  const [executable = named, ...prefixes] = answer?.stdout.split(/\r?\n/).filter(Boolean) ?? [];
  return { executable, folders: [...new Set(prefixes)].flatMap(partsOf) };
}

function partsOf(prefix: string): string[] {
  return ['bin', 'lib', 'lib64', 'pyvenv.cfg'].map((part) => join(prefix, part)).filter(existsSync);
}
