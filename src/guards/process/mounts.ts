import { existsSync, readdirSync, readlinkSync, unlinkSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { WorkspaceGuard } from '../workspace/guard.ts';
import { isWithin, lineage, routeOf, statOf } from '../workspace/paths.ts';
import { type Crowd, MATERIALS } from './crowd.ts';
import type { Protection } from './protection.ts';
import { bytesOf, type Mask, type RawPath, toRaw } from './scan.ts';

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64'];
/** Of `/etc`, only what programs need in order to run. The rest holds other services' settings and keys. */
const SETTINGS = [
  'alternatives ca-certificates crypto-policies fonts group hosts ld.so.cache localtime magic mime.types nsswitch.conf',
  'os-release passwd pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/certs ssl/openssl.cnf timezone',
].flatMap((names) => names.split(' ').map((name) => `/etc/${name}`));

/** What a sandbox sees of the machine, read-only, beside the workspace. */
export class SystemView {
  readonly #workspace: WorkspaceGuard;
  readonly #folders: string[];
  readonly #configured: readonly string[];

  constructor(workspace: WorkspaceGuard, configured: readonly string[], runtimes: readonly string[] = []) {
    const java = readdirSync('/etc').filter((name) => name.startsWith('java'));
    const all = [
      ...new Set([...SYSTEM, ...SETTINGS, ...java.map((name) => `/etc/${name}`), ...configured, ...runtimes]),
    ];
    this.#configured = configured;
    this.#workspace = workspace;
    this.#folders = all
      .filter((path) => !all.some((other) => other !== path && isWithin(path, other)))
      .filter((path) => existsSync(path) && !isWithin(routeOf(path).end, workspace.root));
  }

  shows(path: string): boolean {
    return this.#folders.some((folder) => isWithin(path, folder));
  }

  /** Whether it shows something that lies under this folder. */
  reaches(folder: string): boolean {
    return this.#folders.some((path) => isWithin(path, folder));
  }

  /** bubblewrap's arguments for these mounts, and for covering what they would otherwise give away. */
  arguments(): RawPath[] {
    const mounts = this.#folders.flatMap((path) =>
      SYSTEM.includes(path) && statOf(path)?.isSymbolicLink()
        ? ['--symlink', readlinkSync(path), path]
        : ['--ro-bind-try', path, path],
    );
    const { root, rules } = this.#workspace;
    // A server that is installed under /usr keeps its own .env there, and a toolchain's folder its registry's token.
    const home = [
      ...new Set([process.cwd(), ...this.#configured, ...rules.secret.map((path) => dirname(path))]),
    ].filter((folder) => this.shows(folder));
    const beside = home.flatMap((folder) =>
      (statOf(`${folder}/.`) ? readdirSync(folder) : [])
        .map((name) => join(folder, name))
        .filter((path) => this.#workspace.hidesOutside(path) || this.#workspace.hidesByName(basename(path))),
    );
    const secrets = [...new Set([...rules.secret, ...beside].map((path) => routeOf(path).end))].filter(existsSync);
    const masks = this.#folders.flatMap((folder) => {
      const source = routeOf(folder).end;
      const exposed = secrets.filter((path) => isWithin(path, source) && !isWithin(path, root));
      // A mount through a link would show the workspace a second time, with nothing in it covered.
      if (source !== folder && isWithin(root, source) && !SYSTEM.includes(folder)) exposed.push(root);
      return exposed.map((path) => ({
        path: toRaw(join(folder, relative(source, path))),
        isFolder: statOf(path)?.isDirectory() === true,
      }));
    });
    return [...mounts.map(toRaw), ...masks.flatMap(cover)];
  }
}

/** A covered file cannot be opened. An empty stand-in would let `git commit -a` record that it was emptied. */
function cover({ path, isFolder, inner = [] }: Mask): RawPath[] {
  const coverFile = (file: RawPath): RawPath[] => ['--ro-bind', '/dev/null', file];
  return isFolder ? ['--tmpfs', path, ...inner.flatMap(coverFile), '--remount-ro', path] : coverFile(path);
}

/** Each hands something to bubblewrap, and gives the number of its descriptor there. */
export interface Passing {
  /** Mounting by name would follow a link that another command had just swapped in. */
  path: (path: RawPath) => string;
  data: (bytes: Buffer) => string;
}

/** A piece of a repository that is outside the workspace, at its own path. */
export interface Graft {
  path: RawPath;
  /**
   * `read` and `write` mount the real thing, and bytes make a file. `empty` is a read-only folder for other grafts to go
   * in, `folder` a plain one, and `barred` one that cannot be entered. A `device` is a covered file.
   */
  as: 'read' | 'write' | 'empty' | 'folder' | 'barred' | 'device' | Buffer;
}

/** bubblewrap's arguments for the system with the grafts in it, and those that must come after the workspace's. */
export function surroundingMounts(
  view: SystemView,
  root: RawPath,
  all: readonly Graft[],
  pass: Passing,
): [first: RawPath[], last: RawPath[]] {
  const isShown = ({ path }: Graft): boolean => view.shows(bytesOf(path).toString());
  const mounts = all.filter(({ as }) => as === 'read' || as === 'write' || as === 'empty');
  // What the system's mounts show is real and read-only, so nothing can be made there, and a real work tree is left be.
  const isNeeded = (graft: Graft): boolean => {
    const { path, as } = graft;
    if (isWithin(path, root)) return false;
    if (isShown(graft)) return as === 'read' || as === 'write' || (as === 'empty' && !isWithin(root, path));
    if (as === 'barred')
      return !view.reaches(bytesOf(path).toString()) && !mounts.some((each) => isWithin(each.path, path));
    return (
      as !== 'folder' || !all.some((each) => (each.as === 'write' || each.as === 'barred') && isWithin(path, each.path))
    );
  };
  // Two checkouts may share a repository. Where both have a graft, a mount wins.
  const unique = new Map([...all, ...mounts].map((graft) => [graft.path, graft]));
  const grafts = [...unique.values()].filter(isNeeded).sort((one, other) => one.path.length - other.path.length);
  const optionsOf = ({ path, as }: Graft): RawPath[] => {
    if (typeof as !== 'string') return ['--perms', '0644', '--file', pass.data(as), path];
    if (as === 'read' || as === 'write') return [as === 'read' ? '--ro-bind-fd' : '--bind-fd', pass.path(path), path];
    if (as === 'device') return cover({ path, isFolder: false });
    return as === 'empty' ? ['--tmpfs', path] : ['--perms', as === 'barred' ? '0444' : '0755', '--dir', path];
  };
  return [
    [
      ...grafts.filter((graft) => !isShown(graft)).flatMap(optionsOf),
      ...view.arguments(),
      ...grafts.filter(isShown).flatMap(optionsOf),
    ],
    grafts.filter(({ as }) => as === 'empty').flatMap(({ path }) => ['--remount-ro', path]),
  ];
}

function replace(mask: Mask, pass: Passing): RawPath[] {
  const { path, standIn, source, view, writable } = mask;
  if (writable === true) return ['--bind-data', pass.data(Buffer.alloc(0)), path];
  if (writable)
    return [
      '--bind-fd',
      pass.path(toRaw(writable.folder)),
      path,
      ...writable.inner.flatMap((each) => replace(each, pass)),
    ];
  if (source !== undefined) return ['--ro-bind-fd', pass.path(toRaw(source)), path];
  if (standIn !== undefined) return ['--ro-bind-data', pass.data(standIn), path];
  if (view === undefined) return cover(mask);
  const [info, pack] = [`${path}/info`, `${path}/pack`];
  const show = (from: RawPath, at: RawPath): RawPath[] => ['--ro-bind-fd', pass.path(from), at];
  return [
    show(toRaw(view.folder), path),
    statOf(bytesOf(info))?.isDirectory() ? show(info, info) : [],
    ['--tmpfs', pack],
    view.packs.map(toRaw).flatMap((file) => show(file, `${pack}/${basename(file)}`)),
    ['--remount-ro', pack],
  ].flat();
}

/**
 * bubblewrap's arguments for the workspace, and what is left to mount after it. `protection` is absent if all of the
 * workspace is read-only.
 */
export function workspaceMounts(
  root: RawPath,
  all: readonly Mask[],
  protection: Protection | undefined,
  pass: Passing,
  maxMounts: number,
): { options: RawPath[]; crowd: Crowd | undefined } {
  const folders = new Set(all.filter(({ isFolder }) => isFolder).map(({ path }) => path));
  const masks = all.filter(({ path }) => !lineage(dirname(path)).some((folder) => folders.has(folder)));
  const frozen = protection?.frozen.map(toRaw) ?? [root];
  const isWritable = !frozen.includes(root);
  const readOnly = isWritable ? frozen.filter((path) => !masks.some((mask) => isWithin(path, mask.path))) : [root];
  // A mount point cannot be renamed, so nothing protected can leave its place with a folder above it.
  const links = protection?.watch.links.map(({ path }) => toRaw(path)) ?? [];
  const kept = [...readOnly, ...links, ...masks.map(({ path }) => path)];
  const pinned = [...new Set([...new Set(kept.map((path) => dirname(path)))].flatMap(lineage))].filter(
    (folder) => folder !== root && isWithin(folder, root) && !readOnly.some((path) => isWithin(folder, path)),
  );
  const isCrowded = masks.length + pinned.length > maxMounts;
  // A file of a repository outside the workspace may be absent from the sandbox, and only bubblewrap makes a mount point.
  const isLeft = ({ path, standIn, source, inner, view, writable }: Mask): boolean =>
    isCrowded && isWithin(path, root) && !(standIn ?? source ?? inner ?? view ?? writable);
  const writable = isWritable ? [root, ...(isCrowded ? [] : pinned)] : [];
  return {
    options: [
      ...writable.flatMap((folder) => ['--bind-fd', pass.path(folder), folder]),
      ...readOnly.flatMap((path) => ['--ro-bind-fd', pass.path(path), path]),
      ...masks.filter((mask) => !isLeft(mask)).flatMap((mask) => replace(mask, pass)),
      ...(isCrowded ? MATERIALS : []),
    ],
    crowd: isCrowded ? { root, masks: masks.filter(isLeft), pinned } : undefined,
  };
}

/**
 * bubblewrap's arguments for a /tmp that lasts, which is `folder`. `later` are those of the other mounts. bubblewrap makes
 * the way to each mount point, and must not meet a link that an earlier command left there. So any folder of /tmp that
 * holds one is itself a fresh mount, which no command can rename.
 */
export function lastingTmp(
  folder: string,
  later: readonly RawPath[],
  pass: Passing,
  size: readonly string[],
): RawPath[] {
  const tops = [...new Set(later.flatMap((word) => /^\/tmp\/[^/]+(?=\/)/.exec(word)?.[0] ?? []))];
  for (const top of new Set([...tops, ...later.filter((word) => /^\/tmp\/[^/]+$/.test(word))])) {
    const own = bytesOf(toRaw(folder) + top.slice('/tmp'.length));
    if (statOf(own)?.isSymbolicLink()) unlinkSync(own);
  }
  return ['--bind-fd', pass.path(toRaw(folder)), '/tmp', ...tops.flatMap((top) => [...size, '--tmpfs', top])];
}
