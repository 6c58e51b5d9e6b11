import { CallContext } from '../../calls/run/context.ts';
import { head, quote } from '../../base/text/cut.ts';
import { MASK } from '../../contract/masks.ts';
import type { ToolContext, WorkspacePath } from '../../sdk/context.ts';
import { ToolError } from '../../sdk/index.ts';
import type { FileFamily } from './family.ts';
import { separatorOf } from './line-ends.ts';
import { budgetOf, linesIn, numberLines, READING_AID } from './window.ts';

/** How many lines show that two texts end alike. */
const LAST_LINES = 5;

const masksIn = (text: string): number => text.split(MASK).length - 1;

/**
 * A model reads a file with its secrets masked, and may write back what it read. That would destroy them, and the diff, which
 * is masked too, would show no change.
 */
export function requireNoMaskForSecret(place: WorkspacePath, before: string, after: string, ctx: ToolContext): void {
  if (masksIn(after) <= masksIn(before)) return;
  const scrubber = CallContext.callOf(ctx).scrubber;
  const secretsIn = (text: string): number => masksIn(scrubber.text(text)) - masksIn(text);
  if (secretsIn(after) >= secretsIn(before)) return;
  throw new ToolError(
    `${quote(place.relative)} holds a secret, which you are shown as ${MASK}, and this would put that mask in its place. ` +
      'Nothing was written. Use edit_file on the text around it, or append.',
  );
}

/**
 * Refuses content that was copied from `read_file` together with what that adds or leaves out: line numbers, a note, or
 * the start of a long line or file in the place of all of it. A file that has such text of its own may keep it.
 */
export function requireNoReadingAids(
  { files, limits }: FileFamily,
  place: WorkspacePath,
  before: string,
  after: string,
): void {
  const { line_characters: lineCharacters } = files;
  const refuse = (why: string): ToolError =>
    new ToolError(`${why} Nothing was written. Use edit_file to change a part of ${quote(place.relative)}.`);
  const aid = after.match(READING_AID)?.find((each) => !before.includes(each));
  if (aid !== undefined && before !== '') {
    throw refuse(`The content has read_file's note ${quote(aid.trim())}, so it lacks what that call did not show.`);
  }
  if (after.startsWith(`     1\t${/^.{0,40}/.exec(before)?.[0]}`) && !/^(?:$| {5}1\t)/.test(before)) {
    throw refuse("The content has read_file's line numbers, which are not part of the file.");
  }
  if (after === before) return;
  const [old = [], fresh = []] = [before, after].map((text) => linesIn(text, separatorOf(text)));
  const given = new Set(old.some((line) => line.length > lineCharacters) ? fresh : []);
  const cut = old.findIndex((line) => given.has(head(line, lineCharacters)) && !given.has(line));
  if (cut !== -1) throw refuse(`The content has only the part of line ${cut + 1} that read_file showed.`);
  const shown = numberLines(old.slice(0, files.lines), 1, budgetOf(limits), () => lineCharacters, false).count;
  const endOf = (lines: string[], count = lines.length): string =>
    lines.slice(Math.max(0, count - LAST_LINES), count).join('\n');
  const stop = [shown, files.lines].find((count) => count < old.length && endOf(old, count) === endOf(fresh));
  if (stop !== undefined && fresh.length < old.length && endOf(fresh) !== endOf(old)) {
    throw refuse(`The content ends at line ${stop} of the file's ${old.length}, where read_file stopped.`);
  }
}
