import { formatPatch, OMIT_HEADERS, structuredPatch } from 'diff';

/** Finding the shortest diff holds the event loop, and can take minutes. */
const SEARCH_MS = 100;
const NO_NEWLINE = '\\ No newline at end of file';

/** A name that has a newline in it could otherwise pass for lines of the diff. */
export function shownPath(path: string): string {
  return /[\n\t"]/.test(path) ? JSON.stringify(path) : path;
}

/** A unified diff. `before` is undefined for a new file. */
export function unifiedDiff(path: string, before: string | undefined, after: string): string {
  const header = `--- ${before === undefined ? '/dev/null' : shownPath(`a/${path}`)}\n+++ ${shownPath(`b/${path}`)}\n`;
  const patch = before ? structuredPatch('', '', before, after, '', '', { context: 3, timeout: SEARCH_MS }) : undefined;
  return header + (patch === undefined ? wholeHunk(before ?? '', after) : formatPatch(patch, OMIT_HEADERS));
}

/** Every old line out, and every new line in. */
function wholeHunk(before: string, after: string): string {
  const [removed, added] = [marked('-', before), marked('+', after)];
  const range = ({ lines }: { lines: number }): string => `${Math.min(lines, 1)},${lines}`;
  return before === after ? '' : `@@ -${range(removed)} +${range(added)} @@\n${removed.text}${added.text}`;
}

export function marked(mark: '+' | '-', text: string): { text: string; lines: number } {
  if (text === '') return { text, lines: 0 };
  const lines = text.replace(/\n$/, '').split('\n');
  return {
    text: `${mark}${lines.join(`\n${mark}`)}\n${text.endsWith('\n') ? '' : `${NO_NEWLINE}\n`}`,
    lines: lines.length,
  };
}

/** A unified diff without the two lines that name the file. */
export function hunksOf(diff: string): string {
  return diff.replace(/^--- .*\n\+\+\+ .*\n/, '');
}

export function linesIn(hunks: string): Record<'added' | 'removed', number> {
  return { added: hunks.match(/\n\+/g)?.length ?? 0, removed: hunks.match(/\n-/g)?.length ?? 0 };
}
