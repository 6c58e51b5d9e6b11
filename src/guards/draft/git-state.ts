import { closeSync, unlinkSync } from 'node:fs';
import { bytesOf, type RawPath } from '../process/scan.ts';
import { openExactly, readExactly, statExactly } from '../workspace/anchor.ts';
import { childrenIfAny, isMerged, type Layer, type Layers, parentOf } from './layers.ts';

// A draft's files follow the real workspace, while a HEAD, a branch or an index that git has written in the draft does not.
// After the user's next commit, git there would take that commit for changes to discard. So those three are then dropped.

/** The branches, tags and stash that a draft has written in a repository's folder. */
export function refsIn(upper: Layer, gitFolder: RawPath): RawPath[] {
  const under = (path: RawPath): RawPath[] => {
    const type = upper.entry(path)?.type;
    if (path === `${gitFolder}/refs/remotes`) return [];
    return type === 'folder' ? childrenIfAny(upper, path).flatMap(under) : type === 'file' ? [path] : [];
  };
  if (upper.entry(gitFolder)?.type !== 'folder') return [];
  return ['refs', 'reftable'].flatMap((name) => under(`${gitFolder}/${name}`));
}

/** Whether the user has committed or switched branches since git last wrote its position in the draft. */
export function hasUserMoved(layers: Layers, gitFolder: RawPath): boolean {
  const { real, upper } = layers;
  if (!isShared(layers, gitFolder)) return false;
  const position = ['HEAD', ...branchOf(real, gitFolder)];
  const timesIn = (layer: Layer, names: string[]): number[] =>
    names.flatMap((name) => statExactly(layer.locate(`${gitFolder}/${name}`))?.ctimeMs ?? []);
  return Math.max(...timesIn(real, position)) > Math.min(...timesIn(upper, [...position, 'index']));
}

/**
 * Puts git in the draft on the user's branch and commit. The files stay, as do the stash and the other branches. With
 * `isApplied`, the branch that the draft was on goes too. Gives a note for the model, unless there was nothing to do.
 */
export function followUser(layers: Layers, gitFolder: RawPath, isApplied: boolean): string | undefined {
  const { real, upper, view } = layers;
  if (!isShared(layers, gitFolder)) return undefined;
  const [own] = branchOf(view, gitFolder);
  const last = own && textAt(upper, `${gitFolder}/${own}`)?.slice(0, 12);
  const branches = [...branchOf(real, gitFolder), ...(isApplied && own ? [own] : [])];
  const names = ['HEAD', ...branches].flatMap((name) => [name, `logs/${name}`]);
  const removed = [...names, 'index'].filter((name) => remove(upper, `${gitFolder}/${name}`));
  if (removed.length === 0 || (isApplied && removed.every((name) => name === 'index'))) return undefined;
  const earlier = last && /^[\da-f]+$/.test(last) && !isApplied ? ` Your last commit was ${last}.` : '';
  return isApplied
    ? "Git in the draft is now on the user's branch and commit again, without the commits that you had made on yours."
    : `The user has committed or switched branches, so git in the draft is now on their commit. Your files are as you left them, and show as unstaged changes.${earlier}`;
}

function isShared(layers: Layers, gitFolder: RawPath): boolean {
  const isFolder = (layer: Layer): boolean => statExactly(layer.locate(gitFolder))?.isDirectory() === true;
  return isFolder(layers.upper) && isFolder(layers.real) && isMerged(layers, gitFolder);
}

function textAt(layer: Layer, path: RawPath): string | undefined {
  return readExactly(layer.locate(path).toString(), 4096)?.toString('latin1').trimEnd();
}

/** None if HEAD is detached. */
function branchOf(layer: Layer, gitFolder: RawPath): RawPath[] {
  return /^ref: (refs\/heads\/.+)$/.exec(textAt(layer, `${gitFolder}/HEAD`) ?? '')?.slice(1) ?? [];
}

/** It works through the open folder, since a background command could put a link on the way. */
function remove(upper: Layer, path: RawPath): boolean {
  let folder: number | undefined;
  try {
    folder = openExactly(upper.locate(parentOf(path)));
    if (folder !== undefined) unlinkSync(bytesOf(`/proc/self/fd/${folder}/${path.slice(path.lastIndexOf('/') + 1)}`));
    return folder !== undefined;
  } catch {
    return false;
  } finally {
    if (folder !== undefined) closeSync(folder);
  }
}
