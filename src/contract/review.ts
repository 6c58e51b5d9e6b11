import type { Approval } from './approval.ts';
import type { JsonObject } from './fields.ts';
import type { FileChange, RanCommand } from './preview.ts';

// The console, the terminal and notices all read a draft's review by these rules.

/** Whether anything is missing from what is shown. A review stands in for the text of a call that applies a draft. */
export function isCut({ preview }: Approval): boolean {
  if (preview?.draft?.message === undefined) return preview?.truncated ?? false;
  return preview.draft.files.some(({ diff }) => diff === null);
}

/** The arguments, without a message that the review already shows. */
export function otherArguments({ arguments: given, preview }: Approval): JsonObject {
  if (preview?.draft?.message === undefined) return given;
  return Object.fromEntries(Object.entries(given).filter(([name]) => name !== 'message'));
}

type LineCounts = Pick<FileChange, 'added' | 'removed'>;

export function totalLines(files: readonly LineCounts[]): LineCounts {
  const sum = (side: keyof LineCounts): number => files.reduce((total, file) => total + file[side], 0);
  return { added: sum('added'), removed: sum('removed') };
}

/** An odd name is in quotes, which are no part of the folders that lead to it. */
export const isInside = (path: string, folder: string): boolean =>
  path.replace(/^"/, '').startsWith(`${folder.replace(/^"|"$/g, '')}/`);

/** The request's arguments, edited so that these paths are left out. */
export function argumentsWithout({ arguments: given }: Approval, paths: readonly string[]): JsonObject {
  const earlier: unknown[] = Array.isArray(given.except) ? given.except : [];
  return { ...given, except: [...earlier, ...paths] };
}

/** How a command ended, as every review words it. It is `good` only if all of it is known to have succeeded. */
export function exitOf(ran: RanCommand): { words: string; tone: 'good' | 'bad' | 'plain' } {
  const { exit_code: code } = ran;
  if (code === null) return { words: 'no exit code', tone: 'plain' };
  if (ran.stopped) return { words: `stopped, exit ${code}`, tone: 'plain' };
  if (code === 0 && ran.may_hide_failure) return { words: 'last part: exit 0', tone: 'plain' };
  return { words: `exit ${code}`, tone: code === 0 ? 'good' : 'bad' };
}

/** `first changed amount from 60 to 45, and content` for each edit. A long or secret value is only named. */
export function editsInWords({ edits }: Pick<Approval, 'edits'>): string[] {
  return edits.map(({ editor, changes, omitted }) => {
    const named = changes.map(({ path, before = 'nothing', after = 'nothing' }) =>
      before === after || before.length + after.length > 80 ? path : `${path} from ${before} to ${after}`,
    );
    return `${editor} changed ${[...named, ...(omitted > 0 ? [`${omitted} more`] : [])].join(', and ')}`;
  });
}
