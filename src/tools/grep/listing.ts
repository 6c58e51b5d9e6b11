import type { WorkspaceGuard } from '../../guards/workspace/guard.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { pace } from '../../base/timing/pace.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { type LeftOut, leftOutNotes, type Reason } from './left-out.ts';
import type { SearchScope } from './scope.ts';
import { leadsToFolder, walk } from './walk.ts';

/** A search's lines for the model. The notes go first, where a cut cannot take them. */
export function listing(lines: readonly string[], metadata: JsonObject, ifEmpty = ''): string {
  const notes = leftOutNotes(metadata);
  if (lines.length > 0) {
    const more = '[Truncated: there are more results. Narrow the search, or raise max_results.]';
    return [...(metadata.more_results === true ? [more] : []), ...notes, ...lines].join('\n');
  }
  if (metadata.left_out_is_partial === true) {
    notes.push('[Other ignored files, binary files and links may have been left out too. Narrow path to learn which.]');
  }
  const why = metadata.files_searched === 0 ? 'There was no file to search. Check the path and any glob.' : ifEmpty;
  return [`Nothing matches. ${why}`.trim(), ...notes].join('\n');
}

/** The walk holds the server's own thread, so in a huge tree it gives up, and the answer says so. */
const SURVEY_MS = 2000;

export interface Interest {
  /** Whether the tool would have looked at a file of this name at all. */
  wants: (path: string) => boolean;
  /** Why the tool passed over a file that it wants, if it did. */
  reasonFor: (path: string) => Reason | undefined;
  /** Whether ripgrep took the file. It differs from git on a few ignore rules, such as `*.{js,map}`. */
  wasTaken: (path: string) => boolean;
}

/** For a search that found nothing: finds what it passed over, and counts the files that it did not. */
export async function surveyLeftOut(
  workspace: WorkspaceGuard,
  scope: SearchScope,
  { wants, reasonFor, wasTaken }: Interest,
  leftOut: LeftOut,
  { signal, metadata }: ToolContext,
): Promise<void> {
  if (!scope.start.isFolder) return;
  const deadline = performance.now() + SURVEY_MS;
  const depth = scope.isAnchored ? scope.depth : Number.POSITIVE_INFINITY;
  let searched = 0;
  for await (const { name, path, stats, standing, isAboveDepth } of walk(
    workspace,
    scope,
    depth,
    leftOut,
    pace(signal),
  )) {
    if (performance.now() > deadline) {
      metadata.left_out_is_partial = true;
      return;
    }
    const isWanted = (): boolean => wants(path) && scope.fits(path);
    if (name === '.git') continue;
    if (stats.isDirectory()) {
      if (standing === 'ignored' && isAboveDepth) leftOut.add('ignored', `${path}/`);
    } else if (stats.isSymbolicLink()) {
      if (isWanted() || (isAboveDepth && (await leadsToFolder(workspace, path)))) leftOut.add('links', path);
    } else if (!stats.isFile() || !wants(path)) continue;
    else if (!scope.fits(path)) {
      if (scope.fits(path, true)) leftOut.add('letter_case', path);
    } else if (!wasTaken(path)) leftOut.add('ignored', path);
    else {
      const reason = workspace.showsContentOf(path) ? reasonFor(path) : 'endings';
      if (reason === undefined) searched++;
      else leftOut.add(reason, path);
    }
  }
  metadata.files_searched = searched;
}
