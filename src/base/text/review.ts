import type { FileChange, Review } from '../../contract/preview.ts';
import { exitOf, totalLines } from '../../contract/review.ts';
import { counted } from './counted.ts';

export function totalsOf(files: readonly Pick<FileChange, 'added' | 'removed'>[]): string {
  const { added, removed } = totalLines(files);
  return `${counted(files.length, 'file')}, +${added} -${removed}`;
}

export function listingOf(files: readonly Omit<FileChange, 'diff' | 'digest'>[]): string[] {
  return files.map(({ path, change, type, added, removed, notes }) =>
    [`  ${change.padEnd(7)} ${path} (${type === 'text' ? `+${added} -${removed}` : type})`, ...notes].join(' '),
  );
}

/** The hunks of all the files, as one patch. */
export function patchOf(files: readonly FileChange[]): string {
  const side = (prefix: string, path: string): string => path.replace(/^"?/, (mark) => mark + prefix);
  function headOf({ path, change, moved_from: from, diff }: FileChange): string {
    const old = from ? side('a/', from) : change === 'new' ? '/dev/null' : side('a/', path);
    const move = from ? `diff --git ${old} ${side('b/', path)}\nrename from ${from}\nrename to ${path}\n` : '';
    return diff ? `${move}--- ${old}\n+++ ${change === 'deleted' ? '/dev/null' : side('b/', path)}\n` : move;
  }
  // The next file's first lines would be read as a part of a move that has no hunks, so those go last.
  const inOrder = [...files.filter(({ diff }) => diff), ...files.filter(({ diff }) => diff === '')];
  return inOrder.map((file) => headOf(file) + file.diff).join('');
}

/** A review for those who get only text. What the agent wrote is indented, so that none of it can pass for a line of the server's. */
export function reviewAsText({ message, files, commands, notes }: Review): string {
  const indented = (text: string): string => `  ${text.replaceAll('\n', '\n    ')}`;
  const ran = commands.map((each) => indented(`[${exitOf(each).words}] ${each.command}`));
  return [
    [
      `${message === undefined ? 'The draft changes' : 'Apply'} ${totalsOf(files)}:`,
      ...listingOf(files),
      ...notes,
    ].join('\n'),
    ...(message === undefined ? [] : [`The agent says:\n${indented(message)}`]),
    ...(ran.length > 0 ? [['Commands that ran in the draft:', ...ran].join('\n')] : []),
    patchOf(files),
  ].join('\n\n');
}
