import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { scratchFolder } from './cleanup.ts';
import { launch, readablePackage } from './process.ts';
import { settingsFor } from './server.ts';
import { newSite } from './storage.ts';

export const PROFILE = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'deploy/seccomp/toolbooth.json'), 'utf8'));

/** What the profile allows beyond Docker's default. */
export const ADDED_CALLS = ['clone', 'unshare', 'setns', 'mount', 'umount2', 'pivot_root'];

const NAMESPACE_FLAGS = 0x7e020000;
const isRoot = process.getuid?.() === 0;

/** The profile with these calls taken out. As in Docker's default, `clone` is left for what makes no namespace. */
export function profileWithout(calls: string[]) {
  const rules = PROFILE.syscalls.map((rule) => ({
    ...rule,
    names: rule.names.filter((name) => !calls.includes(name)),
  }));
  const args = [{ index: 0, op: 'SCMP_CMP_MASKED_EQ', value: NAMESPACE_FLAGS, valueTwo: 0 }];
  const plainClone = calls.includes('clone') ? [{ names: ['clone'], action: 'SCMP_ACT_ALLOW', args }] : [];
  return { ...PROFILE, syscalls: [...rules, ...plainClone] };
}

/** Starts a program under the profile's real filter, which all that it starts inherits. */
export function launchFiltered(argv: string[], cwd: string, { profile = PROFILE, env = {} } = {}) {
  const file = join(scratchFolder(), 'profile.json');
  writeFileSync(file, JSON.stringify(profile));
  return launch('python3', [join(import.meta.dirname, 'seccomp.py'), file, ...argv], cwd, env);
}

/** Root would pass checks that the image's user does not. This gives it the folder, and the argv that becomes it. */
export function ordinaryUserIn(folder: string) {
  if (!isRoot) return [];
  execFileSync('chown', ['-R', 'nobody:nogroup', folder]);
  return ['setpriv', '--reuid=nobody', '--regid=nogroup', '--clear-groups'];
}

/**
 * A site whose `run` starts `toolbooth` under a filter, after the argv `within` if there is one. Where the tests run as
 * root, it starts as root and changes its user, as it does under compose. Write the workspace's files before `run`.
 */
export async function filteredSite() {
  const site = await newSite();
  const file = join(site.root, 'toolbooth.yaml');
  writeFileSync(file, JSON.stringify(settingsFor(site, { server: { shutdown_seconds: 10 } })));
  const home = scratchFolder();
  chmodSync(home, 0o755);
  const cli = join(isRoot ? readablePackage(home) : PACKAGE_ROOT, 'dist/cli/main.js');
  const run = (args: string[], { profile = PROFILE, env = {}, within = [] as string[] } = {}) => {
    ordinaryUserIn(site.root);
    const argv = [...within, process.execPath, cli, ...args, '--config', file];
    return launchFiltered(argv, site.root, { profile, env: { ...(isRoot && { TOOLBOOTH_USER: 'nobody' }), ...env } });
  };
  return { ...site, run };
}
