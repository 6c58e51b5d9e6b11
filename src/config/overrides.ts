import type { JsonObject } from '../contract/fields.ts';
import { databaseUrlFromFile } from './secret-file.ts';

export interface Flags {
  config?: string;
  profile?: string;
  host?: string;
  port?: string;
  workspace?: string;
  dataDir?: string;
  drafts?: boolean;
}

/** One setting from a flag or the environment. */
export interface Override {
  /** The flag or variable, for messages. */
  source: string;
  path: readonly string[];
  value: string;
}

const OVERRIDES: readonly { path: readonly string[]; variable: string; flag?: readonly [keyof Flags, string] }[] = [
  { path: ['server', 'host'], variable: 'HOST', flag: ['host', '--host'] },
  { path: ['server', 'port'], variable: 'PORT', flag: ['port', '--port'] },
  { path: ['workspace'], variable: 'TOOLBOOTH_WORKSPACE', flag: ['workspace', '--workspace'] },
  { path: ['data_dir'], variable: 'TOOLBOOTH_DATA_DIR', flag: ['dataDir', '--data-dir'] },
  { path: ['drafts', 'enabled'], variable: 'TOOLBOOTH_DRAFTS', flag: ['drafts', '--drafts'] },
  { path: ['database', 'url'], variable: 'DATABASE_URL' },
  { path: ['shell', 'sandbox'], variable: 'TOOLBOOTH_SANDBOX' },
];

/** A flag beats the environment. An empty one is as good as absent, which is how compose files pass an unset one. */
export function findOverrides(flags: Flags, env: NodeJS.ProcessEnv): Override[] {
  const url = databaseUrlFromFile(env);
  const filed = url === undefined ? [] : [{ source: 'DATABASE_URL_FILE', path: ['database', 'url'], value: url }];
  const stated = OVERRIDES.flatMap(({ path, variable, flag }) => {
    const [flagged, set] = [flag && flags[flag[0]], env[variable]];
    if (flag && flagged) return { source: flag[1], path, value: String(flagged) };
    return set ? { source: variable, path, value: set } : [];
  });
  return [...stated, ...filed];
}

export function asSettings({ path: [name = '', inner], value }: Override): JsonObject {
  return { [name]: inner === undefined ? value : { [inner]: value } };
}
