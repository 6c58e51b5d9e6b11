// What names and values say about whether something is a secret.

/** How every name ends for which `secrecyOf` has an answer. */
export const NAME_ENDING =
  'pass(?:word|wd|phrase|code)?|pwd?|secret|token|auth(?:orization)?|cookie|credentials?|(?<!idempotency_)key(?:_base)?|pin|cv[vc]|otp|pat|sig(?:nature)?|sid|session(?:id)?|jwt|bearer';

const SURE =
  /(?:password|passwd|passphrase|passcode|secret|token|authorization|cookie|credentials?|(?:api|access|private|secret|signing|encryption|master|subscription|account|auth)[_-]?key|secret_key_base)$/i;
/** These have other meanings too, as in `pass: true` and `PWD=/srv`. */
const LIKELY = /^(?:(?:db|pg|sql|ssh|smtp|mail|ftp|admin|root|user|store|key)?(?:pass|pwd)|pw|pin|cvv|cvc|otp)$/;
const POSSIBLE = /^(?:key|sig|signature|sid|sessionid|session|jwt|bearer|auth|pat)$/;
const OPEN_KEY = /(?:idempotency|public|pub|cache|object|primary|foreign|sort|partition|output|s3)[_-]?key$/i;

/** How sure a name makes it that its value is a secret. With `possible`, that depends on whether the value looks random. */
export type Secrecy = 'sure' | 'likely' | 'possible' | undefined;

export function secrecyOf(name: string): Secrecy {
  if (SURE.test(name)) return 'sure';
  const last = wordsOf(name).at(-1) ?? '';
  if (LIKELY.test(last)) return 'likely';
  return POSSIBLE.test(last) && !OPEN_KEY.test(name) ? 'possible' : undefined;
}

/** `X-Api-Key`, `x_api_key` and `xApiKey` have the same words. */
export function wordsOf(name: string): string[] {
  return name.match(/[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*/g)?.map((word) => word.toLowerCase()) ?? [];
}

/** `card_number`, `cardNumber` and `Card-Number` are one name. */
export function plainName(name: string): string {
  return name.replace(/[_ -]/g, '').toLowerCase();
}

/** A word that could be spoken, in one of the cases that words are written in. */
export function isWord(text: string): boolean {
  return /^(?:\p{Lu}?\p{Ll}{1,19}|\p{Lu}{1,20}|\p{Lo}{1,4})$/u.test(text) && !/[b-df-hj-np-tv-xz]{6}/i.test(text);
}

/** Whether a run of letters and digits is one that a person could have chosen, such as `east1`, `70b` or `MyApp`. */
export function isChosen(run: string): boolean {
  if (/^(?:.{1,2}|\d{1,13}|\d{1,3}[a-z]{1,2}|[a-z]\d{1,3}[a-z]?)$/.test(run)) return true;
  const [, letters = ''] = /^(\D{2,40})\d{0,4}$/.exec(run) ?? [];
  const isCamelCase = /^[A-Z]{0,4}[a-z]{2,}(?:[A-Z][a-z]{2,})*[A-Z]{0,4}$/.test(letters);
  const words = isCamelCase ? wordsOf(letters) : [letters];
  return words.every((word) => word.length < 16 && isWord(word));
}

/** Whether a value has a part that a machine drew at random. */
export function looksRandom(value: string): boolean {
  const runs = value.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z?/g, '').match(/[\p{L}\d]+/gu) ?? [];
  const drawn = runs.filter((run) => !isChosen(run)).join('');
  return (drawn.length >= 6 && value.length >= 8) || /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value);
}

export function isPath(value: string): boolean {
  // A base64 secret starts with a slash once in 64 times.
  if (/^\/[A-Za-z\d+/]{31,}={0,2}$/.test(value) && /[A-Z]/.test(value) && looksRandom(value)) return false;
  return /^(?:~|\.{0,2})\/|^[A-Z]:\\|^[.~/*]+$/.test(value);
}
