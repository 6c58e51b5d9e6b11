import { hash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { isWithin } from '../guards/workspace/paths.ts';
import { child } from '../base/values.ts';

// The user's state directory holds every default data directory, under `workspaces`. Release 0.1.0 had one for all
// workspaces: the state directory itself. That one is used where it is, since settings and scripts name the files in it.

export const OWNER_FILE = 'workspace.json';
export const SERVER_FILE = 'server.json';

/** The workspace that a data directory belongs to, and how its server was last started. */
export interface Owner {
  /** Absent if the directory has been detached, or its record is damaged. */
  workspace?: string | undefined;
  /** The workspace as seen from the data directory, which stays true when the two are moved together. */
  relative?: string | undefined;
  started_in?: string | undefined;
  file?: string | undefined;
}

export interface DataDir {
  path: string;
  owner: Owner;
}

/** What a running server leaves in its data directory. */
export interface Announcement {
  url: string;
  pid: number;
  workspace: string;
  file?: string | undefined;
  profile?: string | undefined;
}

export function stateDirectory(): string {
  const paths = envPaths('toolbooth', { suffix: '' });
  // `log` is the one that env-paths puts in XDG_STATE_HOME.
  return resolve(process.platform === 'darwin' || process.platform === 'win32' ? paths.data : paths.log);
}

/** The one spelling of a folder, with links followed and the disk's own letter case. One that is absent stays as it is. */
export function canonical(folder: string): string {
  try {
    return realpathSync.native(folder);
  } catch {
    return resolve(folder);
  }
}

/** A name that a person can recognise, and that no other folder gets. */
export function nameFor(folder: string): string {
  const label = basename(folder)
    .replace(/[^\w-]+/g, '-')
    .replace(/^-|-$/g, '')
    .slice(0, 32);
  return `${label || 'folder'}-${hash('sha256', folder).slice(0, 12)}`;
}

/** Undefined if no workspace has claimed the directory. */
export function ownerOf(dataDir: string): Owner | undefined {
  try {
    const record: unknown = JSON.parse(readFileSync(join(dataDir, OWNER_FILE), 'utf8'));
    const [workspace, relative, startedIn, file] = ['workspace', 'relative', 'started_in', 'file']
      .map((name) => child(record, name))
      .map((value) => (typeof value === 'string' ? value : undefined));
    return { workspace, relative, started_in: startedIn, file };
  } catch (error) {
    return error instanceof SyntaxError ? {} : undefined;
  }
}

/** `workspace` is canonical. */
export function belongsTo({ path, owner }: DataDir, workspace: string): boolean {
  if (owner.workspace === undefined) return false;
  // The old path still counts when a link has been left in its place.
  return [owner.workspace, resolve(canonical(path), owner.relative ?? owner.workspace)]
    .map(canonical)
    .includes(workspace);
}

/** Undefined if the server has died, since anyone could be listening at its address now. */
export function announcementIn(dataDir: string): Announcement | undefined {
  try {
    const note: Announcement = JSON.parse(readFileSync(join(dataDir, SERVER_FILE), 'utf8'));
    process.kill(note.pid, 0);
    return note;
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder)
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function claimed(paths: readonly string[]): DataDir[] {
  return paths.flatMap((path) => {
    const owner = ownerOf(path);
    return owner === undefined ? [] : { path, owner };
  });
}

export function defaultDataDirs(): DataDir[] {
  const state = stateDirectory();
  return claimed([...entriesOf(join(state, 'workspaces')), state]);
}

/** Each file in this folder holds the path of a data directory that was named by `data_dir` or its flag. */
export function registryFolder(): string {
  return join(stateDirectory(), 'elsewhere');
}

export function registrations(): { file: string; path: string }[] {
  return entriesOf(registryFolder()).flatMap((file) => {
    try {
      return { file, path: readFileSync(file, 'utf8') || file };
    } catch {
      return [];
    }
  });
}

/** The data directories outside the state directory that this user's servers have run on. */
export function statedDataDirs(): DataDir[] {
  return claimed(registrations().map(({ path }) => path));
}

/** Whether the state directory holds what release 0.1.0 stored, and no workspace has taken that over. */
function hasUnclaimedRelease(): boolean {
  const state = stateDirectory();
  const signs = ['postgres', 'postgres.copied', 'admin.key', 'agent.key', 'audit.pem', 'commands'];
  return ownerOf(state) === undefined && signs.some((name) => existsSync(join(state, name)));
}

/** The directory that the workspace has, or else the one that its first start would claim. This writes nothing. */
export function defaultDataDir(given: string): string {
  const [workspace, state, all] = [canonical(given), stateDirectory(), defaultDataDirs()];
  const own = all.find(({ owner }) => owner.workspace === workspace) ?? all.find((each) => belongsTo(each, workspace));
  if (own !== undefined) return own.path;
  // A released server that is running says whose the directory is.
  if (hasUnclaimedRelease() && canonical(announcementIn(state)?.workspace ?? workspace) === workspace) return state;
  const usual = join(state, 'workspaces', nameFor(workspace));
  // The usual name is taken if an earlier workspace at this path has moved away with it.
  for (let count = 1; ; count++) {
    const path = count === 1 ? usual : `${usual}-${count}`;
    if (!all.some((each) => each.path === path)) return path;
  }
}

/** What must be closed to a workspace's tools so that they reach no data directory of another. */
export function foreignDataDirs(given: string): string[] {
  const workspace = canonical(given);
  // A workspace further down in such a directory cannot reach the files at its top.
  const isAbove = (path: string): boolean => path !== workspace && isWithin(workspace, path);
  return [stateDirectory(), ...statedDataDirs().flatMap(({ path }) => (isAbove(path) ? [] : path))];
}

/** The default data directories of the servers whose commands could have written in this folder. */
export function dataDirsOver(folder: string): string[] {
  const inner = canonical(folder);
  const over = defaultDataDirs().filter(({ owner }) => owner.workspace && isWithin(inner, owner.workspace));
  return [...new Set([defaultDataDir(folder), ...over.map(({ path }) => path)])];
}
