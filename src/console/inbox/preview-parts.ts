import type { PreviewLine } from './preview-lines.ts';

/** A browser lays out this much without a pause that anyone would mind. */
const [PART_LINES, PART_CHARACTERS] = [2000, 100_000];

/** Divides a line that is longer than a part. Each piece keeps the line's role and number. */
function piecesOf(line: PreviewLine): PreviewLine[] {
  if (line.text.length <= PART_CHARACTERS) return [line];
  const pieces: PreviewLine[] = [];
  for (let from = 0; from < line.text.length; ) {
    const text = line.text.slice(from, from + PART_CHARACTERS).replace(/\p{Cs}$/u, '');
    pieces.push({ ...line, text, start: line.start + from });
    from += Math.max(1, text.length);
  }
  return pieces;
}

/** Divides lines into parts that can be shown one at a time. Nothing is dropped, and there is at least one part. */
export function partsOf(lines: readonly PreviewLine[]): PreviewLine[][] {
  let part: PreviewLine[] = [];
  const parts = [part];
  let characters = 0;
  for (const line of lines.flatMap(piecesOf)) {
    if (part.length === PART_LINES || characters >= PART_CHARACTERS) {
      parts.push((part = []));
      characters = 0;
    }
    part.push(line);
    characters += line.text.length;
  }
  return parts;
}
