import { isUtf8 } from 'node:buffer';
import { type Reading, readingsOf, withoutSoftBreaks } from '../../base/text/escapes.ts';
import type { Span } from '../../base/text/spans.ts';

// A model reads through escapes and base64, so a mask must too.

/** The text as it is, then with one layer of the escapes of JSON, URLs and HTML after another undone, and last with its mail unwrapped. */
export function readings(text: string): Reading[] {
  const layers = /[\\%&]/.test(text)
    ? [...readingsOf(text)].filter(({ isJoined }) => !isJoined)
    : [{ text, originOf: (span: Span) => span }];
  const last = layers.at(-1);
  const unwrapped = last && /=\r?\n/.test(last.text) && withoutSoftBreaks(last);
  return unwrapped ? [...layers, unwrapped] : layers;
}

/** A match that starts in an escape, as with the `n` of `\n`, starts after it. The next layer sees what the escape stands for. */
export function afterEscape(text: string, start: number): number {
  const from = Math.max(0, start - 5);
  const slash = text.slice(from, start).lastIndexOf('\\');
  const [escape = ''] =
    slash < 0 ? [] : (/^\\(?:u[\da-f]{4}|[nrtbf])/i.exec(text.slice(from + slash, from + slash + 6)) ?? []);
  return Math.max(start, from + slash + escape.length);
}

/** Services give a file's content in base64, which may be wrapped. With `{16,}`, V8 would run out of stack on a long one. */
const BASE64 = /(?<![\w+/-])[\w+/-]{16}[\w+/-]*(?:(?<=[\w+/-]{60})\r?\n[\w+/-]+){0,100000}={0,2}/g;

/** The parts of a text that are other text in base64, with that. */
export function encodedIn(text: string): [Span, string][] {
  return Array.from(text.matchAll(BASE64)).flatMap(({ 0: run, index }): [Span, string][] => {
    const bytes = Buffer.from(run, 'base64');
    return isUtf8(bytes) ? [[[index, index + run.length], bytes.toString()]] : [];
  });
}
