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
  if (text.includes('\n')) inColumns(text, isField, found);
  return found;
}

/** A colon or an equals sign, with the name before it. It starts from the sign, since those are rarer than words. */
const LABEL = /[:=](?<=(?:(["'])([^"'\\\n]{1,64})["']\s{0,8}|([\p{L}\p{N}_ -]{1,64})(?:\)|\*\*|`)?).)(?:>|\*\*)?/gu;
const NOTHING = /^(?:null|None|nil|undefined|)$/;
const BARE_JSON = /[^\s,}\]"\\]*/y;
const BARE_ASSIGNED = /[^\s&,;)"'<\\]*/y;
/** The rest of the line, up to the next label on it or the end of a string that it stands in. */
const BARE_PROSE = /(?:(?![,;|] ?[\p{L}_][\p{L}\p{N}_ -]{0,32}: )[^\r\n"\\]){0,2000}/uy;

/** `"email": "…"`, `'email': '…'`, `email="…"`, `email=…` and `Email: …` */
function afterLabels(text: string, isField: IsField, found: Labelled[]): void {
  const labels = new RegExp(LABEL);
  for (let label = labels.exec(text); label !== null; label = labels.exec(text)) {
    const [sign, quote, quoted, words = ''] = label;
    const isNamed = quoted === undefined ? endsWithField(words, isField) : isField(quoted);
    if (!isNamed && !(quoted?.toLowerCase() === 'value' && isPaired(text, label.index, isField))) continue;
    const start = endOf(quote ? /\s*/y : /[ \t]*/y, text, labels.lastIndex);
    const isProse = quote === undefined && sign.startsWith(':');
    const first = text.charAt(start);
    let end: number;
    if (first === '"' || first === "'") {
      end = endOfQuoted(text, start);
      if (end > start + 1) found.push([start + 1, end]);
    } else {
      const bare = quote ? BARE_JSON : isProse ? BARE_PROSE : BARE_ASSIGNED;
      const isNested = first === '{' || first === '[' || (first === '(' && !isProse);
      end = isNested ? endOfNested(text, start) : start;
      if (!isNested || isProse) end = endOf(bare, text, end);
      if (isProse && end === start) end = endOfBlock(text, label.index, start);
      const quoteAt = quote && text.lastIndexOf(quote, label.index);
      if (!NOTHING.test(text.slice(start, end)))
        found.push(typeof quoteAt === 'number' ? [start, end, quoteAt] : [start, end]);
    }
    labels.lastIndex = Math.max(labels.lastIndex, end);
  }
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

function endOf(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : start;
}

/** Where the string that opens at `start` closes, or else its line ends. */
function endOfQuoted(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== text[start] && text[at] !== '\n') at += text[at] === '\\' ? 2 : 1;
  return Math.min(at, text.length);
}

/** Just after the bracket that closes the one at `start`, or else the end of the text. */
function endOfNested(text: string, start: number): number {
  for (let [at, depth] = [start, 0]; at < text.length; at++) {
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

const DELIMITERS = [',', ';', '|', '\t'];
const MAX_HEADER = 4000;
/** A listing may number its lines. */
const HEADING = /^(?:\uFEFF| *\d+\t)?\s*"?([\p{L}\p{N}_ .#()/*-]{0,64})"?\s*$/u;

/** The columns of CSV, TSV and Markdown tables, below a line that has only headings. */
function inColumns(text: string, isField: IsField, found: Labelled[]): void {
  for (let start = 0; start < text.length; ) {
    const end = endOf(/[^\n]*/y, text, start);
    const line = end - start > MAX_HEADER ? '' : text.slice(start, end);
    start = end + 1;
    for (const delimiter of DELIMITERS.filter((each) => line.includes(each))) {
      const headings = line.split(delimiter).map((cell) => HEADING.exec(cell)?.[1]?.trim());
      if (headings.includes(undefined) || headings.filter(Boolean).length < 2) continue;
      const hides = headings.map((heading = '') => isField(heading));
      if (!hides.includes(true)) continue;
      start = inRows(text, start, delimiter, hides, found);
      break;
    }
  }
}

/** Gives where the table ends, which is at a line that has text and no delimiter. */
function inRows(text: string, first: number, delimiter: string, hides: readonly boolean[], found: Labelled[]): number {
  const cell = new RegExp(
    `(?:(?: *\\d+\\t)? *"[^"]*(?:""[^"]*){0,1000}"|)(?:\\\\\\||[^${delimiter}\\n]){0,100000}`,
    'y',
  );
  let start = first;
  while (start < text.length) {
    const cells: Span[] = [];
    let end = start - 1;
    do cells.push([end + 1, (end = endOf(cell, text, end + 1))]);
    while (text[end] === delimiter);
    if (cells.length === 1 && text.slice(start, end).trim() !== '') return start;
    for (const [from, to] of cells.filter((_, at) => hides[at])) {
      const content = text.slice(from, to);
      const lead = content.length - content.trimStart().length;
      if (!/^(?:[\s:-]*|"")$/.test(content)) found.push([from + lead, from + content.trimEnd().length]);
    }
    start = end + 1;
  }
  return start;
}
