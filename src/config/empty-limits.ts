import { isJsonObject } from '../contract/fields.ts';
import { mayBeEmpty } from '../contract/settings.ts';
import { emptyFaults, nameAmong } from '../schema/empty.ts';
import type { Fault, Path } from '../schema/faults.ts';
import { itemShapes, memberShapes, type Shape } from '../schema/shapes.ts';
import { validatorFor } from '../schema/validator.ts';
import { child, objectOf } from '../base/values.ts';
import { nameIn } from './overlay.ts';
import { SettingsSchema } from './schema.ts';

const SETTINGS = validatorFor(SettingsSchema).shapes;

/**
 * A bare `when:` is what remains when its condition is commented out, and taken as absent it would match every call.
 * This finds such keys in the settings and all their profiles, or in the part of the settings that stands at `path`.
 */
export function emptyLimits(value: unknown, path: Path = []): Fault[] {
  const faults = emptyFaults(value, path.reduce(shapesAt, SETTINGS), { path, mayBeEmpty });
  if (path.length > 0 || !isJsonObject(value)) return faults;
  const inProfiles = Object.entries(objectOf(child(value, nameIn(value, 'profiles') ?? 'profiles'))).flatMap(
    ([name, profile]) =>
      emptyFaults(objectOf(profile), SETTINGS, { mayBeEmpty, isOverlay: true }).map((fault) => ({
        ...fault,
        path: ['profiles', name, ...fault.path],
      })),
  );
  return [...faults, ...inProfiles];
}

function shapesAt(shapes: readonly Shape[], step: string | number): readonly Shape[] {
  if (typeof step === 'number') return itemShapes(shapes, step);
  return memberShapes(shapes, nameAmong(shapes, step) ?? step) ?? [];
}
