import { rmSync, writeFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isLoopback } from '../base/loopback.ts';
import {
  type Announcement,
  announcementIn,
  belongsTo,
  canonical,
  defaultDataDirs,
  type Owner,
  SERVER_FILE,
  stateDirectory,
  statedDataDirs,
} from '../config/data-dirs.ts';
import type { Config } from '../config/schema.ts';
import { StartupError } from '../contract/errors.ts';
import { child } from '../base/values.ts';

/** A server on this machine. */
export interface Local {
  url: string;
  /** Unknown for one that uses another data directory. */
  workspace?: string;
  file?: string | undefined;
  profile?: string | undefined;
}

const PROBE_MS = 3000;

const noteOf = ({ data_dir: dataDir }: Config): string => join(dataDir, SERVER_FILE);

export function overLoopback(url: string): string {
  return url.replace('//0.0.0.0', '//127.0.0.1').replace('//[::]', '//[::1]');
}

/** Leaves word of where this process listens, for as long as it lives. */
export function announce(config: Config, url: string): void {
  const { workspace, file, profile } = config;
  const note = JSON.stringify({ url: overLoopback(url), workspace, file, profile, pid: process.pid });
  try {
    mkdirSync(config.data_dir, { recursive: true, mode: 0o700 });
    writeFileSync(noteOf(config), note, { mode: 0o600 });
    process.once('exit', () => findAnnounced(config)?.pid === process.pid && rmSync(noteOf(config)));
  } catch {
    // A server on PostgreSQL with keys from the environment may have no disk to write to.
  }
}

/**
 * The server that uses this data directory, or else one on the configured port. If that one is known to be another
 * workspace's, it counts only for a caller who brings a key, since in local mode it would take anyone for its agent.
 */
export async function findLocal(config: Config, hasKey: boolean): Promise<Local | undefined> {
  const note = findAnnounced(config);
  if (note !== undefined && (await isToolbooth(note.url))) return note;
  const { host, port } = config.server;
  const url = overLoopback(`http://${host.includes(':') ? `[${host}]` : host}:${port}`);
  if (port === 0 || !isLoopback(new URL(url).hostname) || (!hasKey && neighbourOnPort(config))) return undefined;
  return (await isToolbooth(url)) ? { url } : undefined;
}

export function findAnnounced(config: Config): Announcement | undefined {
  return announcementIn(config.data_dir);
}

/** Whether a server was last started in the current folder, or from the same configuration file. */
export function isStartedHere({ started_in: folder, file }: Owner, config: Config): boolean {
  if (folder === canonical(process.cwd())) return true;
  return file !== undefined && config.file !== undefined && canonical(file) === canonical(config.file);
}

/** This user's running servers that work in another workspace. */
export function neighbours(config: Config): Announcement[] {
  const workspace = canonical(config.workspace);
  const others = [...defaultDataDirs(), ...statedDataDirs()].filter((each) => !belongsTo(each, workspace));
  // A released server has claimed nothing, and runs on the state directory itself.
  return [...new Set([...others.map(({ path }) => path), stateDirectory()])]
    .flatMap((path) => announcementIn(path) ?? [])
    .filter((server) => canonical(server.workspace) !== workspace);
}

export function neighbourOnPort(config: Config): Announcement | undefined {
  return neighbours(config).find(({ url }) => Number(URL.parse(url)?.port || 80) === config.server.port);
}

export function isDataDirInUse(error: unknown): boolean {
  return error instanceof StartupError && error.message.startsWith('Another Toolbooth');
}

async function isToolbooth(url: string): Promise<boolean> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(PROBE_MS), redirect: 'manual' });
    return child(await response.json(), 'name') === 'toolbooth';
  } catch {
    return false;
  }
}
