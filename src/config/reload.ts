import { isDeepStrictEqual } from 'node:util';
import { StartupError } from '../contract/errors.ts';
import { isJsonObject } from '../contract/fields.ts';
import { type Config, type Settings, SettingsSchema } from './schema.ts';

/** The sections that a reload applies. */
export const RELOADED = [
  'modules',
  'tools',
  'upstreams',
  'tool_options',
  'workflows',
  'auth',
  'policy',
  'approvals',
  'webhooks',
  'email',
  'slack',
  'network',
  'databases',
  'queries',
  'search',
  'models',
] as const satisfies readonly (keyof Settings)[];

const FIXED = Object.keys(SettingsSchema.properties).filter(
  (name) => name !== 'profiles' && !RELOADED.some((each) => each === name),
);

/** Reads the configuration again. Gives the one to run with, and the settings that differ from the start's but need a restart. */
export function reread(running: Config): { config: Config; needsRestart: string[] } {
  const { first, again } = running.readAgain();
  // An editor may empty a file before it writes it, and the defaults would drop every rule and key.
  if (again.isEmpty && !running.isEmpty)
    throw new StartupError(`${running.file} is empty. To run with no settings, restart the server.`);
  const config = { ...running, trusted: again.trusted, isEmpty: again.isEmpty, readPolicy: again.readPolicy };
  for (const name of RELOADED) Object.assign(config, { [name]: again[name] });
  return {
    config,
    needsRestart: FIXED.flatMap((name) => differences(name, Reflect.get(first, name), Reflect.get(again, name))),
  };
}

function differences(path: string, one: unknown, other: unknown): string[] {
  if (!isJsonObject(one) || !isJsonObject(other)) return isDeepStrictEqual(one, other) ? [] : [path];
  return Object.keys({ ...one, ...other }).flatMap((name) => differences(`${path}.${name}`, one[name], other[name]));
}
