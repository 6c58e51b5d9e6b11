import type { FileChange, Review } from '../../contract/preview.ts';
import { exitOf, totalLines } from '../../contract/review.ts';
import { hanging, linesOf, quoted, untabbed } from '../terminal/layout.ts';
import { bold, dim, type Style, type StyledLine, type StyledSpan, styled } from '../terminal/text.ts';
import { counted, figure } from '../terminal/words.ts';

export const DIFF_STYLES: Readonly<Record<string, Style>> = { '+': 'green', '-': 'red', '@': 'cyan' };
const CHANGE_STYLES: Readonly<Record<FileChange['change'], Style | undefined>> = {
  new: 'green',
  changed: undefined,
  deleted: 'red',
  mode: 'yellow',
};

const EXIT_STYLES = { good: 'green', bad: 'red', plain: 'yellow' } as const;

function countsOf({ added, removed }: Pick<FileChange, 'added' | 'removed'>): StyledSpan[] {
  if (added + removed === 0) return [];
  return ['  ', styled('green', `+${figure(added)}`), ' ', styled('red', `-${figure(removed)}`)];
}

/** The files with their counts. They are numbered, so that a person can say which to leave out. */
export function fileList(files: readonly FileChange[], columns: number): StyledLine[] {
  const digits = String(files.length).length;
  const margin = ' '.repeat(digits + 6);
  return files.flatMap((file, at) => {
    const { path, change, type, notes } = file;
    const kind = type === 'text' ? [] : [dim(`  (${type})`)];
    const line = [styled(CHANGE_STYLES[change], change.padEnd(9)), path, ...countsOf(file), ...kind];
    const under = margin + ' '.repeat(9);
    return [
      ...hanging(dim(`    ${String(at + 1).padStart(digits)}  `), margin, line, columns),
      ...notes.flatMap((note) => hanging(under, under, [dim(note)], columns)),
    ];
  });
}

function* diffLines(file: FileChange, number: number, columns: number): Generator<StyledLine> {
  const lead = `  Diff ${number}  `;
  yield* hanging(dim(lead), ' '.repeat(lead.length), [bold(file.path), ...countsOf(file)], columns);
  if (file.diff === null) yield [styled('yellow', '    This diff is too long to include.')];
  for (const line of file.diff?.replace(/\n$/, '').split('\n') ?? [])
    yield* quoted([[styled(DIFF_STYLES[line.charAt(0)], untabbed(line))]], columns);
}

function commandLines({ commands }: Review, columns: number): StyledLine[] {
  if (commands.length === 0) return [[dim('  No commands ran in the draft.')]];
  const width = Math.max(8, ...commands.map((ran) => exitOf(ran).words.length));
  // The exit code comes before the bar, where a command's own text cannot be.
  const rows = commands.flatMap((ran) => {
    const { words, tone } = exitOf(ran);
    const ending = `    ${words.padEnd(width)}`;
    const lead = styled(EXIT_STYLES[tone], ending);
    return quoted(linesOf(ran.command), columns - ending.length).map((row, at) => [
      at === 0 ? lead : ' '.repeat(ending.length),
      ...row,
    ]);
  });
  return [[dim(`  ${counted(commands.length, 'command')} ran in the draft`)], ...rows];
}

/**
 * A draft's changes as in a code review. The first section has the message and the files, each diff is a section, and the
 * last has the commands. A diff is wrapped only as it is read, since it may be megabytes long.
 */
export function reviewSections(review: Review, columns: number): Iterable<StyledLine>[] {
  const { message, files, notes } = review;
  const opening = [
    ...(message === undefined
      ? [[dim('  This runs in a draft. Approving it does not apply these changes.')]]
      : [[dim('  Message')], ...quoted(linesOf(message), columns)]),
    [dim(`  ${counted(files.length, 'file')} changed`), ...countsOf(totalLines(files))],
    ...fileList(files, columns),
    ...notes.flatMap((note) => hanging(dim('  Note  '), ' '.repeat(8), [note], columns)),
  ];
  const diffs = files.flatMap((file, at) => (file.diff === '' ? [] : [diffLines(file, at + 1, columns)]));
  return [opening, ...diffs, commandLines(review, columns)];
}
