import { MASK } from '../../contract/masks.ts';
import { changeJson } from './change-json.ts';
import { ESCAPED_LETTERS, readingsOf } from './escapes.ts';
import { Sieve } from './sieve.ts';
import { maskSpans, type Span } from './spans.ts';
import { cluesOf, findSpelling, isOrdinary, labels, type Spelling, spellingsOf } from './spellings.ts';

/** A `word` is a secret that also has an innocent use, such as a password that is the database's name. */
export type Secret = string | { word: string };

/** A slow call may still repeat a token that has since been replaced, so this many of one source stay known. */
const REMEMBERED_PER_SOURCE = 16;

/**
 * Replaces known secrets, also where they are escaped, encoded or cut in two. One that is an ordinary word or number is
 * replaced only where it is labelled as a secret: masking every `postgres` would spoil the text, and give it away.
 */
export class Scrubber {
  /** The secrets that this process has been issued while it runs, by their source, and a scrubber of them all. */
  static readonly #issuedBy = new Map<string, readonly string[]>();
  static #issued: Scrubber | undefined;

  readonly #secrets: readonly Secret[];
  readonly #spellings: readonly Spelling[];
  readonly #sieves: readonly Sieve<Spelling>[];

  constructor(secrets: readonly Secret[], base?: Scrubber) {
    const spellings = secrets.flatMap((secret): Spelling[] =>
      typeof secret === 'string'
        ? spellingsOf(secret, base ? 'alone' : 'labelled')
        : [{ text: secret.word, place: 'labelled' }],
    );
    const own = spellings.filter(({ text }) => text !== '');
    this.#secrets = secrets;
    this.#spellings = base ? [...base.#spellings, ...own] : own;
    this.#sieves = [...(base ? base.#sieves : []), ...(own.length > 0 ? [new Sieve(own, cluesOf)] : [])];
  }

  /**
   * Makes a secret known to every scrubber, old or new. A runtime and its scrubber never change, but a token can be issued in
   * the middle of a call, whose result may repeat it.
   */
  static learn(source: string, secret: string): void {
    const earlier = (Scrubber.#issuedBy.get(source) ?? []).filter((each) => each !== secret);
    Scrubber.#issuedBy.set(source, [secret, ...earlier].slice(0, REMEMBERED_PER_SOURCE));
    Scrubber.#issued = new Scrubber([...Scrubber.#issuedBy.values()].flat());
  }

  /** One that knows a call's own secrets too. A call is likely to repeat those, so even a word needs no label. */
  with(secrets: readonly string[]): Scrubber {
    return secrets.length === 0 ? this : new Scrubber(secrets, this);
  }

  /** One for the server's log, which is nobody's data, so that a key which is a word needs no label there either. */
  forLog(): Scrubber {
    return this.with(this.#secrets.filter((secret) => typeof secret === 'string').filter(isOrdinary));
  }

  text(text: string): string {
    return this.#scrub(text, () => true);
  }

  /** Takes and gives JSON text, and keeps it valid. */
  json(json: string): string {
    const suspects = this.#suspects(json);
    if (suspects.length === 0) return json;
    const places = new Map(suspects.map(({ text, place }) => [text, place]));
    // A PIN or a word as the name of a member is a coincidence.
    const name = (text: string): string => this.#scrub(text, (spelling) => !isOrdinary(spelling.text));
    return changeJson(json, name, (value, member) => {
      if (typeof value !== 'string' && typeof value !== 'number') return value;
      const place = places.get(String(value));
      if (place !== undefined && (place !== 'labelled' || labels(member, String(value)))) return MASK;
      return typeof value === 'string' ? this.text(value) : value;
    });
  }

  /** Nearly all text has no clue of any secret, and is not looked at again. */
  #suspects(text: string): readonly Spelling[] {
    const issued = Scrubber.#issued;
    if (this.#spellings.length === 0 && issued === undefined) return [];
    if (!ESCAPED_LETTERS.test(text)) return this.#sift(text);
    return issued ? [...this.#spellings, ...issued.#spellings] : this.#spellings;
  }

  #sift(text: string): readonly Spelling[] {
    const sieves = Scrubber.#issued ? [...this.#sieves, ...Scrubber.#issued.#sieves] : this.#sieves;
    const [only] = sieves;
    return only && sieves.length === 1 ? only.sift(text) : sieves.flatMap((sieve) => sieve.sift(text));
  }

  #scrub(text: string, counts: (spelling: Spelling) => boolean): string {
    if (this.#suspects(text).length === 0) return text;
    const spans: Span[] = [];
    for (const reading of readingsOf(text)) {
      const suits = ({ place }: Spelling): boolean => place === 'anywhere' || !reading.isJoined;
      for (const spelling of this.#sift(reading.text).filter(counts).filter(suits))
        findSpelling(reading.text, spelling, (span) => spans.push(reading.originOf(span)));
    }
    return maskSpans(text, spans);
  }
}
