import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export type NamespacePrograms = Record<'bwrap' | 'nsenter' | 'mount', string>;

/** The folders of an overlay, and where to mount it. */
export type Overlay = Record<'lower' | 'upper' | 'work' | 'at', string>;

// The layers go by descriptor, since a comma or a colon in a path would end the option. A remount changes nothing, but
// makes the kernel forget the names that it has looked up. The script ends with its input, and so with the server.
const KEEPER = `exec 2>&1
mount=$1 at=$2
if [ -n "$at" ]; then
  "$mount" -n -t overlay -o nosuid,nodev,userxattr,lowerdir=/proc/self/fd/3,upperdir=/proc/self/fd/4,workdir=/proc/self/fd/5 \\
    overlay "$at" 3<"$3" 4<"$4" 5<"$5" || exit
fi
echo done
while read -r _; do "$mount" -n --options-mode ignore -o remount,nosuid,nodev overlay "$at" || exit; echo done; done`;

/**
 * The namespaces that one session's commands share: a network with only a loopback and, for a draft, the overlay's mount.
 * One small shell stays in them. It is root there, so that it can mount, and no sandbox can see it.
 */
export class Namespaces {
  readonly #programs: NamespacePrograms;
  readonly #keeper: Talker;

  /** Throws with the system's own words if they cannot be made here. */
  static async open(programs: NamespacePrograms, overlay?: Overlay): Promise<Namespaces> {
    // bubblewrap makes them, because it brings the loopback up, and because Ubuntu's AppArmor profile lets only it do so.
    const making = ['--unshare-user', '--uid', '0', '--gid', '0', '--unshare-net', '--dev-bind', '/', '/'];
    const maker = new Talker([programs.bwrap, ...making, '/bin/sh', '-c', 'echo $$; read -r _']);
    try {
      const pid = await maker.answer(/^\d+$/);
      const layers = overlay ? [overlay.at, overlay.lower, overlay.upper, overlay.work] : [];
      const script = ['/bin/sh', '-c', KEEPER, 'toolbooth-session', programs.mount, ...layers];
      const keeper = new Talker([...entering(programs, pid, false), ...script]);
      await keeper.answer(/^done$/);
      return new Namespaces(programs, keeper);
    } finally {
      void maker.end();
    }
  }

  private constructor(programs: NamespacePrograms, keeper: Talker) {
    this.#programs = programs;
    this.#keeper = keeper;
  }

  /** False once the shell has ended, as when someone has killed it. */
  get isOpen(): boolean {
    return this.#keeper.isRunning;
  }

  /** The root of their file system, as the server can reach it. */
  get root(): string {
    return `/proc/${this.#keeper.pid}/root`;
  }

  /** What goes before a program that is to run in them. With `network` it keeps the machine's own. */
  entering(network: boolean): string[] {
    return entering(this.#programs, String(this.#keeper.pid), network);
  }

  /** An overlay remembers each name of its lower layer, and would go on showing a file that has since been replaced there. */
  async forgetNames(): Promise<void> {
    this.#keeper.say();
    await this.#keeper.answer(/^done$/);
  }

  close(): Promise<void> {
    return this.#keeper.end();
  }
}

function entering({ nsenter }: NamespacePrograms, pid: string, network: boolean): string[] {
  return [nsenter, '--target', pid, '--user', '--mount', ...(network ? [] : ['--net']), '--preserve-credentials', '--'];
}

/** A program that answers in lines. */
class Talker {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: AsyncIterator<string>;
  readonly #closed: Promise<unknown>;
  #said = '';

  constructor([program = '', ...args]: readonly string[]) {
    // Newer versions of mount would otherwise use system calls that a container's filter may not allow.
    this.#child = spawn(program, args, { cwd: '/', env: { LIBMOUNT_FORCE_MOUNT2: 'always' }, detached: true });
    this.#closed = once(this.#child, 'close').catch((error: unknown) => (this.#said += String(error)));
    this.#child.stdin.on('error', () => {});
    this.#child.stderr.on('data', (bytes) => (this.#said += bytes));
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get isRunning(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  say(): void {
    this.#child.stdin.write('\n');
  }

  /** The next line of this form. If the program ends first, this throws with all else that it printed. */
  async answer(form: RegExp): Promise<string> {
    for (let line = await this.#lines.next(); !line.done; line = await this.#lines.next()) {
      if (form.test(line.value)) return line.value;
      this.#said += `${line.value} `;
    }
    await this.#closed;
    throw new Error(this.#said.replace(/\s+/g, ' ').trim().replace(/\.$/, '') || 'its process has ended');
  }

  async end(): Promise<void> {
    this.#child.stdin.end();
    await this.#closed;
  }
}
