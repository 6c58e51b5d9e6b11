import { posix } from 'node:path';
import { digest } from '../../base/text/json.ts';
import type { FileChange } from '../../contract/preview.ts';
import type { PlannedChange } from '../../guards/draft/apply.ts';
import { hunksOf, linesIn, unifiedDiff } from '../files/diff.ts';

/** A change as a review shows it. */
export interface Reviewed {
  change: PlannedChange;
  shown: FileChange;
  /** Each version as text, for policy. A binary file is read as UTF-8, if there is room. */
  texts: Record<'before' | 'after', string | undefined>;
  /** The encoding of a text file. */
  form: string | undefined;
}

/**
 * Shows a file that has moved by how it differs from its old self. Printed whole, once as deleted and once as new, it would
 * hide an edit. A new file is taken to be a deleted one if their content is the same, or else their name and most of their lines.
 */
export function showMoves(files: readonly Reviewed[]): void {
  const isMovable = ({ change: { before, after }, texts }: Reviewed): boolean =>
    (before ?? after)?.type === 'file' && Boolean(texts.before ?? texts.after);
  const gone = new Set(files.filter((file) => !file.change.after && isMovable(file)));
  const fresh = new Set(files.filter((file) => !file.change.before && isMovable(file)));
  const nameOf = ({ change }: Reviewed): string => posix.basename(change.path);
  const contentOf = ({ change: { digests } }: Reviewed): string => digests.before + digests.after;

  for (const keyOf of [(file: Reviewed): string => contentOf(file) + nameOf(file), contentOf, nameOf]) {
    const candidates = new Map<string, Reviewed[]>();
    for (const file of gone) if (!candidates.get(keyOf(file))?.push(file)) candidates.set(keyOf(file), [file]);
    for (const to of fresh) {
      const from = candidates.get(keyOf(to))?.shift();
      const diff = from && (contentOf(from) === contentOf(to) ? '' : editsBetween(from, to));
      if (from === undefined || diff === undefined) continue;
      gone.delete(from);
      fresh.delete(to);
      const [oldMode, newMode] = [from.change.before?.mode, to.change.after?.mode].map((mode) => mode?.toString(8));
      const moved: Partial<FileChange> = {
        moved_from: from.shown.path,
        notes: [
          `It is moved here from ${from.shown.path}${diff === '' ? ', unchanged' : ', and the diff is against that'}.`,
          ...(oldMode === newMode ? [] : [`Its mode changes from ${oldMode} to ${newMode}.`]),
        ],
      };
      Object.assign(to.shown, moved, { diff }, linesIn(diff));
      // An approver who leaves the new file out has not seen the deletion that this then becomes.
      from.shown.digest = digest([from.shown.digest, 'moved']);
      Object.assign(from.shown, { diff: '', notes: [`It is moved to ${to.shown.path}.`] }, linesIn(''));
    }
  }
}

/** Undefined unless the diff shows all that differs, and is shorter than the new file. */
function editsBetween(from: Reviewed, to: Reviewed): string | undefined {
  if (from.form === undefined || from.form !== to.form) return undefined;
  const diff = hunksOf(unifiedDiff('', from.texts.before, to.texts.after ?? ''));
  const { added, removed } = linesIn(diff);
  return diff !== '' && added + removed < to.shown.added ? diff : undefined;
}
