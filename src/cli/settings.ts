import { dirname, resolve } from 'node:path';
import { announcementIn, belongsTo, canonical, type DataDir, defaultDataDirs, ownerOf } from '../config/data-dirs.ts';
import { findDefaultFile, readConfigFile } from '../config/file.ts';
import { loadConfig } from '../config/load.ts';
import type { Flags } from '../config/overrides.ts';
import type { Config } from '../config/schema.ts';
import { isWithin } from '../guards/workspace/paths.ts';
import { CommandError } from './exit.ts';
import { findAnnounced, isStartedHere } from './local.ts';
import type { JsonFlag } from './terminal/output.ts';

export interface LocalFlags extends Flags, JsonFlag {}

export function namesWorkspace(flags: Flags): boolean {
  return Boolean(flags.workspace || process.env.TOOLBOOTH_WORKSPACE);
}

/** The configuration as `serve` would read it with these flags. */
export function statedConfig(flags: Flags): Config {
  return loadConfig({ cwd: process.cwd(), env: process.env, flags });
}

const isRunning = ({ path }: DataDir): boolean => announcementIn(path) !== undefined;

/** The configuration of the workspace that a server was given, if it is the only one that fits. */
function configOfOnly(found: readonly DataDir[], flags: Flags): Config | undefined {
  const [workspace, ...others] = found.flatMap(({ owner }) => owner.workspace ?? []);
  if (others.length === 0) return workspace === undefined ? undefined : statedConfig({ ...flags, workspace });
  throw new CommandError(
    'usage',
    `Servers for several workspaces were started from here: ${[workspace, ...others].join(', ')}.\n` +
      'Name one with --workspace or TOOLBOOTH_WORKSPACE.',
  );
}

/** The data directories that a command could mean in place of the configuration's own. */
function alternatives(config: Config, flags: Flags): DataDir[] {
  return config.dataDirIsDefault && !namesWorkspace(flags) && !findAnnounced(config) ? defaultDataDirs() : [];
}

/** As `statedConfig`, but for the workspace of a running server that was started from here with `--workspace`. */
export function runningConfig(flags: Flags): Config {
  const config = statedConfig(flags);
  const started = alternatives(config, flags).filter(({ owner }) => isStartedHere(owner, config));
  return configOfOnly(started.filter(isRunning), flags) ?? config;
}

/** As `runningConfig`, but such a server also counts when it has stopped, unless this workspace has data of its own. */
export function localConfig(flags: Flags): Config {
  const config = runningConfig(flags);
  if (ownerOf(config.data_dir) !== undefined) return config;
  const started = alternatives(config, flags).filter(({ owner }) => isStartedHere(owner, config));
  return configOfOnly(started, flags) ?? config;
}

/** A folder that is no project itself stands for the nearest workspace around it that has a server running. */
function orEnclosing(config: Config, flags: Flags): Config {
  if (config.file !== undefined || ownerOf(config.data_dir) !== undefined) return config;
  const here = canonical(config.workspace);
  const around = alternatives(config, flags)
    .filter((each) => each.owner.workspace && isWithin(here, each.owner.workspace) && isRunning(each))
    .sort((one, other) => (other.owner.workspace?.length ?? 0) - (one.owner.workspace?.length ?? 0));
  return configOfOnly(around.slice(0, 1), flags) ?? config;
}

/**
 * Enough to find the local server. The file may name variables that only that server's shell has, or be half edited,
 * so its faults count only if no server is running from it.
 */
export function configToFind(flags: Flags): Config {
  try {
    return orEnclosing(localConfig(flags), flags);
  } catch (error) {
    const [cwd, { env }] = [process.cwd(), process];
    if (env.DATABASE_URL_FILE) {
      // A command that asks the server needs no database, and often has no right to this file.
      delete env.DATABASE_URL_FILE;
      return configToFind(flags);
    }
    const named = flags.config || env.TOOLBOOTH_CONFIG;
    const file = named ? resolve(named) : findDefaultFile(cwd);
    if (file === undefined || error instanceof CommandError) throw error;
    const bare = (inCode: { data_dir?: string }): Config =>
      loadConfig({ cwd, env, flags: { dataDir: flags.dataDir, workspace: flags.workspace }, inCode });
    const stated = flags.dataDir || env.TOOLBOOTH_DATA_DIR ? undefined : readConfigFile(file).data_dir;
    const plain = bare(typeof stated === 'string' ? { data_dir: resolve(dirname(file), stated) } : {});
    if (findAnnounced(plain)?.file === file) return plain;
    const [running, ...others] = (plain.dataDirIsDefault ? defaultDataDirs() : [])
      .filter((each) => !namesWorkspace(flags) || belongsTo(each, canonical(plain.workspace)))
      .filter(({ path }) => announcementIn(path)?.file === file);
    if (running === undefined || others.length > 0) throw error;
    return bare({ data_dir: running.path });
  }
}
