import { MASK } from '../../contract/masks.ts';

/** A part of a text, from `start` up to but not including `end`. */
export type Span = readonly [start: number, end: number];

/** The text with one mask for each span. Spans that overlap share one. */
export function maskSpans(text: string, spans: Span[]): string {
  if (spans.length === 0) return text;
  const parts: string[] = [];
  let done = 0;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start >= done) parts.push(text.slice(done, start), MASK);
    done = Math.max(done, end);
  }
  return parts.join('') + text.slice(done);
}
