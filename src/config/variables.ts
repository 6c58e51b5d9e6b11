import { isJsonObject } from '../contract/fields.ts';
import type { Fault, Path } from '../schema/faults.ts';
import { mapValues } from '../base/values.ts';
import { emptyLimits } from './empty-limits.ts';

const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?/g;

/**
 * Fills in `${NAME}` and `${NAME:-fallback}` in every string. `$${` is a plain `${`. An empty variable counts as unset:
 * taken as it is, it could turn a shared database into the embedded one.
 */
export function fillVariables(value: unknown, env: NodeJS.ProcessEnv, faults: Fault[], path: Path = []): unknown {
  if (Array.isArray(value)) return value.map((item, at) => fillVariables(item, env, faults, [...path, at]));
  if (isJsonObject(value)) return mapValues(value, (item, name) => fillVariables(item, env, faults, [...path, name]));
  if (typeof value !== 'string') return value;
  const filled = value.replace(REFERENCE, (reference, name: string | undefined, fallback: string | undefined) => {
    if (reference === '$${') return '${';
    const found = name === undefined ? undefined : env[name] || fallback;
    const problem =
      name === undefined
        ? 'write a variable as ${NAME} or ${NAME:-fallback}, and a plain ${ as $${'
        : `the environment variable ${name} is not set, or is empty`;
    if (found === undefined) faults.push({ path, problem });
    return found ?? reference;
  });
  if (filled === value) return value;
  // What the file itself leaves empty is found before this. What a variable leaves empty can only be seen now.
  for (const { path: at, problem } of emptyLimits(filled, path))
    faults.push({ path: at, problem: `with its variables filled in, it ${problem}` });
  return filled;
}

/** The names of the variables that `fillVariables` would read. */
export function variablesIn(value: unknown): string[] {
  if (typeof value === 'string') return [...value.matchAll(REFERENCE)].flatMap(([, name]) => name ?? []);
  return typeof value === 'object' && value !== null ? [...new Set(Object.values(value).flatMap(variablesIn))] : [];
}
