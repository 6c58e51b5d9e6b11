/** A Windows program that translates its newlines twice, as Python's csv module can, ends lines with CR CR LF. */
export const LINE_END = /\r{0,2}\n|\r/g;
const BARE_LF = /(?<!\r)\n/g;
const NAMES: Record<string, string> = { '\n': 'LF', '\r\n': 'CRLF', '\r': 'CR', '\r\r\n': 'CR CR LF' };

/** A line of a text. A text's last line has no end, and is empty if the text ends with one. */
export interface FileLine {
  start: number;
  body: string;
  end: string;
}

/** `offset` is where the text starts in a larger one. */
export function linesOf(text: string, offset = 0): FileLine[] {
  const lines: FileLine[] = [];
  let at = 0;
  for (const { index, 0: end } of text.matchAll(LINE_END)) {
    lines.push({ start: offset + at, body: text.slice(at, index), end });
    at = index + end.length;
  }
  return [...lines, { start: offset + at, body: text.slice(at), end: '' }];
}

/** The kinds of line end that a text has. */
export function endsIn(text: string): string[] {
  if (!text.includes('\r')) return text.includes('\n') ? ['\n'] : [];
  const ends = new Set<string>();
  for (const [end] of text.matchAll(LINE_END)) ends.add(end);
  return [...ends];
}

export function nameOfEnds(ends: readonly string[]): string {
  const names = ends.map((end) => NAMES[end] ?? '').sort();
  return `${ends.length > 1 ? 'mixed ' : ''}${names.join(' and ')}`;
}

export function withLf(text: string): string {
  return text.includes('\r') ? text.replace(LINE_END, '\n') : text;
}

/** A model is shown no line ends, so its LF means whichever the file has. A CR that it writes is meant. */
export function withEnd(given: string, end: string): string {
  return end === '\n' ? given : given.replace(BARE_LF, end);
}

/**
 * The character by which lines are numbered. That is LF, as in grep and git, so the CRs of a progress bar start no
 * lines. Only in a text that has no LF, as classic Mac OS and some Excel exports write it, is it CR.
 */
export function separatorOf(text: string): '\n' | '\r' {
  return !text.includes('\n') && text.slice(0, -1).includes('\r') ? '\r' : '\n';
}

/** The number of the line that holds this offset, as `read_file` counts. */
export function lineAt(text: string, offset: number): number {
  const separator = separatorOf(text);
  let line = 1;
  for (let at = text.indexOf(separator); at !== -1 && at < offset; at = text.indexOf(separator, at + 1)) line++;
  return line;
}

/** Makes a function that gives the end of the line at an offset, or the last end of all. Offsets must not go down. */
export function endFinder(text: string): (offset: number) => string {
  const separator = separatorOf(text);
  let next = -1;
  let end = '\n';
  return (offset) => {
    if (offset <= next) return end;
    next = text.indexOf(separator, offset);
    const at = next === -1 ? text.lastIndexOf(separator) : next;
    if (next === -1) next = text.length;
    if (at !== -1)
      end =
        text
          .slice(Math.max(0, at - 2), at + 1)
          .match(LINE_END)
          ?.at(-1) ?? end;
    return end;
  };
}
