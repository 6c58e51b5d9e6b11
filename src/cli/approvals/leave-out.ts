import { suggest } from '../../base/text/suggest.ts';
import type { Approval } from '../../contract/approval.ts';
import type { FileChange } from '../../contract/preview.ts';
import { isInside } from '../../contract/review.ts';
import { CommandError } from '../exit.ts';
import type { Keyboard } from '../terminal/keyboard.ts';
import type { Output } from '../terminal/output.ts';
import { bold, styled } from '../terminal/text.ts';
import { fileList } from './review.ts';

const NOTHING_LEFT = 'That leaves out every file. To apply nothing, deny the request.';

/** The paths that leaving out `name` leaves out: its own, and those inside it if it is a folder. */
const coveredBy = (name: string, paths: readonly string[]): string[] =>
  paths.filter((path) => path === name || isInside(path, name));

/** The files that a request would apply, or undefined if it does not apply a draft. */
export function filesToApply({ preview }: Approval): FileChange[] | undefined {
  return preview?.draft?.message === undefined ? undefined : preview.draft.files;
}

/** The paths of the files that `--except` names. A mistyped one is refused, or else the file that was meant would be applied. */
export function pathsNamed(approval: Approval, names: readonly string[]): string[] {
  const paths = filesToApply(approval)?.map(({ path }) => path);
  if (paths === undefined)
    throw new CommandError(
      'usage',
      `--except is for a request that applies a draft, and this is ${approval.tool_name}.`,
    );
  const named = names.flatMap((name) => {
    const bare = name.replace(/^\.\/|\/$/g, '');
    const found = coveredBy(bare, paths);
    if (found.length > 0) return found;
    const hint = suggest(bare, paths) || '.';
    throw new CommandError('usage', `--except: the request changes no file or folder ${JSON.stringify(name)}${hint}`);
  });
  const unique = [...new Set(named)];
  if (paths.every((path) => unique.includes(path))) throw new CommandError('usage', NOTHING_LEFT);
  return unique;
}

/** Reads an answer such as `2, 4-6`. Returns undefined unless all of it is numbers from 1 to `most`. */
function numbersIn(answer: string, most: number): Set<number> | undefined {
  const numbers = new Set<number>();
  for (const word of answer.split(/[\s,]+/).filter(Boolean)) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(word) ?? [];
    const [from, to] = [Number(first), Number(last)];
    if (!(from >= 1 && from <= to && to <= most)) return undefined;
    for (let number = from; number <= to; number++) numbers.add(number);
  }
  return numbers;
}

/** Asks which files to leave out, until the answer makes sense. Returns undefined on Ctrl-D, or if `signal` aborts. */
export async function askWhichToLeaveOut(
  { keyboard, out }: { keyboard: Keyboard; out: Output },
  files: readonly FileChange[],
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const paths = files.map(({ path }) => path);
  out.print(fileList(files, out.columns));
  for (;;) {
    const answer = await keyboard.line([bold('Leave out (such as 2 4-6, or nothing): ')], signal);
    if (answer === undefined) return undefined;
    const numbers = numbersIn(answer, files.length);
    const leftOut = new Set(paths.flatMap((path, at) => (numbers?.has(at + 1) ? coveredBy(path, paths) : [])));
    if (numbers !== undefined && leftOut.size < files.length) return [...leftOut];
    out.print([[styled('red', numbers ? NOTHING_LEFT : `Give numbers from 1 to ${files.length}.`)]]);
  }
}
