import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ToolError } from '../../sdk/tool-error.ts';
import { bytesOf, type Mask, type RawPath } from './scan.ts';

/**
 * More covers than bubblewrap can mount. It reads the whole table of mounts after each one, so its time grows with the
 * square of their number, and it takes at most 9,000 arguments.
 */
export interface Crowd {
  root: RawPath;
  masks: readonly Mask[];
  /** The folders that must not be renamed or removed. */
  pinned: readonly RawPath[];
}

/** bubblewrap's arguments for what the covers are made of. A mount of one of these inherits its restrictions. */
export const MATERIALS: readonly string[] =
  '--dir /.cover/folder --dir /.cover/pins --ro-bind /dev/null /.cover/file'.split(' ');

/**
 * Joins the namespaces of a sandbox whose command has not started, and mounts the covers. A folder is pinned as soon as
 * it is a mount point anywhere in the sandbox. So the pins go on a second mount of the workspace, which the last of
 * them covers, and files can still be moved between those folders.
 */
const MOUNTER = String.raw`
import ctypes, fcntl, os, sys

NS_GET_USERNS, MS_BIND, MS_REC = 0xb701, 0x1000, 0x4000
libc = ctypes.CDLL(None, use_errno=True)
paths = sys.stdin.buffer.read().split(b'\0')
mounts = os.open('/proc/%s/ns/mnt' % sys.argv[1], os.O_RDONLY)

def check(result):
    if result != 0: sys.exit(os.strerror(ctypes.get_errno()))

if os.fstat(mounts).st_ino == os.stat('/proc/self/ns/mnt').st_ino: sys.exit('the sandbox is gone')
owner = fcntl.ioctl(mounts, NS_GET_USERNS)
if os.fstat(owner).st_ino != os.stat('/proc/self/ns/user').st_ino: check(libc.setns(owner, 0))
check(libc.setns(mounts, 0))
for source, target in zip(paths[::2], paths[1::2]):
    check(libc.mount(source, target, None, ctypes.c_ulong(MS_BIND | MS_REC), None))
`;

/** `pid` is the sandbox's first process. `python` runs outside the sandbox, so no tool may be able to change it. */
export async function coverCrowd(
  python: string | undefined,
  pid: string,
  { root, masks, pinned }: Crowd,
  signal: AbortSignal,
): Promise<void> {
  const refuse = (why: string): ToolError =>
    new ToolError(
      `Nothing ran: the sandbox could not hide the ${masks.length} entries that commands may not read (${why}). ` +
        'If that happens again, tell the user, who can make exceptions in files.deny.',
    );
  if (python === undefined) throw refuse('so many need Python 3 on the server');
  const deepestFirst = [...new Set([root, ...pinned])].sort((one, other) => other.length - one.length);
  const pins = deepestFirst.map((folder) => ['/.cover/folder', `/.cover/pins${folder.slice(root.length)}`]);
  const covers = masks.map(({ path, isFolder }) => [isFolder ? '/.cover/folder' : '/.cover/file', path]);
  const mounts = [...(pinned.length > 0 ? [[root, '/.cover/pins'], ...pins] : []), ...covers];
  const mounting = promisify(execFile)(python, ['-I', '-S', '-c', MOUNTER, pid], { cwd: '/', env: {}, signal });
  mounting.child.stdin?.on('error', () => {}).end(bytesOf(mounts.flat().join('\0')));
  await mounting.catch((error: { stderr?: string }) => {
    throw refuse(error.stderr?.trim().split('\n').at(-1) || 'Python failed');
  });
}
