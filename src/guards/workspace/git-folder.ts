import { join } from 'node:path';
import { maskGitSettings, maskUrls } from './credentials.ts';
import { folded, statOf } from './paths.ts';

/** What git keeps copies of files in, beside `objects`: large files, recovered ones, conflicts, patches and diffs. */
export const COPIES = ['lfs', 'lost-found', 'rr-cache', 'rebase-apply', 'rebase-merge/patch', 'COMMIT_EDITMSG'];

/** `content` may be a copy of any file. The other two may hold the credentials of a remote. */
export type GitPart = 'content' | 'settings' | 'log';

const PARTS: readonly [GitPart, RegExp][] = [
  ['content', new RegExp(`(?:^|/)(?=(?:objects|${COPIES.join('|')})(?:/|$))`, 'gi')],
  ['settings', /(?:^|\/)(?=(?:[^/]*config[^/]*|[^/]*\.inc|fetch_head|(?:remotes|branches)\/[^/]+)$)/gi],
  ['log', /(?:^|\/)(?=logs\/)/gi],
];

export const MASKERS = { settings: maskGitSettings, log: maskUrls };

/** A bare repository, a submodule's and a linked work tree's have other names than `.git`. */
export function isGitFolder(path: string): boolean {
  const has = (name: string): boolean => statOf(join(path, name)) !== undefined;
  if (folded(path).endsWith('/.git')) return true;
  // Moving its HEAD away must not make a repository's objects readable.
  return has('HEAD') ? has('objects') || has('commondir') : has('objects/pack') && has('objects/info');
}

/** Which part of a repository's own folder a path from `root` is, if any. */
export function gitPartOf(root: string, path: string): GitPart | undefined {
  return PARTS.find(([, start]) =>
    [...path.matchAll(start)].some(({ index }) => isGitFolder(join(root, path.slice(0, index)))),
  )?.[0];
}
