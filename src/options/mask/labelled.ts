import type { Span } from '../../base/text/spans.ts';

// Finds the values that a text gives under the name of a masked field. The text may be cut off anywhere, or only quote some
// JSON, so nothing here parses it. Each search goes on from the end of the last value, which keeps it linear.

export type IsField = (name: string) => boolean;

/** A value that JSON gives with no quotes also has the place of a quotation mark, to put around its mask. */
export type Labelled = readonly [...Span, quoteAt?: number];

export function labelledIn(text: string, isField: IsField): Labelled[] {
  const found: Labelled[] = [];
  if (/[:=]/.test(text)) afterLabels(text, isField, found);
  if (text.includes('</')) inElements(text, isField, found);
  return found;
}

/** A colon or an equals sign, with the name before it. It starts from the sign, since those are rarer than words. */
const LABEL = /[:=](?<=(?:(["'])([^"'\\\n]{1,64})["']\s{0,8}|([\p{L}\p{N}_ -]{1,64})(?:\)|\*\*|`)?).)(?:>|\*\*)?/gu;
const NOTHING = /^(?:null|None|nil|undefined|)$/;
const BARE_JSON = /[^\s,}\]"\\]*/y;
const BARE_ASSIGNED = /[^\s&,;)"'<\\]*/y;
/** What ends a value in prose: its line, the next label on that, or the end of a string that it stands in. */
const END_OF_PROSE = /[\r\n"\\]|[,;|] ?[\p{L}_][\p{L}\p{N}_ -]{0,32}: |$/gu;

/** `"email": "…"`, `'email': '…'`, `email="…"`, `email=…` and `Email: …` */
function afterLabels(text: string, isField: IsField, found: Labelled[]): void {
  const labels = new RegExp(LABEL);
  const endOfString = stringEnds(text);
  for (let label = labels.exec(text); label !== null; label = labels.exec(text)) {
    const [sign, quote, quoted, words = ''] = label;
    const isNamed = quoted === undefined ? endsWithField(words, isField) : isField(quoted);
    if (!isNamed && !(quoted?.toLowerCase() === 'value' && isPaired(text, label.index, isField))) continue;
    // A value cannot reach beyond the JSON string that its label stands in.
    const within = quote === '"' ? text : text.slice(0, endOfString(label.index));
    const start = endOf(quote ? /\s*/y : /[ \t]*/y, within, labels.lastIndex);
    const [from, end] = valueAt(
      within,
      label.index,
      start,
      quote ? BARE_JSON : sign.startsWith('=') ? BARE_ASSIGNED : undefined,
    );
    labels.lastIndex = Math.max(labels.lastIndex, end);
    if (end === from || (from === start && NOTHING.test(text.slice(from, end)))) continue;
    found.push(quote && from === start ? [from, end, text.lastIndexOf(quote, label.index)] : [from, end]);
  }
}

/** The value that starts here, without its quotation marks. `bare` matches one that has none, and is undefined in prose. */
function valueAt(text: string, label: number, start: number, bare: RegExp | undefined): Span {
  const first = text.charAt(start);
  let end = start;
  if (first === '"' || first === "'") {
    end = endOfQuoted(text, start);
    // Prose may go on after the quotation, as a name does with its address.
    if (bare || !/^. +[<(\p{L}\p{N}]/u.test(text.slice(end, end + 8))) return [start + 1, end];
    end++;
  } else if (first === '{' || first === '[' || (first === '(' && bare)) {
    end = endOfNested(text, start);
    if (bare) return [start, end];
  }
  if (bare) return [start, endOf(bare, text, end)];
  END_OF_PROSE.lastIndex = end;
  end = END_OF_PROSE.exec(text)?.index ?? end;
  return [start, /^(?:[|>][+\d-]{0,2})?$/.test(text.slice(start, end)) ? endOfBlock(text, label, end) : end];
}

/** Gives a function that says where the JSON string around a place closes, or else the text ends. Places must be asked in order. */
function stringEnds(text: string): (at: number) => number {
  const marks = /\\.|"/gs;
  let [opened, closes, passed] = [-1, -1, 0];
  return (at) => {
    for (; passed < at; passed++) {
      const character = text[passed];
      if (character === '\\') passed++;
      else if (character === '"' || character === '\n') opened = opened < 0 && character === '"' ? passed : -1;
    }
    if (opened < 0 || !/[:,[{]\s*$/.test(text.slice(Math.max(0, opened - 40), opened))) return text.length;
    for (marks.lastIndex = at; closes < at; ) {
      const mark = marks.exec(text);
      if (mark === null) closes = text.length;
      else if (mark[0] === '"' && /^\s*(?:[,}\]]|$)/.test(text.slice(mark.index + 1, mark.index + 40)))
        closes = mark.index;
    }
    return closes;
  };
}

/** The members that name a field in the form `{ "name": "email", "value": … }`. */
export const NAMING = ['name', 'Name', 'key', 'Key', 'type', 'field', 'label'];
const PAIR = new RegExp(`["'](?:${NAMING.join('|')})["']\\s{0,8}:\\s{0,8}["']([^"']{1,64})["']`, 'g');
/** How far from a value its name is sought. */
const PAIR_REACH = 500;

/** Whether the object around this place names a field. */
function isPaired(text: string, at: number, isField: IsField): boolean {
  const before = text.slice(Math.max(0, at - PAIR_REACH), at);
  const [after = ''] = text.slice(at, at + PAIR_REACH).split('}', 1);
  const members = before.slice(before.lastIndexOf('{') + 1) + after;
  return [...members.matchAll(PAIR)].some(([, name = '']) => isField(name));
}

/** In "Her phone number", the name may be any of the last few words. */
function endsWithField(words: string, isField: IsField): boolean {
  const last = words.trim().split(' ').slice(-3);
  return last.some((_, at) => isField(last.slice(at).join(' ')));
}

export function endOf(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : start;
}

/** Where the string that opens at `start` closes, or else its line ends. */
function endOfQuoted(text: string, start: number): number {
  let at = start + 1;
  for (; at < text.length && text[at] !== '\n'; at++) {
    // YAML and SQL double an apostrophe.
    if (text[at] === '\\' || (text[start] === "'" && text.startsWith("''", at))) at++;
    else if (text[at] === text[start]) break;
  }
  return Math.min(at, text.length);
}

/** Just after the bracket that closes the one at `start`, or else the end of the text. */
function endOfNested(text: string, start: number): number {
  for (let at = start, depth = 0; at < text.length; at++) {
    const character = text.charAt(at);
    // An apostrophe within a word opens no string.
    if (character === '"' || (character === "'" && !/\w/.test(text.charAt(at - 1)))) at = endOfQuoted(text, at);
    else if ('{[('.includes(character)) depth++;
    else if ('}])'.includes(character) && --depth === 0) return at + 1;
  }
  return text.length;
}

/** YAML gives a value on the lines below its name, which are indented further or are a list. */
function endOfBlock(text: string, label: number, start: number): number {
  if (!/[\r\n]/.test(text.charAt(start))) return start;
  const lineStart = text.lastIndexOf('\n', label) + 1;
  const indent = endOf(/[ -]*/y, text, lineStart) - lineStart;
  let end = start;
  for (const line = /\r?\n( *)(- )?[^\r\n]*/y; ; end = line.lastIndex) {
    line.lastIndex = end;
    const [, spaces = '', dash] = line.exec(text) ?? [];
    if (spaces.length <= indent - (dash ? 1 : 0)) return end;
  }
}

/** After this many names whose elements never close, the rest of the text is not searched again. */
const MAX_UNCLOSED = 8;

/** `<email>…</email>` */
function inElements(text: string, isField: IsField, found: Labelled[]): void {
  const unclosed = new Set<string>();
  const tags = /<((?:[\w.-]{1,64}:)?([\w.-]{1,64}))(?:\s[^<>]{0,1000})?(?<!\/)>/g;
  for (let tag = tags.exec(text); tag !== null; tag = tags.exec(text)) {
    const [, whole = '', name = ''] = tag;
    if (!isField(name)) continue;
    const start = tags.lastIndex;
    const closing = unclosed.has(whole) || unclosed.size >= MAX_UNCLOSED ? -1 : text.indexOf(`</${whole}>`, start);
    if (closing < 0) unclosed.add(whole);
    tags.lastIndex = closing < 0 ? endOf(/[^<\n]*/y, text, start) : closing;
    if (tags.lastIndex > start) found.push([start, tags.lastIndex]);
  }
}
