import { diffArrays } from 'diff';
import type { Span } from '../../base/text/spans.ts';
import { ToolError } from '../../sdk/index.ts';
import { BAD } from './encoding.ts';
import { type FileLine, linesOf } from './line-ends.ts';
import { hasBadBytes, type Piece, type TextFile } from './text-file.ts';

/** The bound is not a time, because a run must pair lines exactly as its preview did. */
const MAX_CHANGED_LINES = 1000;

/** Old lines, and the new ones that take their place. */
interface Hunk {
  removed: FileLine[];
  added: FileLine[];
  isSame: boolean;
}

/**
 * The pieces that put `given` in the place of a part of a file. A line that stays, or only moves, keeps its bytes and its
 * end. A changed line ends as the line that it replaces did, and a new one as the line before it, or else with `firstEnd`.
 * With no `firstEnd`, every line ends as it is given.
 */
export function revise(file: TextFile, [from, to]: Span, given: string, firstEnd: string | undefined): Piece[] {
  const hunks = hunksOf(linesOf(file.text.slice(from, to), from), linesOf(given));
  const origins = originsOf(hunks);
  const kept = new Set(origins.values());
  const hasBad = file.irregular !== undefined && given.includes(BAD) && hasBadBytes(file);
  const pieces: Piece[] = [];
  function keep(start: number, length: number): void {
    const last = pieces.at(-1);
    if (typeof last === 'object' && last[1] === start) pieces[pieces.length - 1] = [last[0], start + length];
    else pieces.push([start, start + length]);
  }
  let usual = firstEnd;
  for (const { removed, added } of hunks) {
    const [gone, fresh] = [removed.filter((line) => !kept.has(line)), added.filter((line) => !origins.has(line))];
    const [replaced, badBytes] = [gone.values(), hasBad ? badBytesFor(gone, fresh).values() : undefined];
    for (const line of added) {
      const origin = origins.get(line);
      if (origin !== undefined) keep(origin.start, origin.body.length);
      else if (badBytes === undefined) pieces.push(line.body);
      else for (const part of line.body.split(/(\ufffd)/)) pieces.push((part === BAD && badBytes.next().value) || part);
      const former = (origin ?? replaced.next().value)?.end;
      const end = line.end === '\n' && usual !== undefined ? former || usual : line.end;
      // A stray CR is no pattern for the lines after it.
      if (usual !== undefined && end.endsWith('\n')) usual = end;
      if (origin?.end === end) keep(origin.start + origin.body.length, end.length);
      else pieces.push(end);
    }
  }
  return pieces;
}

function hunksOf(old: FileLine[], fresh: FileLine[]): Hunk[] {
  const bodies = (lines: FileLine[]): string[] => lines.map(({ body }) => body);
  const changes = diffArrays(bodies(old), bodies(fresh), { maxEditLength: MAX_CHANGED_LINES });
  if (changes === undefined) return [{ removed: old, added: fresh, isSame: false }];
  const hunks: Hunk[] = [];
  let [oldAt, freshAt] = [0, 0];
  for (const change of changes) {
    const removed = change.added ? [] : old.slice(oldAt, (oldAt += change.count));
    const added = change.removed ? [] : fresh.slice(freshAt, (freshAt += change.count));
    const [isSame, last] = [!change.added && !change.removed, hunks.at(-1)];
    if (isSame || last?.isSame !== false) hunks.push({ removed, added, isSame });
    else [last.removed, last.added] = [last.removed.concat(removed), last.added.concat(added)];
  }
  return hunks;
}

/** Maps each new line that the file already had to the original line. */
function originsOf(hunks: readonly Hunk[]): Map<FileLine, FileLine> {
  const spare = new Map<string, FileLine[]>();
  for (const line of hunks.flatMap(({ removed, isSame }) => (isSame ? [] : removed)).reverse()) {
    const alike = spare.get(line.body);
    if (alike === undefined) spare.set(line.body, [line]);
    else alike.push(line);
  }
  const origins = new Map<FileLine, FileLine>();
  for (const { removed, added, isSame } of hunks) {
    for (const [at, line] of added.entries()) {
      const origin = isSame ? removed[at] : spare.get(line.body)?.pop();
      if (origin !== undefined) origins.set(line, origin);
    }
  }
  return origins;
}

/** The bytes that the marks for bad bytes in changed lines stand for, in order. */
function badBytesFor(gone: readonly FileLine[], fresh: readonly FileLine[]): Span[] {
  const marksIn = (lines: readonly FileLine[]): Span[] =>
    lines.flatMap(({ start, body }) =>
      Array.from(body.matchAll(/\ufffd/g), ({ index }): Span => [start + index, start + index + 1]),
    );
  const [had, wanted] = [marksIn(gone), marksIn(fresh).length];
  if (wanted === 0 || wanted === had.length) return had;
  throw new ToolError(
    `In this file ${BAD} stands for bytes that are not valid text, and it is not clear which bytes each ${BAD} of the new text ` +
      'means. Nothing was written. Edit only the text beside them, or read the file in its real encoding.',
  );
}
