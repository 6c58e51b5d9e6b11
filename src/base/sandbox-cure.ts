import { readFileSync } from 'node:fs';

/** What a machine says about the things that can stop bubblewrap. */
export interface MachineFacts {
  container: 'docker' | 'kubernetes' | undefined;
  hasSeccompFilter: boolean;
  /** The AppArmor profile that is enforced on this process, such as `docker-default`. */
  appArmorProfile: string | undefined;
  /** Ubuntu's rule, which also applies in a container that has no AppArmor profile. */
  appArmorRestrictsNamespaces: boolean;
  /** Whether something is mounted over a part of `/proc`. */
  isProcMasked: boolean;
  /** The `sysctl` assignment that would turn user namespaces on, if they are off. */
  namespaceSwitch: string | undefined;
}

/** The kernel keeps these folders empty for other file systems, so a mount there hides nothing. */
const EMPTY_IN_PROC = ['/proc/sys/fs/binfmt_misc', '/proc/fs/nfsd'];

function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return undefined;
  }
}

export function readMachineFacts(
  read: (path: string) => string | undefined = readIfThere,
  env: NodeJS.ProcessEnv = process.env,
): MachineFacts {
  const setting = (name: string): string | undefined => read(`/proc/sys/${name}`)?.trim();
  const label = read('/proc/self/attr/apparmor/current') ?? read('/proc/self/attr/current') ?? '';
  const mountPoints = (read('/proc/self/mountinfo') ?? '').split('\n').map((line) => line.split(' ')[4] ?? '');
  const isDocker = ['/.dockerenv', '/run/.containerenv'].some((path) => read(path) !== undefined);
  const switches = [
    setting('user/max_user_namespaces') === '0' && 'user.max_user_namespaces=16384',
    setting('kernel/unprivileged_userns_clone') === '0' && 'kernel.unprivileged_userns_clone=1',
  ];
  return {
    container: env.KUBERNETES_SERVICE_HOST ? 'kubernetes' : isDocker ? 'docker' : undefined,
    hasSeccompFilter: /^Seccomp:\s+2$/m.test(read('/proc/self/status') ?? ''),
    appArmorProfile: /^(.+) \(enforce\)/.exec(label)?.[1],
    appArmorRestrictsNamespaces: setting('kernel/apparmor_restrict_unprivileged_userns') === '1',
    isProcMasked: mountPoints.some((path) => path.startsWith('/proc/') && !EMPTY_IN_PROC.includes(path)),
    namespaceSwitch: switches.filter(Boolean).join(' ') || undefined,
  };
}

/** Failures whose text is enough to name the cure. */
const PLAIN_CURES: readonly (readonly [RegExp, string])[] = [
  [/needs Linux/, 'Run the server on Linux: in a virtual machine, in WSL 2, or with docker-compose.drafts.yml.'],
  [/workspace is the whole machine/, 'Name a folder other than / with --workspace, or in `workspace`.'],
  [/bubblewrap is not installed/, 'Install it: "sudo apt install bubblewrap", or "sudo dnf install bubblewrap".'],
  [/bubblewrap is too old/, "Upgrade bubblewrap to your distribution's latest package."],
  [
    /\b(?:nsenter|mount)(?: is not installed|: not found| ENOENT)/,
    'Install nsenter and mount: "sudo apt install util-linux mount", or "sudo dnf install util-linux".',
  ],
  [
    /(?:bad superblock on|unknown filesystem type|fsconfig.* failed:) '?overlay/,
    "Drafts need Linux 5.11 or later, and a data directory on a local file system such as ext4 or XFS. In a container, make it a volume, since the container's own files are an overlay already.",
  ],
];

const REFUSAL = /namespace|not permitted|permission denied|must be superuser/i;
/** A seccomp filter refuses the first of these calls that it lacks. A failure at any other step has another cause. */
const FILTERED_STEP = /new namespace|reassociate|setns|unshare|pivot_root|slave: Operation not permitted/i;
/** Ubuntu's rule lets the namespace be made, and then refuses the first use of a capability in it. */
const RESTRICTED_STEP = /[ug]id map|RTM_NEW|permission denied/i;

const USUAL_CURE = 'Allow unprivileged user namespaces, and mounts in them. See "On each system" in docs/shell.md.';

/** The three settings that a container needs, and where the project ships them. */
const SETTINGS = {
  docker: {
    seccomp: 'Set the security option seccomp=deploy/seccomp/toolbooth.json.',
    appArmor: 'Set the security option apparmor=unconfined.',
    proc: 'Set the security option systempaths=unconfined.',
    shipped: 'docker-compose.drafts.yml has the security options that the sandbox needs.',
  },
  kubernetes: {
    seccomp: 'Use deploy/seccomp/toolbooth.json as a Localhost seccompProfile.',
    appArmor: 'Set the appArmorProfile to Unconfined.',
    proc: 'Set procMount: Unmasked and hostUsers: false.',
    shipped: 'deploy/kubernetes-drafts has the settings that the sandbox needs.',
  },
};

const OUTSIDE_CONTAINERS = {
  seccomp:
    "Allow clone, unshare, setns, mount, umount2 and pivot_root, as deploy/seccomp/toolbooth.json does. Under systemd, check the unit's RestrictNamespaces and SystemCallFilter.",
  appArmor: 'Add the rules userns, mount, umount and pivot_root to it, or run the server outside it.',
  proc: "Uncover it. Under systemd, turn off the unit's ProtectKernelTunables, ProtectKernelLogs and ProtectHostname.",
  shipped: undefined,
};

function ubuntuCure(isInContainer: boolean): string {
  const cause = "Ubuntu's AppArmor rule restricts user namespaces.";
  const lift = '"sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0", and keep that in /etc/sysctl.d';
  if (isInContainer) return `${cause} On the host, run ${lift}.`;
  const load =
    'sudo apt install apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict';
  return `${cause} To exempt bubblewrap, run "${load}". Or lift the rule for every program with ${lift}.`;
}

/**
 * Says what to do about a sandbox or a draft that could not start. `failure` is the message, with what bubblewrap,
 * nsenter or mount printed. A container has several obstacles and the failure shows only the first, so this names every
 * one that the facts show.
 */
export function sandboxCure(failure: string, facts: MachineFacts): string {
  const plain = PLAIN_CURES.find(([pattern]) => pattern.test(failure));
  if (plain !== undefined) return plain[1];
  if (!REFUSAL.test(failure)) return USUAL_CURE;
  const { container, appArmorProfile: profile, namespaceSwitch } = facts;
  const settings = container === undefined ? OUTSIDE_CONTAINERS : SETTINGS[container];
  const ofProcess = [
    facts.hasSeccompFilter &&
      namespaceSwitch === undefined &&
      FILTERED_STEP.test(failure) &&
      `A seccomp filter forbids namespaces or mounts, as Docker's default one does. ${settings.seccomp}`,
    profile !== undefined && `The AppArmor profile ${profile} confines the server. ${settings.appArmor}`,
    facts.isProcMasked && `Parts of /proc are masked, so the sandbox cannot mount its own. ${settings.proc}`,
  ].filter(Boolean);
  // A container meets Ubuntu's rule as soon as it has given up its own profile.
  const meetsRule = RESTRICTED_STEP.test(failure) || (container !== undefined && ofProcess.length > 0);
  const cures = [
    ...ofProcess,
    ofProcess.length > 0 && settings.shipped,
    namespaceSwitch !== undefined &&
      `User namespaces are off. On the host, run "sudo sysctl -w ${namespaceSwitch}", and keep that in /etc/sysctl.d.`,
    facts.appArmorRestrictsNamespaces && meetsRule && ubuntuCure(container !== undefined),
  ];
  return cures.filter(Boolean).join(' ') || USUAL_CURE;
}
