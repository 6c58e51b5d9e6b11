const SINGLE_QUOTES = /[\u2018-\u201b\u2032\u02bc\u00b4]/g;
const DOUBLE_QUOTES = /[\u201c-\u201f\u2033]/g;
const DASHES = /[\u2010-\u2015\u2212]/g;

/** One spelling for the texts that a reader takes for the same, or that macOS and Windows do. */
export function likeness(text: string): string {
  if (/^[ -~]*$/.test(text)) return text.toUpperCase();
  return text
    .normalize('NFD')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .replace(/[^\S ]/g, ' ')
    .replace(SINGLE_QUOTES, "'")
    .replace(DOUBLE_QUOTES, '"')
    .replace(DASHES, '-')
    .replaceAll('\u2026', '...')
    .toUpperCase();
}

/** The parts of a Korean syllable, which macOS stores one by one. They are drawn just as the whole syllable is. */
const JAMO = /[\u1100-\u11ff]/;

/** A JSON string in which every character that is invisible, or passes for a plainer one, is an escape. */
export function spelledOut(text: string): string {
  const escaped = (character: string): string =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return JSON.stringify(text).replace(/\P{ASCII}/gu, (character) =>
    JAMO.test(character) || /^[\p{C}\p{M}]|^[ -~]*$/u.test(likeness(character)) ? escaped(character) : character,
  );
}

const NAMES: [RegExp, string][] = [
  [/\u00a0/, 'a no-break space'],
  [/\u202f/, 'a narrow no-break space'],
  [/\u00ad/, 'a soft hyphen'],
  [/\s/, 'a special space'],
  [/\p{Default_Ignorable_Code_Point}/u, 'an invisible zero-width character'],
  [/[\u2018-\u201f]/, 'a curly quote'],
  [/\u2013/, 'an en dash'],
  [/\u2014/, 'an em dash'],
  [/\u2212/, 'a minus sign'],
  [/\u2026/, 'an ellipsis'],
  [/\p{M}/u, 'a combining accent'],
  [/\p{Cc}/u, 'a control character'],
];
const PLAIN: Record<string, string> = { ' ': 'space', '\t': 'tab', '\n': 'line break' };

/** `U+00A0 (a no-break space)`, `4 spaces` or `"x"`, for each run of one character. */
export function inWords(text: string): string {
  const runs = Array.from(text.matchAll(/(.)\1*/gsu), ([run, character = '']) => {
    const [count, plain] = [run.length / character.length, PLAIN[character]];
    if (plain !== undefined) return count === 1 ? `a ${plain}` : `${count} ${plain}s`;
    if (/[!-~]/.test(character)) return JSON.stringify(character);
    const code = `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
    const name = NAMES.find(([kind]) => kind.test(character))?.[1] ?? character;
    return `${code} (${name})${count === 1 ? '' : ` ${count} times`}`;
  });
  return runs.slice(0, 4).join(' and ') || 'nothing';
}

/** The rest of a letter: an accent, the second half of a surrogate pair, or a part of a Korean syllable. */
const GOES_ON = /^[\p{M}\p{Cs}\u1160-\u11ff]/u;

const isBlank = (character = 'x'): boolean => /[\s\p{Default_Ignorable_Code_Point}]/u.test(character);

/** The first place at which two texts differ, and what each has there: a run of blanks, or one letter with its accents. */
export function firstDifference(real: string, typed: string): { at: number; real: string; typed: string } {
  let at = 0;
  while (at < typed.length && real[at] === typed[at]) at++;
  const isInBlanks = isBlank(real[at]) || isBlank(typed[at]);
  if (isInBlanks) while (isBlank(real[at - 1])) at--;
  else while (at > 0 && [real, typed].some((text) => GOES_ON.test(text.slice(at, at + 2)))) at--;
  const part = isInBlanks ? /^[\s\p{Default_Ignorable_Code_Point}]*/u : /^.[\p{M}\u1160-\u11ff]*/su;
  const partOf = (text: string): string => part.exec(text.slice(at, at + 200))?.[0] ?? '';
  return { at, real: partOf(real), typed: partOf(typed) };
}

/** What kind of difference this is, where the characters' names do not say. */
export function kindOfDifference(real: string, typed: string): string {
  if (real.normalize() === typed.normalize()) return ' That is the same letter in another Unicode form (NFC or NFD).';
  return real.toUpperCase() === typed.toUpperCase() ? ' The letter case differs.' : '';
}
