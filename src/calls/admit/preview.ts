import type { ShownPreview } from '../../contract/preview.ts';
import { visible } from '../../contract/visible.ts';
import { cut } from '../../base/text/cut.ts';
import { digest } from '../../base/text/json.ts';
import type { Preview } from '../../sdk/define-tool.ts';
import type { Invocation } from '../invocation.ts';
import type { Hold } from '../store/row.ts';

const [MAX_PARTS, MAX_PLACES] = [50, 20];

/** A tool's preview as an approver sees it. */
export function shownPreview(
  { scrubber, services }: Invocation,
  { text: given, kind, risky = [], sandboxed }: Preview,
): ShownPreview {
  const shown = (raw: string): string => visible(scrubber.text(raw));
  const text = cut(shown(given), services.limits.preview_characters, 'limits.preview_characters');
  const places = [...new Set(risky)]
    .filter(Boolean)
    .slice(0, MAX_PARTS)
    .flatMap((part) => placesOf(shown(part), text));
  const marks: typeof places = [];
  for (const place of places.sort((a, b) => a.start - b.start)) {
    const last = marks.at(-1);
    if (last && place.start <= last.end) last.end = Math.max(last.end, place.end);
    else marks.push(place);
  }
  return { text, kind, sandboxed, ...(marks.length > 0 && { marks }) };
}

function placesOf(part: string, text: string): { start: number; end: number }[] {
  const places = [];
  for (
    let start = text.indexOf(part);
    start >= 0 && places.length < MAX_PLACES;
    start = text.indexOf(part, start + part.length)
  ) {
    places.push({ start, end: start + part.length });
  }
  return places;
}

/** Null if there is no preview. It may be made of secret arguments, so it is erased with them. */
export function storedFingerprint(call: Invocation, preview: Preview | undefined): string | null {
  return preview === undefined ? null : digest([call.id, preview.fingerprint ?? preview.text]);
}

/** Whether a preview describes the state that was shown. A call that release 0.1.0 held may have only its text to compare. */
export function showsTheSame(call: Invocation, preview: Preview | undefined, shown: Hold): boolean {
  if (shown.preview_fingerprint !== null) return storedFingerprint(call, preview) === shown.preview_fingerprint;
  return shown.preview === null || (preview !== undefined && shownPreview(call, preview).text === shown.preview.text);
}

/**
 * Whether an edited call reaches something that its editor has not seen. Unless the tool says, that is taken to be so if the
 * new preview has a word or a number that is neither in the old one nor in the arguments which the editor gave.
 */
export function showsMore(edited: Invocation, preview: Preview | undefined, shown: Hold): boolean {
  if (preview === undefined || showsTheSame(edited, preview, shown)) return false;
  if (preview.replaces !== undefined) return preview.replaces;
  const wordsOf = (text: string): string[] =>
    text.toLowerCase().match(/[-−]?\p{N}+(?:[.,]\p{N}+)*|\p{L}+|[\p{Sc}%]/gu) ?? [];
  const known = new Set([shown.preview?.text ?? '', ...textsIn(JSON.parse(edited.shownJson))].flatMap(wordsOf));
  return wordsOf(shownPreview(edited, preview).text).some((word) => !known.has(word));
}

function textsIn(value: unknown): string[] {
  return typeof value === 'object' && value !== null ? Object.entries(value).flat().flatMap(textsIn) : [String(value)];
}
