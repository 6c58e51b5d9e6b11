import { READ_TOOL } from '../../catalog/catalog.ts';
import type { Selection } from '../../catalog/selection.ts';
import type { LimitSettings } from '../../contract/settings.ts';
import { head } from '../../base/text/cut.ts';
import type { Ending, Outcome } from '../ending.ts';

/** A cut leaves this much room, so that `wait_for_call` or a workflow can add its line without cutting again. */
const SPARE = 120;

export interface Cutting {
  id: string;
  selection: Selection;
  limits: LimitSettings;
  /** The text loses the middle of each section, and not its end. These headings divide it. */
  sections?: readonly string[] | undefined;
  /** `data` as text, which need not be stored again if the output ends with it. */
  dataText?: string | undefined;
}

/** Cuts an ending's output to `limits.output_characters`, and keeps the whole of it for `read_result`. */
export function fitOutput(ending: Ending, { id, selection, limits, sections, dataText }: Cutting): Ending {
  const { outcome } = ending;
  const whole = outcome.output;
  if (whole.length <= limits.output_characters) return ending;
  const canRead = selection.find(READ_TOOL)?.isCompanion === true;
  const mark = (from: number, to: number): string => {
    const how = canRead ? ` To read or search them, call ${READ_TOOL} with {"id": "${id}", "offset": ${from}}.` : '';
    return `\n[Truncated: characters ${from} to ${to} of ${whole.length} are left out (limits.output_characters).${how}]`;
  };
  const room = limits.output_characters - SPARE;
  const markLength = mark(whole.length, whole.length).length + 1;
  if (sections === undefined) {
    const start = head(whole, room - markLength);
    outcome.output = start + mark(start.length, whole.length);
  } else outcome.output = withoutMiddles(whole, sections, room, markLength, mark);
  outcome.error &&= outcome.output;
  outcome.content &&= [{ type: 'text', text: outcome.output }, ...outcome.content.slice(1)];
  outcome.metadata.truncated = true;
  const lead = dataText && whole.endsWith(dataText) ? whole.slice(0, -dataText.length) : whole;
  const text = withinBytes(lead, Math.max(limits.data_bytes, limits.output_characters));
  outcome.whole = text === lead && lead !== whole ? { text, thenData: true } : { text };
  return ending;
}

/** The text that `fitOutput` was given. */
export function wholeOutputOf({ output, whole, data }: Outcome): string {
  if (!whole?.thenData) return whole?.text ?? output;
  return whole.text + (typeof data === 'string' ? data : JSON.stringify(data));
}

function withinBytes(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxBytes));
  return `${text.slice(0, read)}\n[Truncated: the last ${text.length - read} characters were not kept (limits.data_bytes).]`;
}

/** The sections share the room, and what a short one does not need goes to the others. */
function withoutMiddles(
  text: string,
  headings: readonly string[],
  room: number,
  markLength: number,
  mark: (from: number, to: number) => string,
): string {
  const found = headings.map((heading) => text.lastIndexOf(heading)).filter((at) => at > 0);
  // Under a very small limit there is room for only one mark.
  const starts = [0, ...(room > 2 * markLength * (found.length + 1) ? found.sort((a, b) => a - b) : [])];
  const spans = starts.map((from, at) => ({ from, to: starts[at + 1] ?? text.length, share: 0 }));
  let left = room;
  for (const [at, span] of spans.toSorted((a, b) => a.to - a.from - (b.to - b.from)).entries()) {
    span.share = Math.min(span.to - span.from, Math.floor(left / (spans.length - at)));
    left -= span.share;
  }
  const parts = spans.map(({ from, to, share }) => {
    if (to - from <= share) return text.slice(from, to);
    const half = (share - markLength - 1) >> 1;
    const [end, start] = [head(text, from + half).length, head(text, to - half).length];
    return `${text.slice(from, end)}${mark(end, start)}\n${text.slice(start, to)}`;
  });
  return parts.join('');
}
