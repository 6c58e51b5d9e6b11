import { mkdir, readlink, rename, rmdir, symlink, unlink } from 'node:fs/promises';
import { atPlace, unless, withFile } from '../../guards/workspace/anchor.ts';
import { messageOf } from '../../contract/errors.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { isToolError } from '../../sdk/tool-error.ts';
import { draftBeside, replaceFile } from './replace.ts';
import type { TreeEntry } from './tree.ts';

/** An entry, and where it is to go. */
export interface Placement extends TreeEntry {
  to: WorkspacePath;
}

/** Removes these entries and no others, so a file that has appeared since stays, with its folder. */
export function removeTree(tree: readonly TreeEntry[], signal: AbortSignal): Promise<void> {
  return inTurn(tree.toReversed(), 'deleted', signal, ({ place, stats }) =>
    atPlace(place, (path) => (stats.isDirectory() ? rmdir(path) : unlink(path))),
  );
}

/** A link is copied as a link. */
export function copyTree(tree: readonly Placement[], signal: AbortSignal): Promise<void> {
  return inTurn(tree, 'copied', signal, async ({ place, stats, to }) => {
    const mode = stats.mode & 0o777;
    if (stats.isFile()) {
      return withFile(place, (file) => replaceFile(to, file.createReadStream({ autoClose: false, signal }), mode));
    }
    const target = stats.isDirectory() ? undefined : await atPlace(place, (path) => readlink(path));
    const make = async (path: string): Promise<void> => {
      if (target === undefined) return mkdir(path, mode | 0o700).catch(unless('EEXIST'));
      const draft = draftBeside(path);
      await symlink(target, draft);
      await rename(draft, path);
    };
    return atPlace(to, make, { makeParents: true });
  });
}

async function inTurn<Item>(
  items: readonly Item[],
  done: string,
  signal: AbortSignal,
  change: (item: Item) => Promise<void>,
): Promise<void> {
  for (const [at, item] of items.entries()) {
    try {
      signal.throwIfAborted();
      await change(item);
    } catch (error) {
      if (at === 0 || !(isToolError(error) || signal.aborted)) throw error;
      const why = signal.aborted ? '' : `${messageOf(error)} `;
      throw new ToolError(`${why}Before that, ${at} of ${items.length} entries were ${done}.`, {
        cause: error,
        mayHaveActed: true,
      });
    }
  }
}
