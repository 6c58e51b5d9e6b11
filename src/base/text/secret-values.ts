import { isPath, isWord } from './secret-signs.ts';
import type { Span } from './spans.ts';

// Whoever writes a text chooses what follows `password=`. So a value ends before anything that a shell could run, and
// one that is a command, a path or a URL is no value at all. Otherwise an agent could hide a command from the record.

const LONGEST = 8192;

const COMMAND = new RegExp(
  `^(?:${[
    '(?:ba|z|da|k|fi|pw)?sh|eval|exec|source|sudo|su|doas|env|xargs|nohup|echo|cat|tee|sed|awk|find|tar|ls',
    'rm|rmdir|mv|cp|ln|dd|shred|unlink|truncate|chmod|chown|mkfs[.\\w]*|u?mount|p?kill|killall|reboot|shutdown|halt|poweroff',
    'curl|wget|nc|ncat|socat|ssh|scp|rsync|git|make|npm|npx|yarn|pip3?|python[\\d.]*|node|perl|ruby|php',
    'docker|kubectl|helm|terraform|aws|gcloud|systemctl|crontab|psql|dropdb|drop|delete|DROP|DELETE|TRUNCATE',
  ].join('|')})$`,
);
/** What source code and settings have in a secret's place. */
const STAND_IN =
  /^(?:true|false|null|none|nil|undefined|string|number|boolean|str|int|bool|any|unknown|await|new|function|typeof)$|^(?:self|this|process|os|env|ctx|req|request|args|config|settings|options|props|secrets|var)\.[a-z_]/i;
const REFERENCE = /^(?:\$(?:[A-Za-z_]\w*(?![\w$!@#%^*])|[{(]|\d$)|%\w+%|%\(|%[sd]$|[{<`])/;

const QUOTE = /\\{0,7}["']/y;
const BARE = /(?:[^\s"'`\\;&|<>(){}[\],$]|\$(?![{(]|IFS)){1,8192}/y;
const IN_QUOTES = /^(?:[^\s;&|<>`$]|\$(?![{(]|IFS))*/;
/** After an operator, only what could not name a program or a file is still part of the value. */
const AFTER_OPERATOR = /[;&|<>,]{1,2}([\w!@#%^*+-]{1,64})(?![^\s"'\\;&|<>,)}\]])/y;
const PHRASE = /^[\p{L}\d][\p{L}\d!@#%^*+_,?'-]*(?: [\p{L}\d][\p{L}\d!@#%^*+_,?'-]*)+\.?$/u;

export interface Value {
  /** Undefined if it is not to be masked. */
  span: Span | undefined;
  isQuoted: boolean;
  /** How far it was read. */
  end: number;
}

/** The value that starts at `at`, with or without quotes. */
export function valueAt(text: string, at: number): Value {
  const quote = stickyAt(QUOTE, text, at)?.[0] ?? '';
  const start = at + quote.length;
  const close = quote === '' ? undefined : closingOf(text, start, quote);
  if (close !== undefined) return { span: within(text, start, close), isQuoted: true, end: close };
  const bare = stickyAt(BARE, text, start)?.[0] ?? '';
  const isCall = /^[([]/.test(text.charAt(start + bare.length)) && /^[A-Za-z_$][\w.$]*$/.test(bare);
  const end = pastOperators(text, start + bare.length);
  const isValue = !isCall && !STAND_IN.test(bare) && !/^[-=:]/.test(bare) && isInert(bare);
  return { span: isValue ? [start, end] : undefined, isQuoted: false, end };
}

/** The part to mask of a value whose two ends are known. */
export function within(text: string, start: number, end: number): Span | undefined {
  const whole = text.slice(start, end);
  if (PHRASE.test(whole)) return whole.split(' ', 2).some((word) => COMMAND.test(word)) ? undefined : [start, end];
  const first = IN_QUOTES.exec(whole)?.[0] ?? '';
  const last = start + pastOperators(whole, first.length);
  // A word with more after it may be a program with its arguments.
  if (!isInert(first) || (/\s/.test(whole.trimEnd()) && isWord(first))) return undefined;
  return [start, /^[;&|<>]+$/.test(text.slice(last, end)) ? end : last];
}

function isInert(value: string): boolean {
  const isElsewhere = isPath(value) || value.includes('://') || value.includes('/*');
  return (
    value !== '' && !value.startsWith('[redacted]') && !REFERENCE.test(value) && !COMMAND.test(value) && !isElsewhere
  );
}

function pastOperators(text: string, from: number): number {
  let end = from;
  for (;;) {
    const [all = '', piece = ''] = stickyAt(AFTER_OPERATOR, text, end) ?? [];
    const couldRun = /^[\w-]{2,}$/.test(piece) && piece.split(/[\d_-]+/).every((part) => part === '' || isWord(part));
    if (all === '' || (couldRun && /^[A-Za-z]{2}/.test(piece)) || end - from > LONGEST) return end;
    end += all.length;
  }
}

/** A quote that has more backslashes before it than the opening one is part of the value. */
function closingOf(text: string, start: number, quote: string): number | undefined {
  for (let at = start; at < Math.min(text.length, start + LONGEST) && text[at] !== '\n'; at++) {
    if (text.startsWith(quote, at)) return at;
    if (text[at] !== '\\') continue;
    const escaped = stickyAt(QUOTE, text, at)?.[0].length ?? 0;
    at += escaped % 2 === 0 && escaped > quote.length ? escaped - 1 : 1;
  }
  return undefined;
}

export function stickyAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
