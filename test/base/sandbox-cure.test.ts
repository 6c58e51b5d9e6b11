import { expect, test } from 'vitest';
import { type MachineFacts, readMachineFacts, sandboxCure } from '../../src/base/sandbox-cure.ts';

const mounts = (...points: string[]) => points.map((point) => `31 22 0:5 / ${point} rw - proc proc rw\n`).join('');
const factsOf = (files: Record<string, string>, env = {}) => readMachineFacts((path) => files[path], env);

const PLAIN = factsOf({});
const DOCKER: MachineFacts = { ...PLAIN, container: 'docker', hasSeccompFilter: true };
const DEFAULTS = { appArmorProfile: 'docker-default', isProcMasked: true };
const UBUNTU = { appArmorRestrictsNamespaces: true };

const NO_NAMESPACE =
  'bwrap: No permissions to create a new namespace, likely because the kernel does not allow non-privileged user namespaces';
const NO_MAP = 'bwrap: setting up uid map: Permission denied';
const NO_LOOPBACK = 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted';

const CURES = {
  seccomp: 'deploy/seccomp/toolbooth.json',
  appArmor: 'apparmor=unconfined',
  proc: 'systempaths=unconfined',
  compose: 'docker-compose.drafts.yml',
  podAppArmor: 'appArmorProfile',
  podProc: 'procMount: Unmasked and hostUsers: false',
  pod: 'deploy/kubernetes-drafts',
  exemption: 'bwrap-userns-restrict',
  rule: 'kernel.apparmor_restrict_unprivileged_userns=0',
  systemd: 'Under systemd',
  namespaces: 'user.max_user_namespaces=',
  bubblewrap: 'apt install bubblewrap',
  utilities: 'apt install util-linux',
  volume: 'make it a volume',
  usual: 'docs/shell.md',
};

test.for<[string, string, MachineFacts, string]>([
  ["Docker's defaults", NO_NAMESPACE, { ...DOCKER, ...DEFAULTS }, 'seccomp appArmor proc compose'],
  ['Docker on Ubuntu', NO_NAMESPACE, { ...DOCKER, ...DEFAULTS, ...UBUNTU }, 'seccomp appArmor proc compose rule'],
  [
    'Docker with the profile alone',
    'bwrap: Failed to make / slave: Permission denied',
    { ...DOCKER, ...DEFAULTS },
    'appArmor proc compose',
  ],
  [
    'a masked /proc',
    "bwrap: Can't mount proc on /newroot/proc: Operation not permitted",
    { ...DOCKER, isProcMasked: true },
    'proc compose',
  ],
  ['the compose overlay on Ubuntu', NO_MAP, { ...DOCKER, ...UBUNTU }, 'rule'],
  [
    'a profile without setns',
    "nsenter: reassociate to namespace 'ns/user' failed: Operation not permitted",
    DOCKER,
    'seccomp compose',
  ],
  [
    "a pod's defaults",
    NO_NAMESPACE,
    { ...DOCKER, ...DEFAULTS, container: 'kubernetes' },
    'seccomp podAppArmor podProc pod',
  ],
  ["Ubuntu's rule, at the map of users", NO_MAP, { ...PLAIN, ...UBUNTU }, 'exemption rule'],
  ["Ubuntu's rule, at the loopback", NO_LOOPBACK, { ...PLAIN, ...UBUNTU }, 'exemption rule'],
  ['a hardened service on Ubuntu', NO_NAMESPACE, { ...PLAIN, ...UBUNTU, hasSeccompFilter: true }, 'seccomp systemd'],
  [
    'namespaces that are off',
    NO_NAMESPACE,
    { ...DOCKER, namespaceSwitch: 'user.max_user_namespaces=16384' },
    'namespaces',
  ],
  ['no bubblewrap', 'bubblewrap is not installed', { ...DOCKER, ...DEFAULTS }, 'bubblewrap'],
  ['no nsenter', 'nsenter is not installed', PLAIN, 'utilities'],
  [
    'a data directory on an overlay',
    'mount: /workspace: wrong fs type, bad option, bad superblock on overlay',
    DOCKER,
    'volume',
  ],
  ['a refusal that no fact explains', NO_MAP, PLAIN, 'usual'],
  ['a failure that is no refusal', 'bubblewrap failed a trial', { ...DOCKER, ...DEFAULTS, ...UBUNTU }, 'usual'],
])('the cure for %s names what is in the way, and nothing else', ([, failure, facts, expected]) => {
  const cure = sandboxCure(failure, facts);
  expect(Object.keys(CURES).filter((name) => cure.includes(CURES[name]))).toEqual(expected.split(' '));
});

test('the facts of a default container on Ubuntu are read from its files', () => {
  const files = {
    '/.dockerenv': '',
    '/proc/self/status': 'NoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t1\n',
    '/proc/self/attr/apparmor/current': 'docker-default (enforce)\n',
    '/proc/self/mountinfo': mounts('/', '/proc', '/proc/kcore'),
    '/proc/sys/kernel/apparmor_restrict_unprivileged_userns': '1\n',
  };
  expect(factsOf(files)).toEqual({ ...DOCKER, ...DEFAULTS, ...UBUNTU });
  expect(factsOf(files, { KUBERNETES_SERVICE_HOST: 'cluster' }).container).toBe('kubernetes');
});

test("a host's usual mounts and labels are no obstacle, and a switch that is off is one", () => {
  const files = {
    '/proc/self/status': 'Seccomp:\t0\nSeccomp_filters:\t2\n',
    '/proc/self/attr/current': 'unconfined\n',
    '/proc/self/mountinfo': mounts('/', '/proc', '/proc/sys/fs/binfmt_misc'),
    '/proc/sys/kernel/apparmor_restrict_unprivileged_userns': '0\n',
    '/proc/sys/user/max_user_namespaces': '63000\n',
  };
  expect(factsOf(files)).toEqual({ hasSeccompFilter: false, appArmorRestrictsNamespaces: false, isProcMasked: false });
  expect(factsOf({ '/proc/sys/kernel/unprivileged_userns_clone': '0\n' }).namespaceSwitch).toBe(
    'kernel.unprivileged_userns_clone=1',
  );
});
