import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, linkSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { codeOf, messageOf, StartupError } from '../contract/errors.ts';
import { isWithin, statOf } from '../guards/workspace/paths.ts';
import {
  announcementIn,
  belongsTo,
  canonical,
  defaultDataDir,
  defaultDataDirs,
  nameFor,
  OWNER_FILE,
  type Owner,
  ownerOf,
  registrations,
  registryFolder,
  stateDirectory,
} from './data-dirs.ts';
import type { Config } from './schema.ts';

const PROBE_MS = 3000;
const MOST_SUGGESTIONS = 3;

/**
 * Makes the data directory the workspace's own, before a server uses it. Otherwise one project's approvals and grants
 * would run another's tools. It gives the configuration with the directory that it got. `say` hears what the user must know.
 */
export async function claimDataDir(config: Config, say: (notice: string) => void): Promise<Config> {
  const { data_dir: path, dataDirIsDefault, database } = config;
  const workspace = canonical(config.workspace);
  // The start is about to be refused for this, and a mistyped workspace must not take anything over.
  if (!statOf(workspace)?.isDirectory() || isWithin(workspace, canonical(path))) return config;
  const [owner, isEmbedded] = [ownerOf(path), database.url === undefined];
  const record = { ...ownership(path, workspace), started_in: canonical(process.cwd()), file: config.file };

  if (owner !== undefined && !belongsTo({ path, owner }, workspace)) {
    // Another workspace has claimed it since the configuration was loaded.
    if (dataDirIsDefault) return claimDataDir({ ...config, data_dir: defaultDataDir(workspace) }, say);
    // With PostgreSQL the directory holds only keys, which replicas share.
    if (!isEmbedded) return config;
    throw new StartupError(
      `The data directory ${path} belongs to ${owner.workspace ? `the workspace ${owner.workspace}` : 'another workspace'}, ` +
        `whose approvals and grants must not apply to ${workspace}. Choose another with --data-dir. ` +
        `If this is the same project in a new place, run: ${attachCommand(path, workspace)}`,
    );
  }

  const isTakeOver = owner === undefined && dataDirIsDefault && path === stateDirectory();
  const isFirst = owner === undefined;
  try {
    if (!isFirst) {
      if (JSON.stringify(owner) !== JSON.stringify(record)) writeOwner(path, record, 'replace');
    } else if (isTakeOver || isEmbedded) await whileUnused(path, () => writeOwner(path, record, 'create'));
    else writeOwner(path, record, 'create');
  } catch (error) {
    if (isFirst && ownerOf(path)?.workspace !== undefined) return claimDataDir(config, say);
    if (error instanceof StartupError) throw error;
    // A server on PostgreSQL may have no disk to write to. Where nothing can be written, the next step says so.
    if (!isTakeOver && !(isFirst && isEmbedded && existsSync(join(path, 'postgres')))) return config;
    throw new StartupError(`Cannot write ${join(path, OWNER_FILE)}: ${messageOf(error)}.`);
  }
  register(path);
  if (isTakeOver) {
    say(
      `Each workspace now has its own data directory. ${workspace} has taken over ${path}, with the calls, grants and keys ` +
        `in it. If those are another project's, stop this server and run in that project: ${attachCommand(path)}`,
    );
  } else if (isFirst && dataDirIsDefault) suggestEarlierData(workspace, say);
  return config;
}

/** Gives a data directory to a workspace. A default one takes the place of any that the workspace had, which this gives. */
export async function attachDataDir(path: string, given: string): Promise<string[]> {
  const workspace = canonical(given);
  if (!statOf(workspace)?.isDirectory()) throw new StartupError(`The workspace ${workspace} is not a folder.`);
  if (![OWNER_FILE, 'postgres', 'admin.key'].some((name) => existsSync(join(path, name))))
    throw new StartupError(`${path} is not a data directory.`);
  const [real, state] = [canonical(path), canonical(stateDirectory())];
  const isDefault = real === state || isWithin(real, join(state, 'workspaces'));
  const former = defaultDataDirs().filter(
    (each) => isDefault && belongsTo(each, workspace) && canonical(each.path) !== real,
  );
  await whileUnused(path, async () => {
    // In this order, a crash in between never leaves the workspace with two.
    for (const each of former) await whileUnused(each.path, () => writeOwner(each.path, {}, 'replace'));
    writeOwner(path, ownership(path, workspace), 'replace');
  });
  register(path);
  return former.map((each) => each.path);
}

function ownership(dataDir: string, workspace: string): Owner {
  return { workspace, relative: relative(canonical(dataDir), workspace) };
}

function attachCommand(dataDir: string, workspace?: string): string {
  const word = (text: string): string => (/^[\w/.:\\-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
  return `toolbooth db attach ${word(dataDir)}${workspace === undefined ? '' : ` --workspace ${word(workspace)}`}`;
}

/** The record appears whole or not at all, so a crash leaves the directory with its old owner or its new one. */
function writeOwner(dataDir: string, owner: Owner, how: 'create' | 'replace'): void {
  const file = join(dataDir, OWNER_FILE);
  const draft = `${file}.${randomBytes(6).toString('hex')}`;
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  try {
    writeFileSync(draft, `${JSON.stringify(owner, null, 2)}\n`, { mode: 0o600, flush: true });
    // A link fails if another start got here first.
    (how === 'create' ? linkSync : renameSync)(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Does the work with the embedded database locked, and refuses if any server is running on the directory. */
async function whileUnused(dataDir: string, work: () => unknown): Promise<void> {
  const inUse = (who: string): StartupError =>
    new StartupError(
      `Another Toolbooth is using the data directory ${dataDir}${who}. Stop it first, so that the directory can be given to one workspace.`,
    );
  // A server on PostgreSQL holds no lock. A process id may have been reused, so the address must answer too.
  const server = announcementIn(dataDir);
  if (server !== undefined && (await mayBeListening(server.url))) throw inUse(` (process ${server.pid})`);
  const lock = join(dataDir, 'lock');
  const descriptor = existsSync(lock) ? openSync(lock, 'a') : undefined;
  try {
    if (descriptor !== undefined && !(await import('fs-native-extensions')).tryLock(descriptor)) throw inUse('');
    await work();
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function mayBeListening(url: string): Promise<boolean> {
  return fetch(`${url}/health`, { method: 'HEAD', redirect: 'manual', signal: AbortSignal.timeout(PROBE_MS) }).then(
    () => true,
    (error: unknown) => !(error instanceof Error && codeOf(error.cause) === 'ECONNREFUSED'),
  );
}

/** Notes a directory that lies outside the state directory, so that other workspaces can close it to their tools. */
function register(dataDir: string): void {
  const path = canonical(dataDir);
  if (isWithin(path, canonical(stateDirectory()))) return;
  try {
    const known = registrations();
    for (const each of known) if (!existsSync(each.path)) rmSync(each.file, { force: true });
    if (known.some((each) => each.path === path)) return;
    mkdirSync(registryFolder(), { recursive: true, mode: 0o700 });
    writeFileSync(join(registryFolder(), nameFor(path)), path, { mode: 0o600 });
  } catch {
    // A service's user often has no home to write to, and then no other workspace either.
  }
}

/** A workspace that starts empty may have been moved, or its released data may have gone to another. */
function suggestEarlierData(workspace: string, say: (notice: string) => void): void {
  const isLeft = (owner: Owner): boolean => owner.workspace !== undefined && !existsSync(owner.workspace);
  const lines = defaultDataDirs()
    .filter(({ path, owner }) => isLeft(owner) || (path === stateDirectory() && owner.workspace !== undefined))
    .map((each) => ({ ...each, used: statOf(each.path)?.mtimeMs ?? 0 }))
    .sort((one, other) => other.used - one.used)
    .slice(0, MOST_SUGGESTIONS)
    .map(({ path, owner }) => `\n  For the data of ${owner.workspace}: ${attachCommand(path, workspace)}`);
  if (lines.length > 0)
    say(
      `${workspace} has a new, empty data directory. If it should have an earlier one, stop this server.${lines.join('')}`,
    );
}
