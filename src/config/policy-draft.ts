import { secrecyOf } from '../base/text/secret-signs.ts';
import { child, objectOf } from '../base/values.ts';
import { messageOf, RequestError, StartupError } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { PolicySchema } from '../contract/policy.ts';
import { type Fault, MAX_FAULTS } from '../schema/faults.ts';
import { invalid } from '../schema/validator.ts';
import { parseConfig } from './file.ts';
import { nameIn, overlay } from './overlay.ts';
import { fillVariables, variablesIn } from './variables.ts';

/** How the server reads its own file. */
export interface Reading {
  env: NodeJS.ProcessEnv;
  profile: string | undefined;
  /** The settings of that file, before their variables are filled in. */
  stated: JsonObject;
}

const part = (settings: unknown, name: string): unknown => child(settings, nameIn(objectOf(settings), name) ?? name);

/** Undefined if neither the settings nor their profile has a policy. */
function policyIn(settings: JsonObject, profile: string | undefined): JsonObject | undefined {
  const layers = [settings, profile && part(part(settings, 'profiles'), profile)].map((each) => part(each, 'policy'));
  const stated = layers.filter((policy) => policy !== undefined).map((policy) => ({ policy }));
  return stated.length > 0 ? stated.reduce<JsonObject>(overlay, {}) : undefined;
}

/**
 * A replay quotes its rules, and its counts tell whether a condition held. So whoever may ask for one could learn any variable
 * that it reads. The policy in force is in the audit log already, and a short number is a limit and no credential.
 */
function mayRead(name: string, { env, stated, profile }: Reading): boolean {
  if (!env[name] || variablesIn(policyIn(stated, profile)).includes(name)) return true;
  return /^-?\d{1,9}(?:\.\d{1,9})?$/.test(env[name]) && secrecyOf(name) === undefined;
}

/** Reads a whole configuration, or only its `policy` section, and gives that section with its profile and variables applied. */
export function readPolicyDraft(text: string, reading: Reading): JsonObject {
  let settings: JsonObject;
  try {
    settings = parseConfig(text, 'The draft');
  } catch (error) {
    throw error instanceof StartupError ? new RequestError('invalid_request', messageOf(error)) : error;
  }
  const isSection = Object.keys(PolicySchema.properties).some((name) => nameIn(settings, name) !== undefined);
  const draft =
    isSection && part(settings, 'policy') === undefined ? { policy: settings } : policyIn(settings, reading.profile);
  if (draft === undefined)
    throw new RequestError('invalid_request', 'The draft holds no policy. Write one, such as "preset: paranoid".');
  const closed = variablesIn(draft).filter((name) => !mayRead(name, reading));
  if (closed.length > 0) {
    throw new RequestError(
      'invalid_request',
      `A replay could give away the environment variable ${closed.join(' and ')}. It reads only those that the policy in force uses, and plain numbers. Write the value in the draft.`,
    );
  }
  const faults: Fault[] = [];
  const policy = child(fillVariables(draft, reading.env, faults), 'policy');
  if (typeof policy !== 'object' || Array.isArray(policy))
    faults.push({ path: ['policy'], problem: 'expected a mapping' });
  if (faults.length > 0) throw invalid('draft', faults.slice(0, MAX_FAULTS));
  return objectOf(policy);
}
