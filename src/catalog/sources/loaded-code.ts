import { hash } from 'node:crypto';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { PACKAGE_ROOT } from '../../base/package.ts';
import { createLoader } from './modules.ts';

const OWN_FILES = ['dist', 'src', 'migrations', 'package-lock.json', 'tsconfig.json', 'tsconfig.build.json'];
/** In any folder above some code, these decide what its imports mean, or what `npm start` runs. */
const RESOLUTION_FILES = ['node_modules', 'package.json', '.npmrc'];
const EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.tsx', '.jsx', '.mts', '.cts', '.mtsx', '.ctsx', '.json', '.node'];
// It also matches in comments and strings, which only protects more than is needed.
const SPECIFIER = /\b(?:from|import|require)\s*\(?\s*(['"`])([^'"`\n]+)\1/g;
const SCRIPT = /\.(?:[cm]?[jt]sx?|py|rb|php|pl|sh)$/i;

interface Program {
  command?: string;
  args: readonly string[];
  cwd: string;
}

export interface LoadedCode {
  /** All that could change what runs: the candidates, this package, and the files that decide what an import means. */
  paths: string[];
  /** The entries, the scripts of programs, the files that those import, and the absent files that an import would find first. */
  candidates: string[];
  /** The SHA-256 of each file among those, by its real path. Packages in `node_modules` are left out. */
  sources: Map<string, string>;
}

/** Follows the imports of `entries` and of the scripts of `programs`, without running any. */
export async function loadedCode(entries: readonly string[], programs: readonly Program[] = []): Promise<LoadedCode> {
  const paths = new Set(OWN_FILES.map((name) => join(PACKAGE_ROOT, name)));
  addResolutionFiles(PACKAGE_ROOT, paths);
  const [files, visited, sources] = [new Set<string>(), new Set<string>(), new Map<string, string>()];
  const visit = (path: string): void => {
    paths.add(path);
    visited.add(path);
    if (kindOf(path) === 'file') files.add(realpathSync(path));
  };
  entries.forEach(visit);
  for (const { command, args, cwd } of programs) {
    if (command === undefined) continue;
    addResolutionFiles(cwd, paths);
    if (/[\\/]/.test(command)) paths.add(resolve(cwd, command));
    for (const word of [command, ...args])
      if (SCRIPT.test(word) && kindOf(resolve(cwd, word))) visit(resolve(cwd, word));
  }
  let loader: Awaited<ReturnType<typeof createLoader>> | undefined;
  // A Set's iteration takes in what is added meanwhile.
  for (const file of files) {
    paths.add(file);
    addResolutionFiles(dirname(file), paths);
    if (
      file.includes(`${sep}node_modules${sep}`) ||
      OWN_FILES.some((own) => file.startsWith(join(PACKAGE_ROOT, own, sep)))
    )
      continue;
    const text = readFileSync(file, 'utf8');
    sources.set(file, hash('sha256', text));
    for (const [, , specifier = ''] of text.matchAll(SPECIFIER)) {
      if (specifier.startsWith('.') || isAbsolute(specifier)) {
        candidates(resolve(dirname(file), specifier)).forEach(visit);
        continue;
      }
      // A package may be a link to a folder outside `node_modules`, as in a monorepo.
      loader ??= await createLoader();
      const found = loader.esmResolve(specifier, { parentURL: pathToFileURL(file), try: true });
      if (found?.startsWith('file:')) visit(fileURLToPath(found));
    }
  }
  return { paths: [...paths], candidates: [...visited], sources };
}

function candidates(path: string): string[] {
  const stem = path.replace(/\.[cm]?jsx?$/, '');
  const siblings = [...new Set([path, stem])].flatMap((base) => EXTENSIONS.map((extension) => base + extension));
  if (kindOf(path) !== 'folder') return [path, ...siblings];
  return [...siblings, join(path, 'package.json'), ...EXTENSIONS.map((extension) => join(path, `index${extension}`))];
}

function addResolutionFiles(folder: string, paths: Set<string>): void {
  for (const name of RESOLUTION_FILES) paths.add(join(folder, name));
  if (dirname(folder) !== folder) addResolutionFiles(dirname(folder), paths);
}

function kindOf(path: string): 'file' | 'folder' | undefined {
  try {
    const entry = statSync(path);
    return entry.isDirectory() ? 'folder' : entry.isFile() ? 'file' : undefined;
  } catch {
    return undefined;
  }
}
