import { isChosen, isWord, looksRandom, secrecyOf } from './secret-signs.ts';
import { CLUE_LENGTH } from './sieve.ts';
import type { Span } from './spans.ts';

/** One way in which a secret may be written, and where it then counts as that secret. */
export interface Spelling {
  text: string;
  /**
   * `alone` is not inside a longer word or number. `labelled` is after a name such as `password`, or in a URL before
   * its `@`. `start` and `end` are those of a secret that was cut in two.
   */
  place: 'anywhere' | 'alone' | 'labelled' | 'start' | 'end';
  /** With `start` and `end`, how much more of the secret there is. */
  rest?: number;
}

/** Twelve random characters are too many to find by having guesses scrubbed. */
const PIECE = 12;
const [SHORTEST_ENCODED, LONGEST_ENCODED] = [8, 8192];

/** Whether text that has nothing to do with this secret could well hold it, as with `postgres` or `2024`. */
export function isOrdinary(secret: string): boolean {
  return secret.length < 4 || /^\d{1,7}$/.test(secret) || (secret.length < 12 && isWord(secret));
}

export function spellingsOf(secret: string, ordinary: 'alone' | 'labelled'): Spelling[] {
  if (secret.trim() === '') return [];
  if (isOrdinary(secret)) return [{ text: secret, place: secret.length < 4 ? 'labelled' : ordinary }];
  const isShort = secret.length < 8 || (secret.length < 12 && !looksRandom(secret) && !/\D\d/.test(secret));
  const place = isShort || (secret.length < 16 && isWord(secret)) ? 'alone' : 'anywhere';
  // Escapes are undone in the text. These are for a secret that itself has what looks like an escape, or a space.
  const inUrl = encodeURIComponent(secret.toWellFormed());
  const inForm = new URLSearchParams({ '': secret }).toString().slice(1);
  const written = new Set([secret, JSON.stringify(secret).slice(1, -1), inUrl, inForm]);
  return [
    ...[...written].map((text): Spelling => ({ text, place })),
    ...encodingsOf(secret).map((text): Spelling => ({ text, place: 'anywhere' })),
    ...endsOf(secret),
  ];
}

function encodingsOf(secret: string): string[] {
  if (secret.length < SHORTEST_ENCODED || secret.length > LONGEST_ENCODED) return [];
  const bytes = Buffer.from(secret);
  // Inside a longer text it may start at any of three places in a group of base64, and its neighbours change its edges.
  const inside = [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
  const base64 = [bytes.toString('base64'), ...inside];
  const hex = bytes.toString('hex');
  const forUrls = base64.map((text) => text.replaceAll('+', '-').replaceAll('/', '_'));
  return [...new Set([...base64, ...forUrls, hex, hex.toUpperCase()])];
}

/** The ends of the random part. What many tokens share, such as a vendor's prefix or a JWT's header, is left out. */
function endsOf(secret: string): Spelling[] {
  if (secret.length > LONGEST_ENCODED || /\s/.test(secret)) return [];
  const from = Math.max(secret.lastIndexOf('.'), secret.lastIndexOf(':')) + 1;
  const first = [...secret.slice(from).matchAll(/[A-Za-z\d]+/g)].find(
    ([run]) => run.length > 5 && !isChosen(run) && !/^\d+$/.test(run),
  );
  const drawn = first === undefined ? '' : secret.slice(from + first.index);
  if (drawn.length <= PIECE) return [];
  const ends: Spelling[] = [
    { text: drawn.slice(0, PIECE), place: 'start', rest: drawn.length - PIECE },
    { text: drawn.slice(-PIECE), place: 'end', rest: secret.length - PIECE },
  ];
  return ends.filter(({ text }) => new Set(text).size > 5 && !text.startsWith('eyJ'));
}

/** Runs of letters and digits, of which one stays as it is when the spelling is escaped or broken over two lines. */
export function cluesOf({ text }: Spelling): string[] {
  const runs = text.slice(0, LONGEST_ENCODED).match(/[A-Za-z\d]+/g) ?? [];
  const long = runs.filter((run) => run.length >= CLUE_LENGTH);
  if (long[0] !== undefined) return [long[0], long.at(-1)?.slice(-CLUE_LENGTH) ?? ''];
  return [runs.reduce((longest, run) => (run.length > longest.length ? run : longest), '')];
}

/** Adds each place where the spelling counts as its secret. */
export function findSpelling(text: string, spelling: Spelling, add: (span: Span) => void): void {
  const { length } = spelling.text;
  for (let at = text.indexOf(spelling.text); at >= 0; ) {
    const span = spanAt(text, at, at + length, spelling);
    if (span !== undefined) add(span);
    at = text.indexOf(spelling.text, Math.max(at + length, span?.[1] ?? 0));
  }
}

const IN_TOKEN = /[\w+/=-]/;

function spanAt(
  text: string,
  start: number,
  end: number,
  { text: secret, place, rest = 0 }: Spelling,
): Span | undefined {
  if (place === 'anywhere') return [start, end];
  if (place === 'start' || place === 'end') {
    // The rest is not compared with the secret, or an agent could learn it a character at a time from what is masked.
    const [step, edge] = place === 'start' ? [1, end] : [-1, start - 1];
    let more = 0;
    while (more < rest && IN_TOKEN.test(text.charAt(edge + step * more))) more++;
    if (more === rest) return undefined;
    return place === 'start' ? [start, end + more] : [start - more, end];
  }
  const [before, after] = [text.slice(Math.max(0, start - 2), start), text.slice(end, end + 2)];
  // A number goes on past a point, and a date past a hyphen.
  const isNumber = /^\d+$/.test(text.slice(start, end));
  if (/^[\p{L}\d]/u.test(after) || (isNumber && /^[-./:]\d/.test(after))) return undefined;
  const startsAlone = !/[\p{L}\d]$/u.test(before) && !(isNumber && /\d[-./:]/.test(before));
  if (!startsAlone && before !== '-p') return undefined;
  return (startsAlone && place === 'alone') || isLabelled(text.slice(Math.max(0, start - 120), start), secret, after)
    ? [start, end]
    : undefined;
}

function isLabelled(before: string, secret: string, after: string): boolean {
  if (after.startsWith('@') && /:\/\/[^\s/@]*:$/.test(before)) return true;
  if (/^(?:[_/]|[-.:][\w/])/.test(after)) return false;
  if (/\b(?:mysql|mariadb).* -p$|\b(?:Bearer|: [Tt]oken) $/.test(before)) return true;
  const gap = /(?:\\{0,3}["'\]]{0,2} ?[:=>]{1,2} {0,8}| is | )\\{0,3}["']?$/.exec(before.slice(-20))?.[0] ?? '';
  const name =
    gap === ''
      ? ''
      : (before
          .slice(0, -gap.length)
          .slice(-40)
          .split(/[^\w-]/)
          .at(-1) ?? '');
  // In a sentence, only a name that is written as an option says that its value follows.
  return (/[:=>]| is /.test(gap) || name.startsWith('--')) && labels(name, secret);
}

/** `password=password` is everyday source code, and `"key": "test"` everyday data, whatever the secret is. */
export function labels(name: string, secret: string): boolean {
  return (
    secrecyOf(name) !== undefined &&
    !/^(?:key|session)$/i.test(name) &&
    !/^(?:password|pass|secret|token|key)$/i.test(secret)
  );
}
