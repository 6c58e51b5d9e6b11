import type { Review, ShownPreview } from '../../contract/preview.ts';
import { visible } from '../../contract/visible.ts';
import { cut } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import type { Preview } from '../../sdk/define-tool.ts';
import type { Invocation } from '../invocation.ts';
import type { HeldRow } from '../store/parked.ts';

const [MAX_PARTS, MAX_SPANS] = [50, 20];

/** A tool's preview, in the form that can be stored or sent to another replica. */
export interface Previewed {
  shown: ShownPreview;
  /** A digest of the state that it describes. */
  fingerprint: string;
  replaces: boolean | undefined;
  /** The tool's own fingerprint, which its handler is given. It never leaves this replica. */
  rawFingerprint?: string | undefined;
}

export function previewedOf(call: Invocation, preview: Preview, isWhole: boolean): Previewed {
  const rawFingerprint = preview.fingerprint ?? preview.text;
  return {
    shown: shownPreview(call, preview, isWhole ? Number.POSITIVE_INFINITY : call.replica.limits.preview_characters),
    fingerprint: digest([call.id, rawFingerprint]),
    replaces: preview.replaces,
    rawFingerprint,
  };
}

/** A tool's preview as an approver sees it. */
function shownPreview(
  { scrubber }: Invocation,
  { text: given, kind, risky = [], sandboxed, draft: review }: Preview,
  limit: number,
): ShownPreview {
  const shown = (raw: string): string => visible(scrubber.text(raw));
  const whole = shown(given);
  const [text, draft] = [cut(whole, limit, 'limits.preview_characters'), review && shownReview(review, shown, limit)];
  const truncated = text !== whole || draft?.files.some(({ diff }) => diff === null);
  const spans = [...new Set(risky)]
    .filter(Boolean)
    .slice(0, MAX_PARTS)
    .flatMap((part) => spansOf(shown(part), text));
  const marks: typeof spans = [];
  for (const span of spans.sort((a, b) => a.start - b.start)) {
    const last = marks.at(-1);
    if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
    else marks.push(span);
  }
  return {
    text,
    kind,
    sandboxed,
    ...(marks.length > 0 && { marks }),
    ...(draft && { draft }),
    ...(text !== whole && { whole: countLines(whole, kind === 'diff') }),
    ...(truncated && { truncated }),
  };
}

function countLines(text: string, isDiff: boolean): NonNullable<ShownPreview['whole']> {
  const counts = { lines: 0, added: 0, removed: 0 };
  // The two lines that name a diff's files start as changed lines do.
  const names = /^--- .*\n\+\+\+ .*\n(?=@@)/m.exec(text);
  const body = names && names.index === text.search(/^[-+@]/m) ? names.index + names[0].length : 0;
  for (let at = 0; at < text.length; at = text.indexOf('\n', at) + 1 || text.length) {
    counts.lines++;
    if (isDiff && at >= body && text[at] === '+') counts.added++;
    if (isDiff && at >= body && text[at] === '-') counts.removed++;
  }
  return counts;
}

/** Every file is listed. A diff is given whole if there is still room for it, and otherwise not at all. */
function shownReview(
  { message, files, commands, notes }: Review,
  shown: (raw: string) => string,
  limit: number,
): Review {
  let room = limit;
  const fitted = (diff: string | null): string | null => {
    const text = diff === null || diff.length > room ? null : shown(diff);
    // Spelling out invisible characters makes a text longer.
    if (text === null || text.length > room) return null;
    room -= text.length;
    return text;
  };
  return {
    ...(message !== undefined && { message: shown(message) }),
    files: files.map((file) => ({
      ...file,
      path: shown(file.path),
      ...(file.moved_from !== undefined && { moved_from: shown(file.moved_from) }),
      notes: file.notes.map(shown),
      diff: fitted(file.diff),
    })),
    commands: commands.map((each) => ({ ...each, command: shown(each.command) })),
    notes: notes.map(shown),
  };
}

function spansOf(part: string, text: string): { start: number; end: number }[] {
  const spans = [];
  for (
    let start = text.indexOf(part);
    start >= 0 && spans.length < MAX_SPANS;
    start = text.indexOf(part, start + part.length)
  ) {
    spans.push({ start, end: start + part.length });
  }
  return spans;
}

/** Whether a preview describes the state that was shown. A call that release 0.1.0 held may have only its text to compare. */
export function showsTheSame(preview: Previewed | undefined, { hold, context }: HeldRow): boolean {
  if (context.preview_fingerprint != null) return preview?.fingerprint === context.preview_fingerprint;
  return hold.preview === null || preview?.shown.text === hold.preview.text;
}

/** Names the files of a draft that are no longer as they were shown. Empty if there are none. */
export function changedFiles(preview: Previewed | undefined, { hold }: HeldRow): string {
  const all = [...(preview?.shown.draft?.files ?? []), ...(hold.preview?.draft?.files ?? [])];
  const alone = new Map<string, string>();
  for (const file of all) if (!alone.delete(file.digest)) alone.set(file.digest, file.path);
  const paths = [...new Set(alone.values())];
  if (paths.length === 0) return '';
  return ` The draft now differs in ${paths.slice(0, MAX_PARTS).join(', ')}${paths.length > MAX_PARTS ? ' and more' : ''}.`;
}

/**
 * Whether an edited call reaches something that its editor has not seen. Unless the tool says, that is taken to be so if the
 * new preview has a word or a number that is neither in the old one nor in the arguments which the editor gave.
 */
export function showsMore(edited: Invocation, preview: Previewed | undefined, held: HeldRow): boolean {
  if (preview === undefined || showsTheSame(preview, held)) return false;
  const { draft } = preview.shown;
  const seen = new Set(held.hold.preview?.draft?.files.map(({ digest: file }) => file));
  if (draft?.files.some((file) => !seen.has(file.digest))) return true;
  if (draft?.message !== undefined) return false;
  if (preview.replaces !== undefined) return preview.replaces;
  const wordsOf = (text: string): string[] =>
    text.toLowerCase().match(/[-−]?\p{N}+(?:[.,]\p{N}+)*|\p{L}+|[\p{Sc}%]/gu) ?? [];
  const known = new Set([held.hold.preview?.text ?? '', ...textsIn(JSON.parse(edited.shownJson))].flatMap(wordsOf));
  return wordsOf(preview.shown.text).some((word) => !known.has(word));
}

function textsIn(value: unknown): string[] {
  return typeof value === 'object' && value !== null ? Object.entries(value).flat().flatMap(textsIn) : [String(value)];
}
