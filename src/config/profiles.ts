import { StartupError } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { type Fault, formatPath } from '../schema/faults.ts';
import type { Validator } from '../schema/validator.ts';
import { objectOf } from '../base/values.ts';
import { quote } from '../base/text/cut.ts';
import { emptyLimits } from './empty-limits.ts';
import { inLongForm, nameIn, overlay } from './overlay.ts';

/** The settings with the chosen profile laid over them, and the faults of all the profiles' own shapes. */
export function applyProfile(
  stated: JsonObject,
  chosen: string | undefined,
  validator: Validator,
): { settings: JsonObject; faults: Fault[] } {
  const { [nameIn(stated, 'profiles') ?? 'profiles']: given, ...base } = stated;
  const profiles = objectOf(given);
  const name = chosen && nameIn(profiles, chosen);
  if (chosen !== undefined && name === undefined) {
    const known = Object.keys(profiles).join(', ') || 'none';
    throw new StartupError(`There is no profile named ${quote(chosen)}. The configuration has: ${known}.`);
  }
  const faults: Fault[] = [];
  if (given != null && !isJsonObject(given))
    faults.push({ path: ['profiles'], problem: 'expected a mapping of names' });
  for (const [each, profile] of Object.entries(profiles)) {
    const within = (fault: Fault): Fault => ({ ...fault, path: ['profiles', each, ...fault.path] });
    if (profile !== null && (!isJsonObject(profile) || nameIn(profile, 'profiles') !== undefined)) {
      faults.push(within({ path: [], problem: 'expected a mapping of settings, with no profiles of its own' }));
    } else if (each !== name) {
      // Its variables need not be set, so a value that has one cannot be judged.
      const checked = validator.normalise(inLongForm(objectOf(profile)), { maxDepth: 64, anyCase: true });
      const hasVariable = ({ got }: Fault): boolean => typeof got?.value === 'string' && got.value.includes('${');
      // An empty key has a fault of its own, which says more.
      const empty = emptyLimits(profile ?? {}).map(({ path }) => formatPath(path));
      const isNew = (fault: Fault): boolean => !hasVariable(fault) && !empty.includes(formatPath(fault.path));
      if (!checked.ok) faults.push(...checked.faults.filter(isNew).map(within));
    }
  }
  return { settings: overlay(inLongForm(base), inLongForm(objectOf(name && profiles[name]))), faults };
}
