import { readdirSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { readExactly } from '../../workspace/anchor.ts';
import { COPIES } from '../../workspace/git-folder.ts';
import { MAX_GIT_FILE_BYTES, type WorkspaceGuard } from '../../workspace/guard.ts';
import { isWithin, lineage, statOf } from '../../workspace/paths.ts';
import type { Graft } from '../mounts.ts';
import type { Watch } from '../planted.ts';
import { type RawPath, toRaw } from '../scan.ts';
import type { Checkout } from './checkouts.ts';

/** What git needs in order to read, beside the objects and the index. Anything else in its folder could be anything. */
const NEEDED =
  /^(?:[A-Z_]*HEAD|AUTO_MERGE|MERGE_MODE|BISECT_\w+|config|config\.worktree|commondir|gitdir|locked|packed-refs|refs|reftable|shallow|info|logs|sequencer|rebase-merge)$/;
const INDEX = /^(?:index|sharedindex\.\w+)$/;
/** What git writes as it works. */
const WORKING =
  /^(?:[A-Z_]+|objects|refs|reftable|logs|packed-refs|shallow|sequencer|rebase-merge|gc\.(?:log|pid)|.*\.lock)$/;
/** Through these, a command could make the user's own git run a program. */
const STEERING = ['config', 'config.worktree', 'commondir', 'gitdir', 'hooks', 'info', 'worktrees', 'modules'];
/** The files above the workspace that decide what git says of it. */
const [RULES, TOP_RULES] = [
  ['.gitignore', '.gitattributes'],
  ['.gitmodules', '.mailmap', '.git-blame-ignore-revs'],
];
const MAX_BARRIERS = 1000;

const pathsIn = (folder: string): string[] =>
  statOf(folder)?.isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
const foldersOf = ({ common, gitFolder }: Checkout): string[] => [...new Set([common, gitFolder])];
const isLink = (path: string): boolean => statOf(path)?.isSymbolicLink() === true;

function copyOf(path: string): Graft[] {
  const bytes = readExactly(path, MAX_GIT_FILE_BYTES);
  return bytes ? [{ path: toRaw(path), as: bytes }] : [];
}

/** An outer repository for a command that may only read it. Unless it sees the objects, a mask supplies a view. */
export function graftsToRead(checkout: Checkout, seesObjects: boolean): Graft[] {
  const { common, gitFolder } = checkout;
  const isShown = (path: string): boolean =>
    !isLink(path) && (NEEDED.test(basename(path)) || (dirname(path) === gitFolder && INDEX.test(basename(path))));
  const others = pathsIn(join(common, 'worktrees')).filter((folder) => folder !== gitFolder);
  return [
    { path: toRaw(common), as: 'empty' },
    ...(seesObjects ? [{ path: toRaw(join(common, 'objects')), as: 'read' } as const] : []),
    ...foldersOf(checkout)
      .flatMap(pathsIn)
      .filter(isShown)
      .map((path): Graft => ({ path: toRaw(path), as: 'read' })),
    ...others.flatMap((folder) =>
      ['HEAD', 'commondir', 'gitdir', 'locked'].flatMap((name) => copyOf(join(folder, name))),
    ),
  ];
}

/** An outer repository for a git command that may change it. A bare one may have other work trees in its folder. */
export function graftsToChange(checkout: Checkout, workspace: WorkspaceGuard): Graft[] {
  const kept = foldersOf(checkout)
    .flatMap(pathsIn)
    .flatMap((path): Graft[] => {
      const name = basename(path);
      const isOwnIndex = INDEX.test(name) && dirname(path) === checkout.gitFolder;
      if (WORKING.test(name) || COPIES.includes(name) || isOwnIndex || isLink(path)) return [];
      if (!statOf(path)?.isDirectory())
        return [{ path: toRaw(path), as: workspace.hidesOutside(path) && !NEEDED.test(name) ? 'device' : 'read' }];
      return [{ path: toRaw(path), as: name !== 'modules' && STEERING.includes(name) ? 'read' : 'empty' }];
    });
  return [...foldersOf(checkout).map((path): Graft => ({ path: toRaw(path), as: 'write' })), ...kept];
}

/** What a mount cannot protect in a repository that a command may change. */
export function watchOf(checkout: Checkout): Watch {
  const paths = foldersOf(checkout).flatMap((folder) => STEERING.map((name) => join(folder, name)));
  return {
    root: checkout.common,
    absent: paths.filter((path) => statOf(path) === undefined),
    links: paths.filter(isLink).map((path) => ({ path, target: readlinkSync(path) })),
  };
}

/** git calls a work tree prunable if its `.git` is absent, so each of the others gets an empty one. */
export function graftsOfOthers({ common, gitFolder }: Checkout, root: string): Graft[] {
  return pathsIn(join(common, 'worktrees')).flatMap((folder): Graft[] => {
    const named = readExactly(join(folder, 'gitdir'), 4096)?.toString().trimEnd() ?? '';
    const dotGit = named.startsWith('/') ? named : join(folder, named);
    const isApart = folder !== gitFolder && named !== '' && !isWithin(dotGit, root);
    return isApart && statOf(dotGit) ? [{ path: toRaw(dotGit), as: 'folder' }] : [];
  });
}

/**
 * The folders between a work tree's top and the workspace, with nothing in them but git's rules. `beside` is what git
 * tracks there. Each is barred, so that git refuses a checkout or a merge that would change it.
 */
export function graftsAbove({ workTree, gitFolder }: Checkout, root: string, beside: readonly RawPath[]): Graft[] {
  const folders = lineage(dirname(root)).filter((folder) => isWithin(folder, workTree));
  const dotGit = join(workTree, '.git');
  const rules = [
    ...folders.flatMap((folder) => RULES.map((name) => join(folder, name))),
    ...TOP_RULES.map((name) => join(workTree, name)),
  ].flatMap(copyOf);
  const barriers = beside
    .filter((path) => !rules.some((rule) => rule.path === path))
    .slice(0, MAX_BARRIERS)
    .map((path): Graft => (path.endsWith('/') ? { path: path.slice(0, -1), as: 'barred' } : { path, as: 'device' }));
  const pointer = gitFolder === dotGit ? [] : [{ path: toRaw(dotGit), as: pointerTo(gitFolder) }];
  return [{ path: toRaw(workTree), as: 'empty' }, ...pointer, ...rules, ...barriers];
}

export const pointerTo = (gitFolder: string): Buffer => Buffer.from(`gitdir: ${gitFolder}\n`);

/** The files of an outer repository that a command sees and that may hold a credential, from the workspace's root. */
export function suspectsOf(checkout: Checkout, root: string): string[] {
  const under = (path: string): string[] => (statOf(path)?.isDirectory() ? pathsIn(path).flatMap(under) : [path]);
  const own = foldersOf(checkout).flatMap((folder) =>
    ['config', 'config.worktree', 'FETCH_HEAD', 'logs'].flatMap((name) => under(join(folder, name))),
  );
  const above = isWithin(checkout.workTree, root) ? [] : [join(checkout.workTree, '.gitmodules')];
  return [...own, ...above].filter((path) => statOf(path)?.isFile()).map((path) => relative(root, path));
}
