import { dirname, join, resolve } from 'node:path';
import { readExactly } from '../../workspace/anchor.ts';
import { MAX_JUDGED_BYTES } from '../../workspace/credentials.ts';
import { isWithin, lineage, routeOf, statOf } from '../../workspace/paths.ts';
import { touchesWorkspace } from '../programs.ts';
import { SCRATCH } from '../usage.ts';

/** A work tree that is in the workspace or above it. No path has a link in it. */
export interface Checkout {
  workTree: string;
  /** The folder with its `HEAD` and its index. */
  gitFolder: string;
  /** The folder with the objects, the branches and the configuration. A linked work tree shares it with others. */
  common: string;
  /** Whether those two folders are outside the workspace. */
  isOuter: boolean;
  /** Whether its `.git` file names the first of them through a link, which a sandbox would lack. */
  isThroughLink: boolean;
}

const textOf = (path: string): string | undefined => readExactly(path, MAX_JUDGED_BYTES)?.toString().trimEnd();
const from = (folder: string, path: string): string => (path.startsWith('/') ? path : `${folder}/${path}`);

/** The work tree that a repository's configuration names, as a submodule's does. */
export function namedWorkTree(gitFolder: string): string | undefined {
  const settings = ['config.worktree', 'config'].map((name) => textOf(join(gitFolder, name))).join('\n');
  const named = /^[ \t]*worktree = "?([^"\n]+)/m.exec(settings)?.[1];
  return named && resolve(gitFolder, named);
}

export function idLengthOf({ common }: Checkout): number {
  return /^\s*objectformat *= *sha256/im.test(textOf(join(common, 'config')) ?? '') ? 64 : 40;
}

/** The checkout whose `.git` is in this folder, if commands may use it. */
export function checkoutAt(workTree: string, root: string): Checkout | undefined {
  const dotGit = join(workTree, '.git');
  const named = statOf(`${dotGit}/.`) ? dotGit : /^gitdir: (.+)$/.exec(textOf(dotGit) ?? '')?.[1];
  if (named === undefined) return undefined;
  const { end: gitFolder, links } = routeOf(from(workTree, named));
  const common = routeOf(from(gitFolder, textOf(join(gitFolder, 'commondir')) ?? '.')).end;
  if (!isWithin(gitFolder, common) || !statOf(join(common, 'objects'))?.isDirectory()) return undefined;
  const checkout = { workTree, gitFolder, common, isOuter: !isWithin(common, root), isThroughLink: links.length > 0 };
  if (!checkout.isOuter) return checkout;
  if (touchesWorkspace(from(workTree, named), root) || !statOf(join(gitFolder, 'HEAD'))) return undefined;
  if (!isWithin(workTree, root)) return checkout;
  // A tool can write a `.git` file that names any repository of the machine, so the repository must name it back.
  const back = textOf(join(gitFolder, 'gitdir'));
  const claimed = back === undefined ? namedWorkTree(gitFolder) : dirname(from(gitFolder, back));
  return claimed !== undefined &&
    resolve(routeOf(claimed).end) === workTree &&
    !routeOf(claimed).links.some((link) => isWithin(link, root))
    ? checkout
    : undefined;
}

/** The checkout that the workspace is a folder of. Like git, this does not trust one that another user owns. */
export function checkoutAbove(root: string): Checkout | undefined {
  const top = lineage(root).findLast((folder) => statOf(join(folder, '.git')));
  if (top === undefined || [root, '/', ...SCRATCH].includes(top)) return undefined;
  const owner = statOf(join(top, '.git'))?.uid;
  return owner === process.getuid?.() || owner === statOf(root)?.uid ? checkoutAt(top, root) : undefined;
}
