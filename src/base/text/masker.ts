import { messageOf, StartupError } from '../../contract/errors.ts';
import { isJsonObject } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import { changeJson } from './change-json.ts';
import { compileRe2 } from './re2.ts';
import { isDrawn, isTelling, SecretShapes } from './secret-shapes.ts';
import { isPath } from './secret-signs.ts';
import { maskSpans, type Span } from './spans.ts';

/** Masks what looks like a secret, by its name or its shape. It is for records, not for what a model or an approver is shown. */
export class Masker {
  readonly #shapes: SecretShapes;
  readonly #patterns: readonly ((text: string) => string)[];

  constructor({ fields, patterns }: { fields: readonly string[]; patterns: readonly string[] }) {
    this.#shapes = new SecretShapes(fields);
    this.#patterns = patterns.map((source, at) => {
      try {
        const pattern = compileRe2(source);
        if (pattern.test('')) throw new Error('it matches empty text');
        return (text) => (pattern.test(text) ? pattern.matcher(text).replaceAll(MASK) : text);
      } catch (error) {
        throw new StartupError(`Cannot use audit.redact.patterns[${at}]: ${messageOf(error)}.`);
      }
    });
  }

  text(text: string): string {
    return this.#after('', text);
  }

  /** Takes and gives JSON text. */
  json(json: string): string {
    if (this.#patterns.length === 0 && !this.#shapes.sign.test(json)) return json;
    return changeJson(
      json,
      (name) => this.text(name),
      (value, name, owner) => {
        if (this.#isSecret(labelOf(name, owner), value)) return MASK;
        if (typeof value === 'string')
          return this.#after(Array.isArray(owner) ? leadOf(owner, Number(name)) : '', value);
        const isListed = typeof value === 'number' && this.#patterns.some((mask) => mask(`${value}`) !== `${value}`);
        return isListed ? MASK : value;
      },
    );
  }

  /** Masks a text as it reads after `lead`. */
  #after(lead: string, text: string): string {
    const spans = this.#shapes
      .find(lead + text)
      .flatMap(([start, end]): Span[] => (start < lead.length ? [] : [[start - lead.length, end - lead.length]]));
    return this.#patterns.reduce((each, mask) => mask(each), maskSpans(text, spans));
  }

  #isSecret(name: string, value: unknown): boolean {
    const secrecy = this.#shapes.sign.test(name) ? this.#shapes.secrecyOf(name) : undefined;
    if (secrecy === undefined || secrecy === 'sure') return secrecy === 'sure';
    if (typeof value === 'number') return secrecy === 'likely' && name !== 'pass' && value >= 100;
    if (typeof value !== 'string' || value === '') return false;
    return secrecy === 'likely' ? !isPath(value) : isTelling(name) && isDrawn(value);
  }
}

/** A header or a variable may be given as `{ name, value }` or as `[name, value]`. */
function labelOf(name: string, owner: unknown): string {
  if (Array.isArray(owner)) {
    const isPair = owner.length === 2 && name === '1' && typeof owner[0] === 'string';
    return isPair && /^(?:authorization|cookie|[a-z]\w{0,40}[-_][\w-]{1,40})$/i.test(owner[0]) ? owner[0] : '';
  }
  const label = isJsonObject(owner) && /^value$/i.test(name) ? (owner.name ?? owner.Name ?? owner.key) : undefined;
  return typeof label === 'string' && /^[\w.-]{1,80}$/.test(label) ? label : name;
}

/** In a list of a program's arguments, the program and the option that an argument follows. */
function leadOf(list: readonly unknown[], at: number): string {
  const [program, previous, own] = [list[0], list[at - 1], list[at]];
  if (at === 0 || typeof program !== 'string' || program.length > 64) return '';
  if (typeof previous === 'string' && /^--?[\w-]{1,64}$/.test(previous) && !String(own).startsWith('-'))
    return `${program} ${previous} `;
  return String(own).startsWith('-') ? `${program} ` : '';
}
