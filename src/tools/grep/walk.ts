import type { Stats } from 'node:fs';
import { join } from 'node:path';
import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import { readFolder } from '../files/tree.ts';
import { type Ignores, inside, standingOf } from '../../guards/workspace/ignores.ts';
import type { LeftOut } from './left-out.ts';
import { type SearchScope, startOf } from './scope.ts';

export interface Seen {
  name: string;
  path: string;
  /** The stats describe the entry itself, not a link's target. */
  stats: Stats;
  standing: Awaited<ReturnType<typeof standingOf>>;
  /** Whether the walk is to go below this level. */
  isAboveDepth: boolean;
}

/**
 * The entries under a scope's start that are not denied, level by level, so that one huge folder does not crowd out its
 * neighbours. It enters no link, no ignored folder and no `.git`.
 */
export async function* walk(
  workspace: WorkspaceGuard,
  { start, ignores: top }: SearchScope,
  depth: number,
  leftOut: LeftOut,
  giveWay: () => Promise<void>,
): AsyncGenerator<Seen> {
  const folders: { place: WorkspacePath; level: number; ignores: Ignores | undefined }[] = [
    { place: start, level: 1, ignores: top },
  ];
  for (const { place, level, ignores } of folders) {
    const entries = await readFolder(place, giveWay).catch((error: unknown) => {
      if (place === start || !(error instanceof ToolError)) throw error;
      leftOut.add('unreadable', place.relative);
      return [];
    });
    for (const { name, stats } of entries) {
      const path = place.relative === '.' ? name : `${place.relative}/${name}`;
      await giveWay();
      if (workspace.hides(path)) continue;
      if (stats === undefined) {
        if (name.includes('\ufffd')) leftOut.add('misnamed', path);
        continue;
      }
      const standing = ignores && (await standingOf(ignores, stats.isDirectory() ? `${name}/` : name, giveWay));
      yield { name, path, stats, standing, isAboveDepth: level < depth };
      if (!stats.isDirectory() || level >= depth || standing === 'ignored' || name === '.git') continue;
      const below = { absolute: join(place.absolute, name), relative: path };
      folders.push({ place: below, level: level + 1, ignores: ignores && inside(ignores, name) });
    }
  }
}

/** A link that tools may not follow counts as one, so that the answer says nothing of what is outside. */
export function leadsToFolder(workspace: WorkspaceGuard, path: string): Promise<boolean> {
  return startOf(workspace, path).then(
    ({ isFolder }) => isFolder,
    () => true,
  );
}
