import { homedir, tmpdir } from 'node:os';
import { delimiter } from 'node:path';

const GIT_IN_SANDBOX = {
  GIT_CONFIG_COUNT: '2',
  // A mounted workspace often belongs to another user, and git would refuse it.
  GIT_CONFIG_KEY_0: 'safe.directory',
  GIT_CONFIG_VALUE_0: '*',
  // Housekeeping that went into the background would be killed halfway.
  GIT_CONFIG_KEY_1: 'gc.autoDetach',
  GIT_CONFIG_VALUE_1: 'false',
  // The workspace is a mount, and its repository may be above it.
  GIT_DISCOVERY_ACROSS_FILESYSTEM: '1',
};

/** A sparse checkout would apply its patterns again, and try to write the files that are outside the workspace. */
export const NOT_SPARSE = {
  GIT_CONFIG_COUNT: '3',
  GIT_CONFIG_KEY_2: 'core.sparseCheckout',
  GIT_CONFIG_VALUE_2: 'false',
};

/** `git status` would otherwise copy the index into the draft, which would then miss a person's later commits. */
export const IN_DRAFT = { GIT_OPTIONAL_LOCKS: '0' };

/** The variables that every command starts with. `path` lists the folders of its programs. */
export function environmentOf(path: readonly string[], isSandboxed: boolean): Record<string, string> {
  return {
    PATH: path.join(delimiter),
    HOME: isSandboxed ? '/tmp' : homedir(),
    TMPDIR: isSandboxed ? '/tmp' : tmpdir(),
    LANG: 'C.UTF-8',
    TERM: 'dumb',
    ...(isSandboxed && GIT_IN_SANDBOX),
    ...(process.env.SystemRoot && { SystemRoot: process.env.SystemRoot }),
  };
}
