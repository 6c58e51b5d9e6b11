import type { RE2JS } from 're2js';
import { changeJson } from '../../base/text/change-json.ts';
import type { Reading } from '../../base/text/escapes.ts';
import { compileRe2 } from '../../base/text/re2.ts';
import { wordsOf } from '../../base/text/secret-signs.ts';
import { type Span } from '../../base/text/spans.ts';
import type { Masking, ResultMask } from '../../catalog/options.ts';
import { messageOf } from '../../contract/errors.ts';
import { isJsonObject } from '../../contract/fields.ts';
import { MASKED } from '../../contract/masks.ts';
import { folded } from '../names.ts';
import type { MaskSettings } from '../settings.ts';
import { columnsIn } from './columns.ts';
import { afterEscape, encodedIn, readings } from './encodings.ts';
import { type IsField, type Labelled, labelledIn, NAMING } from './labelled.ts';
import { KnownValues } from './values.ts';

/** One entry's `mask`, checked. */
export interface MaskRules {
  /** Each is the parts of a folded name between its stars. */
  fields: string[][];
  patterns: RE2JS[];
  keepsMedia: boolean;
}

/** A shorter value, such as an age or a state, would be met by chance in the rest of the result. */
const SHORTEST_TELLING = 6;
const MAX_REMEMBERED_NAMES = 10_000;
/** Several cells of a row, or a sentence such as `Confirm your email`. */
const NO_NAME = /[,;|\t]|\S (?:your|my|our|an?|the|by) |^\s*(?:\S+ +){4}\S/i;

/** `report` is told each fault, after the path that it has within the settings. */
export function compileMask(
  { fields = [], patterns = [], keeps_media: keepsMedia }: MaskSettings,
  report: (fault: string) => unknown,
): MaskRules {
  if (fields.length + patterns.length === 0) report(': give fields or patterns');
  for (const [at, field] of fields.entries()) {
    if (folded(field) === '') report(`.fields[${at}]: has no letter or digit`);
    else if (/[.[/]/.test(field)) report(`.fields[${at}]: is a path. Give a name, which is masked at any depth`);
  }
  const compiled = patterns.flatMap((source, at) => {
    try {
      const pattern = compileRe2(source);
      if (pattern.test('')) throw new Error('it matches empty text');
      return pattern;
    } catch (error) {
      report(`.patterns[${at}]: ${messageOf(error)}`);
      return [];
    }
  });
  return { fields: fields.map((field) => field.split('*').map(folded)), patterns: compiled, keepsMedia };
}

/** The mask of a tool that these entries select. */
export function resultMask(rules: readonly MaskRules[]): ResultMask {
  const [fields, patterns] = [rules.flatMap((each) => each.fields), rules.flatMap((each) => each.patterns)];
  // A second email is `email2`, and a query that joins two tables calls it `email_2`.
  const matcher = new RegExp(
    `^(?:${fields.map((parts) => parts.join('.*')).join('|')})(?:number|address)?(?:e?s)?\\d*$`,
  );
  const known = new Map<string, boolean>();
  function isField(name: string): boolean {
    if (fields.length === 0 || name.length > 100) return false;
    let answer = known.get(name);
    if (answer === undefined) {
      if (known.size >= MAX_REMEMBERED_NAMES) known.clear();
      known.set(name, (answer = endingsOf(name).some((ending) => matcher.test(ending))));
    }
    return answer;
  }
  return {
    keepsMedia: rules.every(({ keepsMedia }) => keepsMedia),
    begin: () => new CallMasking(fields.length > 0 ? isField : undefined, patterns),
  };
}

/** The folded name, and what is left of it after each word, so that `billing_email` is an email. */
function endingsOf(name: string): string[] {
  const words = NO_NAME.test(name) ? [] : wordsOf(name);
  return [folded(name), ...words.map((_, at) => words.slice(at).join(''))];
}

/** A part of a text to hide. `quote` goes around the mask, where that keeps JSON valid. */
type Hidden = readonly [...Span, quote?: string];

/** Masks what one call gives. The value of a masked field is also hidden wherever else the call repeats it. */
class CallMasking implements Masking {
  hasMasked = false;
  readonly #isField: IsField | undefined;
  readonly #patterns: readonly RE2JS[];
  readonly #values = new KnownValues();

  constructor(isField: IsField | undefined, patterns: readonly RE2JS[]) {
    this.#isField = isField;
    this.#patterns = patterns;
  }

  json(json: string): string {
    if (this.#isField) this.learn(JSON.parse(json));
    const names = new Map<string, string>();
    const changeName = (name: string): string => {
      if (!names.has(name)) names.set(name, this.#masked(name));
      return names.get(name) ?? name;
    };
    return changeJson(json, changeName, (value, name, owner) => {
      if (this.#isHidden(value, name, owner)) return this.#mask();
      if (typeof value === 'string') return this.#masked(value);
      return typeof value === 'number' && this.#masked(String(value)) !== String(value) ? MASKED : value;
    });
  }

  text(text: string): string {
    this.learn(text);
    return this.#masked(text);
  }

  learn(data: unknown, presented?: string): void {
    const isField = this.#isField;
    if (isField === undefined) return;
    const named = new Set(Array.from(presented?.matchAll(/"([^"\n]{1,64})"\s{0,8}:/g) ?? [], ([, name]) => name));
    const remember = (value: unknown, shortest: number, isPart: boolean): void => {
      if (typeof value === 'object' && value !== null)
        for (const item of Object.values(value)) remember(item, shortest, true);
      // A part such as the `shipping` in an address only says what kind it is, and the rest of the result may use that word too.
      else if (
        typeof value === 'number' ||
        (typeof value === 'string' && !(isPart && shortest > 1 && /^[a-z_]+$/.test(value)))
      )
        this.#values.add(String(value), shortest);
    };
    const visit = (value: unknown): void => {
      if (typeof value === 'string')
        for (const field of fieldsIn(value, readings(value), isField)) this.#values.add(field.value, SHORTEST_TELLING);
      if (typeof value !== 'object' || value === null) return;
      for (const [name, item] of Object.entries(value)) {
        if (!this.#isHidden(item, name, value)) visit(item);
        else remember(item, presented === undefined || named.has(name) ? SHORTEST_TELLING : 1, false);
      }
    };
    visit(data);
  }

  /** A field may also be given as `{ name: "email", value }`. Null and the empty text have nothing to hide. */
  #isHidden(value: unknown, name: string, owner: unknown): boolean {
    const isField = this.#isField;
    if (isField === undefined || value === null || value === '' || !isJsonObject(owner)) return false;
    if (isField(name)) return true;
    return (
      name.toLowerCase() === 'value' &&
      NAMING.some((label) => typeof owner[label] === 'string' && isField(owner[label]))
    );
  }

  #mask(): string {
    this.hasMasked = true;
    return MASKED;
  }

  #masked(text: string, isDecoded = false): string {
    const layers = readings(text);
    const hidden: Hidden[] = this.#isField ? fieldsIn(text, layers, this.#isField).map((field) => field.hidden) : [];
    for (const { text: read, originOf } of layers) {
      const hide = (span: Span): number => hidden.push(originOf(span));
      this.#values.find(read, hide);
      for (const pattern of this.#patterns) {
        if (!pattern.test(read)) continue;
        for (const matcher = pattern.matcher(read); matcher.find(); ) {
          const start = afterEscape(read, matcher.start());
          if (matcher.end() > start) hide([start, matcher.end()]);
        }
      }
      // Encoding it again would hide the mask from the check that it is not written back.
      for (const [span, plain] of isDecoded ? [] : encodedIn(read))
        if (this.#masked(plain, true) !== plain) hide([afterEscape(read, span[0]), span[1]]);
    }
    if (hidden.length === 0) return text;
    const parts: string[] = [];
    let done = 0;
    // The widest of those that start together comes first, and then one that has quotes.
    hidden.sort((a, b) => a[0] - b[0] || b[1] - a[1] || (b[2]?.length ?? 0) - (a[2]?.length ?? 0));
    for (const [start, end, quote = ''] of hidden) {
      if (start >= done) parts.push(text.slice(done, start), quote, this.#mask(), quote);
      done = Math.max(done, end);
    }
    return parts.join('') + text.slice(done);
  }
}

/**
 * The values that a text gives under the names of fields. Each is read in the first layer that shows its name, since undoing
 * its own escapes would move its end.
 */
function fieldsIn(text: string, layers: readonly Reading[], isField: IsField): { hidden: Hidden; value: string }[] {
  const isTaken = layers.length > 1 ? new Uint8Array(text.length + 1) : undefined;
  return layers.flatMap(({ text: read, originOf }) =>
    [...labelledIn(read, isField), ...columnsIn(read, isField)].flatMap(([start, end, quoteAt]: Labelled) => {
      const span = originOf([start, end]);
      if (isTaken?.[span[0]]) return [];
      isTaken?.fill(1, ...span);
      const quote = quoteAt === undefined ? '' : text.slice(...originOf([quoteAt, quoteAt + 1]));
      return { hidden: [...span, quote] as const, value: readings(read.slice(start, end)).at(-1)?.text ?? '' };
    }),
  );
}
