import type { Span } from './spans.ts';

/** A text as it reads with something taken out of it. */
export interface Reading {
  text: string;
  /** Where a part of it was in the original. */
  originOf: (span: Span) => Span;
  /** Its line breaks are gone, so it does not show where a word ends. */
  isJoined?: boolean;
}

/** The escapes of JSON, Markdown, shells, URLs and HTML. */
const ESCAPE =
  /\\(?:u[\da-f]{4}|x[\da-f]{2}|[^a-z\d\s]|[nrt])|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}|%[0-7][\da-f]|&(?:#\d{1,5}|#x[\da-f]{1,4}|[a-z]{2,6});/gi;
const LINE_BREAK = /\r?\n[ \t]{0,40}/g;
const SOFT_BREAK = /=\r?\n/g;
/** A URL in an HTML page in a JSON string has three layers. */
const MAX_LAYERS = 3;

const NAMED = new Map([
  ...Object.entries({ '\\n': '\n', '\\r': '\r', '\\t': '\t' }),
  ...Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", sol: '/', plus: '+', equals: '=' }).map(
    ([name, character]) => [`&${name};`, character] as const,
  ),
]);

/** Two letters or digits in a row are escaped. Few encoders do that, but one that does leaves nothing to recognise. */
export const ESCAPED_LETTERS =
  /(?:\\u00|\\x|%|&#x0{0,2})(?:3\d|[46][1-9a-f]|[57][\da]);?(?:\\+[ux]|%|&#)|&#0{0,3}(?:4[89]|[5-9]\d|1[0-2]\d);&#/i;

/** The text as it is, then with one layer of escapes after another undone, and last with its lines joined. */
export function* readingsOf(text: string): Generator<Reading> {
  let reading: Reading = { text, originOf: (span) => span };
  yield reading;
  for (let layer = 0; layer < MAX_LAYERS; layer++) {
    const next = rewritten(reading, ESCAPE, unescaped);
    if (next === undefined) break;
    yield (reading = next);
  }
  const joined = rewritten(reading, LINE_BREAK, () => '');
  if (joined !== undefined) yield { ...joined, isJoined: true };
}

/** A reading without the soft line breaks of quoted-printable mail. Undefined if it has none. */
export function withoutSoftBreaks(reading: Reading): Reading | undefined {
  return rewritten(reading, SOFT_BREAK, () => '');
}

function unescaped(escape: string): string {
  if (escape.startsWith('%')) return Buffer.from(escape.replaceAll('%', ''), 'hex').toString();
  if (escape.startsWith('&#')) return String.fromCodePoint(Number(`0${escape.slice(2, -1)}`));
  if (escape.startsWith('&')) return NAMED.get(escape) ?? escape;
  if (escape.length > 2) return String.fromCharCode(Number.parseInt(escape.slice(2), 16));
  return NAMED.get(escape) ?? escape.slice(1);
}

/** Undefined if nothing changes. `change` must never lengthen its match. */
function rewritten(from: Reading, pattern: RegExp, change: (match: string) => string): Reading | undefined {
  // For each change, where it ends in the new text, and how much shorter that text is by then.
  const ends: number[] = [];
  const losses: number[] = [];
  let lost = 0;
  const text = from.text.replace(pattern, (match: string, at: number) => {
    const replacement = change(match);
    lost += match.length - replacement.length;
    ends.push(at + match.length - lost);
    losses.push(lost);
    return replacement;
  });
  if (lost === 0) return undefined;
  function placeOf(at: number): number {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) <= at) low = middle + 1;
      else high = middle;
    }
    return at + (losses[low - 1] ?? 0);
  }
  // What was taken out just after a span is no part of it.
  const endOf = (end: number): number => (pattern === ESCAPE ? placeOf(end) : placeOf(end - 1) + 1);
  return { text, originOf: ([start, end]) => from.originOf([placeOf(start), endOf(end)]) };
}
