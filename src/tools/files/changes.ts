import { entryAt } from '../../guards/workspace/anchor.ts';
import { counted } from '../../base/text/counted.ts';
import type { WorkspacePath } from '../../sdk/context.ts';
import { unifiedDiff } from './diff.ts';
import { BAD, nameOfForm } from './encoding.ts';
import { endsIn, nameOfEnds, withLf } from './line-ends.ts';
import { hasBadBytes, type TextFile } from './text-file.ts';

/** Sentences for the model and the approver on what a diff does not show. A plain UTF-8 file with LF needs none. */
export function unseenChanges(before: TextFile, after: TextFile): string[] {
  const [kept, changed]: [string[], string[]] = [[], []];
  const [oldForm, newForm] = [nameOfForm(before), nameOfForm(after)];
  if (oldForm !== newForm) changed.push(`The encoding changes from ${oldForm} to ${newForm}.`);
  else if (newForm !== 'UTF-8') kept.push(`its encoding (${newForm})`);
  const [oldEnds, newEnds] = [nameOfEnds(endsIn(before.text)), nameOfEnds(endsIn(after.text))];
  if (oldEnds !== newEnds && oldEnds !== '' && newEnds !== '') {
    changed.push(`The line ends change from ${oldEnds} to ${newEnds}.`);
  } else if (oldEnds === newEnds && !['', 'LF'].includes(newEnds)) kept.push(`its ${newEnds} line ends`);
  if (hasBadBytes(before)) {
    const [had, has] = [before.text.split(BAD).length - 1, after.text.split(BAD).length - 1];
    const bytes = `bytes that are not valid text (shown as ${BAD})`;
    if (has > 0) kept.push(`${bytes} in ${counted(has, 'place')}`);
    if (has < had) changed.push(`It loses ${bytes} in ${counted(had - has, 'place')}.`);
  }
  return [...(kept.length > 0 ? [`The file keeps ${new Intl.ListFormat('en').format(kept)}.`] : []), ...changed];
}

/** A diff that leaves out the CRs where every line has the same end, which `unseenChanges` then names. */
export function diffOf(path: string, before: string, after: string): string {
  const [oldEnds, newEnds] = [endsIn(before), endsIn(after)];
  const isPlain =
    oldEnds.length > 0 && newEnds.length <= 1 && (oldEnds.length === 1 || withLf(before) === withLf(after));
  const [old, fresh] = isPlain ? [withLf(before), withLf(after)] : [before, after];
  return old === fresh ? '' : unifiedDiff(path, old, fresh);
}

/**
 * What a change means for a file's other names. A replacement never goes through to them, because one may be outside the
 * workspace, as in pnpm's store.
 */
export async function hardLinkNotes(place: WorkspacePath, change: 'replace' | 'append'): Promise<string[]> {
  const stats = await entryAt(place);
  if (!stats?.isFile() || stats.nlink < 2) return [];
  const effect =
    change === 'append'
      ? 'The addition shows under every name.'
      : 'This change ends the link, and only this name gets the new content.';
  return [`The file is a hard link, with ${counted(stats.nlink - 1, 'other name')}. ${effect}`];
}

/** A text after its notes, which go first so that no cut takes them. */
export function withNotes(notes: readonly string[] | undefined, text: string): string {
  return [...(notes ?? []), text].filter(Boolean).join('\n');
}
